//! What is wrong with a cluster, and when its credentials end. `status` and the fleet page both go
//! by this.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{
    Action, CheckState, Class, ClusterState, JournalLine, Outcome, Problem, Reason, TargetOutcome,
};

use crate::output::{check_of, minute, word};

/// A token that is this late for its renewal has been missed by two sweeps.
const RENEWAL_OVERDUE: SignedDuration = SignedDuration::from_mins(25);

/// Something that needs a person's attention.
pub(crate) struct Trouble {
    /// The source or target that it concerns, if only one.
    pub place: Option<String>,
    /// A reason code, or the result of a test.
    pub code: String,
    pub cause: String,
    pub remedy: String,
    /// `false` for what may pass by itself, such as a wait.
    pub is_failure: bool,
}

impl Trouble {
    pub(crate) fn of(place: Option<&str>, problem: &Problem) -> Self {
        Self {
            place: place.map(str::to_owned),
            code: problem.reason.code().into(),
            cause: problem.cause().to_string(),
            remedy: problem.remedy().into(),
            is_failure: problem.is_failure(),
        }
    }
}

/// A notice, such as for a paused cluster, is no trouble. A wait is, since it may never end.
pub(crate) fn troubles(
    outcome: &Outcome,
    details: &ClusterDetails,
    now: Timestamp,
) -> Vec<Trouble> {
    let counts = |problem: &Problem| {
        problem.class() != Class::Notice
            || problem.reason == Reason::Missing && outcome.state == ClusterState::Missing
    };
    let problems = outcome.all_problems().filter(|(_, it)| counts(it));
    let mut all = Vec::from_iter(problems.map(|(target, it)| Trouble::of(target, it)));
    if all.is_empty() && outcome.state == ClusterState::Missing {
        let problem = Reason::Missing.because("its source no longer shows it");
        all.push(Trouble::of(None, &problem));
    }
    for target in &outcome.targets {
        all.extend(of_entry(outcome, target, details, now));
    }
    all
}

/// What is wrong with an entry, although the plan has no problem to say so.
fn of_entry(
    outcome: &Outcome,
    target: &TargetOutcome,
    details: &ClusterDetails,
    now: Timestamp,
) -> Option<Trouble> {
    let trouble = |code: &str, cause: String, remedy: &str| Trouble {
        place: Some(target.target.clone()),
        code: code.into(),
        cause,
        remedy: remedy.replace("CLUSTER", &outcome.id.shell_argument()),
        is_failure: true,
    };
    let check = check_of(details, &target.target);
    if let Some(remedy) = remedy_for(check.state) {
        let mut cause = (check.why).unwrap_or_else(|| "its credential failed the test".into());
        if let Some(since) = check.since {
            cause += &format!(", since {}", minute(&since));
        }
        return Some(trouble(&word(&check.state), cause, remedy));
    }
    let is_told =
        (target.problem.as_ref()).is_some_and(|it| it.reason == Reason::CredentialExpired);
    if !is_told && target.expires.is_some_and(|expires| expires <= now) {
        let cause = "the entry's credential has expired".into();
        let reason = Reason::CredentialExpired;
        return Some(trouble(reason.code(), cause, reason.remedy()));
    }
    // A reconcile has been here and left no entry, as when the cluster would not issue a token.
    (outcome.record != Action::Create && target.action == Action::Create).then(|| Trouble {
        is_failure: false,
        ..trouble(
            "no-entry",
            "the cluster is known, but this target lacks it".into(),
            "Run `rollcall sync CLUSTER`, which creates the entry or says why it cannot.",
        )
    })
}

/// `None` unless the test has failed.
fn remedy_for(state: CheckState) -> Option<&'static str> {
    match state {
        CheckState::Works | CheckState::Untested => None,
        CheckState::Refused => Some(
            "Run `rollcall verify CLUSTER`, which replaces a token that rollcall issued. Renew any other credential at its source.",
        ),
        CheckState::Forbidden => Some(
            "Grant the permission in the cluster, or change `verify.needs`. Then run `rollcall verify CLUSTER`.",
        ),
        CheckState::Unreachable => Some(
            "Check the cluster, and the way from rollcall to it. Then run `rollcall verify CLUSTER`.",
        ),
    }
}

/// When the cluster's credentials end, with the targets, or the store, that hold each.
///
/// A token that rollcall renews in time does not count, or every cluster with one would be shown.
pub(crate) fn expiries<'o>(
    outcome: &'o Outcome,
    details: &ClusterDetails,
    now: Timestamp,
) -> BTreeMap<Timestamp, Vec<&'o str>> {
    let of_entry = |target: &'o TargetOutcome| {
        let entry = details.entries.get(target.target.as_str());
        // The outcome has the expiry after the next sync, and the mark has the present one.
        let mark = entry?.mark.as_ref()?;
        let is_renewed = |renewal| now.duration_since(renewal) <= RENEWAL_OVERDUE;
        let expires = mark.expires.filter(|_| !mark.renew.is_some_and(is_renewed));
        Some((expires?, target.target.as_str()))
    };
    let of_entries = outcome.targets.iter().filter_map(of_entry);
    let stored = outcome.expires.map(|at| (at, JournalLine::STORE));
    let mut holders: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, holder) in of_entries.chain(stored) {
        holders.entry(at).or_default().push(holder);
    }
    holders
}

#[cfg(test)]
mod tests {
    use rollcall_core::{EntryCheck, Origin};

    use super::*;

    #[test]
    fn a_failing_check_and_a_waiting_change_are_problems() {
        let mut outcome = Outcome::new(Origin::new("local", "a").unkeyed_cluster());
        let mut details = ClusterDetails::default();
        let now = Timestamp::now();
        outcome.target("argocd").problem = Some(Reason::Deselected.because("a notice"));
        assert!(troubles(&outcome, &details, now).is_empty());

        let mut waiting = outcome.clone();
        waiting.target("argocd").problem = Some(Reason::ChangeWaiting.because("held"));
        assert_eq!(troubles(&waiting, &details, now)[0].code, "change-waiting");

        let check = EntryCheck {
            state: CheckState::Forbidden,
            ..EntryCheck::default()
        };
        details.checks.insert("argocd".into(), check);
        assert_eq!(troubles(&outcome, &details, now)[0].code, "forbidden");
    }
}
