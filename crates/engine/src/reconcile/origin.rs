//! One attempt at an origin: which clusters it concerns, and the index of its keyed ones.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, stream};
use rollcall_core::{Action, Event, Observation, Origin, Outcome, Result, Sighting};

use super::Mode;
use super::cluster::Job;
use crate::Engine;
use crate::guarded::bounded;

const SOURCE_TIMEOUT: Duration = Duration::from_secs(30);
const CLUSTERS_AT_ONCE: usize = 8;

impl Engine {
    /// `None` when the source is not in the config.
    pub(super) async fn observe(&self, origin: &Origin) -> Result<Option<Observation>> {
        let Some(source) = self.sources.get(&origin.source) else { return Ok(None) };
        let observed = bounded(SOURCE_TIMEOUT, source.observe(&origin.key)).await;
        observed.map(Some).map_err(|problem| problem.at(format!("source `{}`", origin.source)))
    }

    pub(super) async fn pass(&self, origin: &Origin, events: &[Event], mode: Mode) -> Vec<Outcome> {
        self.try_pass(origin, events, mode)
            .await
            .unwrap_or_else(|problem| vec![Outcome::failed(origin.cluster(""), problem)])
    }

    async fn try_pass(&self, origin: &Origin, events: &[Event], mode: Mode) -> Result<Vec<Outcome>> {
        let is_keyed = self.sources.get(&origin.source).is_none_or(|source| source.is_keyed());
        let unkeyed = origin.cluster("");
        let index = async { if is_keyed { self.records.index(origin).await } else { Ok(None) } };
        let (observation, index, unkeyed_record) =
            tokio::join!(self.observe(origin), index, self.records.get(&unkeyed));
        let (observation, index) = (observation?, index?);

        let seen = || observation.iter().flat_map(|observation| &observation.clusters);
        let present = seen().filter(|(key, sighting)| !key.is_empty() && matches!(sighting, Sighting::Present(_)));
        let present: BTreeSet<String> = present.map(|(key, _)| key.clone()).collect();
        let mut listed = &index.clone().unwrap_or_default() | &present;
        if mode == Mode::Apply && !listed.is_empty() && index.as_ref() != Some(&listed) {
            self.records.put_index(origin, &listed, index.is_some()).await?;
        }

        let hinted = events.iter().flat_map(|event| &event.clusters).filter(|_| is_keyed);
        let mut keys: BTreeSet<String> = seen().map(|(key, _)| key).chain(&listed).chain(hinted).cloned().collect();
        keys.insert(String::new());
        let (observation, unkeyed_record) = (observation.as_ref(), &unkeyed_record);
        let passes = stream::iter(keys).map(|key| async move {
            let id = origin.cluster(&key);
            let loaded = if key.is_empty() { unkeyed_record.clone() } else { self.records.get(&id).await };
            match loaded {
                Ok(loaded) => Job { engine: self, id: &id, observation, events, mode }.run(loaded).await,
                Err(problem) => Outcome::failed(id, problem),
            }
        });
        let mut outcomes: Vec<Outcome> = passes.buffered(CLUSTERS_AT_ONCE).collect().await;

        let before = listed.len();
        for gone in outcomes.iter().filter(|it| matches!(it.record, Action::None | Action::Remove) && !it.has_failure())
        {
            listed.remove(&gone.id.cluster);
        }
        let is_leftover = index.is_some() && listed.is_empty();
        if mode == Mode::Apply
            && (listed.len() < before || is_leftover)
            && let Err(problem) = self.records.put_index(origin, &listed, true).await
        {
            outcomes.push(Outcome::failed(unkeyed, problem));
        }
        // Beside keyed clusters, an unkeyed one that never was says nothing new.
        if outcomes.len() > 1 && observation.is_some_and(|it| !it.clusters.contains_key("")) {
            outcomes.retain(|it| !it.id.cluster.is_empty() || it.name.is_some() || it.has_failure());
        }
        Ok(outcomes)
    }
}
