//! The plan for a cluster that is there.

use std::borrow::Cow;

use super::credential::{self, Choice};
use super::facts::{is_same_server, pinned_name};
use super::placement::{Place, Standing};
use super::registration::{Wanted, changes};
use super::{Facts, Keep, Need, Plan, Step, TargetFacts};
use crate::names::is_cluster_name;
use crate::{
    Access, Action, Cluster, ClusterState, Credential, Entry, EntryState, Problem, Reason, Record, RecordState, Result,
};

pub(super) fn present(facts: &Facts<'_>, cluster: &Cluster, known: Option<&Record>, plan: &mut Plan) {
    plan.outcome.state = ClusterState::Registered;
    plan.outcome.problems.extend(cluster.notes.iter().cloned());
    let same = known.filter(|record| !record.incarnation.differs(&cluster.incarnation()));
    if cluster.tentative && same.is_none() && known.is_some_and(|record| record.state != RecordState::Removing) {
        plan.outcome.state = ClusterState::Waiting;
        return plan.note(unconfirmed());
    }
    let cluster = trusted(cluster, same);
    let name = name_for(facts, &cluster, same);
    if name != cluster.name {
        plan.note(Reason::NameDrift.because(format!("the source now gives the name `{}`", cluster.name)));
    }
    let record = Record {
        instance: facts.instance.into(),
        id: facts.id.clone(),
        incarnation: cluster.incarnation(),
        identity: facts.identity.map(str::to_owned),
        name,
        state: RecordState::Active,
        targets: known.map(|record| record.targets.clone()).unwrap_or_default(),
        issued: same.map(|record| record.issued.clone()).unwrap_or_default(),
        endpoint: cluster.access.endpoint.clone(),
        credential: Some(credential::for_record(&cluster.access, same, facts.now)),
    };
    Pass::new(facts, &cluster, record, false).run(plan);
}

/// Renews the credentials of what exists, and nothing else.
pub(super) fn frozen(facts: &Facts<'_>, cluster: &Cluster, known: &Record, plan: &mut Plan) {
    if known.state == RecordState::Removing {
        return;
    }
    let cluster = trusted(cluster, Some(known));
    let record = Record {
        incarnation: cluster.incarnation(),
        identity: facts.identity.map(str::to_owned),
        state: RecordState::Active,
        endpoint: cluster.access.endpoint.clone(),
        credential: Some(credential::for_record(&cluster.access, Some(known), facts.now)),
        ..known.clone()
    };
    Pass::new(facts, &cluster, record, true).run(plan);
}

fn unconfirmed() -> Problem {
    Reason::NotReady.because("the source's state may be half-written, so no entry is replaced yet")
}

/// A half-written state does not replace a stored kubeconfig, unless that cluster was destroyed.
fn trusted<'a>(cluster: &'a Cluster, known: Option<&Record>) -> Cow<'a, Cluster> {
    match known.filter(|record| record.state != RecordState::Removing) {
        Some(Record { endpoint, credential: Some(credential), .. }) if cluster.tentative => {
            let access = Access { endpoint: endpoint.clone(), credential: credential.clone() };
            Cow::Owned(Cluster { access, ..cluster.clone() })
        }
        _ => Cow::Borrowed(cluster),
    }
}

/// A rename can make a target delete workloads, so the first name that reached a target stays.
fn name_for(facts: &Facts<'_>, cluster: &Cluster, same: Option<&Record>) -> String {
    if let Some(name) = same.and_then(Record::pinned_name) {
        return name.into();
    }
    let existing = facts.targets.iter().find_map(|target| {
        let standing = Standing::new(facts, cluster, target.entries.as_ref().ok()?);
        let inherited = || standing.inheritance(facts, cluster, target, &mut Vec::new()).ok()??.previous;
        standing.own.or_else(inherited).map(pinned_name).filter(|name| is_cluster_name(name))
    });
    existing.unwrap_or(&cluster.name).into()
}

impl Record {
    /// The name under which the cluster's entries are, once it may have any.
    pub fn pinned_name(&self) -> Option<&str> {
        (!self.targets.is_empty() && self.state != RecordState::Removing).then_some(&self.name)
    }
}

struct Pass<'a> {
    facts: &'a Facts<'a>,
    cluster: &'a Cluster,
    frozen: bool,
    /// The record as it must be before the steps, and as it is to be after them.
    ahead: Record,
    behind: Record,
}

impl<'a> Pass<'a> {
    fn new(facts: &'a Facts<'a>, cluster: &'a Cluster, record: Record, frozen: bool) -> Self {
        Self { facts, cluster, frozen, behind: record.clone(), ahead: record }
    }

    fn run(mut self, plan: &mut Plan) {
        for target in self.facts.targets {
            let Ok(entries) = &target.entries else { continue };
            let standing = Standing::new(self.facts, self.cluster, entries);
            let holds_any = standing.own.is_some() || !standing.stale.is_empty();
            self.list(target.name, holds_any);
            if let Err(problem) = self.visit(target, &standing, plan) {
                plan.report(target.name, |outcome| outcome.problem = Some(problem));
            }
        }
        plan.describe(&self.ahead);
        plan.store_first(self.facts, self.ahead);
        plan.store_last(self.facts, self.behind);
    }

    fn list(&mut self, target: &str, listed: bool) {
        for record in [&mut self.ahead, &mut self.behind] {
            if listed {
                record.targets.insert(target.into());
            } else if !self.frozen {
                record.targets.remove(target);
            }
        }
    }

    fn visit(&mut self, target: &TargetFacts<'_>, standing: &Standing<'_>, plan: &mut Plan) -> Result<()> {
        if self.frozen {
            // To a target, a new server is another cluster.
            let server = &self.cluster.access.endpoint.server;
            let renewable = |own: &&Entry| own.state == EntryState::Complete && is_same_server(own.server(), server);
            let Some(own) = standing.own.filter(renewable) else { return Ok(()) };
            return self.write(target, &Place { previous: Some(own), action: Action::Update }, plan);
        }
        if self.cluster.tentative && !standing.stale.is_empty() {
            return Err(unconfirmed());
        }
        self.spare_the_living(standing, plan)?;
        let on_deselect = if self.cluster.tentative { Keep::Keep } else { target.policy.on_deselect };
        let selected = target.policy.selector.matches(&self.cluster.variables.labels);
        let evicted = standing.own.filter(|_| !selected && on_deselect == Keep::Remove);
        let twins = standing.twins.iter().filter(|_| evicted.is_some());
        for entry in standing.stale.iter().chain(twins).copied().chain(evicted) {
            plan.push(target.name, Step::Remove(Box::new(entry.clone())));
            plan.report(target.name, |outcome| outcome.action = Action::Remove);
        }
        if evicted.is_some() || standing.own.is_none() {
            self.behind.targets.remove(target.name);
        }
        let inherited = standing.inheritance(self.facts, self.cluster, target, &mut plan.needs);
        // An entry that is kept though deselected must still follow its cluster through a move.
        let kept = on_deselect == Keep::Keep && (standing.own.is_some() || matches!(inherited, Ok(Some(_))));
        if !selected && !kept {
            self.revoke_all(target.name, plan);
            return Ok(());
        }
        let place = match inherited? {
            Some(place) => place,
            None => standing.place(self.facts, &self.ahead.name)?,
        };
        self.write(target, &place, plan)?;
        if !standing.twins.is_empty() {
            return Err(Reason::DuplicateOrigin.because("the target holds two entries with this cluster's mark"));
        }
        if !selected {
            let notice = Reason::Deselected.because("the cluster no longer matches the selector");
            plan.report(target.name, |outcome| outcome.problem = outcome.problem.take().or(Some(notice)));
        }
        Ok(())
    }

    /// The name may have been freed by a move, whose destination has yet to take the entry over.
    fn spare_the_living(&self, standing: &Standing<'_>, plan: &mut Plan) -> Result<()> {
        let (incarnation, server) = (self.cluster.incarnation(), &self.cluster.access.endpoint.server);
        let is_earlier = |entry: &Entry| entry.mark.as_ref().is_some_and(|mark| mark.incarnation.differs(&incarnation));
        let replaced = standing
            .stale
            .iter()
            .filter(|it| self.facts.spare_replaced && is_earlier(it) && !is_same_server(it.server(), server));
        for earlier in replaced.map(|entry| entry.server()) {
            if self.facts.inquiries.answering.get(earlier) != Some(&false) {
                plan.needs.push(Need::Answering(earlier.into()));
                return Err(Reason::RemovalHeld.because("the server of the earlier cluster of this name still answers"));
            }
        }
        Ok(())
    }

    fn write(&mut self, target: &TargetFacts<'_>, place: &Place<'_>, plan: &mut Plan) -> Result<()> {
        let (facts, cluster) = (self.facts, self.cluster);
        let own = place.previous.filter(|_| place.action == Action::Update);
        let choice = credential::choose(facts, target, &cluster.access, &cluster.variables, own, &mut plan.needs)?;
        let (credential, issued, failed_renewal) = match choice {
            Choice::Copied(credential) => (credential, None, None),
            Choice::Issued(issued, problem) => (Some(Credential::Token(issued.token.clone())), Some(issued), problem),
            Choice::Pending => {
                plan.report(target.name, |it| (it.action, it.changes) = (place.action, vec!["credential".into()]));
                return Ok(());
            }
        };
        let wanted = Wanted {
            instance: facts.instance,
            id: facts.id,
            identity: facts.identity,
            cluster,
            name: place.previous.map_or(&self.ahead.name, pinned_name),
            policy: target.policy,
            renderer: target.renderer,
            location: facts.location,
            previous: place.previous,
        };
        let registration = wanted.registration(credential, issued.as_ref(), self.frozen)?;
        let changes = place.previous.map(|entry| changes(&registration, entry));
        let writes = changes.as_ref().is_none_or(|changes| !changes.is_empty());
        plan.report(target.name, |outcome| {
            (outcome.expires, outcome.problem) = (registration.mark.expires, failed_renewal);
            if writes {
                (outcome.action, outcome.changes) = (place.action, changes.unwrap_or_default());
            }
        });
        if writes {
            let previous = place.previous.cloned().map(Box::new);
            plan.push(target.name, Step::Write { registration: Box::new(registration), previous });
        }
        self.list(target.name, true);
        let Some(issued) = issued else {
            self.revoke_all(target.name, plan);
            return Ok(());
        };
        if issued.revoking {
            plan.push(target.name, Step::Revoke { keep: Some(issued.generation.clone()) });
        }
        self.behind.issued.insert(target.name.into(), crate::Issued { revoking: false, ..issued.clone() });
        self.ahead.issued.insert(target.name.into(), issued);
        Ok(())
    }

    /// For a target that no longer uses the tokens issued for it.
    fn revoke_all(&mut self, target: &str, plan: &mut Plan) {
        if self.behind.issued.remove(target).is_some() {
            plan.push(target, Step::Revoke { keep: None });
        }
    }
}
