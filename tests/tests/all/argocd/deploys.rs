//! The whole job: what rollcall registers, the real Argo CD deploys to.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::argocd::APPLICATION;
use rollcall_tests::capi::Management;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, repository};
use serde_json::json;

use super::scene::{APP, Scene};
use crate::reasons;

/// Two management clusters as sources, and Argo CD with an ApplicationSet as the one target.
struct Fleet {
    install: Install,
    old: Management,
    new: Management,
    scene: Scene,
}

impl Fleet {
    async fn new(target_type: &str) -> Self {
        let scene = Scene::new(ApiServer::first()).await;
        scene.add_application_set().await;
        let (old, new) = (Management::v1beta2().await, Management::v1beta1().await);
        let mut install = Install::default();
        for (id, management) in [("old", &old), ("new", &new)] {
            install.config["sources"][id] = json!({
                "type": "capi",
                "kubeconfig": install.secret(&management.api.admin.kubeconfig()),
                "namespaces": [management.namespace],
                "allowLoopback": true,
            });
        }
        install.config["targets"]["argocd"] = scene.argocd.target(&install, target_type);
        Self {
            install,
            old,
            new,
            scene,
        }
    }

    async fn sync(&self) {
        self.install.run(&["sync"]).await.expect(0);
    }

    async fn await_no_application(&self, name: &str) {
        let argocd = &self.scene.argocd;
        let is_gone = async || argocd.get(APPLICATION, name).await.is_none().then_some(());
        argocd.eventually("the Application to go", is_gone).await;
    }

    async fn register_rotate_move_and_remove(&self) {
        let Self {
            old, new, scene, ..
        } = self;
        let first = scene.admit("first").await;
        old.declare("prod", json!({"env": "prod"})).await;
        old.set_kubeconfig("prod", &first.kubeconfig()).await;
        self.sync().await;
        assert!(scene.argocd.cluster_secrets().await.is_empty());
        old.set_condition("prod", "ControlPlaneInitialized").await;
        self.sync().await;
        let uids = scene.deploy("prod", "ready").await;

        let second = scene.admit("second").await;
        old.set_kubeconfig("prod", &second.kubeconfig()).await;
        self.sync().await;
        scene.revoke("first").await;
        assert_eq!(scene.deploy("prod", "rotated").await, uids);

        old.move_to(new, "prod", &second).await;
        self.sync().await;
        let secrets = scene.argocd.cluster_secrets().await;
        assert_eq!(
            secrets[0].annotations()["rollcall.dev/origin"],
            format!("new/{}", new.key("prod"))
        );
        assert_eq!(scene.deploy("prod", "moved").await, uids);

        new.start_deleting("prod").await;
        self.sync().await;
        self.await_no_application("prod").await;
        let workload = scene.workload().await.expect("a removal deleted it");
        assert_eq!((workload.uid(), workload.is_deleting()), (&*uids[1], false));
        new.delete("prod").await;
    }

    async fn adopt_unlabel_and_remove(&self) {
        let Self { old, scene, .. } = self;
        let labels = json!({"env": "prod"});
        let by_hand = scene.admit("by-hand").await;
        scene.argocd.declare("shop", &by_hand, labels.clone()).await;
        let uids = scene.deploy("shop", "declared").await;

        old.create("shop", &scene.admit("third").await, labels)
            .await;
        assert!(reasons(&self.install.sync().await).contains(&"entry-foreign"));
        let adopt = ["adopt", "--target", "argocd", "--from", "any", "--yes"];
        self.install.run(&adopt).await.expect(0);
        scene.revoke("by-hand").await;
        assert_eq!(scene.deploy("shop", "adopted").await, uids);

        old.label("shop", json!({"env": null})).await;
        self.sync().await;
        self.await_no_application("shop").await;
        assert_eq!(scene.workload().await, None, "a lost label deletes it");

        let secret = async || scene.argocd.get(Resource::SECRET, "by-hand-shop").await;
        assert!(secret().await.is_some());
        old.start_deleting("shop").await;
        self.sync().await;
        assert_eq!(secret().await, None);
    }
}

/// One test follows two clusters in turn, since Argo CD is slow to start.
async fn an_application_set_follows_the_fleet(target_type: &str) {
    let fleet = Fleet::new(target_type).await;
    fleet.register_rotate_move_and_remove().await;
    fleet.adopt_unlabel_and_remove().await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_application_set_follows_the_fleet_through_secrets() {
    an_application_set_follows_the_fleet("argocd").await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_application_set_follows_the_fleet_through_the_api() {
    an_application_set_follows_the_fleet("argocd-api").await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_blueprints_add_on_is_deployed_from_git() {
    const CRD: Resource = Resource::new(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    );
    const BLUEPRINT: Resource = Resource::new("rollcall.dev/v1alpha1", "Blueprint", "blueprints");
    let mut install = Install::with_files();
    let (hub, _process) = ApiServer::private(&install).await;
    let crds = std::fs::read(repository().join("infra/helm/rollcall/crds/rollcall.yaml")).unwrap();
    for crd in document::all(&crds).unwrap() {
        hub.ensure(CRD, None, crd.name(), crd.clone()).await;
    }
    hub.await_served(BLUEPRINT).await;
    let scene = Scene::new(hub.clone()).await;
    let target = scene.argocd.target(&install, "argocd");
    install.config["blueprints"] = json!({"kubeconfig": target["kubeconfig"]});
    install.config["targets"]["argocd"] = target;
    let metadata = json!({"name": "prod", "labels": {"env": "prod"}});
    install.add_manifests("prod", &scene.admit("first").await, metadata);
    let git = json!({"repository": scene.repository(), "branch": "main", "path": APP});
    let spec = json!({
        "clusterSelector": "env=prod",
        "engine": "argocd",
        "addons": [{"name": APP, "git": git}],
    });
    hub.ensure(BLUEPRINT, None, "base", json!({"spec": spec}))
        .await;

    install.run(&["sync"]).await.expect(0);
    let pass = install.run(&["blueprints", "--once"]).await;
    let applications = hub.list(APPLICATION, Some(&scene.argocd.namespace)).await;
    assert_eq!(applications.len(), 1, "{pass:?}");
    let name = applications[0].name();
    let uids = scene.deploy(name, "installed").await;

    // What Argo CD wrote into the Application is no reason to make it anew.
    install.run(&["blueprints", "--once"]).await;
    assert_eq!(scene.deploy(name, "updated").await, uids);
}
