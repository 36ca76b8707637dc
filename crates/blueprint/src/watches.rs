//! Says when something has changed that a pass would look at.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use kube::ResourceExt;
use kube::core::DynamicObject;
use kube::runtime::watcher::{Event, watcher};
use rollcall_adapters::blueprint::Health;
use rollcall_clients::kubernetes::{watch_problem, watcher_config};
use rollcall_clients::retry::Backoff;
use rollcall_core::{Reason, Result};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tracing::instrument::WithSubscriber;

use crate::claim::OWNER_ANNOTATION;
use crate::snapshot::Collection;

/// While a watch fails, passes come this far apart at most.
const LONGEST_RETRY: Duration = Duration::from_secs(30);

/// The watches end when this is dropped.
#[derive(Default)]
pub(crate) struct Watches {
    changed: Arc<Notify>,
    names: BTreeSet<String>,
    tasks: JoinSet<()>,
}

impl Watches {
    /// Starts to watch the collection, unless it is watched already.
    pub(crate) fn add(&mut self, collection: Collection) {
        if self.names.insert(collection.name.clone()) {
            self.tasks.spawn(watch(collection, self.changed.clone()));
        }
    }

    /// Returns at once if there has been a change since it last returned.
    pub(crate) async fn changed(&self) {
        self.changed.notified().await;
    }
}

/// A failure counts as a change, so that a collection that cannot be watched is polled.
async fn watch(collection: Collection, changed: Arc<Notify>) {
    let mut backoff = Backoff::new(Duration::from_secs(2), LONGEST_RETRY);
    loop {
        if let Err(problem) = follow(&collection, &changed, &mut backoff).await {
            tracing::warn!(reason = %problem.reason, "cannot watch {}: {}", collection.name, problem.cause());
            if problem.reason == Reason::Unauthorized {
                collection.api.kube().reconnect().await;
            }
            tokio::time::sleep(backoff.after(&problem)).await;
            changed.notify_one();
        }
    }
}

async fn follow(collection: &Collection, changed: &Notify, backoff: &mut Backoff) -> Result<()> {
    let mut events = pin!(watcher(collection.api.unchecked().await?, watcher_config()));
    let mut digests: HashMap<Option<String>, u64> = HashMap::new();
    // `kube` would log a reply that it cannot parse, which may hold a credential.
    while let Some(event) = (events.next().with_subscriber(tracing::Dispatch::none())).await {
        let has_changed = match event {
            Ok(Event::Init) => {
                digests.clear();
                false
            }
            Ok(Event::InitApply(object)) => {
                digests.insert(object.uid(), digest(collection, object));
                false
            }
            // Anything may have happened between the last pass and this listing.
            Ok(Event::InitDone) => true,
            Ok(Event::Apply(object)) => {
                backoff.reset();
                let (uid, digest) = (object.uid(), digest(collection, object));
                digests.insert(uid, digest) != Some(digest)
            }
            Ok(Event::Delete(object)) => digests.remove(&object.uid()).is_some(),
            Err(error) => watch_problem(&error).map_or(Ok(false), Err)?,
        };
        if has_changed {
            changed.notify_one();
        }
    }
    Err(Reason::Unreachable.because("the watch ended"))
}

/// Platforms rewrite a status every few minutes. Of all that, only the verdict matters.
fn digest(collection: &Collection, mut object: DynamicObject) -> u64 {
    let mut hasher = DefaultHasher::new();
    let health = Health::of(collection.resource, &object);
    let is_anothers_addon =
        health.is_some() && !object.annotations().contains_key(OWNER_ANNOTATION);
    if !is_anothers_addon {
        if let Some(fields) = object.data.as_object_mut() {
            fields.remove("status");
        }
        let is_deleting = object.metadata.deletion_timestamp.is_some();
        (health, is_deleting, object.labels(), object.annotations()).hash(&mut hasher);
        object.data.to_string().hash(&mut hasher);
    }
    hasher.finish()
}
