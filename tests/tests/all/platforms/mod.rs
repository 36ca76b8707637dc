//! What is particular to each platform that keeps its entries in Kubernetes.

mod cluster_profile;
mod fleet;
mod flux;
mod kubevela;
mod pinniped;
mod together;

use rollcall_clients::kubernetes::Object;
use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::targets::{Platform, platform};
use serde_json::json;

/// The install, the platform, and its namespace.
async fn start(kind: &str) -> (Install, Box<dyn Platform>, String) {
    let mut install = Install::with_files();
    let platform = platform(kind, &install).await;
    install.config["targets"]["it"] = platform.config(&install);
    let namespace = install.config.text("/targets/it/namespace").into();
    (install, platform, namespace)
}

fn delete(install: &Install) {
    install.add_manifests(
        "prod",
        &Workload::default(),
        json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"}),
    );
}
