//! Reads the fleet for the served page: only when somebody asks, once at a time, and with a rest
//! between two readings.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;
use tracing::instrument::WithSubscriber;
use tracing::subscriber::NoSubscriber;

use crate::args::{self, Cli};
use crate::commands::{Invocation, status};
use crate::exit::Result;

const SHORTEST_REST: Duration = Duration::from_secs(60);
/// A large fleet rests this many times as long as its reading took.
const REST_FACTOR: u32 = 5;

/// Clones share their state.
#[derive(Clone)]
pub(super) struct Readings {
    cli: Arc<Cli>,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    is_reading: bool,
    last: Option<Reading>,
}

#[derive(Clone)]
pub(super) struct Reading {
    /// The page, or why there is none.
    pub page: std::result::Result<Bytes, String>,
    pub at: Timestamp,
    rests_until: Instant,
}

impl Readings {
    pub(super) fn new(cli: Arc<Cli>) -> Self {
        Self {
            cli,
            state: watch::Sender::default(),
        }
    }

    /// However old it is.
    pub(super) fn last(&self) -> Option<Reading> {
        self.state.borrow().last.clone()
    }

    /// The last reading while it rests, and otherwise a new one. That goes on when the caller stops
    /// waiting, so a reload never starts it over.
    pub(super) async fn current(&self) -> Option<Reading> {
        let is_due = self.state.send_if_modified(|state| {
            let is_resting = |last: &Reading| Instant::now() < last.rests_until;
            let is_due = !state.is_reading && !state.last.as_ref().is_some_and(is_resting);
            state.is_reading |= is_due;
            is_due
        });
        if is_due {
            tokio::spawn(self.clone().read());
        }
        let mut changes = self.state.subscribe();
        let ended = changes.wait_for(|state| !state.is_reading).await;
        ended.ok()?.last.clone()
    }

    async fn read(self) {
        let start = Instant::now();
        // A reading logs as a sweep does. In the log of `serve`, that would hide a stalled sweep.
        let reading = Box::pin(read_page(self.cli.clone())).with_subscriber(NoSubscriber::new());
        // In a task of its own, so that a panic does not leave the page waiting for ever.
        let page = match tokio::spawn(reading).await {
            Ok(Ok(page)) => Ok(page.into()),
            Ok(Err(failure)) => Err(failure.1),
            Err(_) => Err("the reading stopped on a fault in rollcall".into()),
        };
        self.state.send_replace(State {
            is_reading: false,
            last: Some(Reading {
                page,
                at: Timestamp::now(),
                rests_until: Instant::now() + rest_after(start.elapsed()),
            }),
        });
    }
}

fn rest_after(reading: Duration) -> Duration {
    SHORTEST_REST.max(reading * REST_FACTOR)
}

/// Starts from the config each time. So the page follows a change of it, shows no result of an
/// earlier reading as a present one, and keeps no credential in memory afterwards.
async fn read_page(cli: Arc<Cli>) -> Result<String> {
    let call = Invocation::new(&cli).await?;
    let everything = args::Status::default();
    let status = status::read(&call, &everything).await?;
    super::render(&call, &status, &everything).await
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_fleet_is_read_again_only_after_the_rest() {
        let folder = tempfile::tempdir().expect("a folder");
        let path = folder.path().join("rollcall.yaml");
        let cli = Cli::parse_from(["rollcall", "ui", "-c", &path.to_string_lossy()]);
        let readings = Readings::new(Arc::new(cli));
        let error = async || readings.current().await?.page.err();
        assert!(
            error()
                .await
                .is_some_and(|it| it.contains("cannot be read"))
        );

        std::fs::write(&path, "version: 1\ninstanc: a").expect("a file");
        tokio::time::advance(SHORTEST_REST - Duration::from_secs(1)).await;
        assert!(
            error()
                .await
                .is_some_and(|it| it.contains("cannot be read"))
        );
        tokio::time::advance(Duration::from_secs(2)).await;
        assert!(error().await.is_some_and(|it| it.contains("instanc")));
    }

    #[test]
    fn a_slow_reading_is_followed_by_a_longer_rest() {
        assert_eq!(rest_after(Duration::from_secs(1)).as_secs(), 60);
        assert_eq!(rest_after(Duration::from_secs(40)).as_secs(), 200);
    }
}
