//! One test binary, since each further one would link the AWS SDK again.
//! The ignored tests need the stack or the built programs, which `make test` provides.
#![allow(clippy::unwrap_used)]
// Tests look at the servers through the plain JSON client, so that they share no types with rollcall.
#![allow(deprecated)]

mod absence;
mod accounts;
mod adapters;
mod adoption;
mod argocd;
mod blueprints;
mod brake;
mod calls;
mod capi;
mod cargo_lambda;
mod chart;
mod chart_options;
mod clouds;
mod cluster_events;
mod cluster_import;
mod conformance;
mod copied_marks;
mod crash;
mod drafts;
mod eks;
mod eks_source;
mod facts;
mod formats;
mod forward;
mod function;
mod growth;
mod history;
mod init;
mod inputs;
mod isolation;
mod kkp;
mod leader_election;
mod leaks;
mod limits;
mod listed_sweep;
mod liveness;
mod lookups;
mod lost_steps;
mod moves;
mod names;
mod neighbours;
mod notify;
mod operator;
mod outputs;
mod outside_text;
mod page;
mod panics;
mod platforms;
mod probe;
mod processes;
mod provider;
mod provider_kkp;
mod provisioner;
mod provisioner_guard;
mod rancher;
mod removal;
mod rest_targets;
mod roles;
mod secrets;
mod secrets_manager;
mod service_account;
mod shared_platform;
mod short_lived_tokens;
mod sign_in;
mod source_conformance;
mod standby;
mod stores;
mod sweep;
mod target_replies;
mod terraform_cloud;
mod token_life;
mod tutorial;
mod upstream;
mod verify;
mod webhook;
mod worker;

use rollcall_app::Report;

/// The reason codes in a report.
fn reasons(report: &Report) -> Vec<&'static str> {
    let of_clusters = report
        .clusters
        .iter()
        .flat_map(|cluster| cluster.all_problems())
        .map(|(_, problem)| problem);
    of_clusters
        .chain(report.problems.iter().map(|found| &found.problem))
        .map(|problem| problem.reason.code())
        .collect()
}
