//! `rollcall-sweep` over 10,000 clusters.

use std::time::Instant;

use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::{Function, Pipeline};
use serde_json::{Value, json};

use crate::Row;

const CLUSTERS: usize = 10_000;

/// Confirms each batch at once. The emulator slows down as its queue fills, and SQS does not.
fn accept(call: &Call) -> Option<Fault> {
    let sent = |entry: &Value| json!({"Id": entry["Id"], "MessageId": "m", "MD5OfMessageBody": "0"});
    let confirmed: Vec<Value> = call.json()["Entries"].as_array()?.iter().map(sent).collect();
    Some(Fault::Reply(200, json!({"Successful": confirmed, "Failed": []}).to_string()))
}

pub(crate) async fn ten_thousand() -> Vec<Row> {
    let mut pipeline = Pipeline::new().await;
    pipeline.env.insert("ROLLCALL_LOG", "info".into());
    pipeline.config["store"] = json!({"type": "directory"});
    pipeline.management.create_many(CLUSTERS).await;
    assert!(!pipeline.sync().await.has_failure());
    pipeline.take_writes();
    pipeline.to_sqs.inject(accept);
    let (function, start) = (Function::start(&pipeline, "rollcall-sweep").await, Instant::now());
    assert_eq!(function.invoke(json!({})).await.unwrap()["events"], CLUSTERS);
    let value = format!("{:.1?}, {:.0} MiB", start.elapsed(), function.process.peak_memory());
    vec![("`rollcall-sweep` with 10,000 registered clusters".into(), value)]
}
