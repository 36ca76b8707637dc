//! Checks against other projects' own files, which are not in this repository.
//!
//! `ROLLCALL_UPSTREAM` names the folder that holds them. Without it these tests fail, so
//! `make test` skips them and says so.

use std::path::PathBuf;

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::client;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::standins::karpor::Karpor;
use rollcall_tests::standins::kkp::Kkp;
use rollcall_tests::standins::rancher::{Rancher, WORKSPACE};
use rollcall_tests::standins::{Service, StandIn};
use rollcall_tests::targets::Platform;
use rollcall_tests::{Install, Pipeline, upstream};
use serde_json::{Value, json};

use crate::reasons;
use crate::terraform_cloud::assert_listing_is_read;
use crate::webhook::{assert_only_the_queue_was_called, parse_sample_notifications, start_webhook};

const CRD: Resource = Resource::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);

fn upstream_path(name: &str) -> PathBuf {
    let path = upstream(name).expect("this test needs ROLLCALL_UPSTREAM");
    assert!(path.exists(), "{path:?} is missing");
    path
}

/// Checks that the API server has the schemas of this CRD, and not ones that take any field.
async fn assert_serves_crd(api: &ApiServer, name: &str, file: PathBuf) {
    let text = std::fs::read_to_string(file).unwrap();
    let published = text
        .split("\n---\n")
        .map(|part| document::first(part.as_bytes()).unwrap())
        .find(|crd| crd.name() == name)
        .unwrap();
    let served = api.get(CRD, None, name).await.unwrap();

    let fields = |crd: &Value| {
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        [schema, &schema["properties"]["spec"]].map(|schema| {
            let fields = schema["properties"].as_object().into_iter().flatten();
            fields.map(|(name, _)| name.clone()).collect::<Vec<_>>()
        })
    };
    assert_ne!(fields(&published)[0], [""; 0], "{name}");
    assert_eq!(fields(&served), fields(&published), "{name}");
}

/// Registers a cluster, rotates its token and removes it. A field that the platform dropped would
/// show as a change that never ends.
async fn assert_takes_a_cluster(mut install: Install, platform: &dyn Platform) {
    install.config["targets"]["it"] = platform.config(&install);
    let first = platform.workload();
    for workload in [&first, &first.rotated()] {
        install.add_manifests("prod", workload, json!({"name": "prod"}));
        assert_eq!(reasons(&install.sync().await), [""; 0]);
        assert_eq!(platform.held().await.len(), 1);
        assert!(!install.sync().await.has_change());
    }

    let deleted = json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"});
    install.add_manifests("prod", &first, deleted);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(platform.held().await, []);
}

/// Checks that the stand-in holds each request against the API description.
async fn assert_enforces_description<S: Service>(service: &StandIn<S>) {
    let server = &service.proxy.server;
    let request = client(&server.ca).get(format!("{}/not/described", server.url));
    let reply = request.send().await.unwrap();
    assert_eq!(reply.status(), http::StatusCode::IM_A_TEAPOT);
}

/// Checks that the target of this kind writes what the platform's own CRD accepts and keeps.
async fn assert_target_fits_crd(kind: &str, name: &str, file: PathBuf) {
    let install = Install::with_files();
    let platform = rollcall_tests::targets::platform(kind, &install).await;
    assert_serves_crd(&ApiServer::second(), name, file).await;
    assert_takes_a_cluster(install, &*platform).await;
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn a_cluster_under_cluster_apis_crd_is_registered() {
    let file = upstream_path("crds/cluster.x-k8s.io_clusters.yaml");
    let pipeline = Pipeline::new().await.in_process();
    let management = &pipeline.management;
    assert_serves_crd(&management.api, "clusters.cluster.x-k8s.io", file).await;

    management
        .create("prod", &Workload::default(), json!({}))
        .await;
    assert_eq!(reasons(&pipeline.sync().await), [""; 0]);
    assert!(pipeline.entry("prod").await.is_some());
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn fleets_crd_takes_our_entries() {
    let file = upstream_path("crds/fleet.cattle.io_crds.yaml");
    assert_target_fits_crd("fleet", "clusters.fleet.cattle.io", file).await;
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn the_cluster_profile_crd_takes_our_entries() {
    let file = upstream_path("crds/multicluster.x-k8s.io_clusterprofiles.yaml");
    let name = "clusterprofiles.multicluster.x-k8s.io";
    assert_target_fits_crd("cluster_profile", name, file).await;
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn ranchers_crds_take_our_entries() {
    let rancher = Rancher::start(true).await;
    for (group, plural) in [
        ("management", "clusters"),
        ("management", "clusterregistrationtokens"),
        ("management", "fleetworkspaces"),
        ("management", "settings"),
        ("provisioning", "clusters"),
    ] {
        let file = upstream_path(&format!("crds/{group}.cattle.io_{plural}.yaml"));
        assert_serves_crd(&rancher.api, &format!("{plural}.{group}.cattle.io"), file).await;
    }
    assert_takes_a_cluster(Install::with_files(), &rancher).await;

    let mut install = Install::with_files();
    install.config["targets"]["it"] = rancher.config(&install);
    install.set("/targets/it", json!({"workspace": "edge"}));
    rancher.api.ensure(WORKSPACE, None, "edge", json!({})).await;
    install.add_cluster("shop", &rancher.workload());
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(
        rancher.held().await[0].whole["spec"],
        json!({"displayName": "shop", "fleetWorkspaceName": "edge"})
    );
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn kubevelas_crd_keeps_the_rest_of_a_tracker_that_a_cluster_is_taken_out_of() {
    let file = "crds/core.oam.dev_resourcetrackers.yaml";
    let trackers = Resource::new(
        "core.oam.dev/v1beta1",
        "ResourceTracker",
        "resourcetrackers",
    );
    // The other tests' hub may already serve trackers under a CRD that takes any field.
    let hub = ApiServer::first();
    hub.serve(trackers, "Cluster", Some(file)).await;
    assert_serves_crd(&hub, "resourcetrackers.core.oam.dev", upstream_path(file)).await;
    let name = rollcall_tests::unique("c");
    let resource = |cluster: &str| json!({"cluster": cluster, "apiVersion": "v1", "kind": "Service", "name": "web", "component": "web"});
    let spec = |resources: &[Value]| json!({"type": "versioned", "applicationGeneration": 1, "managedResources": resources});
    let tracker = json!({"spec": spec(&[resource(&name), resource("other")])});
    hub.ensure(trackers, None, &name, tracker).await;

    let mut install = Install::with_files();
    install.config["targets"]["it"] = json!({
        "type": "kubevela",
        "kubeconfig": install.secret(&hub.admin.kubeconfig()),
        "namespace": hub.namespace("vela").await,
        "join": false,
    });
    let workload = Workload::default();
    let deleted = json!({"name": name, "deletionTimestamp": "2026-01-01T00:00:00Z"});
    for metadata in [json!({"name": name}), deleted] {
        install.add_manifests("prod", &workload, metadata);
        assert_eq!(reasons(&install.sync().await), [""; 0]);
    }
    let tracker = hub.get(trackers, None, &name).await.unwrap();
    assert_eq!(tracker["spec"], spec(&[resource("other")]));
}

#[tokio::test]
#[ignore = "needs upstream's files"]
async fn our_requests_keep_to_karpors_api_description() {
    upstream_path("openapi/karpor.swagger.json");
    let karpor = StandIn::<Karpor>::start().await;
    assert_enforces_description(&karpor).await;
    assert_takes_a_cluster(Install::with_files(), &karpor).await;
}

#[tokio::test]
#[ignore = "needs upstream's files"]
async fn our_requests_keep_to_kkps_api_description() {
    upstream_path("openapi/kkp.swagger.json");
    let kkp = StandIn::<Kkp>::start().await;
    assert_enforces_description(&kkp).await;
    assert_takes_a_cluster(Install::with_files(), &kkp).await;
}

#[test]
#[ignore = "needs upstream's files"]
fn terraform_clouds_sample_notifications_all_parse() {
    assert!(parse_sample_notifications(&upstream_path("tfc")) > 0);
}

#[tokio::test]
#[ignore = "needs upstream's files"]
async fn terraform_clouds_sample_listing_is_read() {
    let file = upstream_path("tfc/reply-workspaces-list.json");
    assert_listing_is_read(std::fs::read_to_string(file).unwrap()).await;
}

#[tokio::test]
#[ignore = "needs upstream's files and the stack"]
async fn the_webhook_answers_lambdas_sample_requests_with_404_and_refuses_other_events() {
    let files: Vec<_> = std::fs::read_dir(upstream_path("lambda-events"))
        .unwrap()
        .collect();
    assert!(!files.is_empty());
    let (pipeline, cloud, function) = start_webhook().await;

    for file in files {
        let path = file.unwrap().path();
        let payload: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        let is_request = payload.get("requestContext").is_some();
        let reply = function.invoke(payload).await;
        if is_request {
            assert_eq!(reply.unwrap()["statusCode"], 404, "{path:?}");
        } else {
            assert!(reply.is_err(), "{path:?}");
        }
    }
    assert_only_the_queue_was_called(&pipeline, &cloud);
}
