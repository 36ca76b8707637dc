//! Decides which states have begun and which have ended. No I/O.
//!
//! Each sighting first ends the states that it has fully looked at, and then begins those that it
//! shows. What it failed to read, or was not asked about, stays as it is.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use rollcall_core::{Action, CheckState, Class, Outcome, Problem, Reason};
use rollcall_engine::{Survey, SurveyedEntry, SweepProblem};
use serde_json::json;

use super::config::Subject;
use super::inbox::{Coverage, Sighting};
use super::message::{Item, sentence};
use super::news::{News, elapsed};
use super::states::{Key, Matter, State, States, Topic, is_hold};

/// What the config has.
pub(super) struct Watched {
    pub sources: BTreeSet<String>,
    /// The sources that have no queue of their own, and so are swept together.
    pub swept_together: BTreeSet<String>,
    pub targets: BTreeSet<String>,
    /// A fingerprint of the sources' and the targets' settings.
    pub settings: String,
    /// What any channel wants to hear of.
    pub subjects: BTreeSet<Subject>,
}

impl Watched {
    pub(super) fn has(&self, matter: Matter) -> bool {
        self.subjects.contains(&matter.subject())
    }

    fn has_topic(&self, topic: &Topic) -> bool {
        self.has(topic.matter)
            && (topic.source.is_empty() || self.sources.contains(&topic.source))
            && (topic.target.is_empty() || self.targets.contains(&topic.target))
    }
}

struct Judge<'a> {
    watched: &'a Watched,
    before: &'a States,
    after: States,
    news: News,
    patience: Duration,
    now: Timestamp,
}

/// What the sightings change of the states `before`. A target is failing once it has failed again
/// after `patience`.
pub(super) fn judge(
    watched: &Watched,
    before: &States,
    sightings: &[Sighting],
    patience: Duration,
    now: Timestamp,
) -> News {
    let mut judge = Judge {
        watched,
        before,
        after: before.clone(),
        news: News::at(now),
        patience,
        now,
    };
    judge.end(|(_, topic)| !watched.has_topic(topic));
    for sighting in sightings {
        match sighting {
            Sighting::Origin(outcomes) => judge.origin(outcomes),
            // A rejected cluster may have no record. When its origin goes, no reconcile will say so.
            Sighting::Source(source, origins) => judge.end(|(key, topic)| {
                topic.source == *source
                    && is_from_reconcile(topic)
                    && !origins.contains(&key.origin())
            }),
            Sighting::Survey(survey) => judge.survey(survey),
            Sighting::Sweep(problems, coverage) => judge.sweep(problems, coverage.as_ref()),
        }
    }
    // A sweep surveys the entries while its own events remove some of them.
    for sighting in sightings {
        if let Sighting::Origin(outcomes) = sighting {
            outcomes
                .iter()
                .for_each(|it| judge.forget_removed_entries(it));
        }
    }
    let mut news = judge.news;
    news.begun.0 = &judge.after.0 - &before.0;
    news.ended.0 = &before.0 - &judge.after.0;
    news
}

impl Judge<'_> {
    fn begin(&mut self, state: State, item: Item) {
        if !self.watched.has_topic(&state.1) {
            return;
        }
        if !self.before.0.contains(&state) && !matches!(state.1.matter, Matter::Suspicion(_)) {
            self.news.describe(&state, item);
        }
        self.after.0.insert(state);
    }

    fn end(&mut self, is_over: impl Fn(&State) -> bool) {
        self.after.0.retain(|state| !is_over(state));
    }

    /// As [`Self::end`], among the states of this key's origin.
    fn end_near(&mut self, key: Key, is_over: impl Fn(&State) -> bool) {
        let over = self.after.of_origin(key).filter(|state| is_over(state));
        for state in &over.cloned().collect::<Vec<State>>() {
            self.after.0.remove(state);
        }
    }

    fn origin(&mut self, outcomes: &[Outcome]) {
        let Some(first) = outcomes.first() else {
            return;
        };
        // An origin that was read whole has an outcome for each cluster that it still has.
        let was_read = outcomes.iter().all(|outcome| {
            self.is_conclusive(outcome) && (outcome.id.key().is_some() || !was_stopped(outcome))
        });
        if was_read {
            let keys: BTreeSet<Key> = outcomes.iter().map(|it| Key::of(&it.id)).collect();
            self.end_near(Key::of(&first.id), |(key, topic)| {
                is_from_reconcile(topic) && !keys.contains(key)
            });
        }
        for outcome in outcomes {
            self.end_for_cluster(outcome);
            self.begin_for_cluster(outcome);
        }
    }

    /// Whether the reconcile looked at every target, and could have refused the cluster.
    fn is_conclusive(&self, outcome: &Outcome) -> bool {
        let has_target = |id: &String| outcome.targets.iter().any(|it| it.target == *id);
        let is_open = |(_, problem): (_, &Problem)| {
            matches!(problem.class(), Class::Retry | Class::Wait) || is_about_command(problem)
        };
        self.watched.targets.iter().all(has_target) && !outcome.all_problems().any(is_open)
    }

    fn end_for_cluster(&mut self, outcome: &Outcome) {
        let own_key = Key::of(&outcome.id);
        let is_conclusive = self.is_conclusive(outcome);
        // Of a missing cluster's reconciles, only those that try to remove it report the hold.
        let is_missing = (outcome.problems.iter()).any(|it| it.reason == Reason::Missing);
        self.end_near(own_key, |(key, topic)| {
            if *key != own_key || !is_from_reconcile(topic) {
                return false;
            }
            if topic.target.is_empty() {
                let is_still_held =
                    is_missing && topic.matter == Matter::Refusal(Reason::RemovalHeld);
                return is_conclusive && !is_still_held;
            }
            let target = outcome.targets.iter().find(|it| it.target == topic.target);
            let Some(target) = target.filter(|_| !was_stopped(outcome)) else {
                return false;
            };
            !(target.problem.as_ref()).is_some_and(|problem| {
                matches!(problem.class(), Class::Retry | Class::Wait) || is_about_command(problem)
            })
        });
    }

    fn forget_removed_entries(&mut self, outcome: &Outcome) {
        let own_key = Key::of(&outcome.id);
        let is_removed = |id: &str| {
            let mut targets = outcome.targets.iter();
            targets.any(|it| it.target == id && it.action == Action::Remove && it.problem.is_none())
        };
        self.end_near(own_key, |(key, topic)| {
            let is_of_entry = matches!(topic.matter, Matter::FailedCheck | Matter::Expiry(_));
            *key == own_key && is_of_entry && is_removed(&topic.target)
        });
    }

    fn begin_for_cluster(&mut self, outcome: &Outcome) {
        let key = Key::of(&outcome.id);
        let source = &outcome.id.origin.source;
        for (target, problem) in outcome.all_problems() {
            let item = || Item::of_outcome(outcome).with_problem(problem);
            match (problem.class(), target) {
                (Class::Rejected, _) if !is_about_command(problem) => {
                    let refusal = Matter::Refusal(problem.reason);
                    let topic = Topic::new(source, target.unwrap_or(""), refusal);
                    self.begin((key, topic), item());
                }
                // A pending claim waits for the store, and is part of an ordinary registration.
                (Class::Retry, Some(target)) if problem.reason != Reason::ClaimPending => {
                    self.target_failed(key, source, target, item());
                }
                _ => {}
            }
        }
    }

    fn target_failed(&mut self, key: Key, source: &str, target: &str, item: Item) {
        let is_earlier_failure = |(other, topic): &State| {
            (*other, &*topic.source, &*topic.target) == (key, source, target)
                && topic.matter.is_target_failure()
        };
        let earlier = self
            .before
            .of_origin(key)
            .filter(|it| is_earlier_failure(it));
        let matter = match earlier.map(|(_, topic)| topic.matter).max() {
            Some(Matter::Suspicion(Some(since))) if self.has_lasted(since) => Matter::Outage,
            earlier => earlier.unwrap_or(Matter::Suspicion(None)),
        };
        self.end_near(key, is_earlier_failure);
        self.begin((key, Topic::new(source, target, matter)), item);
    }

    fn has_lasted(&self, since: i64) -> bool {
        Timestamp::from_second(since).is_ok_and(|since| elapsed(since, self.now) >= self.patience)
    }

    fn survey(&mut self, survey: &Survey) {
        // That no test was made does not show that a credential works again.
        let is_unknown = |entry: &&SurveyedEntry| {
            (entry.check.as_ref()).is_none_or(|check| check.state == CheckState::Untested)
        };
        let unknown: BTreeSet<(Key, &str)> = (survey.entries.iter().filter(is_unknown))
            .map(|entry| (Key::of(&entry.id), entry.target.as_str()))
            .collect();
        self.end(|(key, topic)| {
            let was_listed = survey.targets.iter().any(|it| it.as_str() == topic.target);
            let was_seen = was_listed && survey.sources.contains(&topic.source);
            match topic.matter {
                Matter::Expiry(_) => was_seen,
                Matter::FailedCheck => was_seen && !unknown.contains(&(*key, &*topic.target)),
                matter => matter.is_target_failure() && topic.source.is_empty() && was_listed,
            }
        });
        for entry in &survey.entries {
            self.begin_for_entry(entry);
        }
    }

    fn begin_for_entry(&mut self, entry: &SurveyedEntry) {
        let state = |matter| {
            let topic = Topic::new(&entry.id.origin.source, entry.target.as_str(), matter);
            (Key::of(&entry.id), topic)
        };
        let item = || Item::of_cluster(&entry.id, Some(&entry.name));
        if let Some(check) = entry.check.as_ref().filter(|it| it.state.is_failing()) {
            let item = Item {
                reason: json!(check.state).as_str().map(str::to_owned),
                message: check.why.as_deref().map(sentence),
                ..item()
            };
            self.begin(state(Matter::FailedCheck), item);
        }
        let Some(expires) = entry.expires else {
            return;
        };
        let watched = self.watched;
        for window in watched.subjects.iter().filter_map(|subject| subject.window) {
            if elapsed(self.now, expires).as_secs() <= window {
                let item = Item {
                    expires: Some(expires),
                    ..item()
                };
                self.begin(state(Matter::Expiry(window)), item);
            }
        }
    }

    fn sweep(&mut self, problems: &[SweepProblem], coverage: Option<&Coverage>) {
        let watched = self.watched;
        // A hold is counted from the source, the store and every target.
        if let Some(coverage) = coverage.filter(|it| it.targets.is_superset(&watched.targets)) {
            let was_counted = |source: &str| {
                coverage.sources.contains(source)
                    && !problems.iter().any(|it| spoils_count(it, source))
            };
            self.end(|(_, topic)| match (topic.matter, &*topic.source) {
                (Matter::Hold(_), "") => watched.swept_together.iter().all(|it| was_counted(it)),
                (Matter::Hold(_), source) => was_counted(source),
                _ => false,
            });
        }
        for found in problems {
            let source = found.source.as_deref().unwrap_or("");
            let target = found.target.as_deref().unwrap_or("");
            let problem = &found.problem;
            let item = Item {
                origin: found.source.clone(),
                ..Item::default()
            };
            let item = item.with_problem(problem);
            if is_hold(problem.reason) {
                let topic = Topic::new(source, target, Matter::Hold(problem.reason));
                // What another config takes away is another hold, even with no sweep between the two.
                let key = match problem.reason {
                    Reason::ChangeHeld => Key::of_whole(source, &watched.settings),
                    _ => Key::of_whole(source, target),
                };
                self.begin((key, topic), item);
            } else if problem.class() == Class::Retry && !target.is_empty() {
                self.target_failed(Key::of_whole("", target), "", target, item);
            }
        }
    }
}

fn is_from_reconcile(topic: &Topic) -> bool {
    let is_of_cluster = !topic.source.is_empty();
    matches!(topic.matter, Matter::Refusal(_))
        || (topic.matter.is_target_failure() && is_of_cluster)
}

/// Whether a problem of the cluster as a whole kept the reconcile from judging its entries.
fn was_stopped(outcome: &Outcome) -> bool {
    (outcome.problems.iter()).any(|problem| problem.class() != Class::Notice)
}

/// The refusal of a command is an answer to whoever gave it, and no state of the cluster.
fn is_about_command(problem: &Problem) -> bool {
    matches!(
        problem.reason,
        Reason::StillPresent | Reason::RotationSkipped | Reason::CommandStale
    )
}

/// Whether this is a failure to list the source or the store.
fn spoils_count(found: &SweepProblem, source: &str) -> bool {
    let reason = found.problem.reason;
    found.target.is_none()
        && found.source.as_deref().is_none_or(|it| it == source)
        && !is_hold(reason)
        && reason != Reason::MarkInvalid
}
