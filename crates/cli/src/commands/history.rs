//! `history`, and what `explain` takes from the journal for a cluster that was removed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use rollcall_core::names::{escaped, near, printable};
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{Action, ClusterId, ClusterState, Finding, JournalLine, Outcome, Verdict};
use rollcall_engine::history::Reading;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::Invocation;
use super::invocation::require_known;
use crate::args::History;
use crate::exit::{Exit, Result, failure, usage};
use crate::output;

const READ_TIMEOUT: Duration = Duration::from_secs(300);
/// `explain` has an answer without the journal too.
const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(20);
/// A large journal is read oldest first, and perhaps not to its end. So `explain` tries the last days
/// before it asks for everything.
const SPANS: [Option<Duration>; 3] = [
    Some(Duration::from_secs(86_400)),
    Some(Duration::from_secs(14 * 86_400)),
    None,
];

/// `sources` are those of `--source`.
pub(super) async fn history(call: &Invocation, sources: &[String], args: &History) -> Result {
    let span = args.since.map(|since| since.0);
    let Some(reading) = call.app.engine().read_journal(span, READ_TIMEOUT).await else {
        return Err(usage(
            "the config has no `history`; to keep one from now on, add `history: {type: directory}`",
        ));
    };
    if let Some(problem) = reading
        .problems
        .first()
        .filter(|_| reading.lines.is_empty())
    {
        return Err(failure(format!("the journal could not be read: {problem}")));
    }
    require_known_filters(call, sources, &reading.lines)?;
    let mut lines = select(call, &reading.lines, args.cluster.as_deref());
    let is_of = |line: &JournalLine, source| line.id().is_some_and(|id| id.origin.source == source);
    lines.retain(|line| sources.is_empty() || sources.iter().any(|it| is_of(line, it.clone())));
    let events: Vec<Value> = lines.iter().map(|line| as_json(line)).collect();
    call.show(&json!({"events": events}), || as_table(&lines));

    let names = reading.lines.iter().map(|line| line.cluster.as_str());
    if let Some(asked) = args.cluster.as_deref().filter(|_| lines.is_empty())
        && let Some(meant) = near(asked, names).filter(|meant| *meant != asked)
    {
        output::note(&format!(
            "The nearest name in the journal is `{}`.",
            printable(meant)
        ));
    }
    if reading.lines.is_empty() && span.is_none() {
        output::note(
            "The journal has no lines at all. If there were changes, compare the config's `history` and `instance` with those of the process that made them.",
        );
    }
    if let Some(time) = reading.kept_since {
        output::note(&format!("Changes before {time:.0} may no longer be kept."));
    }
    Ok(Exit::failed_if(note_gaps(&reading)))
}

/// A filter must name something that the config or the journal has.
fn require_known_filters(
    call: &Invocation,
    sources: &[String],
    lines: &[JournalLine],
) -> Result<()> {
    let config = &call.app.config;
    let of_lines = lines
        .iter()
        .filter_map(|line| Some(line.id()?.origin.source));
    let known = config.sources.keys().cloned().chain(of_lines);
    require_known("source", sources, &known.map(|id| (id, ())).collect())?;
    let of_lines = lines.iter().map(|line| line.target.clone());
    let known = config.targets.keys().cloned().chain(of_lines);
    let known = known.chain([JournalLine::STORE.into()]).map(|id| (id, ()));
    require_known("target", call.scope.target.as_slice(), &known.collect())
}

/// What could not be read.
pub(super) fn gaps(reading: &Reading) -> Vec<String> {
    let mut gaps: Vec<String> = reading.problems.iter().map(ToString::to_string).collect();
    if reading.damaged > 0 {
        gaps.push(format!(
            "{} could not be understood",
            output::count(reading.damaged, "line")
        ));
    }
    gaps
}

/// Says what could not be read, and returns whether there is any.
fn note_gaps(reading: &Reading) -> bool {
    let gaps = gaps(reading);
    for gap in &gaps {
        output::note(&format!("Only a part of the journal was read: {gap}"));
    }
    !gaps.is_empty()
}

/// The lines within `--source` and `--target`, of every cluster that ever had this name or
/// `SOURCE/KEY`. That includes its lines under another name or origin.
pub(super) fn select<'l>(
    call: &Invocation,
    lines: &'l [JournalLine],
    cluster: Option<&str>,
) -> Vec<&'l JournalLine> {
    let is_named = |line: &JournalLine| {
        cluster.is_none_or(|asked| {
            let has_id = || line.id().is_some_and(|id| id.to_string() == asked);
            line.cluster == asked || line.origin == asked || has_id()
        })
    };
    let named = lines.iter().filter(|line| is_named(line));
    let stable_ids: BTreeSet<_> = named.filter_map(|line| line.stable_id.as_ref()).collect();
    let is_same = |line: &JournalLine| {
        line.stable_id
            .as_ref()
            .is_some_and(|id| stable_ids.contains(id))
    };
    // A source that has left the config still has a history.
    let takes_any_source = call.app.has_every_source(&call.scope);
    let is_in_scope = |line: &JournalLine| {
        let has_source = || {
            line.id()
                .is_some_and(|id| call.scope.sources.contains(&id.origin.source))
        };
        (takes_any_source || has_source())
            && call
                .scope
                .target
                .as_ref()
                .is_none_or(|only| *only == line.target)
    };
    let lines = lines.iter();
    lines
        .filter(|line| (is_named(line) || is_same(line)) && is_in_scope(line))
        .collect()
}

fn as_json(line: &JournalLine) -> Value {
    json!({
        "at": line.at,
        "cluster": line.cluster,
        "origin": line.origin,
        "target": line.target,
        "action": line.action,
        "cause": line.cause,
        "actor": line.actor,
    })
}

fn as_table(lines: &[&JournalLine]) -> String {
    if lines.is_empty() {
        return "The journal has no such change.\n".into();
    }
    let row = |line: &&JournalLine| {
        let (at, action) = (format!("{:.0}", line.at), output::word(&line.action));
        let cells = [
            &at,
            &line.cluster,
            &line.origin,
            &line.target,
            &action,
            &line.actor,
            &line.cause,
        ];
        cells.map(|cell| escaped(cell)).to_vec()
    };
    let header = [
        "at", "cluster", "origin", "target", "action", "actor", "cause",
    ];
    output::table(header, lines.iter().map(row).collect())
}

/// What the journal has on the cluster that `explain` was asked about. It is read only if needed.
pub(super) struct Past<'a> {
    call: &'a Invocation,
    asked: &'a str,
    lines: OnceCell<Vec<JournalLine>>,
}

impl<'a> Past<'a> {
    pub(super) fn new(call: &'a Invocation, asked: &'a str) -> Self {
        Self {
            call,
            asked,
            lines: OnceCell::new(),
        }
    }

    async fn lines(&self) -> &[JournalLine] {
        let read = async || {
            let engine = self.call.app.engine();
            let mut lines = Vec::new();
            for span in SPANS {
                let reading = engine.read_journal(span, EXPLAIN_TIMEOUT).await;
                let reading = reading.unwrap_or_default();
                let has_gaps = note_gaps(&reading);
                let found = select(self.call, &reading.lines, Some(self.asked));
                if found.len() > lines.len() {
                    lines = found.into_iter().cloned().collect();
                }
                let has_left =
                    |line: &JournalLine| matches!(line.action, Action::Remove | Action::Release);
                if has_gaps || lines.iter().any(has_left) {
                    break;
                }
            }
            lines
        };
        self.lines.get_or_init(read).await
    }

    /// As [`Invocation::locate`]. For a name that nothing else knows, the cluster that last had it.
    pub(super) async fn locate(&self) -> Result<Vec<ClusterId>> {
        match self.call.locate(self.asked).await {
            Err(unknown) if unknown.0 == Exit::Failed => {
                let last = self.lines().await.last().and_then(JournalLine::id);
                last.map(|id| vec![id]).ok_or(unknown)
            }
            located => located,
        }
    }

    /// How the cluster left each target that has no entry of it now.
    pub(super) async fn departures(
        &self,
        outcome: &Outcome,
        details: &ClusterDetails,
    ) -> Vec<Finding> {
        let is_another = |name: &String| !self.asked.contains('/') && name != self.asked;
        let is_same = !outcome.name.as_ref().is_none_or(is_another);
        let is_there = |target: &str| is_same && details.entries.contains_key(target);
        let is_everywhere = is_same && outcome.targets.iter().all(|it| is_there(&it.target));
        if outcome.state == ClusterState::Waiting || is_everywhere {
            return Vec::new();
        }
        let lines = self.lines().await.iter();
        let lines = lines.filter(|line| line.is_about(&outcome.id) && !is_there(&line.target));
        let last: BTreeMap<_, _> = lines
            .map(|line| ((&line.cluster, &line.target), line))
            .collect();
        let departure = |line: &JournalLine| {
            let JournalLine {
                cluster,
                at,
                actor,
                cause,
                ..
            } = line;
            let (check, preposition) = match line.action {
                Action::Remove => ("removed", "from"),
                Action::Release => ("released", "in"),
                _ => return None,
            };
            let target = &line.target;
            let detail = format!(
                "{cluster} was {check} {preposition} {target} at {at:.0} by {actor}: {cause}"
            );
            Some(Verdict::Warning.of(check, detail).about("history"))
        };
        last.into_values().filter_map(departure).collect()
    }
}
