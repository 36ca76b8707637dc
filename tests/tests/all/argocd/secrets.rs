//! What is particular to Argo CD's cluster Secrets, on a real API server.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Pipeline;
use rollcall_tests::credentials::{Workload, base64};
use serde_json::{Value, json};

use crate::reasons;

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_secret_has_argo_cds_form_and_follows_the_settings() {
    let mut pipeline = Pipeline::new().await.in_process();
    let workload = Workload::with_certificate();
    let plain = pipeline.config["targets"]["argocd"].clone();
    let settings = json!({
        "project": "team-{labels.team}",
        "namespaces": ["a", "b"],
        "clusterResources": true,
        "shard": 2,
    });
    pipeline.set("/targets/argocd", settings);
    pipeline
        .management
        .create("prod", &workload, json!({"team": "blue"}))
        .await;
    pipeline
        .management
        .create("teamless", &Workload::default(), json!({}))
        .await;
    assert_eq!(reasons(&pipeline.sync().await), ["template-failed"]);

    let entry = pipeline.entry("prod").await.unwrap();
    let values = ["project", "namespaces", "clusterResources", "shard"]
        .map(|key| entry.secret_text(key).unwrap());
    assert_eq!(values, ["team-blue", "a,b", "true", "2"]);
    let tls = json!({
        "insecure": false,
        "caData": base64(&workload.ca),
        "certData": workload.user["client-certificate-data"],
        "keyData": workload.user["client-key-data"],
    });
    let config: Value = serde_json::from_str(&entry.secret_text("config").unwrap()).unwrap();
    assert_eq!(config, json!({"tlsClientConfig": tls}));

    pipeline.config["targets"]["argocd"] = plain;
    pipeline.sync().await;
    let entry = pipeline.entry("prod").await.unwrap();
    assert!(entry.map("/data").keys().eq(["config", "name", "server"]));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn what_others_added_stays_and_a_target_may_keep_dropped_labels() {
    let mut pipeline = Pipeline::new().await.in_process();
    let workload = Workload::default();
    pipeline.config["targets"]["argocd"]["onLabelRemoved"] = "keep".into();
    pipeline
        .management
        .create("prod", &workload, json!({"env": "prod"}))
        .await;
    pipeline.sync().await;
    let theirs = json!({"metadata": {"labels": {"addon": "on"}}, "data": {"shard": base64("7")}});
    pipeline
        .hub
        .patch(
            Resource::SECRET,
            Some(&pipeline.argocd),
            "rollcall-prod",
            theirs,
        )
        .await;
    assert!(!pipeline.sync().await.has_change());

    let rotated = workload.rotated();
    pipeline
        .management
        .label("prod", json!({"env": null}))
        .await;
    pipeline
        .management
        .set_kubeconfig("prod", &rotated.kubeconfig())
        .await;
    pipeline.sync().await;
    let entry = pipeline.entry_with("prod", rotated.token()).await;
    assert_eq!(entry.labels()["addon"], "on");
    assert_eq!(entry.labels()["env"], "prod");
    assert_eq!(entry.secret_text("shard").unwrap(), "7");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_duplicate_name_or_server_is_refused_from_one_listing() {
    let pipeline = Pipeline::new().await.in_process();
    let taken = Workload::default();
    for (secret, name, server) in [
        ("x", "named", "https://127.0.0.1:2"),
        ("y", "other", &format!("{}/", taken.server)),
    ] {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster"});
        let body =
            json!({"metadata": {"labels": labels}, "stringData": {"name": name, "server": server}});
        pipeline
            .hub
            .ensure(Resource::SECRET, Some(&pipeline.argocd), secret, body)
            .await;
    }
    let foreign = pipeline.entries().await;
    pipeline
        .management
        .create("named", &Workload::default(), json!({}))
        .await;
    pipeline
        .management
        .create("same-server", &taken, json!({}))
        .await;
    for index in 0..20 {
        pipeline
            .management
            .create(&format!("c{index}"), &Workload::default(), json!({}))
            .await;
    }
    assert_eq!(
        reasons(&pipeline.sync().await),
        ["name-taken", "entry-foreign"]
    );
    let entries = pipeline.entries().await;
    assert_eq!(entries.len(), 22);
    assert!(foreign.iter().all(|entry| entries.contains(entry)));
    let listings = pipeline
        .to_hub
        .take()
        .iter()
        .filter(|call| call.path.contains("limit="))
        .count();
    assert_eq!(
        listings, 2,
        "one for the sweep, and one for all the reconciles"
    );
}
