//! Installs that were left in the middle of something, or that keep more than records and entries.
//! Each scene goes on with the commands that followed then.

use axum::Router;
use jiff::Timestamp;
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::proxy::Call;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, Server};
use serde_json::{Value, json};

use super::output::FREE;
use super::scene::Scene;
use super::{Release, assert_covers, samples};

/// The scene's records, by the names of their files.
pub(super) fn records_in(scene: &Scene) -> Vec<(String, String)> {
    let files = scene.0.map("/files").into_iter();
    files
        .filter(|(name, _)| name.ends_with("/kubeconfig"))
        .collect()
}

/// With its objects on a real server, and that server's uids in the place of the frozen ones.
async fn on_a_server(scene: Scene) -> (Scene, Install) {
    let api = ApiServer::second();
    let system = api.get(Resource::NAMESPACE, None, "kube-system").await;
    let mut scene = scene.rename("identity", system.unwrap().uid());
    let objects = scene.0["objects"].as_array().unwrap().clone();
    for (then, now) in objects.iter().zip(scene.restore(&api).await) {
        scene = scene.replace(then.uid(), now.uid());
    }
    let install = scene.install();
    install.write("hub.kubeconfig", &api.admin.kubeconfig());
    (scene, install)
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn each_install_goes_on_as_it_did() {
    for (_, file) in samples("installs") {
        eprintln!("{}", file.display());
        let scene = Scene::read(&file).made_recent();
        // An approval lapses after an hour in the queue.
        let scene = scene.rename("now", &Timestamp::now().to_string());
        let (scene, mut install) = if scene.0["objects"].is_array() {
            on_a_server(scene).await
        } else {
            let install = scene.install();
            (scene, install)
        };
        install.env.insert("ROLLCALL_ACTOR", "sample".into());
        assert!(!scene.steps().is_empty());
        for step in scene.steps() {
            step.assert_prints_the_same(&install, &FREE).await;
        }
    }
}

/// A program takes an extension that it cannot read for none, and would drop it at its next write.
#[tokio::test]
async fn a_new_credential_leaves_the_further_extensions_of_a_record_whole() {
    let extensions = |text: &str| -> Vec<Value> {
        let mut record = document::first(text.as_bytes()).unwrap();
        serde_json::from_value(record["extensions"].take()).unwrap()
    };
    let mut compared = 0;
    for (_, file) in samples("installs") {
        let scene = Scene::read(&file);
        if scene.0["settled"] != true {
            continue;
        }
        let install = scene.install();
        for (name, text) in scene.0.map("/files") {
            if name.starts_with("clusters/") {
                install.write(&name, &text.replace("sample-token", "rotated-token"));
            }
        }
        install.sync().await;
        for (name, then) in records_in(&scene) {
            let now = install.read(&name).unwrap();
            assert!(now.contains("rotated-token"), "{name} of {file:?}");
            let now = extensions(&now);
            for then in extensions(&then) {
                let now = now.iter().find(|now| now["name"] == then["name"]);
                // The new credential is tested anew.
                let free = ["subject", "since", "why", "spentUntil"];
                assert_covers(&json!(now), &then, &free, file.to_str().unwrap());
                compared += 1;
            }
        }
    }
    assert_ne!(compared, 0);
}

/// CloudWatch Logs refuses old lines, so a server of the test's own gives them back.
#[tokio::test]
#[ignore = "needs the built programs"]
async fn the_journal_in_cloudwatch_logs_is_read() {
    const SCENE: &str = "history/cloudwatch-logs.json";
    for release in Release::having(SCENE) {
        let scene = Scene::read(release.path(SCENE));
        let put = scene.0["put"].clone();
        let logs = Server::plain(Router::new().fallback(async move |call: Call| {
            let asked = call.json();
            let is_found = asked["logGroupName"] == put["logGroupName"]
                && (put.text("/logStreamName")).starts_with(asked.text("/logStreamNamePrefix"));
            let events = if is_found {
                &put["logEvents"]
            } else {
                &json!([])
            };
            json!({"events": events}).to_string()
        }))
        .await;
        let mut install = scene.install();
        (install.env).insert("AWS_ENDPOINT_URL_CLOUDWATCH_LOGS", logs.url.clone());
        scene.assert_prints_the_same(&install, &[]).await;
    }
}
