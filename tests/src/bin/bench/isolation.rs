//! How long a healthy target takes to get its clusters beside a bad neighbour, against the same beside
//! a healthy one.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use futures::future::join_all;
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::{Call, Fault, Proxy};
use rollcall_tests::{Function, Pipeline};
use serde_json::{Value, json};

use crate::harness::Harness;
use crate::row::Row;

const CLUSTERS: usize = 500;
/// How many clusters the second source has. They come first.
const OTHERS: usize = 64;
const FUNCTIONS: usize = 2;

#[derive(Clone, Copy, PartialEq)]
enum Neighbour {
    Healthy,
    Slow,
    HungWrites,
    Hung,
    Throttling,
    HungSource,
    OfflineClusters,
}

const BAD_NEIGHBOURS: [(Neighbour, &str); 6] = [
    (Neighbour::Slow, "a target that takes 400 ms a call"),
    (Neighbour::HungWrites, "a target whose writes hang"),
    (Neighbour::Hung, "a target that hangs"),
    (Neighbour::Throttling, "a target that says `Retry-After: 5`"),
    (Neighbour::HungSource, "a source that hangs"),
    (
        Neighbour::OfflineClusters,
        "64 offline clusters that are to issue tokens",
    ),
];

/// The two management clusters, which every run shares.
struct Fleets {
    main: Management,
    names: Vec<String>,
    other: Management,
    other_names: Vec<String>,
    /// The servers of `other`'s clusters. They take connections, and never answer.
    _offline: Vec<TcpListener>,
}

impl Fleets {
    async fn new() -> Self {
        let (main, other) = tokio::join!(Management::v1beta2(), Management::v1beta2());
        let names = main.create_many(CLUSTERS).await;
        let mut offline = Vec::new();
        let mut other_names = Vec::new();
        for index in 0..OTHERS {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let workload = Workload {
                server: format!("https://{}", listener.local_addr().unwrap()),
                ..Workload::default()
            };
            let name = format!("offline{index}");
            other.create(&name, &workload, json!({"env": "edge"})).await;
            offline.push(listener);
            other_names.push(name);
        }
        Self {
            main,
            names,
            other,
            other_names,
            _offline: offline,
        }
    }
}

/// One install, with the targets `bad` and `good`.
struct Run {
    harness: Harness,
    good: Proxy,
    _proxies: [Proxy; 2],
    /// The events of every cluster, as the records of Lambda's event.
    messages: Vec<Value>,
}

async fn add_target(pipeline: &mut Pipeline, id: &str) -> Proxy {
    let (proxy, admin) = pipeline.hub.proxied().await;
    pipeline.config["targets"][id] = json!({
        "type": "argocd",
        "kubeconfig": pipeline.secret(&admin.kubeconfig()),
        "namespace": pipeline.hub.namespace(id).await,
        "selector": "env=prod",
    });
    proxy
}

impl Run {
    async fn new(fleets: &Fleets, neighbour: Neighbour) -> Self {
        let mut harness = Harness::direct(fleets.main.clone()).await;
        let pipeline = &mut harness.pipeline;
        pipeline.config["targets"] = json!({});
        let bad = add_target(pipeline, "bad").await;
        let good = add_target(pipeline, "good").await;
        let (source, admin) = fleets.other.api.proxied().await;
        let mut messages = Vec::new();
        if matches!(
            neighbour,
            Neighbour::HungSource | Neighbour::OfflineClusters
        ) {
            pipeline.config["sources"]["edge"] = json!({
                "type": "capi",
                "kubeconfig": pipeline.secret(&admin.kubeconfig()),
                "namespaces": [fleets.other.namespace],
                "allowLoopback": true,
            });
            let keys = fleets.other_names.iter().map(|name| fleets.other.key(name));
            messages.extend(keys.map(|key| message("edge", &key)));
        }
        let keys = fleets.names.iter().map(|name| fleets.main.key(name));
        messages.extend(keys.map(|key| message("mgmt", &key)));

        let always = usize::MAX;
        let reads_cluster = |call: &Call| call.path.contains("/clusters/");
        match neighbour {
            Neighbour::Healthy => {}
            Neighbour::Slow => bad.inject(|_| Some(Fault::Delay(Duration::from_millis(400)))),
            Neighbour::HungWrites => bad.fail(always, Call::is_write, Fault::Hang),
            Neighbour::Hung => bad.inject(|_| Some(Fault::Hang)),
            Neighbour::Throttling => bad.inject(|_| Some(Fault::Throttle("retry-after", "5"))),
            Neighbour::HungSource => source.fail(always, reads_cluster, Fault::Hang),
            Neighbour::OfflineClusters => {
                pipeline.config["targets"]["tokens"] = json!({
                    "type": "directory",
                    "path": "tokens",
                    "selector": "env=edge",
                    "auth": "service-account",
                });
            }
        }
        Self {
            harness,
            good,
            _proxies: [bad, source],
            messages,
        }
    }

    /// The time from now until the healthy target has every cluster.
    async fn until_registered(&self) -> Duration {
        let start = Instant::now();
        let mut finished = 0;
        while finished < CLUSTERS {
            tokio::time::sleep(Duration::from_millis(20)).await;
            let calls = self.good.take();
            finished += calls.iter().filter(|call| call.method == "PATCH").count();
        }
        start.elapsed()
    }

    async fn in_serve(mut self) -> Duration {
        let pipeline = &mut self.harness.pipeline;
        pipeline.config["queue"] = Value::Null;
        pipeline.config["store"] = json!({
            "type": "kubernetes",
            "kubeconfig": pipeline.secret(&pipeline.hub.admin.kubeconfig()),
            "namespace": pipeline.hub.namespace("store").await,
        });
        let _serve = pipeline.spawn(&["serve"]);
        self.until_registered().await
    }

    /// What the functions send again comes after the first messages, as it would in SQS.
    async fn in_functions(&self) -> Duration {
        let functions = join_all([(); FUNCTIONS].map(|()| self.harness.reconcile())).await;
        let batches = std::sync::Mutex::new(self.messages.chunks(10));
        let feed = async |function: &Function| {
            loop {
                let first = batches.lock().unwrap().next();
                let batch = match first {
                    Some(batch) => batch.to_vec(),
                    None => self.harness.receive().await,
                };
                function.invoke(json!({"Records": batch})).await.unwrap();
            }
        };
        tokio::select! {
            time = self.until_registered() => time,
            _ = join_all(functions.iter().map(feed)) => unreachable!("the feeding never ends"),
        }
    }
}

fn message(source: &str, key: &str) -> Value {
    json!({
        "messageId": key,
        "body": json!({"version": 1, "source": source, "key": key}).to_string(),
        "attributes": {"MessageGroupId": key, "ApproximateReceiveCount": "1"},
    })
}

/// In `serve`, and in the function.
async fn times(fleets: &Fleets, neighbour: Neighbour) -> [Duration; 2] {
    let in_serve = Run::new(fleets, neighbour).await.in_serve().await;
    let in_functions = Run::new(fleets, neighbour).await.in_functions().await;
    [in_serve, in_functions]
}

pub(crate) async fn bad_neighbours() -> Vec<Row> {
    let fleets = Fleets::new().await;
    // The machine's speed drifts, so the healthy case is measured on both sides of the others.
    let before = times(&fleets, Neighbour::Healthy).await;
    let mut measured = Vec::new();
    for (neighbour, description) in BAD_NEIGHBOURS {
        measured.push((description, times(&fleets, neighbour).await));
    }
    let after = times(&fleets, Neighbour::Healthy).await;
    let usual = [0, 1].map(|way| (before[way] + after[way]) / 2);

    let mut rows = vec![Row::new(
        "500 clusters in a target, beside a healthy one",
        format!("`serve` {:.1?}; function {:.1?}", usual[0], usual[1]),
    )];
    for (description, times) in measured {
        let [serve, function] = [0, 1].map(|way| times[way].div_duration_f64(usual[way]));
        rows.push(Row::new(
            format!("the same beside {description}"),
            format!("`serve` {serve:.2}x; function {function:.2}x"),
        ));
    }
    rows
}
