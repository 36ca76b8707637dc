//! What a Cluster says about its cluster.

use kube::ResourceExt;
use rollcall_clients::kubernetes::{Api, Kube, Resource};
use rollcall_core::{Freeze, Labels, Reason};

use super::wire::{Cluster, ClusterStatus};
use crate::common::kubernetes_source::{Kind, KubeconfigSecret};
use crate::common::{Found, Inspection};

/// `clusterctl move` sets this annotation, with an empty value, just before it deletes the Cluster
/// from the old management cluster (`cmd/clusterctl/client/cluster/mover.go`).
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
/// This annotation pauses a Cluster as `spec.paused` does (`util/annotations/helpers.go`).
const PAUSED: &str = "cluster.x-k8s.io/paused";
/// The API group of the objects for which Rancher creates Clusters of its own.
const RANCHER_GROUP_PREFIX: &str = "provisioning.cattle.io/";

// The conventions of the operator capi2argo, which its users' Clusters still carry.
const CAPI2ARGO_IGNORE: &str = "ignore-cluster.capi-to-argocd";
const CAPI2ARGO_LABEL_MARKER: &str = "take-along-label.capi-to-argocd.";
const CAPI2ARGO_ANNOTATION_MARKER: &str = "take-along-annotation.capi-to-argocd.";

/// The kind that the source `capi` reads.
#[derive(Default)]
pub struct Capi;

impl Kind for Capi {
    type Object = Cluster;

    const GROUP: &'static str = "cluster.x-k8s.io";
    // Releases up to 1.10 serve only v1beta1 (`docs/book/src/reference/versions.md`).
    const VERSIONS: &'static [Resource] = &[
        Resource::new("cluster.x-k8s.io/v1beta2", "Cluster", "clusters"),
        Resource::new("cluster.x-k8s.io/v1beta1", "Cluster", "clusters"),
    ];

    fn api(kube: &Kube, version: Resource, namespace: Option<&str>) -> Api<Cluster> {
        kube.dynamic(version.dynamic(), namespace)
    }

    fn inspect(cluster: &Cluster) -> Inspection {
        let mut inspection = Inspection::of_object(&cluster.metadata);
        if let Some(freeze) = freeze_of(cluster) {
            inspection.freeze = Some(freeze);
        }
        apply_capi2argo_markers(&mut inspection.found);

        // The phase `Provisioned` would be too early, since no API server need exist by then. The
        // condition `Ready` could be too late: it may wait for a CNI that a target is to install.
        let status = cluster.status.as_ref();
        if !status.is_some_and(ClusterStatus::is_control_plane_initialized) {
            let why = "the control plane is not initialized";
            inspection.not_ready = Some(Reason::NotReady.because(why));
        }

        let mut owners = cluster.owner_references().iter();
        if owners.any(|owner| owner.api_version.starts_with(RANCHER_GROUP_PREFIX)) {
            inspection.filter_out(
                "Rancher made it, and only a `rancher` source can give its public address",
                "Add a source of type `rancher`.",
            );
        }
        inspection
    }

    fn kubeconfig_secret(cluster: &Cluster) -> KubeconfigSecret {
        KubeconfigSecret::new(kubeconfig_secret_name(&cluster.name_any()), &["value"])
    }

    fn secret_name(cluster_name: &str) -> Option<String> {
        Some(kubeconfig_secret_name(cluster_name))
    }
}

/// Every control plane provider must use this name, and the key `value`
/// (`docs/book/src/developer/providers/contracts/control-plane.md`).
fn kubeconfig_secret_name(cluster_name: &str) -> String {
    format!("{cluster_name}-kubeconfig")
}

/// The reasons of Cluster API's own to leave a cluster as it is.
fn freeze_of(cluster: &Cluster) -> Option<Freeze> {
    let annotations = cluster.annotations();
    let is_moving = annotations.contains_key(DELETE_FOR_MOVE);
    let is_paused =
        cluster.spec.as_ref().is_some_and(|spec| spec.paused) || annotations.contains_key(PAUSED);
    // A Cluster that is being moved is paused too, so the move is checked first.
    let why = if is_moving {
        "`clusterctl move` is taking the Cluster elsewhere"
    } else if is_paused {
        "the Cluster is paused"
    } else if cluster.labels().contains_key(CAPI2ARGO_IGNORE) {
        "the Cluster has capi2argo's ignore label"
    } else {
        return None;
    };
    Some(Freeze {
        why: Reason::Frozen.because(why),
        moving: is_moving,
    })
}

/// A marker is a label or an annotation whose key is a prefix and then another key. It asks for
/// that other key to be copied. The markers among the labels are not copied themselves.
fn apply_capi2argo_markers(found: &mut Found) {
    found.carried_labels = marked_entries(found, CAPI2ARGO_LABEL_MARKER, &found.labels);
    found.carried_annotations =
        marked_entries(found, CAPI2ARGO_ANNOTATION_MARKER, &found.annotations);
    found.labels.retain(|key, _| {
        !key.starts_with(CAPI2ARGO_LABEL_MARKER) && !key.starts_with(CAPI2ARGO_ANNOTATION_MARKER)
    });
}

/// Those of `entries` that the cluster has a marker with this prefix for.
fn marked_entries(found: &Found, prefix: &str, entries: &Labels) -> Labels {
    let possible_markers = found.labels.keys().chain(found.annotations.keys());
    possible_markers
        .filter_map(|marker| marker.strip_prefix(prefix))
        .filter_map(|key| entries.get_key_value(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
