//! One add-on, made ready for one cluster.

use rollcall_core::{Problem, Reason, Result};
use serde_json::Value;

use super::{Addon, Cluster, Git, Helm, ObjectKind, ObjectRef, Rendering};

/// The config's templates are written `{name}`. That would not do here, since Helm values are full
/// of braces.
const VARIABLE_START: &str = "$(cluster.";

/// An add-on with its defaults and its variables filled in for one cluster.
pub struct Installation<'a> {
    pub(crate) cluster: Cluster<'a>,
    pub(crate) source: AddonSource<'a>,
    /// The add-on's name, which is also that of its Helm release.
    pub(crate) name: &'a str,
    /// The namespace in the cluster, if the add-on names one.
    pub(crate) explicit_namespace: Option<&'a str>,
    pub(crate) values: Option<Value>,
    /// The folder in a Git repository. A chart has none.
    pub(crate) path: Option<String>,
    /// The name of each of the platform's objects for this add-on and cluster.
    pub(crate) object_name: String,
    /// The namespace of those objects.
    site_namespace: &'a str,
}

/// Where an add-on's manifests come from.
#[derive(Clone, Copy)]
pub enum AddonSource<'a> {
    Helm(&'a Helm),
    Git(&'a Git),
}

impl<'a> Installation<'a> {
    /// Fails if the add-on's values or its path name a variable that this cluster does not have.
    pub fn new(addon: &'a Addon, cluster: Cluster<'a>, site_namespace: &'a str) -> Result<Self> {
        let source = match (&addon.helm, &addon.git) {
            (Some(helm), None) => AddonSource::Helm(helm),
            (None, Some(git)) => AddonSource::Git(git),
            _ => return Err(Reason::RequestRefused.because("an add-on needs either helm or git")),
        };
        let mut values = addon.values.clone();
        if let Some(values) = &mut values {
            fill_variables(values, &cluster)?;
        }
        let path = addon.git.as_ref().map(|git| fill_text(&git.path, &cluster));
        Ok(Self {
            cluster,
            source,
            name: &addon.name,
            explicit_namespace: addon.namespace.as_deref(),
            values,
            path: path.transpose()?,
            object_name: cluster.object_name(&addon.name),
            site_namespace,
        })
    }

    /// The namespace in the cluster, which defaults to the add-on's name.
    pub(crate) fn namespace(&self) -> &str {
        self.explicit_namespace.unwrap_or(self.name)
    }

    /// The platform's object of this kind for the add-on.
    pub(crate) fn object(&self, kind: &'static ObjectKind) -> ObjectRef {
        kind.object(self.site_namespace, &self.object_name)
    }

    /// For a platform that passes values only to a chart.
    pub(crate) fn report_ignored_values(&self, rendering: &mut Rendering) {
        if self.values.is_some() {
            rendering.report_unsupported("it takes no values for a Git path");
        }
    }
}

/// Replaces the variables in every string, at any depth.
fn fill_variables(value: &mut Value, cluster: &Cluster<'_>) -> Result<()> {
    match value {
        Value::String(text) => *text = fill_text(text, cluster)?,
        Value::Array(items) => {
            for item in items {
                fill_variables(item, cluster)?;
            }
        }
        Value::Object(fields) => {
            for field in fields.values_mut() {
                fill_variables(field, cluster)?;
            }
        }
        _ => {}
    }
    Ok(())
}

fn fill_text(text: &str, cluster: &Cluster<'_>) -> Result<String> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after_start)) = rest.split_once(VARIABLE_START) {
        let Some((variable, after_end)) = after_start.split_once(')') else {
            return Err(unknown_variable(""));
        };
        filled.push_str(before);
        filled.push_str(look_up(variable, cluster).ok_or_else(|| unknown_variable(variable))?);
        rest = after_end;
    }
    filled.push_str(rest);
    Ok(filled)
}

fn look_up<'a>(variable: &str, cluster: &Cluster<'a>) -> Option<&'a str> {
    if variable == "name" {
        return Some(cluster.name);
    }
    let label = variable.strip_prefix("labels.")?;
    cluster.labels.get(label).map(String::as_str)
}

fn unknown_variable(variable: &str) -> Problem {
    Reason::TemplateFailed.because(format!("there is no `{VARIABLE_START}{variable})`"))
}
