//! The platforms that Blueprints can use, and where each keeps its objects.

use rollcall_clients::kubernetes::{Connection, Resource};

use crate::blueprint::{ObjectKind, Renderer};
use crate::{argocd, fleet, flux, kubevela, rancher};

/// Where a platform keeps its own objects, for what works beside the loop.
#[derive(Clone, Debug)]
pub struct Site {
    /// Which platform it is.
    pub platform: Platform,
    /// To the cluster that the platform runs in.
    pub connection: Connection,
    /// Empty for a platform that has a namespace for each cluster instead.
    pub namespace: String,
}

/// A platform that has projects or installs add-ons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Rancher,
    ArgoCd,
    Fleet,
    /// With the field of `spec.kubeConfig` that can name an entry.
    Flux(&'static str),
    KubeVela,
}

impl Site {
    /// In the form that a source's or a target's `site` returns.
    pub(crate) fn of(platform: Platform, connection: &Connection, namespace: &str) -> Option<Self> {
        Some(Self {
            platform,
            connection: connection.clone(),
            namespace: namespace.into(),
        })
    }
}

impl Platform {
    /// What turns a Blueprint into this platform's objects.
    pub fn renderer(self) -> Box<dyn Renderer> {
        match self {
            Self::Rancher => Box::new(rancher::blueprint::RancherRenderer),
            Self::ArgoCd => Box::new(argocd::blueprint::ArgoCdRenderer),
            Self::Fleet => Box::new(fleet::blueprint::FleetRenderer),
            Self::Flux(kubeconfig_field) => {
                Box::new(flux::blueprint::FluxRenderer { kubeconfig_field })
            }
            Self::KubeVela => Box::new(kubevela::blueprint::KubeVelaRenderer),
        }
    }

    /// The kind whose objects show which clusters the platform has.
    pub fn cluster_kind(self) -> Resource {
        match self {
            Self::Rancher => rancher::MANAGEMENT,
            Self::Fleet => Resource::new("fleet.cattle.io/v1alpha1", "Cluster", "clusters"),
            Self::Flux("configMapRef") => Resource::CONFIG_MAP,
            Self::ArgoCd | Self::Flux(_) | Self::KubeVela => Resource::SECRET,
        }
    }

    /// Whether Fleet installs add-ons from objects of this kind.
    pub fn is_fleet_kind(kind: &ObjectKind) -> bool {
        fleet::blueprint::KINDS.contains(kind)
    }

    /// Every kind that a Blueprint makes in any platform. Each comes before the kinds that it
    /// refers to, so this is the order to delete in.
    pub fn object_kinds() -> impl Iterator<Item = &'static ObjectKind> {
        [
            rancher::blueprint::KINDS,
            argocd::blueprint::KINDS,
            fleet::blueprint::KINDS,
            flux::blueprint::KINDS,
            kubevela::blueprint::KINDS,
        ]
        .into_iter()
        .flatten()
    }
}
