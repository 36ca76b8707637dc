//! Asks a cluster whether its control plane is ready, and for its version.

use std::time::Duration;

use rollcall_clients::Context;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::{Endpoint, Reason, Registration, Result};
use rollcall_reconciler::bounded;
use serde::Deserialize;
use tokio::time::timeout;

/// How long a cluster has to answer. Two questions fit in a target's default timeout.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    NotReady,
    /// The fault may as well be on our way there.
    Unanswered,
    /// The server answers, but does not say.
    Refused,
    NotProbed,
}

/// What one look at a cluster has shown.
pub(super) struct Probe {
    pub health: Health,
    pub version: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionInfo {
    git_version: String,
}

impl Probe {
    pub(super) fn only(health: Health) -> Self {
        Self {
            health,
            version: None,
        }
    }

    /// Kubernetes shows both answers to anybody, unless anonymous calls are turned off.
    pub(super) async fn anonymous(endpoint: &Endpoint, patience: Duration) -> Self {
        match Kube::anonymous(endpoint) {
            Ok(cluster) => Self::of(&cluster, patience).await,
            Err(_) => Self::only(Health::Unanswered),
        }
    }

    /// Uses the source's credential only where the cluster demands one, so that a later anonymous
    /// probe of an unchanged cluster agrees with this one.
    pub(super) async fn for_write(registration: &Registration, context: &Context) -> Self {
        let anonymous = Self::anonymous(&registration.endpoint, PATIENCE).await;
        if anonymous.health != Health::Refused {
            return anonymous;
        }
        let with_credential = async {
            let cluster = Kube::workload(&registration.direct, context).await.ok()?;
            Some(Self::of(&cluster, PATIENCE).await)
        };
        match timeout(PATIENCE, with_credential).await {
            Ok(Some(probe)) if probe.health != Health::Unanswered => probe,
            _ => anonymous,
        }
    }

    async fn of(cluster: &Kube, patience: Duration) -> Self {
        let (readyz, version) = tokio::join!(
            bounded(patience, get(cluster, "/readyz")),
            bounded(patience, get(cluster, "/version")),
        );
        let health = match readyz.map_err(|problem| problem.reason) {
            Ok(text) if text.trim() == "ok" => Health::Ready,
            Err(Reason::ServerError) => Health::NotReady,
            Err(Reason::Unreachable | Reason::Timeout) => Health::Unanswered,
            _ => Health::Refused,
        };
        let version = version.ok().and_then(|text| version_in(&text));
        Self { health, version }
    }
}

async fn get(cluster: &Kube, path: &'static str) -> Result<String> {
    let mut request = http::Request::new(Vec::new());
    *request.uri_mut() = http::Uri::from_static(path);
    let send = |client: kube::Client| async move { client.request_text(request).await };
    cluster.run(&format!("GET {path}"), send).await
}

/// The version without its `v`. It is published, so nothing else that a cluster sends is taken.
fn version_in(reply: &str) -> Option<String> {
    let info: VersionInfo = serde_json::from_str(reply).ok()?;
    let version = info.git_version.trim_start_matches('v');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".+-_".contains(c);
    let is_version = (1..=64).contains(&version.len()) && version.chars().all(is_plain);
    is_version.then(|| version.to_owned())
}
