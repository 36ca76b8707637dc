//! Projects, members and namespaces in Rancher.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::proxy::Fault;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::standins::rancher::{MANAGEMENT, PROVISIONING, Rancher};
use rollcall_tests::targets::Platform;
use rollcall_tests::{Install, unique};
use serde_json::{Value, json};

use super::hub::{
    ARGO_APP, ARGO_PROJECT, CLUSTER_BINDING, Hub, MACHINES, NONE, PROJECT, PROJECT_BINDING,
    assert_one_problem, assert_quiet, example, pass, patch_as_another, put_cluster, settle,
    shop_spec,
};

const PROJECT_ID: &str = "field.cattle.io/projectId";
const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce";

/// The folder `examples/gitops/rancher`: a cluster that Rancher provisions, and its Blueprint.
pub(super) struct Folder {
    pub install: Install,
    pub hub: Hub,
    pub rancher: Rancher,
    /// The Blueprint's one project, `shop`.
    project: Value,
    pub cluster_id: String,
    backing_namespace: String,
    /// The project's namespace in the cluster. Tests share that cluster, so each has its own.
    namespace: String,
}

impl Folder {
    /// The folder is applied, but the cluster is not ready.
    pub(super) async fn applied() -> Self {
        let mut install = Install::with_files();
        let rancher = Rancher::start(true).await;
        let hub = Hub::of(&mut install, "argocd").await;
        install.config["sources"] = json!({"rancher": hub.source("rancher")});
        let namespace = unique("shop-web");
        let mut spec = shop_spec();
        spec["projects"][0]["namespaces"] = json!([namespace]);
        hub.create(&spec).await;
        hub.add(PROVISIONING, "prod", example("rancher/cluster.yaml"))
            .await;
        hub.add(MACHINES, "prod", example("rancher/machines.yaml"))
            .await;
        settle(&install).await;
        Self {
            project: spec["projects"][0].take(),
            cluster_id: hub.api.namespace("c-m").await,
            backing_namespace: hub.api.namespace("backing").await,
            namespace,
            install,
            hub,
            rancher,
        }
    }

    /// The cluster is ready, and has all that the Blueprint asks for.
    pub(super) async fn settled() -> Self {
        let folder = Self::applied().await;
        folder.finish_provisioning().await;
        settle(&folder.install).await;
        folder
    }

    /// Makes the cluster ready, and lets a pass create the Project.
    async fn finish_provisioning(&self) {
        let secret = json!({"stringData": {"value": ApiServer::first().admin.kubeconfig()}});
        self.hub
            .add(Resource::SECRET, "prod-kubeconfig", secret)
            .await;
        let status = json!({"ready": true, "clusterName": self.cluster_id});
        self.rancher
            .set_status(PROVISIONING, Some(&self.hub.namespace), "prod", status)
            .await;
        self.install.sync().await;
        pass(&self.install).await;

        // Rancher's webhook does this to a new Project. Only the stand-in for its CRD has a status
        // subresource.
        let patch = json!({"status": {"backingNamespace": self.backing_namespace}});
        let path = self.project_path();
        patch_as_another(&self.hub.api, &path, patch.clone()).await;
        if self.live_project().await["status"].is_null() {
            patch_as_another(&self.hub.api, &format!("{path}/status"), patch).await;
        }
    }

    fn project_path(&self) -> String {
        PROJECT.path(Some(&self.cluster_id), "shop")
    }

    async fn live_project(&self) -> Value {
        let project = self.hub.api.kube.get(&self.project_path()).await;
        project.unwrap().unwrap()
    }

    pub(super) async fn live_namespace(&self) -> Value {
        let namespace = ApiServer::first()
            .get(Resource::NAMESPACE, None, &self.namespace)
            .await;
        namespace.unwrap()
    }

    /// Creates the project's namespace before the Blueprint does.
    async fn create_namespace(&self, metadata: Value) {
        let body = json!({"metadata": metadata});
        ApiServer::first()
            .ensure(Resource::NAMESPACE, None, &self.namespace, body)
            .await;
    }

    /// Merges `changes` into the Blueprint's project.
    async fn edit_project(&mut self, changes: Value) {
        json_patch::merge(&mut self.project, &changes);
        self.hub.edit(json!({"projects": [self.project]})).await;
    }

    async fn set_developers_role(&mut self, role: &str) {
        self.edit_project(json!({"members": [{"group": "shop-developers", "role": role}]}))
            .await;
    }

    /// What Rancher's quota controller does.
    async fn report_quota_usage(&self) {
        let patch = json!({"spec": {"resourceQuota": {"usedLimit": {"limitsCpu": "4"}}}});
        patch_as_another(&self.hub.api, &self.project_path(), patch).await;
    }

    pub(super) async fn cluster_roles(&self) -> Vec<String> {
        self.roles(CLUSTER_BINDING, &self.cluster_id).await
    }

    async fn project_roles(&self) -> Vec<String> {
        self.roles(PROJECT_BINDING, &self.backing_namespace).await
    }

    /// Each binding, as its principal and its role.
    async fn roles(&self, resource: Resource, namespace: &str) -> Vec<String> {
        let mut roles = Vec::new();
        for binding in self.hub.api.list(resource, Some(namespace)).await {
            let principal = binding.text("/groupPrincipalName");
            roles.push(format!("{principal} {}", binding.text("/roleTemplateName")));
        }
        roles
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_cluster_that_is_not_ready_gets_nothing() {
    let folder = Folder::applied().await;
    assert!(folder.hub.all(ARGO_PROJECT).await.is_empty());
    assert_eq!(folder.hub.status().await["inventory"], Value::Null);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn members_are_bound_to_the_cluster_and_to_the_project() {
    let folder = Folder::settled().await;
    assert_eq!(
        folder.cluster_roles().await,
        ["genericoidc_group://platform cluster-owner"]
    );
    assert_eq!(
        folder.project_roles().await,
        ["genericoidc_group://shop-developers project-member"]
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_projects_namespace_is_created_in_the_cluster() {
    let folder = Folder::settled().await;
    let namespace = folder.live_namespace().await;
    assert_eq!(
        namespace.annotations()[PROJECT_ID],
        format!("{}:shop", folder.cluster_id)
    );
    assert_eq!(namespace.labels()[POD_SECURITY], "restricted");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_namespace_that_existed_loses_only_our_label() {
    let mut folder = Folder::applied().await;
    folder
        .create_namespace(json!({"labels": {"team": "shop"}}))
        .await;
    folder.finish_provisioning().await;
    settle(&folder.install).await;
    assert_eq!(
        folder.live_namespace().await.labels()[POD_SECURITY],
        "restricted"
    );

    folder.edit_project(json!({"podSecurity": null})).await;
    settle(&folder.install).await;
    let labels = folder.live_namespace().await.labels();
    assert_eq!(labels.get(POD_SECURITY), None);
    assert_eq!(labels["team"], "shop");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_namespace_that_we_created_loses_a_dropped_label() {
    let mut folder = Folder::settled().await;
    folder.edit_project(json!({"podSecurity": null})).await;
    settle(&folder.install).await;
    assert_eq!(
        folder.live_namespace().await.labels().get(POD_SECURITY),
        None
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_namespace_in_another_project_is_left_alone() {
    let folder = Folder::applied().await;
    folder
        .create_namespace(json!({"annotations": {PROJECT_ID: "c-1:other"}}))
        .await;
    folder.finish_provisioning().await;
    assert_one_problem(&folder.install, "is in another project").await;
    assert_eq!(
        folder.live_namespace().await.annotations()[PROJECT_ID],
        "c-1:other"
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_status_says_that_argo_cd_has_no_quotas() {
    let folder = Folder::settled().await;
    let unsupported = folder.hub.status().await["unsupported"].to_string();
    assert!(
        unsupported.contains("target/argocd: it has no quotas"),
        "{unsupported}"
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_usage_that_rancher_writes_into_a_quota_causes_no_write() {
    let folder = Folder::settled().await;
    folder.report_quota_usage().await;
    assert_quiet(&folder.install, &folder.hub).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dropped_quota_goes_together_with_its_usage() {
    let mut folder = Folder::settled().await;
    folder.report_quota_usage().await;
    folder.edit_project(json!({"quota": null})).await;

    settle(&folder.install).await;
    let expected = json!({"clusterName": folder.cluster_id, "displayName": "shop"});
    assert_eq!(folder.live_project().await["spec"], expected);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_unchanged_pass_lists_the_projects_and_reads_none() {
    let folder = Folder::settled().await;
    folder.hub.proxy.take();
    assert_eq!(pass(&folder.install).await, NONE);
    let calls = folder.hub.proxy.take();
    let reads = Vec::from_iter(calls.iter().filter(|call| call.path.contains("/projects")));
    assert_eq!(reads.len(), 1);
    assert!(reads[0].path.contains("/projects?"));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_new_role_is_bound_before_the_old_binding_is_deleted_even_without_prune() {
    let mut folder = Folder::settled().await;
    folder.set_developers_role("owner").await;
    folder.hub.proxy.take();

    settle(&folder.install).await;
    let calls = folder.hub.proxy.take();
    let methods: Vec<&str> = calls
        .iter()
        .filter(|call| call.is_write() && call.path.contains(PROJECT_BINDING.plural))
        .map(|call| call.method.as_str())
        .collect();
    assert_eq!(methods, ["POST", "DELETE"]);
    assert_eq!(
        folder.project_roles().await,
        ["genericoidc_group://shop-developers project-owner"]
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_old_binding_stays_until_the_new_one_exists() {
    let mut folder = Folder::settled().await;
    folder.hub.edit(json!({"prune": true})).await;
    folder.set_developers_role("read-only").await;
    folder
        .hub
        .proxy
        .fail(1, |call| call.method == "POST", Fault::status(403));

    assert_one_problem(&folder.install, "403").await;
    assert_eq!(
        folder.project_roles().await,
        ["genericoidc_group://shop-developers project-member"]
    );

    settle(&folder.install).await;
    assert_eq!(
        folder.project_roles().await,
        ["genericoidc_group://shop-developers read-only"]
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dropped_members_binding_stays_until_prune_is_set() {
    let folder = Folder::settled().await;
    folder.hub.edit(json!({"members": []})).await;
    settle(&folder.install).await;
    assert_eq!(folder.cluster_roles().await.len(), 1);
    assert_eq!(folder.hub.status().await["leftovers"], 1);

    folder.hub.edit(json!({"prune": true})).await;
    settle(&folder.install).await;
    assert_eq!(folder.cluster_roles().await, NONE);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_deleted_blueprint_prunes_everything_but_namespaces() {
    let folder = Folder::settled().await;
    let hub = &folder.hub;
    hub.edit(json!({"prune": true})).await;
    settle(&folder.install).await;

    hub.delete().await;
    settle(&folder.install).await;
    assert_eq!(hub.blueprint("").await, None);
    assert!(
        hub.api
            .list(PROJECT, Some(&folder.cluster_id))
            .await
            .is_empty()
    );
    assert_eq!(folder.project_roles().await, NONE);
    assert!(hub.all(ARGO_APP).await.is_empty());
    assert!(!folder.live_namespace().await.is_deleting());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_cluster_that_rollcall_imported_into_rancher_gets_its_members() {
    let mut install = Install::with_files();
    let rancher = Rancher::start(true).await;
    let hub = Hub::of(&mut install, "argocd").await;
    install.config["targets"] = json!({"rancher": rancher.config(&install)});
    put_cluster(&install, "prod", &rancher.workload(), "prod");
    let members = json!([{"user": "local://u-1", "role": "member"}]);
    hub.create(&json!({"clusterSelector": "env=prod", "members": members}))
        .await;
    install.sync().await;
    let id = hub.api.list(MANAGEMENT, None).await[0].name().to_owned();
    let connected = json!({"conditions": [{"type": "Connected", "status": "True"}]});
    rancher.set_status(MANAGEMENT, None, &id, connected).await;

    settle(&install).await;
    let binding = hub.api.list(CLUSTER_BINDING, Some(&id)).await.remove(0);
    assert_eq!(binding["userPrincipalName"], "local://u-1");
    assert_eq!(binding["clusterName"], id);
}

/// What Rancher's webhook answers, through the API server.
fn denial(code: u16, words: &str) -> Fault {
    let webhook = "rancher.cattle.io.projectroletemplatebindings.management.cattle.io";
    let message = format!("admission webhook \"{webhook}\" denied the request: {words}");
    let status = json!({"kind": "Status", "status": "Failure", "code": code, "message": message});
    Fault::Reply(code, status.to_string())
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_member_added_by_hand_counts_as_done_and_is_never_pruned() {
    let mut folder = Folder::settled().await;
    let theirs = json!({
        "groupPrincipalName": "genericoidc_group://shop-developers",
        "projectName": format!("{}:shop", folder.cluster_id),
        "roleTemplateName": "project-owner",
    });
    let api = folder.hub.api.clone();
    let namespace = folder.backing_namespace.clone();
    api.ensure(PROJECT_BINDING, Some(&namespace), "by-hand", theirs)
        .await;
    let before = api.list(PROJECT_BINDING, Some(&namespace)).await.remove(0);
    assert_eq!(before.name(), "by-hand");
    let only_theirs = [before];

    // It also replaces our binding to the old role.
    folder.set_developers_role("owner").await;
    settle(&folder.install).await;
    assert_eq!(
        api.list(PROJECT_BINDING, Some(&namespace)).await,
        only_theirs
    );
    assert_quiet(&folder.install, &folder.hub).await;

    folder.hub.edit(json!({"prune": true})).await;
    folder.edit_project(json!({"members": []})).await;
    settle(&folder.install).await;
    assert_eq!(
        api.list(PROJECT_BINDING, Some(&namespace)).await,
        only_theirs
    );

    folder.set_developers_role("owner").await;
    settle(&folder.install).await;
    api.delete(PROJECT_BINDING, Some(&namespace), "by-hand")
        .await;
    settle(&folder.install).await;
    assert_eq!(
        folder.project_roles().await,
        ["genericoidc_group://shop-developers project-owner"]
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn only_the_webhooks_409_for_a_duplicate_counts_as_done() {
    let mut folder = Folder::settled().await;
    folder.set_developers_role("owner").await;
    let refuse = |fault| {
        folder
            .hub
            .proxy
            .fail(1, |call| call.method == "POST", fault)
    };

    refuse(Fault::status(409));
    assert_one_problem(&folder.install, "409").await;
    refuse(denial(400, "referenced role is locked"));
    assert_one_problem(&folder.install, "denied it: referenced role is locked").await;
    refuse(denial(409, "duplicate prtb not allowed"));
    assert_eq!(pass(&folder.install).await, NONE);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn what_rancher_would_ignore_is_refused_in_the_status() {
    let folder = Folder::settled().await;
    let hub = &folder.hub;
    hub.edit(json!({"prune": true})).await;
    let group = |provider: &str, name: &str| {
        let members = json!([{"group": name, "role": "member"}]);
        json!({"identityProvider": provider, "members": members, "projects": []})
    };
    let quota = |total: &str, per_namespace: &str| {
        let quota = json!({"total": {total: "1"}, "perNamespace": {per_namespace: "1"}});
        json!({"members": [], "projects": [{"name": "shop", "quota": quota}]})
    };
    for (spec, words) in [
        (
            group("github", "12"),
            "write `github_team://ID` or `github_org://ID`",
        ),
        (
            group("okta", "github_team://ops"),
            "give the group's numeric id",
        ),
        (group("okta", "okta_user://ops"), "write `okta_group://ID`"),
        (group("generikoidc", "ops"), "the nearest is `genericoidc`"),
        (group("azuread", "ops"), "give the group's object id"),
        (
            group("openldap", "ops"),
            "give the group's distinguished name",
        ),
        (group("local", "ops"), "`local://ID`"),
        (
            quota("limits.cpu", "limits.cpu"),
            "projects[shop].quota: Rancher has no key `limits.cpu`; the nearest is `limitsCpu`",
        ),
        (quota("pods", "secrets"), "need the same keys"),
    ] {
        hub.edit(spec).await;
        assert_one_problem(&folder.install, words).await;
        assert!(
            hub.status()
                .await
                .text("/conditions/0/message")
                .contains(words)
        );
        assert_eq!(
            folder.cluster_roles().await,
            ["genericoidc_group://platform cluster-owner"]
        );
    }

    hub.edit(group("github", "github_team://12")).await;
    settle(&folder.install).await;
    assert_eq!(
        folder.cluster_roles().await,
        ["github_team://12 cluster-member"]
    );

    hub.edit(group("oidc", "ops")).await;
    settle(&folder.install).await;
    let unsupported = hub.status().await["unsupported"].to_string();
    assert!(unsupported.contains("`genericoidc`"), "{unsupported}");
}
