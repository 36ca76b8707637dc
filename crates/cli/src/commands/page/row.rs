//! One cluster's row: its state in each target, its troubles, and its `explain`.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use rollcall_core::names::object_name;
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{
    Action, CheckState, EntryState, Finding, Labels, Outcome, TargetOutcome, Verdict,
};
use rollcall_engine::targets::{LOGIN, TargetConfig};

use super::changes::Change;
use super::{name_of, timeline};
use crate::commands::{Invocation, explain, status};
use crate::health::{Trouble, expiries, troubles};
use crate::output;

pub(super) struct Row {
    pub id: String,
    pub name: String,
    pub server: String,
    pub state: String,
    pub labels: Labels,
    /// One for each column.
    pub cells: Vec<Cell>,
    pub troubles: Vec<Trouble>,
    /// What `status` remarks on, although nothing is wrong.
    pub notices: Vec<Trouble>,
    /// Whether the next sync would change an entry.
    pub is_changing: bool,
    /// Whether it has failed before its labels could be read.
    lacks_labels: bool,
    /// When its first credential ends, if that is soon.
    pub expires_soon: Option<Timestamp>,
    /// The source, then each target, with the checks that the cluster must pass there.
    pub explanation: Vec<(String, Vec<Step>)>,
    pub changes: Vec<Change>,
}

pub(super) struct Cell {
    /// The class of its style: good, bad, warn, untested or none.
    pub tone: &'static str,
    pub text: String,
    pub login: Option<Login>,
}

/// A kubeconfig with which a person logs in through Pinniped. It holds no secret.
pub(super) struct Login {
    pub file_name: String,
    pub base64: String,
}

pub(super) struct Step {
    pub tone: &'static str,
    pub verdict: String,
    pub check: String,
    pub detail: String,
}

impl Row {
    pub(super) async fn new(
        call: &Invocation,
        outcome: &Outcome,
        details: &ClusterDetails,
        columns: &[&str],
        now: Timestamp,
    ) -> Self {
        let name = name_of(outcome.name.as_deref(), &outcome.id);
        let cell = |column: &&str| {
            let mut targets = outcome.targets.iter();
            let mut cell = match targets.find(|it| it.target == *column) {
                Some(target) => Cell::of(target, details),
                None if outcome.has_failure() => Cell::new("untested", "not read"),
                None => Cell::new("none", "-"),
            };
            cell.login = login(call, column, &name, details);
            cell
        };
        let steps = explain::steps(call, outcome, details).await;
        let first_expiry = expiries(outcome, details, now).into_keys().next();
        let troubles = troubles(outcome, details, now);
        Self {
            id: outcome.id.to_string(),
            server: shown_server(outcome, details),
            notices: joined(notices(outcome, &troubles)),
            is_changing: outcome.targets.iter().any(|it| it.action.is_change()),
            lacks_labels: outcome.has_failure() && status::labels_of(details).is_none(),
            state: output::current_state(outcome),
            labels: shown_labels(details),
            cells: columns.iter().map(cell).collect(),
            troubles: joined(troubles),
            expires_soon: first_expiry.filter(|at| timeline::is_soon(*at, now)),
            explanation: by_subject(explain::with_checks(steps, outcome, details)),
            changes: Vec::new(),
            name,
        }
    }

    /// Failures come first, then other troubles, then changes to come, then the rest, each by name.
    pub(super) fn rank(&self) -> (bool, bool, bool, &str) {
        let has_failure = self.troubles.iter().any(|trouble| trouble.is_failure);
        (
            !has_failure,
            self.troubles.is_empty(),
            !self.is_changing,
            &self.name,
        )
    }

    /// What the script's filters need to know: mostly the choices of "Show" that take this row.
    pub(super) fn kinds(&self) -> String {
        let is_untested = self.cells.iter().any(|cell| cell.tone == "untested");
        let kinds = [
            (!self.troubles.is_empty()).then_some("problems"),
            self.is_changing.then_some("changing"),
            (!self.notices.is_empty()).then_some("notices"),
            self.lacks_labels.then_some("labels-unknown"),
            is_untested.then_some("untested"),
            self.expires_soon.map(|_| "expiring"),
        ];
        Vec::from_iter(kinds.into_iter().flatten()).join(" ")
    }
}

impl Cell {
    fn new(tone: &'static str, text: impl Into<String>) -> Self {
        Self {
            tone,
            text: text.into(),
            login: None,
        }
    }

    /// As in `status`, only an entry that is up to date and has passed its test is `ok`.
    fn of(target: &TargetOutcome, details: &ClusterDetails) -> Self {
        let state = output::check_of(details, &target.target).state;
        let (tested, pending) = (output::word(&state), output::pending(target));
        let has_failed = target.problem.as_ref().is_some_and(|it| it.is_failure());
        match state {
            CheckState::Works if output::is_settled(target) => Self::new("good", "ok"),
            CheckState::Untested if output::is_settled(target) => Self::new("untested", tested),
            _ if output::is_settled(target) => Self::new("bad", tested),
            _ if state.is_failing() => Self::new("bad", format!("{tested}, {pending}")),
            _ if has_failed => Self::new("bad", pending),
            _ if target.action == Action::None => Self::new("none", pending),
            _ => Self::new("warn", pending),
        }
    }
}

fn notices(outcome: &Outcome, troubles: &[Trouble]) -> Vec<Trouble> {
    let all = outcome
        .all_problems()
        .map(|(target, it)| Trouble::of(target, it));
    all.filter(|notice| troubles.iter().all(|it| it.code != notice.code))
        .collect()
}

/// A gateway's address can have the token in its path.
fn shown_server(outcome: &Outcome, details: &ClusterDetails) -> String {
    let server = outcome.server.clone().unwrap_or_default();
    let tokens = details.preview.tokens.iter();
    tokens.fold(server, |server, token| {
        server.replace(token.expose(), "(hidden)")
    })
}

/// One trouble in several targets is told once.
fn joined(mut troubles: Vec<Trouble>) -> Vec<Trouble> {
    troubles.dedup_by(|next, kept| {
        let is_alike =
            (&next.code, &next.cause, &next.remedy) == (&kept.code, &kept.cause, &kept.remedy);
        match (&mut kept.place, &next.place) {
            (Some(places), Some(place)) if is_alike => {
                *places += &format!(", {place}");
                true
            }
            _ => false,
        }
    });
    troubles
}

/// A login that somebody has edited is not offered, since it could hold anything.
fn login(call: &Invocation, target: &str, name: &str, details: &ClusterDetails) -> Option<Login> {
    let is_pinniped = matches!(
        call.app.config.targets.get(target)?,
        TargetConfig::Pinniped(_)
    );
    let entry = details.entries.get(target)?;
    // Without a connection in its mark, the entry's text has not been compared with its digest.
    let is_intact = entry.state == EntryState::Complete && !entry.content.connection.is_empty();
    let text = entry.content.settings.get(LOGIN)?;
    (is_pinniped && is_intact).then(|| Login {
        file_name: format!("{}.kubeconfig", object_name(name)),
        base64: BASE64_STANDARD.encode(text),
    })
}

/// The labels that `status -l` goes by, without the values that are credentials.
fn shown_labels(details: &ClusterDetails) -> Labels {
    let mut shown = ClusterDetails::default();
    shown.labels = status::labels_of(details);
    shown.preview.tokens.clone_from(&details.preview.tokens);
    shown.shown_labels().unwrap_or_default()
}

fn by_subject(findings: Vec<Finding>) -> Vec<(String, Vec<Step>)> {
    let step = |finding: &Finding| Step {
        tone: match finding.verdict {
            Verdict::Ok => "good",
            Verdict::Failed => "bad",
            Verdict::Warning => "warn",
            Verdict::Unknown => "untested",
        },
        verdict: output::word(&finding.verdict),
        check: finding.check.clone(),
        detail: finding.detail.clone(),
    };
    let groups = findings.chunk_by(|a, b| a.subject == b.subject);
    groups
        .map(|group| (group[0].subject.clone(), group.iter().map(step).collect()))
        .collect()
}
