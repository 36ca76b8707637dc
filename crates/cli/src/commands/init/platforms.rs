//! The sources and targets that `init` can write, and how it recognises each in a cluster.

use std::collections::BTreeSet;

use super::survey::{FLEET_WORKSPACE, Survey};

pub(super) struct Platform {
    /// Its `type` in the config, which also becomes its id.
    pub kind: &'static str,
    pub title: &'static str,
    /// The comment above it.
    pub purpose: &'static str,
    /// The platform is there if the cluster serves one of these.
    resources: &'static [&'static str],
    /// `None` if its CRDs are enough, as for a source that only reads them.
    home: Option<Home>,
}

/// How the namespace of a platform is found.
struct Home {
    /// `None` if the config needs no namespace for it.
    usual: Option<&'static str>,
    /// The namespaces in which its controllers are, if they can be seen.
    find: fn(&Survey) -> Option<BTreeSet<String>>,
}

/// What the cluster shows of a platform.
pub(super) enum Presence {
    Absent,
    /// Its CRDs are there, but no controller is.
    LeftOver,
    /// With the namespace, if the config needs one.
    Found(Option<String>),
    /// Its CRDs are there, and this user may not look for its controller.
    Unconfirmed,
    /// In each of these namespaces.
    Several(Vec<String>),
}

const RANCHER: &[&str] = &["clusters.provisioning.cattle.io"];
const RANCHER_HOME: Home = Home {
    usual: None,
    find: |survey| survey.namespaces_of(&["rancher"]),
};

pub(super) const SOURCES: [Platform; 3] = [
    Platform {
        kind: "capi",
        title: "Cluster API",
        purpose: "Each Cluster of Cluster API, once its control plane is up.",
        resources: &["clusters.cluster.x-k8s.io"],
        home: None,
    },
    Platform {
        kind: "rancher",
        title: "Rancher",
        purpose: "Each cluster that Rancher manages.",
        resources: RANCHER,
        home: Some(RANCHER_HOME),
    },
    Platform {
        kind: "cluster-import",
        title: "ClusterImports",
        purpose: "Each ClusterImport, which names a Secret with a kubeconfig.",
        resources: &["clusterimports.rollcall.dev"],
        home: None,
    },
];

pub(super) const TARGETS: [Platform; 5] = [
    Platform {
        kind: "argocd",
        title: "Argo CD",
        purpose: "A cluster Secret in Argo CD for each cluster.",
        // Argo Workflows and Argo Rollouts have the same group.
        resources: &["applications.argoproj.io"],
        home: Some(Home {
            usual: Some("argocd"),
            find: |survey| survey.argocd.clone(),
        }),
    },
    Platform {
        kind: "flux",
        title: "Flux",
        purpose: "A Secret NAME-kubeconfig, for the Kustomizations and HelmReleases in this namespace.",
        resources: &[
            "kustomizations.kustomize.toolkit.fluxcd.io",
            "helmreleases.helm.toolkit.fluxcd.io",
        ],
        home: Some(Home {
            usual: Some("flux-system"),
            find: |survey| survey.namespaces_of(&["kustomize-controller", "helm-controller"]),
        }),
    },
    Platform {
        kind: "rancher",
        title: "Rancher",
        purpose: "Imports each cluster into Rancher, and installs Rancher's agent in it.",
        resources: RANCHER,
        home: Some(RANCHER_HOME),
    },
    Platform {
        kind: "fleet",
        title: "Fleet",
        purpose: "A Fleet Cluster for each cluster, in which Fleet then installs its agent.",
        resources: &["clusters.fleet.cattle.io"],
        home: Some(Home {
            usual: Some(FLEET_WORKSPACE),
            // Fleet's clusters are in a workspace, and not beside its controller.
            find: |survey| {
                let controllers = survey.namespaces_of(&["fleet-controller"])?;
                Some(controllers.iter().map(|_| FLEET_WORKSPACE.into()).collect())
            },
        }),
    },
    Platform {
        kind: "kubevela",
        title: "KubeVela",
        purpose: "Joins each cluster to KubeVela, and creates the namespace vela-system in it.",
        resources: &["resourcetrackers.core.oam.dev"],
        home: Some(Home {
            usual: Some("vela-system"),
            find: |survey| survey.namespaces_of(&["vela-core"]),
        }),
    },
];

impl Platform {
    pub(super) fn usual_namespace(&self) -> Option<&'static str> {
        self.home.as_ref().and_then(|home| home.usual)
    }

    pub(super) fn presence(&self, survey: &Survey) -> Presence {
        if !self.resources.iter().any(|it| survey.serves(it)) {
            return Presence::Absent;
        }
        let Some(home) = &self.home else {
            return Presence::Found(None);
        };
        let Some(namespaces) = (home.find)(survey) else {
            return Presence::Unconfirmed;
        };
        let mut namespaces = Vec::from_iter(namespaces);
        match namespaces.len() {
            0 => Presence::LeftOver,
            _ if home.usual.is_none() => Presence::Found(None),
            1 => Presence::Found(namespaces.pop()),
            _ => Presence::Several(namespaces),
        }
    }
}
