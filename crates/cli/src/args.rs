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
    /// The fleet page as one file; only for status
    Html,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a first config, from what runs in a cluster; changes nothing there
    Init(Init),
    /// Sweep once and exit; with a queue, enqueue the work
    Sync(Sync),
    /// Handle saved events: rollcall's own, SQS messages, Terraform Cloud's and CloudTrail's
    Replay(Replay),
    /// Watch the Kubernetes sources, and send their changes to the queue
    Forward(Listen),
    /// Poll the queue and reconcile
    Work(Listen),
    /// Forward, receive webhooks, sweep and work in one process
    Serve(Serve),
    /// Render the Blueprints for the clusters that they select
    Blueprints(Blueprints),
    /// Show every cluster in every target; changes nothing
    Status(Status),
    /// Serve the fleet as a read-only page, on this machine only
    Ui {
        /// A loopback address; port 0 takes any free one
        #[arg(long, default_value = "127.0.0.1:8082", value_name = "IP:PORT")]
        listen: std::net::SocketAddr,
    },
    /// Say why a cluster is, or is not, in each target
    Explain {
        /// A name, or SOURCE/KEY
        cluster: String,
    },
    /// List the clusters that no target has, and the entries that no source explains; changes nothing
    Discover,
    /// Show what changed, why, and who caused it
    History(History),
    /// Print a cluster's stored kubeconfig, with its credential
    Kubeconfig {
        /// A name, or SOURCE/KEY
        cluster: String,
        /// Print the pinniped target's login kubeconfig instead, which holds no secret
        #[arg(long)]
        login: bool,
    },
    /// Test each entry's credential in its cluster, and repair the tokens that rollcall issued
    Verify {
        /// A name, or SOURCE/KEY. Default: every cluster
        cluster: Option<String>,
        /// Only test; store and repair nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Try every connection and permission; changes nothing
    Doctor,
    /// Take over entries that others made, in place; needs --target
    Adopt(Adopt),
    /// Remove a cluster that is gone or ignored from the targets and the store
    Remove(OneCluster),
    /// Drop rollcall's mark from a cluster's entries, and keep them
    Release(Release),
    /// Give a cluster's entries the name that its source has now, in place
    Rename(Rename),
    /// For an uninstall: delete all that this instance has in the store, for good
    Purge(Confirmation),
    /// Let what `safety` holds go ahead, after showing it
    Approve(Confirmation),
    /// Look at the dead letters, or send them again
    #[command(subcommand)]
    Dlq(Dlq),
    /// Issue new ServiceAccount tokens, hand them to the targets, then revoke the old ones
    Rotate(Rotate),
    /// Move the records in Secrets Manager to the config's KMS key
    Rekey {
        /// Show what would change
        #[arg(long)]
        dry_run: bool,
    },
    /// Check the config; connects to nothing
    Validate,
    /// Print the config's JSON Schema
    Schema,
    /// Print the CRDs of ClusterImport and Blueprint
    Crds,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
#[command(
    after_help = "It writes to the path of --config, and never over a file that exists. Here --source and \
                  --target name types, such as capi and argocd, to take in place of those that it finds."
)]
pub(crate) struct Init {
    /// The kubectl context to look at. Without one, the config reads kubeconfigs from a folder
    #[arg(long)]
    pub context: Option<String>,
    /// The file that has the context. Default: the one that kubectl uses
    #[arg(long, value_name = "FILE", requires = "context")]
    pub kubeconfig: Option<PathBuf>,
    /// What the file is for
    #[arg(long = "for", value_enum, default_value_t)]
    pub form: Form,
    /// The owner mark on every entry. Default: the context's name, with a random ending
    #[arg(long, value_name = "ID")]
    pub instance: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Form {
    /// A config for this command, rollcall.yaml
    #[default]
    Cli,
    /// The chart's values, rollcall-values.yaml
    Helm,
    /// A call of the AWS module, rollcall.tf
    Terraform,
}

#[derive(Args)]
pub(crate) struct Sync {
    /// A name, or SOURCE/KEY
    pub cluster: Option<String>,
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// With a queue, stay until nothing is left to change
    #[arg(long, conflicts_with = "dry_run")]
    pub wait: bool,
    /// The longest wait
    #[arg(long, default_value = "10m", requires = "wait")]
    pub timeout: rollcall_core::Duration,
}

#[derive(Args)]
pub(crate) struct History {
    /// A name, or SOURCE/KEY, also of a cluster that is gone. Default: every cluster
    pub cluster: Option<String>,
    /// How far back to look, such as 12h or 7d. Default: all that is kept
    #[arg(long, allow_hyphen_values = true)]
    pub since: Option<rollcall_core::Duration>,
}

#[derive(Args, Default)]
pub(crate) struct Status {
    /// A name, or SOURCE/KEY
    pub cluster: Option<String>,
    /// Only clusters that fail, wait or are missing
    #[arg(long)]
    pub problems: bool,
    /// Only clusters with a credential that ends within this time, such as 30d, and is not renewed
    #[arg(long, value_name = "DURATION")]
    pub expiring: Option<rollcall_core::Duration>,
    /// Only clusters whose labels match, such as env=prod
    #[arg(short = 'l', long)]
    pub selector: Option<rollcall_core::Selector>,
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

#[derive(Args)]
pub(crate) struct Listen {
    /// Serve /metrics, /healthz, /readyz and, for serve, the webhooks. Default: 127.0.0.1:8080 if there are webhooks
    #[arg(long, env = "ROLLCALL_LISTEN", value_name = "IP:PORT")]
    pub listen: Option<std::net::SocketAddr>,
}

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    pub listen: Listen,
    /// Serve the fleet page, on a port of its own. It has no login
    #[arg(long, value_name = "IP:PORT")]
    pub ui_listen: Option<std::net::SocketAddr>,
    /// A name by which people reach that page, beside localhost; may be repeated
    #[arg(long, value_name = "NAME", requires = "ui_listen", value_parser = url::Host::parse)]
    pub ui_host: Vec<url::Host>,
}

#[derive(Args)]
pub(crate) struct Blueprints {
    /// Make one pass and exit
    #[arg(long)]
    pub once: bool,
    /// Print what one pass would change, with old and new values; changes nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "IP:PORT", conflicts_with_all = ["once", "dry_run"])]
    pub listen: Option<std::net::SocketAddr>,
}

#[derive(Args)]
pub(crate) struct Rotate {
    /// A name, or SOURCE/KEY. Default: every cluster
    pub cluster: Option<String>,
    #[command(flatten)]
    pub confirmation: Confirmation,
}

// The flags of every command that is hard to undo. A doc comment here would become help text.
#[derive(Args)]
pub(crate) struct Confirmation {
    /// Show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub(crate) struct OneCluster {
    /// A name, or SOURCE/KEY
    pub cluster: String,
    #[command(flatten)]
    pub confirmation: Confirmation,
}

#[derive(Args)]
pub(crate) struct Release {
    /// A name, or SOURCE/KEY
    #[arg(required_unless_present = "all")]
    pub cluster: Option<String>,
    /// Every cluster, also those of a source that has left the config
    #[arg(long, conflicts_with = "cluster")]
    pub all: bool,
    #[command(flatten)]
    pub confirmation: Confirmation,
}

#[derive(Args)]
pub(crate) struct Rename {
    /// A name, or SOURCE/KEY. Default: every cluster
    pub cluster: Option<String>,
    #[command(flatten)]
    pub confirmation: Confirmation,
}

#[derive(Args)]
pub(crate) struct Adopt {
    /// A name, or SOURCE/KEY. Default: every cluster
    pub cluster: Option<String>,
    /// Whose entries to take over
    #[arg(long, value_enum)]
    pub from: Predecessor,
    #[command(flatten)]
    pub confirmation: Confirmation,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Predecessor {
    Capi2argo,
    Any,
}

#[derive(Subcommand)]
pub(crate) enum Dlq {
    /// Show the dead letters and why they are there
    List,
    /// Send the readable ones to their queues again
    Redrive(Redrive),
}

#[derive(Args)]
pub(crate) struct Redrive {
    /// Also delete those that cannot be read
    #[arg(long)]
    pub discard_unreadable: bool,
    #[command(flatten)]
    pub confirmation: Confirmation,
}
