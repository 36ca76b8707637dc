//! A Rust program that was written against format 1 still builds, and still gives the same results.

use serde_json::json;

use super::{Release, read};

#[rustfmt::skip]
#[allow(deprecated, unused_imports)]
#[path = "../../../formats/1/program/paths.rs"]
mod paths;

#[rustfmt::skip]
#[allow(deprecated, unused_imports)]
#[path = "../../../formats/2/program/paths.rs"]
mod second_paths;

// `mount` needs Lambda's environment, so it is only compiled. The functions' tests run the same calls.
#[rustfmt::skip]
#[allow(deprecated, dead_code, unreachable_pub, clippy::all, clippy::unwrap_used)]
#[path = "../../../formats/1/program/program.rs"]
mod embedding;

fn lab_cluster() -> rollcall_core::Cluster {
    let kubeconfig = std::fs::read(Release::FIRST.path("install/clusters/lab.kubeconfig")).unwrap();
    embedding::cluster("lab", &kubeconfig).unwrap()
}

#[tokio::test]
async fn it_reconciles_an_event_with_a_config() {
    let install = Release::FIRST.install();
    let app = embedding::load(install.save().to_str().unwrap())
        .await
        .unwrap();
    let event = br#"{"version": 1, "source": "local", "key": "prod"}"#;

    let outcomes = embedding::reconcile(&app, event).await.unwrap();

    assert_eq!(
        outcomes,
        ["local/prod[] Registered record=Create out=Unchanged"]
    );
}

#[tokio::test]
async fn it_lists_a_built_in_source() {
    let install = Release::FIRST.install();
    let app = embedding::load(install.save().to_str().unwrap())
        .await
        .unwrap();

    let listed = embedding::list(&*app.engine().sources()["local"])
        .await
        .unwrap();

    assert_eq!(
        json!(listed),
        json!([["lab", "unsure"], ["prod", "unsure"], ["sites", "unsure"]])
    );
}

#[tokio::test]
async fn it_calls_the_three_handlers() {
    let install = Release::FIRST.install();
    let app = embedding::load(install.save().to_str().unwrap())
        .await
        .unwrap();
    let invoke = async |handler, file: &str| {
        let payload = read(Release::FIRST.path("events").join(file));
        embedding::invoke(handler, app.clone(), payload)
            .await
            .unwrap()
    };

    assert_eq!(
        invoke("reconcile", "sqs-batch.json").await["batchItemFailures"],
        json!([])
    );
    assert_eq!(invoke("webhook", "webhook.json").await["statusCode"], 200);
    assert_eq!(
        invoke("sweep", "schedule.json").await["clusters"][0]["state"],
        "registered"
    );
}

#[tokio::test]
async fn it_brings_its_own_source_target_and_workloads() {
    let store = tempfile::tempdir().unwrap();

    let lines = embedding::run_own_parts(lab_cluster(), store.path()).await;

    let expected = [
        "events=1",
        "own/lab[] Registered record=Create shelf=Create",
        "own/lab[] Registered record=Unchanged shelf=Unchanged",
        "own/broken[] Rejected record=None request-refused",
    ];
    assert_eq!(lines, expected);
}

#[tokio::test]
async fn it_drives_the_planner_itself() {
    let lines = embedding::plan_by_hand(lab_cluster()).await.unwrap();

    let expected = [
        "own/lab[] Registered record=Create shelf=Create entries=1 stored=true",
        "own/lab[] Missing record=Update shelf=Unchanged missing entries=1 stored=true",
        "Handshake",
        "own/lab[] Removed record=Remove shelf=Remove entries=0 stored=false",
    ];
    assert_eq!(lines, expected);
}
