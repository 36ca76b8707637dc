//! Rancher imports clusters.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::standins::rancher::{MANAGEMENT, PROVISIONING};
use rollcall_tests::standins::rancher_agent::AGENT;
use rollcall_tests::targets::Platform;
use serde_json::{Value, json};

use super::{only, start};
use crate::reasons;

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_older_rancher_gets_its_agent_into_a_real_cluster_once() {
    let (install, rancher) = start(false).await;
    let (proxy, cluster) = ApiServer::first().proxied().await;
    install.add_cluster("prod", &cluster);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert!(ApiServer::first().kube.get(AGENT).await.unwrap().is_some());
    assert_eq!(
        only(&rancher).await.annotations()["rancher.io/imported-cluster-version-management"],
        "false"
    );

    proxy.take();
    install.add_manifests(
        "prod",
        &cluster,
        json!({"name": "prod", "labels": {"env": "prod"}}),
    );
    assert!(install.sync().await.has_change());
    assert!(proxy.calls().is_empty());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_agent_waits_for_a_clean_up_and_never_replaces_another_ranchers() {
    let (install, rancher) = start(true).await;
    let cluster = &rancher.clusters[0];
    install.add_cluster("prod", &rancher.workload());
    let agent = |server: &str| {
        json!({
            "spec": {
                "template": {
                    "spec": {"containers": [{"env": [{"name": "CATTLE_SERVER", "value": server}]}]},
                },
            },
        })
    };
    let job = (
        "/apis/batch/v1/namespaces/default/jobs/x",
        json!({"metadata": {"name": "cattle-cleanup-x"}}),
    );
    for ((path, object), reason) in [
        ((AGENT, agent("https://127.0.0.1:1")), "agent-foreign"),
        (job, "import-pending"),
    ] {
        cluster.state().0 = [(path.into(), object)].into();
        assert_eq!(reasons(&install.sync().await), [reason]);
        assert_eq!(cluster.proxy.take_writes().len(), 0);
        assert_eq!(rancher.held().await.len(), 0);
    }
    cluster.state().0.clear();
    rancher.imports.proxy.fail(
        usize::MAX,
        |_| true,
        rollcall_tests::proxy::Fault::status(403),
    );
    assert_eq!(
        reasons(&install.sync().await),
        ["forbidden"],
        "and the manifest's URL is in no log"
    );

    rancher
        .set_status(
            MANAGEMENT,
            None,
            only(&rancher).await.name(),
            json!({"conditions": [{"type": "Connected", "status": "True"}]}),
        )
        .await;
    assert_eq!(reasons(&install.sync().await), [""; 0], "it is connected");
    assert_eq!(cluster.proxy.take_writes().len(), 0, "it is connected");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_id_that_a_stranger_has_gives_way_to_the_next() {
    let (install, rancher) = start(true).await;
    install.add_cluster("prod", &rancher.workload());
    install.sync().await;
    let id = only(&rancher).await.name().to_owned();
    rancher.api.delete(MANAGEMENT, None, &id).await;
    rancher
        .api
        .ensure(
            MANAGEMENT,
            None,
            &id,
            json!({"spec": {"displayName": "stranger"}}),
        )
        .await;
    rancher.clusters[0].state().0.clear();
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(rancher.held().await.len(), 2);
    assert!(!install.sync().await.has_change());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn nothing_that_rancher_provisioned_is_ever_deleted() {
    let (install, rancher) = start(true).await;
    let workload = rancher.workload();
    install.add_cluster("prod", &workload);
    install.sync().await;
    let id = only(&rancher).await.name().to_owned();
    let workspace = rancher.api.namespace("fleet").await;
    install.add_manifests(
        "prod",
        &workload,
        json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"}),
    );
    let marked = |value: Value| {
        json!({
            "metadata": {"annotations": {"provisioning.cattle.io/administrated": value}},
        })
    };
    for (set, unset) in [
        (
            json!({"spec": {"eksConfig": {}}}),
            json!({"spec": {"eksConfig": null}}),
        ),
        (
            json!({"spec": {"internal": true}}),
            json!({"spec": {"internal": false}}),
        ),
        (marked("true".into()), marked(Value::Null)),
    ] {
        rancher.api.patch(MANAGEMENT, None, &id, set).await;
        assert_eq!(reasons(&install.sync().await), ["would-destroy"]);
        rancher.api.patch(MANAGEMENT, None, &id, unset).await;
    }
    rancher
        .api
        .ensure(
            PROVISIONING,
            Some(&workspace),
            &id,
            json!({"spec": {"rkeConfig": {}}}),
        )
        .await;
    rancher
        .set_status(
            PROVISIONING,
            Some(&workspace),
            &id,
            json!({"clusterName": id}),
        )
        .await;
    assert_eq!(reasons(&install.sync().await), ["would-destroy"]);
    let calls = rancher.proxy.calls();
    for call in calls {
        assert_ne!(call.method, "DELETE");
        assert_ne!(call.method, "PUT");
        if call.is_write() {
            assert!(!call.path.contains("provisioning"), "{}", call.summary());
        }
    }
}
