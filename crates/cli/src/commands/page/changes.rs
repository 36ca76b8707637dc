//! The last days of the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use rollcall_core::{ClusterId, JournalLine};

use crate::commands::{Invocation, history};
use crate::output::{self, Status};

pub(super) const DAYS: u64 = 7;
/// The page is worth showing without its history too.
const READ_TIMEOUT: Duration = Duration::from_secs(20);
const SHOWN_OF_FLEET: usize = 25;
const SHOWN_OF_CLUSTER: usize = 5;

#[derive(Default)]
pub(super) struct Changes {
    /// Whether the config has a `history`.
    pub is_kept: bool,
    /// Why a part could not be read.
    pub gaps: Vec<String>,
    /// The newest first, as are those of each cluster.
    pub newest: Vec<Change>,
    /// How many there are besides.
    pub older: usize,
    by_cluster: BTreeMap<ClusterId, Vec<Change>>,
}

/// What one reconcile did alike in one or more targets.
#[derive(Clone)]
pub(super) struct Change {
    pub at: Timestamp,
    pub cluster: String,
    pub action: String,
    pub targets: String,
    pub cause: String,
    pub actor: String,
}

impl Changes {
    /// Without filters, the clusters that are gone count too.
    pub(super) async fn read(call: &Invocation, status: &Status, is_filtered: bool) -> Self {
        let span = Duration::from_secs(DAYS * 86_400);
        let engine = call.app.engine();
        let Some(reading) = engine.read_journal(Some(span), READ_TIMEOUT).await else {
            return Self::default();
        };
        let mut lines = history::select(call, &reading.lines, None);
        if is_filtered {
            let shown = BTreeSet::from_iter(status.report.clusters.iter().map(|it| &it.id));
            lines.retain(|line| line.id().is_some_and(|id| shown.contains(&id)));
        }
        let mut changes = Self {
            is_kept: true,
            gaps: history::gaps(&reading),
            ..Self::default()
        };
        let is_alike = |a: &&JournalLine, b: &&JournalLine| {
            (a.at, a.id(), a.action, &a.cause) == (b.at, b.id(), b.action, &b.cause)
        };
        for alike in lines.chunk_by(is_alike).rev() {
            changes.add(alike);
        }
        changes
    }

    fn add(&mut self, alike: &[&JournalLine]) {
        let line = alike[0];
        let change = Change {
            at: line.at,
            cluster: line.cluster.clone(),
            action: output::word(&line.action),
            targets: Vec::from_iter(alike.iter().map(|it| it.target.as_str())).join(", "),
            cause: line.cause.clone(),
            actor: line.actor.clone(),
        };
        if let Some(id) = line.id() {
            let own = self.by_cluster.entry(id).or_default();
            own.extend((own.len() < SHOWN_OF_CLUSTER).then(|| change.clone()));
        }
        if self.newest.len() < SHOWN_OF_FLEET {
            self.newest.push(change);
        } else {
            self.older += 1;
        }
    }

    pub(super) fn of_cluster(&self, id: &ClusterId) -> Vec<Change> {
        self.by_cluster.get(id).cloned().unwrap_or_default()
    }
}
