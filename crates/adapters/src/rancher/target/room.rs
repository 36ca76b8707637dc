//! Whether a cluster can be given an agent.
//!
//! An agent outlives its entry if the cluster was offline when Rancher removed it, or if Rancher was
//! installed anew. So it is in the way only while Rancher has the Cluster that it belongs to.

use kube::ResourceExt;
use rollcall_clients::Context;
use rollcall_clients::kubernetes::Api;
use rollcall_core::names::printable;
use rollcall_core::{Certificates, Reason, Registration, Result};

use super::wire::{Cluster, reported_ca, share_a_certificate};
use crate::common::marks;
use crate::common::objects::in_cluster;
use crate::rancher::agent::{Agent, is_cleaning_up};
use crate::rancher::server_url;

/// Fails if the cluster has an agent in use, or if a clean-up would wipe a new one. Gives the leftover
/// agent that the new one is to replace, if there is one. `own_id` is the entry's, once it exists.
pub(super) async fn require_room(
    api: &Api<Cluster>,
    registration: &Registration,
    own_id: Option<&str>,
    context: &Context,
) -> Result<Option<Agent>> {
    let rancher_url = server_url(api.kube()).await?;
    let look = async |cluster| {
        Ok((
            is_cleaning_up(&cluster).await?,
            Agent::read(&cluster).await?,
        ))
    };
    let (is_being_cleaned, agent) = in_cluster(context, registration, look).await?;
    if (agent.as_ref()).is_some_and(|agent| !agent.reports_to(&rancher_url)) {
        return Err(Reason::AgentForeign.because("the cluster runs another Rancher's agent"));
    }
    if is_being_cleaned {
        let why = "Rancher's clean-up Job is still at work in the cluster";
        return Err(Reason::ImportPending.because(why));
    }
    let Some(agent) = agent else {
        return Ok(None);
    };
    // The id alone would not do. It follows from the name, so an earlier import had it too.
    if let Some(id) = own_id
        && agent.has_token_of(api.kube(), id).await?
    {
        return Ok(None);
    }
    let holder = match &agent.cluster_id {
        Some(id) if Some(id.as_str()) == own_id => None,
        Some(id) => (api.get(id).await?).filter(|cluster| !has_reused_id(cluster, &agent)),
        None => {
            let ca = agent.root_ca.as_ref();
            let ca = ca.or(registration.endpoint.ca.as_ref());
            find_holder(api, &agent, ca, own_id).await?
        }
    };
    let Some(holder) = holder else {
        return Ok(Some(agent));
    };
    let id = printable(&holder.name_any());
    Err(if holder.metadata.deletion_timestamp.is_some() {
        Reason::ImportPending.because(format!("Rancher is still removing the cluster as `{id}`"))
    } else {
        Reason::AlreadyThere.because(format!("Rancher has the cluster as `{id}`"))
    })
}

/// Whether rollcall has since given the agent's id to another cluster of the same name.
fn has_reused_id(cluster: &Cluster, agent: &Agent) -> bool {
    let reported = reported_ca(cluster);
    let both = reported.as_ref().zip(agent.root_ca.as_ref());
    marks::of_object(cluster).is_some()
        && both.is_some_and(|(reported, own)| !share_a_certificate(reported, own))
}

/// For an agent that does not know its id yet. Its Cluster has the CA if the agent has connected, and
/// otherwise has only the agent's token.
async fn find_holder(
    api: &Api<Cluster>,
    agent: &Agent,
    ca: Option<&Certificates>,
    own_id: Option<&str>,
) -> Result<Option<Cluster>> {
    let mut with_ca = None;
    let mut never_connected = Vec::new();
    let sort = |cluster: Cluster| match reported_ca(&cluster) {
        _ if cluster.metadata.name.as_deref() == own_id => {}
        None => never_connected.push(cluster),
        Some(reported) if ca.is_some_and(|ca| share_a_certificate(ca, &reported)) => {
            with_ca = Some(cluster);
        }
        Some(_) => {}
    };
    api.list("", sort).await?;
    if with_ca.is_some() {
        return Ok(with_ca);
    }
    for cluster in never_connected {
        if agent.has_token_of(api.kube(), &cluster.name_any()).await? {
            return Ok(Some(cluster));
        }
    }
    Ok(None)
}
