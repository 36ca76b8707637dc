//! `rollcall forward`: how soon a change arrives, and what a large fleet costs it.

use std::time::{Duration, Instant};

use futures::StreamExt;
use rollcall_clients::kubernetes::{Object, Resource, WatchEvent};
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::Workload;
use serde_json::json;

use crate::harness::{Harness, deliver};
use crate::row::{Row, percentiles};

const SAMPLES: usize = 300;
const IDLE: Duration = Duration::from_millis(50);

pub(crate) async fn latency() -> Vec<Row> {
    let harness = Harness::direct(Management::v1beta2().await).await;
    let pipeline = &harness.pipeline;
    let fleet = &harness.pipeline.management;
    let _forwarder = pipeline.spawn(&["forward"]);
    let function = harness.reconcile().await;
    let trigger = async {
        loop {
            deliver(&function, harness.receive().await).await;
        }
    };
    let measure = async {
        // What Argo CD itself watches.
        let secrets = Resource::SECRET.collection(Some(&pipeline.argocd));
        let selector = "argocd.argoproj.io/secret-type=cluster";
        let version = pipeline
            .hub
            .kube
            .list(&secrets, selector, drop)
            .await
            .unwrap();
        let mut entries = pipeline
            .hub
            .kube
            .watch(&secrets, selector, &version)
            .await
            .unwrap();
        let mut times = Vec::new();
        for name in (0..=SAMPLES).map(|index| format!("c{index}")) {
            fleet.declare(&name, json!({})).await;
            fleet
                .set_kubeconfig(&name, &Workload::with_certificate().kubeconfig())
                .await;
            tokio::time::sleep(IDLE).await;
            let start = Instant::now();
            fleet.set_condition(&name, "ControlPlaneInitialized").await;
            let entry = loop {
                if let WatchEvent::Changed(entry) = entries.next().await.unwrap().unwrap() {
                    break entry;
                }
            };
            times.push(start.elapsed());
            assert_eq!(entry.secret_text("name"), Some(name));
        }
        // The first waited for the processes to start.
        times.split_off(1)
    };
    let times = tokio::select! { times = measure => times, never = trigger => never };
    vec![Row::new(
        "Cluster ready to Argo CD entry, idle",
        percentiles(&times),
    )]
}

/// `names` are all the ready clusters of the fleet.
pub(crate) async fn memory(fleet: &Management, names: &[String]) -> Row {
    let harness = Harness::direct(fleet.clone()).await;
    let forwarder = harness.pipeline.spawn(&["forward"]);
    let mut listed = 0;
    while listed < names.len() {
        listed += harness.receive().await.len();
    }
    // A change of phase matters to no target, so it should cause no message.
    let noise = |name| fleet.set_status(name, json!({"phase": "Provisioned"}));
    futures::stream::iter(names)
        .for_each_concurrent(16, |name| noise(name))
        .await;
    // A watch is in order, so this change's message comes after any for the noise.
    fleet.label(&names[0], json!({"last": "yes"})).await;
    let last = format!("mgmt/{}", fleet.key(&names[0]));
    let mut later = Vec::new();
    while later.last() != Some(&last) {
        later.extend(
            harness
                .receive()
                .await
                .iter()
                .map(|message| message.text("/attributes/MessageGroupId").to_owned()),
        );
    }
    let memory = forwarder.peak_memory();
    let extra = listed - names.len() + later.len() - 1;
    Row::new(
        "forwarder with 10,000 Clusters",
        format!("{memory:.1} MiB; {extra} messages for 10,000 status changes"),
    )
}
