//! Keeps a registered cluster from being removed, or pointed elsewhere, while the outputs still show it.

use rollcall_core::kubeconfig::Reading;
use rollcall_core::names::printable;
use rollcall_core::{Problem, Reason, Record, Result, is_same_server};

use super::leaf::mentions;
use super::place::{Place, Role};
use super::values::{KEYED_CLUSTERS, Outputs, is_set};

/// Why the cluster of `record`, which `rollcall_clusters` does not declare, must stay as it is.
/// `reading` is what the ordinary outputs gave.
pub(super) fn guard(
    record: &Record,
    outputs: &Outputs,
    reading: Option<&Result<Reading>>,
) -> Option<Problem> {
    let registered = &record.endpoint;
    let mut ordinary = outputs.iter().filter(|(name, _)| *name != KEYED_CLUSTERS);
    let holder = ordinary.find(|(_, value)| mentions(value, registered));
    let holder = holder.map(|(name, _)| printable(name));
    let is_keyed = record.id.key().is_some();
    match reading {
        None => {
            let why = format!(
                "output `{}` still holds the registered server or CA, in a form that is not read",
                holder?
            );
            let remedy = "Export the cluster as a kubeconfig or as its parts, or take that output away if the cluster is gone.";
            Some(Reason::OutputsInvalid.because(why).with_remedy(remedy))
        }
        Some(Err(problem)) if is_keyed => holder.map(|_| problem.clone()),
        Some(Ok(reading)) if !is_keyed => {
            let shown = &reading.access.endpoint;
            if is_same_server(&shown.server, &registered.server) || shown.ca == registered.ca {
                return None;
            }
            let why = match (holder, emptied_kubeconfig(outputs)) {
                (Some(name), _) if shown.ca.is_some() => {
                    format!("output `{name}` still holds the registered server or CA")
                }
                (_, Some(name)) => format!("output `{}` is empty", printable(name)),
                _ => return None,
            };
            let why = format!("{why}, and what can be read is another cluster's");
            let remedy =
                "Name the cluster's outputs with the source's `outputs`, or take that output away.";
            Some(Reason::OutputsAmbiguous.because(why).with_remedy(remedy))
        }
        Some(_) => None,
    }
}

/// An empty `kubeconfig`, beside one such as `management_kubeconfig` that must not take its place.
fn emptied_kubeconfig(outputs: &Outputs) -> Option<&String> {
    let kubeconfigs = outputs.iter().filter_map(|(name, value)| {
        let place = Place::default().field(name);
        let is_plain = place.qualifiers.is_empty();
        (place.role == Some(Role::Kubeconfig)).then_some((name, is_plain, is_set(value)))
    });
    let (plain, others): (Vec<_>, Vec<_>) = kubeconfigs.partition(|(_, is_plain, _)| *is_plain);
    let has_value = |found: &[(&String, bool, bool)]| found.iter().any(|(.., is_set)| *is_set);
    (!has_value(&plain) && has_value(&others)).then_some(plain.first()?.0)
}
