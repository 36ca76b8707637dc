//! Keeps a watch on a target's collection going, for ever.

use std::pin::pin;
use std::sync::Mutex;

use futures::StreamExt;
use kube::ResourceExt;
use kube::runtime::watcher::{Event, watcher};
use rollcall_clients::kubernetes::{watch_problem, watcher_config};
use rollcall_clients::lock;
use rollcall_clients::retry::Backoff;
use rollcall_core::{Mark, Problem, Reason, Result};
use tokio::time::sleep;
use tracing::instrument::WithSubscriber;

use super::collection::Collection;
use super::hooks::Hooks;
use super::losses::Losses;

type Report<'r> = &'r (dyn for<'a> Fn(&'a Mark) + Sync);

/// See [`rollcall_reconciler::Target::watch`].
pub(super) async fn run<L: Hooks>(
    collection: &Collection<L>,
    losses: &Mutex<Losses>,
    lost: Report<'_>,
) {
    // What an earlier call saw is too old to compare with.
    *lock(losses) = Losses::default();
    let mut backoff = Backoff::patient();
    loop {
        if let Err(problem) = follow(collection, losses, lost, &mut backoff).await {
            collection.api.kube().reconnect().await;
            wait_after(&problem, collection, &mut backoff).await;
        }
    }
}

/// Lists and watches until a new connection is needed. `kube`'s watcher recovers from every other
/// failure by itself.
async fn follow<L: Hooks>(
    collection: &Collection<L>,
    losses: &Mutex<Losses>,
    lost: Report<'_>,
    backoff: &mut Backoff,
) -> Result<()> {
    let config = watcher_config().labels(collection.selector());
    let mut events = pin!(watcher(collection.api.unchecked().await?, config));
    loop {
        // `kube` logs what a server says in a refusal, and the whole of a reply that it cannot
        // parse. Either may hold a credential.
        let next = events.next().with_subscriber(tracing::Dispatch::none());
        match next.await {
            Some(Ok(event)) => {
                // A listing does not count, since it may succeed each time that the watch fails.
                if matches!(event, Event::Apply(_) | Event::Delete(_)) {
                    backoff.reset();
                }
                take_in(event, collection, losses).iter().for_each(lost);
            }
            Some(Err(error)) => match watch_problem(&error) {
                Some(problem) if problem.reason == Reason::Unauthorized => return Err(problem),
                Some(problem) => wait_after(&problem, collection, backoff).await,
                None => {}
            },
            None => return Err(Reason::Unreachable.because("the watch ended")),
        }
    }
}

/// Returns the marks of the entries that the event shows to be lost.
fn take_in<L: Hooks>(
    event: Event<L::Object>,
    collection: &Collection<L>,
    losses: &Mutex<Losses>,
) -> Vec<Mark> {
    match event {
        Event::Init => {
            lock(losses).begin_listing();
            Vec::new()
        }
        Event::InitApply(object) | Event::Apply(object) => {
            let entry = collection.layout.entry(&object);
            Vec::from_iter(lock(losses).on_seen(&entry))
        }
        Event::Delete(object) => Vec::from_iter(lock(losses).on_deleted(&object.name_any())),
        Event::InitDone => lock(losses).end_listing(),
    }
}

async fn wait_after<L: Hooks>(
    problem: &Problem,
    collection: &Collection<L>,
    backoff: &mut Backoff,
) {
    tracing::warn!(
        reason = problem.reason.code(),
        "the watch of the `{}` entries failed, and is tried again: {}",
        collection.layout.target_type(),
        problem.cause()
    );
    sleep(backoff.after(problem)).await;
}
