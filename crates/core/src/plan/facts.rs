//! Everything that a plan is made from.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{Render, TargetPolicy};
use crate::{
    ClusterId, Endpoint, Entry, EntryState, Event, EventReason, Incarnation, Issued, Mark, Record, RecordState, Result,
    Sighting, canonical_server,
};

/// A redriven command must not act on a fleet that has moved on.
const COMMAND_LIFE: SignedDuration = SignedDuration::from_hours(1);

pub struct Facts<'a> {
    pub instance: &'a str,
    pub id: &'a ClusterId,
    /// `None` when the source is not in the config.
    pub sighting: Option<&'a Sighting>,
    pub identity: Option<&'a str>,
    /// The events that led here. Their order and number do not matter; at most one is a command.
    pub events: &'a [Event],
    pub record: Option<&'a Record>,
    /// Where the store keeps the record.
    pub location: Option<&'a str>,
    pub targets: &'a [TargetFacts<'a>],
    pub inquiries: &'a Inquiries,
    pub grace: std::time::Duration,
    /// Whether a cluster whose name has passed to another keeps its entries while it still answers.
    pub spare_replaced: bool,
    pub now: Timestamp,
}

pub struct TargetFacts<'a> {
    pub name: &'a str,
    pub policy: &'a TargetPolicy,
    pub renderer: &'a dyn Render,
    /// The cluster's own entries, and any with its name or its server. If the plan's `outcome.name` is
    /// another than the one looked for, as after a replacement or a takeover, read and plan again.
    pub entries: Result<Vec<Entry>>,
}

/// The answers to a plan's needs.
#[derive(Debug, Default)]
pub struct Inquiries {
    pub holders: BTreeMap<ClusterId, Result<Holder>>,
    /// The cluster that a holder has now, which may be a later one than its mark speaks of.
    pub successors: BTreeMap<ClusterId, Incarnation>,
    pub handshake: Option<bool>,
    /// By server.
    pub answering: BTreeMap<String, bool>,
    pub tokens: BTreeMap<String, Result<Issued>>,
}

/// What a fresh read says of the origin whose mark is on an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    Live,
    GoneOrMoving,
    /// Its source is not in the config.
    Unknown,
}

impl Holder {
    pub fn from_sighting(sighting: &Sighting) -> Self {
        match sighting {
            Sighting::Absent | Sighting::Gone { .. } => Self::GoneOrMoving,
            Sighting::Frozen { freeze, .. } if freeze.moving => Self::GoneOrMoving,
            _ => Self::Live,
        }
    }
}

impl<'a> Facts<'a> {
    pub(super) fn events(&self, reason: EventReason) -> impl Iterator<Item = &'a Event> {
        self.events.iter().filter(move |event| event.reason == reason && event.concerns(&self.id.cluster))
    }

    pub(super) fn command(&self) -> Option<&'a Event> {
        self.events.iter().find(|event| event.reason.is_command() && event.concerns(&self.id.cluster))
    }

    pub(super) fn is_late(&self, command: &Event) -> bool {
        command.at.is_some_and(|at| self.now.duration_since(at) > COMMAND_LIFE)
    }

    pub(super) fn command_for(&self, reason: EventReason, target: &str) -> Option<&'a Event> {
        self.command().filter(|it| it.reason == reason && it.target.as_deref().is_none_or(|only| only == target))
    }

    pub(super) fn own_entries<'t>(&self, target: &'t TargetFacts<'_>) -> impl Iterator<Item = &'t Entry> {
        target.entries.iter().flatten().filter(|entry| entry.belongs_to(self.instance, self.id))
    }

    pub(super) fn own_marks(&self) -> impl Iterator<Item = (&'a str, &'a Entry, &'a Mark)> {
        self.targets.iter().flat_map(|target| {
            self.own_entries(target).filter_map(|entry| Some((target.name, entry, entry.mark.as_ref()?)))
        })
    }

    /// The record is gone already, and all that is left waits for its finalizers.
    pub(super) fn only_finalizers_remain(&self) -> bool {
        self.record.is_none() && self.own_marks().all(|(_, entry, _)| entry.state == EntryState::Terminating)
    }

    pub(super) fn read_every_target(&self) -> bool {
        self.targets.iter().all(|target| target.entries.is_ok())
    }

    pub(super) fn unconfigured_targets<'r>(&self, record: &'r Record) -> impl Iterator<Item = &'r String> {
        record.targets.iter().filter(|name| self.targets.iter().all(|target| target.name != *name))
    }

    /// Stands in for a lost record, so that its entries fall under the same rules as any others.
    pub(super) fn record_from_marks(&self) -> Option<Record> {
        let (_, entry, mark) = self.own_marks().next()?;
        Some(Record {
            instance: self.instance.into(),
            id: self.id.clone(),
            incarnation: mark.incarnation.clone(),
            identity: mark.identity.clone(),
            name: pinned_name(entry).into(),
            state: RecordState::Active,
            targets: self.own_marks().map(|(target, ..)| target.into()).collect(),
            issued: BTreeMap::new(),
            endpoint: Endpoint::new(entry.server()).unwrap_or_default(),
            credential: None,
        })
    }

    /// The source has another identity now, and does not show the very cluster that was recorded.
    pub(super) fn source_changed(&self, record: &Record) -> bool {
        let same_cluster = match self.sighting {
            Some(Sighting::Present(cluster) | Sighting::Frozen { cluster: Some(cluster), .. }) => {
                is_same_place(&cluster.access.endpoint, &record.endpoint.server, &record.incarnation.authority)
            }
            _ => false,
        };
        !same_cluster && record.identity.as_deref().zip(self.identity).is_some_and(|(then, now)| then != now)
    }
}

pub(super) fn is_same_place(endpoint: &Endpoint, server: &str, authority: &Option<String>) -> bool {
    is_same_server(&endpoint.server, server) && endpoint.authority() == *authority
}

pub(super) fn is_same_server(one: &str, other: &str) -> bool {
    one == other || canonical_server(one) == canonical_server(other)
}

/// The name that the entry was given, whatever it has been edited to since.
pub(super) fn pinned_name(entry: &Entry) -> &str {
    entry.mark.as_ref().map(|mark| mark.name.as_str()).filter(|name| !name.is_empty()).unwrap_or(&entry.name)
}
