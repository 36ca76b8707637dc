//! Flux's kubeconfig Secrets and ConfigMaps.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_tests::credentials::Workload;
use rollcall_tests::stack::ApiServer;
use serde_json::json;

use super::{delete, start};
use crate::reasons;

#[tokio::test]
#[ignore = "needs the stack"]
async fn flux_has_a_copy_in_each_namespace_and_overwrites_nobodys() {
    let (mut install, _flux, first) = start("flux").await;
    let hub = ApiServer::second();
    let workload = Workload::default();
    let all = [
        first,
        hub.namespace("team").await,
        hub.namespace("team").await,
    ];
    let holders = async |workload: &Workload| {
        let secrets = futures::future::join_all(
            all.iter()
                .map(|namespace| hub.get(Resource::SECRET, Some(namespace), "prod-kubeconfig")),
        )
        .await;
        secrets
            .iter()
            .map(|secret| {
                secret.as_ref().is_some_and(|secret| {
                    secret
                        .secret_text("value")
                        .unwrap()
                        .contains(workload.token())
                })
            })
            .collect::<Vec<_>>()
    };
    install.set("/targets/it", json!({"namespace": null, "namespaces": all}));
    install.add_cluster("prod", &workload);
    hub.ensure(
        Resource::SECRET,
        Some(&all[2]),
        "prod-kubeconfig",
        json!({"stringData": {"value": "Cluster API's"}}),
    )
    .await;
    assert_eq!(reasons(&install.sync().await), ["name-taken"]);
    assert_eq!(holders(&workload).await, [false; 3]);
    for _ in 0..2 {
        hub.delete(Resource::SECRET, Some(&all[2]), "prod-kubeconfig")
            .await;
        install.sync().await;
        assert_eq!(holders(&workload).await, [true; 3]);
    }
    let rotated = workload.rotated();
    install.add_cluster("prod", &rotated);
    install.set("/targets/it", json!({"namespaces": all[1..]}));
    install.sync().await;
    assert_eq!(holders(&rotated).await, [false, true, true]);
    assert_eq!(holders(&workload).await, [false; 3]);
    assert!(!install.sync().await.has_change());

    delete(&install);
    install.sync().await;
    assert_eq!(holders(&rotated).await, [false; 3]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn cluster_apis_own_secret_is_never_adopted() {
    let (mut install, _flux, first) = start("flux").await;
    let (hub, workload) = (ApiServer::second(), Workload::default());
    let second = hub.namespace("team").await;
    install.add_cluster("prod", &workload);
    let mut secret = json!({"stringData": {"value": workload.kubeconfig()}});
    let name = "prod-kubeconfig";
    hub.ensure(Resource::SECRET, Some(&second), name, secret.clone())
        .await;
    secret["metadata"] = json!({"labels": {"cluster.x-k8s.io/cluster-name": "prod"}});
    hub.ensure(Resource::SECRET, Some(&first), name, secret)
        .await;
    let own = async || hub.get(Resource::SECRET, Some(&first), name).await;
    let before = own().await;
    assert_eq!(reasons(&install.sync().await), ["already-there"]);

    // As the entry, and as a copy of an entry that may be adopted.
    for namespaces in [[&first, &second], [&second, &first]] {
        install.set(
            "/targets/it",
            json!({"namespace": null, "namespaces": namespaces}),
        );
        let adopt = ["adopt", "prod", "--from", "any", "--target", "it", "--yes"];
        let said = install.run(&adopt).await.expect(1).stdout;
        assert!(
            said.contains("Cluster API's own") && !said.contains("elete"),
            "{said}"
        );
        assert_eq!(own().await, before);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn flux_gets_a_config_map_for_eks() {
    let (mut install, _flux, namespace) = start("flux").await;
    install.set(
        "/targets/it",
        json!({"form": "config-map", "account": "123456789012"}),
    );
    let exec = json!({
        "command": "aws",
        "args": ["eks", "get-token", "--cluster-name", "main", "--region", "eu-west-1"],
    });
    let workload = Workload {
        user: json!({"exec": exec}),
        ..Workload::default()
    };
    install.add_cluster("prod", &workload);
    install.sync().await;
    let expected = json!({
        "provider": "aws",
        "cluster": "arn:aws:eks:eu-west-1:123456789012:cluster/main",
        "address": workload.server,
        "ca.crt": workload.ca,
    });
    let config_map = ApiServer::second()
        .get(Resource::CONFIG_MAP, Some(&namespace), "prod-kubeconfig")
        .await
        .unwrap();
    assert_eq!(config_map["data"], expected);
    assert!(!install.sync().await.has_change());
}
