//! The fleet page: one HTML document that needs nothing else, for `ui`, `serve` and `status -o html`.
//!
//! The templates see only the plain texts that these modules prepare, and never an entry or a
//! record. That is what keeps credentials off the page.

mod assets;
mod changes;
mod held;
mod readings;
mod row;
mod server;
mod timeline;

use askama::Template;
use assets::{ASSETS, Assets};
use jiff::Timestamp;
use rollcall_core::names::escaped_lines;
use rollcall_core::plan::ClusterDetails;
use rollcall_core::{CheckState, Class, Outcome, Reason};
pub(super) use server::{serve, ui};

use self::changes::Changes;
use self::held::Held;
use self::row::Row;
use self::timeline::Timeline;
use super::Invocation;
use crate::args;
use crate::exit::{Result, failure};
use crate::health::Trouble;
use crate::output::{self, Status, minute};

/// How many clusters are shown before "Show more". A browser takes seconds to lay out thousands.
const ROWS_AT_ONCE: usize = 100;

#[derive(Template)]
#[template(path = "page/fleet.html")]
struct Fleet<'a> {
    assets: &'a Assets,
    instance: &'a str,
    read_at: Timestamp,
    /// The command's flags that leave something out.
    narrowed_by: Vec<String>,
    /// Those that concern no single cluster.
    troubles: Vec<Trouble>,
    /// Whether one of those may keep clusters off the page.
    is_incomplete: bool,
    /// Whether anything could not be read, so that a hold or an expiry may be missing.
    has_gaps: bool,
    counts: Counts,
    /// Each target's id.
    columns: Vec<&'a str>,
    rows: Vec<Row>,
    held: Held,
    timeline: Timeline,
    changes: Changes,
}

struct Counts {
    troubled_clusters: usize,
    changing_clusters: usize,
    working_entries: usize,
    untested_entries: usize,
    failing_entries: usize,
}

/// A page with one message, in place of the fleet.
#[derive(Template)]
#[template(path = "page/notice.html")]
struct Notice<'a> {
    assets: &'a Assets,
    title: &'a str,
    text: &'a str,
    /// When the page that can be had meanwhile was read.
    previous: Option<Timestamp>,
}

/// `args` are those that `status` was read with.
pub(super) async fn render(
    call: &Invocation,
    status: &Status,
    args: &args::Status,
) -> Result<String> {
    let now = Timestamp::now();
    let filters = filters(args);
    let is_filtered = !filters.is_empty();
    let (changes, mut held) = tokio::join!(
        Changes::read(call, status, is_filtered),
        Held::read(call, status, is_filtered)
    );
    let is_missing = |it: &Outcome| it.state == rollcall_core::ClusterState::Missing;
    if args.cluster.is_some() && status.report.clusters.iter().any(is_missing) {
        held.gap =
            Some("Whether its removal is held shows only on the page of the whole fleet.".into());
    }
    let columns = columns(call, status);
    let mut timeline = Timeline::new(now);
    let mut rows = Vec::new();
    let no_details = ClusterDetails::default();
    for outcome in &status.report.clusters {
        let details = status.details.get(&outcome.id).unwrap_or(&no_details);
        let mut row = Row::new(call, outcome, details, &columns, now).await;
        row.changes = changes.of_cluster(&outcome.id);
        timeline.add(outcome, details);
        rows.push(row);
    }
    rows.sort_by(|a, b| a.rank().cmp(&b.rank()));

    let problems = status.report.problems.iter();
    let troubles = problems.map(|it| {
        let place = it.target.as_ref().or(it.source.as_ref());
        Trouble::of(place.map(String::as_str), &it.problem)
    });
    let is_incomplete = is_incomplete(status);
    html(&Fleet {
        assets: &ASSETS,
        instance: &call.app.config.instance,
        read_at: now,
        narrowed_by: [scope_flags(call), filters].concat(),
        troubles: troubles.collect(),
        is_incomplete,
        has_gaps: is_incomplete || status.report.clusters.iter().any(is_partly_read),
        counts: counts(status, &rows),
        columns,
        rows,
        held,
        timeline,
        changes,
    })
}

/// The template library escapes markup. This also spells out the characters that would reorder the
/// text around a name.
fn html(page: &impl Template) -> Result<String> {
    let rendered = page.render();
    let rendered =
        rendered.map_err(|error| failure(format!("the page cannot be made: {error}")))?;
    Ok(escaped_lines(&rendered))
}

/// The config's targets, and then those that have left it but are still in a record.
fn columns<'a>(call: &'a Invocation, status: &'a Status) -> Vec<&'a str> {
    let mut columns: Vec<&str> = call.targets().map(|(id, _)| id.as_str()).collect();
    for target in status.report.clusters.iter().flat_map(|it| &it.targets) {
        if !columns.contains(&target.target.as_str()) {
            columns.push(&target.target);
        }
    }
    columns
}

/// A source that cannot be listed has no rows, not even for the clusters that are registered.
fn is_incomplete(status: &Status) -> bool {
    let mut problems = status.report.problems.iter().map(|it| &it.problem);
    problems
        .any(|it| it.is_failure() && !matches!(it.reason, Reason::RemovalHeld | Reason::ChangeHeld))
}

fn is_partly_read(outcome: &Outcome) -> bool {
    let mut problems = outcome.all_problems();
    problems.any(|(_, problem)| problem.class() == Class::Retry)
}

fn counts(status: &Status, rows: &[Row]) -> Counts {
    let checks = status.count_checks();
    let entries = |fits: fn(CheckState) -> bool| {
        let fitting = checks.iter().filter(|(state, _)| fits(**state));
        fitting.map(|(_, count)| count).sum()
    };
    Counts {
        troubled_clusters: rows.iter().filter(|row| !row.troubles.is_empty()).count(),
        changing_clusters: rows.iter().filter(|row| row.is_changing).count(),
        working_entries: entries(|state| state == CheckState::Works),
        untested_entries: entries(|state| state == CheckState::Untested),
        failing_entries: entries(CheckState::is_failing),
    }
}

fn filters(args: &args::Status) -> Vec<String> {
    let flags = [
        args.cluster.clone(),
        args.problems.then(|| "--problems".into()),
        args.expiring.map(|_| "--expiring".into()),
        args.selector.as_ref().map(|it| format!("-l '{it}'")),
    ];
    flags.into_iter().flatten().collect()
}

fn scope_flags(call: &Invocation) -> Vec<String> {
    let mut flags = Vec::new();
    if !call.app.has_every_source(&call.scope) {
        flags.extend(call.sources().map(|(id, _)| format!("--source {id}")));
    }
    flags.extend((call.scope.target.iter()).map(|id| format!("--target {id}")));
    flags
}

/// What a cluster is called on the page.
fn name_of(name: Option<&str>, id: &rollcall_core::ClusterId) -> String {
    name.map_or_else(|| id.to_string(), str::to_owned)
}

/// For the templates.
fn count(number: &usize, noun: &str) -> String {
    output::count(*number, noun)
}
