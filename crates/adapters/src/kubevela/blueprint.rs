//! A Blueprint in KubeVela: an Application for each add-on.

use rollcall_clients::kubernetes::Resource;
use rollcall_core::Result;
use serde_json::{Value, json};

use crate::blueprint::{AddonSource, Installation, ObjectKind, Renderer, Rendering};

const APPLICATION: ObjectKind =
    ObjectKind::new("core.oam.dev/v1beta1", "Application", "applications");
pub(crate) const KINDS: &[ObjectKind] = &[APPLICATION];

pub(crate) struct KubeVelaRenderer;

impl Renderer for KubeVelaRenderer {
    fn engine(&self) -> Option<&'static str> {
        Some("kubevela")
    }

    fn render_addon(&self, addon: &Installation<'_>, rendering: &mut Rendering) -> Result<()> {
        if matches!(addon.source, AddonSource::Git(_)) {
            addon.report_ignored_values(rendering);
        }
        let topology = json!({"clusters": [addon.cluster.handle]});
        let spec = json!({
            "components": [namespace_component(addon), addon_component(addon)],
            "policies": [
                {"name": "cluster", "type": "topology", "properties": topology},
                // Several add-ons may use one namespace, it may exist already, and it must stay
                // when they go.
                namespace_policy("shared-resource", None),
                namespace_policy("take-over", None),
                namespace_policy("garbage-collect", Some("never")),
            ],
        });
        rendering.add(addon.object(&APPLICATION), json!({"spec": spec}));
        Ok(())
    }
}

/// The `helm` and `kustomize` components do not create their namespace, so this one does.
fn namespace_component(addon: &Installation<'_>) -> Value {
    let namespace = Resource::NAMESPACE.object(None, addon.namespace(), json!({}));
    json!({
        "name": format!("{}-ns", addon.name),
        "type": "k8s-objects",
        "properties": {"objects": [namespace]},
    })
}

fn addon_component(addon: &Installation<'_>) -> Value {
    match addon.source {
        AddonSource::Helm(helm) => json!({
            "name": addon.name,
            "type": "helm",
            "properties": {
                "repoType": if helm.is_oci() { "oci" } else { "helm" },
                "url": helm.repository,
                "chart": helm.chart,
                "version": helm.version,
                "releaseName": addon.name,
                "targetNamespace": addon.namespace(),
                "values": addon.values,
            },
        }),
        AddonSource::Git(git) => json!({
            "name": addon.name,
            "type": "kustomize",
            "properties": {
                "repoType": "git",
                "url": git.repository,
                "git": {"branch": git.branch},
                "path": addon.path,
                "targetNamespace": addon.namespace(),
            },
        }),
    }
}

/// A policy that applies only to the Application's Namespace.
fn namespace_policy(policy_type: &str, strategy: Option<&str>) -> Value {
    let rule = json!({"selector": {"resourceTypes": ["Namespace"]}, "strategy": strategy});
    json!({"name": policy_type, "type": policy_type, "properties": {"rules": [rule]}})
}
