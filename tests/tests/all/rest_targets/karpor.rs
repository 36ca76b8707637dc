//! Karpor's REST API.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::Install;
use rollcall_tests::credentials::{Workload, planted};
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::karpor::Karpor;
use serde_json::json;

use super::start;
use crate::reasons;

#[tokio::test]
async fn karpor_gets_an_explicit_port_and_reindexes_only_for_a_new_credential() {
    let (mut install, karpor, workload) = start::<Karpor>("karpor").await;
    let workload = Workload {
        server: "https://127.0.0.9".into(),
        ..workload
    };
    install.add_cluster("prod", &workload);
    install.sync().await;
    assert!(!install.sync().await.has_change());
    assert_eq!(
        karpor.state().clusters["prod"]["spec"]["access"]["endpoint"],
        "https://127.0.0.9:443"
    );

    install.set(
        "/targets/it",
        json!({"displayName": "The {name}", "description": "From {source}"}),
    );
    install.sync().await;
    assert_eq!(karpor.state().reindexed, 0);

    install.add_cluster("prod", &workload.rotated());
    install.sync().await;
    let spec = karpor.state().clusters["prod"]["spec"].clone();
    assert_eq!(spec["displayName"], "The prod");
    assert!(spec.text("/description").starts_with("From local\n"));
    assert_eq!(karpor.state().reindexed, 1);
}

#[tokio::test]
async fn karpors_masks_show_a_hand_edit_and_a_hand_written_description_stays() {
    let (install, karpor, workload) = start::<Karpor>("karpor").await;
    install.sync().await;
    let mut spec = karpor.state().clusters["prod"]["spec"].clone();
    spec["access"]["credential"]["serviceAccountToken"] = "other".into();
    spec["description"] = format!("Ask the platform team\n{}", spec.text("/description")).into();
    karpor.state().clusters.get_mut("prod").unwrap()["spec"] = spec;
    install.sync().await;
    let spec = karpor.state().clusters["prod"]["spec"].clone();
    assert_eq!(
        spec["access"]["credential"]["serviceAccountToken"],
        workload.token()
    );
    assert!(
        spec.text("/description")
            .starts_with("Ask the platform team\n")
    );
}

#[tokio::test]
async fn karpors_failures_under_http_200_are_failures_and_are_not_quoted() {
    let (install, karpor, _) = start::<Karpor>("karpor").await;
    let failure =
        json!({"success": false, "message": format!("etcd: key not found: {}", planted())});
    karpor.proxy.fail(
        usize::MAX,
        Call::is_write,
        Fault::Reply(200, failure.to_string()),
    );
    assert_eq!(reasons(&install.sync().await), ["server-error"]);
}

#[tokio::test]
async fn karpor_in_read_only_mode_refuses_the_request() {
    let (install, karpor, _) = start::<Karpor>("karpor").await;
    karpor.state().read_only = true;
    assert_eq!(reasons(&install.sync().await), ["request-refused"]);
}

#[tokio::test]
async fn karpor_takes_a_server_with_a_path_and_says_what_will_not_work() {
    let (install, karpor, workload) = start::<Karpor>("karpor").await;
    let server = format!("{}/k8s/clusters/c-1", workload.server);
    install.add_cluster(
        "prod",
        &Workload {
            server: server.clone(),
            ..workload
        },
    );
    assert_eq!(reasons(&install.sync().await), ["path-partly-used"]);
    assert_eq!(
        karpor.state().clusters["prod"]["spec"]["access"]["endpoint"],
        server
    );
    assert!(!install.sync().await.has_change());
}

/// A cluster that somebody has labelled in Karpor, and whose source now has a new token.
async fn labelled_and_rotated() -> (Install, StandIn<Karpor>, Workload) {
    let (install, karpor, _) = start::<Karpor>("karpor").await;
    let workload = Workload::with_certificate();
    install.add_cluster("prod", &workload);
    install.sync().await;
    let theirs = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}});
    json_patch::merge(karpor.state().clusters.get_mut("prod").unwrap(), &theirs);
    let rotated = workload.with_token(&planted());
    install.add_cluster("prod", &rotated);
    (install, karpor, rotated)
}

#[tokio::test]
async fn a_rotation_in_karpor_keeps_other_peoples_labels_even_if_its_reply_is_lost() {
    for lost_replies in [0, 1] {
        let (install, karpor, rotated) = labelled_and_rotated().await;
        let is_patch = |call: &Call| call.method == "PATCH";
        karpor.proxy.fail(lost_replies, is_patch, Fault::LoseReply);
        assert_eq!(reasons(&install.sync().await), [""; 0]);
        let cluster = karpor.state().clusters["prod"].clone();
        assert_eq!(cluster["metadata"]["labels"], json!({"team": "a"}));
        assert_eq!(cluster["metadata"]["annotations"], json!({"note": "b"}));
        assert_eq!(
            cluster["spec"]["access"]["credential"],
            json!({"type": "ServiceAccountToken", "serviceAccountToken": rotated.token()})
        );
        assert_eq!(karpor.state().reindexed, 1);
        assert!(!install.sync().await.has_change());
    }
}

#[tokio::test]
async fn a_rotation_that_karpor_allows_only_by_rest_names_the_labels_that_it_cost() {
    let (install, karpor, rotated) = labelled_and_rotated().await;
    karpor.state().is_rest_only = true;
    let printed = install.run(&["sync"]).await.expect(0).stdout;
    for words in ["labels-lost", "team, note", "api: kubernetes"] {
        assert!(printed.contains(words), "{printed}");
    }
    assert!(
        karpor.state().clusters["prod"]
            .to_string()
            .contains(rotated.token())
    );
    assert_eq!(reasons(&install.sync().await), [""; 0]);
}

#[tokio::test]
async fn keeping_labels_does_not_get_round_karpors_read_only_mode() {
    let (install, karpor, _) = labelled_and_rotated().await;
    karpor.state().read_only = true;
    let before = karpor.state().clusters.clone();
    assert_eq!(reasons(&install.sync().await), ["request-refused"]);
    assert_eq!(karpor.state().clusters, before);
}

#[tokio::test]
async fn a_server_under_another_ca_is_not_called() {
    let (mut install, karpor, _) = start::<Karpor>("karpor").await;

    let other_ca = install.secret(&Workload::default().ca);
    install.set("/targets/it", json!({"ca": other_ca}));
    assert!(
        reasons(&install.sync().await)
            .iter()
            .all(|reason| *reason == "unreachable")
    );
    assert!(karpor.proxy.calls().is_empty());
}

#[tokio::test]
async fn a_refused_token_is_read_again() {
    let (mut install, karpor, _) = start::<Karpor>("karpor").await;
    let file = install.write("token", "stale");
    let token = karpor.token.clone();
    install.set("/targets/it", json!({"token": {"file": file}}));
    karpor.proxy.inject(move |_| {
        // The token is renewed while the first call is under way.
        std::fs::write(&file, &token).unwrap();
        None
    });
    assert_eq!(reasons(&install.sync().await), [""; 0]);
}

#[tokio::test]
async fn a_gateway_that_knows_no_patch_does_not_stop_a_rotation() {
    for fault in [
        Fault::status(400),
        Fault::status(501),
        Fault::Reply(200, "<html>".into()),
    ] {
        let (install, karpor, rotated) = labelled_and_rotated().await;
        karpor
            .proxy
            .fail(usize::MAX, |call| call.method == "PATCH", fault);
        assert_eq!(reasons(&install.sync().await), ["labels-lost"]);
        assert!(
            karpor.state().clusters["prod"]
                .to_string()
                .contains(rotated.token())
        );
    }
}
