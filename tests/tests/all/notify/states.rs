//! Each change of state is told once, by runs that share nothing but the store.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::Timestamp;
use rollcall_clients::kubernetes::Object;
use rollcall_tests::Server;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::registry::Registry;
use serde_json::json;

use super::*;
use crate::reasons;

#[tokio::test]
async fn a_mass_change_is_one_bounded_message_and_a_quiet_run_writes_nothing() {
    let (mut install, bus) = install().await;
    install.config["targets"]["second"] = json!({"type": "directory", "path": "second"});
    install.config["removal"] = json!({"grace": "0s", "maxCount": 150, "maxPercent": 100});
    add_clusters(&install, 150);
    install.sync().await;
    let data = bus.only();
    assert_eq!((&data["count"], &data["more"]), (&json!(150), &json!(130)));
    assert_eq!(data["clusters"].as_array().unwrap().len(), 20);
    let first = &data["clusters"][0];
    assert_eq!([&first["cluster"], &first["origin"]], ["c0", "local/c0"]);
    assert_eq!(first["targets"], json!(["out", "second"]));

    let modified = || install.path(STATE).metadata().unwrap().modified().unwrap();
    let before = modified();
    assert_eq!(reasons(&install.sync().await), NOTHING);
    assert_eq!(modified(), before);
    assert_eq!(bus.told(), NOTHING);

    (0..150).for_each(|index| delete(&install, &format!("c{index}")));
    sync_thrice(&install).await;
    assert_eq!(bus.told(), ["removed 150 c0"]);
}

#[tokio::test]
async fn an_existing_fleet_is_not_new_and_a_takeover_is_no_removal() {
    let (mut install, bus) = install().await;
    let notify = install.config["notify"].take();
    let workload = Workload::default();
    install.add_cluster("old", &workload);
    install.sync().await;
    install.config["notify"] = notify;
    install.sync().await;

    delete(&install, "old");
    install.add_cluster("moved", &workload);
    sync_thrice(&install).await;
    assert!(install.read("out/old.yaml").unwrap().contains("moved"));
    assert_eq!(
        install.read(".rollcall/store/rollcall/local/old/kubeconfig"),
        None
    );
    assert_eq!(bus.told(), NOTHING);
}

#[tokio::test]
async fn a_rejection_is_told_again_only_after_it_has_ended() {
    let (install, bus) = install().await;
    add_rejected(&install, "bad");
    sync_thrice(&install).await;
    let data = bus.only();
    assert_eq!(data["event"], "rejected");
    assert_eq!(data.text("/clusters/0/reason"), "kubeconfig-file-path");
    assert!(data.text("/clusters/0/remedy").contains("token"));

    // A source that cannot be listed ends nothing.
    std::fs::rename(install.path("clusters"), install.path("away")).unwrap();
    assert!(install.sync().await.has_failure());
    std::fs::rename(install.path("away"), install.path("clusters")).unwrap();
    install.sync().await;
    assert_eq!(bus.told(), NOTHING);

    // It goes without ever having had a record.
    delete(&install, "bad");
    install.sync().await;
    add_rejected(&install, "bad");
    install.sync().await;
    assert_eq!(bus.only()["event"], "rejected");

    install.add_cluster("bad", &Workload::default());
    install.sync().await;
    add_rejected(&install, "bad");
    sync_thrice(&install).await;
    assert_eq!(bus.told(), ["registered 1 bad", "rejected 1 bad"]);
}

#[tokio::test]
async fn a_held_removal_is_told_once_whether_a_cap_or_a_living_cluster_holds_it() {
    let (mut install, bus) = install().await;
    let server = Server::tls(axum::Router::new()).await;
    let living = Workload {
        server: server.url.clone(),
        ca: server.ca.clone(),
        ..Workload::default()
    };
    install.add_cluster("living", &living);
    install.sync().await;
    bus.take();
    delete(&install, "living");
    sync_thrice(&install).await;
    // This reconcile does not try to remove it, and so does not report the hold.
    install.run(&["sync", "local/living"]).await.expect(0);
    install.sync().await;
    assert_eq!(bus.told(), ["held 1 living"]);
    install.add_cluster("living", &living);
    install.sync().await;

    install.config["removal"]["maxCount"] = 0.into();
    let workload = Workload::default();
    install.add_cluster("gone", &workload);
    install.sync().await;
    assert_eq!(bus.told(), ["registered 1 gone"]);
    for _ in 0..2 {
        delete(&install, "gone");
        sync_thrice(&install).await;
        std::fs::rename(install.path("clusters"), install.path("away")).unwrap();
        install.sync().await;
        std::fs::rename(install.path("away"), install.path("clusters")).unwrap();
        install.sync().await;
        let data = bus.only();
        assert_eq!(data["event"], "held");
        assert!(
            data.text("/clusters/0/message")
                .starts_with("1 of the 2 clusters")
        );
        install.add_cluster("gone", &workload);
        install.sync().await;
    }
}

fn expiring_in(days: i64) -> Workload {
    let now = Timestamp::now().as_second();
    let claims = json!({"iat": now - 86_400, "exp": now + days * 86_400}).to_string();
    Workload::default().with_token(&format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(claims)))
}

#[tokio::test]
async fn each_channel_hears_of_an_expiry_within_its_own_window() {
    let (mut install, bus) = install().await;
    let early = Channel::add(&mut install, "early", "webhook").await;
    install.set(
        "/notify/early",
        json!({"events": ["expiring"], "expiringWithin": "30d"}),
    );
    let workload = Workload::default();
    let renew = async |days| {
        install.add_cluster("prod", &workload.with_token(expiring_in(days).token()));
        sync_thrice(&install).await;
    };
    renew(20).await;
    assert_eq!(bus.told(), ["registered 1 prod"]);
    assert_eq!(early.told(), ["expiring 1 prod"]);
    renew(10).await;
    assert!(
        bus.only()
            .text("/clusters/0/expires")
            .parse::<Timestamp>()
            .is_ok()
    );
    assert_eq!(early.told(), NOTHING);
    renew(90).await;
    renew(5).await;
    assert_eq!(bus.told(), ["expiring 1 prod"]);
    assert_eq!(early.told(), ["expiring 1 prod"]);
}

#[tokio::test]
async fn a_target_is_failing_once_it_fails_again_and_its_outage_ends_no_state() {
    let (mut install, bus) = install().await;
    let registry = StandIn::<Registry>::start().await;
    install.config["targets"] = json!({"registry": registry.config(&install, "http")});
    install.add_cluster("prod", &expiring_in(5));
    sync_thrice(&install).await;
    assert_eq!(bus.told(), ["registered 1 prod", "expiring 1 prod"]);

    let break_it = || registry.proxy.inject(|_| Some(Fault::status(403)));
    for _ in 0..2 {
        break_it();
        install.sync().await;
        registry.proxy.heal();
        install.sync().await;
    }
    assert_eq!(bus.told(), NOTHING);
    for _ in 0..2 {
        break_it();
        sync_thrice(&install).await;
        registry.proxy.heal();
        install.sync().await;
        let data = bus.only();
        assert_eq!(data["event"], "failing");
        assert_eq!(data["clusters"][0]["targets"], json!(["registry"]));
        assert_eq!(data.text("/clusters/0/reason"), "forbidden");
    }

    // It can be listed, and takes no write.
    (registry.proxy).fail(usize::MAX, Call::is_write, Fault::status(403));
    install.add_cluster("new", &Workload::default());
    sync_thrice(&install).await;
    assert_eq!(bus.told(), ["failing 1 new"]);
}

#[tokio::test]
async fn a_narrowed_run_ends_nothing_that_it_did_not_look_at() {
    let (mut install, bus) = install().await;
    std::fs::create_dir(install.path("others")).unwrap();
    install.config["sources"]["other"] = json!({"type": "files", "path": "others"});
    install.config["targets"]["none"] =
        json!({"type": "directory", "path": "none", "selector": "no=match"});
    install.add_cluster("prod", &expiring_in(5));
    add_rejected(&install, "bad");
    sync_thrice(&install).await;
    assert_eq!(bus.told().len(), 3);
    install.run(&["sync", "--source", "other"]).await.expect(0);
    install.run(&["sync", "--target", "none"]).await.expect(1);
    install.run(&["sync", "prod"]).await.expect(0);
    install.sync().await;
    assert_eq!(bus.told(), NOTHING);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_entry_whose_credential_is_refused_is_failing() {
    let (mut install, bus) = install().await;
    install.config["verify"] = json!({"every": "1s"});
    install.set("/notify/bus", json!({"events": ["failing"]}));
    let cluster = ApiServer::first().admin;
    for _ in 0..2 {
        install.add_cluster("prod", &cluster);
        install.sync().await;
        install.run(&["verify"]).await.expect(0);
        sync_thrice(&install).await;
        assert_eq!(bus.told(), NOTHING);

        install.add_cluster("prod", &cluster.rotated());
        install.sync().await;
        install.run(&["verify"]).await.expect(1);
        sync_thrice(&install).await;
        assert_eq!(bus.only().text("/clusters/0/reason"), "refused");
    }
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn an_entry_that_has_just_been_removed_is_not_failing() {
    let (install, bus) = install().await;
    let offline = Workload::default();
    install.add_cluster("prod", &offline);
    install.sync().await;
    install.run(&["verify"]).await.expect(1);
    bus.told();
    let deleted = json!({"name": "prod", "deletionTimestamp": "2026-01-01T00:00:00Z"});
    install.add_manifests("prod", &offline, deleted);
    sync_thrice(&install).await;
    assert_eq!(bus.told(), ["removed 1 prod"]);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_removal_that_waits_for_a_finalizer_is_told_once() {
    use rollcall_clients::kubernetes::Resource;

    let mut pipeline = rollcall_tests::Pipeline::new().await.in_process();
    let bus = super::Channel::add(&mut pipeline, "bus", "webhook").await;
    let fleet = &pipeline.management;
    fleet.create("prod", &Workload::default(), json!({})).await;
    pipeline.run(&["sync"]).await;
    let entry = pipeline.entry("prod").await.unwrap();
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let namespace = Some(pipeline.argocd.as_str());
    pipeline
        .hub
        .patch(Resource::SECRET, namespace, entry.name(), held)
        .await;
    fleet.start_deleting("prod").await;
    for _ in 0..3 {
        pipeline.run(&["sync"]).await;
    }
    assert_eq!(bus.told(), ["registered 1 prod", "removed 1 prod"]);
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn a_command_tells_a_change_without_the_ledger_and_says_what_failed() {
    let (install, bus) = super::install().await;
    std::fs::create_dir_all(install.path(super::STATE)).unwrap();
    super::add_clusters(&install, 1);
    let said = install.run(&["sync"]).await.stderr;
    assert!(said.contains("Not every notification was sent"), "{said}");
    assert_eq!(bus.told(), ["registered 1 c0"]);
}
