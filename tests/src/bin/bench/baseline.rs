//! `rollcall-reconcile` beside the Python function in `tools/baseline`, on the same clusters.

use std::path::PathBuf;
use std::time::Instant;

use rollcall_tests::capi::Management;
use rollcall_tests::{Function, repository};

use crate::harness::Harness;
use crate::row::{Row, percentile};

const STARTS: usize = 15;
const WARM_UP: usize = 20;
const WARM: usize = 500;

/// Times are in milliseconds, and memory in MiB.
struct Figures {
    start: f64,
    cpu_new: f64,
    cpu_unchanged: f64,
    memory: f64,
}

async fn python(harness: &Harness) -> Function {
    let path = std::env::var_os("PATH").unwrap();
    let folder: Option<PathBuf> =
        std::env::split_paths(&path).find(|folder| folder.ends_with("baseline/bin"));
    let python = folder
        .expect("the baseline is not installed: run `make bench`")
        .join("python");
    let mut command = harness
        .pipeline
        .command(python, &["-m", "awslambdaric", "baseline.handler"]);
    command.env("PYTHONPATH", repository().join("tools/baseline"));
    Function::of(&harness.pipeline, command).await
}

async fn measure(
    fleet: &Management,
    names: &[String],
    start: impl AsyncFn(&Harness) -> Function,
) -> Figures {
    let harness = Harness::direct(fleet.clone()).await;
    let (first, rest) = names.split_at(STARTS);
    let pipeline = &harness.pipeline;
    let mut starts = Vec::new();
    for name in first.chunks(1) {
        let began = Instant::now();
        let function = start(&harness).await;
        pipeline.invoke(&function, name).await;
        starts.push(began.elapsed());
    }
    let function = start(&harness).await;
    let (warm_up, warm) = rest.split_at(WARM_UP);
    pipeline.invoke(&function, warm_up).await;
    let cpu_per_cluster = async || {
        let before = function.process.cpu_time();
        pipeline.invoke(&function, warm).await;
        (function.process.cpu_time() - before).as_secs_f64() * 1000.0 / WARM as f64
    };
    let cpu_new = cpu_per_cluster().await;
    let cpu_unchanged = cpu_per_cluster().await;
    assert_eq!(pipeline.entries().await.len(), names.len());
    Figures {
        start: percentile(&starts, 50),
        cpu_new,
        cpu_unchanged,
        memory: function.process.peak_memory(),
    }
}

pub(crate) async fn side_by_side() -> Vec<Row> {
    let fleet = Management::v1beta2().await;
    let names = fleet.create_many(STARTS + WARM_UP + WARM).await;
    let ours = measure(&fleet, &names, Harness::reconcile).await;
    let theirs = measure(&fleet, &names, python).await;
    let row = |figure: &str, unit: &str, of: fn(&Figures) -> f64| {
        let ours = of(&ours);
        let theirs = of(&theirs);
        let digits = if theirs < 50.0 { 2 } else { 1 };
        let measured = format!(
            "{ours:.digits$} {unit}; Python {theirs:.digits$} {unit} ({:.1}x)",
            theirs / ours
        );
        Row::new(figure, measured)
    };
    vec![
        row(
            "process start to first cluster registered",
            "ms",
            |figures| figures.start,
        ),
        row("CPU per new cluster, warm", "ms", |figures| figures.cpu_new),
        row("CPU per unchanged cluster, warm", "ms", |figures| {
            figures.cpu_unchanged
        }),
        row("peak memory", "MiB", |figures| figures.memory),
    ]
}
