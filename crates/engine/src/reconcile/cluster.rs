//! One attempt at one cluster: read its entries, plan, apply.

use futures::future::join_all;
use rollcall_core::plan::{Facts, Inquiries, TargetFacts, plan};
use rollcall_core::{Cluster, ClusterId, Event, EventReason, Observation, Outcome, Reason, Record, Sighting};

use super::Mode;
use crate::store::Loaded;
use crate::{Engine, Query};

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub engine: &'a Engine,
    pub id: &'a ClusterId,
    pub observation: Option<&'a Observation>,
    pub events: &'a [Event],
    pub mode: Mode,
}

impl<'a> Job<'a> {
    fn sighting(&self) -> Option<&'a Sighting> {
        self.observation.map(|observation| observation.of(&self.id.cluster))
    }

    pub(super) fn cluster(&self) -> Option<&'a Cluster> {
        match self.sighting()? {
            Sighting::Present(cluster) | Sighting::Frozen { cluster: Some(cluster), .. } => Some(cluster),
            _ => None,
        }
    }

    /// The one target that all the events ask for.
    fn only_target(&self) -> Option<&'a str> {
        let first = self.events.first()?.target.as_deref()?;
        self.events.iter().all(|event| event.target.as_deref() == Some(first)).then_some(first)
    }

    pub(super) async fn run(self, mut loaded: Loaded) -> Outcome {
        let engine = self.engine;
        let (record, now) = (loaded.record.clone(), (engine.clock)());
        let plan_with = |targets: &[TargetFacts<'_>], inquiries: &Inquiries, location: Option<&str>| {
            plan(&Facts {
                instance: &engine.instance,
                id: self.id,
                sighting: self.sighting(),
                identity: self.observation.and_then(|observation| observation.identity.as_deref()),
                events: self.events,
                record: record.as_ref(),
                location,
                targets,
                inquiries,
                grace: engine.removal.grace.0,
                spare_replaced: engine.removal.spare_replaced,
                now,
            })
        };
        let (mut name, mut may_reread) = (self.likely_name(record.as_ref()), true);
        let mut targets = self.read_targets(record.as_ref(), name.as_deref()).await;
        let mut inquiries = Inquiries::default();
        let mut planned = loop {
            let planned = plan_with(&targets, &inquiries, loaded.location.as_deref());
            if self.inquire(&planned.needs, record.as_ref(), &mut inquiries).await {
                continue;
            }
            // A replacement or a takeover brings another name, for which other entries may be in the way.
            if self.cluster().is_none() || planned.outcome.name == name || !std::mem::take(&mut may_reread) {
                break planned;
            }
            name = planned.outcome.name;
            targets = self.read_targets(record.as_ref(), name.as_deref()).await;
        };
        let mut outcome = match self.mode {
            Mode::DryRun => planned.outcome,
            Mode::Apply => {
                let is_gone = matches!(self.sighting(), Some(Sighting::Absent | Sighting::Gone { .. }));
                if is_gone && record.is_none() && loaded.location.is_some() && planned.writes_nothing() {
                    // A removal was cut short between the tombstone and its deletion.
                    planned.after = Some(rollcall_core::plan::Closing::Forget);
                }
                self.apply(planned, &mut loaded, |location| plan_with(&targets, &inquiries, Some(location))).await
            }
        };
        if let Some(only) = self.only_target() {
            outcome.targets.retain(|target| target.target == only);
        }
        outcome
    }

    fn likely_name(&self, record: Option<&Record>) -> Option<String> {
        let offered = self.cluster().map(|cluster| cluster.name.as_str());
        record.and_then(Record::pinned_name).or(offered).or(record.map(|it| it.name.as_str())).map(str::to_owned)
    }

    async fn read_targets(&self, record: Option<&Record>, name: Option<&str>) -> Vec<TargetFacts<'a>> {
        let is_named = self.events.iter().any(|event| event.clusters.contains(&self.id.cluster));
        let is_ending = matches!(self.sighting(), Some(Sighting::Gone { .. }))
            || self.events.iter().any(|event| event.reason.is_command() || event.reason == EventReason::Deleted);
        // Most origins with no record and no cluster never had one. The sweep names those that left an entry.
        let may_have_entries = record.is_some() || self.cluster().is_some() || is_named || is_ending;
        let reads = self.engine.targets.iter().map(|target| async move {
            let query = Query {
                instance: self.engine.instance.clone(),
                id: self.id.clone(),
                name: name.map(str::to_owned),
                server: self.cluster().map(|cluster| cluster.access.endpoint.server.clone()),
                expected: record.map_or(is_named, |record| record.targets.contains(&target.name)),
            };
            let entries = match self.only_target() {
                Some(only) if only != target.name => Err(Reason::Filtered.because("another target was asked for")),
                _ if !may_have_entries => Ok(Vec::new()),
                only => target.read(query, only.is_none() && self.engine.targets.len() > 1).await,
            };
            TargetFacts { name: &target.name, policy: &target.policy, renderer: &*target.target, entries }
        });
        join_all(reads).await
    }
}
