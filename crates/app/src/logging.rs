//! Logs, on stderr.

use std::io::IsTerminal;

pub use tracing::level_filters::LevelFilter;
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

/// `ROLLCALL_LOG` overrides the level. The lines are JSON unless a person is reading.
pub fn start(default: LevelFilter) {
    let given = ["ROLLCALL_LOG", "RUST_LOG"].iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
    // Only our own lines: at their finer levels, the libraries log whole events and requests.
    let ours = Targets::new().with_target("rollcall", given.unwrap_or(default));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let lines = match std::io::stderr().is_terminal() {
        true => lines.compact().boxed(),
        false => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
    };
    tracing_subscriber::registry().with(lines.with_filter(ours)).try_init().ok();
}
