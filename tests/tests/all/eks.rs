//! The tokens that rollcall signs for EKS.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as URL_SAFE;
use jiff::{SignedDuration, Timestamp};
use rollcall_tests::credentials::Workload;
use rollcall_tests::eks::eks;
use rollcall_tests::proxy::Fault;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, Pipeline};
use serde_json::json;

use crate::service_account::{minting, refusal, token};

const ROLE: &str = "arn:aws:iam::123456789012:role/fleet-admin";

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_eks_connection_signs_its_own_token() {
    let mut pipeline = Pipeline::new().await.in_process();
    let _eks = eks(&mut pipeline, "testing").await;
    pipeline.set(
        "/sources/mgmt",
        json!({"kubeconfig": null, "eks": {"name": "main"}}),
    );
    pipeline.management.create_many(1).await;
    pipeline.run(&["sync"]).await.expect(0);
    assert_eq!(pipeline.entries().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn minting_on_eks_needs_an_allowed_role_and_the_clusters_own_endpoint() {
    let mut install = minting();
    let (front, proxied_admin, _aws) = eks(&mut install, "assumed").await;
    let user = json!({
        "exec": {
            "command": "aws",
            "args": ["eks", "get-token", "--cluster-name", "main", "--role-arn", ROLE],
        },
    });
    install.add_cluster(
        "prod",
        &Workload {
            user: user.clone(),
            ..proxied_admin.clone()
        },
    );
    let output = install.run(&["sync"]).await.expect(1);
    assert!(output.stdout.contains("role-not-allowed"), "{output:?}");
    assert_eq!(front.calls().len(), 0);

    install.config["eks"]["allowedRoles"] = json!(["arn:aws:iam::*:role/fleet-*"]);
    let (impostor, elsewhere) = ApiServer::first().proxied().await;
    install.add_cluster(
        "prod",
        &Workload {
            user: user.clone(),
            ..elsewhere
        },
    );
    let output = install.run(&["sync"]).await.expect(1);
    assert!(output.stdout.contains("server-refused"), "{output:?}");
    assert_eq!(impostor.calls().len(), 0);
    assert!(
        front.calls().iter().all(|call| call.method != "POST"),
        "the first kubeconfig's account is only cleared"
    );

    install.add_cluster(
        "prod",
        &Workload {
            user,
            ..proxied_admin
        },
    );
    install.run(&["sync"]).await.expect(0);
    assert_eq!(refusal(&token(&install, "out")).await, None);
}

/// A token that the source's own identity signed some minutes ago.
fn sources_token(minutes: i64) -> String {
    let date = (Timestamp::now() - SignedDuration::from_mins(minutes)).strftime("%Y%m%dT%H%M%SZ");
    let url = format!(
        "https://sts.amazonaws.com/?X-Amz-Credential=A%2F20260101%2Fus-east-1%2Fsts&X-Amz-Date={date}"
    );
    format!("k8s-aws-v1.{}", URL_SAFE.encode(url))
}

/// The kubeconfig names the cluster `main`, as eksctl does.
fn add_eks_cluster(install: &Install, workload: &Workload) {
    let mut kubeconfig = rollcall_core::document::first(workload.kubeconfig().as_bytes()).unwrap();
    kubeconfig["clusters"][0]["name"] = "main.us-east-1.eksctl.io".into();
    kubeconfig["contexts"][0]["context"]["cluster"] = "main.us-east-1.eksctl.io".into();
    install.write("clusters/prod.yaml", &kubeconfig.to_string());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_stale_eks_token_gives_way_to_one_that_rollcall_signs() {
    let mut install = minting();
    let (_front, proxied_admin, _aws) = eks(&mut install, "testing").await;
    add_eks_cluster(&install, &proxied_admin.with_token(&sources_token(16)));
    install.run(&["sync"]).await.expect(0);
    assert_eq!(refusal(&token(&install, "out")).await, None);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_fresh_eks_token_is_used_where_rollcalls_own_identity_has_no_access() {
    let mut install = minting();
    let (front, proxied_admin, _aws) = eks(&mut install, "testing").await;
    let fresh = sources_token(5);
    add_eks_cluster(&install, &proxied_admin.with_token(&fresh));
    front.inject(move |call| {
        if call.header("authorization").ends_with(&fresh) {
            Some(Fault::Authenticate(proxied_admin.token().into()))
        } else {
            Some(Fault::status(401))
        }
    });
    install.run(&["sync"]).await.expect(0);
    assert_eq!(refusal(&token(&install, "out")).await, None);
}
