//! Configs, the chart's values, and events as they wait in a queue.

use rollcall_app::config::Config;
use rollcall_clients::kubernetes::Object;
use rollcall_core::{Event, document};
use rollcall_tests::{Finished, Install, repository};
use serde_json::json;

use super::scene::Scene;
use super::{Release, assert_covers, samples};

#[test]
fn configs_are_accepted() {
    for (_, file) in samples("configs") {
        Config::parse(
            file.to_str().unwrap(),
            &std::fs::read_to_string(&file).unwrap(),
        )
        .unwrap();
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn values_give_a_chart_with_a_valid_config() {
    for (_, file) in samples("values") {
        let install = Install::default();
        let file = file.to_str().unwrap();
        let mut helm = install.command("helm", &["template", "--values", file, "rollcall"]);
        helm.arg(repository().join("infra/helm/rollcall"));
        helm.env("HOME", install.path(""));
        let rendered = Finished::run(helm).await.expect(0).stdout;
        let objects = document::all(rendered.as_bytes()).unwrap();
        let mut configs = objects.iter().map(|it| it.text("/data/rollcall.yaml"));
        Config::parse(file, configs.find(|text| !text.is_empty()).unwrap()).unwrap();
    }
}

#[test]
fn events_keep_every_field() {
    for release in Release::having("events/own.jsonl") {
        let text = std::fs::read_to_string(release.path("events/own.jsonl")).unwrap();
        for line in text.lines() {
            let event = Event::parse(line.as_bytes()).unwrap();
            assert_covers(
                &json!(event),
                &serde_json::from_str(line).unwrap(),
                &[],
                line,
            );
        }
    }
}

#[tokio::test]
async fn a_cloudtrail_payload_gives_the_same_events() {
    for (_, file) in samples("cloudtrail") {
        let scene = Scene::read(&file);
        let install = scene.install();
        let events = install.app().await.cloudtrail_events(&scene.0["payload"]);
        let events = json!(events.unwrap().unwrap());
        assert_covers(&events, &scene.0["events"], &[], file.to_str().unwrap());
    }
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn each_saved_payload_reaches_its_clusters() {
    for (release, file) in samples("events") {
        let report = release
            .install()
            .run(&["replay", file.to_str().unwrap(), "-o", "json"])
            .await
            .json();
        assert!(
            !report["problems"].to_string().contains("unreadable"),
            "{report}"
        );
        let clusters = report["clusters"].as_array().unwrap();
        assert!(
            clusters
                .iter()
                .any(|cluster| cluster["state"] == "registered"),
            "{file:?}"
        );
    }
}
