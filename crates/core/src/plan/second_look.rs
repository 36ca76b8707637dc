//! When a source is asked again about a cluster, this time with the cluster's record in hand.
//!
//! A source is read beside the record, so it judges each input as if it were new. That is too strict
//! for a cluster that is registered: an input that an earlier release took, or that has become
//! ambiguous, must go on renewing the entries. It is also too lax, since only the record can show that
//! a CA was dropped. Both are rare, so they cost a second read and the usual case costs none.

use crate::names::printable;
use crate::token_form::still_in_base64;
use crate::{Class, Cluster, Problem, Reason, Record, RecordState, SourceState, is_same_server};

/// Whether the source might show something else than `first` if it knew of `record`.
pub fn needs_second_look(first: &SourceState, record: &Record) -> bool {
    if record.state == RecordState::Removing {
        return false;
    }
    match (first, first.cluster()) {
        (_, Some(cluster)) => departs_from(cluster, record),
        (SourceState::Unusable { problem, .. }, _) => {
            problem.class() == Class::Rejected
                || problem.reason == Reason::OutputsIncomplete
                || first.is_unconfirmed_absence()
        }
        (state, _) => *state == SourceState::Absent,
    }
}

fn departs_from(cluster: &Cluster, record: &Record) -> bool {
    let endpoint = &cluster.access.endpoint;
    let recorded_token = record.credential.as_ref().and_then(|it| it.token());
    let token = cluster.access.credential.token();
    !is_same_server(&endpoint.server, &record.endpoint.server)
        || endpoint.ca.is_some() != record.endpoint.ca.is_some()
        || (record.credential.as_ref()).is_some_and(|it| !it.is_like(&cluster.access.credential))
        || token.is_some_and(|token| still_in_base64(token, recorded_token).is_some())
}

/// `second`, with a notice if only the record has kept the cluster as it is.
pub fn after_second_look(first: &SourceState, mut second: SourceState) -> SourceState {
    if let SourceState::Present(cluster) = &mut second
        && let Some(notice) = notice(first, cluster)
    {
        cluster.notes.push(notice);
    }
    second
}

fn notice(first: &SourceState, kept: &Cluster) -> Option<Problem> {
    match first {
        SourceState::Unusable { problem, .. } if !first.is_unconfirmed_absence() => {
            let notice = problem.as_reason(Reason::KeptAsRegistered);
            Some(notice.at(format!("a new cluster would get {}", problem.reason)))
        }
        SourceState::Present(shown) => {
            let server = &shown.access.endpoint.server;
            let why = format!(
                "the source now puts {} first, but still holds the registered server",
                printable(server)
            );
            let remedy = "Take the server that is not this cluster's out of the input.";
            let notice = Reason::KeptAsRegistered.because(why).with_remedy(remedy);
            (!is_same_server(server, &kept.access.endpoint.server)).then_some(notice)
        }
        _ => Some(
            Reason::KeptAsRegistered
                .because("only its registered server shows that these outputs are a cluster's")
                .with_remedy("Name the outputs with the source's `outputs`."),
        ),
    }
}
