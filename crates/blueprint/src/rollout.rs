//! Takes a change of the add-ons through waves of clusters.
//!
//! It keeps no state: each pass sees which clusters have the change and how they are. So a restart
//! loses nothing, and a fix or a revert is just the next change, which starts at the first wave.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use rollcall_core::{Labels, Selector};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ownership::ListedCluster;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rollout {
    /// A cluster is in the first wave that selects it. Those that none selects come last.
    #[schemars(length(max = 20))]
    waves: Option<Vec<Wave>>,
    /// How many clusters of a wave may be changing or unhealthy at once: a number, or a share such as `25%`. Default: 1.
    #[schemars(schema_with = "number_or_share")]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_unavailable: Option<IntOrString>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Wave {
    /// As `kubectl -l` takes it.
    selector: String,
}

fn number_or_share(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-int-or-string": true})
}

/// A [`Rollout`] that has been checked.
pub(crate) struct Waves {
    selectors: Vec<Selector>,
    limit: Limit,
}

#[derive(Clone, Copy)]
enum Limit {
    Count(usize),
    Percent(usize),
}

/// How far one cluster is.
pub(crate) struct Progress<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    /// It does not have the change yet, or not all of it.
    pub is_behind: bool,
    /// Some of what it lacks could be written now.
    pub can_advance: bool,
    /// An add-on that it has is not healthy.
    pub is_unavailable: bool,
    /// An add-on cannot be rendered for it, or is as the Blueprint says and unhealthy.
    pub has_failed: bool,
}

/// Why a cluster does not get the change in this pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    /// It will get it in its turn.
    Turn(String),
    /// It will not get it until somebody mends something.
    Stop(String),
}

impl<'a> Progress<'a> {
    /// For a cluster that has objects, and of which nothing more is known now.
    pub(crate) fn unknown(cluster: &'a ListedCluster, has_failed: bool) -> Self {
        Self {
            name: &cluster.name,
            labels: &cluster.labels,
            is_behind: true,
            can_advance: false,
            is_unavailable: true,
            has_failed,
        }
    }
}

impl Rollout {
    pub(crate) fn check(&self) -> Result<Waves, String> {
        let selectors = self.waves.iter().flatten().zip(1..).map(|(wave, number)| {
            (wave.selector.parse())
                .map_err(|error| format!("the selector of wave {number}: {error}"))
        });
        let positive = |text: &str| text.parse().ok().filter(|number| *number > 0);
        let limit = match &self.max_unavailable {
            None => Some(Limit::Count(1)),
            Some(IntOrString::Int(count)) => positive(&count.to_string()).map(Limit::Count),
            Some(IntOrString::String(text)) => match text.strip_suffix('%') {
                Some(share) => positive(share.trim())
                    .filter(|it| *it <= 100)
                    .map(Limit::Percent),
                None => positive(text).map(Limit::Count),
            },
        };
        Ok(Waves {
            selectors: selectors.collect::<Result<_, _>>()?,
            limit: limit
                .ok_or("`maxUnavailable` must be a number from 1, or a share from 1% to 100%")?,
        })
    }
}

impl Waves {
    /// For each cluster, why it must stay as it is, if it must.
    pub(crate) fn holds(&self, clusters: &[Progress<'_>]) -> Vec<Option<Hold>> {
        let last = self.selectors.len();
        let wave_of = |cluster: &Progress<'_>| {
            let mut selectors = self.selectors.iter();
            selectors
                .position(|it| it.matches(cluster.labels))
                .unwrap_or(last)
        };
        let waves: Vec<usize> = clusters.iter().map(wave_of).collect();
        let mut holds = vec![None; clusters.len()];
        let mut later_waves: Option<Hold> = None;
        for wave in 0..=last {
            let mut members: Vec<usize> = (0..clusters.len())
                .filter(|it| waves[*it] == wave)
                .collect();
            members.sort_by_key(|index| clusters[*index].name);
            let of_wave: Vec<&Progress<'_>> =
                members.iter().map(|index| &clusters[*index]).collect();
            let (own, next) = match &later_waves {
                Some(hold) => (vec![Some(hold.clone()); members.len()], Some(hold.clone())),
                // A mistyped selector must not send the change straight to the next wave.
                None if members.is_empty() && wave < last => {
                    let why = format!("wave {} has no cluster", wave + 1);
                    (Vec::new(), Some(Hold::Stop(why)))
                }
                None => self.within_wave(&of_wave, wave + 1),
            };
            for (index, hold) in members.into_iter().zip(own) {
                holds[index] = hold.filter(|_| clusters[index].is_behind);
            }
            later_waves = next;
        }
        holds
    }

    /// The holds of a wave whose turn has come, and that of the waves after it.
    fn within_wave(
        &self,
        clusters: &[&Progress<'_>],
        number: usize,
    ) -> (Vec<Option<Hold>>, Option<Hold>) {
        // One that can still advance may be cured by the change.
        if let Some(failed) = clusters.iter().find(|it| it.has_failed && !it.can_advance) {
            let stop = Hold::Stop(format!("`{}` in wave {number} is unhealthy", failed.name));
            return (vec![Some(stop.clone()); clusters.len()], Some(stop));
        }
        let limit = match self.limit {
            Limit::Count(count) => count,
            Limit::Percent(share) => (clusters.len() * share / 100).max(1),
        };
        let count = |test: fn(&Progress<'_>) -> bool| clusters.iter().filter(|it| test(it)).count();
        // Those that are ailing already go first, and while they wait no healthy one takes their turn.
        let mut turns_of_ailing =
            limit.saturating_sub(count(|it| it.is_unavailable && !it.can_advance));
        let mut turns_of_healthy = limit.saturating_sub(count(|it| it.is_unavailable));
        let mut holds = Vec::new();
        for cluster in clusters {
            let turns = if cluster.is_unavailable {
                &mut turns_of_ailing
            } else {
                &mut turns_of_healthy
            };
            let must_wait = cluster.can_advance && *turns == 0;
            *turns = turns.saturating_sub(cluster.can_advance.into());
            holds.push(
                must_wait.then(|| Hold::Turn(format!("waiting for its turn in wave {number}"))),
            );
        }
        let is_unfinished = clusters.iter().any(|it| it.is_behind || it.is_unavailable);
        (
            holds,
            is_unfinished.then(|| Hold::Turn(format!("waiting for wave {number}"))),
        )
    }
}
