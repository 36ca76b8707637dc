//! Marks. Each file holds a cluster, and its entry as one type of target held it.

use rollcall_core::{Action, Event, EventReason, Origin};
use rollcall_tests::Install;
use rollcall_tests::targets::{Held, platform};

use super::scene::Scene;
use super::{Release, read, samples};

/// Compares what the platform acts on. Where the credential's text is a whole kubeconfig, the mark
/// is in that too.
#[track_caller]
fn assert_same_effect(now: &Held, before: &Held, kind: &str) {
    let has_token = |held: &Held| held.credential.contains("sample-token-of-prod");
    assert_eq!(now.name, before.name, "{kind}");
    assert_eq!(now.server, before.server, "{kind}");
    assert_eq!(now.labels, before.labels, "{kind}");
    assert_eq!(has_token(now), has_token(before), "{kind}");
    assert_eq!(now.whole["data"], before.whole["data"], "{kind}");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_entry_is_known_by_its_mark_alone_is_completed_in_place_and_goes_with_its_cluster() {
    for (_, file) in samples("marks") {
        let kind = file.file_stem().unwrap().to_str().unwrap();
        let mut then = read(&file);
        let mut install = Install::with_files();
        let platform = platform(kind, &install).await;
        install.config["instance"] = "frozen".into();
        install.config["targets"]["it"] = platform.config(&install);
        platform.restore(then["held"].as_array().unwrap()).await;

        install.write("clusters/prod.yaml", &then["cluster"].to_string());
        let before = platform.held().await;
        let report = install.sync().await;
        let target = &report.clusters[0].targets[0];
        assert_eq!(target.action, Action::Unchanged, "{kind}: {target:?}");
        assert_eq!(target.problem, None, "{kind}: {target:?}");
        let after = platform.held().await;
        assert_eq!(after.len(), 1, "{kind}");
        assert_same_effect(&after[0], &before[0], kind);
        assert!(
            kind == "directory" || after[0].identity == before[0].identity,
            "{kind}"
        );
        assert!(!install.sync().await.has_change());
        assert_eq!(platform.held().await, after, "{kind}");
        let id = Origin::new("local", "prod").unkeyed_cluster();
        let entry = install
            .app()
            .await
            .engine()
            .entry(&id, "it")
            .await
            .unwrap()
            .unwrap();
        assert_eq!(entry.mark.unwrap().target.as_deref(), Some("it"), "{kind}");

        then["cluster"]["items"][0]["metadata"]["deletionTimestamp"] =
            "2026-01-01T00:00:00Z".into();
        install.write("clusters/prod.yaml", &then["cluster"].to_string());
        install.sync().await;
        assert_eq!(platform.held().await, [], "{kind}");
    }
}

#[tokio::test]
async fn the_kkp_id_in_a_record_spares_the_listing() {
    for release in Release::having("handles/kkp.json") {
        let scene = Scene::read(release.path("handles/kkp.json"));
        let mut install = Install::with_files();
        let kkp = platform("kkp", &install).await;
        install.config["instance"] = "frozen".into();
        install.config["targets"]["it"] = kkp.config(&install);
        kkp.restore(scene.0["held"].as_array().unwrap()).await;
        let id = kkp.held().await.remove(0).identity;
        scene.rename("id", &id).write_files(&install);

        let event = Event::new(&Origin::new("local", "prod"), EventReason::Changed);
        let report = install.handle(event).await;
        assert_eq!(report.clusters[0].targets[0].action, Action::Unchanged);
        for call in kkp.proxy().unwrap().calls() {
            assert!(call.path.contains(&id), "{}", call.summary());
        }
    }
}
