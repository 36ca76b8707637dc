//! The fleet as `status` shows it: a report, with whether each entry works.

use std::collections::BTreeMap;

use console::style;
use rollcall_app::Report;
use rollcall_core::names::escaped;
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{Action, CheckState, ClusterId, EntryCheck, Outcome, TargetOutcome};
use serde_json::{Value, json};

use super::report::{Tense, called, cluster_table, counts, problem_list, target_cell, with_expiry};
use super::{count, detailed, minute, word};

/// An entry that has no check is untested.
pub(crate) fn check_of(details: &ClusterDetails, target: &str) -> EntryCheck {
    details.checks.get(target).cloned().unwrap_or_default()
}

/// Whether a test of one of the cluster's entries did not pass.
pub(crate) fn fails_check(outcome: &Outcome, details: &ClusterDetails) -> bool {
    let mut targets = outcome.targets.iter();
    targets.any(|target| check_of(details, &target.target).state.is_failing())
}

/// A check in words, such as `refused since 2026-01-01 12:00Z: the token is unknown`.
pub(crate) fn check_text(check: &EntryCheck) -> String {
    let mut text = word(&check.state);
    if let Some(since) = check.since {
        text += &format!(" since {}", minute(&since));
    }
    if let Some(why) = &check.why {
        text += &format!(": {}", escaped(why));
    }
    text
}

/// Whether the entry is there, and as it should be.
pub(crate) fn is_settled(target: &TargetOutcome) -> bool {
    target.action == Action::Unchanged
        && !(target.problem.as_ref()).is_some_and(super::report::holds_up)
}

pub(crate) struct Status {
    /// With only the clusters that the filters let through.
    pub report: Report,
    /// Of each of those clusters.
    pub details: BTreeMap<ClusterId, ClusterDetails>,
    /// How many clusters there are without the filters.
    pub total: usize,
}

impl Status {
    pub(crate) fn has_failure(&self) -> bool {
        self.report.has_failure() || self.checks().any(|(.., check)| check.state.is_failing())
    }

    pub(crate) fn json(&self) -> Value {
        let mut value = json!(self.report);
        let clusters = self.report.clusters.iter();
        let none = ClusterDetails::default();
        value["clusters"] = clusters
            .map(|outcome| detailed(outcome, self.details.get(&outcome.id).unwrap_or(&none)))
            .collect();
        value["summary"] = json!({
            "clusters": self.total,
            "shown": self.report.clusters.len(),
            "checks": self.count_checks(),
        });
        value
    }

    pub(crate) fn text(&self) -> String {
        let cell = |outcome: &Outcome, target: &TargetOutcome| self.cell(outcome, target);
        let mut sections = vec![
            cluster_table(&self.report.clusters, Tense::Current, &cell),
            problem_list(&self.report) + &self.failing_checks(),
            self.summary(),
        ];
        sections.retain(|section| !section.is_empty());
        sections.join("\n")
    }

    fn check(&self, outcome: &Outcome, target: &TargetOutcome) -> EntryCheck {
        let details = self.details.get(&outcome.id);
        details.map_or_else(EntryCheck::default, |it| check_of(it, &target.target))
    }

    /// The check of each entry that exists.
    fn checks(&self) -> impl Iterator<Item = (&Outcome, &TargetOutcome, EntryCheck)> {
        self.report.clusters.iter().flat_map(move |outcome| {
            let targets = outcome.targets.iter();
            let checked = targets.map(move |target| (outcome, target, self.check(outcome, target)));
            checked.filter(|(_, target, check)| {
                check.state.is_failing() || !matches!(target.action, Action::None | Action::Create)
            })
        })
    }

    pub(crate) fn count_checks(&self) -> BTreeMap<CheckState, usize> {
        let mut counts = BTreeMap::new();
        for (.., check) in self.checks() {
            *counts.entry(check.state).or_default() += 1;
        }
        counts
    }

    /// Only an entry that is up to date and has passed its test is `ok`.
    fn cell(&self, outcome: &Outcome, target: &TargetOutcome) -> String {
        let state = self.check(outcome, target).state;
        let check = match state {
            CheckState::Works => style("ok".to_owned()).green(),
            CheckState::Untested => style(word(&state)).dim(),
            _ => style(word(&state)).red(),
        };
        if is_settled(target) {
            with_expiry(check.to_string(), target.expires)
        } else if state.is_failing() {
            format!("{check}, {}", target_cell(target, Tense::Current))
        } else {
            target_cell(target, Tense::Current)
        }
    }

    fn failing_checks(&self) -> String {
        let failing = self.checks().filter(|(.., check)| check.state.is_failing());
        let line = |(outcome, target, check): (&Outcome, &TargetOutcome, EntryCheck)| {
            let (cluster, check) = (called(outcome), check_text(&check));
            format!("{cluster} in {}: {check}.\n", target.target)
        };
        failing.map(line).collect()
    }

    fn summary(&self) -> String {
        let shown = self.report.clusters.len();
        let mut text = count(self.total, "cluster");
        if shown != self.total {
            text = format!("{shown} of {text}");
        }
        text += &format!(": {}.", counts(&self.report, Tense::Current));
        let checks = self
            .count_checks()
            .into_iter()
            .map(|(state, number)| match state {
                CheckState::Works => format!("{number} tested ok"),
                _ => format!("{number} {}", word(&state)),
            });
        let checks: Vec<String> = checks.collect();
        if !checks.is_empty() {
            text += &format!(" Entries: {}.", checks.join(", "));
        }
        text + "\n"
    }
}

#[cfg(test)]
mod tests {
    use rollcall_core::Origin;

    use super::*;

    fn status(states: &[(&str, Option<CheckState>)]) -> Status {
        let mut outcome = Outcome::new(Origin::new("local", "a").unkeyed_cluster());
        outcome.name = Some("prod".into());
        let mut details = ClusterDetails::default();
        for (target, state) in states {
            outcome.target(target).action = Action::Unchanged;
            let check = state.map(|state| EntryCheck {
                state,
                ..EntryCheck::default()
            });
            details
                .checks
                .extend(check.map(|it| ((*target).into(), it)));
        }
        Status {
            details: [(outcome.id.clone(), details)].into(),
            report: Report {
                clusters: vec![outcome],
                ..Report::default()
            },
            total: 1,
        }
    }

    #[test]
    fn only_a_passed_test_is_ok_and_a_failed_one_fails_the_status() {
        let (works, refused) = (Some(CheckState::Works), Some(CheckState::Refused));
        assert!(!status(&[("a", works), ("b", None)]).has_failure());

        let status = status(&[("a", works), ("b", None), ("c", refused)]);
        assert!(status.has_failure());
        let text = console::strip_ansi_codes(&status.text()).into_owned();
        let row = text.lines().nth(1).unwrap().split_whitespace();
        assert!(row.skip(4).eq(["ok", "untested", "refused"]), "{text}");
        assert!(text.contains("prod (local/a) in c: refused."), "{text}");
        assert!(
            text.ends_with("1 tested ok, 1 refused, 1 untested.\n"),
            "{text}"
        );
        let targets = &status.json()["clusters"][0]["targets"];
        assert_eq!(
            targets[1]["check"],
            json!({"state": "untested", "since": null})
        );
        assert_eq!(targets[2]["check"]["state"], "refused");
    }
}
