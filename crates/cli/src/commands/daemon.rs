//! `forward`, `work` and `serve`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use rollcall_app::daemon::{self, Roles};
use tokio::net::TcpListener;

use super::{Invocation, page};
use crate::args::{Cli, Listen, Serve};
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

pub(super) async fn serve(call: &Invocation, cli: &Arc<Cli>, args: &Serve) -> Result {
    refuse_target(call)?;
    let roles = Roles {
        forward: true,
        work: true,
        sweep: true,
        sources: cli.source.iter().cloned().collect(),
    };
    let mut all_sources = call.app.config.sources.values();
    let has_webhooks = all_sources.any(|source| !source.webhook_tokens().is_empty());
    let default_address = has_webhooks.then_some(DEFAULT_ADDRESS);
    // The page only reads, so it needs no orderly end of its own.
    if let Some(address) = args.ui_listen {
        let listener = listen(address, "--ui-listen").await?;
        let serving = page::serve(cli.clone(), listener, args.ui_host.clone());
        tokio::spawn(serving);
    }
    run(call, &roles, args.listen.listen.or(default_address)).await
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
        Some(address) => Some(listen(address, "--listen").await?),
        None => None,
    };
    daemon::run(&call.location, roles, listener, &stop).await?;
    Ok(Exit::Success)
}

/// `flag` is the one that gave the address.
pub(super) async fn listen(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|error| {
        let why = error.kind();
        usage(format!("cannot listen on {address} ({why}); see {flag}"))
    })
}
