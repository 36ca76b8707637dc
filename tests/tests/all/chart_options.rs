//! The chart's optional objects, and its check of the config.

use std::collections::BTreeSet;

use rollcall_app::config::Config;
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::chart::Release;
use rollcall_tests::proxy::client;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Finished, Install, Process, Server, eventually, repository, until};
use serde_json::{Value, json};

const DEPLOYMENT: Resource = Resource::new("apps/v1", "Deployment", "deployments");
const POD: Resource = Resource::new("v1", "Pod", "pods");
const BUDGET: Resource = Resource::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
const NETWORK: Resource = Resource::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
const SERVICE: Resource = Resource::new("v1", "Service", "services");
const MONITOR: Resource = Resource::new(
    "monitoring.coreos.com/v1",
    "ServiceMonitor",
    "servicemonitors",
);
const RULE: Resource = Resource::new(
    "monitoring.coreos.com/v1",
    "PrometheusRule",
    "prometheusrules",
);

fn read(path: &str) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().unwrap().iter()
}

async fn template(values: &Value) -> Finished {
    let install = Install::default();
    install.write("values.json", &values.to_string());
    let mut command = install.command("helm", &["template", "--values", "values.json", "rollcall"]);
    command.arg(repository().join("infra/helm/rollcall"));
    command.env("HOME", install.path(""));
    Finished::run(command).await
}

async fn rendered(values: &Value) -> Vec<Value> {
    document::all(template(values).await.expect(0).stdout.as_bytes()).unwrap()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|it| it["kind"] == kind)
}

#[tokio::test]
#[ignore = "needs helm"]
async fn two_subcharts_of_one_parent_share_no_object() {
    let install = Install::default();
    let chart = repository().join("infra/helm/rollcall");
    let version = env!("CARGO_PKG_VERSION");
    let dependencies = ["a", "b"].map(|alias| {
        json!({"name": "rollcall", "version": version, "alias": alias, "condition": format!("{alias}.enabled")})
    });
    let parent = json!({"apiVersion": "v2", "name": "parent", "version": "1.0.0", "dependencies": dependencies});
    install.write("parent/Chart.yaml", &parent.to_string());
    let values = |name: &str| {
        let on = json!({"enabled": true});
        let config =
            json!({"instance": name, "targets": {"argocd": {"type": "argocd", "inCluster": true}}});
        json!({"enabled": true, "fullnameOverride": name, "config": config, "prometheusRule": on, "networkPolicy": on})
    };
    install.write(
        "parent/values.yaml",
        &json!({"a": values("one"), "b": values("two")}).to_string(),
    );
    std::fs::create_dir(install.path("parent/charts")).unwrap();
    std::os::unix::fs::symlink(chart, install.path("parent/charts/rollcall")).unwrap();

    let mut command = install.command("helm", &["template", "shared-name", "./parent"]);
    command.env("HOME", install.path(""));
    let text = Finished::run(command).await.expect(0).stdout;
    assert!(!text.contains("shared-name"), "{text}");
    let objects = document::all(text.as_bytes()).unwrap();
    let names = BTreeSet::from_iter(
        objects
            .iter()
            .map(|it| (it.text("/kind"), it.namespace(), it.name())),
    );
    assert_eq!(names.len(), objects.len());
    assert!(names.contains(&("Deployment", "default", "two")));
}

#[tokio::test]
#[ignore = "needs python"]
async fn the_charts_schema_of_the_config_is_current() {
    let install = Install::default();
    install.write("config.json", &Config::schema().to_string());
    let published = "infra/helm/rollcall/values.schema.json";
    let mut command = install.command("python", &[]);
    command.arg(repository().join("tools/chart_schema.py"));
    command.arg("config.json").arg(repository().join(published));
    let made = Finished::run(command).await.expect(0).stdout;
    assert!(made == read(published), "run `make generate`");
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_fleet_page_leaves_the_pod_only_when_it_is_given_a_name() {
    let mut values = json!({
        "config": {"instance": "a"},
        "networkPolicy": {"enabled": true, "from": [{"podSelector": {}}]},
    });
    let page = async |values: &Value| {
        let objects = rendered(values).await;
        let spec = |kind| &of_kind(&objects, kind).unwrap()["spec"];
        let args = items(&spec("Deployment")["template"]["spec"]["containers"][0]["args"]);
        let is_open = |ports: &Value| items(ports).any(|port| port["port"] == 8082);
        json!({
            "args": Vec::from_iter(args.skip(2)),
            "service": is_open(&spec("Service")["ports"]),
            "policy": is_open(&spec("NetworkPolicy")["ingress"][0]["ports"]),
        })
    };
    let closed = |args: &[&str]| json!({"args": args, "service": false, "policy": false});
    values["ui"] = json!({"hosts": ["fleet.example.com"]});
    assert_eq!(page(&values).await, closed(&[]));
    values["ui"] = json!({"enabled": true});
    assert_eq!(page(&values).await, closed(&["--ui-listen=127.0.0.1:8082"]));
    values["ui"]["hosts"] = json!(["fleet.example.com"]);
    let args = ["--ui-listen=0.0.0.0:8082", "--ui-host=fleet.example.com"];
    assert_eq!(
        page(&values).await,
        json!({"args": args, "service": true, "policy": true})
    );

    values["mode"] = "work".into();
    values["config"]["queue"] =
        json!({"url": "http://127.0.0.1:1/a.fifo", "deadLetterUrl": "http://127.0.0.1:1/b.fifo"});
    let refusal = template(&values).await.expect(1).stderr;
    assert!(
        refusal.contains("ui.enabled needs mode: serve"),
        "{refusal}"
    );
}

#[tokio::test]
#[ignore = "needs helm"]
async fn each_mistake_in_the_config_is_named() {
    let values = json!({"config": {
        "instance": "a",
        "saftey": {},
        "concurrency": "many",
        "store": {"type": "kubernetes", "inClustre": true},
        "sources": {
            "a": {"type": "cappi"},
            "b": {"type": "capi", "labels": {"coppy": []}},
            "c": {"type": "files"},
        },
        "targets": {
            "a": {"type": "argocd", "onDeselect": "delete", "kubeconfig": {"fiel": "a"}},
            "b": {"type": "argocd", "workspace": "a key of another type"},
        },
    }});
    let refusal = template(&values).await.expect(1).stderr;
    for named in [
        "saftey",
        "concurrency",
        "inClustre",
        "sources/a/type",
        "coppy",
        "'path'",
        "onDeselect",
        "fiel",
        "workspace",
    ] {
        assert_eq!(refusal.matches(named).count(), 1, "{named}: {refusal}");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn released_configs_and_keys_without_a_value_still_render() {
    let frozen = [
        "configs/aws.yaml",
        "configs/kubernetes.yaml",
        "install/rollcall.yaml",
    ]
    .map(|file| document::first(read(&format!("tests/formats/1/{file}")).as_bytes()).unwrap());
    let sparse = [
        json!({"instance": "a", "version": null, "store": null, "history": null, "sources": null, "sweep": null}),
        json!({"instance": "a", "version": 0, "store": {}, "history": false, "blueprints": {"inCluster": true}}),
        json!({"instance": "a", "sweep": {"interval": null}, "targets": {"a": {
            "type": "argocd", "inCluster": true, "namespace": null, "onDeselect": null, "kubeconfig": null,
        }}}),
    ];
    for config in frozen.into_iter().chain(sparse) {
        // Null takes a default away, which is also how an upgrade with `--reuse-values` finds it.
        let values = json!({
            "config": config, "podLabels": null, "podDisruptionBudget": null, "networkPolicy": null,
            "serviceMonitor": null, "prometheusRule": null, "grafanaDashboard": null,
        });
        let objects = rendered(&values).await;
        let text = of_kind(&objects, "ConfigMap")
            .unwrap()
            .text("/data/rollcall.yaml");
        let (_, faults) = document::with_faults::<Config>(text).unwrap();
        assert!(faults.is_empty(), "{faults:?}");
    }
}

#[tokio::test]
#[ignore = "needs helm"]
async fn nothing_optional_is_on_by_default_and_a_policy_without_peers_admits_nobody() {
    let mut values = json!({"config": {"instance": "a"}, "rbac": {"create": false}});
    let objects = rendered(&values).await;
    let kinds: Vec<_> = objects.iter().map(|it| it.text("/kind")).collect();
    assert_eq!(
        kinds,
        ["ServiceAccount", "ConfigMap", "Service", "Deployment"]
    );

    values["networkPolicy"] = json!({"enabled": true});
    let objects = rendered(&values).await;
    let policy = &of_kind(&objects, "NetworkPolicy").unwrap()["spec"];
    assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));
    assert_eq!(policy["ingress"], Value::Null);
    assert_eq!(policy["egress"], json!([{}]));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn every_option_reaches_the_api_server() {
    let api = ApiServer::first();
    api.serve(MONITOR, "Namespaced", None).await;
    api.serve(RULE, "Namespaced", None).await;
    let term = json!({"matchExpressions": [{"key": "pool", "operator": "Exists"}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    let team = json!({"matchLabels": {"team": "platform"}});
    let egress = json!({"to": [{"ipBlock": {"cidr": "127.0.0.0/8"}}]});
    let values = json!({
        "config": {"blueprints": {"inCluster": true}, "sweep": {"interval": "1h 30m"}},
        "podLabels": {"team": "platform", "app.kubernetes.io/name": "other"},
        "affinity": affinity,
        "topologySpreadConstraints": [
            {"maxSkew": 1, "topologyKey": "node", "whenUnsatisfiable": "DoNotSchedule"},
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": team},
        ],
        "priorityClassName": "platform",
        "networkPolicy": {"enabled": true, "from": [{"podSelector": team}], "egress": [egress]},
        "serviceMonitor": {"enabled": true, "labels": {"release": "a"}, "interval": "15s"},
        "prometheusRule": {"enabled": true, "labels": {"release": "b"}, "expiryDays": 20},
        "grafanaDashboard": {"enabled": true},
    });
    let release = Release::install(&api, values).await;
    let get = async |resource, name| {
        api.get(resource, Some(&release.namespace), name)
            .await
            .unwrap()
    };

    let deployment = get(DEPLOYMENT, "rollcall").await;
    let (selector, pod) = (
        &deployment["spec"]["selector"],
        &deployment["spec"]["template"],
    );
    assert_eq!(pod["metadata"]["labels"]["team"], "platform");
    assert_eq!(
        pod["metadata"]["labels"]["app.kubernetes.io/name"],
        "rollcall"
    );
    assert_eq!(pod["spec"]["affinity"], affinity);
    assert_eq!(pod["spec"]["priorityClassName"], "platform");
    let spread = items(&pod["spec"]["topologySpreadConstraints"]).map(|it| &it["labelSelector"]);
    assert_eq!(Vec::from_iter(spread), [selector, &team]);

    let policy = &get(NETWORK, "rollcall").await["spec"];
    let ports: Vec<_> = items(&pod["spec"]["containers"])
        .map(|it| json!({"protocol": "TCP", "port": it["ports"][0]["containerPort"]}))
        .collect();
    let dns = ["UDP", "TCP"].map(|protocol| json!({"protocol": protocol, "port": 53}));
    assert_eq!(&policy["podSelector"], selector);
    assert_eq!(
        policy["ingress"],
        json!([{"from": [{"podSelector": team}], "ports": ports}])
    );
    assert_eq!(policy["egress"], json!([egress, {"ports": dns}]));

    let (monitor, service) = (
        get(MONITOR, "rollcall").await,
        get(SERVICE, "rollcall").await,
    );
    let endpoints: Vec<_> = items(&service["spec"]["ports"])
        .map(|it| json!({"port": it["name"], "path": "/metrics", "interval": "15s"}))
        .collect();
    assert_eq!(monitor["metadata"]["labels"]["release"], "a");
    assert_eq!(monitor["spec"]["endpoints"], json!(endpoints));
    assert_eq!(&monitor["spec"]["selector"], selector);
    for (key, value) in selector["matchLabels"].as_object().unwrap() {
        assert_eq!(&service["metadata"]["labels"][key], value);
    }

    let rule = get(RULE, "rollcall").await;
    assert_eq!(rule["metadata"]["labels"]["release"], "b");
    let alerts = &rule["spec"]["groups"][0]["rules"];
    let query = |name| {
        items(alerts)
            .find(|it| it["alert"] == name)
            .unwrap()
            .text("/expr")
    };
    let own = format!(
        r#"{{namespace="{}",job="{}"}}"#,
        release.namespace,
        service.name()
    );
    assert!(
        query("RollcallNoGoodSweep").contains(&format!("{own}[10800s]")),
        "{alerts}"
    );
    assert!(
        query("RollcallCredentialExpiry").ends_with("< 1728000"),
        "{alerts}"
    );

    let map = get(Resource::CONFIG_MAP, "rollcall-dashboard").await;
    assert_eq!(map["metadata"]["labels"]["grafana_dashboard"], "1");
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        parse(map.text("/data/rollcall.json")),
        parse(&read("infra/helm/rollcall/dashboard.json"))
    );
}

/// Installs the chart with a pod for each of `ready`, tries to evict them in turn, and says which
/// were let go.
async fn evictions(api: &ApiServer, config: Value, ready: &[bool]) -> Vec<bool> {
    let values = json!({"config": config, "replicas": ready.len(), "podDisruptionBudget": {"enabled": true}});
    let release = Release::install(api, values).await;
    let namespace = Some(&*release.namespace);
    let deployment = api.get(DEPLOYMENT, namespace, "rollcall").await.unwrap();
    let mut pod = deployment["spec"]["template"].clone();
    // The controller reads the wanted number of pods from their owner.
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "apps/v1", "kind": "Deployment", "name": "rollcall",
        "uid": deployment["metadata"]["uid"], "controller": true,
    }]);
    let names: Vec<_> = (0..ready.len()).map(|it| format!("pod-{it}")).collect();
    for (name, is_ready) in names.iter().zip(ready) {
        api.ensure(POD, namespace, name, pod.clone()).await;
        let condition =
            json!({"type": "Ready", "status": if *is_ready { "True" } else { "False" }});
        let status = json!({"status": {"phase": "Running", "conditions": [condition]}});
        let path = format!("{}/status", POD.path(namespace, name));
        api.kube.patch(&path, &status).await.unwrap();
    }
    let mut evicted = Vec::new();
    let mut healthy = ready.iter().filter(|it| **it).count();
    for (name, is_ready) in names.iter().zip(ready) {
        until("the budget's status", async || {
            let status = &api.get(BUDGET, namespace, "rollcall").await.unwrap()["status"];
            status["currentHealthy"] == healthy
                && (healthy == 0 || status["expectedPods"] == ready.len())
        })
        .await;
        let url = format!("{}{}/eviction", api.admin.server, POD.path(namespace, name));
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        let request = client(&api.admin.ca)
            .post(url)
            .bearer_auth(api.admin.token());
        let status = request.json(&eviction).send().await.unwrap().status();
        assert!(status == 201 || status == 429, "{status}");
        evicted.push(status == 201);
        healthy -= usize::from(status == 201 && *is_ready);
    }
    evicted
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_budget_keeps_a_worker_and_blocks_no_drain_for_ever() {
    let (api, install) = (ApiServer::first(), Install::default());
    // This controller touches only budgets and their pods, so it can run on the shared server.
    install.write("admin", &api.admin.kubeconfig());
    let flags = [
        "--kubeconfig=admin",
        "--controllers=disruption",
        "--leader-elect=false",
        "--secure-port=0",
    ];
    let command = install.command("kube-controller-manager", &flags);
    let _controller = Process::start(command, &install.log_path("disruption"));

    let queued = json!({"queue": {"url": "http://127.0.0.1:1/0/rollcall.fifo"}});
    let (active_and_standby, one_worker, two_workers) = tokio::join!(
        evictions(&api, json!({}), &[true, false]),
        evictions(&api, queued.clone(), &[true]),
        evictions(&api, queued.clone(), &[true, true]),
    );
    assert_eq!(active_and_standby, [true, true]);
    assert_eq!(one_worker, [true]);
    assert_eq!(two_workers, [true, false]);
}

fn metrics_in(text: &str) -> BTreeSet<&str> {
    text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
        .filter(|word| word.starts_with("rollcall_"))
        .collect()
}

#[tokio::test]
#[ignore = "needs helm"]
async fn the_alerts_and_the_dashboard_name_only_metrics_that_exist() {
    let install = Install::with_files();
    let address = Server::free_address().to_string();
    let _serve = install.spawn(&["serve", "--listen", &address]);
    let exposed = eventually("the metrics", async || {
        let reply = client("").get(format!("http://{address}/metrics")).send();
        reply.await.ok()?.text().await.ok()
    })
    .await;
    // Most series appear only once there is something to count, so their declarations stand in.
    let source = |file| read(&format!("crates/app/src/telemetry/{file}.rs"));
    let (declared, of_blueprints) = (source("mod") + &source("entries"), source("blueprints"));
    let exists = |name: &str| match name.strip_prefix("rollcall_blueprint_") {
        Some(rest) => of_blueprints.contains(&format!("\"{}\",", rest.trim_end_matches("_total"))),
        None => metrics_in(&exposed).contains(name) || declared.contains(&format!("\"{name}\"")),
    };

    let config = json!({"instance": "a", "blueprints": {"inCluster": true}});
    let objects = rendered(&json!({"config": config, "prometheusRule": {"enabled": true}})).await;
    let alerts = &of_kind(&objects, "PrometheusRule").unwrap()["spec"]["groups"][0]["rules"];
    for text in [
        alerts.to_string(),
        read("infra/helm/rollcall/dashboard.json"),
    ] {
        let names = metrics_in(&text);
        assert!(!names.is_empty());
        let unknown: Vec<_> = names.into_iter().filter(|name| !exists(name)).collect();
        assert_eq!(unknown, [""; 0]);
    }

    let down = items(alerts)
        .find(|it| it["alert"] == "RollcallDown")
        .unwrap();
    let sign_of_life = metrics_in(down.text("/expr")).pop_first().unwrap();
    assert!(
        exposed.contains(&format!("\n{sign_of_life} ")),
        "an idle replica lacks it: {exposed}"
    );
}
