//! A report as a table, with its problems below.

use std::collections::BTreeSet;

use console::{StyledObject, style};
use jiff::Timestamp;
use rollcall_app::Report;
use rollcall_core::names::escaped;
use rollcall_core::{Action, ClusterState, Outcome, Problem, Reason, TargetOutcome};
use rollcall_engine::Mode;

use super::table::table;
use super::{count, minute, word};

/// How a report's actions are worded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tense {
    /// "created".
    Done,
    /// "to create".
    Planned,
    /// As `Planned`, but it also says what is in place, and when credentials expire.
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

/// Gives a cluster's cell in one target's column.
type Cell<'a> = &'a dyn Fn(&Outcome, &TargetOutcome) -> String;

pub(crate) fn report(report: &Report, tense: Tense) -> String {
    report_with(report, tense, Vec::new())
}

/// `details` are further sections, which follow the table.
pub(super) fn report_with(report: &Report, tense: Tense, details: Vec<String>) -> String {
    let cell = |_: &Outcome, target: &TargetOutcome| target_cell(target, tense);
    let mut sections = vec![cluster_table(&report.clusters, tense, &cell)];
    sections.extend(details);
    sections.push(problem_list(report));
    let clusters = count(report.clusters.len(), "cluster");
    sections.push(format!("{clusters}: {}.\n", counts(report, tense)));
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

/// The cluster's name and then its origin, or only that if it has no name.
pub(crate) fn called(outcome: &Outcome) -> String {
    escaped(&match &outcome.name {
        Some(name) => format!("{name} ({})", outcome.id),
        None => outcome.id.to_string(),
    })
}

/// Whether the problem keeps an entry from being as it should.
pub(super) fn holds_up(problem: &Problem) -> bool {
    problem.is_failure() || problem.reason == Reason::ChangeWaiting
}

/// What the next reconcile would do in a target, as the table words it but without colour.
pub(crate) fn pending(target: &TargetOutcome) -> String {
    plain(&target_cell(target, Tense::Planned))
}

/// How the cluster stands now, as the table words it but without colour.
pub(crate) fn current_state(outcome: &Outcome) -> String {
    plain(&state_cell(outcome, Tense::Current))
}

fn plain(styled: &str) -> String {
    console::strip_ansi_codes(styled).into_owned()
}

/// A row for each cluster, and a column for each target that any of them has.
pub(super) fn cluster_table(clusters: &[Outcome], tense: Tense, cell: Cell<'_>) -> String {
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
    let rows = by_name(clusters).map(|outcome| row(outcome, &targets, tense, cell));
    table(header, rows.collect())
}

/// Those without a name come last.
fn by_name(clusters: &[Outcome]) -> impl Iterator<Item = &Outcome> {
    let mut sorted = Vec::from_iter(clusters);
    sorted.sort_by_key(|&outcome| (outcome.name.is_none(), &outcome.name));
    sorted.into_iter()
}

fn row(outcome: &Outcome, targets: &BTreeSet<&str>, tense: Tense, cell: Cell<'_>) -> Vec<String> {
    let mut cells = vec![
        escaped(outcome.name.as_deref().unwrap_or("-")),
        escaped(&outcome.id.to_string()),
        state_cell(outcome, tense),
        action_with_expiry(outcome.record, outcome.expires, tense),
    ];
    for target in targets {
        let entry = outcome.targets.iter().find(|entry| entry.target == *target);
        cells.push(match entry {
            Some(entry) => cell(outcome, entry),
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

pub(super) fn target_cell(target: &TargetOutcome, tense: Tense) -> String {
    if let Some(problem) = &target.problem
        && (problem.is_failure() || holds_up(problem) && !target.action.is_change())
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
    with_expiry(action, expires.filter(|_| tense == Tense::Current))
}

pub(super) fn with_expiry(text: String, expires: Option<Timestamp>) -> String {
    match expires {
        Some(expires) => format!("{text} (expires {})", minute(&expires)),
        None => text,
    }
}

fn action_text(action: Action, tense: Tense) -> String {
    let (planned, done) = match action {
        Action::None => return "-".into(),
        Action::Unchanged if tense == Tense::Current => return "current".into(),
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
pub(super) fn problem_list(report: &Report) -> String {
    let mut text = String::new();
    for outcome in by_name(&report.clusters) {
        for (target, problem) in outcome.all_problems() {
            let location = match target {
                Some(target) => format!("{} in {target}: ", called(outcome)),
                None => format!("{}: ", called(outcome)),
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

/// A cluster that is rejected still gets a record, and must not pass for one that was registered.
pub(super) fn counts(report: &Report, tense: Tense) -> String {
    let number =
        |fits: &dyn Fn(&Outcome) -> bool| report.clusters.iter().filter(|it| fits(it)).count();
    let is_only_stored = |outcome: &Outcome| {
        let mut targets = outcome.targets.iter();
        outcome.record.is_change()
            && outcome.has_failure()
            && !targets.any(|it| it.action.is_change())
    };
    let only_stored = number(&is_only_stored);
    let failed = number(&Outcome::has_failure);
    let is_done = tense == Tense::Done;
    let mut parts = vec![match number(&Outcome::has_change) - only_stored {
        0 if only_stored == 0 => "no change".into(),
        changed if is_done => format!("{changed} changed"),
        changed => format!("{changed} to change"),
    }];
    match (failed, only_stored) {
        (0, _) => {}
        (_, 0) => parts.push(format!("{failed} failed or rejected")),
        _ => {
            let records = count(only_stored, "record");
            let verb = if is_done { "written" } else { "to write" };
            parts.push(format!(
                "{failed} failed or rejected ({records} {verb} all the same)"
            ));
        }
    }
    if !report.problems.is_empty() {
        parts.push(count(report.problems.len(), "other problem"));
    }
    parts.join(", ")
}
