//! The fixture: a whole Argo CD, a Git repository, and an API server to deploy into.

use std::process::Command;

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::argocd::{APPLICATION, APPLICATION_SET, ArgoCd};
use rollcall_tests::credentials::Workload;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Finished, Install, Process};
use serde_json::{Value, json};

const ACCOUNT: Resource = Resource::new("v1", "ServiceAccount", "serviceaccounts");
const BINDING: Resource = Resource::new(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "clusterrolebindings",
);
const REFRESH: &str = "argocd.argoproj.io/refresh";
/// The repository's folder, its one ConfigMap, and the namespace that it is deployed into.
pub(super) const APP: &str = "greeting";

pub(super) struct Scene {
    pub argocd: ArgoCd,
    /// Its own, since Argo CD watches everything in a cluster.
    pub cluster: ApiServer,
    _cluster_processes: [Process; 2],
    files: Install,
}

impl Scene {
    pub(super) async fn new(hub: ApiServer) -> Self {
        let files = Install::default();
        let ((cluster, process), argocd) =
            tokio::join!(ApiServer::private(&files), ArgoCd::start(hub));
        argocd.start_controllers(&cluster);
        let scene = Self {
            argocd,
            // Argo CD deletes in the foreground, which only the garbage collector completes.
            _cluster_processes: [cluster.collect_garbage(&files), process],
            cluster,
            files,
        };
        scene.git("init --initial-branch=main").await;
        scene.commit("first").await;
        scene
    }

    pub(super) fn repository(&self) -> String {
        format!("file://{}", self.files.path("git").display())
    }

    async fn git(&self, arguments: &str) {
        let folder = self.files.path("git");
        std::fs::create_dir_all(&folder).unwrap();
        let mut command = Command::new("git");
        command
            // A hook's `GIT_DIR`, or the user's own settings, must not count here.
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .current_dir(folder)
            .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
            .args(arguments.split(' '));
        Finished::run(command).await.expect(0);
    }

    async fn commit(&self, text: &str) {
        let manifest = Resource::CONFIG_MAP.object(None, APP, json!({"data": {"text": text}}));
        let file = format!("git/{APP}/config-map.json");
        self.files.write(&file, &manifest.to_string());
        self.git("add .").await;
        self.git("commit --message=Greet").await;
    }

    /// The cluster, with the token of a new administrator.
    pub(super) async fn admit(&self, user: &str) -> Workload {
        let namespace = Some("kube-system");
        let cluster = &self.cluster;
        cluster.ensure(ACCOUNT, namespace, user, json!({})).await;
        let binding = json!({
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": user, "namespace": namespace}],
        });
        cluster.ensure(BINDING, None, user, binding).await;
        let path = format!("{}/token", ACCOUNT.path(namespace, user));
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": 86_400},
        });
        let issued = cluster.kube.create(&path, &request).await.unwrap();
        cluster.admin.with_token(issued.text("/status/token"))
    }

    /// From now on, nothing can be deployed with that administrator's token.
    pub(super) async fn revoke(&self, user: &str) {
        self.cluster.delete(BINDING, None, user).await;
    }

    /// Has Argo CD make an Application, named as its cluster, for each with the label `env=prod`.
    pub(super) async fn add_application_set(&self) {
        let application = json!({
            "project": "default",
            "source": {"repoURL": self.repository(), "targetRevision": "main", "path": APP},
            "destination": {"server": "{{server}}", "namespace": APP},
            "syncPolicy": {"automated": {}, "syncOptions": ["CreateNamespace=true"]},
        });
        let spec = json!({
            "generators": [{"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}],
            "template": {"metadata": {"name": "{{name}}"}, "spec": application},
        });
        let set = json!({"spec": spec});
        self.argocd.create(APPLICATION_SET, APP, set).await;
    }

    /// Its controller may hear of a new Secret before its cache of clusters has it, and then waits
    /// three minutes (argoproj/argo-cd, `ReconcileRequeueOnValidationError` in
    /// `applicationset/controllers/applicationset_controller.go`).
    async fn refresh_application_set(&self) {
        let annotations = json!({"argocd.argoproj.io/application-set-refresh": "true"});
        let patch = json!({"metadata": {"annotations": annotations}});
        self.argocd.patch(APPLICATION_SET, APP, patch).await;
    }

    /// The ConfigMap, as it is in the cluster.
    pub(super) async fn workload(&self) -> Option<Value> {
        self.cluster.get(Resource::CONFIG_MAP, Some(APP), APP).await
    }

    /// Commits a text, and waits for it in the cluster. Gives the uids of the Application and of
    /// the ConfigMap, which change if Argo CD ever took the cluster for gone.
    pub(super) async fn deploy(&self, application: &str, text: &str) -> [String; 2] {
        self.commit(text).await;
        let argocd = &self.argocd;
        let deployed = async || {
            let Some(found) = argocd.get(APPLICATION, application).await else {
                self.refresh_application_set().await;
                return None;
            };
            let is_idle =
                found["operation"].is_null() && !found.annotations().contains_key(REFRESH);
            match self.workload().await {
                Some(workload) if workload["data"]["text"] == text => {
                    return is_idle.then(|| [found.uid().to_owned(), workload.uid().to_owned()]);
                }
                // By itself, Argo CD looks for new commits only every few minutes.
                _ if is_idle => {
                    let refresh = json!({"metadata": {"annotations": {REFRESH: "normal"}}});
                    argocd.patch(APPLICATION, application, refresh).await;
                }
                _ => {}
            }
            None
        };
        argocd.eventually(text, deployed).await
    }
}
