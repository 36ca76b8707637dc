//! The health and the version in a ClusterProfile.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Install;
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::targets::Platform;
use serde_json::{Value, json};

use super::start;
use crate::reasons;

const PROFILE: Resource = Resource::new(
    "multicluster.x-k8s.io/v1alpha1",
    "ClusterProfile",
    "clusterprofiles",
);

/// The status after a sync, which the next sync must leave as it is.
async fn settled(install: &Install, inventory: &dyn Platform) -> Value {
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    let held = inventory.held().await;
    assert!(!install.sync().await.has_change());
    assert_eq!(inventory.held().await, held);
    held[0].whole["status"].clone()
}

fn health(status: &Value) -> [&str; 2] {
    let mut conditions = status["conditions"].as_array().unwrap().iter();
    let ours = conditions
        .find(|it| it["type"] == "ControlPlaneHealthy")
        .unwrap();
    [ours.text("/status"), ours.text("/reason")]
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_profile_follows_its_clusters_health_and_version_and_never_guesses() {
    let (mut install, inventory, _) = start("cluster_profile").await;
    let api = ApiServer::first();
    let (proxy, cluster) = api.proxied().await;
    install.add_cluster("prod", &cluster);
    let status = settled(&install, &*inventory).await;
    assert_eq!(health(&status), ["Unknown", "NotProbed"]);
    assert_eq!(status["version"], Value::Null);
    assert!(proxy.calls().is_empty());

    install.set("/targets/it", json!({"probe": null}));
    let status = settled(&install, &*inventory).await;
    assert_eq!(health(&status), ["True", "ReadyzPassed"]);
    let client = api.kube.client().await.unwrap();
    let real = client.apiserver_version().await.unwrap().git_version;
    assert_eq!(format!("v{}", status.text("/version/kubernetes")), real);

    let upgraded = Fault::Reply(200, json!({"gitVersion": "v9.1.0-x"}).to_string());
    proxy.fail(usize::MAX, |call| call.path == "/version", upgraded);
    let status = settled(&install, &*inventory).await;
    assert_eq!(status["version"]["kubernetes"], "9.1.0-x");

    for (fault, expected) in [
        (
            Fault::Reply(500, "[-]etcd failed".into()),
            ["False", "ReadyzFailed"],
        ),
        (Fault::Hang, ["Unknown", "ReadyzUnanswered"]),
        (Fault::status(401), ["Unknown", "ReadyzRefused"]),
    ] {
        proxy.fail(usize::MAX, |_| true, fault);
        let status = settled(&install, &*inventory).await;
        assert_eq!(health(&status), expected);
        assert_eq!(status["version"]["kubernetes"], "9.1.0-x");
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_profile_uses_the_credential_if_it_must_and_leaves_another_managers_condition() {
    let (mut install, inventory, namespace) = start("cluster_profile").await;
    let (proxy, cluster) = ApiServer::first().proxied().await;
    let is_anonymous = |call: &Call| call.header("authorization").is_empty();
    proxy.fail(usize::MAX, is_anonymous, Fault::status(401));
    install.set("/targets/it", json!({"probe": true}));
    install.add_cluster("prod", &cluster);
    assert_eq!(
        health(&settled(&install, &*inventory).await),
        ["True", "ReadyzPassed"]
    );

    let path = format!("{}/status", PROFILE.path(Some(&namespace), "prod"));
    for (kind, expected) in [
        ("Joined", ["True", "ReadyzPassed"]),
        ("ControlPlaneHealthy", ["False", "Theirs"]),
    ] {
        let theirs = json!({
            "type": kind,
            "status": "False",
            "reason": "Theirs",
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        let patch = json!({"status": {"conditions": [theirs]}});
        ApiServer::second().kube.patch(&path, &patch).await.unwrap();
        let status = settled(&install, &*inventory).await;
        assert_eq!(status["conditions"][0], theirs);
        assert_eq!(health(&status), expected);
    }
}
