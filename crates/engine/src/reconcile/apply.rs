//! Carries out a plan: the record first, then every target at once, then the record again.

use futures::future::join_all;
use rollcall_core::plan::{Closing, Plan, Step};
use rollcall_core::{Access, Action, Outcome, Problem, Record, Result};

use super::cluster::Job;
use crate::guarded::Guarded;
use crate::store::Loaded;

impl Job<'_> {
    /// `relocate` plans again once a new record's location is known, for targets that are sent that.
    pub(super) async fn apply(
        &self,
        mut plan: Plan,
        loaded: &mut Loaded,
        relocate: impl FnOnce(&str) -> Plan,
    ) -> Outcome {
        let records = &self.engine.records;
        let untouched = if loaded.record.is_some() { Action::Unchanged } else { Action::None };
        let mut stored = Ok(untouched);
        if let Some(ahead) = plan.before.take() {
            match records.put(&ahead.record, loaded.location.is_some()).await {
                Ok(location) => {
                    if loaded.location.as_ref() != Some(&location) {
                        plan = relocate(&location);
                    }
                    stored = Ok(if loaded.record.is_some() { Action::Update } else { Action::Create });
                    *loaded = Loaded { record: Some(ahead.record), location: Some(location) };
                }
                Err(problem) if ahead.refresh_only => stored = Err(problem),
                Err(problem) => {
                    for target in plan.steps.keys() {
                        undo(&mut plan.outcome, target, None);
                    }
                    return failed(plan.outcome, untouched, problem);
                }
            }
        }

        let record = loaded.record.as_ref();
        let runs = self.engine.targets.iter().filter_map(|target| {
            let steps = plan.steps.get(&target.name)?;
            Some(async move { (&target.name, self.run_steps(target, steps, record).await) })
        });
        let failures: Vec<_> =
            join_all(runs).await.into_iter().filter_map(|(name, result)| Some((name, result.err()?))).collect();
        let mut outcome = plan.outcome;
        let action = match stored {
            Ok(action) => action,
            Err(problem) => {
                outcome = failed(outcome, untouched, problem);
                plan.after = None;
                untouched
            }
        };
        let closed = match plan.after {
            _ if !failures.is_empty() => {
                outcome.record = action;
                Ok(())
            }
            Some(Closing::Store(record)) => records.put(&record, loaded.location.is_some()).await.map(drop),
            Some(Closing::Forget) => records.delete(self.id).await,
            None => Ok(()),
        };
        for (target, problem) in failures {
            undo(&mut outcome, target, Some(problem));
        }
        match closed {
            Ok(()) => outcome.settled(),
            Err(problem) => failed(outcome, action, problem),
        }
    }

    async fn run_steps(&self, guarded: &Guarded, steps: &[Step], record: Option<&Record>) -> Result<()> {
        let target = &guarded.target;
        for step in steps {
            match step {
                Step::Write { registration, previous } => {
                    guarded.change(self.id, target.write(registration, previous.as_deref())).await
                }
                Step::Remove(entry) => guarded.change(self.id, target.remove(entry)).await,
                Step::Release(entry) => guarded.change(self.id, target.release(entry)).await,
                Step::Revoke { keep } => {
                    let (workloads, account) = (&self.engine.workloads, &self.account(guarded));
                    let revoke =
                        |access: Access| async move { workloads.revoke(&access, account, keep.as_deref()).await };
                    self.in_cluster(guarded, record, revoke).await
                }
            }?;
        }
        Ok(())
    }
}

/// Takes back what the plan promised for a target.
fn undo(outcome: &mut Outcome, target: &str, problem: Option<Problem>) {
    if let Some(target) = outcome.targets.iter_mut().find(|it| it.target == target) {
        let existed = !matches!(target.action, Action::None | Action::Create | Action::TakeOver | Action::Adopt);
        target.action = if existed { Action::Unchanged } else { Action::None };
        target.problem = problem.or(target.problem.take());
        target.changes.clear();
    }
}

fn failed(mut outcome: Outcome, record: Action, problem: Problem) -> Outcome {
    outcome.record = record;
    outcome.problems.push(problem.at("store"));
    outcome.settled()
}
