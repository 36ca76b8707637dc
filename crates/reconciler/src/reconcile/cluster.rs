//! One attempt at one cluster: observe, plan, apply.

use rollcall_core::plan::{Decision, Progress};
use rollcall_core::{Outcome, Reason};

use super::apply::Next;
use super::task::ClusterTask;
use super::{ClusterReport, Mode};
use crate::store::LoadedRecord;

/// A claim, its withdrawal, a token, its revocation and a replacement each take a plan or two. More
/// than this would mean that the plans undo each other.
const MAX_PLANS: usize = 16;

impl ClusterTask<'_> {
    /// Most clusters take one plan. Another follows whenever a step changes the facts that the rest
    /// depends on, as storing a new claim or issuing a token does.
    pub(super) async fn run(&self, record: LoadedRecord) -> ClusterReport {
        let mut observed = self.observe(record).await;
        let tested = self.test_entries(&mut observed).await;
        let mut progress = Progress::new(self.id);
        let mut admissions = Vec::new();
        for _ in 0..MAX_PLANS {
            let (mut plan, review) = loop {
                let basis = &observed.stored.safety_basis;
                match self.engine.decide(&self.facts(&observed), basis) {
                    (Decision::Plan(plan), review) => break (plan, review),
                    (Decision::Ask(questions), _) => self.answer(questions, &mut observed).await,
                }
            };
            if admissions.is_empty() {
                admissions = Box::pin(self.admit_targets(&plan)).await;
            }
            if self.mode == Mode::DryRun {
                self.engine.note_details(&self.facts(&observed));
                (self.engine).note_checks(&self.facts(&observed), &observed.stored.checks);
                self.engine.note_preview(&plan, &self.facts(&observed));
                let stopped_at = std::mem::take(&mut plan.stopped_at);
                return ClusterReport {
                    outcome: self.narrowed(self.with_admissions(plan.forecast(), admissions)),
                    stopped_at,
                    review: Some(review),
                };
            }
            let keeping = async {
                self.note_deletion(&plan, &mut observed).await?;
                (self.keep_basis(review.basis, &plan, &mut observed.stored)).await
            };
            if let Err(problem) = keeping.await {
                progress.begin(plan.outcome);
                progress.store_failed(problem);
                return self.narrowed(progress.finish()).into();
            }
            self.note_causes(&plan, &mut observed).await;
            match self.apply(*plan, &mut observed, &mut progress).await {
                Next::Done => {
                    let outcome = progress.finish();
                    self.keep_checks(tested, &mut observed, &outcome).await;
                    self.keep_handles(observed.stored, &outcome).await;
                    let outcome = self.with_admissions(outcome, admissions);
                    return self.narrowed(outcome).into();
                }
                Next::PlanAgain => {}
                // The record has just been deleted, whatever a store that lags would still show.
                Next::StartOver => observed = self.observe(LoadedRecord::default()).await,
            }
        }
        progress.store_failed(Reason::Conflict.because("the record does not come to rest"));
        self.narrowed(progress.finish()).into()
    }

    /// Leaves out the targets that the events did not ask for.
    fn narrowed(&self, mut outcome: Outcome) -> Outcome {
        if let Some(only) = self.only_target() {
            outcome.targets.retain(|target| target.target == only);
        }
        outcome
    }
}
