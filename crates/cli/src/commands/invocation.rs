//! What every command starts from: the config, narrowed by the flags.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rollcall_app::{App, LocalRun, Report, Setup};
use rollcall_core::names::printable;
use rollcall_core::{ClusterId, Event, EventReason};
use rollcall_engine::queue::Queues;
use rollcall_engine::sources::SourceConfig;
use rollcall_engine::targets::TargetConfig;
use rollcall_engine::{Mode, Scope};
use serde::Serialize;
use serde_json::json;
use tokio::time::Instant;

use crate::args::{Cli, Command, Format};
use crate::exit::{Exit, Result, usage};
use crate::output::{self, Tense, with_progress};

const STEP_TIMEOUT: Duration = Duration::from_secs(900);

/// One run of a command.
pub(super) struct Invocation {
    /// Where the config is.
    pub location: String,
    pub app: Arc<App>,
    /// What `--source` and `--target` leave.
    pub scope: Scope,
    pub inspectors: OnceLock<super::consequences::Inspectors>,
    format: Format,
}

impl Invocation {
    /// Loads the config, and checks `--source` and `--target` against it.
    pub(super) async fn new(cli: &Cli) -> Result<Self> {
        let location = match cli.config.as_deref() {
            None | Some("") => {
                return Err(usage(
                    "name the config with --config or ROLLCALL_CONFIG; `rollcall init` writes one",
                ));
            }
            Some(location) => location,
        };
        let app = Setup::new(location).app().await?;
        // A source or a target that has left the config still has a history.
        let is_history = matches!(cli.command, Command::History(_));
        if !is_history && !matches!(&cli.command, Command::Release(args) if args.all) {
            require_known("source", &cli.source, &app.config.sources)?;
        }
        // `release` is how a record forgets a target that has left the config.
        if !is_history && !matches!(cli.command, Command::Release(_)) {
            require_known("target", cli.target.as_slice(), &app.config.targets)?;
        }
        let mut scope = app.scope();
        scope.target.clone_from(&cli.target);
        if !cli.source.is_empty() {
            scope.sources.retain(|source| cli.source.contains(source));
        }
        if is_history {
            scope.sources.extend(cli.source.iter().cloned());
        }
        Ok(Self {
            location: location.into(),
            app,
            scope,
            inspectors: OnceLock::new(),
            format: cli.output,
        })
    }

    /// Whether `--source` or `--target` leaves anything out.
    pub(super) fn is_narrowed(&self) -> bool {
        self.scope.target.is_some() || !self.app.has_every_source(&self.scope)
    }

    /// The sources in scope, with their ids.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&String, &SourceConfig)> {
        let all = self.app.config.sources.iter();
        all.filter(|(id, _)| self.scope.sources.contains(*id))
    }

    /// The targets in scope, with their ids.
    pub(super) fn targets(&self) -> impl Iterator<Item = (&String, &TargetConfig)> {
        let all = self.app.config.targets.iter();
        all.filter(|(id, _)| self.scope.target.as_ref().is_none_or(|only| only == *id))
    }

    /// The deadline of a step that starts now.
    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + STEP_TIMEOUT
    }

    /// For a command that cannot work without a queue.
    pub(super) fn queues(&self) -> Result<Queues> {
        self.app.queues().ok_or_else(|| {
            usage("this needs a `queue` in the config; `rollcall serve` runs without one")
        })
    }

    pub(super) fn prints_json(&self) -> bool {
        self.format == Format::Json
    }

    pub(super) fn prints_html(&self) -> bool {
        self.format == Format::Html
    }

    /// Prints a result: `value` with `-o json`, and otherwise `text`.
    pub(super) fn show(&self, value: &impl Serialize, text: impl FnOnce() -> String) {
        match self.format {
            Format::Json => output::print(&format!("{:#}\n", json!(value))),
            Format::Table | Format::Html => output::print(&text()),
        }
    }

    /// Prints a report, and gives the exit code that it calls for.
    pub(super) fn show_report(&self, report: &Report, tense: Tense) -> Exit {
        self.show(report, || output::report(report, tense));
        self.note_untold();
        Exit::of(report)
    }

    /// A command logs nothing by default, so it says itself who has not heard of its changes.
    pub(super) fn note_untold(&self) {
        if let Some(problem) = self.app.engine().journal_failure() {
            output::note(&format!("The journal may lack these changes: {problem}"));
        }
        if let Some(problem) = self.app.notifier().failure() {
            output::note(&format!("Not every notification was sent: {problem}"));
        }
    }

    pub(super) fn show_enqueued(&self, events: usize) {
        self.show(&json!({"enqueued": events}), || {
            let count = output::count(events, "event");
            format!("Enqueued {count}; the queue's workers do the rest.\n")
        });
    }

    /// An event for the cluster's origin, narrowed by `--target`. A command names the operator.
    pub(super) fn event(&self, id: &ClusterId, reason: EventReason) -> Event {
        let mut event = Event::new(&id.origin, reason);
        event.target.clone_from(&self.scope.target);
        event.actor = reason.is_command().then(rollcall_app::actor::operator);
        event
    }

    /// Reads an event, and refuses it where a worker would.
    pub(super) fn read_event(&self, json: &str) -> rollcall_core::Result<Event> {
        let event = Event::parse(json.as_bytes())?;
        self.app.engine().admit(&event)?;
        Ok(event)
    }

    /// Handles these events in this process.
    pub(super) async fn handle(&self, events: Vec<Event>, mode: Mode) -> Report {
        let run = LocalRun::new(&self.app, mode);
        with_progress(&run, run.events(events)).await;
        run.report()
    }

    /// Reconciles these clusters in this process, or with `None` all that a sweep finds.
    pub(super) async fn reconcile(&self, clusters: Option<&[ClusterId]>, mode: Mode) -> Report {
        if let Some(clusters) = clusters {
            return self.reconcile_named(clusters, mode).await;
        }
        let run = LocalRun::new(&self.app, mode);
        with_progress(&run, run.sweep(&self.scope)).await;
        run.report().without_absent()
    }

    async fn reconcile_named(&self, clusters: &[ClusterId], mode: Mode) -> Report {
        let mut events = Vec::new();
        let mut without_source = Vec::new();
        for id in clusters {
            if self.app.config.sources.contains_key(&id.origin.source) || id.is_hub() {
                let mut event = self.event(id, EventReason::Changed);
                // A cluster that its event names is looked for in the targets, even if its record
                // is lost.
                event.clusters = vec![id.cluster.clone()];
                events.push(event);
            } else {
                without_source.push(&id.origin);
            }
        }
        let mut report = self.handle(events, mode).await;
        // A worker refuses `changed` for a source that has left the config. That source's clusters
        // can still be shown, so the engine is asked directly, and only for a plan.
        for origin in without_source {
            let engine = self.app.engine();
            let outcomes = engine
                .reconcile(origin, &[], Mode::DryRun, self.deadline())
                .await;
            report.clusters.extend(outcomes);
        }
        report
    }
}

/// `kind` is "source" or "target".
pub(super) fn require_known<T>(
    kind: &str,
    given: &[String],
    known: &BTreeMap<String, T>,
) -> Result<()> {
    let Some(unknown) = given.iter().find(|id| !known.contains_key(*id)) else {
        return Ok(());
    };
    let known: Vec<&str> = known.keys().map(String::as_str).collect();
    Err(usage(format!(
        "the config has no {kind} `{}`; it has: {}",
        printable(unknown),
        known.join(", ")
    )))
}
