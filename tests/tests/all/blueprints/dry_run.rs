//! `blueprints --dry-run`.

use serde_json::json;

use super::fleet_of_clusters::{Clusters, chart};
use super::hub::NONE;

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dry_run_prints_old_and_new_values_and_writes_nothing() {
    let mut cni = chart("cni", "1");
    cni["values"] = json!({"mtu": 1400, "auth": {"password": "planted-old"}});
    let spec = json!({"addons": [cni, chart("old", "1")]});
    let clusters = Clusters::new("flux", &["a", "b"], spec).await;
    clusters.finish().await;
    let dry_run = async |more: &[&str], exit| {
        clusters.hub.proxy.take();
        let finished = clusters
            .install
            .run(&[&["blueprints", "--dry-run"], more].concat())
            .await;
        assert_eq!(clusters.hub.proxy.take_writes(), NONE);
        finished.expect(exit)
    };
    assert_eq!(
        dry_run(&["-o", "json"], 0).await.json(),
        json!({"changes": [], "problems": []})
    );

    let mut cni = chart("cni", "2");
    cni["values"] = json!({"auth": {"password": "planted-new"}, "env": [{"name": "API_TOKEN", "value": "planted"}], "args": ["--token=planted"]});
    let spec = json!({"addons": [cni, chart("new", "1")], "prune": true, "rollout": {}});
    clusters.hub.edit(spec).await;
    let printed = dry_run(&[], 3).await.stdout;
    let release = format!(
        "HelmRelease.helm.toolkit.fluxcd.io/{}",
        clusters.hub.namespace
    );
    for line in [
        &format!("a: update {release}/a-cni\n"),
        "  spec.chart.spec.version: \"1\" -> \"2\"\n",
        "  spec.values.mtu: 1400 -> none\n",
        "  spec.values.auth.password: \"(hidden)\" -> \"(hidden)\"\n",
        &format!("a: create {release}/a-new\n"),
        "  spec.releaseName: none -> \"new\"\n",
        &format!("a: delete {release}/a-old\n"),
        &format!("b: delete {release}/b-old (not yet: waiting for its turn in wave 1)\n"),
    ] {
        assert!(printed.contains(line), "no {line} in {printed}");
    }
    assert!(!printed.contains("planted"), "{printed}");
}
