//! What the store and the targets hold.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use rollcall_clients::retry::retrying;
use rollcall_core::{ClusterId, Entry, Origin, Problem, Reason, Result};
use tokio::time::{Instant, timeout_at};

use super::Scope;
use crate::Engine;

const RENEWAL_OVERDUE: SignedDuration = SignedDuration::from_mins(25);

#[derive(Default)]
pub(super) struct Inventory {
    pub clusters: BTreeMap<ClusterId, Held>,
    /// The targets whose listing is complete.
    pub listed_targets: BTreeSet<String>,
    pub store_is_listed: bool,
    /// Of the credentials that nobody is renewing.
    pub next_expiry: Option<Timestamp>,
    /// With the target that each concerns, if any.
    pub problems: Vec<(Option<String>, Problem)>,
}

#[derive(Default)]
pub(super) struct Held {
    pub has_record: bool,
    /// The targets in which it has an entry.
    pub targets: BTreeSet<String>,
    /// Some entry was edited, or its write is unfinished.
    pub damaged: bool,
    pub renew: Option<Timestamp>,
    name: Option<String>,
}

impl Inventory {
    pub(super) fn counts(&self) -> impl Iterator<Item = (&str, usize)> {
        let mut counts = BTreeMap::new();
        self.clusters.keys().for_each(|id| *counts.entry(id.origin.source.as_str()).or_default() += 1);
        counts.into_iter()
    }

    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = Origin> {
        self.clusters
            .iter()
            .filter(move |(_, held)| held.name.as_deref() == Some(name))
            .map(|(id, _)| id.origin.clone())
    }

    fn add_entry(&mut self, target: &str, entry: &Entry, now: Timestamp) {
        let Some(mark) = &entry.mark else { return };
        let held = self.clusters.entry(mark.id.clone()).or_default();
        held.targets.insert(target.into());
        held.damaged |= !entry.is_intact();
        held.renew = held.renew.into_iter().chain(mark.renew).min();
        let is_unattended = mark.renew.is_none_or(|renew| now.duration_since(renew) > RENEWAL_OVERDUE);
        self.next_expiry = self.next_expiry.into_iter().chain(mark.expires.filter(|_| is_unattended)).min();
        held.name = Some(entry.name.clone());
    }
}

async fn within<T>(deadline: Instant, listing: impl Future<Output = Result<T>>) -> Result<T> {
    timeout_at(deadline, listing)
        .await
        .unwrap_or_else(|_| Err(Reason::Timeout.because("the listing did not end in time")))
}

impl Engine {
    pub(super) async fn inventory(&self, scope: &Scope, deadline: Instant) -> Inventory {
        // A sweep of every source also reports those that have left the config.
        let is_whole = self.sources.keys().all(|source| scope.sources.contains(source));
        let in_scope = |source: &str| is_whole || scope.sources.contains(source);
        let only = scope.sources.first().filter(|_| !is_whole && scope.sources.len() == 1);
        let targets =
            self.targets.iter().filter(|target| scope.target.as_ref().is_none_or(|only| *only == target.name));
        let listings =
            targets.map(|target| async move { (&target.name, within(deadline, retrying(|| target.list())).await) });
        let names = within(deadline, retrying(|| self.records.list(only.map(String::as_str))));
        let (names, listings) = tokio::join!(names, join_all(listings));

        let mut inventory = Inventory { store_is_listed: names.is_ok(), ..Inventory::default() };
        for (target, listing) in listings {
            let entries = listing.map_err(|problem| inventory.problems.push((Some(target.clone()), problem)));
            let Ok(entries) = entries else { continue };
            inventory.listed_targets.insert(target.clone());
            let is_ours = |it: &&Entry| {
                it.mark.as_ref().is_some_and(|it| it.instance == self.instance && in_scope(&it.id.origin.source))
            };
            entries.iter().filter(is_ours).for_each(|entry| inventory.add_entry(target, entry, (self.clock)()));
        }
        let names = names.map_err(|problem| inventory.problems.push((None, problem.at("store")))).unwrap_or_default();
        for name in names.iter().filter(|name| in_scope(&name.source)) {
            let key_parts = self.sources.get(&name.source).map_or(name.len(), |source| source.key_parts());
            if let Some(id) = name.id(key_parts) {
                inventory.clusters.entry(id).or_default().has_record |= name.is_record;
            }
        }
        inventory
    }
}
