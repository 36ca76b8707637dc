//! `init` against a real API server, and what it writes in the hands of rollcall, Helm and OpenTofu.

use rollcall_app::config::Config;
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::capi::Management;
use rollcall_tests::chart::Release;
use rollcall_tests::credentials::Workload;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Finished, Install, binary};
use serde_json::{Value, json};

const DEPLOYMENT: Resource = Resource::new("apps/v1", "Deployment", "deployments");
const ARN: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/hub";

/// A cluster into which platforms are installed one by one, and a user with a context for it.
struct Hub {
    api: ApiServer,
    user: Install,
}

/// What one `init` said and wrote.
struct Written {
    said: Value,
    path: String,
    text: String,
}

impl Written {
    fn config(&self) -> Value {
        document::first(self.text.as_bytes()).unwrap()
    }

    /// Each target that is on, with its namespace.
    fn targets(&self) -> Value {
        let all = self.config()["targets"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        Value::from_iter(
            all.into_iter()
                .map(|(id, it)| (id, it["namespace"].clone())),
        )
    }

    #[track_caller]
    fn assert_notes(&self, text: &str) {
        assert!(
            self.said["notes"].to_string().contains(text),
            "{:#}",
            self.said
        );
    }
}

impl Hub {
    fn log_in(&mut self, context: &str, login: &Workload) {
        let mut file = document::first(login.kubeconfig().as_bytes()).unwrap();
        file["contexts"][0]["name"] = context.into();
        let path = self.user.write("kubeconfig", &file.to_string());
        // kubectl skips a file that is not there.
        self.user
            .env
            .insert("KUBECONFIG", format!("absent:{}", path.display()));
    }

    async fn init(&self, args: &[&str]) -> Written {
        let ending = if args.contains(&"terraform") {
            "tf"
        } else {
            "yaml"
        };
        let path = format!("{}/rollcall.{ending}", rollcall_tests::unique("try"));
        let args = [&["init", "-o", "json", "-c", &path], args].concat();
        let said = self.user.run(&args).await.expect(0).json();
        let text = self.user.read(&path).unwrap();
        rollcall_tests::credentials::assert_no_leak("the config", &text);
        assert!(!text.contains(self.api.admin.token()));
        Written { said, path, text }
    }

    async fn look(&self) -> Written {
        self.init(&["--context", "hub"]).await
    }

    /// Runs the command that `init` ended with, as a shell would.
    async fn follow(&self, written: &Written) -> Finished {
        let line = format!(
            "rollcall() {{ \"$0\" \"$@\"; }}; {}",
            written.said.text("/next")
        );
        let mut command = self.user.command("sh", &["-c", &line]);
        command.arg(binary("rollcall"));
        Finished::run(command).await
    }

    async fn serve(&self, version: &'static str, kind: &'static str, plural: &'static str) {
        self.api
            .serve(Resource::new(version, kind, plural), "Namespaced", None)
            .await;
    }

    async fn create(&self, resource: Resource, namespace: &str, name: &str, body: Value) {
        self.api
            .ensure(Resource::NAMESPACE, None, namespace, json!({}))
            .await;
        self.api.ensure(resource, Some(namespace), name, body).await;
    }

    async fn deploy(&self, namespace: &str, name: &str, image: &str, env: Value) {
        let pod = json!({
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": image, "env": env}]},
        });
        let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod});
        self.create(DEPLOYMENT, namespace, name, json!({"spec": spec}))
            .await;
    }
}

/// One test, since each API server takes seconds to start, and `init` sees all of one.
#[tokio::test]
#[ignore = "needs the stack"]
async fn init_follows_what_is_installed_in_the_cluster() {
    let user = Install::default();
    let (api, _server) = ApiServer::private(&user).await;
    let (proxy, login) = api.proxied().await;
    let mut hub = Hub { api, user };
    hub.log_in("hub", &login);

    crds_without_a_controller_turn_nothing_on(&hub).await;
    let management = Management::new(hub.api.clone(), "cluster.x-k8s.io/v1beta2", None).await;
    hub.create(Resource::CONFIG_MAP, "gitops", "argocd-cm", json!({}))
        .await;
    let first = hub.look().await;
    assert_eq!(
        first.said["found"],
        json!(["Cluster API", "Argo CD in gitops"])
    );
    assert_eq!(proxy.take_writes(), [""; 0]);
    the_config_registers_a_cluster(&hub, &management, &first).await;
    proxy.take();

    the_values_install_and_the_module_call_parses(&mut hub, &login).await;
    capi2argo_chooses_between_two_argo_cds(&hub, &management).await;
    no_cluster_is_registered_twice_in_rancher(&hub).await;
    assert_eq!(proxy.take_writes(), [""; 0]);
    nothing_is_assumed_for_a_user_who_may_not_list(&mut hub).await;
}

async fn crds_without_a_controller_turn_nothing_on(hub: &Hub) {
    hub.serve("argoproj.io/v1alpha1", "Workflow", "workflows")
        .await;
    let bare = hub.look().await;
    assert_eq!(bare.said["found"], json!([]));
    assert_eq!(bare.targets(), json!({"directory": null}));

    hub.serve("argoproj.io/v1alpha1", "Application", "applications")
        .await;
    let left_over = hub.look().await;
    assert_eq!(left_over.targets(), json!({}));
    left_over.assert_notes("The CRDs of Argo CD are there, but no controller");
    let asked = hub.init(&["--context", "hub", "--target", "argocd"]).await;
    assert_eq!(asked.targets(), json!({"argocd": "argocd"}));
}

async fn the_config_registers_a_cluster(hub: &Hub, management: &Management, written: &Written) {
    management
        .create("prod", &Workload::default(), json!({}))
        .await;
    let allowed = written
        .text
        .replace("\"capi\"\n", "\"capi\"\n    allowLoopback: true\n");
    hub.user.write(&written.path, &allowed);
    assert!(hub.follow(written).await.expect(3).stdout.contains("prod"));
    hub.user.run(&["sync", "-c", &written.path]).await.expect(0);
    let entries = hub.api.list(Resource::SECRET, Some("gitops")).await;
    assert_eq!(
        Vec::from_iter(entries.iter().map(Object::name)),
        ["rollcall-prod"]
    );

    // A colleague has the same name for the context, and none of the clusters.
    let instance = written.config().text("/instance").to_owned();
    let other = hub.look().await;
    assert_ne!(other.config()["instance"], instance);
    other.assert_notes(&format!(
        "`{instance}` has entries there, which this config leaves alone"
    ));
    let heir = hub
        .init(&["--context", "hub", "--instance", &instance])
        .await;
    heir.assert_notes("has entries there, and this config takes them over");

    // Another kubeconfig with a context of that name does not lead the config elsewhere.
    let mut elsewhere = document::first(Workload::default().kubeconfig().as_bytes()).unwrap();
    elsewhere["contexts"][0]["name"] = "hub".into();
    let mut command = hub
        .user
        .command(binary("rollcall"), &["status", "-c", &written.path]);
    command.env(
        "KUBECONFIG",
        hub.user.write("elsewhere", &elsewhere.to_string()),
    );
    let status = Finished::run(command).await.stdout;
    assert!(status.contains("registered"), "{status}");
}

async fn the_values_install_and_the_module_call_parses(hub: &mut Hub, login: &Workload) {
    let values = hub.init(&["--context", "hub", "--for", "helm"]).await;
    // `helm upgrade --install` would replace the config of a release that is there.
    assert!(values.said.text("/next").starts_with("helm install "));
    assert!(
        values
            .said
            .text("/next")
            .contains(" --kube-context=hub --kubeconfig /")
    );
    let release = Release::install(&hub.api, values.config()).await;
    release.install.run(&["doctor"]).await.expect(0);
    assert_eq!(release.install.config["history"]["type"], "kubernetes");

    hub.log_in(ARN, login);
    let call = hub.init(&["--context", ARN, "--for", "terraform"]).await;
    let tofu = async |args: &[&str]| {
        Finished::run(hub.user.command("tofu", args))
            .await
            .expect(0)
    };
    tofu(&["fmt", "-check", "-diff", &call.path]).await;
    // A module that only hands its config back, as the real one hands it to rollcall.
    let folder = call.path.split('/').next().unwrap();
    let module = "variable \"package_dir\" {}\nvariable \"config\" {}\noutput \"config\" { value = var.config }";
    hub.user.write(
        &format!("{folder}/rollcall/infra/terraform/main.tf"),
        module,
    );
    hub.user.write(
        &format!("{folder}/out.tf"),
        "output \"config\" { value = module.rollcall.config }",
    );
    let there = format!("-chdir={folder}");
    tofu(&[&there, "init"]).await;
    tofu(&[&there, "apply", "-auto-approve"]).await;
    let mut config = tofu(&[&there, "output", "-json", "config"]).await.json();
    assert!(config.text("/instance").starts_with("hub-"));
    assert_eq!(
        config["targets"]["argocd"]["eks"],
        json!({"name": "hub", "region": "eu-west-1"})
    );
    config["version"] = 1.into();
    Config::parse("the module's config", &config.to_string()).unwrap();

    let odd = "a: \"b\" #\n${c}";
    hub.log_in(odd, login);
    let quoted = hub
        .init(&["--context", odd, "--kubeconfig", "kubeconfig"])
        .await;
    assert_eq!(quoted.config()["sources"]["capi"]["context"], odd);
    hub.user
        .run(&["doctor", "-c", &quoted.path])
        .await
        .expect(0);

    a_plugin_runs_only_from_the_users_own_kubeconfig(hub, login).await;
    hub.log_in("hub", login);
}

async fn a_plugin_runs_only_from_the_users_own_kubeconfig(hub: &mut Hub, login: &Workload) {
    let version = "client.authentication.k8s.io/v1";
    let status = json!({"token": login.token()});
    let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let reply = hub.user.write("reply", &reply.to_string());
    let exec = json!({"apiVersion": version, "command": "cat", "args": [reply], "interactiveMode": "Never"});
    let user = json!({"exec": exec});
    hub.log_in(
        "hub",
        &Workload {
            user,
            ..login.clone()
        },
    );

    let unpinned = hub.look().await;
    unpinned.assert_notes("follows KUBECONFIG");
    assert_eq!(
        unpinned.config()["sources"]["capi"],
        json!({"type": "capi", "context": "hub"})
    );
    let named = [
        "init",
        "-c",
        "new.yaml",
        "--context",
        "hub",
        "--kubeconfig",
        "kubeconfig",
    ];
    assert!(
        hub.user
            .run(&named)
            .await
            .expect(2)
            .stderr
            .contains("set KUBECONFIG")
    );
}

async fn capi2argo_chooses_between_two_argo_cds(hub: &Hub, management: &Management) {
    hub.create(Resource::CONFIG_MAP, "team", "argocd-cm", json!({}))
        .await;
    let undecided = hub.look().await;
    assert_eq!(undecided.targets(), json!({}));
    undecided.assert_notes("Argo CD runs in gitops and in team");

    let env = json!([
        {"name": "ARGOCD_NAMESPACE", "value": "team"},
        {"name": "ENABLE_NAMESPACED_NAMES", "value": "True"},
        {"name": "ALLOWED_NAMESPACES", "value": format!("{}, b", management.namespace)},
    ]);
    hub.deploy(
        "tools",
        "old",
        "mirror.example.com/capi2argo-cluster-operator:v1.5.0",
        env,
    )
    .await;
    let written = hub.look().await;
    assert_eq!(written.targets(), json!({"argocd": "team"}));
    let expected = json!({
        "type": "capi",
        "kubeconfig": {"file": hub.user.path("kubeconfig")},
        "context": "hub",
        "namespaces": [management.namespace, "b"],
        "name": "{namespace}-{name}",
        "labels": {"copy": []},
    });
    assert_eq!(written.config()["sources"]["capi"], expected);
    written.assert_notes("scale the Deployment tools/old to zero");
    assert!(
        written
            .said
            .text("/next")
            .starts_with("rollcall adopt --from capi2argo")
    );
    hub.user.write(
        &written.path,
        &written
            .text
            .replace("\"capi\"\n", "\"capi\"\n    allowLoopback: true\n"),
    );
    hub.follow(&written).await.expect(0);

    // Its entries are in a namespace that has no Argo CD, so new ones could be duplicates.
    let moved = json!([{"name": "ARGOCD_NAMESPACE", "value": "third"}]);
    let image = "capi2argo-cluster-operator";
    hub.api.delete(DEPLOYMENT, Some("tools"), "old").await;
    hub.api
        .delete(Resource::CONFIG_MAP, Some("gitops"), "argocd-cm")
        .await;
    hub.deploy("tools", "old", image, moved).await;
    let doubtful = hub.look().await;
    assert_eq!(doubtful.targets(), json!({}));
    doubtful.assert_notes("capi2argo writes to third");
    hub.api.delete(DEPLOYMENT, Some("tools"), "old").await;
}

async fn no_cluster_is_registered_twice_in_rancher(hub: &Hub) {
    hub.serve(
        "kustomize.toolkit.fluxcd.io/v1",
        "Kustomization",
        "kustomizations",
    )
    .await;
    hub.serve("fleet.cattle.io/v1alpha1", "Cluster", "clusters")
        .await;
    hub.serve(
        "core.oam.dev/v1beta1",
        "ResourceTracker",
        "resourcetrackers",
    )
    .await;
    for (namespace, name, image) in [
        (
            "flux",
            "kustomize-controller",
            "fluxcd/kustomize-controller:v1",
        ),
        (
            "cattle-fleet-system",
            "fleet-controller",
            "rancher/fleet:v0.13",
        ),
        (
            "kube-system",
            "helm-controller",
            "rancher/helm-controller:v0.16",
        ),
        ("vela", "core", "127.0.0.1:5000/oamdev/vela-core@sha256:00"),
    ] {
        hub.deploy(namespace, name, image, json!([])).await;
    }
    let mut targets = json!({"argocd": "team", "flux": "flux", "kubevela": "vela"});
    let without_fleet = targets.clone();
    hub.look()
        .await
        .assert_notes("The namespace fleet-default does not exist");
    hub.api
        .ensure(Resource::NAMESPACE, None, "fleet-default", json!({}))
        .await;
    targets["fleet"] = "fleet-default".into();
    assert_eq!(hub.look().await.targets(), targets);

    hub.serve("provisioning.cattle.io/v1", "Cluster", "clusters")
        .await;
    assert_eq!(hub.look().await.targets(), targets);
    hub.deploy(
        "cattle-system",
        "rancher",
        "rancher/rancher:v2.13",
        json!([]),
    )
    .await;
    let with_rancher = hub.look().await;
    let mut targets = without_fleet.clone();
    targets["rancher"] = Value::Null;
    assert_eq!(with_rancher.targets(), targets);
    assert_eq!(
        with_rancher.config()["sources"]["rancher"]["type"],
        "rancher"
    );

    hub.deploy("turtles", "manager", "rancher/turtles:v0.25", json!([]))
        .await;
    assert_eq!(hub.look().await.targets(), without_fleet);
}

async fn nothing_is_assumed_for_a_user_who_may_not_list(hub: &mut Hub) {
    let account = Resource::new("v1", "ServiceAccount", "serviceaccounts");
    hub.create(account, "tools", "nobody", json!({})).await;
    let path = format!("{}/token", account.path(Some("tools"), "nobody"));
    let granted = hub
        .api
        .kube
        .create(&path, &json!({"spec": {}}))
        .await
        .unwrap();
    let login = hub.api.admin.with_token(granted.text("/status/token"));
    hub.log_in("hub", &login);
    let blind = hub.look().await;
    assert_eq!(blind.targets(), json!({}));
    blind.assert_notes("capi2argo and Turtles could not be looked for");
    let asked = hub.init(&["--context", "hub", "--target", "argocd"]).await;
    assert_eq!(asked.targets(), json!({"argocd": "argocd"}));
    asked.assert_notes("Check that Argo CD runs");
}
