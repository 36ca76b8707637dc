//! `rollcall adopt`, through a queue and a worker.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Pipeline;
use rollcall_tests::credentials::Workload;
use serde_json::json;

#[tokio::test]
#[ignore = "needs the stack"]
async fn adopt_patches_capi2argos_secret_in_place() {
    let pipeline = Pipeline::new().await;
    let workload = Workload::default();
    let other = Workload::default();
    let markers = json!({
        "env": "prod",
        "cluster.x-k8s.io/tier": "1",
        "take-along-label.capi-to-argocd.cluster.x-k8s.io/tier": "",
    });
    pipeline.management.create("prod", &workload, markers).await;
    pipeline
        .management
        .create("manual", &other, json!({}))
        .await;
    pipeline
        .management
        .create(
            "opted-out",
            &Workload::default(),
            json!({"ignore-cluster.capi-to-argocd": ""}),
        )
        .await;
    for (secret, name, server, owner) in [
        (
            "cluster-prod",
            "arn:aws:eks:x/prod",
            &workload.server,
            "capi-to-argocd/owned",
        ),
        ("by-hand", "manual", &other.server, "team"),
    ] {
        let labels =
            json!({"argocd.argoproj.io/secret-type": "cluster", owner: "true", "addon": "on"});
        let body = json!({
            "metadata": {"labels": labels},
            "stringData": {"name": name, "server": server, "config": "{}"},
        });
        pipeline
            .hub
            .ensure(Resource::SECRET, Some(&pipeline.argocd), secret, body)
            .await;
    }
    let before = pipeline.entries().await;
    let _worker = pipeline.spawn(&["work"]);
    let output = pipeline.run(&["sync", "--wait"]).await.expect(1);
    assert!(
        output.stdout.contains("/prod --from any --target argocd`"),
        "{output:?}"
    );
    let adopt = async |more: &[&str]| {
        pipeline
            .run(&[&["adopt", "--target", "argocd", "--from"], more].concat())
            .await
    };
    let preview = adopt(&["any", "--dry-run"]).await.expect(3).stdout;
    assert!(preview.contains("2 to change"), "{preview}");
    assert!(preview.contains("to adopt (credential"), "{preview}");
    assert!(adopt(&["any"]).await.expect(2).stderr.contains("--yes"));
    assert_eq!(pipeline.entries().await, before);

    adopt(&["capi2argo", "--yes"]).await;
    pipeline.settled().await;
    let after = pipeline.entries().await;
    assert_eq!(after.len(), 2);
    assert_eq!(after[0], before[0]);
    assert_eq!(after[1].name(), "cluster-prod");
    assert_eq!(after[1].uid(), before[1].uid());
    assert_eq!(
        pipeline
            .entry_with("arn:aws:eks:x/prod", workload.token())
            .await,
        after[1]
    );
    let copied =
        ["addon", "env", "cluster.x-k8s.io/tier"].map(|key| after[1].labels().contains_key(key));
    assert_eq!(
        copied,
        [true, true, false],
        "a marker alone copies no system key"
    );

    adopt(&["any", "--yes"]).await.expect(0);
    pipeline.run(&["sync", "--wait"]).await.expect(0);
    pipeline.management.start_deleting("prod").await;
    pipeline.run(&["sync", "--wait"]).await.expect(0);
    assert_eq!(pipeline.entries().await.len(), 1);
}
