//! The kubectl context that `init` was given, and how each form of the config reaches its cluster.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kube::config::Kubeconfig;
use rollcall_clients::kubernetes::{Connection, Kube};
use rollcall_clients::{Context, NoCloud, SecretRef};
use rollcall_core::names::{is_id, near, printable};
use serde_json::json;
use url::{Host, Url};

use super::draft::Settings;
use crate::args::Form;
use crate::exit::{Result, usage};

/// Where the module's functions look for a kubeconfig.
pub(super) const HUB_SECRET: &str = "rollcall-config/hub";
const CONTEXTS_SHOWN: usize = 20;

pub(super) struct GivenContext {
    pub name: String,
    /// Absolute, since the config's paths start from its own folder.
    pub file: Option<PathBuf>,
    pub is_loopback: bool,
}

impl GivenContext {
    pub(super) fn find(name: &str, file: Option<&Path>) -> Result<Self> {
        let file = file.map(std::path::absolute).transpose();
        let file = file.map_err(|error| usage(format!("--kubeconfig is no path ({error})")))?;
        let called = file.as_ref().map_or("your kubeconfig".into(), |it| it.display().to_string());
        // The library's errors are not shown, because they can quote the file.
        let read = file.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from);
        let kubeconfig = read.map_err(|_| usage(format!("{called} is missing, or kubectl could not read it either")))?;
        let Some(context) = kubeconfig.contexts.iter().find(|it| it.name == name) else {
            let known = Vec::from_iter(kubeconfig.contexts.iter().map(|it| it.name.as_str()));
            return Err(usage(format!("{called} has no context `{}`; {}", printable(name), hint(name, &known))));
        };
        let cluster_name = context.context.as_ref().map(|it| &it.cluster);
        let cluster = kubeconfig.clusters.iter().find(|it| Some(&it.name) == cluster_name);
        let server = cluster.and_then(|it| it.cluster.as_ref()?.server.as_deref());
        Ok(Self {
            name: name.into(),
            file,
            is_loopback: server.is_some_and(is_loopback),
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
    pub(super) fn instance(&self) -> Option<String> {
        let name = self.eks().map_or(self.name.as_str(), |(_, cluster)| cluster);
        let words = name.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let id = Vec::from_iter(words.filter(|it| !it.is_empty())).join("-");
        is_id(&id).then_some(id)
    }

    /// The region and the cluster, if the context has the name that `aws eks update-kubeconfig` gives.
    pub(super) fn eks(&self) -> Option<(&str, &str)> {
        match Vec::from_iter(self.name.split(':'))[..] {
            ["arn", _, "eks", region, _, cluster] => Some((region, cluster.strip_prefix("cluster/")?)),
            _ => None,
        }
    }
}

pub(super) fn connection(form: Form, context: Option<&GivenContext>) -> Settings {
    match (form, context) {
        (Form::Cli, None) => Vec::new(),
        (Form::Cli, Some(context)) => {
            let file = context.file.iter().map(|it| ("kubeconfig", json!({"file": it.to_string_lossy()})));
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
    let more = if known.len() > shown.len() { ", …" } else { "" };
    format!("it has: {}{more}", shown.join(", "))
}

fn is_loopback(server: &str) -> bool {
    Url::parse(server).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    })
}
