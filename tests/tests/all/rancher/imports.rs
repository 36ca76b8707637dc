//! Clusters that somebody else has imported are known by their CA.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::Install;
use rollcall_tests::credentials::{Authority, Workload};
use rollcall_tests::proxy::Fault;
use rollcall_tests::standins::rancher::MANAGEMENT;
use rollcall_tests::targets::Platform;
use serde_json::json;

use super::{ID, only, start};
use crate::reasons;

async fn adopt(install: &Install) {
    let command = ["adopt", "--from", "any", "--target", "rancher", "--yes"];
    install.run(&command).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_import_is_skipped_and_then_adopted_in_place_whatever_its_name() {
    for name in ["prod", "by-hand"] {
        let (install, rancher) = start(true).await;
        let workload = rancher.workload();
        let bundle = Workload {
            ca: Authority::default().pem() + &workload.ca,
            ..workload.clone()
        };
        rancher.import_by_hand(ID, name, &bundle).await;
        let before = only(&rancher).await;
        install.add_cluster("prod", &workload);
        assert_eq!(reasons(&install.sync().await), ["already-there"]);
        assert_eq!(only(&rancher).await, before);

        adopt(&install).await;
        let adopted = only(&rancher).await;
        assert_eq!(adopted.uid(), before.uid());
        assert_eq!(adopted["spec"], before["spec"]);
        assert_eq!(adopted.annotations()["rollcall.dev/origin"], "local/prod");

        // An outage is no reason to touch its agent.
        assert_eq!(rancher.clusters[0].proxy.take_writes(), [""; 0]);
        rancher.disconnect(ID).await;
        let report = install.sync().await;
        assert!(!report.has_change() && !report.has_failure());
        assert_eq!(rancher.clusters[0].proxy.take().len(), 0);

        let deleted = json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"});
        install.add_manifests("prod", &workload, deleted);
        install.sync().await;
        assert_eq!(rancher.held().await, []);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn another_cluster_under_the_same_ca_is_not_taken_for_it() {
    let (install, rancher) = start(true).await;
    let (ours, theirs) = (rancher.workload(), rancher.workload());
    let theirs = Workload {
        ca: ours.ca.clone(),
        ..theirs
    };
    rancher.import_by_hand(ID, "theirs", &theirs).await;
    let before = only(&rancher).await;
    install.add_cluster("prod", &ours);

    let cluster = &rancher.clusters[0];
    cluster.proxy.fail(usize::MAX, |_| true, Fault::status(503));
    adopt(&install).await;
    assert_eq!(reasons(&install.sync().await), ["cluster-unreachable"]);
    cluster.proxy.heal();
    adopt(&install).await;
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(rancher.held().await.len(), 2);
    assert_eq!(rancher.api.get(MANAGEMENT, None, ID).await, Some(before));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn of_two_imports_with_its_ca_the_one_that_its_agent_names_is_adopted() {
    let (install, rancher) = start(true).await;
    let workload = rancher.workload();
    rancher
        .import_by_hand("c-aaaaa", "earlier", &workload)
        .await;
    rancher.disconnect("c-aaaaa").await;
    rancher.import_by_hand(ID, "prod", &workload).await;
    install.add_cluster("prod", &workload);
    adopt(&install).await;

    let held = rancher.held().await;
    let marked = held
        .iter()
        .filter(|held| held.labels.contains_key("rollcall.dev/instance"));
    let ids: Vec<&str> = marked.map(|held| held.whole.name()).collect();
    assert_eq!(ids, [ID]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_hosted_cluster_is_skipped_and_never_adopted() {
    let (install, rancher) = start(true).await;
    let workload = rancher.workload();
    rancher.import_by_hand(ID, "prod", &workload).await;
    let hosted = json!({"spec": {"eksConfig": {}}});
    let before = rancher.api.patch(MANAGEMENT, None, ID, hosted).await;
    install.add_cluster("prod", &workload);
    adopt(&install).await;
    assert_eq!(reasons(&install.sync().await), ["already-there"]);
    assert_eq!(only(&rancher).await, before);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_connected_import_is_not_adopted_for_a_cluster_whose_agent_is_missing_or_never_connected()
{
    for (name, has_agent) in [("prod", false), ("theirs", true)] {
        let (install, rancher) = start(true).await;
        let (ours, theirs) = (rancher.workload(), rancher.workload());
        let theirs = Workload {
            ca: ours.ca.clone(),
            ..theirs
        };
        rancher.import_by_hand(ID, name, &theirs).await;
        if has_agent {
            rancher.clusters[0].put_agent(&rancher.imports.proxy.server.url, "another-token", "");
        }
        let before = only(&rancher).await;
        install.add_cluster("prod", &ours);
        adopt(&install).await;
        assert_eq!(
            rancher.api.get(MANAGEMENT, None, ID).await,
            Some(before),
            "{name}"
        );
    }
}
