//! `rollcall blueprints` as the Helm chart runs it, with no more rights than the chart grants.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::Install;
use rollcall_tests::chart::Release;
use rollcall_tests::credentials::Workload;
use serde_json::json;

use super::hub::{ARGO_APP, ARGO_PROJECT, Hub, IMPORT, shop_spec};

const DEPLOYMENT: Resource = Resource::new("apps/v1", "Deployment", "deployments");

/// Installs the chart, with ClusterImports as the source and Argo CD as the target.
async fn install_chart() -> (Hub, Release) {
    let hub = Hub::of(&mut Install::with_files(), "argocd").await;
    let config = json!({
        "sources": {"imports": {
            "type": "cluster-import",
            "inCluster": true,
            "namespaces": [hub.namespace],
            "allowLoopback": true,
        }},
        "targets": {"argocd": {
            "type": "argocd",
            "inCluster": true,
            "namespace": hub.namespace,
            "namespaces": ["of-the-workload"],
        }},
        "blueprints": {"inCluster": true, "selector": format!("test={}", hub.name)},
    });
    let release = Release::install(&hub.api, json!({"config": config})).await;
    (hub, release)
}

/// Imports a cluster and renders the example for it, as the chart's account.
async fn render_as_the_charts_account() -> (Hub, Release) {
    let (hub, release) = install_chart().await;
    let secret = json!({"stringData": {"value": Workload::default().kubeconfig()}});
    hub.add(Resource::SECRET, "access", secret).await;
    let spec = json!({"kubeconfigSecretRef": {"name": "access"}, "labels": {"env": "prod"}});
    hub.add(IMPORT, "prod", json!({"spec": spec})).await;
    hub.create(&shop_spec()).await;
    release.install.run(&["sync"]).await.expect(0);
    assert_pass_succeeds(&release).await;
    (hub, release)
}

async fn assert_pass_succeeds(release: &Release) {
    let finished = release
        .install
        .run(&["blueprints", "--once", "-o", "json"])
        .await;
    assert_eq!(finished.expect(0).json(), json!({"problems": []}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_chart_runs_blueprints_in_a_second_container() {
    let (hub, release) = install_chart().await;
    let deployments = hub.api.list(DEPLOYMENT, Some(&release.namespace)).await;
    let containers = &deployments[0]["spec"]["template"]["spec"]["containers"];
    assert_eq!(
        containers[1]["args"],
        json!(["blueprints", "--listen=0.0.0.0:8081"])
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_charts_account_can_import_a_cluster_and_render_its_blueprint() {
    let (hub, _release) = render_as_the_charts_account().await;
    assert!(hub.get(IMPORT, "prod").await.has_condition("Ready"));
    assert_eq!(hub.all(ARGO_APP).await.len(), 2);
    assert_eq!(hub.status().await["clusters"], 1);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_charts_account_can_drop_a_field_and_prune() {
    let (hub, release) = render_as_the_charts_account().await;
    hub.edit(json!({"projects": [{"name": "shop"}], "addons": [], "prune": true}))
        .await;

    assert_pass_succeeds(&release).await;
    let project = hub.get(ARGO_PROJECT, "prod-shop").await;
    assert_eq!(project["spec"], json!({"destinations": [], "roles": []}));
    assert!(hub.all(ARGO_APP).await.is_empty());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_command_cannot_be_narrowed_to_a_target() {
    let mut install = Install::with_files();
    let _hub = Hub::of(&mut install, "argocd").await;
    let finished = install
        .run(&["blueprints", "--once", "--target", "argocd"])
        .await;
    assert!(finished.expect(2).stderr.contains("--source"));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_charts_account_may_list_watch_and_hold_the_lease() {
    let (_hub, release) = render_as_the_charts_account().await;
    let findings = release.install.run(&["doctor", "-o", "json"]).await.json();
    let findings = findings["findings"].as_array().unwrap().iter();
    let rights = findings.filter(|it| {
        it["subject"] == "blueprints" && it["detail"].as_str().unwrap().starts_with("may")
    });
    let rights = Vec::from_iter(rights);
    assert!(rights.iter().all(|it| it["verdict"] == "ok"), "{rights:?}");
    assert!(
        rights
            .iter()
            .any(|it| it["check"].as_str().unwrap().starts_with("leases"))
    );
}
