//! Which context of a kubeconfig is the cluster's own.
//!
//! The clouds' tools merge each new cluster into an existing kubeconfig, and make it the current one.
//! So in a file with several servers, `current-context` alone does not say which is meant.

use std::collections::{BTreeMap, BTreeSet};

use super::read::{chosen_context, endpoint_of};
use super::wire::{Context, Kubeconfig};
use crate::names::printable;
use crate::{Endpoint, Problem, Reason, Result, canonical_server};

/// A message names this many contexts at most.
const NAMES_SHOWN: usize = 5;

/// A context whose cluster has a server.
struct Choice<'config, 'text> {
    name: &'text str,
    cluster_name: &'text str,
    server: String,
    context: &'config Context<'text>,
}

/// The context to read, and a notice if that is not the current one.
///
/// The server that is `registered` comes first, then its CA, then a context that has the cluster's `name`.
pub(super) fn choose<'config, 'text>(
    config: &'config Kubeconfig<'text>,
    name: Option<&str>,
    registered: Option<&Endpoint>,
) -> Result<(&'config Context<'text>, Option<Problem>)> {
    let mut choices = choices(config)?;
    if choices.iter().all(|it| it.server == choices[0].server) {
        return Ok((chosen_context(config, None)?, None));
    }
    let current_name = config.current_context.text("current-context")?;
    let name = name.unwrap_or("").to_ascii_lowercase();
    // Of several that fit, the current one is taken, and else one that itself has the name.
    choices.sort_by_cached_key(|choice| {
        let own = choice.name.to_ascii_lowercase();
        (
            Some(choice.name) != current_name,
            !is_spelling_of(&own, &name),
        )
    });
    let current = choices.first().filter(|it| Some(it.name) == current_name);

    if let Some(choice) = registered.and_then(|it| as_registered(config, &choices, it)) {
        return Ok((choice, None));
    }
    let named: Vec<&Choice<'_, '_>> = choices.iter().filter(|it| it.is_called(&name)).collect();
    let mentioning: Vec<&Choice<'_, '_>> = choices.iter().filter(|it| it.mentions(&name)).collect();
    let is_current_meant = match (current, named.first()) {
        (Some(current), Some(named)) => {
            current.server == named.server
                // Rancher adds a context for each way into one cluster, all with one token.
                || current.mentions(&name) && have_one_token(config, current, named)
        }
        (Some(current), None) => mentioning
            .iter()
            .all(|other| other.server == current.server || have_one_token(config, current, other)),
        (None, _) => mentioning.is_empty(),
    };
    if is_current_meant {
        return Ok((chosen_context(config, None)?, None));
    }
    match named.first() {
        Some(first) if named.iter().all(|other| other.server == first.server) => {
            let notice = current.map(|current| {
                Reason::ContextPassedOver.because(format!(
                    "context `{}` has the cluster's name, so the current one, `{}`, is passed over",
                    printable(first.name),
                    printable(current.name)
                ))
            });
            Ok((first.context, notice))
        }
        _ => {
            let shown = current.into_iter().chain(mentioning).take(NAMES_SHOWN);
            let mut names: Vec<String> = shown.map(|choice| printable(choice.name)).collect();
            names.dedup();
            Err(Reason::ContextAmbiguous.because(format!(
                "any of the contexts `{}` may be meant, and the kubeconfig has several servers",
                names.join("`, `")
            )))
        }
    }
}

/// The context at the registered server, or at the only server that has the registered CA.
fn as_registered<'config, 'text>(
    config: &Kubeconfig<'text>,
    choices: &[Choice<'config, 'text>],
    registered: &Endpoint,
) -> Option<&'config Context<'text>> {
    let server = canonical_server(&registered.server);
    if let Some(choice) = choices.iter().find(|it| it.server == server) {
        return Some(choice.context);
    }
    let has_its_ca =
        |cluster| endpoint_of(cluster).is_ok_and(|it| it.ca.is_some() && it.ca == registered.ca);
    let clusters = config.clusters.items("clusters").ok()?.iter();
    let with_ca: BTreeSet<&str> = clusters
        .filter(|it| has_its_ca(&it.cluster))
        .filter_map(|it| it.name.as_str())
        .collect();
    let mut moved = choices
        .iter()
        .filter(|it| with_ca.contains(it.cluster_name));
    let first = moved.next()?;
    (moved.all(|other| other.server == first.server)).then_some(first.context)
}

/// Whether `own` is `name` as the tools write it: `prod`, `prod-admin`, `admin@prod`,
/// `gke_shop_europe-west1_prod`, or an ARN that ends in `/prod`.
fn is_spelling_of(own: &str, name: &str) -> bool {
    match own.trim_end_matches("-admin").strip_suffix(name) {
        Some(start) if own.starts_with("gke_") => start.ends_with('_'),
        Some(start) => start.is_empty() || start.ends_with(['/', '@']),
        None => own == name,
    }
}

fn choices<'config, 'text>(
    config: &'config Kubeconfig<'text>,
) -> Result<Vec<Choice<'config, 'text>>> {
    let clusters = config.clusters.items("clusters")?.iter();
    let servers: BTreeMap<&str, &str> = clusters
        .filter_map(|it| Some((it.name.as_str()?, it.cluster.server.as_str()?)))
        .collect();
    let contexts = config.contexts.items("contexts")?.iter();
    let choices = contexts.filter_map(|named| {
        let cluster_name = named.context.cluster.as_str()?;
        Some(Choice {
            name: named.name.as_str()?,
            cluster_name,
            server: canonical_server(servers.get(cluster_name)?),
            context: &named.context,
        })
    });
    Ok(choices.collect())
}

impl Choice<'_, '_> {
    fn names(&self) -> [String; 2] {
        [self.name, self.cluster_name].map(str::to_ascii_lowercase)
    }

    fn is_called(&self, name: &str) -> bool {
        !name.is_empty() && self.names().iter().any(|own| is_spelling_of(own, name))
    }

    /// Whether the name is a part of its own, between punctuation.
    fn mentions(&self, name: &str) -> bool {
        let spaced = |text: &str| {
            let words = text.replace(|it: char| !it.is_ascii_alphanumeric(), " ");
            format!(" {words} ")
        };
        let wanted = spaced(name);
        !name.is_empty() && self.names().iter().any(|own| spaced(own).contains(&wanted))
    }
}

fn have_one_token(config: &Kubeconfig<'_>, one: &Choice<'_, '_>, other: &Choice<'_, '_>) -> bool {
    let token_of = |choice: &Choice<'_, '_>| {
        let user = config.user(choice.context.user.as_str()?).ok()??;
        user.token.as_str()
    };
    token_of(one).is_some() && token_of(one) == token_of(other)
}
