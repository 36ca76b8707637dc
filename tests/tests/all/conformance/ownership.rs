//! A target touches only the entries that are its own.

use rollcall_core::EventReason;
use rollcall_tests::proxy::{Call, Fault};
use serde_json::json;

use super::{Case, event};
use crate::reasons;

pub(super) async fn leave_a_foreign_entry_alone(case: Case) {
    let twin = case.platform.workload();
    case.platform.plant("prod", &case.platform.workload()).await;
    case.platform.plant("theirs", &twin).await;
    let shows_servers = case.platform.shows_servers();
    if shows_servers {
        case.install.add_cluster("twin", &twin);
    }
    let before = case.platform.held().await;
    let refusals = reasons(&case.install.sync().await);
    if shows_servers {
        assert_eq!(refusals, ["name-taken", case.platform.reason_for_planted()]);
    } else {
        assert_eq!(refusals, ["name-taken"]);
    }
    case.delete();
    case.reconcile().await;
    assert_eq!(case.platform.held().await, before);
}

pub(super) async fn give_a_name_or_a_server_to_one_of_two_racers(case: Case) {
    let rival = case.platform.workload();
    let shared = case.platform.workload();
    case.install
        .add_manifests("rival", &rival, json!({"name": "prod"}));
    case.install.add_cluster("a", &shared);
    case.install.add_cluster("b", &shared);
    // Each read is then over before any write lands.
    let slow = Fault::Delay(std::time::Duration::from_millis(200));
    if let Some(proxy) = case.platform.proxy() {
        proxy.fail(4, Call::is_write, slow);
    }
    case.install.sync().await;
    // Racers that both backed out may have used up their attempts.
    for key in ["prod", "rival", "a", "b"] {
        case.install.handle(event(key, EventReason::Resync)).await;
    }
    let held = case.platform.held().await;
    let mut refusals = reasons(&case.install.sync().await);
    refusals.sort_unstable();
    assert_eq!(refusals, ["duplicate-origin", "name-taken"]);
    assert_eq!(held.len(), 2);
    assert_eq!(case.platform.held().await, held);
}

pub(super) async fn release_then_adopt_in_place(case: Case) {
    let ours = case.converge(&case.workload).await;
    case.install
        .handle(event("prod", EventReason::Release))
        .await;
    let released = case.platform.held().await.remove(0);
    assert_eq!(released.credential, ours.credential);
    assert!(!released.whole.to_string().contains(&case.install.id));
    assert_eq!(reasons(&case.reconcile().await), ["entry-foreign"]);

    case.install.handle(event("prod", EventReason::Adopt)).await;
    assert_eq!(case.converge(&case.workload).await.identity, ours.identity);
}
