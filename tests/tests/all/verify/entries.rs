//! Which credential is tested, where it is sent, and what counts as working.

use rollcall_clients::kubernetes::Object;
use rollcall_core::CheckState;
use rollcall_tests::Install;
use rollcall_tests::credentials::{Workload, planted};
use rollcall_tests::proxy::Fault;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::standins::rancher::{MANAGEMENT, Rancher};
use rollcall_tests::targets::{FLEET, Platform};
use serde_json::json;

use super::{RECORD, copying, nobody, states, stored, stored_state, verify};

#[tokio::test]
#[ignore = "needs the stack"]
async fn each_state_is_stored_once_and_speaks_of_one_credential() {
    let install = copying();
    let (proxy, admin) = ApiServer::first().proxied().await;
    let powerless = admin.with_token(nobody().await.token());
    for (cluster, state, exit) in [
        (&admin, CheckState::Works, 0),
        (&admin.rotated(), CheckState::Refused, 1),
        (&powerless, CheckState::Forbidden, 1),
    ] {
        install.add_cluster("prod", cluster);
        proxy.take();
        install.sync().await;
        // Without `verify` in the config, a sweep follows up only the result of the case before.
        assert_eq!(proxy.take().is_empty(), state == CheckState::Works);
        let untested = stored(&install).await;
        assert_eq!(
            (untested.state, untested.since),
            (CheckState::Untested, None)
        );
        assert!(untested.why.unwrap().contains("rollcall verify"));

        let before = install.read(RECORD);
        let shown = verify(&install, &["--dry-run"], exit).await;
        assert_eq!(shown[0]["check"]["state"], json!(state));
        assert_eq!(shown[0]["object"], "prod.yaml");
        assert_eq!(install.read(RECORD), before);

        verify(&install, &["prod"], exit).await;
        let (check, record) = (stored(&install).await, install.read(RECORD));
        assert_eq!(check.state, state);
        let again = verify(&install, &[], exit).await;
        assert_eq!(again[0]["check"]["since"], json!(check.since.unwrap()));
        assert_eq!(install.read(RECORD), record);
    }
    proxy.inject(|_| Some(Fault::status(503)));
    let table = install.run(&["verify"]).await.expect(1).stdout;
    assert!(table.contains("unreachable: 1"), "{table}");
    assert_eq!(stored_state(&install).await, CheckState::Unreachable);
    assert!(install.read("out/prod.yaml").is_some());
    assert_eq!(proxy.take_writes(), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_targets_own_credential_is_tested_and_not_the_records() {
    let mut install = Install::with_files();
    let shown = [
        "argocd",
        "directory",
        "fleet",
        "flux",
        "karpor_kubernetes",
        "kkp",
        "kubevela",
    ];
    let _platforms = install.aim_at(&[&shown[..], &["http"]].concat()).await;
    let admin = ApiServer::first().admin;
    install.add_cluster("prod", &admin);
    assert_eq!(crate::reasons(&install.sync().await), [""; 0]);
    assert_eq!(states(&verify(&install, &[], 0).await), ["works"; 8]);

    // Only the record and one target get the new token, which the cluster does not know.
    install.add_cluster("prod", &admin.rotated());
    install.run(&["sync", "--target", "flux"]).await.expect(0);
    for entry in verify(&install, &["--dry-run"], 1).await {
        let expected = match entry.text("/target") {
            "flux" => "refused",
            "http" => "untested",
            _ => "works",
        };
        assert_eq!(entry["check"]["state"], expected, "{entry}");
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_entry_that_is_edited_by_hand_leads_no_credential_elsewhere() {
    let install = copying();
    let (own, admin) = ApiServer::first().proxied().await;
    let (other, elsewhere) = ApiServer::first().proxied().await;
    install.add_cluster("prod", &admin);
    install.sync().await;
    let written = install.read("out/prod.yaml").unwrap();

    install.write("out/prod.yaml", &written.replace(admin.token(), &planted()));
    assert_eq!(
        states(&verify(&install, &["--dry-run"], 1).await),
        ["refused"]
    );
    own.take();

    let [ca, other_ca] = [&admin.ca, &elsewhere.ca].map(rollcall_tests::credentials::base64);
    let with_other_ca = written.replace(&ca, &other_ca);
    assert_ne!(with_other_ca, written);
    let redirected = with_other_ca.replace(&admin.server, &elsewhere.server);
    for edited in [with_other_ca, redirected] {
        install.write("out/prod.yaml", &edited);
        assert_eq!(
            states(&verify(&install, &["--dry-run"], 0).await),
            ["untested"]
        );
    }
    assert!(own.take().is_empty() && other.take().is_empty());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn anonymous_access_never_passes_and_old_clusters_are_tested_too() {
    let install = copying();
    let (proxy, admin) = ApiServer::first().proxied().await;
    let check = async |exit| verify(&install, &["--dry-run"], exit).await[0]["check"].take();
    // The proxy ends TLS, so the cluster never sees this certificate.
    let user = Workload::with_certificate().user;
    install.add_cluster(
        "prod",
        &Workload {
            user,
            ..admin.clone()
        },
    );
    install.sync().await;
    assert_eq!(check(1).await["state"], "refused");

    install.add_cluster("prod", &admin);
    install.sync().await;
    assert_eq!(check(0).await["user"], "admin");
    let answer_who = |fault: Fault, otherwise: Option<Fault>| {
        proxy.inject(
            move |call| match call.path.ends_with("/selfsubjectreviews") {
                true => Some(fault.clone()),
                false => otherwise.clone(),
            },
        );
    };
    let named = |name: &str| {
        Fault::Reply(
            201,
            json!({"status": {"userInfo": {"username": name}}}).to_string(),
        )
    };
    answer_who(named("system:anonymous"), None);
    assert_eq!(check(1).await["state"], "refused");
    answer_who(named(&format!("user {}", admin.token())), None);
    assert!(check(0).await["user"].is_null());
    answer_who(Fault::status(200), None);
    assert_eq!(check(1).await["state"], "unreachable");
    for code in [403, 404] {
        answer_who(Fault::status(code), None);
        assert_eq!(check(0).await["state"], "works");
    }
    let open_to_all = Fault::Authenticate(admin.token().into());
    answer_who(Fault::status(404), Some(open_to_all));
    assert_eq!(check(0).await["state"], "untested");
}

#[tokio::test]
async fn a_cloud_login_is_untested_and_says_why() {
    let install = copying();
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": "gke-gcloud-auth-plugin",
    });
    let user = json!({"exec": exec});
    install.add_cluster(
        "prod",
        &Workload {
            user,
            ..Workload::default()
        },
    );
    install.sync().await;
    let shown = verify(&install, &[], 0).await;
    assert_eq!(states(&shown), ["untested"]);
    assert!(shown[0].text("/check/why").contains("cloud identity"));
    assert_eq!(json!(stored(&install).await), shown[0]["check"]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn fleets_verdict_is_shown_without_its_message() {
    let mut install = Install::with_files();
    let _fleet = install.aim_at(&["fleet"]).await;
    install.add_cluster("prod", &ApiServer::first().admin);
    install.sync().await;
    let target = &install.config["targets"]["fleet"];
    let path = FLEET.path(target["namespace"].as_str(), "prod");
    let ready = json!({"type": "Ready", "status": "False", "message": planted()});
    set_conditions(&ApiServer::second(), &path, json!([ready])).await;
    let check = verify(&install, &[], 0).await[0]["check"].take();
    assert_eq!(check["state"], "works");
    assert_eq!(
        check["platform"],
        json!({"healthy": false, "says": "Ready=False"})
    );
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn rancher_holds_no_credential_but_has_a_verdict() {
    let mut install = Install::with_files();
    let rancher = Rancher::start(true).await;
    install.config["targets"]["rancher"] = rancher.config(&install);
    install.add_cluster("prod", &rancher.workload());
    install.sync().await;
    let id = verify(&install, &[], 0).await[0]["object"].take();
    let conditions = ["Ready", "Connected"].map(|kind| json!({"type": kind, "status": "True"}));
    let path = MANAGEMENT.path(None, id.as_str().unwrap());
    set_conditions(&rancher.api, &path, json!(conditions)).await;
    let check = verify(&install, &[], 0).await[0]["check"].take();
    assert_eq!(check["state"], "untested");
    assert_eq!(check["platform"]["says"], "Connected=True, Ready=True");
}

/// Whether or not the kind's status is a subresource.
async fn set_conditions(api: &ApiServer, path: &str, conditions: serde_json::Value) {
    let patch = json!({"status": {"conditions": conditions}});
    if api
        .kube
        .patch(&format!("{path}/status"), &patch)
        .await
        .is_err()
    {
        api.kube.patch(path, &patch).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_stored_success_does_not_outlive_its_truth() {
    let install = copying();
    let (proxy, admin) = ApiServer::first().proxied().await;
    install.add_cluster("prod", &admin);
    install.sync().await;
    for (status, state) in [(401, CheckState::Refused), (400, CheckState::Untested)] {
        proxy.heal();
        verify(&install, &[], 0).await;
        proxy.inject(move |_| Some(Fault::status(status)));
        install.run(&["sync"]).await;
        assert_eq!(stored_state(&install).await, state);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn verify_does_not_apply_a_mistyped_selector() {
    let mut install = copying();
    install.add_cluster("prod", &ApiServer::first().admin);
    install.sync().await;
    install.set(
        "/targets/out",
        json!({"selector": "evn=prod", "onDeselect": "remove"}),
    );
    let said = install.run(&["verify"]).await.expect(0).stderr;
    assert!(install.read("out/prod.yaml").is_some());
    assert!(said.contains("other changes pending"), "{said}");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_passed_test_says_nothing_once_the_credential_has_expired() {
    let mut install = copying();
    let anybodys = json!({"verb": "create", "group": "authentication.k8s.io", "resource": "selfsubjectreviews"});
    install.config["verify"] = json!({"needs": {"out": [anybodys]}});
    install.add_cluster("prod", &nobody().await);
    install.sync().await;
    verify(&install, &[], 0).await;
    assert_eq!(stored_state(&install).await, CheckState::Works);

    let later = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(25);
    let engine = rollcall_engine::Engine::new(rollcall_engine::Parts {
        clock: std::sync::Arc::new(move || later),
        ..install.app().await.parts()
    });
    engine.keep_details();
    let origin = rollcall_core::Origin::new("local", "prod");
    let deadline = tokio::time::Instant::now() + std::time::Duration::from_secs(600);
    engine
        .reconcile(&origin, &[], rollcall_engine::Mode::DryRun, deadline)
        .await;
    let checks = engine.details(&origin.unkeyed_cluster()).checks;
    assert_eq!(checks["out"].state, CheckState::Untested);
}
