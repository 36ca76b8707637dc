//! Rancher's provisioning Clusters as a source.
//!
//! Paths in this file's comments are in the repository rancher/rancher, unless another is named.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kube::ResourceExt;
use kube::core::Object;
use kube::core::object::NotUsed;
use rollcall_clients::Cached;
use rollcall_clients::kubernetes::{Api, Connection, Kube, Resource};
use rollcall_core::{Certificates, Reason, Result};
use serde::Deserialize;

use super::{MANAGEMENT, PROVISIONING, PROXY_PATH, server_url, setting};
use crate::common::Inspection;
use crate::common::kubernetes_source::{
    AddressOverride, FurtherInspection, Kind, KubeconfigSecret, ProxyAddress,
};
use crate::common::lenient::or_default;
use crate::{Platform, Site};

/// The target `rancher` puts this label on each cluster that it imports.
const IMPORTED_BY_ROLLCALL: &str = "rollcall.dev/instance";
/// Turtles puts this label on each cluster that it imports from Cluster API (rancher/turtles,
/// `internal/controllers/import_controller.go`).
const IMPORTED_BY_TURTLES: &str = "cluster-api.cattle.io/capi-cluster-owner";
/// The name that Rancher's UI shows (`pkg/controllers/provisioningv2/cluster/controller.go`).
const DISPLAY_NAME: &str = "provisioning.cattle.io/management-cluster-display-name";

type ProvisioningCluster = Object<Option<NotUsed>, ProvisioningStatus>;
/// Only its labels are read.
type ManagementCluster = Object<Option<NotUsed>, NotUsed>;

/// The status of a provisioning Cluster. Rancher fills it in bit by bit.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct ProvisioningStatus {
    /// Turns true when the cluster first connects. Unlike the condition `Ready`, it stays true
    /// through an outage (`pkg/controllers/provisioningv2/cluster/controller.go`).
    #[serde(deserialize_with = "or_default")]
    ready: bool,
    /// The name of its management Cluster.
    #[serde(deserialize_with = "or_default")]
    cluster_name: Option<String>,
    /// The Secret that holds its kubeconfig (`pkg/provisioningv2/kubeconfig/manager.go`).
    #[serde(deserialize_with = "or_default")]
    client_secret_name: Option<String>,
}

/// The kind that the source `rancher` reads.
#[derive(Default)]
pub struct ProvisioningClusters {
    public_address: Cached<ProxyAddress>,
}

#[async_trait]
impl Kind for ProvisioningClusters {
    type Object = ProvisioningCluster;

    const GROUP: &'static str = "provisioning.cattle.io";
    const VERSIONS: &'static [Resource] = &[PROVISIONING];

    fn api(kube: &Kube, version: Resource, namespace: Option<&str>) -> Api<ProvisioningCluster> {
        kube.dynamic(version.dynamic(), namespace)
    }

    fn site(connection: &Connection) -> Option<Site> {
        Site::of(Platform::Rancher, connection, "")
    }

    fn inspect(cluster: &ProvisioningCluster) -> Inspection {
        let mut inspection = Inspection::of_object(&cluster.metadata);
        if !cluster.status.as_ref().is_some_and(|status| status.ready) {
            let why = "it has never connected to Rancher";
            inspection.not_ready = Some(
                Reason::NotReady
                    .because(why)
                    .with_remedy("Wait for its agent, or look at the cluster in Rancher."),
            );
        }
        // The mirror of an imported cluster is named by its id, such as `c-x7k2p`, which tells
        // people nothing.
        let is_mirror = management_id(cluster) == Some(inspection.found.name.as_str());
        if is_mirror && let Some(display_name) = cluster.annotations().get(DISPLAY_NAME) {
            inspection.found.name.clone_from(display_name);
        }
        if cluster.labels().contains_key(IMPORTED_BY_ROLLCALL) {
            inspection.filter_out(
                "rollcall itself imported it",
                "Register it from the source that made it.",
            );
        }
        inspection
    }

    fn kubeconfig_secret(cluster: &ProvisioningCluster) -> KubeconfigSecret {
        let status = cluster.status.as_ref();
        let name = match status.and_then(|status| status.client_secret_name.as_deref()) {
            None | Some("") => format!("{}-kubeconfig", cluster.name_any()),
            Some(name) => name.to_owned(),
        };
        KubeconfigSecret::new(name, &["value"])
    }

    async fn inspect_further(
        &self,
        kube: &Kube,
        cluster: &ProvisioningCluster,
        inspection: &mut Inspection,
        secret: &mut KubeconfigSecret,
    ) -> Result<()> {
        let Some(id) = management_id(cluster).filter(|_| inspection.needs_kubeconfig()) else {
            return Ok(());
        };
        let management_cluster = management_clusters(kube).get(id).await?;
        let is_imported = management_cluster.is_some_and(|cluster| is_imported(&cluster));
        let address = self.public_address.get(read_public_address(kube)).await?;
        complete(inspection, secret, is_imported, address);
        Ok(())
    }

    async fn further_inspection(
        &self,
        kube: &Kube,
    ) -> Result<FurtherInspection<ProvisioningCluster>> {
        let mut imported = BTreeSet::new();
        let note = |cluster: ManagementCluster| {
            if is_imported(&cluster) {
                imported.insert(cluster.name_any());
            }
        };
        management_clusters(kube).list("", note).await?;
        let address = self.public_address.get(read_public_address(kube)).await?;
        Ok(Box::new(move |cluster, inspection, secret| {
            if let Some(id) = management_id(cluster).filter(|_| inspection.needs_kubeconfig()) {
                complete(inspection, secret, imported.contains(id), address.clone());
            }
        }))
    }
}

/// Adds what the management Cluster and Rancher's settings say.
fn complete(
    inspection: &mut Inspection,
    secret: &mut KubeconfigSecret,
    is_imported: bool,
    address: ProxyAddress,
) {
    if is_imported {
        inspection.filter_out(
            "it was imported from another source, by rollcall or Turtles",
            "Register it from that source.",
        );
    }
    secret.address = Some(AddressOverride::Proxy(address));
}

fn management_clusters(kube: &Kube) -> Api<ManagementCluster> {
    kube.dynamic(MANAGEMENT.dynamic(), None)
}

/// The name of the cluster's management Cluster, once it has one.
fn management_id(cluster: &ProvisioningCluster) -> Option<&str> {
    let id = cluster.status.as_ref()?.cluster_name.as_deref();
    id.filter(|id| !id.is_empty())
}

/// The importer's label is looked for on the management Cluster. Rancher copies labels to the
/// mirror only after a while, and never those that have `cattle.io/` in their key
/// (rancher/wrangler, `pkg/yaml/yaml.go`).
fn is_imported(cluster: &ManagementCluster) -> bool {
    let labels = cluster.labels();
    labels.contains_key(IMPORTED_BY_ROLLCALL) || labels.contains_key(IMPORTED_BY_TURTLES)
}

/// The kubeconfigs that Rancher writes reach its proxy by an address and a CA that work only inside
/// Rancher's own cluster (`pkg/provisioningv2/kubeconfig/manager.go`). These settings hold the ones
/// that work from outside.
async fn read_public_address(kube: &Kube) -> Result<ProxyAddress> {
    let (base_url, ca) = tokio::try_join!(server_url(kube), setting(kube, "cacerts"))?;
    Ok(ProxyAddress {
        path_prefix: PROXY_PATH,
        base_url,
        ca: Certificates::parse(ca.as_bytes()),
    })
}
