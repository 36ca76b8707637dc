//! What it costs to refuse what is too large, and the calls that Terraform Cloud's rate limit sees.

use std::time::Instant;

use http::StatusCode;
use rollcall_tests::organization::Organization;
use rollcall_tests::oversized::{Scene, batch_naming, endless, listing_of, unfinished_bodies};
use rollcall_tests::proxy::client;
use rollcall_tests::{Process, until};

use crate::row::Row;

pub(crate) async fn refusals() -> Vec<Row> {
    let workloads = Scene::default().with_workloads(20, endless(StatusCode::OK));
    let listing = Scene::default().with_service("argocd-api", listing_of("{}"));
    let anchors = Scene::default().with_nested_anchors();
    vec![
        in_first_sweep("20 clusters' endless replies", workloads.await, 20).await,
        in_first_sweep("a listing of 7 million items", listing.await, 1).await,
        in_first_sweep("a kubeconfig of nested anchors", anchors, 1).await,
        unfinished_notifications().await,
        crowded_event().await,
        throttled_calls().await,
        deleted_workspaces().await,
    ]
}

fn refusal(what: &str, process: &Process, start: Instant) -> Row {
    let time = start.elapsed();
    let memory = process.peak_memory();
    let measured = format!("{memory:.1} MiB, after {time:.1?}");
    Row::new(format!("refusing {what}"), measured)
}

/// From the start of `serve` until it has logged this many refusals.
async fn in_first_sweep(what: &str, scene: Scene, refusal_count: usize) -> Row {
    let start = Instant::now();
    let (serve, _) = scene.serve().await;
    until(what, async || {
        let log = serve.log();
        let is_refusal = |line: &&str| line.contains("too large") || line.contains("too-large");
        log.lines().filter(is_refusal).count() >= refusal_count && scene.is_healthy_registered()
    })
    .await;
    refusal(what, &serve, start)
}

/// From the first connection until the health check has passed after the last.
async fn unfinished_notifications() -> Row {
    let scene = Scene::default();
    let (serve, address) = scene.serve().await;
    let start = Instant::now();
    let _connections = unfinished_bodies(address, 1200).await;
    let health = client("").get(format!("http://{address}/healthz")).send();
    assert_eq!(health.await.unwrap().status(), 200);
    refusal("1,200 unfinished notifications", &serve, start)
}

async fn crowded_event() -> Row {
    let scene = Scene::default();
    let function = scene.function().await;
    let batch = batch_naming(90_000);
    let start = Instant::now();
    function.invoke(batch).await.unwrap();
    assert!(function.process.log().contains("event-unreadable"));
    refusal("an event with 90,000 clusters", &function.process, start)
}

async fn throttled_calls() -> Row {
    let mut organization = Organization::new(50, 0).await;
    organization.install.config["concurrency"] = 20.into();
    let start = Instant::now();
    let calls = organization.sync().await;
    let time = start.elapsed();
    let throttled = organization.cloud.state().throttled_count;
    let figure = "Terraform Cloud's replies of 429, at a concurrency of 20";
    let measured = format!("{throttled} of {calls} calls, in {time:.1?}");
    Row::new(figure, measured)
}

async fn deleted_workspaces() -> Row {
    let few = Organization::calls_after_deleting(10).await;
    let many = Organization::calls_after_deleting(100).await;
    let ratio = many as f64 / few as f64;
    let figure = "calls for 100 deleted workspaces of 600";
    let measured = format!("{many}; 10 of 60: {few} ({ratio:.1}x)");
    Row::new(figure, measured)
}
