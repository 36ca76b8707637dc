//! A Blueprint in Flux: for each add-on, a source and the object that installs from it.

use rollcall_core::Result;
use serde_json::{Value, json};

use crate::blueprint::{AddonSource, Git, Helm, Installation, ObjectKind, Renderer, Rendering};

const SOURCE_API: &str = "source.toolkit.fluxcd.io/v1";
const HELM_REPOSITORY: ObjectKind =
    ObjectKind::new(SOURCE_API, "HelmRepository", "helmrepositories");
const GIT_REPOSITORY: ObjectKind = ObjectKind::new(SOURCE_API, "GitRepository", "gitrepositories");
const HELM_RELEASE: ObjectKind = ObjectKind {
    // It governs only the first install, so it is no reason to change a release that exists.
    initial_fields: &["/spec/install/remediation/retries"],
    ..ObjectKind::new("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases")
};
const KUSTOMIZATION: ObjectKind = ObjectKind::new(
    "kustomize.toolkit.fluxcd.io/v1",
    "Kustomization",
    "kustomizations",
);
pub(crate) const KINDS: &[ObjectKind] =
    &[HELM_RELEASE, KUSTOMIZATION, HELM_REPOSITORY, GIT_REPOSITORY];

const INTERVAL: &str = "10m";
/// Enough for a new cluster to get its nodes. A new version or new values start the count again:
/// see `MustResetFailures` in fluxcd/helm-controller.
const RETRIES: u32 = 10;

pub(crate) struct FluxRenderer {
    /// The field of `spec.kubeConfig` that can name the target's entries.
    pub kubeconfig_field: &'static str,
}

impl Renderer for FluxRenderer {
    fn engine(&self) -> Option<&'static str> {
        Some("flux")
    }

    fn render_addon(&self, addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
        match addon.source {
            AddonSource::Helm(helm) => self.render_chart(addon, helm, rendering),
            AddonSource::Git(git) => self.render_git_path(addon, git, rendering),
        }
        Ok(())
    }
}

impl FluxRenderer {
    fn kubeconfig(&self, addon: &Installation<'_>) -> Value {
        json!({self.kubeconfig_field: {"name": addon.cluster.handle}})
    }

    fn render_chart(&self, addon: &Installation<'_>, helm: &Helm, rendering: &mut Rendering) {
        let repository = json!({"spec": {
            "url": helm.repository,
            "interval": INTERVAL,
            "type": helm.is_oci().then_some("oci"),
        }});
        rendering.add(addon.object(&HELM_REPOSITORY), repository);

        let release = json!({"spec": {
            "interval": INTERVAL,
            "chart": {"spec": {
                "chart": helm.chart,
                "version": helm.version,
                "sourceRef": {"kind": HELM_REPOSITORY.resource.kind, "name": addon.object_name},
            }},
            "kubeConfig": self.kubeconfig(addon),
            "releaseName": addon.name,
            "targetNamespace": addon.namespace(),
            "storageNamespace": addon.namespace(),
            "install": {"createNamespace": true, "remediation": {"retries": RETRIES}},
            "values": addon.values,
        }});
        rendering.add(addon.object(&HELM_RELEASE), release);
    }

    fn render_git_path(&self, addon: &Installation<'_>, git: &Git, rendering: &mut Rendering) {
        addon.report_ignored_values(rendering);
        let repository = json!({"spec": {
            "url": git.repository,
            "interval": INTERVAL,
            "ref": {"branch": git.branch},
        }});
        rendering.add(addon.object(&GIT_REPOSITORY), repository);

        let kustomization = json!({"spec": {
            "interval": INTERVAL,
            "path": addon.path,
            // One that prunes cannot be deleted once its cluster is gone. See
            // fluxcd/kustomize-controller, internal/controller/kustomization_controller.go.
            "prune": false,
            // This overrides the manifests' namespaces, so it is set only if the add-on asks.
            "targetNamespace": addon.explicit_namespace,
            "sourceRef": {"kind": GIT_REPOSITORY.resource.kind, "name": addon.object_name},
            "kubeConfig": self.kubeconfig(addon),
        }});
        rendering.add(addon.object(&KUSTOMIZATION), kustomization);
    }
}
