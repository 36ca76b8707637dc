//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

/// Keeps Kubernetes clusters registered in every platform that should know them.
#[derive(Parser)]
#[command(
    name = "rollcall",
    version,
    after_help = "Exit codes: 0 all well; 1 some cluster failed or was rejected; 2 bad usage or config; \
                  3 --dry-run found changes."
)]
pub(crate) struct Cli {
    /// The config: a path, or secretsmanager:NAME
    #[arg(short, long, global = true, env = "ROLLCALL_CONFIG")]
    pub config: Option<String>,
    /// The form of the results
    #[arg(short, long, global = true, value_enum, default_value_t)]
    pub output: Format,
    /// Log more, on stderr; twice for everything
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
    /// Only this source; may be repeated
    #[arg(long, global = true)]
    pub source: Vec<String>,
    /// Only this target
    #[arg(long, global = true)]
    pub target: Option<String>,
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    #[default]
    #[value(alias = "text")]
    Table,
    Json,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Sweep once and exit; with a queue, enqueue the work
    Sync(Sync),
    /// Handle saved events: rollcall's own, SQS batches and Terraform Cloud notifications
    Replay(Replay),
    /// Watch the Kubernetes sources, and send their changes to the queue
    Forward,
    /// Poll the queue and reconcile
    Work,
    /// Forward, receive webhooks, sweep and work in one process
    Serve(Listen),
    /// Show every cluster in every target; changes nothing
    Status {
        /// A name, or SOURCE/KEY
        cluster: Option<String>,
    },
    /// Issue new ServiceAccount tokens, hand them to the targets, then revoke the old ones
    Rotate(Rotate),
    /// Check the config; connects to nothing
    Validate,
    /// Print the config's JSON Schema
    Schema,
}

#[derive(Args)]
pub(crate) struct Sync {
    /// A name, or SOURCE/KEY
    pub cluster: Option<String>,
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub(crate) struct Replay {
    /// Files of JSON; - for stdin
    #[arg(required = true)]
    pub files: Vec<PathBuf>,
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Send the events to the queue instead of handling them here
    #[arg(long, conflicts_with = "dry_run")]
    pub enqueue: bool,
}

#[derive(Args, Default)]
pub(crate) struct Listen {
    /// The address for HTTP. Default: 127.0.0.1:8080 if there are webhooks to receive, and otherwise none
    #[arg(long, env = "ROLLCALL_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<std::net::SocketAddr>,
}

#[derive(Args)]
pub(crate) struct Rotate {
    /// A name, or SOURCE/KEY. Default: every cluster
    pub cluster: Option<String>,
    #[command(flatten)]
    pub care: Care,
}

#[derive(Args)]
pub(crate) struct Care {
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}
