//! Each kind of target as the conformance suite sees it: from the platform's side, past rollcall's
//! own client.

mod argocd_server;
mod directory;
mod object_kinds;
mod objects;
mod rancher;
mod services;

use std::sync::Arc;

use async_trait::async_trait;
pub use objects::{FLEET, PROFILE};
use rollcall_core::Labels;
use serde_json::Value;

use crate::Install;
use crate::credentials::Workload;
use crate::proxy::Proxy;

/// An entry, as the platform holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Held {
    pub name: String,
    pub server: String,
    /// Text in which the credential can be found.
    pub credential: String,
    pub labels: Labels,
    /// Changes if the entry is made anew.
    pub identity: String,
    pub whole: Value,
}

/// What a target writes to.
#[async_trait]
pub trait Platform: Send + Sync {
    fn config(&self, install: &Install) -> Value;

    /// `None` where there are no calls to break.
    fn proxy(&self) -> Option<Arc<Proxy>>;

    async fn held(&self) -> Vec<Held>;

    /// An entry that somebody made by hand.
    async fn plant(&self, name: &str, workload: &Workload);

    /// What is reported for a cluster that has such an entry.
    fn reason_for_planted(&self) -> &'static str {
        "entry-foreign"
    }

    /// Puts back an entry, as [`Held::whole`] once showed it, and what belongs to it.
    async fn restore(&self, objects: &[Value]);

    /// Sets the label `theirs` on an entry, as somebody else would. Says whether the platform has
    /// labels.
    async fn label(&self, name: &str) -> bool;

    /// A cluster that can be registered here.
    fn workload(&self) -> Workload {
        Workload::default()
    }

    /// Whether a foreign entry's server shows without a read of that very entry.
    fn shows_servers(&self) -> bool {
        true
    }

    fn holds_credentials(&self) -> bool {
        true
    }
}

/// Every type of target, by the names that [`platform`] takes.
pub const KINDS: [&str; 13] = [
    "argocd",
    "argocd_api",
    "cluster_profile",
    "directory",
    "fleet",
    "flux",
    "http",
    "karpor",
    "karpor_kubernetes",
    "kkp",
    "kubevela",
    "pinniped",
    "rancher",
];

/// Starts an empty platform of this kind.
pub async fn platform(kind: &str, install: &Install) -> Box<dyn Platform> {
    use crate::standins::{StandIn, argocd, karpor, registry};
    match kind {
        "argocd" => Box::new(object_kinds::argocd().await),
        "argocd_crowded" => Box::new(object_kinds::argocd().await.crowded().await),
        "argocd_api" => Box::new(StandIn::<argocd::ArgoCd>::start().await),
        "argocd_server" => Box::new(argocd_server::ArgoCdServer::start().await),
        "directory" => Box::new(directory::Directory(install.path("out"))),
        "http" => Box::new(StandIn::<registry::Registry>::start().await),
        "karpor" => Box::new(StandIn::<karpor::Karpor>::start().await),
        "karpor_kubernetes" => Box::new(object_kinds::karpor().await),
        "cluster_profile" => Box::new(object_kinds::cluster_profile().await),
        "fleet" => Box::new(object_kinds::fleet().await),
        "fleet_crowded" => Box::new(object_kinds::fleet().await.crowded().await),
        "flux" => Box::new(object_kinds::flux().await),
        "flux_system" => Box::new(object_kinds::flux().await.within("flux-system").await),
        "kkp" => Box::new(StandIn::<crate::standins::kkp::Kkp>::start().await),
        "kubevela" => Box::new(object_kinds::kubevela().await),
        "pinniped" => Box::new(object_kinds::pinniped().await),
        "rancher" => Box::new(crate::standins::rancher::Rancher::start(true).await),
        other => panic!("no platform is called {other}"),
    }
}
