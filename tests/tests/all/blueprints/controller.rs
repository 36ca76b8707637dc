//! `rollcall blueprints` as a process: its watches, its calls, its Lease, its metrics, and `doctor`.

use rollcall_clients::kubernetes::Resource;
use rollcall_tests::proxy::{Call, Fault, client};
use rollcall_tests::{Server, until};
use serde_json::json;

use super::fleet_of_clusters::{Clusters, chart};
use super::hub::{HELM_RELEASE, NONE, assert_quiet, pass};

const LEASE: Resource = Resource::new("coordination.k8s.io/v1", "Lease", "leases");

async fn get(address: &str, path: &str) -> String {
    let reply = client("")
        .get(format!("http://{address}{path}"))
        .send()
        .await;
    match reply {
        Ok(reply) => reply.text().await.unwrap(),
        Err(_) => String::new(),
    }
}

/// With an interval that no test waits out.
async fn watched() -> Clusters {
    let mut clusters = Clusters::new("flux", &["a"], json!({})).await;
    let settings = json!({"interval": "1h", "leaseNamespace": clusters.hub.namespace});
    clusters.install.set("/blueprints", settings);
    clusters
}

async fn until_releases(clusters: &Clusters, wanted: &str) {
    until(wanted, async || clusters.releases().await == wanted).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_change_of_a_blueprint_an_entry_an_object_or_its_health_starts_a_pass() {
    let clusters = watched().await;
    let _controller = clusters.install.spawn(&["blueprints"]);
    until_releases(&clusters, "a-cni:1").await;
    clusters.judge("a-cni", true).await;
    until("Ready", async || clusters.reason().await == "Applied").await;

    clusters
        .hub
        .edit(json!({"addons": [chart("cni", "2")]}))
        .await;
    until_releases(&clusters, "a-cni:2").await;
    clusters.add("b");
    clusters.install.sync().await;
    until_releases(&clusters, "a-cni:2 b-cni:2").await;
    clusters.hub.remove(HELM_RELEASE, "b-cni").await;
    until_releases(&clusters, "a-cni:2 b-cni:2").await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn one_replica_works_and_has_metrics_until_the_other_takes_over() {
    let clusters = watched().await;
    let [first, second] = [(); 2].map(|()| Server::free_address().to_string());
    let leader = clusters.install.spawn(&["blueprints", "--listen", &first]);
    let name = &clusters.hub.name;
    let series =
        format!("rollcall_blueprint_clusters{{blueprint=\"{name}\",state=\"progressing\"}} 1");
    until("a pass", async || {
        get(&first, "/metrics").await.contains(&series)
    })
    .await;
    assert_eq!(clusters.hub.all(LEASE).await.len(), 1);

    let _standby = clusters.install.spawn(&["blueprints", "--listen", &second]);
    until("the standby", async || {
        get(&second, "/readyz").await == "standing by\n"
    })
    .await;
    assert!(!get(&second, "/metrics").await.contains(name));

    assert_eq!(leader.terminate().await, Some(0));
    clusters.judge("a-cni", true).await;
    let ready = format!("rollcall_blueprint_ready{{blueprint=\"{name}\"}} 1");
    until("the takeover", async || {
        get(&second, "/metrics").await.contains(&ready)
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_unchanged_pass_makes_no_more_calls_for_more_objects() {
    let clusters = Clusters::new("flux", &["a"], json!({})).await;
    let calls = async || {
        clusters.pass().await;
        clusters.hub.proxy.take();
        assert_eq!(pass(&clusters.install).await, NONE);
        clusters.hub.proxy.take().len()
    };
    let for_one = calls().await;
    ["b", "c", "d"].iter().for_each(|name| clusters.add(name));
    clusters
        .hub
        .edit(json!({"addons": [chart("dns", "1"), chart("csi", "1")]}))
        .await;
    assert_eq!(calls().await, for_one);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_account_that_may_not_list_the_objects_reads_them_one_by_one() {
    let clusters = Clusters::new("flux", &["a"], json!({})).await;
    let is_listing = |call: &Call| call.method == "GET" && call.path.contains("/helmreleases?");
    clusters
        .hub
        .proxy
        .fail(usize::MAX, is_listing, Fault::status(403));
    clusters.finish().await;
    assert_quiet(&clusters.install, &clusters.hub).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn doctor_checks_the_rights_and_shows_each_blueprint() {
    let clusters = watched().await;
    let finding = async |check: &str| {
        let findings =
            clusters.install.run(&["doctor", "-o", "json"]).await.json()["findings"].take();
        let mut findings = findings.as_array().unwrap().iter();
        let found = findings.find(|it| it["subject"] == "blueprints" && it["check"] == check);
        found.unwrap()["verdict"].clone()
    };
    let (name, namespace) = (&clusters.hub.name, &clusters.hub.namespace);
    assert_eq!(finding(&format!("helmreleases in {namespace}")).await, "ok");
    assert_eq!(finding(&format!("leases in {namespace}")).await, "ok");
    assert_eq!(finding(name).await, "warning");
    clusters.finish().await;
    assert_eq!(finding(name).await, "ok");
    clusters.hub.edit(json!({"platforms": ["nowhere"]})).await;
    assert_eq!(finding(name).await, "failed");
}
