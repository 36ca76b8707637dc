//! `rollcall serve` as the chart runs it, with the `kubernetes` store: its calls, and how soon it acts.

use std::time::{Duration, Instant};

use futures::StreamExt;
use rollcall_clients::kubernetes::{Object, Resource, WatchEvent};
use rollcall_tests::credentials::{Workload, base64};
use rollcall_tests::{Pipeline, Process, until};
use serde_json::json;

use crate::row::{Row, percentile};

const CLUSTERS: usize = 500;
const SAMPLES: usize = 60;
const IDLE: Duration = Duration::from_millis(50);
/// Long enough for any work that a start has caused to show.
const SETTLING: Duration = Duration::from_secs(2);

async fn start(pipeline: &Pipeline) -> Process {
    let serve = pipeline.spawn(&["serve"]);
    until("the first sweep", async || serve.log().contains("swept")).await;
    tokio::time::sleep(SETTLING).await;
    serve
}

/// Leaves out the Lease's renewals, which follow the time and not the work.
fn take_count(pipeline: &Pipeline) -> usize {
    let calls = pipeline.take_calls().into_iter();
    calls.filter(|call| !call.path.contains("/leases")).count()
}

async fn counts(pipeline: &Pipeline) -> Vec<Row> {
    let serve = start(pipeline).await;
    take_count(pipeline);
    pipeline.management.create_many(CLUSTERS).await;
    let is_done = async || serve.log().matches("\"argocd\"").count() >= CLUSTERS;
    until("every entry", is_done).await;
    tokio::time::sleep(SETTLING).await;
    assert_eq!(pipeline.entries().await.len(), CLUSTERS);
    let per_cluster = take_count(pipeline) as f64 / CLUSTERS as f64;
    let memory = serve.peak_memory();
    serve.terminate().await;

    take_count(pipeline);
    let serve = start(pipeline).await;
    let restart = pipeline.take_calls().len();
    serve.terminate().await;

    take_count(pipeline);
    pipeline.run(&["sync"]).await.expect(0);
    let sweep = take_count(pipeline);
    vec![
        Row::new(
            "`serve`: calls for each of 500 new clusters",
            format!("{per_cluster:.1}"),
        ),
        Row::new("its peak memory", format!("{memory:.1} MiB")),
        Row::new("calls at a restart", restart.to_string()),
        Row::new("calls for an unchanged sweep", sweep.to_string()),
    ]
}

/// From a cluster's readiness to its entry, from that entry's deletion to the next, and one bare create.
async fn latencies(pipeline: &Pipeline) -> [Vec<Duration>; 3] {
    let (fleet, hub) = (&pipeline.management, &pipeline.hub);
    let argocd = Some(&*pipeline.argocd);
    let _serve = start(pipeline).await;
    let secrets = Resource::SECRET.collection(argocd);
    let selector = "argocd.argoproj.io/secret-type=cluster";
    let version = hub.kube.list(&secrets, selector, drop).await.unwrap();
    let mut changes = hub.kube.watch(&secrets, selector, &version).await.unwrap();
    let mut next_entry = async |name: &str| loop {
        if let WatchEvent::Changed(entry) = changes.next().await.unwrap().unwrap() {
            break assert_eq!(entry.secret_text("name").as_deref(), Some(name));
        }
    };
    let [mut ready, mut repaired, mut bare] = [const { Vec::new() }; 3];
    for name in (0..SAMPLES).map(|index| format!("timed{index}")) {
        let kubeconfig = Workload::with_certificate().kubeconfig();
        fleet.declare(&name, json!({})).await;
        fleet.set_kubeconfig(&name, &kubeconfig).await;
        tokio::time::sleep(IDLE).await;
        fleet.set_condition(&name, "ControlPlaneInitialized").await;
        let began = Instant::now();
        next_entry(&name).await;
        ready.push(began.elapsed());

        tokio::time::sleep(IDLE).await;
        let body = json!({"data": {"value": base64(&kubeconfig)}});
        let secret = Resource::SECRET.object(argocd, &name, body);
        let began = Instant::now();
        hub.kube.create(&secrets, &secret).await.unwrap();
        bare.push(began.elapsed());

        hub.delete(Resource::SECRET, argocd, &format!("rollcall-{name}"))
            .await;
        let began = Instant::now();
        next_entry(&name).await;
        repaired.push(began.elapsed());
    }
    [ready, repaired, bare]
}

pub(crate) async fn five_hundred() -> Vec<Row> {
    let mut pipeline = Pipeline::new().await.in_kubernetes().await;
    pipeline.env.insert("ROLLCALL_LOG", "info".into());
    let mut rows = counts(&pipeline).await;

    // Without the proxies, which count calls and take time.
    let [source, hub] = [&pipeline.management.api, &pipeline.hub]
        .map(|api| pipeline.secret(&api.admin.kubeconfig()));
    pipeline.config["sources"]["mgmt"]["kubeconfig"] = source;
    pipeline.config["targets"]["argocd"]["kubeconfig"] = hub.clone();
    pipeline.config["store"]["kubeconfig"] = hub;
    let [ready, repaired, bare] = latencies(&pipeline).await;
    let (ready, bare) = (percentile(&ready, 50), percentile(&bare, 50));
    let slowest_repair = percentile(&repaired, 100);
    rows.extend([
        Row::new(
            "ready to entry, p50",
            format!(
                "{ready:.1} ms; a bare create {bare:.1} ms ({:.1}x)",
                ready / bare
            ),
        ),
        Row::new(
            "a deleted entry is back",
            format!(
                "p50 {:.1} ms, at most {slowest_repair:.1} ms",
                percentile(&repaired, 50)
            ),
        ),
    ]);
    rows
}
