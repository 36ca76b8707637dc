//! KubeVela's cluster Secrets, and what joining and detaching do.

use std::io::Read;

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::kubeconfig::decode_base64;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Fault;
use rollcall_tests::stack::ApiServer;
use serde_json::{Value, json};

use super::start;
use crate::reasons;

const TRACKER: Resource = Resource::new(
    "core.oam.dev/v1beta1",
    "ResourceTracker",
    "resourcetrackers",
);

// One list, packed by libzstd and by zlib: a ConfigMap in each of the clusters `packed`
// and `other`, and a Namespace on the hub.
const ZSTD: &str = "KLUv/QRYHQMA8oUTGYCp6dPAT0hZW9tmj3BbGuaSFOYAVA5mZQSEhqaZ4FGBwsNCSmttxTea3V09s3tR\
    dTmz33g0Xc4GDEYhIYDvkwx0+SAyzW+FK0kgzGwQBQBAXjhxgdneqppvcaqgqOAM8vva9Q==";
const GZIP: &str = "H4sIAAAAAAACA4uuVkrOKS0uSS1SslIqSEzOTk1R0lHKzsxLAfKd8/PSMtN9EwuAQnmJualAocQCEKco\
    sVzJqlopJbEkEURnAyXKRgHRQKm2tlYHOeDzSzKA9Gi40yfcoaHsBwzZYmCST0UN5dpYAKt6BU8UAwAA";

#[tokio::test]
#[ignore = "needs the stack"]
async fn kubevela_joins_and_detaches_and_takes_no_cluster_without_a_ca() {
    let (mut install, vela, _) = start("kubevela").await;
    let hub = ApiServer::second();
    let (proxy, cluster) = ApiServer::first().proxied().await;
    let name = rollcall_tests::unique("c");
    hub.serve(
        TRACKER,
        "Cluster",
        Some("crds/core.oam.dev_resourcetrackers.yaml"),
    )
    .await;
    hub.ensure(
        TRACKER,
        None,
        &name,
        json!({"spec": {"applicationGeneration": 1, "managedResources": [{"cluster": name}, {"cluster": "other"}]}}),
    )
    .await;
    install.set("/targets/it", json!({"join": null}));
    install.add_cluster(&name, &cluster);
    proxy.fail(usize::MAX, |_| true, Fault::status(503));
    assert_eq!(reasons(&install.sync().await), ["cluster-unreachable"]);
    assert_eq!(vela.held().await.len(), 1);

    proxy.heal();
    assert!(install.sync().await.has_change());
    assert!(!install.sync().await.has_change());
    let vela_namespace = ApiServer::first()
        .get(Resource::NAMESPACE, None, "vela-system")
        .await;
    assert!(vela_namespace.is_some());
    assert!(
        vela.held().await[0].whole.annotations()["cluster.core.oam.dev/cluster-version"]
            .contains("\"gitVersion\":\"v")
    );

    install.add_manifests(
        &name,
        &cluster,
        json!({"name": name, "deletionTimestamp": "2026-01-01T00:00:00Z"}),
    );
    install.add_cluster(
        "public",
        &Workload {
            ca: String::new(),
            ..Workload::default()
        },
    );
    assert_eq!(reasons(&install.sync().await), ["endpoint-unsupported"]);
    assert_eq!(
        hub.get(TRACKER, None, &name).await.unwrap()["spec"]["managedResources"],
        json!([{"cluster": "other"}])
    );

    install.set(
        "/targets/it",
        json!({"join": false, "allowUnverified": true}),
    );
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(vela.held().await.len(), 1);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn kubevela_detaches_from_compressed_trackers_and_passes_a_broken_one() {
    let (install, vela, _) = start("kubevela").await;
    let hub = ApiServer::second();
    hub.serve(
        TRACKER,
        "Cluster",
        Some("crds/core.oam.dev_resourcetrackers.yaml"),
    )
    .await;
    for (name, kind, data) in [
        ("zstd", "zstd", ZSTD),
        ("gzip", "gzip", GZIP),
        ("broken", "zstd", GZIP),
    ] {
        let spec = json!({"applicationGeneration": 1, "compression": {"type": kind, "data": data}});
        hub.ensure(TRACKER, None, name, json!({"spec": spec})).await;
    }
    let cluster = Workload::default();
    install.add_cluster("packed", &cluster);
    install.sync().await;
    assert_eq!(vela.held().await.len(), 1);
    let deleted = json!({"name": "packed", "deletionTimestamp": "2026-01-01T00:00:00Z"});
    install.add_manifests("packed", &cluster, deleted);
    assert_eq!(reasons(&install.sync().await), [""; 0]);
    assert_eq!(vela.held().await, []);

    let raw = json!({"data": {"k": "v".repeat(300)}});
    let kept = json!([
        {"cluster": "other", "kind": "ConfigMap", "name": "app", "raw": raw},
        {"kind": "Namespace", "name": "app"},
    ]);
    for kind in ["zstd", "gzip"] {
        let tracker = hub.get(TRACKER, None, kind).await.unwrap();
        assert_eq!(tracker["spec"]["compression"]["type"], kind);
        assert_eq!(tracker["spec"]["managedResources"], Value::Null);
        let packed = decode_base64(tracker.text("/spec/compression/data")).unwrap();
        let reader: Box<dyn Read> = match kind {
            "zstd" => Box::new(ruzstd::decoding::StreamingDecoder::new(&packed[..]).unwrap()),
            _ => Box::new(flate2::read::GzDecoder::new(&packed[..])),
        };
        assert_eq!(serde_json::from_reader::<_, Value>(reader).unwrap(), kept);
    }
    let broken = hub.get(TRACKER, None, "broken").await.unwrap();
    assert_eq!(broken["spec"]["compression"]["data"], GZIP);
}
