//! The quirks of the targets that have a REST API of their own.

mod argocd_api;
mod dead_clusters;
mod karpor;
mod kkp;
mod registry;
mod tls;

use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::standins::{Service, StandIn};

async fn start<S: Service>(kind: &str) -> (Install, StandIn<S>, Workload) {
    let mut install = Install::with_files();
    let service = StandIn::<S>::start().await;
    let workload = Workload::default();
    install.config["targets"]["it"] = service.config(&install, kind);
    install.add_cluster("prod", &workload);
    (install, service, workload)
}
