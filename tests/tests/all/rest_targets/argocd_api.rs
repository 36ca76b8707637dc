//! Argo CD's cluster API.

use rollcall_core::{Event, EventReason, Origin};
use rollcall_tests::credentials::{base64, planted};
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::standins::argocd::ArgoCd;
use serde_json::json;

use super::start;
use crate::reasons;

#[tokio::test]
async fn argo_cds_api_gets_the_settings_and_a_relabel_sends_no_credential() {
    let (mut install, argocd, workload) = start::<ArgoCd>("argocd-api").await;
    install.set(
        "/targets/it",
        json!({"project": "fleet", "namespaces": ["a", "b"], "clusterResources": true, "shard": 0}),
    );
    install.sync().await;
    let cluster = argocd.state().clusters[&workload.server].clone();
    let settings =
        ["project", "namespaces", "clusterResources", "shard"].map(|key| cluster[key].clone());
    assert_eq!(
        settings,
        [json!("fleet"), json!(["a", "b"]), json!(true), json!(0)]
    );
    assert!(!install.sync().await.has_change());

    argocd.proxy.take();
    install.set("/targets/it", json!({"project": "other"}));
    install.sync().await;
    let calls = argocd.proxy.take();
    assert!(
        calls
            .iter()
            .all(|call| !call.body.contains(workload.token()))
    );
    let after = argocd.state().clusters[&workload.server].clone();
    assert_eq!(after["project"], "other");
    assert_eq!(after["config"], cluster["config"]);
}

#[tokio::test]
async fn argo_cds_403_is_an_absence_only_if_the_listing_agrees() {
    let (install, argocd, workload) = start::<ArgoCd>("argocd-api").await;
    install.sync().await;
    install.add_manifests(
        "prod",
        &workload,
        json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"}),
    );
    argocd
        .proxy
        .fail(usize::MAX, Call::is_write, Fault::status(403));
    assert_eq!(reasons(&install.sync().await), ["forbidden"]);
    assert_eq!(argocd.state().clusters.len(), 1);
}

#[tokio::test]
async fn a_clusters_refusal_is_the_clusters_whatever_status_argo_cd_gives_it() {
    let (install, argocd, workload) = start::<ArgoCd>("argocd-api").await;
    let refuse = async |status| {
        argocd.state().clusters_answer = Some((status, "not today".into()));
        let report = install.sync().await;
        assert_eq!(reasons(&report), ["cluster-unreachable"], "{status}");
        assert!(json!(report).to_string().contains(": not today"));
        argocd.state().clusters_answer = None;
    };
    for status in [400, 401, 403, 404, 429, 500, 503] {
        refuse(status).await;
    }
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    install.add_cluster("prod", &workload.rotated());
    refuse(401).await;
}

#[tokio::test]
async fn argo_cds_words_are_passed_on_without_any_form_of_a_credential() {
    let (install, argocd, workload) = start::<ArgoCd>("argocd-api").await;
    // Nothing in its spelling shows that this is a secret.
    let token = "swordfish";
    install.add_cluster("prod", &workload.with_token(token));
    let other = planted();
    let forms = [
        token.to_owned(),
        format!("(\"{token}\"),"),
        base64(token),
        "[115 119 111 114 100]".to_owned(),
        other.clone(),
        format!("{}/{other}", workload.server),
        format!("http://user:{other}@127.0.0.1:1"),
        "\u{1b}[2J".to_owned(),
    ];
    let answer = format!("bad token: {} (status 401) at 127.0.0.1:1", forms.join(" "));
    argocd.state().clusters_answer = Some((401, answer));
    let report = json!(install.sync().await).to_string();
    assert!(
        report.contains("refuses Argo CD: bad token: [hidden] (status 401) at 127.0.0.1:1"),
        "{report}"
    );

    // A release does not know the entry's credential.
    argocd.state().clusters_answer = None;
    install.sync().await;
    argocd.state().clusters_answer = Some((401, format!("bad token {token}")));
    let release = Event::new(&Origin::new("local", "prod"), EventReason::Release);
    let report = install.handle(release).await;
    assert_eq!(reasons(&report), ["cluster-unreachable"]);
    assert!(!json!(report).to_string().contains(token));
}
