//! Decides which events of a watch mean that an entry needs repair.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use rollcall_core::{ClusterId, Entry, Mark, TargetId};
use serde_json::json;
use tokio::time::Instant;

/// A controller that undoes each repair would keep us writing as fast as it does. So one entry is
/// reported only this often in a [`PERIOD`], and is then left to the sweep.
const MAX_REPORTS: u8 = 5;
const PERIOD: Duration = Duration::from_secs(600);

/// What is remembered of the entries that have a mark. The maps are by handle.
#[derive(Default)]
pub(super) struct Losses {
    hasher: RandomState,
    watched: HashMap<String, Watched>,
    not_yet_listed: HashSet<String>,
    /// The uids of the entries that this process is removing or releasing. The watch may lag, and
    /// see such an entry for the first time only afterwards. `None` while there is no watch.
    leaving: Option<HashSet<String>>,
    /// How often each entry was reported in this period.
    reports: HashMap<String, u8>,
    period_began: Option<Instant>,
}

/// Of the mark, which may hold a CA, this keeps only the parts that say whose the entry is.
struct Watched {
    uid: String,
    instance: String,
    id: ClusterId,
    target: Option<TargetId>,
    target_type: Option<String>,
    /// The hash of the entry's uid and its whole mark.
    fingerprint: u64,
    is_intact: bool,
    /// It is staged, so its writer may take it back.
    may_go: bool,
}

impl Losses {
    pub(super) fn begin_listing(&mut self) {
        self.not_yet_listed = self.watched.keys().cloned().collect();
        // An entry that came and went while the watch was down is never seen to go.
        let known: HashSet<&String> = self.watched.values().map(|it| &it.uid).collect();
        let leaving = self.leaving.get_or_insert_default();
        leaving.retain(|uid| known.contains(uid));
    }

    /// Returns the marks of the entries that have vanished since the listing before.
    pub(super) fn end_listing(&mut self) -> Vec<Mark> {
        let vanished = std::mem::take(&mut self.not_yet_listed);
        vanished
            .iter()
            .filter_map(|handle| self.on_deleted(handle))
            .collect()
    }

    /// Returns the entry's mark, if the entry was not meant to go.
    pub(super) fn on_deleted(&mut self, handle: &str) -> Option<Mark> {
        let before = self.watched.remove(handle)?;
        if (self.leaving.as_mut()).is_some_and(|leaving| leaving.remove(&before.uid)) {
            return None;
        }
        self.report(handle, before)
    }

    /// Returns the mark that the entry had, if somebody else has damaged the entry or the mark.
    pub(super) fn on_seen(&mut self, entry: &Entry) -> Option<Mark> {
        self.not_yet_listed.remove(&entry.handle);
        let Some(mark) = &entry.mark else {
            return self.on_deleted(&entry.handle);
        };
        let fingerprint = self.hasher.hash_one((&entry.uid, json!(mark).to_string()));
        let before = self.watched.remove(&entry.handle);
        let with_same_mark = before.as_ref().filter(|old| old.fingerprint == fingerprint);
        let now = Watched {
            uid: entry.uid.clone(),
            instance: mark.instance.clone(),
            id: mark.id.clone(),
            target: mark.target.clone(),
            target_type: mark.target_type.clone(),
            fingerprint,
            is_intact: entry.is_intact(),
            may_go: entry.is_staged() || with_same_mark.is_some_and(|old| old.may_go),
        };
        // Only rollcall writes a new mark with all its details. Its write may take several steps,
        // between which the entry is not intact.
        let is_being_written = with_same_mark.is_none() && mark.name().is_some();
        let is_damaged = !now.is_intact && !is_being_written;
        self.watched.insert(entry.handle.clone(), now);
        let before = before.filter(|old| old.is_intact && is_damaged)?;
        self.report(&entry.handle, before)
    }

    /// Says whether this process means the entry to go, or to lose its mark.
    pub(super) fn expect_to_go(&mut self, entry: &Entry, is_expected: bool) {
        match &mut self.leaving {
            Some(leaving) if is_expected => drop(leaving.insert(entry.uid.clone())),
            Some(leaving) => drop(leaving.remove(&entry.uid)),
            None => {}
        }
    }

    fn report(&mut self, handle: &str, before: Watched) -> Option<Mark> {
        if before.may_go || (self.leaving.iter().flatten()).any(|uid| *uid == before.uid) {
            return None;
        }
        if (self.period_began).is_none_or(|began| began.elapsed() >= PERIOD) {
            self.period_began = Some(Instant::now());
            self.reports = HashMap::new();
        }
        let reports = self.reports.entry(handle.to_owned()).or_default();
        if *reports >= MAX_REPORTS {
            return None;
        }
        *reports += 1;
        Some(Mark {
            target: before.target,
            target_type: before.target_type,
            ..Mark::bare(&before.instance, before.id)
        })
    }
}

#[cfg(test)]
mod tests {
    use rollcall_core::Origin;

    use super::*;

    fn entry(uid: &str) -> Entry {
        Entry {
            handle: "twin".into(),
            uid: uid.into(),
            mark: Some(Mark::bare(
                "prod",
                Origin::new("local", "twin").unkeyed_cluster(),
            )),
            ..Entry::default()
        }
    }

    #[test]
    fn our_own_deletion_is_not_reported_though_the_watch_sees_the_entry_late() {
        let mut losses = Losses::default();
        losses.begin_listing();
        losses.expect_to_go(&entry("first"), true);
        losses.on_seen(&entry("first"));
        assert_eq!(losses.on_deleted("twin"), None);

        losses.on_seen(&entry("second"));
        assert!(losses.on_deleted("twin").is_some());
    }
}
