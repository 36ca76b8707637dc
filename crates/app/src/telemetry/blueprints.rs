//! What `/metrics` of `blueprints` serves.

use std::sync::Mutex;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use rollcall_blueprint::{ClusterState, Pass};
use rollcall_clients::lock;

type Labels = Vec<(&'static str, String)>;

pub(crate) struct BlueprintMetrics {
    /// The lock keeps a scrape from seeing the gauges while they are filled anew.
    registry: Mutex<Registry>,
    passes: Family<Labels, Counter>,
    duration: Histogram,
    ready: Family<Labels, Gauge>,
    clusters: Family<Labels, Gauge>,
}

impl Default for BlueprintMetrics {
    fn default() -> Self {
        let metrics = Self {
            registry: Mutex::new(Registry::with_prefix("rollcall_blueprint")),
            passes: Family::default(),
            duration: Histogram::new(exponential_buckets(0.025, 2.0, 16)),
            ready: Family::default(),
            clusters: Family::default(),
        };
        let mut registry = lock(&metrics.registry);
        registry.register("passes", "Passes, by their result", metrics.passes.clone());
        registry.register(
            "pass_duration_seconds",
            "The time of a pass",
            metrics.duration.clone(),
        );
        registry.register(
            "ready",
            "1 if the Blueprint is Ready",
            metrics.ready.clone(),
        );
        registry.register(
            "clusters",
            "A Blueprint's clusters, by their state",
            metrics.clusters.clone(),
        );
        drop(registry);
        metrics
    }
}

impl BlueprintMetrics {
    /// `None` stands for a pass that could not list the Blueprints. Nothing is then said of any.
    pub(crate) fn record(&self, pass: Option<&Pass>) {
        let _no_scrape = lock(&self.registry);
        let is_ok = pass.is_some_and(|pass| pass.problems().is_empty());
        let result = if is_ok { "ok" } else { "failed" };
        self.passes
            .get_or_create(&vec![("result", result.into())])
            .inc();
        self.ready.clear();
        self.clusters.clear();
        let Some(pass) = pass else {
            return;
        };
        self.duration.observe(pass.duration.as_secs_f64());
        for blueprint in &pass.blueprints {
            let name = ("blueprint", blueprint.name.clone());
            (self.ready.get_or_create(&vec![name.clone()])).set(blueprint.unready.is_none().into());
            for (state, label) in ClusterState::ALL {
                let count = blueprint.states.iter().filter(|it| **it == state).count();
                let labels = vec![name.clone(), ("state", label.into())];
                (self.clusters.get_or_create(&labels))
                    .set(i64::try_from(count).unwrap_or(i64::MAX));
            }
        }
    }

    /// In the OpenMetrics text format.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &lock(&self.registry)).ok();
        text
    }
}
