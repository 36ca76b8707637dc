//! Role templates, global role bindings, and the folder of policy manifests.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::credentials::Workload;
use rollcall_tests::standins::rancher::Rancher;
use rollcall_tests::{Install, unique, upstream};
use serde_json::{Value, json};

use super::hub::{
    ARGO_APP, Hub, NONE, assert_one_problem, assert_quiet, pass, put_cluster, settle,
};

const API: &str = "management.cattle.io/v3";
const ROLE_TEMPLATE: Resource = Resource::new(API, "RoleTemplate", "roletemplates");
const GLOBAL_BINDING: Resource = Resource::new(API, "GlobalRoleBinding", "globalrolebindings");

/// A Rancher without clusters, which is both the source `from` and the target `to`.
struct Fixture {
    install: Install,
    hub: Hub,
    /// Of the role template, and of the group.
    name: String,
    _rancher: Rancher,
}

impl Fixture {
    async fn new() -> Self {
        let mut install = Install::with_files();
        let rancher = Rancher::start(true).await;
        let hub = Hub::of(&mut install, "argocd").await;
        for resource in [ROLE_TEMPLATE, GLOBAL_BINDING] {
            let file = format!("crds/management.cattle.io_{}.yaml", resource.plural);
            let is_present = upstream(&file).is_some_and(|path| path.exists());
            hub.api
                .serve(resource, "Cluster", is_present.then_some(file.as_str()))
                .await;
        }
        let source = hub.source("rancher");
        install.config["targets"] =
            json!({"to": {"type": "rancher", "kubeconfig": source["kubeconfig"]}});
        install.config["sources"] = json!({"from": source});
        let fixture = Self {
            install,
            hub,
            name: unique("auditors"),
            _rancher: rancher,
        };
        let policies = fixture.policies("get", "user-base");
        let spec = json!({"clusterSelector": "", "identityProvider": "okta", "policies": policies});
        fixture.hub.create(&spec).await;
        fixture
    }

    fn policies(&self, verb: &str, global_role: &str) -> Value {
        let rules = json!([
            {"apiGroups": [""], "resources": ["pods"], "resourceNames": ["a"], "verbs": [verb]},
            {"nonResourceURLs": ["/metrics"], "verbs": ["get"]},
        ]);
        json!({
            "roleTemplates": [
                {"name": self.name, "context": "cluster", "inherits": ["nodes-view"], "rules": rules},
            ],
            "globalRoleBindings": [{"group": self.name, "role": global_role}],
        })
    }

    async fn template(&self) -> Option<Value> {
        self.hub.api.get(ROLE_TEMPLATE, None, &self.name).await
    }

    async fn global_roles(&self) -> Vec<String> {
        let principal = format!("okta_group://{}", self.name);
        let mut bindings = self.hub.api.list(GLOBAL_BINDING, None).await;
        bindings.retain(|binding| binding["groupPrincipalName"] == principal);
        let role = |binding: &Value| binding.text("/globalRoleName").to_owned();
        bindings.iter().map(role).collect()
    }

    async fn pass(&self) {
        assert_eq!(pass(&self.install).await, NONE);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn roles_are_made_once_changed_and_pruned() {
    let fixture = Fixture::new().await;
    let hub = &fixture.hub;
    fixture.pass().await;
    let template = fixture.template().await.unwrap();
    assert_eq!(
        template["rules"],
        fixture.policies("get", "")["roleTemplates"][0]["rules"]
    );
    assert_eq!(template["roleTemplateNames"], json!(["nodes-view"]));
    assert_eq!(fixture.global_roles().await, ["user-base"]);
    assert_eq!(hub.status().await["clusters"], 0);
    assert_quiet(&fixture.install, hub).await;

    hub.edit(json!({"policies": fixture.policies("list", "user")}))
        .await;
    fixture.pass().await;
    let changed = fixture.template().await.unwrap();
    assert_eq!(changed["rules"][0]["verbs"], json!(["list"]));
    assert_eq!(fixture.global_roles().await, ["user"]);

    hub.edit(json!({"policies": null})).await;
    fixture.pass().await;
    assert_eq!(hub.status().await["leftovers"], 2);
    hub.edit(json!({"prune": true})).await;
    fixture.pass().await;
    assert_eq!(fixture.template().await, None);
    assert_eq!(fixture.global_roles().await, NONE);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn roles_pass_to_another_site_in_place_and_go_with_the_blueprint() {
    let mut fixture = Fixture::new().await;
    fixture.hub.edit(json!({"prune": true})).await;
    fixture.pass().await;
    let before = fixture.template().await;
    assert!(before.is_some());

    fixture.hub.edit(json!({"platforms": ["to"]})).await;
    fixture.pass().await;
    let target = fixture.install.config["targets"]["to"].take();
    fixture.install.config["targets"] = json!({"renamed": target});
    fixture.hub.edit(json!({"platforms": ["renamed"]})).await;
    fixture.pass().await;
    assert_eq!(fixture.template().await, before);

    fixture.hub.delete().await;
    fixture.pass().await;
    assert_eq!(fixture.template().await, None);
    assert_eq!(fixture.hub.blueprint("").await, None);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn anothers_role_template_is_neither_changed_nor_pruned() {
    let fixture = Fixture::new().await;
    let theirs = json!({"context": "project"});
    fixture
        .hub
        .api
        .ensure(ROLE_TEMPLATE, None, &fixture.name, theirs)
        .await;
    let before = fixture.template().await;
    assert_one_problem(&fixture.install, "exists, and is another's").await;

    fixture
        .hub
        .edit(json!({"prune": true, "policies": null}))
        .await;
    fixture.pass().await;
    assert_eq!(fixture.template().await, before);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn each_cluster_gets_its_own_folder_of_manifests_as_an_addon() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    put_cluster(&install, "a", &Workload::default(), "prod");
    put_cluster(&install, "b", &Workload::default(), "test");
    let path = "$(cluster.labels.env)/$(cluster.name)";
    let git = json!({"repository": "https://git.example/rules", "branch": "main", "path": path});
    hub.create(&json!({"clusterSelector": "", "engine": "argocd", "policies": {"manifests": git}}))
        .await;

    settle(&install).await;
    for (name, path) in [
        ("a-policy-manifests", "prod/a"),
        ("b-policy-manifests", "test/b"),
    ] {
        assert_eq!(
            hub.get(ARGO_APP, name).await["spec"]["source"]["path"],
            path
        );
    }
    assert_quiet(&install, &hub).await;

    hub.edit(json!({"addons": [{"name": "policy-manifests", "git": git}]}))
        .await;
    assert_one_problem(&install, "give them another `name`").await;
    let bindings = json!([{"user": "local://u-1", "role": "user"}]);
    hub.edit(json!({"addons": [], "policies": {"globalRoleBindings": bindings}}))
        .await;
    assert_one_problem(&install, "need a `rancher` source or target").await;
}
