//! `rollcall-reconcile` as a process.

use rollcall_tests::{Function, Pipeline, binary};
use serde_json::json;

use crate::Row;

pub(crate) async fn memory() -> Vec<Row> {
    let mut pipeline = Pipeline::new().await;
    pipeline.env.insert("ROLLCALL_LOG", "info".into());
    let names = pipeline.management.create_many(200).await;
    let function = Function::start(&pipeline, "rollcall-reconcile").await;
    for batch in names.chunks(10) {
        assert_eq!(function.invoke(pipeline.batch(batch)).await, Ok(json!({"batchItemFailures": []})));
    }
    assert_eq!(pipeline.entries().await.len(), names.len());
    let size = binary("rollcall-reconcile").metadata().unwrap().len() as f64 / f64::from(1 << 20);
    vec![
        ("`rollcall-reconcile`: peak memory".into(), format!("{:.1} MiB", function.process.peak_memory())),
        ("`rollcall-reconcile`: size".into(), format!("{size:.1} MiB")),
    ]
}
