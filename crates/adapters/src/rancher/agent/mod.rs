//! Installs Rancher's agent in a cluster, from the manifest that Rancher serves (rancher/rancher,
//! `pkg/systemtemplate/template.go`).

mod download;
mod running;
mod wire;

use std::collections::BTreeMap;

use kube::core::{DynamicObject, GroupVersion};
use kube::discovery::{self, ApiGroup, Scope};
use rollcall_clients::kubernetes::{Api, Kube, Precondition};
use rollcall_core::names::printable;
use rollcall_core::{Reason, Result, document};
pub(super) use running::{Agent, is_cleaning_up};
use serde::Deserialize;
use serde_json::Value;
use wire::Header;

const AGENT_NAMESPACE: &str = "cattle-system";
const AGENT_NAME: &str = "cattle-cluster-agent";

/// The objects that make up the agent of one cluster.
pub(super) struct Manifest {
    objects: Vec<(Header, Value)>,
}

impl Manifest {
    pub(super) async fn fetch(kube: &Kube, id: &str) -> Result<Self> {
        let reply = download::download(kube, id).await?;
        Self::parse(&reply.body)
            .ok_or_else(|| reply.refusal(Reason::BadReply, "the reply is no agent manifest"))
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let mut objects = Vec::new();
        for object in document::all(text).ok()? {
            objects.push((Header::deserialize(&object).ok()?, object));
        }
        let has_agent = objects.iter().any(|(header, _)| is_agent(header));
        has_agent.then_some(Self { objects })
    }

    /// Creates what is missing, in order, and replaces the Deployment of a `leftover` agent. From then
    /// on Rancher updates its agent itself.
    pub(super) async fn apply(&self, cluster: &Kube, leftover: Option<&Agent>) -> Result<()> {
        let mut groups = BTreeMap::new();
        for (header, object) in &self.objects {
            let api_version = header.api_version.as_str();
            if !groups.contains_key(api_version) {
                groups.insert(api_version, discover(cluster, api_version).await?);
            }
            let api = api_for(cluster, &groups[api_version], header)?;
            if let Some(leftover) = leftover.filter(|_| is_agent(header)) {
                let precondition = Precondition {
                    uid: leftover.uid.as_deref(),
                    resource_version: None,
                };
                api.delete(AGENT_NAME, precondition).await?;
            }
            match api.get(&header.metadata.name).await? {
                Some(found) if found.metadata.deletion_timestamp.is_some() => {
                    let why = "an earlier agent's objects are still being deleted";
                    return Err(Reason::ImportPending.because(why));
                }
                Some(_) => {}
                None => {
                    api.create(object).await?;
                }
            }
        }
        Ok(())
    }
}

fn is_agent(header: &Header) -> bool {
    header.kind == "Deployment" && header.metadata.name == AGENT_NAME
}

/// Asks the cluster which kinds it serves in one `apiVersion`.
async fn discover(cluster: &Kube, api_version: &str) -> Result<ApiGroup> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let wanted = GroupVersion::gv(group, version);
    let ask = |client: kube::Client| async move { discovery::pinned_group(&client, &wanted).await };
    cluster
        .run(&format!("discovery of {}", printable(api_version)), ask)
        .await
}

fn api_for(cluster: &Kube, group: &ApiGroup, header: &Header) -> Result<Api<DynamicObject>> {
    let Some((resource, capabilities)) = group.recommended_kind(&header.kind) else {
        let why = format!("the cluster has no kind `{}`", printable(&header.kind));
        return Err(Reason::NotFound.because(why));
    };
    // A manifest may name a namespace even for an object that has none.
    let namespace = match capabilities.scope {
        Scope::Namespaced => header.metadata.namespace.as_deref(),
        Scope::Cluster => None,
    };
    Ok(cluster.dynamic(resource, namespace))
}
