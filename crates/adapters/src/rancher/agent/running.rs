//! What a cluster shows of an agent that it has or had. The paths in comments are in rancher/rancher.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, PodSpec, Secret};
use kube::ResourceExt;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::{Certificates, Result};

use super::{AGENT_NAME, AGENT_NAMESPACE, download};
use crate::common::objects::secret_text;

/// The agent's variable that names its Rancher.
const SERVER_VARIABLE: &str = "CATTLE_SERVER";
const CREDENTIAL_VOLUME: &str = "cattle-credentials";

/// An agent's Deployment. It has no `Debug`, since it holds the agent's token.
pub(in crate::rancher) struct Agent {
    pub uid: Option<String>,
    /// The id of its cluster. The manifest of an import has none, and Rancher adds it once the agent
    /// has connected (`ForCluster` in `pkg/systemtemplate/import.go`).
    pub cluster_id: Option<String>,
    /// What it reports as `status.caCert` (`pkg/agent/cluster/cluster.go`).
    pub root_ca: Option<Certificates>,
    server: Option<String>,
    token: Option<String>,
}

impl Agent {
    pub(in crate::rancher) async fn read(cluster: &Kube) -> Result<Option<Self>> {
        let deployments = cluster.namespaced::<Deployment>(AGENT_NAMESPACE);
        let Some(deployment) = deployments.get(AGENT_NAME).await? else {
            return Ok(None);
        };
        let spec = deployment.spec.as_ref();
        let pod = spec.and_then(|spec| spec.template.spec.as_ref());
        let secrets = cluster.namespaced::<Secret>(AGENT_NAMESPACE);
        let credential = match pod.and_then(credential_name) {
            Some(name) => secrets.get(name).await?,
            None => None,
        };
        let value = |key: &str| {
            let text = secret_text(credential.as_ref()?, key)?;
            (!text.is_empty()).then(|| text.to_owned())
        };
        Ok(Some(Self {
            uid: deployment.uid(),
            cluster_id: value("namespace"),
            root_ca: read_root_ca(cluster).await?,
            server: pod.and_then(server).map(str::to_owned),
            token: value("token"),
        }))
    }

    pub(in crate::rancher) fn reports_to(&self, rancher_url: &str) -> bool {
        self.server.as_deref() == Some(rancher_url)
    }

    /// Whether it has the present registration token of Rancher's cluster `id`.
    pub(in crate::rancher) async fn has_token_of(&self, rancher: &Kube, id: &str) -> Result<bool> {
        match &self.token {
            Some(token) => download::is_token_of(rancher, id, token).await,
            None => Ok(false),
        }
    }
}

fn server(pod: &PodSpec) -> Option<&str> {
    let mut variables = pod.containers.first()?.env.iter().flatten();
    let variable = variables.find(|variable| variable.name == SERVER_VARIABLE)?;
    Some(variable.value.as_ref()?.trim_end_matches('/'))
}

fn credential_name(pod: &PodSpec) -> Option<&str> {
    let mut volumes = pod.volumes.iter().flatten();
    let volume = volumes.find(|volume| volume.name == CREDENTIAL_VOLUME)?;
    volume.secret.as_ref()?.secret_name.as_deref()
}

async fn read_root_ca(cluster: &Kube) -> Result<Option<Certificates>> {
    let config_maps = cluster.namespaced::<ConfigMap>(AGENT_NAMESPACE);
    let published = config_maps.get("kube-root-ca.crt").await?;
    Ok(published.and_then(|map| Certificates::parse(map.data?.get("ca.crt")?.as_bytes())))
}

/// After a removal Rancher starts a Job that waits a minute, and then deletes the agent's namespace
/// (`pkg/agent/clean/cluster.go`).
pub(in crate::rancher) async fn is_cleaning_up(cluster: &Kube) -> Result<bool> {
    let mut found = false;
    let check =
        |job: Job| found |= job.name_any().starts_with("cattle-cleanup-") && !has_ended(&job);
    let jobs = cluster.namespaced::<Job>("default");
    jobs.list("cattle.io/creator=norman", check).await?;
    Ok(found)
}

fn has_ended(job: &Job) -> bool {
    let conditions = job
        .status
        .as_ref()
        .and_then(|status| status.conditions.as_ref());
    conditions.into_iter().flatten().any(|condition| {
        matches!(condition.type_.as_str(), "Complete" | "Failed") && condition.status == "True"
    })
}
