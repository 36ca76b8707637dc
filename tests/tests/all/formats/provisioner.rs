//! The Cluster API provider's objects, with the workspaces and runs that go with them.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::capi::Management;
use rollcall_tests::provisioner::{CONTROL_PLANE, POOL, Provisioner};
use rollcall_tests::until;
use serde_json::json;

use super::Release;
use super::scene::{Scene, surviving};

const PROVISIONED: &str = "provider/provisioned.json";

#[tokio::test]
#[ignore = "needs the stack"]
async fn provisioned_objects_need_no_run_and_are_destroyed_with_their_cluster() {
    // Each waits for its provider's polls, so they run side by side.
    let releases = Release::having(PROVISIONED).into_iter();
    futures::future::join_all(releases.map(assert_kept_and_destroyed)).await;
}

async fn assert_kept_and_destroyed(release: Release) {
    let provider = Provisioner::new(Management::v1beta1().await).await;
    let api = &provider.management.api;
    let mut scene = Scene::read(release.path(PROVISIONED))
        .rename("namespace", &provider.management.namespace)
        .rename("host", &provider.cloud.proxy.server.url);
    for then in scene.0["workspaces"].as_array().unwrap().clone() {
        let mut cloud = provider.cloud.state();
        let id = cloud.add(then.text("/name"));
        if let Some(earlier) = then["id"].as_str() {
            scene = scene.replace(earlier, &id);
        }
        cloud.runs.insert(
            then.text("/run/id").into(),
            then["run"]["attributes"].clone(),
        );
        let workspace = cloud.workspace(&id);
        workspace.tags = serde_json::from_value(then["tags"].clone()).unwrap();
        workspace.current_run = Some(then.text("/run/id").into());
    }
    let restored = scene.restore(api).await;
    // The pool's last run is long past, so a refresh would be due.
    let _controller = provider.start_with("1s", &["--pool-refresh", "3650d"]);
    let ours = [(POOL, "prod-nodes"), (CONTROL_PLANE, "prod")];
    for (resource, name) in ours {
        // A restored object starts its generations again, so the condition shows when the provider
        // has looked.
        until("a look", async || {
            let object = provider.get(resource, name).await.unwrap();
            object["status"]["conditions"][0]["observedGeneration"]
                == object["metadata"]["generation"]
        })
        .await;
        let object = provider.get(resource, name).await.unwrap();
        assert!(object.has_condition("Ready"));
    }
    for then in &restored {
        let now = surviving(api, then).await.unwrap();
        for part in [
            "/spec",
            "/data",
            "/status/terraform",
            "/metadata/annotations",
            "/metadata/finalizers",
        ] {
            // An object may have gained fields, but has lost and changed none.
            let mut with_earlier_values = json!(now.pointer(part));
            json_patch::merge(&mut with_earlier_values, &json!(then.pointer(part)));
            let name = then.name();
            assert_eq!(
                with_earlier_values,
                json!(now.pointer(part)),
                "{part} of {name}"
            );
        }
    }
    assert_eq!(provider.cloud.proxy.take_writes(), [""; 0]);

    provider.delete(provider.management.resource, "prod").await;
    provider.delete(provider.machine_pool, "prod-nodes").await;
    for (resource, name) in ours {
        provider.delete(resource, name).await;
        let run = provider.end_run("applied", Some(json!({}))).await;
        assert_eq!(run["is-destroy"], true);
        provider.gone(resource, name).await;
    }
}
