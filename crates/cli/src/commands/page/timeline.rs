//! The credentials that will end and that rollcall does not renew, by how soon.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use rollcall_core::Outcome;
use rollcall_core::plan::ClusterDetails;

use super::name_of;
use crate::health::expiries;

const SOON_DAYS: i64 = 30;
/// Each period's title, the class of its style, and the day on which it ends.
const PERIODS: [(&str, &str, Option<i64>); 5] = [
    ("Expired", "bad", Some(0)),
    ("Within 7 days", "bad", Some(7)),
    ("Within 30 days", "warn", Some(SOON_DAYS)),
    ("Within 90 days", "untested", Some(90)),
    ("Later", "untested", None),
];

pub(super) struct Timeline {
    now: Timestamp,
    pub periods: Vec<Period>,
}

pub(super) struct Period {
    pub title: &'static str,
    pub tone: &'static str,
    last_day: Option<i64>,
    /// The soonest first.
    pub expiries: BTreeSet<Expiry>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Expiry {
    pub at: Timestamp,
    pub name: String,
    pub id: String,
    /// The targets, or the store, that hold the credential.
    pub holders: String,
}

pub(super) fn is_soon(at: Timestamp, now: Timestamp) -> bool {
    is_within(SOON_DAYS, at, now)
}

fn is_within(days: i64, at: Timestamp, now: Timestamp) -> bool {
    at.duration_since(now) <= SignedDuration::from_hours(24 * days)
}

impl Timeline {
    pub(super) fn new(now: Timestamp) -> Self {
        let period = |(title, tone, last_day)| Period {
            title,
            tone,
            last_day,
            expiries: BTreeSet::new(),
        };
        Self {
            now,
            periods: PERIODS.map(period).into(),
        }
    }

    pub(super) fn add(&mut self, outcome: &Outcome, details: &ClusterDetails) {
        let now = self.now;
        for (at, holders) in expiries(outcome, details, now) {
            let mut periods = self.periods.iter_mut();
            let fits = |days| is_within(days, at, now);
            if let Some(period) = periods.find(|period| period.last_day.is_none_or(fits)) {
                period.expiries.insert(Expiry {
                    at,
                    name: name_of(outcome.name.as_deref(), &outcome.id),
                    id: outcome.id.to_string(),
                    holders: holders.join(", "),
                });
            }
        }
    }

    pub(super) fn total(&self) -> usize {
        self.periods.iter().map(|it| it.expiries.len()).sum()
    }

    /// The title of the first period that has any. That one is unfolded.
    pub(super) fn first(&self) -> &str {
        let mut periods = self.periods.iter();
        let first = periods.find(|period| !period.expiries.is_empty());
        first.map_or("", |period| period.title)
    }
}
