//! Which entry of a target a cluster may write to.

use super::facts::{is_same_place, is_same_server, pinned_name};
use super::{Facts, Holder, Need, TargetFacts};
use crate::names::printable;
use crate::{Action, Cluster, Entry, EntryState, EventReason, Problem, Reason, Result};

/// A target's entries, sorted by what they are to one cluster.
pub(super) struct Standing<'a> {
    pub own: Option<&'a Entry>,
    /// Ours, but left by an earlier cluster of this name, at an earlier address, or by a lost race.
    pub stale: Vec<&'a Entry>,
    /// Further entries that are as much ours as `own`.
    pub twins: Vec<&'a Entry>,
    others: Vec<&'a Entry>,
}

pub(super) struct Place<'a> {
    pub previous: Option<&'a Entry>,
    pub action: Action,
}

impl<'a> Standing<'a> {
    pub(super) fn new(facts: &Facts<'_>, cluster: &Cluster, entries: &'a [Entry]) -> Self {
        let (incarnation, server) = (cluster.incarnation(), &cluster.access.endpoint.server);
        let (ours, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.belongs_to(facts.instance, facts.id));
        let is_earlier =
            |entry: &&Entry| entry.mark.as_ref().is_some_and(|mark| mark.incarnation.differs(&incarnation));
        // Its writer died before it could back out, and finishing it would double the incumbent.
        let lost_a_race = |entry: &Entry| {
            let clashes = |other: &&Entry| other.name == entry.name || is_same_server(other.server(), entry.server());
            is_staged(entry) && others.iter().any(clashes)
        };
        let (mut stale, mut current): (Vec<_>, Vec<_>) =
            ours.into_iter().partition(|it| is_earlier(it) || lost_a_race(it));
        let is_fitting = |entry: &Entry| is_same_server(entry.server(), server) && entry.state == EntryState::Complete;
        current.sort_by_key(|entry| (!is_fitting(entry), &entry.handle));
        let (twins, leftovers): (Vec<&Entry>, Vec<_>) = current.iter().skip(1).partition(|entry| is_fitting(entry));
        stale.extend(leftovers);
        Self { own: current.first().copied(), stale, twins, others }
    }

    /// The entry of another origin or owner that is for this very server, and may pass to us.
    pub(super) fn inheritance(
        &self,
        facts: &Facts<'_>,
        cluster: &Cluster,
        target: &TargetFacts<'_>,
        needs: &mut Vec<Need>,
    ) -> Result<Option<Place<'a>>> {
        let endpoint = &cluster.access.endpoint;
        if self.own.is_some_and(|own| is_same_server(own.server(), &endpoint.server)) {
            return Ok(None);
        }
        let mut rivals = self.others.iter().copied().filter(|entry| is_same_server(entry.server(), &endpoint.server));
        let Some(entry) = rivals.next() else { return Ok(None) };
        let refusal = clash(facts, entry, "server", Reason::DuplicateOrigin);
        if self.own.is_some() || rivals.next().is_some() || entry.state == EntryState::Terminating {
            return Err(refusal);
        }
        let adopt = facts.command_for(EventReason::Adopt, target.name).filter(|it| !facts.is_late(it));
        let adopts = adopt.is_some_and(|it| it.label.as_ref().is_none_or(|key| entry.content.labels.contains_key(key)));
        let place = |action| Ok(Some(Place { previous: Some(entry), action }));
        let mark = match &entry.mark {
            None if adopts => return place(Action::Adopt),
            Some(mark) if mark.instance == facts.instance => mark,
            _ => return Err(refusal),
        };
        if !is_same_place(endpoint, entry.server(), &mark.incarnation.authority) {
            return Err(refusal);
        }
        match facts.inquiries.holders.get(&mark.id) {
            Some(Ok(Holder::GoneOrMoving)) => place(Action::TakeOver),
            Some(Ok(Holder::Unknown)) if adopts => place(Action::Adopt),
            Some(Ok(Holder::Unknown)) => {
                Err(Reason::EntryForeign.because(format!("{}, whose source is not in the config", refusal.message)))
            }
            Some(Ok(Holder::Live))
                if facts.inquiries.successors.get(&mark.id).is_some_and(|it| it.differs(&mark.incarnation)) =>
            {
                place(Action::TakeOver)
            }
            Some(Ok(Holder::Live)) => Err(refusal),
            Some(Err(problem)) => Err(problem.clone().at(format!("reading {}, which holds this server", mark.id))),
            None => {
                needs.push(Need::Holder(mark.id.clone()));
                Err(refusal)
            }
        }
    }

    /// Our own entry, or room for a new one called `name`.
    pub(super) fn place(&self, facts: &Facts<'_>, name: &str) -> Result<Place<'a>> {
        if self.own.is_some_and(|own| own.state == EntryState::Terminating) {
            return Err(Reason::EntryTerminating.because("the previous entry is still being deleted"));
        }
        if self.own.is_some() {
            return Ok(Place { previous: self.own, action: Action::Update });
        }
        // Whatever else the target returned is in the way: it has our name, or the handle that ours would get.
        let rival = self.others.iter().find(|entry| entry.name == name || pinned_name(entry) == name);
        match rival.or(self.others.first()) {
            Some(entry) => Err(clash(facts, entry, "name", Reason::NameTaken)),
            None => Ok(Place {
                previous: None,
                action: if self.stale.is_empty() { Action::Create } else { Action::Replace },
            }),
        }
    }
}

/// Begun, and its writer may yet back out.
fn is_staged(entry: &Entry) -> bool {
    entry.state == EntryState::Incomplete && entry.mark.as_ref().is_some_and(|mark| mark.digest.is_empty())
}

fn clash(facts: &Facts<'_>, entry: &Entry, what: &str, between_ours: Reason) -> Problem {
    let held = format!("entry `{}` already has this {what}", printable(&entry.handle));
    match &entry.mark {
        _ if entry.state == EntryState::Terminating => {
            Reason::EntryTerminating.because(format!("{held}, and is being deleted"))
        }
        None if what == "server" => Reason::EntryForeign.because(format!("{held}, and is not rollcall's")),
        None => Reason::NameTaken.because(format!("{held}, and is not rollcall's")),
        Some(mark) if mark.instance != facts.instance => {
            between_ours.because(format!("{held}, for instance `{}`", printable(&mark.instance)))
        }
        Some(mark) if is_staged(entry) => {
            Reason::Conflict.because(format!("{held}, and is being written for {}", mark.id))
        }
        Some(mark) => between_ours.because(format!("{held}, for {}", printable(&mark.id.to_string()))),
    }
}
