//! Decides, from what was observed of one cluster, what to write. Pure: the same facts give the same plan.

mod credential;
mod facts;
mod placement;
mod policy;
mod register;
mod registration;
mod removal;

use std::collections::BTreeMap;

pub use facts::{Facts, Holder, Inquiries, TargetFacts};
pub use policy::{Auth, Keep, Render, ServiceAccountTerms, TargetPolicy, View};
pub use registration::{Wanted, register_alone};

use crate::{
    Action, ClusterId, ClusterState, Entry, EventReason, Outcome, Problem, Reason, Record, RecordState, Registration,
    Sighting, TargetOutcome,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// What will have happened if every step succeeds.
    pub outcome: Outcome,
    /// What the planner would like to know. Answer, then plan again.
    pub needs: Vec<Need>,
    /// Written ahead of the steps, so that a crash leaves no entry unaccounted for.
    pub before: Option<WriteAhead>,
    /// By target. Each list runs in order and stops at a failure; the lists are independent.
    pub steps: BTreeMap<String, Vec<Step>>,
    /// Done only once every step has succeeded.
    pub after: Option<Closing>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct WriteAhead {
    pub record: Record,
    /// Only a credential changed, so the steps may go on if this write fails.
    pub refresh_only: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Write {
        registration: Box<Registration>,
        previous: Option<Box<Entry>>,
    },
    Remove(Box<Entry>),
    /// Drop the mark and keep the entry.
    Release(Box<Entry>),
    /// End the target's issued tokens, but for one generation.
    Revoke {
        keep: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Closing {
    Store(Box<Record>),
    Forget,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Does this other origin still hold its cluster?
    Holder(ClusterId),
    /// Does the recorded server still complete a TLS handshake?
    Handshake,
    /// Does this server, of a cluster whose name has passed to another, still complete one?
    Answering(String),
    /// A ServiceAccount token for a target.
    Token { target: String, generation: String, terms: String },
}

pub fn plan(facts: &Facts<'_>) -> Plan {
    let mut plan = Plan::new(facts);
    let known = facts.record.cloned().or_else(|| facts.record_from_marks());
    if let Some(record) = &known {
        plan.describe(record);
    }
    decide(facts, known, &mut plan);
    plan.outcome = plan.outcome.settled();
    plan
}

/// The removal rules, in their order of precedence.
fn decide(facts: &Facts<'_>, known: Option<Record>, plan: &mut Plan) {
    if known.as_ref().is_some_and(|record| record.instance != facts.instance) {
        return plan.note(Reason::RecordForeign.because("the record belongs to another instance"));
    }
    if let Some(command) = facts.command().filter(|it| matches!(it.reason, EventReason::Remove | EventReason::Release))
    {
        return removal::by_command(facts, command, known, plan);
    }
    if facts.command().is_some_and(|it| it.reason == EventReason::Adopt && facts.is_late(it)) {
        plan.note(Reason::CommandStale.because("the command is over an hour old"));
    }
    let Some(sighting) = facts.sighting else {
        return plan
            .note(Reason::SourceUnknown.because(format!("source `{}` is not in the config", facts.id.origin.source)));
    };
    if let Some(record) = known.as_ref().filter(|record| facts.source_changed(record)) {
        plan.outcome.name = Some(record.name.clone());
        return plan.note(Reason::SourceChanged.because("the source is not the system that this record was made from"));
    }
    let has_other_uid =
        |uid: &Option<String>| known.as_ref().is_some_and(|it| it.incarnation.has_other_uid(uid.as_deref()));
    let was_deleted = known.as_ref().is_some_and(|record| removal::was_deleted(facts, record));
    match sighting {
        Sighting::Present(cluster) => register::present(facts, cluster, known.as_ref(), plan),
        Sighting::Frozen { freeze, uid, cluster } => {
            plan.outcome.state = ClusterState::Frozen;
            plan.note(freeze.why.clone());
            match (known.as_ref(), cluster) {
                (Some(record), Some(cluster)) if !record.incarnation.differs(&cluster.incarnation()) => {
                    register::frozen(facts, cluster, record, plan);
                }
                _ if !has_other_uid(uid) => no_longer_missing(facts, plan),
                _ => {}
            }
        }
        // The name has passed to another cluster. A new uid with an unreadable kubeconfig does not show
        // that: it may be the recorded cluster, restored from a backup.
        Sighting::Unusable { uid, problem }
            if has_other_uid(uid) && (was_deleted || problem.reason == Reason::NotReady) =>
        {
            plan.note(problem.clone());
            removal::absent(facts, known, plan);
        }
        // Most workspaces never had a cluster.
        Sighting::Unusable { problem, .. } if known.is_none() && problem.reason == Reason::OutputsUnsettled => {}
        Sighting::Unusable { uid, problem } => {
            plan.outcome.uid = plan.outcome.uid.take().or(uid.clone());
            plan.outcome.state = ClusterState::Waiting;
            plan.note(problem.clone());
            no_longer_missing(facts, plan);
        }
        Sighting::Gone { uid } if !has_other_uid(uid) => removal::proven(facts, known, plan),
        Sighting::Gone { .. } | Sighting::Absent => removal::absent(facts, known, plan),
    }
}

fn no_longer_missing(facts: &Facts<'_>, plan: &mut Plan) {
    if let Some(record) = facts.record.filter(|record| matches!(record.state, RecordState::Missing { .. })) {
        plan.store_first(facts, Record { state: RecordState::Active, ..record.clone() });
    }
}

impl Plan {
    /// A plan that does nothing, and reports the targets that could not be read.
    fn new(facts: &Facts<'_>) -> Self {
        let mut outcome = Outcome::new(facts.id.clone());
        outcome.record = if facts.record.is_some() { Action::Unchanged } else { Action::None };
        for target in facts.targets {
            let entry = facts.own_entries(target).next();
            outcome.targets.push(TargetOutcome {
                target: target.name.into(),
                action: if entry.is_some() { Action::Unchanged } else { Action::None },
                expires: entry.and_then(|entry| entry.mark.as_ref()?.expires),
                problem: target.entries.as_ref().err().cloned(),
                changes: Vec::new(),
            });
        }
        for target in facts.record.iter().flat_map(|record| facts.unconfigured_targets(record)) {
            let problem = Reason::TargetUnconfigured.because("the target may hold an entry but is not in the config");
            outcome.targets.push(TargetOutcome {
                target: target.clone(),
                problem: Some(problem),
                ..Default::default()
            });
        }
        Self { outcome, needs: Vec::new(), before: None, steps: BTreeMap::new(), after: None }
    }

    pub fn writes_nothing(&self) -> bool {
        self.before.is_none() && self.steps.is_empty() && self.after.is_none()
    }

    fn describe(&mut self, record: &Record) {
        self.outcome.name = Some(record.name.clone());
        self.outcome.uid.clone_from(&record.incarnation.uid);
        self.outcome.server = Some(record.endpoint.server.clone());
        self.outcome.expires = record.credential.as_ref().and_then(crate::Credential::expires);
    }

    fn note(&mut self, problem: Problem) {
        self.outcome.problems.push(problem);
    }

    fn report(&mut self, target: &str, change: impl FnOnce(&mut TargetOutcome)) {
        self.outcome.targets.iter_mut().find(|outcome| outcome.target == target).map(change);
    }

    fn push(&mut self, target: &str, step: Step) {
        self.steps.entry(target.into()).or_default().push(step);
    }

    fn store_first(&mut self, facts: &Facts<'_>, record: Record) {
        if facts.record == Some(&record) {
            return;
        }
        let refresh_only = facts.record.is_some_and(|old| {
            let revokes = record.issued.values().any(|issued| issued.revoking);
            !revokes
                && *old == Record { credential: old.credential.clone(), issued: old.issued.clone(), ..record.clone() }
        });
        self.outcome.record = if facts.record.is_some() { Action::Update } else { Action::Create };
        self.before = Some(WriteAhead { record, refresh_only });
    }

    fn store_last(&mut self, facts: &Facts<'_>, record: Record) {
        if self.before.as_ref().map(|before| &before.record).or(facts.record) != Some(&record) {
            if !self.outcome.record.is_change() {
                self.outcome.record = Action::Update;
            }
            self.after = Some(Closing::Store(Box::new(record)));
        }
    }
}
