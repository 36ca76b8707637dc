//! One module for each group of commands.

mod act;
mod daemon;
mod invocation;
mod replay;
mod sync;

use invocation::Invocation;
use rollcall_app::config::Config;
use rollcall_app::daemon::Duties;
use rollcall_app::logging::{self, LevelFilter};
use serde_json::json;

use crate::args::{Cli, Command};
use crate::exit::{Exit, Result};
use crate::output;

pub(crate) async fn run(cli: Cli) -> Result {
    let runs_long = matches!(cli.command, Command::Forward | Command::Work | Command::Serve(_));
    // The other commands print all that they would log.
    logging::start(match cli.verbose.saturating_add(runs_long.into()) {
        0 => LevelFilter::OFF,
        1 => LevelFilter::INFO,
        _ => LevelFilter::DEBUG,
    });
    let start = async || Invocation::new(&cli).await;
    let duties = Duties { sources: cli.source.iter().cloned().collect(), ..Duties::default() };
    match &cli.command {
        Command::Sync(args) => sync::sync(&start().await?, args).await,
        Command::Status { cluster } => sync::status(&start().await?, cluster.as_deref()).await,
        Command::Replay(args) => replay::replay(&start().await?, args).await,
        Command::Forward => daemon::run(&start().await?, Duties { forward: true, ..duties }, None).await,
        Command::Work => daemon::run(&start().await?, Duties { work: true, ..duties }, None).await,
        Command::Serve(args) => {
            daemon::run(&start().await?, Duties { forward: true, work: true, sweep: true, ..duties }, args.listen).await
        }
        Command::Rotate(args) => act::rotate(&start().await?, args).await,
        Command::Validate => Ok(validate(&start().await?)),
        Command::Schema => {
            output::print(&format!("{:#}\n", Config::schema()));
            Ok(Exit::Well)
        }
    }
}

fn validate(call: &Invocation) -> Exit {
    let config = &call.app.config;
    let (sources, targets): (Vec<_>, Vec<_>) = (config.sources.keys().collect(), config.targets.keys().collect());
    let counts = format!("{}, {}", output::count(sources.len(), "source"), output::count(targets.len(), "target"));
    let summary = json!({"valid": true, "instance": config.instance, "sources": sources, "targets": targets});
    call.show(&summary, || format!("{} is valid: {counts}.\n", call.setup.location()));
    Exit::Well
}
