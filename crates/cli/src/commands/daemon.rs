//! `forward`, `work` and `serve`.

use rollcall_app::daemon::{self, Duties};
use tokio_util::sync::CancellationToken;

use super::Invocation;
use crate::exit::{Exit, Failure, Result, usage};

pub(super) async fn run(call: &Invocation, duties: Duties) -> Result {
    if call.scope.target.is_some() {
        return Err(usage("--target cannot narrow this command: all workers of a queue serve the same targets"));
    }
    if !duties.sweep {
        call.queues()?;
    }
    let mut sources = call.app.config.sources.iter().filter(|(id, _)| call.scope.sources.contains(*id));
    if !duties.work && !sources.any(|(_, source)| source.is_watched()) {
        return Err(usage("there is no Kubernetes source to watch"));
    }
    let stop =
        stop_on_signal().map_err(|error| Failure(Exit::Failed, format!("cannot listen for signals: {error}")))?;
    daemon::run(&call.setup, &duties, &stop).await?;
    Ok(Exit::Well)
}

/// The first signal lets the work in hand finish. The second does not wait.
#[cfg(unix)]
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let handle = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
            if handle.is_cancelled() {
                std::process::exit(Exit::Failed as i32);
            }
            handle.cancel();
        }
    });
    Ok(stop)
}

#[cfg(not(unix))]
fn stop_on_signal() -> std::io::Result<CancellationToken> {
    Ok(CancellationToken::new())
}
