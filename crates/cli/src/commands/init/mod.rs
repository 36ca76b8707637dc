//! `init`: writes a first config, from what runs in a cluster.

mod capi2argo;
mod context;
mod draft;
mod files;
mod next;
mod platforms;
mod survey;
mod text;

use std::collections::BTreeSet;
use std::path::PathBuf;

use rollcall_app::config::Config;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::Problem;
use rollcall_core::names::{is_id, printable};
use serde_json::json;

use self::context::GivenContext;
use self::draft::{Draft, MIGRATION, Request};
use self::next::Next;
use self::platforms::{Platform, SOURCES, TARGETS};
use self::survey::Survey;
use crate::args::{Cli, Form, Format, Init};
use crate::exit::{Exit, Failure, Result, failure, usage};
use crate::output;

pub(super) async fn init(cli: &Cli, args: &Init) -> Result {
    let path = path_for(cli, args.form)?;
    files::require_free(&path)?;
    let sources = asked_types("source", &cli.source, &SOURCES, "files", args)?;
    let targets = asked_types("target", cli.target.as_slice(), &TARGETS, "directory", args)?;
    let context = args.context.as_deref();
    let context = context.map(|name| GivenContext::find(name, args.kubeconfig.as_deref()));
    let context = context.transpose()?;
    let instance = instance(args, context.as_ref())?;

    let kube = context.as_ref().map(GivenContext::connect);
    let survey = match &kube {
        Some(kube) => Some(Survey::take(kube).await.map_err(unseen)?),
        None => None,
    };
    let request = Request {
        form: args.form,
        connection: context::connection(args.form, context.as_ref()),
        is_local: context.as_ref().is_none_or(|it| it.is_loopback),
        sources: &sources,
        targets: &targets,
    };
    let mut draft = Draft::new(&request, survey.as_ref());
    if let Some(kube) = &kube {
        let notes = others_entries(kube, &draft, &instance).await;
        draft.notes.extend(notes.map_err(unseen)?);
    }

    let unwritable = |error| failure(format!("the config cannot be made: {error}"));
    // Names from the cluster are in it, and any of them may be one that rollcall refuses.
    let config = text::config(&instance, &draft, false).map_err(unwritable)?;
    Config::parse("the config that `init` would write", &config)?;
    files::write(
        &path,
        &text::file(args.form, &instance, &draft).map_err(unwritable)?,
    )?;
    let mut written = vec![path.clone()];
    if args.form == Form::Cli {
        if path.with_file_name(".rollcall").exists() {
            let note = "Another config keeps its records in .rollcall. To use both, give each a folder of its own.";
            draft.notes.push(note.into());
        }
        written.extend(files::write_beside(&path, &draft)?);
    }
    let next = next::next(args.form, &path, &draft, context.as_ref());
    show(cli.output, context.as_ref(), &draft, &written, &next);
    Ok(Exit::Success)
}

fn path_for(cli: &Cli, form: Form) -> Result<PathBuf> {
    // The variable names the command's own config, which the other two forms are not.
    let is_from_variable = cli.config == std::env::var("ROLLCALL_CONFIG").ok();
    let given = cli.config.as_deref().filter(|it| !it.is_empty());
    match given.filter(|_| form == Form::Cli || !is_from_variable) {
        Some(given) if given.starts_with("secretsmanager:") => Err(usage(
            "`init` writes a file, and not a secret; name one with --config",
        )),
        Some(given) => Ok(given.into()),
        None => Ok(PathBuf::from(match form {
            Form::Cli => "rollcall.yaml",
            Form::Helm => "rollcall-values.yaml",
            Form::Terraform => "rollcall.tf",
        })),
    }
}

/// The types in `--source` or `--target`. `local` is the one that works on this machine's files.
fn asked_types(
    flag: &str,
    given: &[String],
    platforms: &[Platform],
    local: &'static str,
    args: &Init,
) -> Result<Vec<&'static str>> {
    let is_cli = args.form == Form::Cli;
    let mut known = Vec::from_iter(platforms.iter().map(|it| it.kind));
    known.extend(is_cli.then_some(local));
    let check = |word: &str| match known.iter().find(|it| it.eq_ignore_ascii_case(word.trim())) {
        None => Err(usage(format!(
            "`init` cannot write the {flag} `{}` here. It writes {}; the manual has an example of each other type",
            printable(word),
            known.join(", ")
        ))),
        Some(kind) if is_cli && *kind != local && args.context.is_none() => Err(usage(format!(
            "the {flag} `{kind}` is in a cluster; name that with --context"
        ))),
        Some(kind) => Ok(*kind),
    };
    given
        .iter()
        .flat_map(|it| it.split(','))
        .map(check)
        .collect()
}

fn instance(args: &Init, context: Option<&GivenContext>) -> Result<String> {
    match &args.instance {
        Some(given) if is_id(given) => Ok(given.clone()),
        Some(_) => Err(usage(
            "--instance takes up to 63 letters, digits, `-` and `_`, with a letter or digit at each end",
        )),
        None => {
            // Colleagues have the same names for their contexts. With one instance, each one's config
            // would take the other's entries, and remove the clusters that it does not know.
            let random = uuid::Uuid::new_v4().as_fields().0;
            let named = |name: &str| format!("{name}-{random:08x}");
            let own = context
                .and_then(GivenContext::short_name)
                .map(|it| named(&it));
            Ok(own
                .filter(|it| is_id(it))
                .unwrap_or_else(|| named("rollcall")))
        }
    }
}

/// Says who has entries in the targets already.
async fn others_entries(
    kube: &Kube,
    draft: &Draft,
    own: &str,
) -> rollcall_core::Result<Vec<String>> {
    let mut instances = BTreeSet::new();
    let mut has_capi2argos = false;
    for namespace in BTreeSet::from_iter(draft.namespaces()) {
        instances.extend(survey::label_values(kube, namespace, "rollcall.dev/instance").await?);
        has_capi2argos |= !survey::label_values(kube, namespace, "capi-to-argocd/owned")
            .await?
            .is_empty();
    }
    let note = |instance: &String| {
        if instance == own {
            format!(
                "The instance `{own}` has entries there, and this config takes them over. If that \
                 install is to go on running, change `instance`."
            )
        } else {
            format!("The instance `{instance}` has entries there, which this config leaves alone.")
        }
    };
    let mut notes = Vec::from_iter(instances.iter().map(note));
    if has_capi2argos && draft.capi2argo.is_none() {
        notes.push(format!(
            "capi2argo has made entries there, which rollcall leaves alone until you adopt them. {MIGRATION}"
        ));
    }
    Ok(notes)
}

fn unseen(problem: Problem) -> Failure {
    failure(format!(
        "the cluster could not be read, so nothing was written: {}",
        problem.cause()
    ))
}

fn show(
    format: Format,
    context: Option<&GivenContext>,
    draft: &Draft,
    written: &[PathBuf],
    next: &Next,
) {
    let notes = Vec::from_iter(draft.notes.iter().chain(&next.notes));
    let written = Vec::from_iter(written.iter().map(|it| it.to_string_lossy()));
    if format == Format::Json {
        let result =
            json!({"found": draft.found, "written": written, "notes": notes, "next": next.command});
        return output::print(&format!("{result:#}\n"));
    }
    let mut text = match context.map(|it| printable(&it.name)) {
        None => "No --context was given, so no cluster was looked at.\n".into(),
        Some(name) if draft.found.is_empty() => {
            format!("Found no platform in the context {name}.\n")
        }
        Some(name) => format!("Found in the context {name}: {}.\n", draft.found.join(", ")),
    };
    text += &format!("Wrote {}.\n", written.join(", "));
    for note in notes {
        text += &format!("- {note}\n");
    }
    output::print(&format!("{text}\nNext:\n  {}\n", next.command));
}
