//! KKP's external clusters. Each sync and each event here has a new engine, as a new process would.

use rollcall_core::{Event, EventReason, Origin, Record};
use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::kkp::Kkp;
use serde_json::json;

use crate::reasons;

async fn start() -> (Install, StandIn<Kkp>, Workload) {
    let (mut install, kkp, workload) = super::start::<Kkp>("kkp").await;
    install.set("/targets/it", json!({"project": "project1"}));
    install.config["store"] = json!({"type": "directory", "path": "store", "prefix": "r"});
    (install, kkp, workload)
}

async fn reconcile(install: &Install, name: &str) -> Vec<&'static str> {
    let event = Event::new(&Origin::new("local", name), EventReason::Changed);
    reasons(&install.handle(event).await)
}

fn id_of(kkp: &StandIn<Kkp>, name: &str) -> Option<String> {
    let state = kkp.state();
    let found = state.external.iter().find(|(_, it)| it.0["name"] == name);
    found.map(|(id, _)| id.clone())
}

fn delete(install: &Install, name: &str, workload: &Workload) {
    let deleted = json!({"name": name, "deletionTimestamp": "2026-01-01T00:00:00Z"});
    install.add_manifests(name, workload, deleted);
}

const RECORD: &str = "store/r/local/prod/kubeconfig";

#[tokio::test]
async fn beside_dead_clusters_a_new_process_rotates_and_removes_kkps_imports() {
    let (install, kkp, workload) = start().await;
    let dead = Workload::default();
    install.add_cluster("dead", &dead);
    install.add_cluster("dead-too", &Workload::default());
    install.sync().await;
    let ids = ["dead", "dead-too"].map(|name| id_of(&kkp, name).unwrap());
    kkp.state().dead.extend(ids);
    kkp.proxy.take();

    let rotated = workload.rotated();
    install.add_cluster("prod", &rotated);
    assert_eq!(reconcile(&install, "prod").await, [""; 0]);
    let id = id_of(&kkp, "prod").unwrap();
    assert!(
        kkp.state().external[&id]
            .1
            .to_string()
            .contains(rotated.token())
    );
    assert_eq!(reconcile(&install, "dead").await, [""; 0]);
    assert_eq!(
        kkp.proxy
            .calls()
            .iter()
            .filter(|call| call.is_write())
            .count(),
        1
    );

    for (name, workload) in [("dead", &dead), ("prod", &rotated)] {
        delete(&install, name, workload);
        assert_eq!(reconcile(&install, name).await, [""; 0]);
        assert_eq!(id_of(&kkp, name), None);
    }
    assert_eq!(kkp.state().external.len(), 1);
    assert_eq!(install.read(RECORD), None);
    assert!(
        !kkp.proxy
            .calls()
            .iter()
            .any(|call| call.path.ends_with("/clusters"))
    );
}

#[tokio::test]
async fn a_sweep_gives_a_record_kkps_id_and_follows_a_new_import() {
    let (install, kkp, _) = start().await;
    install.sync().await;
    let id = id_of(&kkp, "prod").unwrap();
    let text = install.read(RECORD).unwrap();
    let without_id = Record::decode(&text.as_str().into())
        .unwrap()
        .unwrap()
        .encode();
    assert!(!without_id.expose().contains(&id));
    install.write(RECORD, without_id.expose());
    assert!(!install.sync().await.has_change());
    assert_eq!(install.read(RECORD).unwrap(), text);

    kkp.state().external.clear();
    assert_eq!(reconcile(&install, "prod").await, [""; 0]);
    let new_id = id_of(&kkp, "prod").unwrap();
    assert!(install.read(RECORD).unwrap().contains(&new_id));
}

#[tokio::test]
async fn a_kept_id_gives_no_right_to_an_import_that_is_now_somebody_elses() {
    let (install, kkp, workload) = start().await;
    install.sync().await;
    let id = id_of(&kkp, "prod").unwrap();
    let config = Workload::default().kubeconfig();
    let theirs = (
        json!({"id": id, "name": "theirs"}),
        rollcall_core::document::first(config.as_bytes()).unwrap(),
    );
    kkp.state().external.insert(id.clone(), theirs.clone());
    delete(&install, "prod", &workload);
    assert_eq!(reconcile(&install, "prod").await, [""; 0]);
    assert_eq!(kkp.state().external[&id], theirs);
}

#[tokio::test]
async fn kkps_403_for_a_new_import_is_waited_out_and_for_an_old_one_reported() {
    let (install, kkp, _) = start().await;
    kkp.state().refusals = 2;
    kkp.proxy.fail(1, Call::is_write, Fault::LoseReply);
    assert_eq!(reconcile(&install, "prod").await, [""; 0]);
    assert_eq!(kkp.state().refusals, 0);
    kkp.state().refusals = 2;
    assert_eq!(reconcile(&install, "prod").await, [""; 0]);
    assert_eq!(kkp.state().external.len(), 1);

    let id = id_of(&kkp, "prod").unwrap();
    kkp.state().external.get_mut(&id).unwrap().0["creationTimestamp"] =
        "2020-01-01T00:00:00Z".into();
    kkp.state().refusals = usize::MAX;
    assert_eq!(reconcile(&install, "prod").await, ["forbidden"]);
    assert_eq!(kkp.state().external.len(), 1);
}
