//! An agent of this Rancher is in the way only while Rancher has its cluster.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::credentials::{Workload, planted};
use rollcall_tests::proxy::Fault;
use rollcall_tests::standins::rancher::MANAGEMENT;
use rollcall_tests::targets::Platform;
use serde_json::json;

use super::{ID, only, start};
use crate::reasons;

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_agent_whose_cluster_rancher_does_not_have_is_replaced() {
    // With no id it had never connected. The last is the id that `prod` gets again.
    for old_id in ["", ID, "c-fzhqe"] {
        let (install, rancher) = start(true).await;
        let cluster = &rancher.clusters[0];
        cluster.put_agent(&rancher.imports.proxy.server.url, &planted(), old_id);
        install.add_cluster("prod", &rancher.workload());
        cluster
            .proxy
            .fail(1, |call| call.method == "DELETE", Fault::LoseReply);
        install.sync().await;

        assert_eq!(reasons(&install.sync().await), [""; 0]);
        let token = rancher.token_of(only(&rancher).await.name()).await;
        assert_eq!(cluster.agent_token(), Some(token));
        assert!(!install.sync().await.has_change());
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn our_own_agent_stays_when_the_note_of_it_was_lost() {
    let (install, rancher) = start(true).await;
    let workload = rancher.workload();
    install.add_cluster("prod", &workload);
    install.sync().await;
    let id = only(&rancher).await.name().to_owned();
    rancher.connect(&id, &workload).await;
    rancher.disconnect(&id).await;
    let lost = json!({"metadata": {"annotations": {"rollcall.dev/agent": null}}});
    rancher.api.patch(MANAGEMENT, None, &id, lost).await;

    let proxy = &rancher.clusters[0].proxy;
    proxy.take();
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    let writes = proxy.take_writes();
    assert!(
        !writes.iter().any(|write| write.contains("deployments")),
        "{writes:?}"
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_agent_in_use_stays_even_where_no_ca_shows_whose_it_is() {
    let (install, rancher) = start(true).await;
    let workload = rancher.workload();
    let cluster = &rancher.clusters[0];
    install.add_cluster("prod", &workload);
    let assert_left_alone = async |reason: &str| {
        assert_eq!(reasons(&install.sync().await), [reason]);
        assert_eq!(cluster.proxy.take_writes(), [""; 0]);
        assert_eq!(only(&rancher).await.name(), ID);
    };

    // Somebody has just applied the manifest, and the agent has yet to connect.
    let pending = json!({
        "metadata": {"finalizers": ["wrangler.cattle.io/mgmt-cluster-remove"]},
        "spec": {"displayName": "by-hand"},
    });
    rancher.api.ensure(MANAGEMENT, None, ID, pending).await;
    let token = rancher.token_of(ID).await;
    cluster.put_agent(&rancher.imports.proxy.server.url, &token, "");
    assert_left_alone("already-there").await;

    // The kubeconfig has the CA of a front, and not the cluster's own.
    let inside = Workload {
        ca: Workload::default().ca,
        ..workload
    };
    rancher.connect(ID, &inside).await;
    assert_left_alone("already-there").await;

    rancher.api.delete(MANAGEMENT, None, ID).await;
    assert_left_alone("import-pending").await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_id_that_has_gone_to_another_cluster_does_not_keep_the_old_one_out() {
    let (install, rancher) = start(true).await;
    let (old, new) = (rancher.workload(), rancher.workload());
    install.add_cluster("prod", &new);
    install.sync().await;
    let id = only(&rancher).await.name().to_owned();
    rancher.connect(&id, &new).await;

    let stale = planted();
    rancher.clusters[0].put_agent(&rancher.imports.proxy.server.url, &stale, &id);
    install.add_cluster("earlier-prod", &old);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(rancher.held().await.len(), 2);
    assert_ne!(rancher.clusters[0].agent_token().unwrap(), stale);
}
