//! `make bench`: release builds on the local stack. Prints one table.
#![allow(clippy::unwrap_used)]

mod function;
mod isolation;
mod provider;
mod provisioner;
mod sweep;
mod webhook;

use std::time::Duration;

/// A figure's name, and what was measured.
type Row = (String, String);

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0;
    format!("p50 {:.1} ms, p99 {:.1} ms", at(50), at(99))
}

#[tokio::main]
async fn main() {
    let only: Vec<String> = std::env::args().skip(1).collect();
    let run = async |name: &str, rows: std::pin::Pin<Box<dyn Future<Output = Vec<Row>>>>| {
        if only.is_empty() || only.iter().any(|it| it == name) {
            rows.await.iter().for_each(|(figure, value)| println!("| {figure} | {value} |"));
        }
    };
    println!("| Figure | Measured |\n|---|---|");
    run("memory", Box::pin(function::memory())).await;
    run("webhook", Box::pin(webhook::latency())).await;
    run("isolation", Box::pin(isolation::hanging_target())).await;
    run("sweep", Box::pin(sweep::ten_thousand())).await;
    run("provider", Box::pin(provider::hundred())).await;
    run("capi-provider", Box::pin(provisioner::two_hundred())).await;
}
