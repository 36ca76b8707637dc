//! Reads the settings of a capi2argo, so that rollcall's config starts out doing the same.
//!
//! The variables are those of `controllers/capi2argo_reconciler.go` in
//! dntosas/capi2argo-cluster-operator.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::Deployment;
use kube::ResourceExt;
use serde_json::{Value, json};

pub(super) struct Capi2Argo {
    pub namespace: String,
    pub name: String,
    variables: BTreeMap<String, String>,
    /// Whether some of its settings are in a ConfigMap or a Secret, which are not read.
    pub has_unread_settings: bool,
}

impl Capi2Argo {
    pub(super) fn of(deployment: &Deployment) -> Option<Self> {
        let containers = &deployment.spec.as_ref()?.template.spec.as_ref()?.containers;
        let is_it = |name: &str| name.contains("capi2argo");
        let by_image = (containers.iter()).find(|it| it.image.as_deref().is_some_and(is_it));
        let by_name = containers.first().filter(|_| is_it(&deployment.name_any()));
        let container = by_image.or(by_name)?;
        let variables = container.env.iter().flatten();
        let is_setting = |name: &str| name.starts_with("ENABLE_") || name.contains("_NAMESPACE");
        let mut settings = variables.clone().filter(|it| is_setting(&it.name));
        Some(Self {
            namespace: deployment.namespace()?,
            name: deployment.name_any(),
            has_unread_settings: container.env_from.iter().flatten().next().is_some()
                || settings.any(|it| it.value_from.is_some()),
            variables: BTreeMap::from_iter(
                variables.filter_map(|it| Some((it.name.clone(), it.value.clone()?))),
            ),
        })
    }

    pub(super) fn argocd_namespace(&self) -> &str {
        let given = self.variables.get("ARGOCD_NAMESPACE");
        given
            .filter(|it| !it.is_empty())
            .map_or("argocd", String::as_str)
    }

    /// The settings of a `capi` source that gives the same clusters, names and labels.
    pub(super) fn source_settings(&self) -> Vec<(&'static str, Value)> {
        let allowed = self.variables.get("ALLOWED_NAMESPACES");
        let allowed = allowed.into_iter().flat_map(|list| list.split(','));
        let namespaces = Vec::from_iter(allowed.map(str::trim).filter(|it| !it.is_empty()));
        let settings = [
            (!namespaces.is_empty()).then(|| ("namespaces", json!(namespaces))),
            (self.is_on("ENABLE_NAMESPACED_NAMES")).then(|| ("name", json!("{namespace}-{name}"))),
            (!self.is_on("ENABLE_AUTO_LABEL_COPY")).then(|| ("labels", json!({"copy": []}))),
            (self.is_on("ENABLE_AUTO_ANNOTATION_COPY"))
                .then(|| ("annotations", json!({"copy": ["*"]}))),
        ];
        settings.into_iter().flatten().collect()
    }

    /// As Go's `strconv.ParseBool` reads it.
    fn is_on(&self, variable: &str) -> bool {
        let value = self.variables.get(variable).map(String::as_str);
        matches!(value, Some("1" | "t" | "T" | "true" | "True" | "TRUE"))
    }
}
