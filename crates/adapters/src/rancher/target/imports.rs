//! Finds a cluster among those that Rancher has got by other means.
//!
//! Rancher does not know such a cluster's address: `status.apiEndpoint` is what the agent sees from
//! inside, and is the same for most clusters. But `status.caCert` is the cluster's CA
//! (rancher/rancher, `authorizeCluster` in `pkg/tunnelserver/mcmauthorizer/tunnel.go`).

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use kube::ResourceExt;
use rollcall_clients::kubernetes::Api;
use rollcall_clients::{Cached, Context};
use rollcall_core::{Access, Certificates, Result};

use super::wire::{Cluster, reported_ca, share_a_certificate};
use crate::common::marks;
use crate::common::objects::{require_identity, with_access};
use crate::rancher::agent::Agent;
use crate::rancher::server_url;

/// New clusters that come together share one listing. An import that it misses is still found by its
/// agent, before anything is written.
const MAX_LISTING_AGE: Duration = Duration::from_secs(10);

/// The id and the CA of each of Rancher's unmarked clusters.
#[derive(Default)]
pub(super) struct Imports(Cached<Arc<Vec<(String, Certificates)>>>);

/// Rancher's unmarked Clusters for one cluster.
#[derive(Default)]
pub(super) struct Recognized {
    pub clusters: Vec<Cluster>,
    /// The cluster was seen to run Rancher's agent.
    pub has_agent: bool,
}

impl Imports {
    /// Clusters can share a CA, so the cluster's agent has the last word. Where it has none, or cannot
    /// be asked, the name must agree as well.
    pub(super) async fn recognize(
        &self,
        api: &Api<Cluster>,
        name: Option<&str>,
        access: &Access,
        context: &Context,
    ) -> Result<Recognized> {
        let Some(ca) = &access.endpoint.ca else {
            return Ok(Recognized::default());
        };
        let mut clusters = self.with_ca(api, ca).await?;
        if clusters.is_empty() {
            return Ok(Recognized::default());
        }
        let has_name = |cluster: &Cluster| {
            let spec = cluster.spec.as_ref();
            name.is_some() && spec.and_then(|spec| spec.display_name.as_deref()) == name
        };
        let read_agent = async |cluster| Agent::read(&cluster).await;
        let agent = match with_access(context, access, read_agent).await {
            Err(_) if clusters.iter().any(has_name) => {
                clusters.retain(has_name);
                return Ok(Recognized {
                    clusters,
                    has_agent: false,
                });
            }
            agent => agent?,
        };
        match &agent {
            Some(agent) if !agent.reports_to(&server_url(api.kube()).await?) => clusters.clear(),
            Some(agent) => {
                for cluster in std::mem::take(&mut clusters) {
                    let id = cluster.name_any();
                    // An agent that has never connected has no id, and may be on its way to another Cluster.
                    let is_its_own = match &agent.cluster_id {
                        Some(own_id) => *own_id == id,
                        None => has_name(&cluster) || agent.has_token_of(api.kube(), &id).await?,
                    };
                    clusters.extend(is_its_own.then_some(cluster));
                }
            }
            // A Cluster whose agent is in touch cannot be one that has no agent. The cluster that
            // Rancher runs in needs none.
            None => clusters.retain(|cluster| {
                let is_connected = cluster.status.as_ref().is_some_and(|it| it.is_connected());
                has_name(cluster) && !is_connected || cluster.name_any() == "local"
            }),
        }
        Ok(Recognized {
            clusters,
            has_agent: agent.is_some(),
        })
    }

    /// Fresh reads of the unmarked Clusters with this CA.
    async fn with_ca(&self, api: &Api<Cluster>, ca: &Certificates) -> Result<Vec<Cluster>> {
        let recently = SystemTime::now() - MAX_LISTING_AGE;
        let listed = self.0.get_since(recently, list(api)).await?;
        let mut clusters = Vec::new();
        for (id, reported) in listed.iter() {
            if share_a_certificate(ca, reported)
                && let Some(cluster) = api.get(id).await?
            {
                require_identity(&cluster)?;
                if marks::of_object(&cluster).is_none() {
                    clusters.push(cluster);
                }
            }
        }
        Ok(clusters)
    }
}

async fn list(api: &Api<Cluster>) -> Result<Arc<Vec<(String, Certificates)>>> {
    let mut listed = Vec::new();
    let note = |cluster: Cluster| {
        if let Some(ca) = reported_ca(&cluster) {
            listed.push((cluster.name_any(), ca));
        }
    };
    api.list(&format!("!{}", marks::INSTANCE), note).await?;
    Ok(Arc::new(listed))
}
