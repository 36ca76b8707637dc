//! `rollcall-reconcile` with one target of every type.

use rollcall_tests::binary;
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::Workload;
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::rancher::Objects;
use rollcall_tests::targets::KINDS;
use serde_json::json;

use crate::harness::Harness;
use crate::row::Row;

const CLUSTERS: usize = 50;

pub(crate) async fn every_target() -> Vec<Row> {
    let mut harness = Harness::direct(Management::v1beta2().await).await;
    let platforms = harness.pipeline.aim_at(&KINDS).await;
    let mut clusters = Vec::new();
    let names: Vec<String> = (0..CLUSTERS).map(|index| format!("c{index}")).collect();
    for name in &names {
        // Rancher's agent is installed into each, so each must answer.
        let cluster = StandIn::<Objects>::start().await;
        let server = &cluster.proxy.server;
        let workload = Workload {
            server: server.url.clone(),
            ca: server.ca.clone(),
            ..Workload::default()
        };
        harness
            .pipeline
            .management
            .create(name, &workload, json!({}))
            .await;
        clusters.push(cluster);
    }
    let functions = [harness.reconcile().await];
    let function = &functions[0];
    harness.pipeline.invoke(function, &names).await;
    // A target that answers late is put off to a further message.
    harness.drain(&functions).await;
    for (kind, platform) in KINDS.iter().zip(&platforms) {
        assert_eq!(platform.held().await.len(), CLUSTERS, "{kind}");
    }
    let memory = function.process.peak_memory();
    let size = binary("rollcall-reconcile").metadata().unwrap().len();
    vec![
        Row::new("peak memory with every target", format!("{memory:.1} MiB")),
        Row::new(
            "size of `rollcall-reconcile`",
            format!("{:.1} MiB", size as f64 / f64::from(1 << 20)),
        ),
    ]
}
