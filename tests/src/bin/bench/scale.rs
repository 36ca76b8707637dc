//! A fleet of 10,000 beside one of 1,000, through `rollcall-sweep` and `rollcall-reconcile`.

use std::time::{Duration, Instant};

use rollcall_tests::Function;
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::Workload;
use serde_json::json;

use crate::harness::Harness;
use crate::row::{Row, percentile};
use crate::{bare, forwarder};

/// Each takes batches of 10.
const FUNCTIONS: usize = 2;
const SAMPLES: usize = 21;

struct Figures {
    first_sync: FirstSync,
    newcomer_cold: Duration,
    newcomer_warm: f64,
    sweep: Duration,
    sweep_memory: f64,
    calls: usize,
    writes: usize,
}

struct FirstSync {
    time: Duration,
    /// For each cluster, in ms.
    cpu: f64,
    /// Of one reconcile function, in MiB.
    memory: f64,
}

struct SweepRun {
    /// The time until the events were queued.
    queued: Duration,
    /// The time until they were handled.
    handled: Duration,
    sweep: Function,
    functions: Vec<Function>,
}

async fn sweep(harness: &Harness, events: usize) -> SweepRun {
    let start = Instant::now();
    let sweep = Function::start(&harness.pipeline, "rollcall-sweep").await;
    assert_eq!(sweep.invoke(json!({})).await.unwrap()["events"], events);
    let queued = start.elapsed();
    let functions = futures::future::join_all([(); FUNCTIONS].map(|()| harness.reconcile())).await;
    harness.drain(&functions).await;
    SweepRun {
        queued,
        handled: start.elapsed(),
        sweep,
        functions,
    }
}

/// Times the registration of further clusters, one by one. The first meets a process that has just
/// started.
async fn newcomers(harness: &Harness) -> Vec<Duration> {
    let fleet = &harness.pipeline.management;
    let function = harness.reconcile().await;
    let mut times = Vec::new();
    for name in (0..=SAMPLES).map(|index| format!("new{index}")) {
        fleet
            .create(&name, &Workload::with_certificate(), json!({}))
            .await;
        let start = Instant::now();
        harness
            .pipeline
            .invoke(&function, std::slice::from_ref(&name))
            .await;
        times.push(start.elapsed());
    }
    times
}

async fn first_sync(harness: &Harness, clusters: usize) -> FirstSync {
    let SweepRun {
        handled, functions, ..
    } = sweep(harness, clusters).await;
    assert_eq!(harness.pipeline.entries().await.len(), clusters);
    let cpu: Duration = functions
        .iter()
        .map(|function| function.process.cpu_time())
        .sum();
    FirstSync {
        time: handled,
        cpu: cpu.as_secs_f64() * 1000.0 / clusters as f64,
        memory: functions[0].process.peak_memory(),
    }
}

async fn measure(fleet: &Management, clusters: usize) -> Figures {
    let harness = Harness::direct(fleet.clone()).await;
    let first_sync = first_sync(&harness, clusters).await;
    let newcomers = newcomers(&harness).await;

    let harness = harness.counted();
    let again = sweep(&harness, 0).await;
    let calls = harness.pipeline.take_calls();
    Figures {
        first_sync,
        newcomer_cold: newcomers[0],
        newcomer_warm: percentile(&newcomers[1..], 50),
        sweep: again.queued,
        sweep_memory: again.sweep.process.peak_memory(),
        calls: calls.len(),
        writes: calls
            .iter()
            .filter(|call| call.is_write() && call.action() != "SendMessageBatch")
            .count(),
    }
}

pub(crate) async fn ten_thousand() -> Vec<Row> {
    let (fleet, before, after) = tokio::join!(
        Management::v1beta2(),
        Management::v1beta2(),
        Management::v1beta2()
    );
    let (names, ..) = tokio::join!(
        fleet.create_many(10_000),
        before.create_many(1000),
        after.create_many(1000)
    );
    let forwarder = forwarder::memory(&fleet, &names).await;
    // A small fleet on each side of the large one, since the servers fill up and the machine's
    // speed drifts.
    let mut small = measure(&before, 1000).await;
    let large = measure(&fleet, names.len()).await;
    let first = &mut small.first_sync;
    let second = first_sync(&Harness::direct(after).await, 1000).await;
    first.time = (first.time + second.time) / 2;
    first.cpu = first.cpu.midpoint(second.cpu);
    let bare_rate = 1.0
        / bare::replay(&fleet, &names, FUNCTIONS * 10)
            .await
            .as_secs_f64();

    let growth = large
        .first_sync
        .time
        .div_duration_f64(small.first_sync.time);
    let rate = 10_000.0 / large.first_sync.time.as_secs_f64();
    let compared = |of: fn(&Figures) -> String| format!("{}; 1,000: {}", of(&large), of(&small));
    vec![
        Row::new(
            "first sync of 10,000 clusters",
            format!(
                "{} ({growth:.1}x)",
                compared(|figures| format!("{:.1?}", figures.first_sync.time))
            ),
        ),
        Row::new(
            "its rate",
            format!(
                "{rate:.0} a second; bare {bare_rate:.0} ({:.2}x)",
                rate / bare_rate
            ),
        ),
        Row::new(
            "its CPU per cluster, and peak memory",
            compared(|figures| {
                format!(
                    "{:.2} ms, {:.1} MiB",
                    figures.first_sync.cpu, figures.first_sync.memory
                )
            }),
        ),
        Row::new(
            "one new cluster beside 10,000, warm",
            compared(|figures| format!("{:.1} ms", figures.newcomer_warm)),
        ),
        Row::new(
            "the same, as a process's first",
            compared(|figures| format!("{:.0?}", figures.newcomer_cold)),
        ),
        Row::new(
            "sweep of 10,000 unchanged clusters",
            compared(|figures| format!("{} calls, {} writes", figures.calls, figures.writes)),
        ),
        Row::new(
            "`rollcall-sweep`'s part in it",
            compared(|figures| format!("{:.1?}, {:.0} MiB", figures.sweep, figures.sweep_memory)),
        ),
        forwarder,
    ]
}
