//! One Blueprint with 10 add-ons for 200 clusters: the calls of a pass.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::credentials::Workload;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, repository};
use serde_json::json;

use crate::row::Row;

const CLUSTERS: usize = 200;
const ADDONS: usize = 10;
const CRD: Resource = Resource::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
const BLUEPRINT: Resource = Resource::new("rollcall.dev/v1alpha1", "Blueprint", "blueprints");
const APPLICATION: Resource = Resource::new("argoproj.io/v1alpha1", "Application", "applications");

pub(crate) async fn two_hundred() -> Vec<Row> {
    let api = ApiServer::second();
    let ours = std::fs::read(repository().join("infra/helm/rollcall/crds/rollcall.yaml")).unwrap();
    for crd in document::all(&ours).unwrap() {
        api.ensure(CRD, None, crd.name(), crd.clone()).await;
    }
    api.await_served(BLUEPRINT).await;
    api.serve(APPLICATION, "Namespaced", None).await;

    let mut install = Install::with_files();
    let (proxy, proxied) = api.proxied().await;
    let kubeconfig = install.secret(&proxied.kubeconfig());
    let namespace = api.namespace("argocd").await;
    install.config["blueprints"] = json!({"kubeconfig": kubeconfig});
    install.config["targets"] =
        json!({"argocd": {"type": "argocd", "kubeconfig": kubeconfig, "namespace": namespace}});
    for number in 0..CLUSTERS {
        install.add_cluster(&format!("c{number}"), &Workload::default());
    }
    install.run(&["sync"]).await.expect(0);
    let helm = json!({"repository": "https://127.0.0.1:1", "chart": "chart", "version": "1.0.0"});
    let addons = (0..ADDONS).map(|number| json!({"name": format!("a{number}"), "helm": helm}));
    let spec = json!({"clusterSelector": "", "engine": "argocd", "addons": Vec::from_iter(addons)});
    api.ensure(BLUEPRINT, None, &install.id, json!({"spec": spec}))
        .await;

    let pass = async || {
        proxy.take();
        install.run(&["blueprints", "--once"]).await.expect(0);
        let calls = proxy.take();
        let writes = calls.iter().filter(|call| call.is_write()).count();
        format!("{} reads, {writes} writes", calls.len() - writes)
    };
    let rows = vec![
        Row::new(
            "a Blueprint with 10 add-ons for 200 clusters: the first pass",
            pass().await,
        ),
        Row::new("an unchanged pass", pass().await),
    ];
    assert_eq!(
        api.list(APPLICATION, Some(&namespace)).await.len(),
        CLUSTERS * ADDONS
    );
    rows
}
