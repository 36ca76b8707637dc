//! Has an entry written again as soon as somebody deletes or edits it.

use futures::StreamExt;
use futures::channel::mpsc;
use futures::future::join_all;
use rollcall_core::{Event, EventReason, Mark};

use crate::queue::{BATCH, Queues};
use crate::{Engine, Scope};

impl Engine {
    /// Sends an event for each cluster in scope whose entry is lost, for as long as any target can be
    /// watched.
    pub async fn watch_targets(&self, scope: &Scope, queues: &Queues) {
        let (sender, lost) = mpsc::unbounded();
        let watches = self.targets_in(scope).map(|target| {
            let sender = sender.clone();
            let report = move |mark: &Mark| {
                let event = Event::new(&mark.id.origin, EventReason::Changed);
                if self.is_swept(mark, target, scope) && self.require_acceptable(&event).is_ok() {
                    sender.unbounded_send(event).ok();
                }
            };
            async move { target.adapter.watch(&report).await }
        });
        let watches = join_all(watches);
        drop(sender);
        let send = lost.ready_chunks(BATCH).for_each(|events| async move {
            if let Err(problem) = queues.send(events).await {
                tracing::warn!(
                    reason = %problem.reason,
                    "lost entries are left to the sweep: {}",
                    problem.cause()
                );
            }
        });
        tokio::join!(watches, send);
    }
}
