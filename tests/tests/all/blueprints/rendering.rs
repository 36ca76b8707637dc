//! Which objects a Blueprint makes, where, and with how many calls.

use rollcall_clients::kubernetes::Object;
use rollcall_core::document;
use rollcall_tests::credentials::Workload;
use rollcall_tests::{Install, repository};
use serde_json::{Value, json};

use super::hub::{
    ARGO_PROJECT, BLUEPRINT, HELM_RELEASE, Hub, NONE, RENDERED, assert_one_problem, assert_quiet,
    pass, put_cluster, settle, shop_spec,
};

/// The example, with an OCI chart, a Git path that has values, and a repeated item in each list.
fn spec_with_every_feature(engine: &str) -> Value {
    let mut spec = shop_spec();
    spec["engine"] = engine.into();
    spec["addons"].as_array_mut().unwrap().extend([
        json!({
            "name": "oci",
            "helm": {
                "repository": "oci://registry.example/charts",
                "chart": "dns",
                "version": "1.0.0",
            },
        }),
        json!({
            "name": "valued",
            "git": {"repository": "https://git.example/charts", "branch": "main", "path": "a"},
            "values": {"site": "$(cluster.name)"},
        }),
    ]);
    for list in ["namespaces", "members", "repositories"] {
        let items = spec["projects"][0][list].as_array_mut().unwrap();
        items.push(items[0].clone());
    }
    spec
}

/// Renders that spec for the cluster `prod` in one variant of an engine.
async fn render(variant: &str) -> (Install, Hub) {
    let engine = variant.trim_end_matches("-eks");
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, engine).await;
    let mut workload = Workload {
        // Nothing listens there. It is fixed, since the golden files hold it.
        server: "https://127.1.0.0:1".into(),
        ..Workload::default()
    };
    if variant == "kubevela" {
        install.set("/targets/kubevela", json!({"join": false}));
    }
    if variant == "flux-eks" {
        install.set(
            "/targets/flux",
            json!({"form": "config-map", "account": "123456789012"}),
        );
        let args = [
            "eks",
            "get-token",
            "--cluster-name",
            "prod",
            "--region",
            "eu-west-1",
        ];
        workload.user = json!({"exec": {"command": "aws", "args": args}});
    }
    put_cluster(&install, "prod", &workload, "prod");
    hub.create(&spec_with_every_feature(engine)).await;
    settle(&install).await;
    (install, hub)
}

/// What was written to each object, without what the server added.
async fn written_yaml(hub: &Hub) -> String {
    let mut text = String::new();
    for resource in RENDERED {
        for object in hub.all(resource).await {
            let body = serde_json::from_str(&object.annotations()["rollcall.dev/applied"]).unwrap();
            text += "---\n";
            text += &document::to_yaml(&resource.object(None, object.name(), body));
        }
    }
    text
}

const VARIANTS: [&str; 5] = ["argocd", "fleet", "flux", "flux-eks", "kubevela"];

#[tokio::test]
#[ignore = "needs the stack"]
async fn one_blueprint_renders_for_every_engine() {
    for variant in VARIANTS {
        let (_install, hub) = render(variant).await;
        let text = written_yaml(&hub).await;
        let golden = repository().join(format!("tests/golden/blueprint-{variant}.yaml"));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            std::fs::write(&golden, &text).unwrap();
        }
        let expected = std::fs::read_to_string(golden).unwrap();
        assert_eq!(text, expected, "UPDATE_GOLDEN=1 rewrites it");
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_second_pass_writes_nothing_in_any_engine() {
    for variant in VARIANTS {
        let (install, hub) = render(variant).await;
        assert_quiet(&install, &hub).await;
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn only_argo_cd_takes_values_for_a_git_path() {
    for variant in VARIANTS {
        let (_install, hub) = render(variant).await;
        let unsupported = hub.status().await["unsupported"].to_string();
        let is_reported = unsupported.contains("no values for a Git path");
        assert_eq!(is_reported, variant != "argocd", "{variant}");
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_missing_label_fails_only_its_addon_in_its_cluster() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    put_cluster(&install, "prod", &Workload::default(), "prod");
    install.add_manifests("bare", &Workload::default(), json!({"name": "bare"}));
    let mut spec = shop_spec();
    spec["clusterSelector"] = "".into();
    hub.create(&spec).await;
    install.sync().await;

    let problem =
        "local/bare: template-failed: add-on `metrics`: there is no `$(cluster.labels.env)`";
    assert_one_problem(&install, problem).await;
    let made = [
        hub.all(ARGO_PROJECT).await,
        hub.all(super::hub::ARGO_APP).await,
    ]
    .concat();
    let names: Vec<&str> = made.iter().map(Object::name).collect();
    assert_eq!(
        names,
        [
            "bare-shop",
            "prod-shop",
            "bare-policies",
            "prod-metrics",
            "prod-policies"
        ]
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn platforms_narrows_a_blueprint_to_some_targets() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    let other_namespace = hub.api.namespace("other").await;
    install.config["targets"]["other"] = hub.target("argocd");
    install.set("/targets/other", json!({"namespace": other_namespace}));
    let workload = Workload::default();
    put_cluster(&install, "prod", &workload, "prod");
    hub.create(&json!({
        "clusterSelector": "!x",
        "platforms": ["other"],
        "projects": [{"name": "a", "namespaces": ["a"]}],
    }))
    .await;

    settle(&install).await;
    let projects = hub.api.list(ARGO_PROJECT, Some(&other_namespace)).await;
    assert_eq!(
        projects[0]["spec"]["destinations"][0]["server"],
        workload.server
    );
    assert!(hub.all(ARGO_PROJECT).await.is_empty());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn kubectl_shows_a_blueprints_columns() {
    let (_install, hub) = render("argocd").await;
    let columns = hub.api.columns(&BLUEPRINT.path(None, &hub.name)).await;
    assert_eq!(
        columns,
        json!([hub.name, "env=prod", 1, "False", "Progressing"])
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn two_hundred_clusters_with_five_projects_take_one_write_for_each_object() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    for number in 0..200 {
        put_cluster(
            &install,
            &format!("c{number}"),
            &Workload::default(),
            "prod",
        );
    }
    let projects =
        ["a", "b", "c", "d", "e"].map(|name| json!({"name": name, "namespaces": [name]}));
    hub.create(&json!({"clusterSelector": "env=prod", "projects": projects}))
        .await;
    install.sync().await;

    hub.proxy.take();
    assert_eq!(pass(&install).await, NONE);
    let status_writes = 2;
    assert_eq!(hub.proxy.take_writes().len(), 200 * 5 + status_writes);
    assert_quiet(&install, &hub).await;
    assert_eq!(hub.status().await["clusters"], 200);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_helm_release_keeps_the_retries_that_it_has() {
    let (install, hub) = render("flux").await;
    let retries = |count: i64| json!({"spec": {"install": {"remediation": {"retries": count}}}});
    hub.patch(HELM_RELEASE, "prod-metrics", retries(30)).await;
    let mut addons = shop_spec()["addons"].take();
    addons[0]["helm"]["version"] = "2.0.0".into();
    hub.edit(json!({"addons": addons})).await;

    settle(&install).await;
    let spec = hub.get(HELM_RELEASE, "prod-metrics").await["spec"].take();
    assert_eq!(spec["chart"]["spec"]["version"], "2.0.0");
    assert_eq!(spec["install"]["remediation"]["retries"], 30);
    assert_quiet(&install, &hub).await;
}
