//! Records, in each store.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::{ClusterState, Event, EventReason, Origin, Record, document};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, aws};
use serde_json::json;

use super::installs::records_in;
use super::scene::Scene;
use super::{Release, assert_covers, read, samples};
use crate::reasons;

#[test]
fn every_state_of_a_record_opens_whole() {
    let text_of = |file| std::fs::read_to_string(file).unwrap();
    let in_stores = samples("stores/directory").into_iter();
    let alone = (samples("records").into_iter())
        .chain(in_stores.filter(|(_, file)| file.ends_with("kubeconfig")))
        .map(|(_, file)| (file.clone(), text_of(file)));
    let in_scenes = samples("installs").into_iter().flat_map(|(_, file)| {
        let records = records_in(&Scene::read(&file)).into_iter();
        records.map(move |(name, text)| (file.join(name), text))
    });
    for (file, text) in alone.chain(in_scenes) {
        let record = Record::decode(&text.clone().into()).unwrap();
        assert_eq!(record.is_none(), file.ends_with("tombstone.yaml"));
        if let Some(record) = record {
            let again = document::first(record.encode().expose().as_bytes()).unwrap();
            let mut then = document::first(text.as_bytes()).unwrap();
            // The further extensions are not a `Record`'s. `installs` has a test of them.
            then["extensions"].as_array_mut().unwrap().truncate(1);
            assert_covers(&again, &then, &[], file.to_str().unwrap());
        }
    }
}

async fn in_kubernetes(release: Release) -> Install {
    let mut install = release.install();
    let api = ApiServer::second();
    let namespace = api.namespace("store").await;
    let secrets = read(release.path("stores/kubernetes.json"));
    for secret in secrets["items"].as_array().unwrap() {
        api.ensure(
            Resource::SECRET,
            Some(&namespace),
            secret.name(),
            secret.clone(),
        )
        .await;
    }
    let kubeconfig = install.secret(&api.admin.kubeconfig());
    install.config["store"] =
        json!({"type": "kubernetes", "kubeconfig": kubeconfig, "namespace": namespace});
    install
}

/// Under a further prefix, since the tests share one account.
async fn in_secrets_manager(release: Release) -> Install {
    let mut install = release.install();
    let secrets = read(release.path("stores/secrets-manager.json"));
    for (name, secret) in secrets.as_object().unwrap() {
        // The first release's secrets have a text, and no tags.
        let mut request = match secret.as_str() {
            Some(text) => json!({"SecretString": text}),
            None => secret.clone(),
        };
        request["Name"] = format!("{}/{name}", install.id).into();
        aws::secrets("CreateSecret", request).await.unwrap();
    }
    install.config["store"] =
        json!({"type": "secrets-manager", "prefix": format!("{}/rollcall", install.id)});
    install
        .env
        .insert("AWS_ENDPOINT_URL", aws::secrets_endpoint());
    install
}

async fn in_each_store(releases: &[Release]) -> Vec<Install> {
    let mut installs = Vec::new();
    for release in releases {
        installs.push(release.install_with_records());
        installs.push(in_kubernetes(*release).await);
        installs.push(in_secrets_manager(*release).await);
    }
    installs
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn records_need_no_write_and_still_lead_to_their_entries() {
    for install in in_each_store(&Release::having("stores")).await {
        let report = install.sync().await;
        assert!(!report.has_change(), "{report:#?}");
        assert_eq!(reasons(&report), ["missing", "removal-held"], "{report:#?}");
        let registered = report
            .clusters
            .iter()
            .filter(|cluster| cluster.state == ClusterState::Registered);
        assert_eq!(registered.count(), 4);

        // The origin no longer names either key.
        install.write(
            "clusters/sites.json",
            r#"{"other": {"value": 1, "type": "number", "sensitive": false}}"#,
        );
        install
            .run(&["remove", "local/sites/eu", "--yes"])
            .await
            .expect(0);
        let left = ["sites-eu", "sites-us"]
            .map(|name| install.read(&format!("out/{name}.yaml")).is_some());
        assert_eq!(left, [false, true]);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn tags_keep_the_name_and_the_server_of_a_cluster_that_has_lost_its_entry() {
    for install in in_each_store(&Release::having("stores/directory/.tags")).await {
        let text = |name| install.read(name).unwrap();
        let namesake = text("clusters/prod.yaml").replace("https://127.2.", "https://127.3.");
        install.write("clusters/namesake.yaml", &namesake);
        install.write("clusters/twin.kubeconfig", &text("clusters/lab.kubeconfig"));
        std::fs::remove_dir_all(install.path("out")).unwrap();
        for (key, reason) in [("namesake", "name-taken"), ("twin", "duplicate-origin")] {
            let event = Event::new(&Origin::new("local", key), EventReason::Changed);
            assert_eq!(reasons(&install.handle(event).await), [reason]);
        }
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_record_or_an_index_of_a_newer_format_is_refused_and_left_untouched() {
    for install in in_each_store(&[Release::FIRST]).await {
        let parts = install.app().await.parts();
        let mut planted = Vec::new();
        for leaf in ["prod/kubeconfig", "lab/kubeconfig", "sites/index"] {
            let name = format!("{}/local/{leaf}", parts.prefix);
            let text = parts.store.get(&name).await.unwrap().unwrap().text;
            let newer = text
                .expose()
                .replace("version: 1", "version: 2")
                .replace("\"version\":1", "\"version\":2");
            parts
                .store
                .put(&name, &newer.clone().into(), true)
                .await
                .unwrap();
            planted.push((name, newer));
        }
        let entries = || {
            ["prod", "lab", "sites-eu"]
                .map(|name| install.read(&format!("out/{name}.yaml")).unwrap())
        };
        let before = entries();
        let edit =
            |name, from, to| install.write(name, &install.read(name).unwrap().replace(from, to));
        edit(
            "clusters/prod.yaml",
            "  labels:",
            "  deletionTimestamp: \"2026-01-01T00:00:00Z\"\n  labels:",
        );
        edit("clusters/lab.kubeconfig", "sample-token", "rotated-token");
        edit("clusters/sites.json", "sample-token", "rotated-token");

        let codes = reasons(&install.sync().await);
        assert_eq!(
            codes
                .iter()
                .filter(|reason| **reason == "record-too-new")
                .count(),
            3
        );
        for command in ["remove", "release"] {
            install
                .run(&[command, "local/prod", "--yes"])
                .await
                .expect(1);
        }
        for (name, text) in planted {
            assert_eq!(
                parts.store.get(&name).await.unwrap().unwrap().text.expose(),
                text
            );
        }
        assert_eq!(entries(), before);
    }
}
