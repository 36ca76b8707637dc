//! Looks at what runs in one cluster. It only reads, and of Secrets only their labels.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::ResourceExt;
use kube::api::ListParams;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::{Reason, Result};

use super::capi2argo::Capi2Argo;

/// A platform leaves its CRDs behind when it is uninstalled, so they alone prove little.
#[derive(Default)]
pub(super) struct Survey {
    /// Each as `plural.group`.
    resources: BTreeSet<String>,
    /// `None` if this user may not list them.
    deployments: Option<Vec<Deployment>>,
    /// The namespaces with Argo CD's ConfigMap. `None` if this user may not list them.
    pub argocd: Option<BTreeSet<String>>,
    /// Rancher makes that namespace, and a Fleet by itself does not.
    pub lacks_fleet_workspace: bool,
}

pub(super) const FLEET_WORKSPACE: &str = "fleet-default";

const GROUPS: [&str; 9] = [
    "argoproj.io",
    "cluster.x-k8s.io",
    "core.oam.dev",
    "fleet.cattle.io",
    "helm.toolkit.fluxcd.io",
    "kustomize.toolkit.fluxcd.io",
    "management.cattle.io",
    "provisioning.cattle.io",
    "rollcall.dev",
];

impl Survey {
    pub(super) async fn take(kube: &Kube) -> Result<Self> {
        let resources = served_resources(kube).await?;
        let mut deployments = Vec::new();
        let all = kube.all::<Deployment>();
        let listed = all.list("", |it| deployments.push(it)).await;
        let by_name = ListParams::default().fields("metadata.name=argocd-cm");
        let config_maps = if_allowed(kube.all::<ConfigMap>().page(&by_name).await)?;
        let workspace = if_allowed(kube.all::<Namespace>().get(FLEET_WORKSPACE).await)?;
        Ok(Self {
            lacks_fleet_workspace: matches!(workspace, Some(None)),
            resources,
            deployments: if_allowed(listed)?.map(|_| deployments),
            argocd: config_maps.map(|it| it.iter().filter_map(ResourceExt::namespace).collect()),
        })
    }

    pub(super) fn serves(&self, resource: &str) -> bool {
        self.resources.contains(resource)
    }

    /// Where a controller with one of these names runs. `None` if that cannot be seen.
    pub(super) fn namespaces_of(&self, programs: &[&str]) -> Option<BTreeSet<String>> {
        let all = self.deployments.as_ref()?.iter();
        let running = all.filter(|it| programs.iter().any(|program| runs(it, program)));
        Some(running.filter_map(ResourceExt::namespace).collect())
    }

    pub(super) fn capi2argo(&self) -> Vec<Capi2Argo> {
        let all = self.deployments.iter().flatten();
        all.filter_map(Capi2Argo::of).collect()
    }
}

/// A chart may put its release's name before a Deployment's, and a mirror may rename an image.
fn runs(deployment: &Deployment, program: &str) -> bool {
    let pod = deployment
        .spec
        .as_ref()
        .and_then(|it| it.template.spec.as_ref());
    let containers = pod.iter().flat_map(|pod| &pod.containers);
    let images = Vec::from_iter(containers.filter_map(|it| it.image.as_deref()));
    // That of k3s has the same name as Flux's.
    if images
        .iter()
        .any(|image| image.contains("rancher/helm-controller"))
    {
        return false;
    }
    deployment.name_any().ends_with(program)
        || images.iter().any(|image| image_name(image) == program)
}

/// Without its registry, its tag and its digest.
fn image_name(image: &str) -> &str {
    let last = image.rsplit('/').next().unwrap_or(image);
    last.split([':', '@']).next().unwrap_or(last)
}

/// Only the groups of interest are asked, since any other may be a broken aggregated API.
async fn served_resources(kube: &Kube) -> Result<BTreeSet<String>> {
    let listing = kube.run("GET /apis", async |client| client.list_api_groups().await);
    let mut served = BTreeSet::new();
    for group in listing.await?.groups {
        if !GROUPS.contains(&group.name.as_str()) {
            continue;
        }
        for version in group.versions.iter().map(|it| &it.group_version) {
            let call = format!("GET /apis/{version}");
            let work = async |client: kube::Client| client.list_api_group_resources(version).await;
            let resources = kube.run(&call, work).await?.resources;
            served.extend(
                resources
                    .iter()
                    .map(|it| format!("{}.{}", it.name, group.name)),
            );
        }
    }
    Ok(served)
}

/// The values that the Secrets of a namespace have for a label, as far as this user may see.
pub(super) async fn label_values(
    kube: &Kube,
    namespace: &str,
    key: &str,
) -> Result<BTreeSet<String>> {
    let api = kube.namespaced::<Secret>(namespace).unchecked().await?;
    let marked = ListParams::default().labels(key).limit(500);
    let call = format!("GET {}", api.resource_url());
    let listed = if_allowed(kube.run(&call, |_| api.list_metadata(&marked)).await)?;
    let secrets = listed.into_iter().flatten();
    Ok(secrets
        .filter_map(|it| it.labels().get(key).cloned())
        .collect())
}

fn if_allowed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(problem) if problem.reason == Reason::Forbidden => Ok(None),
        other => other.map(Some),
    }
}
