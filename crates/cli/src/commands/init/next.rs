//! What to do once the file is written.

use std::path::Path;

use rollcall_core::names::shell_word;

use super::context::{GivenContext, HUB_SECRET};
use super::draft::{Draft, SOURCE_FOLDER};
use crate::args::Form;

pub(super) struct Next {
    /// What to do before the command, or to know about it.
    pub notes: Vec<String>,
    pub command: String,
}

const ADOPT: &str = "rollcall adopt --from capi2argo --target argocd --dry-run";

pub(super) fn next(form: Form, path: &Path, draft: &Draft, context: Option<&GivenContext>) -> Next {
    let file = shell_word(&path.to_string_lossy());
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty());
    let old = draft
        .capi2argo
        .as_ref()
        .filter(|_| draft.has_target("argocd"));
    let mut notes = Vec::new();
    if let Some(old) = old {
        notes.push(format!(
            "rollcall leaves capi2argo's entries alone until you adopt them. Before you do that \
             without --dry-run, scale the Deployment {}/{} to zero.",
            old.namespace, old.name
        ));
        if form != Form::Cli {
            notes.push(format!("Once rollcall is installed, start with `{ADOPT}`."));
        }
    }
    if draft.has_source("files") {
        let folder = path.with_file_name(SOURCE_FOLDER);
        notes.push(format!(
            "Save each cluster's kubeconfig in {}, for example with \
             `kubectl config view --raw --flatten --minify --context NAME`.",
            folder.display()
        ));
    }
    if form == Form::Cli && context.is_some_and(|it| it.file.is_none()) {
        notes.push(
            "The config names only the context, so it follows KUBECONFIG. Keep that name for this one cluster.".into(),
        );
    }
    let command = match form {
        Form::Cli if old.is_some() => format!("{ADOPT} -c {file}"),
        Form::Cli => format!("rollcall sync --dry-run -c {file}"),
        Form::Helm => {
            notes.push("rollcall-chart.tgz is among the files of each release.".into());
            if context.is_none() {
                notes.push(
                    "Helm installs into your current context, unless you add --kube-context."
                        .into(),
                );
            }
            // Not `upgrade --install`, which would replace the config of a rollcall that is there.
            format!(
                "helm install rollcall rollcall-chart.tgz -n rollcall --create-namespace -f {file}{}",
                context.map(helm_flags).unwrap_or_default()
            )
        }
        Form::Terraform => {
            notes.push(
                "Set `source` and `package_dir` to where you have the module and its zips.".into(),
            );
            notes.push(match context.and_then(GivenContext::eks) {
                Some(_) => "Give the functions' roles access to the EKS cluster, as the module's examples/complete does.".into(),
                None => format!("Put the cluster's kubeconfig into Secrets Manager, as {HUB_SECRET}."),
            });
            let folder = folder.map(|it| format!(" -chdir={}", shell_word(&it.to_string_lossy())));
            let terraform = format!("terraform{}", folder.unwrap_or_default());
            format!("{terraform} init && {terraform} plan")
        }
    };
    Next { notes, command }
}

/// Without them, Helm would install into whichever cluster is current.
fn helm_flags(context: &GivenContext) -> String {
    let mut flags = format!(" --kube-context={}", shell_word(&context.name));
    if let Some(file) = &context.file {
        flags += &format!(" --kubeconfig {}", shell_word(&file.to_string_lossy()));
    }
    flags
}
