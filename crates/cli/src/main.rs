//! The `rollcall` command.

mod args;
mod commands;
mod exit;
mod health;
mod loopback;
mod output;
mod signal;

use std::process::ExitCode;

use clap::Parser;
use exit::Failure;

#[tokio::main]
async fn main() -> ExitCode {
    match commands::run(args::Cli::parse()).await {
        Ok(exit) => exit.into(),
        Err(Failure(exit, message)) => {
            let label = console::style("error:").for_stderr().red().bold();
            output::note(&format!("{label} {message}"));
            exit.into()
        }
    }
}
