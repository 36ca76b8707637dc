//! What the tests, the demo and the benchmarks stand on. Everything here panics rather than hides a
//! failure.
#![allow(clippy::unwrap_used)]
// Tests look at the servers through the plain JSON client, so that they share no types with rollcall.
#![allow(deprecated)]

pub mod argocd;
pub mod aws;
pub mod browser;
pub mod capi;
pub mod chart;
pub mod credentials;
pub mod eks;
mod function;
pub mod growth;
mod install;
pub mod organization;
pub mod oversized;
mod pipeline;
mod process;
pub mod provisioner;
pub mod proxy;
mod server;
pub mod stack;
pub mod standins;
pub mod targets;
pub mod terraform;
pub mod tunnel;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use function::Function;
pub use install::Install;
pub use pipeline::Pipeline;
pub use process::{Finished, Process, binary};
pub use server::Server;

/// A name that no other test uses, and that is valid everywhere.
pub fn unique(prefix: &str) -> String {
    format!(
        "{prefix}-{}",
        &uuid::Uuid::new_v4().simple().to_string()[..8]
    )
}

/// The root of this repository.
pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .into()
}

/// A file of upstream's, if `ROLLCALL_UPSTREAM` names the folder that holds them.
pub fn upstream(path: &str) -> Option<PathBuf> {
    let folder = std::env::var_os("ROLLCALL_UPSTREAM").filter(|folder| !folder.is_empty())?;
    Some(PathBuf::from(folder).join(path))
}

/// Waits for `found` to give something. The limit only ends a test that hangs.
pub async fn eventually<T>(what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = found().await {
            return value;
        }
        assert!(
            start.elapsed() < Duration::from_secs(120),
            "gave up waiting for {what}"
        );
        tokio::time::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        )
        .await;
    }
}

/// Waits for a condition to hold.
pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || holds().await.then_some(())).await;
}
