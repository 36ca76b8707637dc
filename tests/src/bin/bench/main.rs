//! `make bench`: the programs as they are shipped, on the local stack. Prints one table.
#![allow(clippy::unwrap_used)]
// Tests look at the servers through the plain JSON client, so that they share no types with rollcall.
#![allow(deprecated)]

mod bare;
mod baseline;
mod batch;
mod blueprints;
mod eks;
mod forwarder;
mod growth;
mod harness;
mod instant_aws;
mod isolation;
mod limits;
mod memory;
mod page;
mod provider;
mod provisioner;
mod row;
mod scale;
mod serve;
mod verify;
mod webhook;

use std::process::ExitCode;

use futures::FutureExt;
use row::Row;

#[tokio::main]
async fn main() -> ExitCode {
    let all = [
        ("baseline", baseline::side_by_side().boxed_local()),
        ("memory", memory::every_target().boxed_local()),
        ("batch", batch::with_delay().boxed_local()),
        ("latency", forwarder::latency().boxed_local()),
        ("webhook", webhook::latency().boxed_local()),
        ("isolation", isolation::bad_neighbours().boxed_local()),
        ("serve", serve::five_hundred().boxed_local()),
        ("limits", limits::refusals().boxed_local()),
        ("provider", provider::hundred().boxed_local()),
        ("capi-provider", provisioner::two_hundred().boxed_local()),
        ("blueprints", blueprints::two_hundred().boxed_local()),
        ("growth", growth::ten_times().boxed_local()),
        ("verify", verify::thousand().boxed_local()),
        ("eks", eks::organization().boxed_local()),
        ("page", page::five_thousand().boxed_local()),
        // Last, since 10,000 clusters slow the API servers for all that follows.
        ("scale", scale::ten_thousand().boxed_local()),
    ];
    let only: Vec<String> = std::env::args().skip(1).collect();
    let names = all.each_ref().map(|(name, _)| *name);
    if let Some(unknown) = only.iter().find(|wanted| !names.contains(&wanted.as_str())) {
        eprintln!(
            "there is no benchmark `{unknown}`; there are: {}",
            names.join(", ")
        );
        return ExitCode::from(2);
    }
    println!("{}", Row::HEADER);
    for (name, benchmark) in all {
        if only.is_empty() || only.iter().any(|wanted| wanted == name) {
            for row in benchmark.await {
                println!("{row}");
            }
        }
    }
    ExitCode::SUCCESS
}
