//! The caps on removing clusters that are absent without proof.
//!
//! One missing cluster has probably been deleted. Many at once point to a fault in the source, such
//! as a restore that is still running. A single reconcile cannot tell, so the sweep counts them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{ClusterId, Duration, Problem, Reason};

/// Up to this many missing clusters are not judged by their share. In a small fleet, a single one
/// would be too large a share.
const FEW: usize = 3;

/// The limits on removing clusters that are absent without proof.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Removal {
    /// How long a cluster is missing before it is removed. Default: 1h.
    pub grace: Duration,
    /// Nothing is removed while more than this share of a source's clusters, and more than 3, are missing. Default: 20.
    #[schemars(range(max = 100))]
    pub max_percent: u32,
    /// Nothing is removed while more than this many of a source's clusters are missing. Default: 25.
    #[schemars(range(max = 1_000_000_000))]
    pub max_count: u32,
    /// When a name passes to a new cluster, keep the old one's entries for as long as it may be alive. Default: true.
    pub spare_replaced: bool,
}

impl Default for Removal {
    fn default() -> Self {
        Self {
            grace: Duration::seconds(3600),
            max_percent: 20,
            max_count: 25,
            spare_replaced: true,
        }
    }
}

/// A registered cluster, as a sweep finds it.
#[derive(Clone, Copy, Debug)]
pub struct SweptCluster<'a> {
    /// The cluster.
    pub id: &'a ClusterId,
    /// Whether the source's complete listing has its origin.
    pub is_listed: bool,
    /// Since when its record has said that it is missing.
    pub missing_since: Option<Timestamp>,
}

/// What a sweep does about one source's missing clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expiry<'a> {
    /// How many are missing, within their grace or past it.
    pub missing: usize,
    /// Those that may go, each with the time since when it has been missing. Each gets an `expired`
    /// event, and its reconcile still spares it if it answers.
    pub expired: Vec<(&'a ClusterId, Timestamp)>,
    /// How many are past their grace, but are kept by the caps.
    pub held: usize,
    /// The alarm for those.
    pub problem: Option<Problem>,
}

impl Removal {
    /// Decides which of a source's `clusters` may go. Unless `is_count_complete`, more may be missing
    /// than is known, and none goes.
    pub fn expire<'a>(
        &self,
        source: &str,
        clusters: &[SweptCluster<'a>],
        is_count_complete: bool,
        now: Timestamp,
    ) -> Expiry<'a> {
        let total = clusters.len();
        let missing = clusters
            .iter()
            .filter(|cluster| !cluster.is_listed || cluster.missing_since.is_some())
            .count();
        let past_grace: Vec<(&ClusterId, Timestamp)> = (clusters.iter())
            .filter_map(|cluster| Some((cluster.id, cluster.missing_since?)))
            .filter(|(_, since)| now.duration_since(*since).unsigned_abs() >= self.grace.0)
            .collect();
        let mut expiry = Expiry {
            missing,
            ..Expiry::default()
        };
        if !past_grace.is_empty() && !self.allows(missing, total) {
            expiry.held = past_grace.len();
            expiry.problem = Some(Reason::RemovalHeld.because(format!(
                "{missing} of the {total} clusters of source `{source}` are missing, which is more than `removal` allows"
            )).with_remedy("Repair the source, or give `rollcall remove` each missing cluster that is really gone; `rollcall status` lists them."));
        } else if is_count_complete {
            expiry.expired = past_grace;
        }
        expiry
    }

    fn allows(&self, missing: usize, total: usize) -> bool {
        let is_small_share = missing <= FEW || missing * 100 <= total * self.max_percent as usize;
        missing <= self.max_count as usize && is_small_share
    }
}
