//! Batches of 10 new clusters and 5 targets, with 20 ms added to every call.

use std::time::{Duration, Instant};

use rollcall_tests::capi::Management;
use rollcall_tests::proxy::{Fault, Proxy};

use crate::harness::Harness;
use crate::row::{Row, percentile};

const TARGETS: [&str; 5] = ["argocd", "fleet", "flux", "karpor", "kubevela"];
const DELAY: Duration = Duration::from_millis(20);
/// The longest run of calls that each need the one before: source and record; the source's
/// identity; entry; Karpor's listing; a search of the store; the new record; a second search; the
/// new entry; its read-back; the Event. Fleet's is as long, with a Secret in place of the listings.
const CHAIN: u32 = 10;
const BATCHES: usize = 15;

pub(crate) async fn with_delay() -> Vec<Row> {
    let mut harness = Harness::direct(Management::v1beta2().await).await.counted();
    let platforms = harness.pipeline.aim_at(&TARGETS).await;
    let pipeline = &harness.pipeline;
    let target_proxies: Vec<_> = platforms
        .iter()
        .filter_map(|platform| platform.proxy())
        .collect();
    let proxies: Vec<&Proxy> = target_proxies
        .iter()
        .map(|proxy| &**proxy)
        .chain([&pipeline.to_management, &pipeline.to_secrets])
        .collect();
    for proxy in &proxies {
        proxy.inject(|_| Some(Fault::Delay(DELAY)));
    }
    let names = pipeline.management.create_many(10 * (1 + BATCHES)).await;
    let function = harness.reconcile().await;
    let mut batches = Vec::new();
    let mut chains = Vec::new();
    for batch in names.chunks(10) {
        let start = Instant::now();
        pipeline.invoke(&function, batch).await;
        batches.push(start.elapsed());
        // The services' own time counts: 50 calls at once queue up in an API server that shares our
        // cores.
        let calls: Vec<Duration> = proxies
            .iter()
            .flat_map(|proxy| proxy.take_times())
            .collect();
        chains.push(calls.iter().sum::<Duration>() / calls.len() as u32 * CHAIN);
    }
    for platform in &platforms {
        assert_eq!(platform.held().await.len(), names.len());
    }
    let batch = percentile(&batches[1..], 50);
    let chain = percentile(&chains[1..], 50);
    let measured = format!(
        "{batch:.0} ms; a chain of {CHAIN} calls takes {chain:.0} ms ({:.2}x)",
        batch / chain
    );
    vec![Row::new(
        "10 new clusters, 5 targets, 20 ms added to every call",
        measured,
    )]
}
