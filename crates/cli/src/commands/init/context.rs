//! The kubectl context that `init` was given, and how each form of the config reaches its cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kube::config::Kubeconfig;
use rollcall_clients::kubernetes::{Connection, Kube, listed_kubeconfigs};
use rollcall_clients::{Context, NoCloud, SecretRef};
use rollcall_core::names::{is_id, near, printable};
use serde_json::json;
use url::Url;

use super::draft::Settings;
use crate::args::Form;
use crate::exit::{Result, usage};
use crate::loopback::is_loopback;

/// Where the module's functions look for a kubeconfig.
pub(super) const HUB_SECRET: &str = "rollcall-config/hub";
const CONTEXTS_SHOWN: usize = 20;

pub(super) struct GivenContext {
    pub name: String,
    /// The file that has all of the context, unless its login needs a plugin. Many files call their
    /// context `default`, so a config that names only that could be led to another cluster.
    ///
    /// It is absolute, since the config's paths start from its own folder.
    pub file: Option<PathBuf>,
    pub is_loopback: bool,
}

impl GivenContext {
    pub(super) fn find(name: &str, given: Option<&Path>) -> Result<Self> {
        let mut files = Vec::new();
        for path in given.map_or_else(kubectls_files, |it| vec![it.into()]) {
            // The library's errors are not shown, because they can quote the file.
            let read = Kubeconfig::read_from(&path).ok();
            let read = read.zip(std::path::absolute(&path).ok());
            let why = || format!("{} is missing, or is no kubeconfig", path.display());
            files.push(read.ok_or_else(|| usage(why()))?);
        }
        let contexts = || files.iter().flat_map(|(file, _)| &file.contexts);
        let Some(context) = contexts().find(|it| it.name == name) else {
            let called = given.map_or("your kubeconfig".into(), |it| it.display().to_string());
            let hint = hint(name, &Vec::from_iter(contexts().map(|it| it.name.as_str())));
            return Err(usage(format!(
                "{called} has no context `{}`; {hint}",
                printable(name)
            )));
        };
        let parts = context.context.clone().unwrap_or_default();
        let mut clusters = files.iter().flat_map(|(file, _)| &file.clusters);
        let cluster = clusters.find(|it| it.name == parts.cluster);
        let server = cluster.and_then(|it| it.cluster.as_ref()?.server.as_deref());
        let host = server.and_then(|it| Some(Url::parse(it).ok()?.host()?.to_owned()));
        let mut users = files.iter().flat_map(|(file, _)| &file.auth_infos);
        let user = users.find(|it| Some(&it.name) == parts.user.as_ref());
        let login = user.and_then(|it| it.auth_info.as_ref());
        let has_plugin = login.is_some_and(|it| it.exec.is_some() || it.auth_provider.is_some());
        if has_plugin && given.is_some() {
            return Err(usage(
                "the context logs in with a plugin, which rollcall runs only from kubectl's own \
                 kubeconfig; set KUBECONFIG to the file, and leave out --kubeconfig",
            ));
        }

        // Of several files, kubectl takes each part from the first that has it.
        let holds = |file: &Kubeconfig| {
            [
                file.contexts.iter().any(|it| it.name == name),
                file.clusters.iter().any(|it| it.name == parts.cluster),
                file.auth_infos
                    .iter()
                    .any(|it| Some(&it.name) == parts.user.as_ref()),
            ]
        };
        let first = files.iter().find(|(file, _)| holds(file).contains(&true));
        let whole =
            first.filter(|(file, _)| given.is_some() || !has_plugin && holds(file) == [true; 3]);
        Ok(Self {
            name: name.into(),
            file: whole.map(|(_, path)| path.clone()),
            is_loopback: host.as_ref().is_some_and(is_loopback),
        })
    }

    /// The same connection as the command's config gets, so what works here works there.
    pub(super) fn connect(&self) -> Kube {
        let connection = Connection {
            context: Some(self.name.clone()),
            kubeconfig: self.file.clone().map(SecretRef::File),
            ..Connection::default()
        };
        let context = Context {
            base: PathBuf::new(),
            cloud: Arc::new(NoCloud),
        };
        Kube::new(&connection, &context)
    }

    /// Its name, or the end of an ARN, with only the characters that an id may have.
    pub(super) fn short_name(&self) -> Option<String> {
        let name = self
            .eks()
            .map_or(self.name.as_str(), |(_, cluster)| cluster);
        let words = name.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let id = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
        is_id(&id).then_some(id)
    }

    /// The region and the cluster, if the context has the name that `aws eks update-kubeconfig` gives.
    pub(super) fn eks(&self) -> Option<(&str, &str)> {
        match Vec::from_iter(self.name.split(':'))[..] {
            ["arn", _, "eks", region, _, cluster] => {
                Some((region, cluster.strip_prefix("cluster/")?))
            }
            _ => None,
        }
    }
}

fn kubectls_files() -> Vec<PathBuf> {
    listed_kubeconfigs().unwrap_or_else(|| {
        let usual = std::env::home_dir().map(|home| home.join(".kube/config"));
        Vec::from_iter(usual.filter(|path| path.exists()))
    })
}

pub(super) fn connection(form: Form, context: Option<&GivenContext>) -> Settings {
    match (form, context) {
        (Form::Cli, None) => Vec::new(),
        (Form::Cli, Some(context)) => {
            let file = context
                .file
                .iter()
                .map(|it| ("kubeconfig", json!({"file": it.to_string_lossy()})));
            file.chain([("context", json!(context.name))]).collect()
        }
        (Form::Helm, _) => vec![("inCluster", json!(true))],
        (Form::Terraform, _) => match context.and_then(GivenContext::eks) {
            Some((region, name)) => vec![("eks", json!({"name": name, "region": region}))],
            None => vec![("kubeconfig", json!({"secret": HUB_SECRET}))],
        },
    }
}

fn hint(wrong: &str, known: &[&str]) -> String {
    if let Some(meant) = near(wrong, known.iter().copied()) {
        return format!("did you mean `{}`?", printable(meant));
    }
    if known.is_empty() {
        return "it has none".into();
    }
    let shown = Vec::from_iter(known.iter().take(CONTEXTS_SHOWN).map(|it| printable(it)));
    let more = if known.len() > shown.len() {
        ", …"
    } else {
        ""
    };
    format!("it has: {}{more}", shown.join(", "))
}
