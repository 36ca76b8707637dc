//! An organization of 50 accounts, with 1,000 EKS clusters in 4 regions.

use std::time::Instant;

use rollcall_tests::Function;
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::Workload;
use rollcall_tests::standins::eks::{Aws, ROLE, point_at};
use serde_json::json;

use crate::harness::Harness;
use crate::row::Row;

const ACCOUNTS: usize = 50;
const REGIONS: [&str; 4] = ["eu-north-1", "eu-west-1", "us-east-1", "us-west-2"];
const CLUSTERS: usize = 1000;
/// One region of one account has EKS's default quota of clusters, since that is where a rate binds.
const CROWDED: usize = 100;

pub(crate) async fn organization() -> Vec<Row> {
    let aws = Aws::start().await;
    for number in 0..CLUSTERS {
        let place = if number < CROWDED {
            0
        } else {
            1 + number % (ACCOUNTS * REGIONS.len() - 1)
        };
        let account = 100_000_000_000 + place / REGIONS.len();
        let key = format!("{account}/{}/c{number}", REGIONS[place % REGIONS.len()]);
        aws.add(&key, &Workload::default(), json!({"argocd": "true"}));
    }
    let server = aws.with_tls().await;
    let mut harness = Harness::direct(Management::v1beta2().await).await;
    let install = &mut harness.pipeline.install;
    point_at(install, &server.url);
    let roots = install.read("roots.pem").unwrap() + &server.ca;
    install.write("roots.pem", &roots);
    install.config["sources"] = json!({"aws": {
        "type": "eks",
        "regions": REGIONS,
        "tags": {"argocd": "true"},
        "organization": true,
        "role": ROLE,
        "allowLoopback": true,
    }});

    let sweep = Function::start(&harness.pipeline, "rollcall-sweep").await;
    assert_eq!(sweep.invoke(json!({})).await.unwrap()["events"], CLUSTERS);
    harness.drain(&[harness.reconcile().await]).await;
    assert_eq!(harness.pipeline.entries().await.len(), CLUSTERS);

    aws.state().eks_calls = 0;
    aws.state().throttled = 0;
    let start = Instant::now();
    let sweep = Function::start(&harness.pipeline, "rollcall-sweep").await;
    let report = sweep.invoke(json!({})).await.unwrap();
    let time = start.elapsed();
    assert_eq!(
        (&report["events"], &report["problems"]),
        (&json!(0), &json!([]))
    );
    let memory = sweep.process.peak_memory();
    let state = aws.state();
    let (calls, throttled) = (state.eks_calls, state.throttled);
    vec![
        Row::new(
            "an unchanged sweep of 1,000 EKS clusters in 50 accounts and 4 regions",
            format!("{calls} calls to EKS in {time:.1?}, {throttled} throttled"),
        ),
        Row::new("its peak memory", format!("{memory:.1} MiB")),
    ]
}
