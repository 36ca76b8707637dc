//! Carries a watched source's changes to its queue.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::join_all;
use rollcall_clients::lock;
use rollcall_clients::retry::Backoff;
use rollcall_core::{Event, EventReason, Origin, Problem, Reason, Result};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::queue::{BATCH, Outgoing, Queue};
use crate::{FirstListing, Source};

const BATCHES_AT_ONCE: usize = 4;
/// How long pending changes may delay a shutdown. Kubernetes gives a pod 30 seconds by default.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(15);

/// The changes that are not yet sent. Repeats collapse, so while the queue is down the memory
/// grows with the number of origins, and not with the number of changes.
pub struct Changes {
    source: String,
    /// Each event with its latest revision.
    pending: Mutex<BTreeMap<Event, String>>,
    added: Notify,
    first_listing: Option<Arc<FirstListing>>,
}

impl Changes {
    /// Notes that the origin `key` has changed. If several replicas report the same `revision`,
    /// the queue delivers the event once.
    pub fn report(&self, key: &str, reason: EventReason, uid: &str, revision: &str) {
        let event = Event::new(&Origin::new(&self.source, key), reason).with_uid(Some(uid.into()));
        // A sweep cannot make up for `deleted`, which is proof.
        if reason != EventReason::Deleted
            && let Some(first_listing) = &self.first_listing
            && first_listing.holds_back(&event)
        {
            return;
        }
        lock(&self.pending).insert(event, revision.into());
        self.added.notify_one();
    }

    /// Notes that the watch has reported every origin that was there when it began.
    pub fn listed(&self) {
        if let Some(first_listing) = &self.first_listing {
            first_listing.end();
        }
    }

    /// Logs a failure of the watch or of the queue.
    pub fn failed(&self, problem: &Problem) {
        // The first sweep is not to wait for a watch that does not work.
        self.listed();
        tracing::error!(
            source = self.source,
            reason = %problem.reason,
            remedy = problem.remedy(),
            "{}",
            problem.cause()
        );
    }

    /// Sends, with retries, until nothing is pending.
    async fn flush(&self, queue: &dyn Queue) {
        let mut backoff = Backoff::patient();
        loop {
            let outgoing = self.next_to_send();
            if outgoing.is_empty() {
                return;
            }
            let batches = outgoing.chunks(BATCH).map(|batch| queue.send(batch));
            let results = join_all(batches).await.concat();
            let mut failure = None;
            for (sent, result) in outgoing.iter().zip(results) {
                match result {
                    Ok(()) => self.confirm(sent),
                    Err(problem) => failure = Some(problem),
                }
            }
            match failure {
                Some(problem) => {
                    self.failed(&problem);
                    tokio::time::sleep(backoff.after(&problem)).await;
                }
                None => backoff.reset(),
            }
        }
    }

    fn next_to_send(&self) -> Vec<Outgoing> {
        lock(&self.pending)
            .iter()
            .take(BATCH * BATCHES_AT_ONCE)
            .map(|(event, revision)| Outgoing {
                event: event.clone(),
                revision: revision.clone(),
            })
            .collect()
    }

    /// Drops an event that the queue has taken. If the origin changed again during the send, the
    /// event stays pending with its newer revision.
    fn confirm(&self, sent: &Outgoing) {
        let mut pending = lock(&self.pending);
        if pending.get(&sent.event) == Some(&sent.revision) {
            tracing::debug!(
                origin = sent.group(),
                event = sent.event.to_json(),
                "forwarded"
            );
            pending.remove(&sent.event);
        }
    }
}

/// Watches the source until `stop`, then sends what is pending. Fails if some of that could not be
/// sent.
pub async fn forward(
    name: &str,
    source: &dyn Source,
    queue: &dyn Queue,
    stop: &CancellationToken,
) -> Result<()> {
    forward_beside_sweep(name, source, queue, None, stop).await
}

/// As [`forward`]. With `first_listing`, the origins that are there at the start are left to a sweep.
pub async fn forward_beside_sweep(
    name: &str,
    source: &dyn Source,
    queue: &dyn Queue,
    first_listing: Option<Arc<FirstListing>>,
    stop: &CancellationToken,
) -> Result<()> {
    let changes = Changes {
        source: name.into(),
        pending: Mutex::default(),
        added: Notify::new(),
        first_listing,
    };
    let send = async {
        loop {
            changes.added.notified().await;
            changes.flush(queue).await;
        }
    };
    tokio::select! {
        () = source.watch(&changes) => {}
        () = stop.cancelled() => {}
        never = send => never,
    }
    changes.listed();
    let flushed = tokio::time::timeout(SHUTDOWN_TIMEOUT, changes.flush(queue)).await;
    flushed.map_err(|_| {
        let count = lock(&changes.pending).len();
        Reason::Unreachable.because(format!(
            "{count} changes of source `{name}` were not sent, and are left to the sweep"
        ))
    })
}
