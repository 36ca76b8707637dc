//! The setting `outputs`, which names the outputs that hold the cluster.

use rollcall_core::document::Fault;
use rollcall_core::kubeconfig::{ClusterReader, EksName};
use rollcall_core::labels::glob;
use rollcall_core::names::{near, printable};
use rollcall_core::{Problem, Reason, Result, canonical_server};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::candidate::Candidate;
use super::detect::{Findings, detect};
use super::leaf::{Address, collect};
use super::parts::Parts;
use super::place::Place;
use super::values::{Outputs, is_set, unwrap_block};

// The setting `outputs`: one mapping, or one for each set of workspaces.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Mappings {
    Several(Vec<Mapping>),
    One(Box<Mapping>),
}

/// Which outputs hold the cluster, where their content does not tell. `a.b` is the field `b` of the output `a`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Mapping {
    /// The workspaces, or the files' stems, that it is for; `*` matches any text. Default: those that have its outputs.
    workspaces: Vec<String>,
    /// A whole kubeconfig. The other keys name its parts instead.
    kubeconfig: Option<String>,
    server: Option<String>,
    ca: Option<String>,
    token: Option<String>,
    client_certificate: Option<String>,
    client_key: Option<String>,
    /// For an EKS cluster, which needs no credential.
    eks_cluster_name: Option<String>,
}

impl Default for Mappings {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Mappings {
    fn as_slice(&self) -> &[Mapping] {
        match self {
            Self::Several(mappings) => mappings,
            Self::One(mapping) => std::slice::from_ref(mapping),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Fault> {
        let is_invalid = |mapping: &Mapping| {
            let has_parts = mapping.paths().count() > usize::from(mapping.kubeconfig.is_some());
            has_parts && (mapping.kubeconfig.is_some() || mapping.server.is_none())
        };
        if self.as_slice().iter().any(is_invalid) {
            let why = "needs either `kubeconfig`, or `server` with other parts";
            return Err(Fault::new(&["outputs"], why));
        }
        Ok(())
    }

    /// Those that may be for this workspace, in the config's order.
    pub(super) fn for_workspace(&self, name: &str) -> impl Iterator<Item = &Mapping> {
        self.as_slice().iter().filter(move |mapping| {
            let mut patterns = mapping.workspaces.iter();
            mapping.paths().next().is_some()
                && (!mapping.is_scoped() || patterns.any(|pattern| glob(pattern, name)))
        })
    }
}

impl Mapping {
    /// Whether it says which workspaces it is for. In those, it alone decides.
    pub(super) fn is_scoped(&self) -> bool {
        !self.workspaces.is_empty()
    }

    pub(super) fn names_output(&self, name: &str) -> bool {
        self.paths().any(|path| steps(path).next() == Some(name))
    }

    /// Whether any of its outputs is there.
    pub(super) fn finds_any(&self, outputs: &Outputs) -> bool {
        self.paths().any(|path| value_at(outputs, path).is_some())
    }

    /// The server that it leads to, in canonical form.
    pub(super) fn server(&self, outputs: &Outputs) -> Option<String> {
        let server = text_at(outputs, self.server.as_deref()?)?;
        Some(canonical_server(&Address::new(server).url))
    }

    /// The error for the first of its outputs that is not there, if any.
    pub(super) fn missing(&self, outputs: &Outputs) -> Option<Problem> {
        let path = self.paths().find(|it| value_at(outputs, it).is_none())?;
        let mut why = format!(
            "there is no output `{}`, which `outputs` names",
            printable(path)
        );
        if let Some(meant) = self.slip(path, outputs) {
            why += &format!("; the nearest is `{}`", printable(meant));
        }
        let problem = Reason::OutputsInvalid.because(why);
        Some(problem.with_remedy(Reason::MappingUnused.remedy()))
    }

    /// Whether one of its paths is close to the name of an output, and so probably mistyped.
    pub(super) fn seems_mistyped(&self, outputs: &Outputs) -> bool {
        self.paths().any(|path| self.slip(path, outputs).is_some())
    }

    fn slip<'o>(&self, path: &str, outputs: &'o Outputs) -> Option<&'o str> {
        let others = outputs.keys().filter(|name| !self.names_output(name));
        near(path, others.map(String::as_str))
    }

    /// What its outputs hold. One that is missing is left out.
    pub(super) fn read(&self, outputs: &Outputs, reader: &ClusterReader<'_>) -> Result<Findings> {
        let mut found = Findings::default();
        if let Some(path) = &self.kubeconfig
            && let Some(value) = value_at(outputs, path)
        {
            let mut leaves = Vec::new();
            collect(value, &Place::called(path), &mut leaves)?;
            found = detect(&leaves, true, reader);
            let why = format!("output `{}`: it holds no kubeconfig", printable(path));
            found.traces.push(Reason::OutputsInvalid.because(why));
        } else if let Some(path) = &self.server {
            let text = |path: &Option<String>| text_at(outputs, path.as_deref()?);
            let is_not_text =
                |path: &&str| value_at(outputs, path).is_some() && text_at(outputs, path).is_none();
            if let Some(path) = self.paths().find(is_not_text) {
                let why = format!("output `{}`: it is no text", printable(path));
                let remedy = "Name one of its fields in the source's `outputs`, as OUTPUT.FIELD.";
                return Err(Reason::OutputsInvalid.because(why).with_remedy(remedy));
            }
            let Some(server) = text(&self.server) else {
                return Ok(found);
            };
            let parts = Parts {
                server,
                ca: text(&self.ca),
                token: text(&self.token),
                client_certificate: text(&self.client_certificate),
                client_key: text(&self.client_key),
            };
            let reader = with_eks_name(reader, text(&self.eks_cluster_name));
            let place = Place::called(path);
            (found.candidates).push(Candidate::of_parts(&place, &place, parts, &reader));
        }
        Ok(found)
    }

    fn paths(&self) -> impl Iterator<Item = &str> {
        let paths = [
            &self.kubeconfig,
            &self.server,
            &self.ca,
            &self.token,
            &self.client_certificate,
            &self.client_key,
            &self.eks_cluster_name,
        ];
        paths.into_iter().filter_map(Option::as_deref)
    }
}

fn with_eks_name<'a>(reader: &ClusterReader<'a>, name: Option<&str>) -> ClusterReader<'a> {
    let Some(name) = name else {
        return reader.clone();
    };
    ClusterReader {
        login: Some(rollcall_core::kubeconfig::Cloud::Eks),
        eks_name: Some(EksName::of_arn(name).unwrap_or_else(|| EksName::only(name))),
        ..reader.clone()
    }
}

/// An output's name, and then the names of fields or the indexes of items, as in `api[0].url`.
fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[', ']']).filter(|step| !step.is_empty())
}

/// `None` for a value that is empty too, as a module leaves it that is switched off.
fn value_at<'a>(outputs: &'a Outputs, path: &str) -> Option<&'a Value> {
    let mut steps = steps(path);
    let mut value = outputs.get(steps.next()?)?;
    for step in steps {
        let item = step.parse::<usize>().ok().and_then(|it| value.get(it));
        value = item.or_else(|| unwrap_block(value).get(step))?;
    }
    Some(value).filter(|value| is_set(value))
}

fn text_at<'a>(outputs: &'a Outputs, path: &str) -> Option<&'a str> {
    Some(unwrap_block(value_at(outputs, path)?).as_str()?.trim())
}
