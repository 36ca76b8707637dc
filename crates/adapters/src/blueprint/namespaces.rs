//! The projects' namespaces, which are made in the cluster itself.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Project;

/// On a namespace, this puts it into one of Rancher's projects.
pub const PROJECT_ANNOTATION: &str = "field.cattle.io/projectId";
/// On a namespace, this sets the Pod Security level.
pub const POD_SECURITY_LABEL: &str = "pod-security.kubernetes.io/enforce";
/// From the weakest to the strictest.
const POD_SECURITY_LEVELS: [&str; 3] = ["privileged", "baseline", "restricted"];

/// A namespace that should exist in the cluster itself. It holds workloads, so it is never pruned.
pub struct DesiredNamespace {
    pub name: String,
    /// The fields that the Blueprint sets, without the namespace's type and name.
    pub body: Value,
    /// The value that `body` gives [`PROJECT_ANNOTATION`].
    pub project: Option<String>,
}

impl DesiredNamespace {
    pub(crate) fn new(name: &str, pod_security: Option<&str>, project: Option<&str>) -> Self {
        // An empty `metadata` would ask for all that we wrote there to be emptied, `labels` as a whole.
        let mut metadata = json!({"annotations": {}});
        if let Some(project) = project {
            metadata["annotations"][PROJECT_ANNOTATION] = project.into();
        }
        if let Some(level) = pod_security {
            metadata["labels"] = json!({POD_SECURITY_LABEL: level});
        }
        Self {
            name: name.into(),
            body: json!({"metadata": metadata}),
            project: project.map(str::to_owned),
        }
    }

    /// The projects' namespaces for a cluster that is not in Rancher. There several projects can
    /// share one, which gets the strictest of their levels.
    pub fn without_rancher(projects: &[Project]) -> Vec<Self> {
        let strictness = |level: Option<&str>| {
            POD_SECURITY_LEVELS
                .iter()
                .position(|known| Some(*known) == level)
        };
        let mut levels: BTreeMap<&str, Option<&str>> = BTreeMap::new();
        for project in projects {
            let wanted = project.pod_security.as_deref();
            for name in project.namespaces.iter().flatten() {
                let level = levels.entry(name).or_default();
                if strictness(wanted) > strictness(*level) {
                    *level = wanted;
                }
            }
        }
        let namespace = |(name, level)| Self::new(name, level, None);
        levels.into_iter().map(namespace).collect()
    }
}
