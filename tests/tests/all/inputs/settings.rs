//! Settings as people write them, and those that say what an input leaves open.

use rollcall_app::config::Config;
use rollcall_core::Origin;
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::registry::Registry;
use rollcall_tests::standins::terraform_cloud::TerraformCloud;

use super::*;

#[tokio::test]
async fn cloud_login_serves_a_kubeconfig_or_outputs_with_no_user() {
    let workload = with_user(&Workload::default(), json!({}));
    let outputs = json!({"host": workload.server, "cluster_ca_certificate": workload.ca});
    for text in [workload.kubeconfig(), printed(&outputs)] {
        let mut scene = Scene::with("shop.yaml", &text);
        assert_has(
            &scene.problem().await,
            &["kubeconfig-no-credential", "`cloudLogin`"],
        );
        for (cloud, plugin) in [("gke", "gcp"), ("aks", "azure")] {
            scene.source(json!({"cloudLogin": cloud}));
            assert_eq!(scene.codes().await, [""; 0]);
            assert_eq!(scene.entry("shop")["execProviderConfig"]["args"][0], plugin);
        }
        scene.source(json!({"cloudLogin": "eks", "eksClusterName": "{name}"}));
        assert_eq!(scene.codes().await, [""; 0]);
        assert_eq!(scene.entry("shop")["awsAuthConfig"]["clusterName"], "shop");
    }
}

#[tokio::test]
async fn the_source_and_the_target_each_have_their_own_role_in_the_clusters_account() {
    let workload = Workload::default();
    let outputs = json!({"eks": {"endpoint": workload.server, "ca": workload.ca, "arn": ARN}});
    let mut scene = Scene::with("shop.json", &printed(&outputs));
    scene.source(json!({"eksRoleArn": "arn:aws:iam::{account}:role/rollcall"}));
    scene.set(
        "/targets/argocd",
        json!({"eksRoleArn": "arn:aws:iam::{account}:role/argocd"}),
    );
    assert_eq!(scene.codes().await, [""; 0]);

    let role = &scene.entry("shop")["awsAuthConfig"]["roleARN"];
    assert_eq!(role, "arn:aws:iam::111122223333:role/argocd");
    let id = Origin::new("local", "shop").unkeyed_cluster();
    let record = scene
        .app()
        .await
        .engine()
        .record(&id)
        .await
        .unwrap()
        .unwrap();
    assert_has(
        record.encode().expose(),
        &["arn:aws:iam::111122223333:role/rollcall"],
    );
}

#[tokio::test]
async fn argo_cds_aks_login_is_a_setting_and_a_change_is_reported() {
    let line = format!(
        "kubelogin get-token --server-id 6dae42f8-4368-4678-94ff-3960e28e3630 --login spn \
         --client-secret {} -e AzureChinaCloud",
        planted()
    );
    let mut scene = Scene::with(
        "shop.yaml",
        &with_plugin(&Workload::default(), &line).kubeconfig(),
    );
    assert_has(
        &scene.problem().await,
        &["login-replaced", "\"spn\"", "AzureChinaCloud"],
    );

    let azure =
        json!({"loginMethod": "spn", "environment": "AzureChinaCloud", "tenantId": "other"});
    scene.set("/targets/argocd", json!({"azure": azure}));
    assert_eq!(scene.codes().await, [""; 0]);
    assert_eq!(
        scene.entry("shop")["execProviderConfig"]["env"],
        json!({"AAD_LOGIN_METHOD": "spn", "AAD_ENVIRONMENT_NAME": "AzureChinaCloud", "AZURE_TENANT_ID": "other"})
    );
    assert!(!scene.sync().await.has_change());
}

#[tokio::test]
async fn two_tags_with_one_key_both_count_and_the_url_may_end_in_the_apis_path() {
    let cloud = StandIn::<TerraformCloud>::start().await;
    let id = cloud.state().add("shop");
    cloud
        .state()
        .apply(&id, json!({"kubeconfig": Workload::default().kubeconfig()}));
    cloud.state().workspace(&id).tags = vec!["app:web".into(), "app:api".into()];
    let mut scene = Scene::new();
    cloud.attach(&mut scene);
    let url = format!("{}/api/v2/", cloud.proxy.server.url);
    scene.set(
        "/sources/tfc",
        json!({"url": url, "workspaces": {"tags": ["app:web"]}}),
    );
    scene.set("/targets/argocd", json!({"selector": "app=web"}));

    assert_has(&scene.problem().await, &["label-skipped", "`app=web`"]);
    assert_eq!(scene.secrets()["shop"]["metadata"]["labels"]["app"], "api");
}

#[tokio::test]
async fn a_token_that_was_saved_as_a_key_and_a_value_is_used_or_named() {
    let registry = StandIn::<Registry>::start().await;
    let mut scene = Scene::with("shop.yaml", &Workload::default().kubeconfig());
    scene.config["targets"] = json!({"registry": registry.config(&scene, "http")});
    let several = scene.secret(&json!({"token": registry.token, "user": "robot"}).to_string());
    scene.set("/targets/registry", json!({"token": several}));
    assert_has(
        &scene.problem().await,
        &["setting-unavailable", "is JSON", "token alone"],
    );

    let only = scene.secret(&json!({"token": registry.token}).to_string());
    scene.set("/targets/registry", json!({"token": only}));
    assert_eq!(scene.codes().await, [""; 0]);
    assert!(registry.state().clusters.contains_key("shop"));
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn a_tilde_or_a_variable_never_becomes_a_folder() {
    let mut scene = Scene::with("shop.yaml", &Workload::default().kubeconfig());
    let home = scene.path("home").display().to_string();
    scene.env.insert("HOME", home);
    for (path, folder) in [
        ("~/one", "one"),
        ("$HOME/two", "two"),
        ("${HOME}/three", "three"),
    ] {
        scene.set("/targets/argocd", json!({"path": path}));
        scene.run(&["sync"]).await.expect(0);
        assert!(scene.read(&format!("home/{folder}/shop.yaml")).is_some());
    }
    for path in [
        "$ROLLCALL_UNSET/out",
        "~other/out",
        "%APPDATA%/out",
        "$(HOME)/out",
    ] {
        scene.config["store"] = json!({"type": "directory", "path": path});
        let refused = scene.run(&["sync"]).await.expect(2);
        assert_has(&refused.stderr, &["`store.path`"]);
    }
    // Format 1 made such a folder, and its entries must not be left behind.
    scene.config["store"] = Value::Null;
    std::fs::create_dir(scene.path("~")).unwrap();
    std::fs::rename(scene.path("home/one"), scene.path("~/one")).unwrap();
    scene.set("/targets/argocd", json!({"path": "~/one"}));
    assert_has(
        &scene.run(&["sync"]).await.expect(0).stderr,
        &["is used as it is written"],
    );
    assert!(!scene.path("home/one").exists());
}

#[test]
fn every_fault_of_a_config_is_reported_at_once_with_a_fitting_hint() {
    let text = "version: 1
sources:
  a: {type: cluster-api}
  b: {type: hcp-terraform}
  c: {type: capi}
targets:
  d: {type: directory, path: out, selector: {matchLabels: {env: prod}}, formt: argocd}
  e: {type: kubermatic}
  f: {type: directory, path: out, timeout: 0s}
";
    let error = Config::parse("config", text).unwrap_err().to_string();
    let expected = [
        "line 1: `instance` is required",
        "the nearest is `capi`",
        "the nearest is `terraform-cloud`",
        "line 5: `sources.c` needs exactly one of",
        "the nearest is `format`",
        "key=value",
        "the nearest is `kkp`",
        "line 9: `targets.f.timeout`",
    ];
    assert_has(&error, &expected);
    assert_eq!(error.lines().count(), expected.len());
}
