//! The sources, the store and the targets of one config, put together.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use rollcall_clients::lock;
use rollcall_core::plan::{
    ClusterDetails, ClusterFacts, ClusterPlan, Removal, Rules, TargetPolicy,
};
use rollcall_core::{ClusterId, Entry, Event, Reason, Record, Result};

use crate::isolation::{GuardedTarget, Lane, Slots, SourceGuard};
use crate::store::{Records, Store};
use crate::{Query, Source, Target, Workloads};

/// Tells the time. Tests and the simulation bring their own.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// What an engine is made of.
pub struct Parts {
    /// The owner mark. Engines with different ones never touch each other's entries.
    pub instance: String,
    /// By id.
    pub sources: BTreeMap<String, Arc<dyn Source>>,
    /// By id.
    pub targets: BTreeMap<String, (TargetPolicy, Arc<dyn Target>)>,
    /// Where the records are kept.
    pub store: Arc<dyn Store>,
    /// The start of every record's name.
    pub prefix: String,
    /// The limits on removing missing clusters.
    pub removal: Removal,
    /// How many origins are reconciled at once. As many again may wait for each slow source or target.
    pub concurrency: usize,
    /// The way into the clusters themselves.
    pub workloads: Arc<dyn Workloads>,
    /// The time that plans are made for.
    pub clock: Clock,
}

/// Reconciles and sweeps. It keeps no state but its connections, and which services are slow
/// or down.
pub struct Engine {
    pub(crate) instance: String,
    pub(crate) sources: BTreeMap<String, Arc<dyn Source>>,
    source_ranks: Vec<(String, crate::SourceRank)>,
    naming_sources: Vec<String>,
    /// One for each source.
    pub(crate) source_guards: BTreeMap<String, SourceGuard>,
    /// In the order of their ids.
    pub(crate) targets: Vec<GuardedTarget>,
    pub(crate) records: Records,
    pub(crate) removal: Removal,
    /// `None` without `safety`.
    pub(crate) brake: Option<rollcall_core::plan::Brake>,
    pub(crate) slots: Slots,
    pub(crate) workloads: Arc<dyn Workloads>,
    pub(crate) clock: Clock,
    pub(crate) history: crate::history::History,
    pub(crate) verify: Option<crate::VerifyConfig>,
    pub(crate) recent_tests: crate::verify::Recent,
    /// `None` unless somebody has asked for them.
    pub(crate) details: Mutex<Option<BTreeMap<ClusterId, ClusterDetails>>>,
}

impl Engine {
    /// Connects to nothing yet.
    pub fn new(parts: Parts) -> Self {
        let source_lanes = parts.sources.keys().cloned().map(Lane::Source);
        let target_lanes = parts.targets.keys().map(|id| Lane::Target(id.into()));
        let slots = Slots::new(parts.concurrency, source_lanes.chain(target_lanes));
        let has_several_sources = parts.sources.len() > 1;
        let has_several_targets = parts.targets.len() > 1;
        let guard_source = |(id, source): (&String, &Arc<dyn Source>)| {
            let guard = SourceGuard::new(has_several_sources, source.clone());
            (id.clone(), guard)
        };
        let guard_target = |(id, (policy, adapter)): (String, _)| {
            GuardedTarget::new(id.into(), policy, adapter, has_several_targets)
        };
        Self {
            instance: parts.instance,
            source_guards: parts.sources.iter().map(guard_source).collect(),
            source_ranks: (parts.sources.iter())
                .map(|(id, it)| (id.clone(), it.rank()))
                .collect(),
            naming_sources: (parts.sources.iter())
                .filter(|(_, it)| it.only_names_clusters())
                .map(|(id, _)| id.clone())
                .collect(),
            sources: parts.sources,
            targets: parts.targets.into_iter().map(guard_target).collect(),
            records: Records::new(parts.store, &parts.prefix),
            removal: parts.removal,
            brake: None,
            slots,
            workloads: parts.workloads,
            clock: parts.clock,
            history: Default::default(),
            verify: None,
            recent_tests: Default::default(),
            details: Mutex::default(),
        }
    }

    /// From now on, remembers the [details](Self::details) of each cluster that is planned. An
    /// outcome cannot carry them: released programs build outcomes field by field.
    pub fn keep_details(&self) {
        lock(&self.details).get_or_insert_default();
    }

    /// What the cluster's last plan showed of it, if [`Self::keep_details`] was called before.
    pub fn details(&self, id: &ClusterId) -> ClusterDetails {
        let details = lock(&self.details);
        let kept = details.as_ref().and_then(|details| details.get(id));
        kept.cloned().unwrap_or_default()
    }

    pub(crate) fn note_details(&self, facts: &ClusterFacts<'_>) {
        if let Some(details) = &mut *lock(&self.details) {
            details.insert(facts.id.clone(), facts.details());
        }
    }

    /// Adds to the details that were noted for these facts.
    pub(crate) fn note_preview(&self, plan: &ClusterPlan, facts: &ClusterFacts<'_>) {
        if let Some(details) = &mut *lock(&self.details) {
            let details = details.entry(facts.id.clone()).or_default();
            details.preview = plan.preview(facts);
            details.stopped_at.clone_from(&plan.stopped_at);
        }
    }

    /// The sources, by id.
    pub fn sources(&self) -> &BTreeMap<String, Arc<dyn Source>> {
        &self.sources
    }

    /// The target with this id, without the timeout and the breakers that the engine puts around it.
    pub fn target(&self, id: &str) -> Option<&Arc<dyn Target>> {
        self.guarded(id).map(|target| &target.adapter)
    }

    pub(crate) fn guarded(&self, id: &str) -> Option<&GuardedTarget> {
        self.targets.iter().find(|target| target.id.as_str() == id)
    }

    /// Adds to the outcomes of a dry run what their clusters would do to each other.
    pub fn forecast_together(&self, outcomes: &mut [rollcall_core::Outcome]) {
        rollcall_core::plan::forecast_standbys(outcomes, self.rules());
        rollcall_core::plan::forecast_conflicts(outcomes);
    }

    pub(crate) fn rules(&self) -> Rules<'_> {
        Rules {
            instance: &self.instance,
            grace: self.removal.grace.0,
            spare_replaced: self.removal.spare_replaced,
            search_lags: self.records.store.search_lags(),
            source_ranks: &self.source_ranks,
            naming_sources: &self.naming_sources,
            takes_issued_tokens: rollcall_clients::takes_service_account_tokens,
        }
    }

    /// A fresh read of one cluster's record.
    pub async fn record(&self, id: &ClusterId) -> Result<Option<Record>> {
        Ok(self.records.get(id).await?.record)
    }

    /// A fresh read of one cluster's entry in one target.
    pub async fn entry(&self, id: &ClusterId, target: &str) -> Result<Option<Entry>> {
        let Some(target) = self.guarded(target) else {
            return Ok(None);
        };
        let query = Query {
            instance: self.instance.clone(),
            id: id.clone(),
            name: None,
            server: None,
            expected: true,
        };
        let owner = target.owner(&self.instance);
        let entries = target.read_alone(&query).await?;
        Ok(entries
            .into_iter()
            .find(|entry| owner.of_entry(entry, id).is_own()))
    }

    /// Anybody who can edit an entry can put anything in its mark. An event that is made from one must
    /// pass a worker's checks, or it would go to the dead-letter queue every time.
    pub(crate) fn require_acceptable(&self, event: &Event) -> Result<()> {
        self.admit(&Event::parse(event.to_json().as_bytes())?)
    }

    /// Refuses an event that no reconcile could act on.
    pub fn admit(&self, event: &Event) -> Result<()> {
        if (event.origin()).is_some_and(|origin| origin.unkeyed_cluster().is_hub()) {
            return Ok(());
        }
        let id = &event.source;
        let Some(source) = self.sources.get(id) else {
            // `remove` and `release` are how the clusters of a source that has left the config are let go.
            if event.reason.is_command() {
                return Ok(());
            }
            return Err(Reason::SourceUnknown
                .because(format!("source `{id}` is not in the config"))
                .with_remedy("Add the source to the config, or correct the sender's `source`."));
        };
        if event
            .key
            .as_ref()
            .is_some_and(|key| key.split('/').count() != source.key_parts())
        {
            let form = match source.key_parts() {
                1 => "have no slash".into(),
                2 => "be namespace/name".into(),
                parts => format!("have {parts} parts, with slashes between"),
            };
            return Err(
                Reason::EventUnreadable.because(format!("a key of source `{id}` must {form}"))
            );
        }
        Ok(())
    }
}
