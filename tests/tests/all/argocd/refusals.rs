//! The real Argo CD's refusals are passed on, and laid at the right door.

use axum::Router;
use http::{HeaderMap, StatusCode};
use rollcall_tests::argocd::ArgoCd;
use rollcall_tests::credentials::{Authority, Workload, planted};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, Server};
use serde_json::json;

use crate::reasons;

async fn assert_refused(install: &Install, reason: &str, words: &[&str]) {
    let report = install.sync().await;
    let text = json!(report).to_string();
    assert_eq!(reasons(&report), [reason], "{text}");
    for words in words {
        assert!(text.contains(words), "{words}: {text}");
    }
}

/// A cluster that answers with this status, and repeats the credential that it was shown.
async fn indiscreet_cluster(status: StatusCode) -> (Server, Workload) {
    let answer = async move |headers: HeaderMap| {
        let shown = headers["authorization"].to_str().unwrap();
        (status, format!("no entry for {shown} today"))
    };
    let server = Server::tls(Router::new().fallback(answer)).await;
    let workload = Workload {
        server: server.url.clone(),
        ca: server.ca.clone(),
        ..Workload::default()
    };
    (server, workload)
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_refusal_has_argo_cds_words_and_blames_whoever_refused() {
    let argocd = ArgoCd::start(ApiServer::first()).await;
    let install_for = |workload: &Workload| {
        let mut install = Install::with_files();
        install.config["targets"]["argocd"] = argocd.target(&install, "argocd-api");
        install.add_cluster("prod", workload);
        install
    };
    let real = ApiServer::second().admin;
    let other_ca = Workload {
        ca: Authority::default().pem(),
        ..real.clone()
    };
    let (_server, forbidding) = indiscreet_cluster(StatusCode::FORBIDDEN).await;
    let (_server, failing) = indiscreet_cluster(StatusCode::BAD_GATEWAY).await;
    let unknown_token =
        "the cluster refuses Argo CD: the server has asked for the client to provide credentials";
    for (workload, words) in [
        (&real.rotated(), &[unknown_token, "Renew the cluster's"][..]),
        (
            &other_ca,
            &[
                &real.server,
                "x509: certificate signed by unknown authority",
            ],
        ),
        (&Workload::default(), &["connection refused"]),
        (
            &forbidding,
            &["the cluster refuses Argo CD: no entry for Bearer [hidden] today"],
        ),
        (&failing, &["no entry for Bearer [hidden] today"]),
    ] {
        assert_refused(&install_for(workload), "cluster-unreachable", words).await;
    }
    assert!(argocd.cluster_secrets().await.is_empty());

    // A refused update leaves the credential that works.
    let mut install = install_for(&real);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    let registered = argocd.cluster_secrets().await;
    install.add_cluster("prod", &real.rotated());
    assert_refused(&install, "cluster-unreachable", &[unknown_token]).await;
    assert_eq!(argocd.cluster_secrets().await, registered);

    let token = install.secret(&planted());
    install.set("/targets/argocd", json!({"token": token}));
    let report = install.sync().await;
    assert!(reasons(&report).iter().all(|code| *code == "unauthorized"));
    let text = json!(report).to_string();
    assert!(
        text.contains("401 Unauthorized: no session information"),
        "{text}"
    );
}
