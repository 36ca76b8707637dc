//! Rancher as a target and as a source.

mod imports;
mod leftovers;
mod source;
mod target;
mod trust;
mod workspaces;

use rollcall_tests::Install;
use rollcall_tests::standins::rancher::{MANAGEMENT, Rancher};
use rollcall_tests::targets::Platform;
use serde_json::{Value, json};

/// The id of a cluster that somebody has imported by hand.
const ID: &str = "c-x7k2p";

async fn start(token_in_secret: bool) -> (Install, Rancher) {
    let mut install = Install::with_files();
    let rancher = Rancher::start(token_in_secret).await;
    install.config["targets"]["rancher"] = rancher.config(&install);
    (install, rancher)
}

/// With Rancher as the source of these workspaces, and no target.
async fn start_as_source(workspaces: usize) -> (Install, Rancher, Vec<String>) {
    let mut install = Install::default();
    let rancher = Rancher::start(true).await;
    let mut namespaces = Vec::new();
    for _ in 0..workspaces {
        namespaces.push(rancher.api.namespace("fleet").await);
    }
    install.config["sources"]["rancher"] = json!({
        "type": "rancher",
        "kubeconfig": install.secret(&rancher.way.kubeconfig()),
        "namespaces": namespaces,
        "allowLoopback": true,
    });
    rancher
        .import_by_hand(ID, "shop", &rancher.workload())
        .await;
    rancher.set_workspace(ID, &namespaces[0]).await;
    rancher.mirror(ID).await;
    (install, rancher, namespaces)
}

async fn only(rancher: &Rancher) -> Value {
    <[Value; 1]>::try_from(rancher.api.list(MANAGEMENT, None).await).unwrap()[0].take()
}
