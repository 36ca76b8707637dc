//! The config, the wiring that follows from it, and the handlers that the functions and the CLI
//! share.

pub mod actor;
mod app;
mod blueprints;
mod brake;
mod cloudtrail;
mod compat;
pub mod config;
pub mod daemon;
mod doctor;
mod history;
pub mod lambda;
mod listener;
mod local;
pub mod logging;
mod notify;
mod payload;
mod purge;
mod ranked_queues;
mod rekey;
mod report;
mod saved;
mod setup;
mod telemetry;
mod webhook;

pub use app::App;
// For the command's fleet page. It is no part of the interface, which would tie that to axum's version.
#[doc(hidden)]
pub use listener::serve as serve_http;
pub use local::LocalRun;
pub use notify::Notifier;
pub use rekey::FormerKeys;
pub use report::Report;
pub use rollcall_aws::SqsQueue;
pub use saved::Saved;
pub use setup::Setup;
