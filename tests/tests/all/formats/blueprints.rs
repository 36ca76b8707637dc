//! A Blueprint with its inventory, the entries that it selects, and the objects that it made.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::Install;
use serde_json::{Value, json};

use super::Release;
use super::scene::{Scene, surviving};
use crate::blueprints::hub::{HELM_RELEASE, Hub, NONE};

const SETTLED: &str = "blueprints/settled.json";
const APPLIED: &str = "rollcall.dev/applied";

/// An install with an `argocd` and a `flux` target in one namespace, as the scene left it.
pub(crate) struct Restored {
    pub scene: Scene,
    pub install: Install,
    pub hub: Hub,
    /// What the Blueprint made.
    pub made: Vec<Value>,
}

impl Restored {
    /// From a file of the first release.
    pub(crate) async fn from(file: &str) -> Self {
        Self::of(Release::FIRST, file).await
    }

    async fn of(release: Release, file: &str) -> Self {
        let mut install = Install::with_files();
        let hub = Hub::of(&mut install, "flux").await;
        install.config["instance"] = "frozen".into();
        install.config["targets"]["argocd"] = hub.target("argocd");
        let scene = Scene::read(release.path(file))
            .rename("namespace", &hub.namespace)
            .rename("blueprint", &hub.name);
        scene.write_files(&install);
        let mut made = scene.restore(&hub.api).await;
        made.retain(|object| object.annotations().contains_key("rollcall.dev/blueprint"));
        assert_eq!(made.len(), 5);
        Self {
            scene,
            install,
            hub,
            made,
        }
    }

    /// Makes a pass, which must print what it did in the scene.
    async fn pass(&self) {
        self.scene.assert_prints_the_same(&self.install, &[]).await;
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_blueprints_objects_keep_their_uid_and_spec() {
    for release in Release::having(SETTLED) {
        let restored = Restored::of(release, SETTLED).await;
        restored.pass().await;
        for object in &restored.made {
            let now = surviving(&restored.hub.api, object).await.unwrap();
            assert_eq!(now["spec"], object["spec"]);
        }
        // Each step begins with an edit of the Blueprint.
        for step in restored.scene.steps() {
            restored.hub.edit(step.0["spec"].clone()).await;
            step.assert_prints_the_same(&restored.install, &[]).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_second_pass_after_the_upgrade_writes_nothing() {
    for release in Release::having(SETTLED) {
        let restored = Restored::of(release, SETTLED).await;
        restored.pass().await;
        restored.hub.proxy.take();
        restored.pass().await;
        assert_eq!(restored.hub.proxy.take_writes(), NONE);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_blueprints_objects_go_with_it() {
    for release in Release::having(SETTLED) {
        for has_had_a_pass in [false, true] {
            let restored = Restored::of(release, SETTLED).await;
            if has_had_a_pass {
                restored.pass().await;
            }
            restored.hub.delete().await;
            restored
                .install
                .run(&["blueprints", "--once"])
                .await
                .expect(0);
            for object in &restored.made {
                assert_eq!(surviving(&restored.hub.api, object).await, None);
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dropped_field_goes_and_one_that_another_added_stays() {
    for has_had_a_pass in [false, true] {
        let restored = Restored::from(SETTLED).await;
        let hub = &restored.hub;
        // No field of the scene's own objects is optional, so one is added as format 1 did that: by
        // a merge patch under the manager `rollcall`, which the tests' client has too.
        let release = hub.get(HELM_RELEASE, "prod-cni").await;
        let mut body: Value = serde_json::from_str(&release.annotations()[APPLIED]).unwrap();
        body["spec"]["values"] = json!({"kept": 1, "dropped": 2});
        let patch = json!({
            "metadata": {"annotations": {APPLIED: body.to_string()}},
            "spec": body["spec"],
        });
        hub.api
            .patch(HELM_RELEASE, Some(&hub.namespace), "prod-cni", patch)
            .await;
        let theirs = json!({"spec": {"values": {"theirs": 3}}});
        hub.patch(HELM_RELEASE, "prod-cni", theirs).await;
        let mut addons = hub.blueprint("").await.unwrap()["spec"]["addons"].take();
        if has_had_a_pass {
            addons[0]["values"] = json!({"kept": 1, "dropped": 2});
            hub.edit(json!({"addons": addons})).await;
            restored.pass().await;
        }

        addons[0]["values"] = json!({"kept": 1});
        hub.edit(json!({"addons": addons})).await;
        restored.pass().await;
        let release = hub.get(HELM_RELEASE, "prod-cni").await;
        assert_eq!(release["spec"]["values"], json!({"kept": 1, "theirs": 3}));
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn blueprints_prints_its_problems() {
    let Restored { install, hub, .. } = Restored::from(SETTLED).await;
    let disown = json!({"metadata": {"annotations": null}});
    hub.patch(HELM_RELEASE, "prod-cni", disown).await;
    Scene::read(Release::FIRST.path("blueprints/refused.json"))
        .rename("namespace", &hub.namespace)
        .rename("blueprint", &hub.name)
        .assert_prints_the_same(&install, &[])
        .await;
}
