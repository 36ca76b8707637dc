//! The setting `outputs`.

use super::*;

#[tokio::test]
async fn a_mapping_that_names_a_missing_output_is_an_error() {
    let workload = Workload::default();
    let outputs =
        json!({"url": workload.server, "ca_cert": workload.ca, "login": workload.token()});
    let mut scene = Scene::with("shop.json", &printed(&outputs));
    scene.source(json!({"outputs": {"server": "url", "ca": "ca_cret", "token": "login"}}));
    assert_has(
        &scene.problem().await,
        &["no output `ca_cret`", "nearest is `ca_cert`"],
    );
    assert_eq!(scene.names(), [""; 0]);

    scene.source(json!({"outputs": {"server": "url", "ca": "ca_cert", "token": "login"}}));
    assert_eq!(scene.codes().await, [""; 0]);
    scene.put(
        "shop.json",
        &printed(&and(&outputs, json!({"ca_cert": "", "login": planted()}))),
    );
    assert_has(
        &scene.problem().await,
        &["outputs-invalid", "no output `ca_cert`"],
    );
    scene.assert_holds("shop", &workload);
}

#[tokio::test]
async fn a_mapping_for_one_workspace_does_not_hide_the_others() {
    let [east, west, lab] = [(); 3].map(|()| Workload::default());
    let both = json!({"east": east.kubeconfig(), "all": [west.kubeconfig(), east.kubeconfig()]});
    let mut scene = Scene::with("shop.json", &printed(&both));
    scene.put(
        "lab.json",
        &printed(&json!({"kubeconfig": lab.kubeconfig()})),
    );
    scene.put("network.json", &printed(&json!({"vpc_id": "vpc-1"})));
    scene.source(json!({"outputs": {"kubeconfig": "east"}}));
    assert_eq!(scene.codes().await, ["mapping-unused"]);
    scene.assert_holds("shop", &east);
    scene.assert_holds("lab", &lab);

    scene.put("store.json", &printed(&both));
    scene.source(json!({"outputs": [
        {"workspaces": ["shop"], "kubeconfig": "east"},
        {"workspaces": ["st*"], "kubeconfig": "all[0]"},
    ]}));
    assert_eq!(scene.codes().await, [""; 0]);
    scene.assert_holds("store", &west);
}
