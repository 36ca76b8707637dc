//! A circuit breaker, so that a service that is down does not make every reconcile wait for it.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Duration;

use rollcall_clients::lock;
use rollcall_core::{ClusterId, Problem, Reason, Result};
use tokio::time::Instant;

/// The failures must be for this many different clusters, so that one bad cluster cannot cut the
/// others off from the service.
const FAILURES_TO_OPEN: usize = 5;
const FIRST_COOLDOWN: Duration = Duration::from_secs(5);
const LONGEST_COOLDOWN: Duration = Duration::from_secs(60);

/// Guards one kind of call to one service.
pub(super) struct Breaker {
    /// The failures that count towards opening it.
    outages: &'static [Reason],
    state: Mutex<State>,
}

/// Why a call would be let through.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Closed,
    AwaitingTrial,
}

enum State {
    /// Calls pass.
    Closed {
        /// The clusters whose calls have failed since the last answer.
        failed: BTreeSet<ClusterId>,
        last_answer: Option<Instant>,
    },
    /// Calls are refused, except for one trial after each cooldown.
    Open {
        until: Instant,
        cooldown: Duration,
        /// The message of the failure that opened the breaker.
        cause: String,
    },
}

impl State {
    fn closed(last_answer: Option<Instant>) -> Self {
        Self::Closed {
            failed: BTreeSet::new(),
            last_answer,
        }
    }
}

impl Breaker {
    pub(super) fn new(outages: &'static [Reason]) -> Self {
        Self {
            outages,
            state: Mutex::new(State::closed(None)),
        }
    }

    /// Fails if a call would be refused now. Unlike [`Self::call`], it never uses up the trial.
    pub(super) fn position(&self) -> Result<Position> {
        match &*lock(&self.state) {
            State::Closed { .. } => Ok(Position::Closed),
            State::Open { until, cause, .. } if Instant::now() < *until => Err(refusal(cause)),
            State::Open { .. } => Ok(Position::AwaitingTrial),
        }
    }

    /// Makes the call for `cluster` unless the breaker is open, and notes how it ends.
    pub(super) async fn call<T>(
        &self,
        cluster: &ClusterId,
        call: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.admit()?;
        let began = Instant::now();
        let result = call.await;
        match &result {
            Err(problem) if self.outages.contains(&problem.reason) => {
                self.failed(cluster, began, problem);
            }
            _ => *lock(&self.state) = State::closed(Some(Instant::now())),
        }
        result
    }

    fn admit(&self) -> Result<()> {
        let State::Open {
            until,
            cooldown,
            cause,
        } = &mut *lock(&self.state)
        else {
            return Ok(());
        };
        if Instant::now() < *until {
            return Err(refusal(cause));
        }
        // This call is the trial. The next cooldown starts now, so that no other call passes.
        *cooldown = (*cooldown * 2).min(LONGEST_COOLDOWN);
        *until = Instant::now() + *cooldown;
        Ok(())
    }

    fn failed(&self, cluster: &ClusterId, began: Instant, problem: &Problem) {
        let mut state = lock(&self.state);
        let State::Closed {
            failed,
            last_answer,
        } = &mut *state
        else {
            return;
        };
        // The service has answered somebody else while this call hung, so it is not down.
        if problem.reason == Reason::Timeout && *last_answer > Some(began) {
            return;
        }
        failed.insert(cluster.clone());
        if failed.len() >= FAILURES_TO_OPEN {
            *state = State::Open {
                until: Instant::now() + FIRST_COOLDOWN,
                cooldown: FIRST_COOLDOWN,
                cause: problem.cause().to_owned(),
            };
        }
    }
}

fn refusal(cause: &str) -> Problem {
    Reason::BreakerOpen.because(format!(
        "calls are paused after repeated failures ({cause})"
    ))
}
