//! Everything that a plan is made from.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Answers, Auth, Render, TargetPolicy};
use crate::{
    Cluster, ClusterId, Endpoint, Entry, EntryCheck, EntryState, Event, EventReason, Labels, Owner,
    Problem, Record, RecordState, Result, SourceState, TargetId,
};

/// A command that comes back from the dead-letter queue must not act on a fleet that has changed
/// since the operator looked at it.
const COMMAND_LIFE: SignedDuration = SignedDuration::from_hours(1);

/// What is known of one cluster.
pub struct ClusterFacts<'a> {
    /// The cluster in hand.
    pub id: &'a ClusterId,
    /// The settings that hold for every cluster.
    pub rules: Rules<'a>,
    /// What its source shows. `None` if the source is not in the config, or could not be read.
    pub source_state: Option<&'a SourceState>,
    /// Why the source could not be read.
    pub source_failure: Option<&'a Problem>,
    /// See [`crate::Observation::identity`].
    pub source_identity: Option<&'a str>,
    /// The events that led here. Their order and number do not matter. At most one is a command.
    pub events: &'a [Event],
    /// Its stored record.
    pub record: Option<&'a Record>,
    /// Where the store keeps the record. With no record, where it keeps a tombstone.
    pub location: Option<&'a str>,
    /// Every target in the config.
    pub targets: &'a [ObservedTarget<'a>],
    /// What has been learnt since these were read.
    pub answers: &'a Answers,
    /// The time of the reads.
    pub now: Timestamp,
}

/// What is shown of a cluster beside its [outcome](crate::Outcome).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterDetails {
    /// What the selectors see. `None` if the source does not show the cluster.
    pub labels: Option<Labels>,
    /// Its entry in each target.
    pub entries: BTreeMap<TargetId, Entry>,
    /// The values that its plan would change.
    pub preview: super::Preview,
    /// The own name of its entry in each platform, such as a Secret's.
    pub objects: BTreeMap<TargetId, String>,
    /// Whether each entry works. An entry that is not here is untested.
    pub checks: BTreeMap<TargetId, EntryCheck>,
    /// See [`super::ClusterPlan::stopped_at`].
    pub stopped_at: BTreeMap<TargetId, super::Check>,
}

/// What the planner needs to know of the install.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// The config's `instance`.
    pub instance: &'a str,
    /// See [`super::Removal::grace`].
    pub grace: std::time::Duration,
    /// See [`super::Removal::spare_replaced`].
    pub spare_replaced: bool,
    /// Whether the store's search shows a new record only after a while.
    pub search_lags: bool,
    /// The rank of each source in the config.
    pub source_ranks: &'a [(String, super::SourceRank)],
    /// The sources in which to delete an origin does not destroy its cluster.
    pub naming_sources: &'a [String],
    /// Whether a ServiceAccount's token works at this address. Some gateways take only their own.
    pub takes_issued_tokens: fn(&Endpoint) -> bool,
}

/// One target, with what it holds of the cluster.
pub struct ObservedTarget<'a> {
    /// Its key in the config.
    pub id: &'a TargetId,
    /// Its settings.
    pub policy: &'a TargetPolicy,
    /// What it makes of a cluster.
    pub renderer: &'a dyn Render,
    /// The cluster's own entries, and any others with its name or its server.
    pub entries: Result<Vec<Entry>>,
}

impl ObservedTarget<'_> {
    pub(super) fn was_read(&self) -> bool {
        self.entries.is_ok()
    }

    /// Empty if the read failed, so check [`Self::was_read`] before concluding an absence.
    pub(super) fn entries_read(&self) -> &[Entry] {
        self.entries.as_deref().unwrap_or(&[])
    }

    /// Whether its entries hold tokens that rollcall issues, rather than the source's credential.
    pub(super) fn uses_issued_tokens(&self) -> bool {
        self.policy.auth == Auth::ServiceAccount && !self.renderer.accepts().is_empty()
    }
}

impl<'a> ClusterFacts<'a> {
    /// What is shown of the cluster beside its outcome.
    pub fn details(&self) -> ClusterDetails {
        let object = |target: &ObservedTarget<'a>| {
            let entry = self.own_entries(target).next()?;
            // An API that addresses an entry by its server has only one name for it.
            let is_server = entry.handle == entry.server();
            let name = if is_server {
                &entry.name
            } else {
                &entry.handle
            };
            Some((target.id.clone(), name.clone()))
        };
        let entry = |it: &'a ObservedTarget<'a>| {
            Some((it.id.clone(), self.own_entries(it).next()?.clone()))
        };
        ClusterDetails {
            labels: self.cluster().map(|it| it.variables.labels.clone()),
            entries: self.targets.iter().filter_map(entry).collect(),
            preview: super::Preview::without_writes(self),
            objects: self.targets.iter().filter_map(object).collect(),
            checks: BTreeMap::new(),
            stopped_at: BTreeMap::new(),
        }
    }

    /// The cluster's own entry in this target.
    pub fn entry_in(&self, target: &'a ObservedTarget<'a>) -> Option<&'a Entry> {
        self.own_entries(target).next()
    }

    /// `None` for a target that is not in the config.
    pub(super) fn target(&self, id: &str) -> Option<&'a ObservedTarget<'a>> {
        self.targets.iter().find(|target| target.id.as_str() == id)
    }

    pub(super) fn owner(&self, target: &ObservedTarget<'a>) -> Owner<'a> {
        Owner {
            instance: self.rules.instance,
            target: target.id,
            target_type: target.renderer.target_type(),
        }
    }

    /// The cluster as the source shows it, if it does.
    pub(super) fn cluster(&self) -> Option<&'a Cluster> {
        self.source_state?.cluster()
    }

    /// False while the source does not show the cluster's labels. While the selector is undecided,
    /// things stay as they are: a target selects the cluster if it has its entry.
    pub(super) fn is_selected_by(&self, target: &ObservedTarget<'_>) -> bool {
        if self.is_undecided_in(target) {
            let owner = Owner {
                instance: self.rules.instance,
                target: target.id,
                target_type: target.renderer.target_type(),
            };
            return (target.entries_read().iter()).any(|it| owner.of_entry(it, self.id).is_own());
        }
        self.cluster()
            .is_some_and(|cluster| target.policy.selector.matches(&cluster.variables.labels))
    }

    /// Whether the target's selector goes by a label that could not be read.
    pub(super) fn is_undecided_in(&self, target: &ObservedTarget<'_>) -> bool {
        (self.cluster()).is_some_and(|it| target.policy.selector.is_undecided(&it.variables))
    }

    /// The events with this reason that speak of this cluster.
    pub(super) fn events_for(&self, reason: EventReason) -> impl Iterator<Item = &'a Event> {
        self.events
            .iter()
            .filter(move |event| event.reason == reason && event.concerns(&self.id.cluster))
    }

    /// The operator's command for this cluster, if there is one.
    pub(super) fn command(&self) -> Option<&'a Event> {
        self.events
            .iter()
            .find(|event| event.reason.is_command() && event.concerns(&self.id.cluster))
    }

    /// The command, if it has this reason and is not narrowed to another target.
    pub(super) fn command_for(&self, reason: EventReason, target: &TargetId) -> Option<&'a Event> {
        self.command()
            .filter(|command| command.reason == reason && is_in_scope(command, target))
    }

    pub(super) fn has_lapsed(&self, command: &Event) -> bool {
        command
            .at
            .is_some_and(|given| self.now.duration_since(given) > COMMAND_LIFE)
    }

    /// An `adopt` is for the cluster that the source showed when it was given, and not for a later
    /// one of the same name.
    pub(super) fn is_stale_adoption(&self, command: &Event) -> bool {
        let is_for_another =
            |cluster: &Cluster| cluster.incarnation().has_other_uid(command.uid.as_deref());
        self.has_lapsed(command) || self.cluster().is_some_and(is_for_another)
    }

    /// Adds what a record of format 1 lacks: its stable id, and the namespaces of its accounts.
    pub(super) fn upgraded(&self, mut record: Record) -> Record {
        record.stable_id = Some(record.stable_id());
        for target in record.issued.keys() {
            record.accounts.entry(target.clone()).or_insert_with(|| {
                let terms = match self.target(target) {
                    Some(target) => target.policy.service_account.clone(),
                    None => super::ServiceAccountTerms::default(),
                };
                [terms.namespace].into()
            });
        }
        record
    }

    /// Stands in for a lost record, so that its entries fall under the same rules as any others.
    pub(super) fn record_from_marks(&self) -> Option<Record> {
        let first = self.own_marks().next()?;
        // Only a mark for an issued token has a time for its renewal.
        let accounts = self
            .own_marks()
            .filter(|marked| marked.mark.renew.is_some())
            .map(|marked| {
                let namespace = marked.target.policy.service_account.namespace.clone();
                (marked.target.id.to_string(), [namespace].into())
            });
        // The mark's server comes first, because somebody may have edited the entry's. If neither is
        // usable, the record has no server, and nothing that needs one is done.
        let endpoint =
            Endpoint::new(&first.mark.server).or_else(|_| Endpoint::new(first.entry.server()));
        Some(Record {
            instance: self.rules.instance.into(),
            id: self.id.clone(),
            incarnation: first.mark.incarnation.clone(),
            stable_id: first.entry.stable_id(),
            identity: first.mark.identity.clone(),
            name: first.entry.pinned_name().into(),
            former_name: None,
            stands_by_for: None,
            state: RecordState::Active,
            targets: self
                .own_marks()
                .map(|marked| marked.target.id.to_string())
                .collect(),
            issued: BTreeMap::new(),
            accounts: accounts.collect(),
            endpoint: endpoint.unwrap_or_default(),
            credential: None,
        })
    }

    pub(super) fn read_every_target(&self) -> bool {
        self.targets.iter().all(ObservedTarget::was_read)
    }

    /// The targets that the record lists but the config no longer has. Their entries cannot be read.
    pub(super) fn unconfigured_targets(&self, record: &Record) -> Vec<TargetId> {
        let unconfigured = record.targets.iter().filter(|id| self.target(id).is_none());
        unconfigured.map(TargetId::from).collect()
    }

    /// Whether every target that could hold an entry of this record was read.
    pub(super) fn sees_every_entry(&self, record: &Record) -> bool {
        self.read_every_target() && self.unconfigured_targets(record).is_empty()
    }

    /// Whether it is certain that the cluster has no entry anywhere.
    pub(super) fn has_no_entries(&self, record: &Record) -> bool {
        self.sees_every_entry(record) && self.own_marks().next().is_none()
    }

    /// The record has been deleted already, and any entry that is left only waits for its finalizers.
    pub(super) fn only_finalizers_remain(&self) -> bool {
        self.record.is_none()
            && self
                .own_marks()
                .all(|marked| marked.entry.state == EntryState::Terminating)
    }

    /// Whether the source's id now stands for another system than the record was made from, such as a
    /// rebuilt management cluster. That does no harm if it shows the very cluster that was recorded.
    pub(super) fn source_changed(&self, record: &Record) -> bool {
        let (Some(recorded), Some(present)) = (&record.identity, self.source_identity) else {
            return false;
        };
        recorded != present
            && !self
                .cluster()
                .is_some_and(|cluster| record.is_reached_by(&cluster.access.endpoint))
    }
}

/// Whether a command concerns this target. One that names no target concerns them all.
pub(super) fn is_in_scope(command: &Event, target: &str) -> bool {
    command.target.as_deref().is_none_or(|only| only == target)
}
