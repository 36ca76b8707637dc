//! One module for each group of commands.

mod act;
mod approve;
mod blueprints;
mod consequences;
mod daemon;
mod discover;
mod dlq;
mod explain;
mod generate;
mod history;
mod init;
mod inspect;
mod invocation;
mod keep;
mod leave;
mod locate;
mod page;
mod rekey;
mod rename;
mod replay;
mod status;
mod sync;
mod verify;

use std::sync::Arc;

use invocation::Invocation;
use rollcall_app::logging::{self, LevelFilter};

use crate::args::{Cli, Command, Dlq, Format};
use crate::exit::{Result, usage};

pub(crate) async fn run(cli: Cli) -> Result {
    logging::start(log_level(&cli));
    if cli.output == Format::Html && !matches!(cli.command, Command::Status(_)) {
        return Err(usage("only `rollcall status` has -o html"));
    }
    let cli = Arc::new(cli);
    let load = async || Invocation::new(&cli).await;
    match &cli.command {
        Command::Init(args) => init::init(&cli, args).await,
        Command::Sync(args) => sync::sync(&load().await?, args).await,
        Command::Replay(args) => replay::replay(&load().await?, args).await,
        Command::Forward(args) => daemon::forward(&load().await?, &cli.source, args).await,
        Command::Work(args) => daemon::work(&load().await?, &cli.source, args).await,
        Command::Serve(args) => daemon::serve(&load().await?, &cli, args).await,
        Command::Ui { listen } => page::ui(&load().await?, &cli, *listen).await,
        Command::Status(args) => status::status(&load().await?, args).await,
        Command::Discover => discover::discover(&load().await?).await,
        Command::Explain { cluster } => explain::explain(&load().await?, cluster).await,
        Command::Kubeconfig { cluster, login } if *login => {
            inspect::login(&load().await?, cluster).await
        }
        Command::Kubeconfig { cluster, .. } => inspect::kubeconfig(&load().await?, cluster).await,
        Command::History(args) => history::history(&load().await?, &cli.source, args).await,
        Command::Verify { cluster, dry_run } => {
            verify::verify(&load().await?, cluster.as_deref(), *dry_run).await
        }
        Command::Validate => Ok(inspect::validate(&load().await?)),
        Command::Doctor => Ok(inspect::doctor(&load().await?).await),
        Command::Adopt(args) => act::adopt(&load().await?, args).await,
        Command::Remove(args) => act::remove(&load().await?, args).await,
        Command::Release(args) => act::release(&load().await?, &cli.source, args).await,
        Command::Rename(args) => act::rename(&load().await?, args).await,
        Command::Purge(flags) => leave::purge(&load().await?, flags).await,
        Command::Rotate(args) => act::rotate(&load().await?, args).await,
        Command::Approve(flags) => approve::approve(&load().await?, flags).await,
        Command::Rekey { dry_run } => rekey::rekey(&load().await?, *dry_run).await,
        Command::Dlq(Dlq::List) => dlq::list(&load().await?).await,
        Command::Dlq(Dlq::Redrive(args)) => dlq::redrive(&load().await?, args).await,
        Command::Blueprints(args) => blueprints::run(&load().await?, args).await,
        Command::Crds => Ok(generate::crds()),
        Command::Schema => Ok(generate::schema()),
        Command::Completions { shell } => Ok(generate::completions(*shell)),
    }
}

/// Only the long-running commands log by default. The others print all that they would log.
fn log_level(cli: &Cli) -> LevelFilter {
    let is_long_running = matches!(
        cli.command,
        Command::Forward(_)
            | Command::Work(_)
            | Command::Serve(_)
            | Command::Blueprints(crate::args::Blueprints {
                once: false,
                dry_run: false,
                ..
            })
    );
    match cli.verbose.saturating_add(is_long_running.into()) {
        0 => LevelFilter::OFF,
        1 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    }
}
