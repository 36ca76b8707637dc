//! Bad Blueprints are refused or reported, and do not hold up the others.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Fault;
use rollcall_tests::{Install, Pipeline, until};
use serde_json::{Value, json};

use super::hub::{ARGO_PROJECT, Hub, assert_one_problem, example, put_cluster, shop_spec};

async fn ready_message(hub: &Hub, suffix: &str) -> String {
    let blueprint = hub.blueprint(suffix).await.unwrap();
    blueprint.text("/status/conditions/0/message").to_owned()
}

/// The example Blueprint and one called `-bad`, which the listing shows with `damage` merged in.
/// The server would refuse that, unless its CRD were another version's.
async fn with_malformed_blueprint(damage: Value) -> (Install, Hub) {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    put_cluster(&install, "prod", &Workload::default(), "prod");
    install.sync().await;
    hub.create(&shop_spec()).await;
    assert!(
        hub.try_create("-bad", &json!({"clusterSelector": ""}))
            .await
    );

    let mut bad = hub.blueprint("-bad").await.unwrap();
    json_patch::merge(&mut bad, &damage);
    let listing = json!({"metadata": {}, "items": [bad, hub.blueprint("").await]});
    let reply = Fault::Reply(200, listing.to_string());
    hub.proxy
        .fail(1, |call| call.summary().ends_with("/blueprints"), reply);
    (install, hub)
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_crd_refuses_a_spec_that_makes_no_sense() {
    let hub = Hub::of(&mut Install::with_files(), "argocd").await;
    for refused in [
        json!({"clusterSelector": "", "members": [{"role": "owner"}]}),
        json!({"clusterSelector": "", "projects": [{"name": "a"}, {"name": "a"}]}),
        json!({"clusterSelector": "", "engine": "flux", "addons": [{"name": "a"}]}),
        json!({"projects": []}),
        json!({"clusterSelector": "", "policies": {"manifests": {"repository": "a", "branch": "b", "path": "c"}}}),
    ] {
        assert!(!hub.try_create("", &refused).await, "{refused}");
    }
    hub.create(&json!({"clusterSelector": ""})).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_malformed_spec_is_shown_in_its_status_and_stops_no_other_blueprint() {
    let (install, hub) = with_malformed_blueprint(json!({"spec": {"projects": "shop"}})).await;
    assert_one_problem(&install, "-bad: spec: ").await;
    assert!(ready_message(&hub, "-bad").await.starts_with("spec: "));
    assert_eq!(hub.all(ARGO_PROJECT).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_malformed_status_stops_no_other_blueprint() {
    let (install, hub) = with_malformed_blueprint(json!({"status": {"inventory": 1}})).await;
    assert_one_problem(&install, "-bad: it does not fit the schema").await;
    assert_eq!(hub.all(ARGO_PROJECT).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn bad_blueprints_do_not_hold_up_the_cluster_api_folder() {
    let mut pipeline = Pipeline::new().await.in_process();
    let hub = Hub::of(&mut pipeline, "argocd").await;
    assert!(
        hub.try_create("-selector", &json!({"clusterSelector": "a in ("}))
            .await
    );
    assert!(
        hub.try_create("-engine", &json!({"clusterSelector": "", "engine": "flux"}))
            .await
    );
    hub.create(&example("cluster-api/blueprint.yaml")["spec"])
        .await;
    let _serve = pipeline.spawn(&["serve"]);
    let _blueprints = pipeline.spawn(&["blueprints"]);

    let management = &pipeline.management;
    let namespace = Some(management.namespace.as_str());
    let cluster = example("cluster-api/cluster.yaml");
    management
        .api
        .ensure(management.resource, namespace, "prod", cluster)
        .await;
    management
        .set_kubeconfig("prod", &Workload::default().kubeconfig())
        .await;
    management
        .set_condition("prod", "ControlPlaneInitialized")
        .await;

    until("the project", async || {
        hub.all(ARGO_PROJECT).await.len() == 1
    })
    .await;
    for (suffix, words) in [
        ("-selector", "clusterSelector: "),
        ("-engine", "no target of type `flux`"),
    ] {
        until("the reason", async || {
            ready_message(&hub, suffix).await.contains(words)
        })
        .await;
    }
}
