//! "Change workspace" deletes a cluster's provisioning Cluster and makes another. It is a move.

use rollcall_clients::kubernetes::Object;
use rollcall_core::{Event, EventReason, Origin};
use rollcall_tests::proxy::Fault;
use rollcall_tests::standins::rancher::{MANAGEMENT, PROVISIONING, Rancher, WORKSPACE};
use rollcall_tests::targets::{Held, Platform};
use rollcall_tests::{Install, until};
use serde_json::json;

use super::{ID, only, start, start_as_source};
use crate::reasons;

/// Starts to delete the mirror, and gives the event that the forwarder sends for that.
async fn delete_mirror(rancher: &Rancher, workspace: &str) -> Event {
    let api = &rancher.api;
    let mirror = api.get(PROVISIONING, Some(workspace), ID).await.unwrap();
    api.delete(PROVISIONING, Some(workspace), ID).await;
    let origin = Origin::new("rancher", format!("{workspace}/{ID}"));
    Event::new(&origin, EventReason::Deleted).with_uid(Some(mirror.uid().to_owned()))
}

async fn the_entry(platform: &dyn Platform) -> Held {
    let [entry] = <[Held; 1]>::try_from(platform.held().await).unwrap();
    entry
}

/// The keys of the origins that a sweep finds, in the source or in the store.
async fn origins(install: &Install) -> Vec<String> {
    let clusters = install.sync().await.clusters;
    clusters.into_iter().map(|it| it.id.origin.key).collect()
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_entry_follows_its_cluster_whichever_mirror_is_seen_first() {
    let (mut install, rancher, workspaces) = start_as_source(2).await;
    install.set("/sources/rancher", json!({"name": "{namespace}-{name}"}));
    let argocd = &*install.aim_at(&["argocd"]).await.remove(0);
    install.sync().await;
    let first = the_entry(argocd).await;
    let (home, away) = (&workspaces[0], &workspaces[1]);
    let assert_follows = async |workspace: &str, token: &str| {
        let entry = the_entry(argocd).await;
        assert_eq!(
            (&entry.identity, &entry.name),
            (&first.identity, &first.name)
        );
        assert!(entry.credential.contains(token));
        let origin = &entry.whole.annotations()["rollcall.dev/origin"];
        assert_eq!(*origin, format!("rancher/{workspace}/{ID}"));
    };

    rancher.set_workspace(ID, away).await;
    let deleted = delete_mirror(&rancher, home).await;
    assert_eq!(reasons(&install.handle(deleted.clone()).await), ["frozen"]);
    rancher.finalize_mirror(ID, home).await;
    assert_eq!(reasons(&install.handle(deleted.clone()).await), ["frozen"]);
    assert_eq!(the_entry(argocd).await, first);
    let token = rancher.mirror(ID).await;
    install.handle(deleted).await;
    install.sync().await;
    assert_follows(away, &token).await;
    install.sync().await;

    rancher.set_workspace(ID, home).await;
    let token = rancher.mirror(ID).await;
    assert!(!install.sync().await.has_failure());
    assert_follows(home, &token).await;
    let deleted = delete_mirror(&rancher, away).await;
    rancher.finalize_mirror(ID, away).await;
    install.handle(deleted).await;
    assert_follows(home, &token).await;
    assert_eq!(origins(&install).await, [format!("{home}/{ID}")]);

    // A real deletion needs no grace, even if the mirror is gone before anybody looks.
    let deleted = delete_mirror(&rancher, home).await;
    rancher.finalize_mirror(ID, home).await;
    install.handle(deleted).await;
    assert_eq!(argocd.held().await, []);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_watched_move_deletes_nothing() {
    let (mut install, rancher, workspaces) = start_as_source(2).await;
    let argocd = &*install.aim_at(&["argocd"]).await.remove(0);
    let _serve = install.spawn(&["serve"]);
    until("the entry", async || argocd.held().await.len() == 1).await;
    let first = the_entry(argocd).await;

    rancher.set_workspace(ID, &workspaces[1]).await;
    delete_mirror(&rancher, &workspaces[0]).await;
    rancher.finalize_mirror(ID, &workspaces[0]).await;
    let token = rancher.mirror(ID).await;
    until("the new token", async || {
        let held = argocd.held().await;
        held.iter().any(|entry| entry.credential.contains(&token))
    })
    .await;
    assert_eq!(the_entry(argocd).await.identity, first.identity);

    delete_mirror(&rancher, &workspaces[1]).await;
    until("the removal", async || argocd.held().await.is_empty()).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_cluster_that_moves_out_of_sight_keeps_its_entry() {
    let (mut install, rancher, workspaces) = start_as_source(1).await;
    let argocd = &*install.aim_at(&["argocd"]).await.remove(0);
    install.sync().await;
    let first = the_entry(argocd).await;
    rancher.set_workspace(ID, "elsewhere").await;
    let deleted = delete_mirror(&rancher, &workspaces[0]).await;
    rancher.finalize_mirror(ID, &workspaces[0]).await;

    for fault in [Fault::status(403), Fault::status(200)] {
        let path = MANAGEMENT.path(None, ID);
        rancher
            .proxy
            .fail(usize::MAX, move |call| call.path == path, fault);
        assert!(install.handle(deleted.clone()).await.has_failure());
    }
    rancher.proxy.heal();
    assert_eq!(reasons(&install.sync().await), ["frozen"]);
    assert_eq!(the_entry(argocd).await, first);

    install.run(&["remove", "shop", "--yes"]).await;
    assert_eq!(argocd.held().await, []);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_cluster_with_no_entry_leaves_no_record_behind() {
    let (install, rancher, workspaces) = start_as_source(2).await;
    install.sync().await;
    rancher.set_workspace(ID, &workspaces[1]).await;
    let deleted = delete_mirror(&rancher, &workspaces[0]).await;
    rancher.finalize_mirror(ID, &workspaces[0]).await;
    assert!(!install.handle(deleted.clone()).await.has_change());
    rancher.mirror(ID).await;
    install.sync().await;
    install.handle(deleted).await;
    assert_eq!(origins(&install).await, [format!("{}/{ID}", workspaces[1])]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn our_own_import_stays_where_it_was_moved_and_is_not_registered_twice() {
    let (mut install, rancher) = start(true).await;
    let home = rancher.api.namespace("fleet").await;
    let away = rancher.api.namespace("fleet").await;
    rancher.api.ensure(WORKSPACE, None, &home, json!({})).await;
    install.set("/targets/rancher", json!({"workspace": home}));
    install.config["targets"]["out"] = json!({"type": "directory", "path": "out"});
    install.config["sources"]["rancher"] = json!({
        "type": "rancher",
        "kubeconfig": install.secret(&rancher.way.kubeconfig()),
        "allowLoopback": true,
    });
    let workload = rancher.workload();
    install.add_cluster("prod", &workload);
    install.sync().await;
    let imported = only(&rancher).await;
    let id = imported.name();
    assert_eq!(imported["spec"]["fleetWorkspaceName"], home);
    rancher.mirror(id).await;

    rancher.set_workspace(id, &away).await;
    rancher.mirror(id).await;
    rancher.api.delete(PROVISIONING, Some(&home), id).await;
    assert!(!install.sync().await.has_change());
    rancher.finalize_mirror(id, &home).await;
    let relabelled = json!({"name": "prod", "labels": {"env": "prod"}});
    install.add_manifests("prod", &workload, relabelled);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    let moved = only(&rancher).await;
    assert_eq!(moved.uid(), imported.uid());
    assert_eq!(moved.labels()["env"], "prod");
    assert_eq!(moved["spec"]["fleetWorkspaceName"], away);
    assert_eq!(std::fs::read_dir(install.path("out")).unwrap().count(), 1);
}
