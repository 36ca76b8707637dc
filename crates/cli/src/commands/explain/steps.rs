//! One cluster's plan, retold as the checks that it must pass.

use rollcall_core::labels;
use rollcall_core::plan::{Check, ClusterDetails};
use rollcall_core::{
    Action, CheckState, Class, ClusterState, Finding, Outcome, Problem, Reason, TargetOutcome,
    Verdict,
};

use crate::commands::Invocation;
use crate::output;

/// What a cluster must pass at its source, in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SourceCheck {
    Filter,
    Readiness,
    Credential,
}

/// Each check with its name, and what is said when it is passed.
const SOURCE_CHECKS: [(SourceCheck, &str, &str); 3] = [
    (SourceCheck::Filter, "filter", "the source takes it"),
    (SourceCheck::Readiness, "readiness", "it is ready"),
    (
        SourceCheck::Credential,
        "credential",
        "its kubeconfig is usable",
    ),
];
const TARGET_CHECKS: [(Check, &str, &str); 3] = [
    (Check::Selector, "selector", "it matches"),
    (Check::Conflict, "conflict", "its name and server are free"),
    (Check::Credential, "credential", "the target takes its kind"),
];

/// The check that a cluster did not pass, and what to say of it.
struct Stop<C> {
    check: C,
    verdict: Verdict,
    why: String,
}

impl<C> Stop<C> {
    fn for_problem(check: C, problem: &Problem) -> Self {
        let verdict = match problem.class() {
            Class::Retry => Verdict::Unknown,
            Class::Rejected => Verdict::Failed,
            Class::Wait | Class::Notice => Verdict::Warning,
        };
        Self {
            check,
            verdict,
            why: problem.to_string(),
        }
    }

    fn warning(check: C, why: &str) -> Self {
        Self {
            check,
            verdict: Verdict::Warning,
            why: why.into(),
        }
    }
}

/// Adds a row for the test of each entry. In JSON that is `check` in the plan, since programs may
/// count on which steps there are.
pub(in crate::commands) fn with_checks(
    mut steps: Vec<Finding>,
    outcome: &Outcome,
    details: &ClusterDetails,
) -> Vec<Finding> {
    for target in outcome.targets.iter().map(|target| target.target.as_str()) {
        let subject = format!("target {target}");
        let last = steps.iter().rposition(|step| step.subject == subject);
        if let Some(last) = last.filter(|_| details.objects.contains_key(target)) {
            let check = output::check_of(details, target);
            let verdict = match check.state {
                CheckState::Works => Verdict::Ok,
                CheckState::Untested => Verdict::Unknown,
                _ => Verdict::Failed,
            };
            let row = verdict.of("login", output::check_text(&check));
            steps.insert(last + 1, row.about(&subject));
        }
    }
    steps
}

/// The checks at the source, and then those in each target.
pub(in crate::commands) async fn steps(
    call: &Invocation,
    outcome: &Outcome,
    details: &ClusterDetails,
) -> Vec<Finding> {
    if outcome.id.is_hub() {
        return hub_steps(outcome);
    }
    let mut stop = source_stop(outcome, details);
    let origin = &outcome.id.origin;
    if outcome.state == ClusterState::Absent
        && let Some(source) = call.app.engine().sources().get(&origin.source)
        && let Some(why) = source.explain_absence(&origin.key).await
    {
        stop = Some(Stop::warning(SourceCheck::Readiness, &why));
    }
    let source_offers_it = stop.is_none();
    let notes = outcome.problems.iter().filter(|problem| is_note(problem));
    let mut steps: Vec<Finding> = (show_checks(SOURCE_CHECKS, stop).into_iter())
        .chain(notes.map(|note| Verdict::Warning.of("note", note.to_string())))
        .map(|step| step.about("source"))
        .collect();
    // Programs may count on which steps there are, so these facts go into the steps' details.
    if let (Some(first), Some(labels)) = (steps.first_mut(), &details.shown_labels()) {
        first.detail += &format!("; its labels are {}", labels::describe(labels));
        first.detail += &facts_and_annotations(details);
    }
    for (id, config) in call.targets() {
        let selector = &config.policy().selector;
        let labels = details.labels.clone().unwrap_or_default();
        let unmatched = format!(
            "its labels, {}, do not meet `{}` of the target's `selector`, `{selector}`",
            labels::describe(&details.shown_labels().unwrap_or_default()),
            selector.unmet_by(&labels),
        );
        let of_target = match outcome.targets.iter().find(|target| target.target == *id) {
            Some(target) => {
                let stopped_at = details.stopped_at.get(id.as_str()).copied();
                let mut steps = target_steps(target, stopped_at, source_offers_it, &unmatched);
                let object = details.objects.get(id.as_str());
                if let (Some(last), Some(name)) = (steps.last_mut(), object) {
                    last.detail += &format!("; the platform knows it as {name}");
                    let state = output::check_of(details, id).state;
                    last.detail += &format!("; its login: {}", output::word(&state));
                    if state.is_failing() {
                        last.verdict = Verdict::Failed;
                    }
                }
                steps
            }
            None => vec![Verdict::Unknown.of("entry", "not read")],
        };
        steps.extend(
            of_target
                .into_iter()
                .map(|step| step.about(&format!("target {id}"))),
        );
    }
    steps
}

/// Of the annotations only the keys are shown, since a value can be long.
fn facts_and_annotations(details: &ClusterDetails) -> String {
    let names = &details.preview.variables.names;
    let facts: labels::Labels = (rollcall_core::facts::ALL.into_iter())
        .filter_map(|fact| Some((fact.to_owned(), names.get(fact)?.clone())))
        .collect();
    let offered = details.preview.offered.iter();
    let keys = Vec::from_iter(offered.flat_map(|it| it.annotations.keys().map(String::as_str)));
    let mut text = String::new();
    if !facts.is_empty() {
        text += &format!("; its facts are {}", labels::describe(&facts));
    }
    if !keys.is_empty() {
        text += &format!("; its entries get the annotations {}", keys.join(", "));
    }
    text
}

/// The hub has no source, no selector and no credential, so only its entries are left to show.
fn hub_steps(outcome: &Outcome) -> Vec<Finding> {
    let mut steps = Vec::new();
    for target in &outcome.targets {
        let mut own = target_steps(target, None, false, "");
        if let Some(problem) = (target.problem.as_ref()).filter(|it| it.class() != Class::Retry) {
            let stop = Stop::for_problem(Check::Conflict, problem);
            own.insert(0, stop.verdict.of("conflict", stop.why));
        }
        let subject = format!("target {}", target.target);
        steps.extend(own.into_iter().map(|step| step.about(&subject)));
    }
    steps
}

/// The checks before `stop` were passed, and those after it were not reached.
fn show_checks<C: Ord>(checks: [(C, &str, &str); 3], stop: Option<Stop<C>>) -> Vec<Finding> {
    let show = |(check, name, when_passed): (C, &str, &str)| match &stop {
        Some(stop) if stop.check == check => stop.verdict.of(name, &stop.why),
        Some(stop) if stop.check < check => Verdict::Unknown.of(name, "not reached"),
        _ => Verdict::Ok.of(name, when_passed),
    };
    checks.map(show).into()
}

/// Whether the problem leaves the cluster registered as usual.
fn is_note(problem: &Problem) -> bool {
    let stops = matches!(
        problem.reason,
        Reason::Filtered | Reason::Frozen | Reason::StandingBy | Reason::Missing
    );
    problem.class() == Class::Notice && !stops || problem.reason == Reason::FactUnread
}

fn source_stop(outcome: &Outcome, details: &ClusterDetails) -> Option<Stop<SourceCheck>> {
    if let Some(problem) = outcome.problems.iter().rfind(|problem| !is_note(problem)) {
        let check = match problem.reason {
            Reason::Filtered
            | Reason::Frozen
            | Reason::StandingBy
            | Reason::SourceUnknown
            | Reason::SourceChanged
            | Reason::RecordForeign => SourceCheck::Filter,
            // The source could not be read, so no check was passed.
            _ if problem.class() == Class::Retry => SourceCheck::Filter,
            Reason::NotReady | Reason::OutputsUnsettled | Reason::Missing | Reason::RemovalHeld => {
                SourceCheck::Readiness
            }
            _ => SourceCheck::Credential,
        };
        return Some(Stop::for_problem(check, problem));
    }
    match outcome.state {
        ClusterState::Frozen => Some(Stop::warning(
            SourceCheck::Filter,
            "its entries are only renewed",
        )),
        ClusterState::Absent => Some(Stop::warning(
            SourceCheck::Readiness,
            "the source shows no such cluster",
        )),
        ClusterState::Removed => Some(Stop::warning(
            SourceCheck::Readiness,
            "the source shows it to be gone",
        )),
        // A target's failure decides the state, and must not hide what the source shows.
        ClusterState::Failed | ClusterState::Rejected if details.labels.is_none() => Some(
            Stop::warning(SourceCheck::Readiness, "the source shows no such cluster"),
        ),
        _ => None,
    }
}

/// `stopped_at` is the check at which the planner stopped for this target.
fn target_steps(
    target: &TargetOutcome,
    stopped_at: Option<Check>,
    source_offers_it: bool,
    unmatched: &str,
) -> Vec<Finding> {
    let stop = match (&target.problem, stopped_at) {
        (Some(problem), _) if problem.class() == Class::Retry => {
            return vec![Verdict::Unknown.of("entry", problem.to_string())];
        }
        (Some(problem), Some(Check::Selector)) if problem.reason != Reason::FactUnread => Some(
            Stop::warning(Check::Selector, &format!("{unmatched}; {problem}")),
        ),
        // A clash between two clusters that are both new is in the plan of neither.
        (Some(problem), None)
            if matches!(problem.reason, Reason::NameTaken | Reason::DuplicateOrigin) =>
        {
            Some(Stop::for_problem(Check::Conflict, problem))
        }
        (Some(problem), check) => Some(Stop::for_problem(
            check.unwrap_or(Check::Credential),
            problem,
        )),
        (None, Some(check)) => Some(Stop::warning(check, unmatched)),
        (None, None) => None,
    };
    let entry = match target.action {
        Action::None => Verdict::Warning.of("entry", "there is none"),
        Action::Unchanged if source_offers_it && stop.is_none() => {
            Verdict::Ok.of("entry", "it is up to date")
        }
        Action::Unchanged => Verdict::Ok.of("entry", "there is one, and it stays"),
        _ => Verdict::Warning.of(
            "entry",
            format!("the next reconcile is {}", output::pending(target)),
        ),
    };
    let mut steps = if source_offers_it {
        show_checks(TARGET_CHECKS, stop)
    } else {
        Vec::new()
    };
    steps.push(entry);
    steps
}
