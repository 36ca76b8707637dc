//! `forward`, `work` and `serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use rollcall_app::daemon::{self, Roles};
use tokio::net::TcpListener;

use super::Invocation;
use crate::args::Listen;
use crate::exit::{Exit, Result, usage};
use crate::signal::stop_on_signal;

/// Where `serve` listens if the config has webhooks and no address is given.
const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 8080);

/// `sources` are those that `--source` names.
pub(super) async fn forward(call: &Invocation, sources: &[String], args: &Listen) -> Result {
    refuse_target(call)?;
    call.queues()?;
    if !call.sources().any(|(_, source)| source.is_watched()) {
        return Err(usage("there is no Kubernetes source to watch"));
    }
    let roles = Roles {
        forward: true,
        work: false,
        sweep: false,
        sources: sources.iter().cloned().collect(),
    };
    run(call, &roles, args.listen).await
}

pub(super) async fn work(call: &Invocation, sources: &[String], args: &Listen) -> Result {
    refuse_target(call)?;
    call.queues()?;
    let roles = Roles {
        forward: false,
        work: true,
        sweep: false,
        sources: sources.iter().cloned().collect(),
    };
    run(call, &roles, args.listen).await
}

pub(super) async fn serve(call: &Invocation, sources: &[String], args: &Listen) -> Result {
    refuse_target(call)?;
    let roles = Roles {
        forward: true,
        work: true,
        sweep: true,
        sources: sources.iter().cloned().collect(),
    };
    let mut all_sources = call.app.config.sources.values();
    let has_webhooks = all_sources.any(|source| !source.webhook_tokens().is_empty());
    let default_address = has_webhooks.then_some(DEFAULT_ADDRESS);
    run(call, &roles, args.listen.or(default_address)).await
}

fn refuse_target(call: &Invocation) -> Result<()> {
    if call.scope.target.is_some() {
        return Err(usage(
            "--target cannot narrow this command: all workers of a queue serve the same targets",
        ));
    }
    Ok(())
}

async fn run(call: &Invocation, roles: &Roles, address: Option<SocketAddr>) -> Result {
    roles
        .check(&call.app)
        .map_err(|problem| usage(problem.cause()))?;
    let stop = stop_on_signal()?;
    let listener = match address {
        Some(address) => Some(listen(address).await?),
        None => None,
    };
    daemon::run(&call.location, roles, listener, &stop).await?;
    Ok(Exit::Success)
}

pub(super) async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let why = error.kind();
        usage(format!("cannot listen on {address} ({why}); see --listen"))
    })
}
