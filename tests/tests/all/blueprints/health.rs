//! `Ready`, by what each platform says of the add-ons.

use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};

use super::fleet_of_clusters::{Clusters, chart, flux_status};
use super::hub::{ARGO_APP, HELM_RELEASE, assert_one_problem, assert_quiet, put_cluster, settle};

const GIT_REPO: Resource = Resource::new("fleet.cattle.io/v1alpha1", "GitRepo", "gitrepos");
const HELM_OP: Resource = Resource::new("fleet.cattle.io/v1alpha1", "HelmOp", "helmops");
const VELA_APP: Resource = Resource::new("core.oam.dev/v1beta1", "Application", "applications");

fn argo_status(object: &Value, is_well: bool) -> Value {
    let spec = &object["spec"];
    json!({
        "health": {"status": if is_well { "Healthy" } else { "Degraded" }},
        "sync": {"status": "Synced", "comparedTo": {"source": spec["source"], "destination": spec["destination"]}},
    })
}

fn fleet_status(object: &Value, is_well: bool) -> Value {
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "gitJobStatus": "Current",
        "readyClusters": u8::from(is_well),
        "desiredReadyClusters": 1,
        "summary": {"errApplied": u8::from(!is_well)},
        "conditions": [{"type": "Ready", "status": if is_well { "True" } else { "False" }}],
    })
}

fn vela_status(object: &Value, is_well: bool) -> Value {
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "status": if is_well { "running" } else { "workflowFailed" },
        "services": [{"name": "cni", "healthy": is_well}],
    })
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn ready_follows_each_platforms_verdict_on_the_present_spec() {
    let git = |it: &str| json!({"name": "cni", "git": {"repository": "https://127.0.0.1:1/r", "branch": it, "path": "p"}});
    for (engine, kind, status) in [
        ("argocd", ARGO_APP, argo_status as fn(&Value, bool) -> Value),
        ("flux", HELM_RELEASE, flux_status),
        ("fleet", GIT_REPO, fleet_status),
        ("kubevela", VELA_APP, vela_status),
    ] {
        let addons =
            |it| json!({"addons": [if engine == "fleet" { git(it) } else { chart("cni", it) }]});
        let clusters = Clusters::new(engine, &["a", "b"], addons("1")).await;
        let after_a_pass = async || {
            settle(&clusters.install).await;
            format!(
                "{}: {}",
                clusters.reason().await.as_str().unwrap(),
                clusters.states().await
            )
        };
        assert_eq!(
            after_a_pass().await,
            "Progressing: Progressing Progressing",
            "{engine}"
        );

        clusters.report(kind, "a-cni", |it| status(it, true)).await;
        clusters.report(kind, "b-cni", |it| status(it, false)).await;
        assert_eq!(
            after_a_pass().await,
            "Unhealthy: Healthy Unhealthy",
            "{engine}"
        );
        assert!(!clusters.hub.status().await.to_string().contains("planted"));

        clusters.report(kind, "b-cni", |it| status(it, true)).await;
        assert_eq!(after_a_pass().await, "Applied: Healthy Healthy", "{engine}");
        assert!(
            clusters
                .hub
                .blueprint("")
                .await
                .unwrap()
                .has_condition("Ready")
        );

        clusters.hub.edit(addons("2")).await;
        for _ in 0..2 {
            assert_eq!(
                after_a_pass().await,
                "Progressing: Progressing Progressing",
                "{engine}"
            );
        }
        assert_quiet(&clusters.install, &clusters.hub).await;
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_helm_ops_status_is_not_believed_just_after_a_change() {
    let clusters = Clusters::new("fleet", &["a"], json!({})).await;
    settle(&clusters.install).await;
    clusters
        .report(HELM_OP, "a-cni", |it| fleet_status(it, true))
        .await;
    clusters
        .hub
        .edit(json!({"addons": [chart("cni", "2")]}))
        .await;
    for _ in 0..2 {
        settle(&clusters.install).await;
        assert_eq!(clusters.states().await, "Progressing");
    }

    let mut changes = clusters.hub.get(HELM_OP, "a-cni").await["metadata"]["managedFields"].take();
    for change in changes.as_array_mut().unwrap() {
        change["time"] = "2020-01-01T00:00:00Z".into();
    }
    (clusters.hub.patch(
        HELM_OP,
        "a-cni",
        // The server ignores a change of nothing but these times.
        json!({"metadata": {"managedFields": changes, "labels": {"aged": "yes"}}}),
    ))
    .await;
    settle(&clusters.install).await;
    assert_eq!(clusters.states().await, "Healthy");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_missing_label_holds_back_only_its_addon_and_prunes_nothing() {
    let clusters = Clusters::new("flux", &["a"], json!({"prune": true})).await;
    settle(&clusters.install).await;
    let before = clusters.hub.get(HELM_RELEASE, "a-cni").await;

    let mut cni = chart("cni", "2");
    cni["values"] = json!({"zone": "$(cluster.labels.zone)"});
    clusters
        .hub
        .edit(json!({"addons": [cni, chart("dns", "1")]}))
        .await;
    assert_one_problem(
        &clusters.install,
        "add-on `cni`: there is no `$(cluster.labels.zone)`",
    )
    .await;
    assert_eq!(clusters.releases().await, "a-cni:1 a-dns:1");
    assert_eq!(clusters.hub.get(HELM_RELEASE, "a-cni").await, before);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn objects_take_labels_and_annotations_and_lose_them_again() {
    let mut cni = chart("cni", "1");
    cni["metadata"] = json!({"labels": {"team": "net"}, "annotations": {"notify": "#net"}});
    let spec =
        json!({"addons": [cni], "commonMetadata": {"labels": {"team": "ops", "tier": "base"}}});
    let clusters = Clusters::new("flux", &[], spec).await;
    put_cluster(&clusters.install, "a", &Default::default(), "prod");
    settle(&clusters.install).await;
    let release = clusters.hub.get(HELM_RELEASE, "a-cni").await;
    assert_eq!(
        release["metadata"]["labels"],
        json!({"team": "net", "tier": "base"})
    );
    assert_eq!(release.annotations()["notify"], "#net");

    clusters
        .hub
        .edit(json!({"addons": [chart("cni", "1")], "commonMetadata": null}))
        .await;
    settle(&clusters.install).await;
    let now = clusters.hub.get(HELM_RELEASE, "a-cni").await;
    assert_eq!(now["metadata"]["labels"], Value::Null);
    assert!(!now.annotations().contains_key("notify"));
    assert_eq!(now["metadata"]["uid"], release["metadata"]["uid"]);

    let ours = json!({"commonMetadata": {"annotations": {"rollcall.dev/blueprint": "x"}}});
    clusters.hub.edit(ours).await;
    assert_one_problem(&clusters.install, "rollcall's own").await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn argo_cds_leftovers_are_no_fault_and_its_verdict_on_another_namespace_does_not_count() {
    let clusters = Clusters::new("argocd", &["a"], json!({})).await;
    settle(&clusters.install).await;
    let with_leftover = |object: &Value| {
        let mut status = argo_status(object, true);
        status["sync"]["status"] = "OutOfSync".into();
        status["resources"] =
            json!([{"name": "old", "status": "OutOfSync", "requiresPruning": true}]);
        status
    };
    clusters.report(ARGO_APP, "a-cni", with_leftover).await;
    settle(&clusters.install).await;
    assert_eq!(clusters.states().await, "Healthy");

    let mut cni = chart("cni", "1");
    cni["namespace"] = "elsewhere".into();
    clusters.hub.edit(json!({"addons": [cni]})).await;
    for _ in 0..2 {
        settle(&clusters.install).await;
        assert_eq!(clusters.states().await, "Progressing");
    }
}
