//! Which origins of one source get an event, and which missing clusters may go.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::{StreamExt, stream};
use jiff::Timestamp;
use rollcall_clients::retry::retrying;
use rollcall_core::names::fingerprint;
use rollcall_core::{ClusterId, Event, EventReason, Origin, Problem, Reason, Record, RecordState};

use super::inventory::{Held, Inventory};
use crate::{Engine, Listed, Removal, Standing};

/// An unchanged origin of a dear source is read once in this many sweeps.
const SLICES: u64 = 24;
/// A changed one is read by this many, in case one of them fails.
const SWEEPS_AFTER_CHANGE: u32 = 3;
/// Up to this many missing clusters are not judged by their share.
const FEW: usize = 3;
const READS_AT_ONCE: usize = 16;

#[derive(Default)]
pub(super) struct Selection {
    pub events: Vec<Event>,
    pub missing: usize,
    pub held: usize,
    pub problems: Vec<Problem>,
}

/// Whether the listing alone earns an origin its event.
pub(super) fn is_due(listed: &Listed, interval: Option<Duration>, now: Timestamp) -> bool {
    match (listed.standing, interval) {
        (Standing::Excluded, _) => false,
        (Standing::Dear(Some(changed)), Some(interval)) => {
            let turn = now.as_second().unsigned_abs() / interval.as_secs().max(1);
            let slice = u64::from_str_radix(&fingerprint([&listed.key]), 16).unwrap_or_default();
            now.duration_since(changed).unsigned_abs() <= interval * SWEEPS_AFTER_CHANGE
                || slice % SLICES == turn % SLICES
        }
        _ => true,
    }
}

impl Removal {
    fn allows(&self, missing: usize, total: usize) -> bool {
        missing <= self.max_count as usize && (missing <= FEW || missing * 100 <= total * self.max_percent as usize)
    }
}

impl Engine {
    /// The events that the store and the targets call for, beyond those that the listing did.
    pub(super) async fn select(
        &self,
        source: &str,
        listing: &[Listed],
        inventory: &Inventory,
        interval: Option<Duration>,
        now: Timestamp,
    ) -> Selection {
        let listing: BTreeMap<&str, &Listed> = listing.iter().map(|listed| (listed.key.as_str(), listed)).collect();
        let listed = |id: &ClusterId| listing.get(id.origin.key.as_str()).copied();
        let known: Vec<_> = inventory.clusters.iter().filter(|(id, _)| id.origin.source == source).collect();
        let unsure = known.iter().filter(|(id, _)| listed(id).is_none_or(|listed| listed.standing != Standing::Ready));
        let reads: Vec<_> =
            unsure.map(|&(id, held)| async move { (id, held, retrying(|| self.record(id)).await) }).collect();
        let records: Vec<_> = stream::iter(reads).buffered(READS_AT_ONCE).collect().await;

        let mut selection = Selection::default();
        let mut named: BTreeMap<&Origin, BTreeSet<String>> = BTreeMap::new();
        let mut overdue = Vec::new();
        for (id, held, record) in &records {
            let readable = record.as_ref().ok().and_then(Option::as_ref);
            let since = readable.and_then(|record| match record.state {
                RecordState::Missing { since } => Some(since),
                _ => None,
            });
            selection.missing += usize::from(since.is_some() || listed(id).is_none() && held.is_cluster());
            overdue.extend(
                since
                    .filter(|since| now.duration_since(*since).unsigned_abs() >= self.removal.grace.0)
                    .map(|it| (*id, it)),
            );
            let needs_event = match listed(id) {
                Some(listed) if is_due(listed, interval, now) => {
                    readable.is_none() && !held.targets.is_empty() || !id.cluster.is_empty() && since.is_some()
                }
                Some(Listed { standing: Standing::Dear(_), .. }) => {
                    held.is_cluster() && !held.is_in_order(readable, inventory, now)
                }
                _ => true,
            };
            if needs_event {
                named.entry(&id.origin).or_default().insert(id.cluster.clone());
            }
        }
        for (origin, clusters) in named {
            selection.events.push(event(origin, EventReason::Resync, clusters, None));
        }

        let total = known.iter().filter(|(_, held)| held.is_cluster()).count();
        let is_counted = inventory.store_is_listed
            && records
                .iter()
                .all(|(.., it)| !it.as_ref().is_err_and(|it| it.reason.class() == rollcall_core::Class::Retry));
        if !self.removal.allows(selection.missing, total) && !overdue.is_empty() {
            selection.held = overdue.len();
            let why = format!(
                "{} of the {total} clusters of source `{source}` are missing, which is more than `removal` allows",
                selection.missing
            );
            selection.problems.push(Reason::RemovalHeld.because(why));
        } else if is_counted {
            let expired = overdue
                .into_iter()
                .map(|(id, since)| event(&id.origin, EventReason::Expired, [id.cluster.clone()].into(), Some(since)));
            selection.events.extend(expired);
        }
        selection
    }
}

fn event(origin: &Origin, reason: EventReason, clusters: BTreeSet<String>, at: Option<Timestamp>) -> Event {
    let mut event = Event::new(origin, reason);
    (event.clusters, event.at) = (clusters.into_iter().collect(), at);
    event
}

impl Held {
    /// Otherwise it is only an origin's index.
    fn is_cluster(&self) -> bool {
        self.has_record || !self.targets.is_empty()
    }

    /// Whether the record and the entries agree, so that only a change at the source could call for a reconcile.
    fn is_in_order(&self, record: Option<&Record>, inventory: &Inventory, now: Timestamp) -> bool {
        record.is_some_and(|record| {
            record.state == RecordState::Active
                && &record.targets & &inventory.listed_targets == self.targets
                && record.issued.values().all(|issued| !issued.revoking)
        }) && !self.damaged
            && self.renew.is_none_or(|renew| now < renew)
    }
}
