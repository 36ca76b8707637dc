//! The fixture: a management cluster that holds Blueprints, ClusterImports and a target.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Proxy;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::targets::FLEET;
use rollcall_tests::{Install, repository};
use serde_json::{Value, json};

const CRD: Resource = Resource::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
pub(crate) const IMPORT: Resource =
    Resource::new("rollcall.dev/v1alpha1", "ClusterImport", "clusterimports");
pub(super) const BLUEPRINT: Resource =
    Resource::new("rollcall.dev/v1alpha1", "Blueprint", "blueprints");

const RANCHER_API: &str = "management.cattle.io/v3";
pub(super) const PROJECT: Resource = Resource::new(RANCHER_API, "Project", "projects");
pub(super) const CLUSTER_BINDING: Resource = Resource::new(
    RANCHER_API,
    "ClusterRoleTemplateBinding",
    "clusterroletemplatebindings",
);
pub(super) const PROJECT_BINDING: Resource = Resource::new(
    RANCHER_API,
    "ProjectRoleTemplateBinding",
    "projectroletemplatebindings",
);
pub(super) const MACHINES: Resource = Resource::new(
    "rke-machine-config.cattle.io/v1",
    "Amazonec2Config",
    "amazonec2configs",
);

const FLEET_API: &str = "fleet.cattle.io/v1alpha1";
const FLUX_SOURCE_API: &str = "source.toolkit.fluxcd.io/v1";
pub(super) const ARGO_PROJECT: Resource =
    Resource::new("argoproj.io/v1alpha1", "AppProject", "appprojects");
pub(super) const ARGO_APP: Resource =
    Resource::new("argoproj.io/v1alpha1", "Application", "applications");
pub(crate) const HELM_RELEASE: Resource =
    Resource::new("helm.toolkit.fluxcd.io/v2", "HelmRelease", "helmreleases");
/// Every kind that is rendered into the hub's namespace, in the order of the golden files.
pub(super) const RENDERED: [Resource; 9] = [
    ARGO_PROJECT,
    ARGO_APP,
    Resource::new(FLEET_API, "HelmOp", "helmops"),
    Resource::new(FLEET_API, "GitRepo", "gitrepos"),
    Resource::new(FLUX_SOURCE_API, "HelmRepository", "helmrepositories"),
    Resource::new(FLUX_SOURCE_API, "GitRepository", "gitrepositories"),
    HELM_RELEASE,
    Resource::new(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "kustomizations",
    ),
    Resource::new("core.oam.dev/v1beta1", "Application", "applications"),
];

/// For comparing with a list of problems or of calls.
pub(crate) const NONE: [&str; 0] = [];

/// One test's namespace on a shared API server, and the Blueprints that bear its label.
pub(crate) struct Hub {
    pub api: ApiServer,
    /// All of rollcall's calls pass through it.
    pub proxy: Proxy,
    pub namespace: String,
    /// The name of the test's Blueprint. Further ones add a suffix to it.
    pub name: String,
    kubeconfig: Value,
}

impl Hub {
    /// Gives the install a `blueprints` section, and one target whose id and type are `engine`.
    pub(crate) async fn of(install: &mut Install, engine: &str) -> Self {
        let api = ApiServer::second();
        install_crds(&api).await;
        let (proxy, proxied) = api.proxied().await;
        let hub = Self {
            proxy,
            namespace: api.namespace("hub").await,
            name: install.id.clone(),
            kubeconfig: install.secret(&proxied.kubeconfig()),
            api,
        };
        install.config["blueprints"] = json!({
            "kubeconfig": hub.kubeconfig,
            "selector": format!("test={}", hub.name),
            "interval": "1s",
        });
        install.config["targets"] = json!({engine: hub.target(engine)});
        hub
    }

    /// The config of a target in the hub's namespace.
    pub(crate) fn target(&self, kind: &str) -> Value {
        json!({"type": kind, "kubeconfig": self.kubeconfig, "namespace": self.namespace})
    }

    /// The config of a source that reads the hub's namespace.
    pub(crate) fn source(&self, kind: &str) -> Value {
        json!({
            "type": kind,
            "kubeconfig": self.kubeconfig,
            "namespaces": [self.namespace],
            "allowLoopback": true,
        })
    }

    /// Creates a further Blueprint. Returns whether the server accepted it.
    pub(crate) async fn try_create(&self, suffix: &str, spec: &Value) -> bool {
        let body = json!({"metadata": {"labels": {"test": self.name}}, "spec": spec});
        let blueprint = BLUEPRINT.object(None, &format!("{}{suffix}", self.name), body);
        let collection = BLUEPRINT.collection(None);
        self.api.kube.create(&collection, &blueprint).await.is_ok()
    }

    /// Creates the test's Blueprint.
    pub(crate) async fn create(&self, spec: &Value) {
        assert!(self.try_create("", spec).await, "{spec}");
    }

    /// Merges `spec` into the Blueprint's.
    pub(crate) async fn edit(&self, spec: Value) {
        let patch = json!({"spec": spec});
        self.api.patch(BLUEPRINT, None, &self.name, patch).await;
    }

    pub(crate) async fn delete(&self) {
        self.api.delete(BLUEPRINT, None, &self.name).await;
    }

    pub(crate) async fn blueprint(&self, suffix: &str) -> Option<Value> {
        let name = format!("{}{suffix}", self.name);
        self.api.get(BLUEPRINT, None, &name).await
    }

    pub(crate) async fn status(&self) -> Value {
        self.blueprint("").await.unwrap()["status"].take()
    }

    /// The objects of one kind in the hub's namespace.
    pub(crate) async fn all(&self, resource: Resource) -> Vec<Value> {
        self.api.list(resource, Some(&self.namespace)).await
    }

    pub(crate) async fn get(&self, resource: Resource, name: &str) -> Value {
        let object = self.api.get(resource, Some(&self.namespace), name).await;
        object.unwrap()
    }

    pub(crate) async fn add(&self, resource: Resource, name: &str, body: Value) {
        let namespace = Some(self.namespace.as_str());
        self.api.ensure(resource, namespace, name, body).await;
    }

    pub(crate) async fn patch(&self, resource: Resource, name: &str, patch: Value) {
        let path = resource.path(Some(&self.namespace), name);
        patch_as_another(&self.api, &path, patch).await;
    }

    pub(crate) async fn remove(&self, resource: Resource, name: &str) {
        self.api.delete(resource, Some(&self.namespace), name).await;
    }
}

/// A merge patch under another field manager than rollcall's, which the tests' client has too.
pub(super) async fn patch_as_another(api: &ApiServer, path: &str, patch: Value) {
    let path = format!("{path}?fieldManager=another");
    api.kube.patch(&path, &patch).await.unwrap();
}

async fn install_crds(api: &ApiServer) {
    let ours = std::fs::read(repository().join("infra/helm/rollcall/crds/rollcall.yaml")).unwrap();
    for crd in document::all(&ours).unwrap() {
        api.ensure(CRD, None, crd.name(), crd.clone()).await;
    }
    let others = [FLEET, PROJECT, PROJECT_BINDING, CLUSTER_BINDING, MACHINES];
    for resource in RENDERED.into_iter().chain(others) {
        let (group, _version) = resource.api_version.split_once('/').unwrap();
        let upstream_file = match resource.api_version {
            FLEET_API => Some("crds/fleet.cattle.io_crds.yaml".into()),
            _ if resource == MACHINES => None,
            _ => Some(format!("crds/{group}_{}.yaml", resource.plural)),
        };
        api.serve(resource, "Namespaced", upstream_file.as_deref())
            .await;
    }
    tokio::join!(api.await_served(IMPORT), api.await_served(BLUEPRINT));
}

/// A file of `examples/gitops`.
pub(super) fn example(file: &str) -> Value {
    let bytes = std::fs::read(repository().join("examples/gitops").join(file)).unwrap();
    document::first(&bytes).unwrap()
}

/// The example with the project `shop`, and the add-ons `metrics` and `policies` for Argo CD.
pub(super) fn shop_spec() -> Value {
    example("rancher/blueprint.yaml")["spec"].take()
}

/// Makes one pass over the Blueprints, and returns the problems. The pass is spawned, as a program
/// that embeds rollcall may do.
pub(super) async fn pass(install: &Install) -> Vec<String> {
    let controller = install.app().await.blueprints().unwrap();
    let task = tokio::spawn(async move { controller.pass().await });
    task.await.unwrap().unwrap()
}

/// Registers the clusters, then makes a pass that must have no problems.
pub(super) async fn settle(install: &Install) {
    install.sync().await;
    assert_eq!(pass(install).await, NONE);
}

/// Makes a pass that must have exactly one problem, which holds these words.
pub(super) async fn assert_one_problem(install: &Install, words: &str) {
    let problems = pass(install).await;
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert!(problems[0].contains(words), "{problems:?}");
}

/// Makes a pass that must have no problems and write nothing.
pub(super) async fn assert_quiet(install: &Install, hub: &Hub) {
    hub.proxy.take();
    assert_eq!(pass(install).await, NONE);
    assert_eq!(hub.proxy.take_writes(), NONE);
}

/// Adds a cluster to the install's files, or changes its label `env`.
pub(super) fn put_cluster(install: &Install, name: &str, workload: &Workload, env: &str) {
    install.add_manifests(
        name,
        workload,
        json!({"name": name, "labels": {"env": env}}),
    );
}
