//! A report as a table, with its problems below.

use std::collections::BTreeSet;

use console::{StyledObject, style};
use jiff::Timestamp;
use rollcall_app::Report;
use rollcall_core::names::escaped;
use rollcall_core::{Action, ClusterState, Outcome, Problem, TargetOutcome};
use rollcall_engine::Mode;

use super::table::table;
use super::{count, word};

/// How a report's actions are worded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tense {
    /// "created".
    Done,
    /// "to create".
    Planned,
    /// As `Planned`, but it also says what is in order, and when credentials expire.
    Current,
}

impl Tense {
    /// For the report of a run in this mode.
    pub(crate) fn after(mode: Mode) -> Self {
        if mode == Mode::DryRun {
            Self::Planned
        } else {
            Self::Done
        }
    }
}

pub(crate) fn report(report: &Report, tense: Tense) -> String {
    let mut sections = vec![
        cluster_table(&report.clusters, tense),
        problem_list(report),
        summary(report, tense),
    ];
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// What the next reconcile would do in a target, as the table words it.
pub(crate) fn pending(target: &TargetOutcome) -> String {
    target_cell(target, Tense::Planned)
}

/// A row for each cluster, and a column for each target that any of them has.
fn cluster_table(clusters: &[Outcome], tense: Tense) -> String {
    if clusters.is_empty() {
        return String::new();
    }
    let targets: BTreeSet<&str> = clusters
        .iter()
        .flat_map(|outcome| &outcome.targets)
        .map(|entry| entry.target.as_str())
        .collect();
    let mut header = vec!["cluster", "origin", "state", "record"];
    header.extend(&targets);
    let rows = clusters.iter().map(|outcome| row(outcome, &targets, tense));
    table(header, rows.collect())
}

fn row(outcome: &Outcome, targets: &BTreeSet<&str>, tense: Tense) -> Vec<String> {
    let mut cells = vec![
        escaped(outcome.name.as_deref().unwrap_or("-")),
        escaped(&outcome.id.to_string()),
        state_cell(outcome, tense),
        action_with_expiry(outcome.record, outcome.expires, tense),
    ];
    for target in targets {
        let entry = outcome.targets.iter().find(|entry| entry.target == *target);
        cells.push(match entry {
            Some(entry) => target_cell(entry, tense),
            None => "-".into(),
        });
    }
    cells
}

fn state_cell(outcome: &Outcome, tense: Tense) -> String {
    // A plan gives the state that the cluster will have once its changes are made.
    let is_pending = tense != Tense::Done && outcome.has_change();
    let state = style(word(&outcome.state));
    let styled = match outcome.state {
        ClusterState::Registered | ClusterState::Removed | ClusterState::Released if is_pending => {
            style("pending".into()).yellow()
        }
        ClusterState::Registered => state.green(),
        ClusterState::Failed | ClusterState::Rejected => state.red(),
        _ => state.yellow(),
    };
    styled.to_string()
}

fn target_cell(target: &TargetOutcome, tense: Tense) -> String {
    if let Some(problem) = &target.problem
        && problem.is_failure()
    {
        return reason_code(problem).to_string();
    }
    let edits_entry = matches!(
        target.action,
        Action::Update | Action::Adopt | Action::TakeOver
    );
    if edits_entry && !target.changes.is_empty() {
        let changes = escaped(&target.changes.join(", "));
        return format!("{} ({changes})", action_text(target.action, tense));
    }
    action_with_expiry(target.action, target.expires, tense)
}

fn action_with_expiry(action: Action, expires: Option<Timestamp>, tense: Tense) -> String {
    let action = action_text(action, tense);
    match expires {
        Some(expires) if tense == Tense::Current => {
            format!("{action} (expires {})", expires.strftime("%Y-%m-%d %H:%MZ"))
        }
        _ => action,
    }
}

fn action_text(action: Action, tense: Tense) -> String {
    let (planned, done) = match action {
        Action::None => return "-".into(),
        Action::Unchanged if tense == Tense::Current => return "ok".into(),
        Action::Unchanged => return "unchanged".into(),
        Action::Create => ("to create", "created"),
        Action::Update => ("to update", "updated"),
        Action::Replace => ("to replace", "replaced"),
        Action::TakeOver => ("to take over", "taken over"),
        Action::Adopt => ("to adopt", "adopted"),
        Action::Release => ("to release", "released"),
        Action::Remove => ("to remove", "removed"),
    };
    let text = if tense == Tense::Done { done } else { planned };
    style(text).cyan().to_string()
}

fn reason_code(problem: &Problem) -> StyledObject<&'static str> {
    let code = style(problem.reason.code());
    if problem.is_failure() {
        code.red()
    } else {
        code.yellow()
    }
}

/// Each problem after the cluster and the target that it concerns, with its remedy below.
fn problem_list(report: &Report) -> String {
    let mut text = String::new();
    for outcome in &report.clusters {
        for (target, problem) in outcome.all_problems() {
            let location = match target {
                Some(target) => format!("{} in {target}: ", outcome.id),
                None => format!("{}: ", outcome.id),
            };
            text += &escaped(&location);
            text += &problem_with_remedy(problem);
        }
    }
    for other in &report.problems {
        if let Some(target) = &other.target {
            text += &escaped(&format!("{target}: "));
        }
        text += &problem_with_remedy(&other.problem);
    }
    text
}

fn problem_with_remedy(problem: &Problem) -> String {
    let remedy = style(problem.remedy()).dim();
    format!(
        "{}: {}.\n  {remedy}\n",
        reason_code(problem),
        problem.cause()
    )
}

fn summary(report: &Report, tense: Tense) -> String {
    let clusters = &report.clusters;
    let changed = clusters
        .iter()
        .filter(|outcome| outcome.has_change())
        .count();
    let failed = clusters
        .iter()
        .filter(|outcome| outcome.has_failure())
        .count();
    let mut parts = vec![match changed {
        0 => "no change".into(),
        _ if tense == Tense::Done => format!("{changed} changed"),
        _ => format!("{changed} to change"),
    }];
    if failed > 0 {
        parts.push(format!("{failed} failed or rejected"));
    }
    if !report.problems.is_empty() {
        parts.push(count(report.problems.len(), "other problem"));
    }
    format!(
        "{}: {}.\n",
        count(clusters.len(), "cluster"),
        parts.join(", ")
    )
}
