//! A client certificate, and tokens that rollcall issued.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::{Origin, Reason, document};
use rollcall_engine::{Engine, Mode, Parts};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, until};
use serde_json::{Value, json};

use super::Release;
use super::scene::{self, Scene, surviving};
use crate::service_account::{refusal, token};

const RECORD: &str = ".rollcall/store/rollcall/local/prod/kubeconfig";
const ENTRY: &str = "out/prod.yaml";
const ISSUED: &str = "credentials/issued-token.json";

/// Reconciles twice at the scene's own time. The first may complete the marks, and keeps every
/// credential.
async fn assert_upgrades_quietly(scene: &Scene, install: &Install) {
    let stored = || [RECORD, ENTRY].map(|name| install.read(name).unwrap());
    let access = || {
        let documents = stored().map(|text| document::first(text.as_bytes()).unwrap());
        documents.map(|kubeconfig| {
            [
                kubeconfig["clusters"][0]["cluster"].clone(),
                kubeconfig["users"].clone(),
            ]
        })
    };
    let then: Timestamp = scene.0.text("/at").parse().unwrap();
    let reconcile = async || {
        let engine = Engine::new(Parts {
            clock: Arc::new(move || then),
            ..install.app().await.parts()
        });
        let deadline = tokio::time::Instant::now() + Duration::from_secs(600);
        let outcomes = engine
            .reconcile(&Origin::new("local", "prod"), &[], Mode::Apply, deadline)
            .await;
        let [outcome] = &outcomes[..] else {
            panic!("{outcomes:#?}")
        };
        assert_eq!(outcome.targets.len(), 1, "{outcome:#?}");
        assert!(!outcome.has_change(), "{outcome:#?}");
        assert!(!outcome.has_failure(), "{outcome:#?}");
    };
    let before = access();
    reconcile().await;
    assert_eq!(access(), before);
    let completed = stored();
    reconcile().await;
    assert_eq!(stored(), completed);
}

#[tokio::test]
async fn a_client_certificate_is_kept_and_serves_a_lost_entry() {
    let scene = Scene::read(Release::FIRST.path("credentials/client-certificate.json"));
    let install = scene.install();
    assert_upgrades_quietly(&scene, &install).await;

    let user = |text: &str| document::first(text.as_bytes()).unwrap()["users"][0]["user"].take();
    let stored = user(&install.read(RECORD).unwrap());
    assert!(stored["client-certificate-data"].is_string());
    assert!(stored["client-key-data"].is_string());

    std::fs::remove_file(install.path(ENTRY)).unwrap();
    install.sync().await;
    assert_eq!(user(&install.read(ENTRY).unwrap()), stored);
}

#[tokio::test]
async fn an_issued_token_is_kept_until_it_is_due() {
    for release in Release::having(ISSUED) {
        let scene = Scene::read(release.path(ISSUED));
        assert_upgrades_quietly(&scene, &scene.install()).await;
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn rotate_keeps_the_account_and_revokes_the_tokens_of_its_old_anchor() {
    // Each waits until the server has forgotten a token, so they run side by side.
    futures::future::join_all(Release::having(ISSUED).into_iter().map(assert_rotates)).await;
}

async fn assert_rotates(release: Release) {
    let scene = Scene::read(release.path(ISSUED));
    let api = ApiServer::first();
    let install = scene.install();
    let [account, binding, anchor] = <[Value; 3]>::try_from(scene.restore(&api).await).unwrap();
    // The frozen token was signed by a server that is gone. This one is bound as that one was.
    let bound =
        json!({"apiVersion": "v1", "kind": "Secret", "name": anchor.name(), "uid": anchor.uid()});
    let request = json!({"spec": {"boundObjectRef": bound}});
    let granted = api
        .kube
        .create(&format!("{}/token", scene::path(&account)), &request)
        .await
        .unwrap();
    let old = granted.text("/status/token");
    until("the old token to work", async || {
        refusal(old).await.is_none()
    })
    .await;

    let cluster = document::first(install.read("clusters/prod.yaml").unwrap().as_bytes()).unwrap();
    install.add_manifests("prod", &api.admin, cluster["items"][0]["metadata"].clone());
    install.run(&["sync"]).await.expect(0);
    scene
        .assert_prints_the_same(&install, &["message", "remedy", "server", "expires"])
        .await;

    assert_eq!(refusal(&token(&install, "out")).await, None);

    until("the old token to stop", async || {
        refusal(old).await == Some(Reason::Unauthorized)
    })
    .await;
    assert!(surviving(&api, &account).await.is_some());
    assert!(surviving(&api, &binding).await.is_some());
    let secrets = api.list(Resource::SECRET, Some(anchor.namespace())).await;
    let anchors = secrets
        .iter()
        .filter(|secret| secret.name().starts_with(account.name()));
    assert_eq!(anchors.count(), 1);

    for step in scene.steps() {
        step.assert_prints_the_same(&install, &[]).await;
    }
}
