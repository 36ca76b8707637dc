//! Files as people and their tools save them.

use super::*;

pub(super) fn secret(name: &str, key: &str, workload: &Workload) -> Value {
    json!({"kind": "Secret", "metadata": {"name": name}, "data": {key: base64(workload.kubeconfig())}})
}

fn cluster(name: &str) -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"name": name},
        "status": {"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]},
    })
}

pub(super) fn list(items: &[Value]) -> String {
    json!({"kind": "List", "items": items}).to_string()
}

#[tokio::test]
async fn endings_count_in_any_case_and_leftovers_are_skipped() {
    let workload = Workload::default();
    let scene = Scene::with("shop.YAML", &workload.kubeconfig());
    for leftover in [
        "shop.yaml.orig",
        "shop.yaml.BAK",
        "shop.yaml.swp",
        "#shop.yaml#",
        "shop.yaml.2026-01-01",
        "~$shop.yaml",
    ] {
        scene.put(leftover, &workload.rotated().kubeconfig());
    }
    for side_file in [
        "desktop.ini",
        "Thumbs.db",
        "README.txt",
        "README",
        "shop.YAML:Zone.Identifier",
    ] {
        scene.put(side_file, "[Section]\nKey=1\n");
    }
    assert_eq!(scene.codes().await, [""; 0]);
    assert_eq!(scene.names(), ["shop"]);
    scene.assert_holds("shop", &workload);
}

#[tokio::test]
async fn a_lone_secret_is_a_cluster_named_after_its_file() {
    let workload = Workload::default();
    for key in ["kubeconfig", "admin.conf", "any"] {
        let scene = Scene::with(
            "shop.yaml",
            &secret("connection", key, &workload).to_string(),
        );
        assert_eq!(scene.codes().await, [""; 0]);
        scene.assert_holds("shop", &workload);
    }
}

#[tokio::test]
async fn a_list_may_grow_to_several_clusters_and_shrink_again_without_losing_an_entry() {
    let [prod, dev] = [(); 2].map(|()| Workload::default());
    let one = [cluster("prod"), secret("prod-kubeconfig", "value", &prod)];
    let other = [cluster("dev"), secret("dev-kubeconfig", "value", &dev)];
    let scene = Scene::with("all.yaml", &list(&one));
    scene.sync().await;

    let mut both = [one.clone(), other].concat();
    for is_paused in [true, true, true, false, false] {
        both[0]["spec"]["paused"] = is_paused.into();
        scene.put("all.yaml", &list(&both));
        assert!(!scene.sync().await.has_failure());
        assert_eq!(scene.names(), ["dev", "prod"]);
    }
    assert_eq!(scene.codes().await, [""; 0]);
    scene.assert_holds("dev", &dev);

    scene.put("all.yaml", &list(&one));
    for _ in 0..3 {
        scene.sync().await;
        scene.assert_holds("prod", &prod);
    }
    assert_eq!(scene.names(), ["prod"]);
}

#[tokio::test]
async fn unquoted_labels_arrive_as_they_were_typed() {
    let text = format!(
        "apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: shop
  labels: {{k8s: 1.30, account: 012345678901, build: 1e3, gpu: true}}
status: {}
---
{}",
        cluster("shop")["status"],
        secret("shop-kubeconfig", "value", &Workload::default())
    );
    let scene = Scene::with("shop.yaml", &text);
    assert_eq!(scene.codes().await, [""; 0]);
    let labels = &scene.secrets()["shop"]["metadata"]["labels"];
    let values = ["k8s", "account", "build", "gpu"].map(|key| labels[key].as_str().unwrap());
    assert_eq!(values, ["1.30", "012345678901", "1e3", "true"]);
}

#[tokio::test]
async fn a_form_that_is_not_read_is_named_with_the_way_to_save_it() {
    let kubeconfig = format!("apiVersion: v1\nclusters: []\ntoken: {}\n", planted());
    let state =
        json!({"terraform_version": "1.11.5", "outputs": {"kubeconfig": {"value": kubeconfig}}});
    for (text, named) in [
        (format!("<<EOT\n{kubeconfig}\nEOT\n"), ["heredoc", "-raw"]),
        (
            state.to_string(),
            ["Terraform state", "terraform output -json"],
        ),
        (
            "kubeconfig = <sensitive>\n".into(),
            ["for people", "terraform output -json"],
        ),
        (json!(kubeconfig).to_string(), ["JSON string", "-raw"]),
        (base64(&kubeconfig), ["base64", "base64 -d"]),
        (
            "clusters: ENC[AES256_GCM,data:0]\nsops: {version: 3}\n".into(),
            ["SOPS", "--decrypt"],
        ),
        (
            format!("Fetching the cluster\n{kubeconfig}"),
            ["the ", "no line above"],
        ),
    ] {
        assert_has(&Scene::with("shop.yaml", &text).problem().await, &named);
    }
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn replay_takes_what_sqs_receive_message_prints() {
    let scene = Scene::with("shop.yaml", &Workload::default().kubeconfig());
    let body = json!({"version": 1, "source": "local", "key": "shop"}).to_string();
    scene.write(
        "messages.json",
        &json!({"Messages": [{"MessageId": "1", "Body": body}]}).to_string(),
    );
    scene.run(&["replay", "messages.json"]).await.expect(0);
    assert_eq!(scene.names(), ["shop"]);
}
