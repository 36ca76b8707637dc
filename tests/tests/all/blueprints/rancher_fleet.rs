//! Add-ons through Rancher's own Fleet.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Install;
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::standins::rancher::{MANAGEMENT, Rancher};
use rollcall_tests::targets::Platform;
use serde_json::{Value, json};

use super::hub::{
    Hub, NONE, assert_one_problem, assert_quiet, pass, put_cluster, settle, shop_spec,
};
use super::rancher::Folder;

const HELM_OP: Resource = Resource::new("fleet.cattle.io/v1alpha1", "HelmOp", "helmops");
const GIT_REPO: Resource = Resource::new("fleet.cattle.io/v1alpha1", "GitRepo", "gitrepos");

/// A provisioned cluster, in a workspace that is not its provisioning Cluster's namespace. Its
/// Blueprint still has Argo CD as the engine.
async fn provisioned() -> (Folder, String) {
    let folder = Folder::settled().await;
    let api = &folder.hub.api;
    let workspace = api.namespace("workspace").await;
    let spec = json!({"spec": {"displayName": "prod", "fleetWorkspaceName": workspace}});
    api.ensure(MANAGEMENT, None, &folder.cluster_id, spec).await;
    (folder, workspace)
}

async fn use_fleet(folder: &Folder) {
    folder
        .hub
        .edit(json!({"engine": "fleet", "projects": [], "members": []}))
        .await;
}

/// The config of a `fleet` target, and its workspace.
async fn fleet_target(hub: &Hub) -> (Value, String) {
    let workspace = hub.api.namespace("fleet").await;
    let mut target = hub.target("fleet");
    target["namespace"] = workspace.as_str().into();
    (target, workspace)
}

/// The names of the HelmOps and the GitRepos.
async fn addons(hub: &Hub, workspace: &str) -> Vec<String> {
    let mut names = Vec::new();
    for resource in [HELM_OP, GIT_REPO] {
        let objects = hub.api.list(resource, Some(workspace)).await;
        names.extend(objects.iter().map(|object| object.name().to_owned()));
    }
    names
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_provisioned_cluster_gets_its_addons_in_its_workspace_and_they_follow_a_move() {
    let (folder, workspace) = provisioned().await;
    let Folder {
        install,
        hub,
        cluster_id: id,
        ..
    } = &folder;
    use_fleet(&folder).await;
    settle(install).await;
    let names = [format!("{id}-metrics"), format!("{id}-policies")];
    assert_eq!(addons(hub, &workspace).await, names);
    let repo = hub.api.list(GIT_REPO, Some(&workspace)).await.remove(0);
    let labels = json!({"management.cattle.io/cluster-name": id});
    assert_eq!(
        repo["spec"]["targets"],
        json!([{"clusterSelector": {"matchLabels": labels}}])
    );
    assert_eq!(repo["spec"]["pollingInterval"], "10m0s");
    assert_quiet(install, hub).await;

    let other = hub.api.namespace("workspace").await;
    let moved = json!({"spec": {"fleetWorkspaceName": other}});
    hub.api.patch(MANAGEMENT, None, id, moved).await;
    hub.edit(json!({"prune": true})).await;
    settle(install).await;
    assert_eq!(addons(hub, &other).await, names);
    assert_eq!(addons(hub, &workspace).await, NONE);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_imported_cluster_gets_its_addons_once_it_has_a_workspace() {
    let mut install = Install::with_files();
    let rancher = Rancher::start(true).await;
    let hub = Hub::of(&mut install, "argocd").await;
    install.config["targets"] = json!({"rancher": rancher.config(&install)});
    put_cluster(&install, "prod", &rancher.workload(), "prod");
    let wanted = shop_spec()["addons"].take();
    hub.create(&json!({"clusterSelector": "", "engine": "fleet", "addons": wanted}))
        .await;
    install.sync().await;
    let id = hub.api.list(MANAGEMENT, None).await[0].name().to_owned();
    let connected = json!({"conditions": [{"type": "Connected", "status": "True"}]});
    rancher.set_status(MANAGEMENT, None, &id, connected).await;
    install.sync().await;
    let workspace = |name: &str| json!({"spec": {"fleetWorkspaceName": name}});
    hub.api.patch(MANAGEMENT, None, &id, workspace("")).await;
    assert_one_problem(&install, "into a Fleet workspace").await;

    hub.api
        .patch(MANAGEMENT, None, &id, workspace(&hub.namespace))
        .await;
    assert_eq!(pass(&install).await, NONE);
    let chart = hub.get(HELM_OP, &format!("{id}-metrics")).await;
    assert_eq!(
        chart["spec"]["helm"]["values"],
        json!({"cluster": "prod", "tags": ["env:prod"]})
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn rancher_keeps_its_addons_when_other_sites_get_the_cluster() {
    let (mut folder, workspace) = provisioned().await;
    use_fleet(&folder).await;
    folder.hub.edit(json!({"prune": true})).await;
    settle(&folder.install).await;
    let before = folder.hub.api.list(GIT_REPO, Some(&workspace)).await;
    assert_eq!(before.len(), 1);

    let (target, targets_workspace) = fleet_target(&folder.hub).await;
    folder.install.config["targets"]["fleet"] = target;
    settle(&folder.install).await;
    folder.install.config["sources"]["again"] = folder.hub.source("rancher");
    let Folder { install, hub, .. } = &folder;
    assert_eq!(pass(install).await, NONE);
    assert_eq!(hub.api.list(GIT_REPO, Some(&workspace)).await, before);

    let is_ranchers = |call: &Call| call.path.contains("provisioning.cattle.io");
    hub.proxy.fail(usize::MAX, is_ranchers, Fault::status(403));
    let problems = pass(install).await.concat();
    assert!(
        problems.contains("source/rancher may have installed them"),
        "{problems}"
    );
    assert_eq!(addons(hub, &targets_workspace).await, NONE);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_fleet_targets_addons_must_go_before_rancher_installs_them() {
    let (mut folder, workspace) = provisioned().await;
    let (target, targets_workspace) = fleet_target(&folder.hub).await;
    folder.install.config["targets"] = json!({"fleet": target});
    use_fleet(&folder).await;
    settle(&folder.install).await;
    let names = ["prod-metrics", "prod-policies"];
    assert_eq!(addons(&folder.hub, &targets_workspace).await, names);

    folder.install.config["targets"] = json!({"argocd": folder.hub.target("argocd")});
    assert_one_problem(&folder.install, "put it back into the config").await;
    folder.install.config["targets"]["fleet"] = target;
    let Folder { install, hub, .. } = &folder;
    hub.edit(json!({"platforms": ["rancher"]})).await;
    assert_one_problem(install, "those of target/fleet must go first").await;
    assert_eq!(addons(hub, &workspace).await, NONE);

    hub.edit(json!({"prune": true})).await;
    pass(install).await;
    assert_eq!(pass(install).await, NONE);
    assert_eq!(addons(hub, &targets_workspace).await, NONE);
    assert_eq!(addons(hub, &workspace).await.len(), 2);
}
