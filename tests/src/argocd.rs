//! The real Argo CD. A test that needs it starts its own, in a new namespace of an API server.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::credentials::{Workload, base64, planted};
use crate::proxy::{Proxy, client};
use crate::stack::ApiServer;
use crate::{Install, Process, eventually, repository, upstream};

const API: &str = "argoproj.io/v1alpha1";
pub const APPLICATION: Resource = Resource::new(API, "Application", "applications");
pub const APPLICATION_SET: Resource = Resource::new(API, "ApplicationSet", "applicationsets");
const PROJECT: Resource = Resource::new(API, "AppProject", "appprojects");
const CRD: Resource = Resource::new(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
);
const SECRET_TYPE: &str = "argocd.argoproj.io/secret-type";
/// Ends a command with the thread that started it, so that an interrupted run leaves no Argo CD.
const BOUND_TO_PARENT: &str = "setpriv --pdeathsig=KILL";

/// Argo CD's API server and its Redis, and on request its controllers. All end when it is dropped.
pub struct ArgoCd {
    pub hub: ApiServer,
    pub namespace: String,
    /// In front of the API.
    pub proxy: Arc<Proxy>,
    /// Of an account that has just the permissions which the target's page lists.
    token: String,
    api_port: u16,
    redis_port: u16,
    repo_port: u16,
    processes: Mutex<Vec<(&'static str, Process)>>,
    folder: TempDir,
}

impl ArgoCd {
    /// `hub` must not be the second API server, where tests serve Argo CD's kinds in another form.
    pub async fn start(hub: ApiServer) -> Self {
        serve_kinds(&hub).await;
        let api_port = free_port();
        let proxy = Proxy::new(&format!("http://127.0.0.1:{api_port}"), "").await;
        let mut argocd = Self {
            namespace: hub.namespace("argocd").await,
            hub,
            proxy: Arc::new(proxy),
            token: String::new(),
            api_port,
            redis_port: free_port(),
            repo_port: free_port(),
            processes: Mutex::default(),
            folder: TempDir::new().unwrap(),
        };
        argocd.write_files();
        argocd.create_settings().await;
        let (redis, repo) = (argocd.redis_port, argocd.repo_port);
        argocd.run(
            "redis",
            &format!("redis-server --bind 127.0.0.1 --port {redis}"),
        );
        argocd.run(
            "argocd-server",
            &format!(
                "argocd --address=127.0.0.1 --port={api_port} --insecure \
                 --metrics-address=127.0.0.1 --metrics-port=0 --redis=127.0.0.1:{redis} \
                 --repo-server=127.0.0.1:{repo} --repo-server-plaintext --dex-server=127.0.0.1:1"
            ),
        );
        argocd.token = argocd.issue_token().await;
        argocd
    }

    /// Starts the parts that deploy. They can reach this cluster, and no other.
    pub fn start_controllers(&self, cluster: &ApiServer) {
        let (redis, repo) = (self.redis_port, self.repo_port);
        self.run(
            "argocd-repo-server",
            &format!(
                "argocd --address=127.0.0.1 --port={repo} --disable-tls \
                 --metrics-address=127.0.0.1 --metrics-port=0 --redis=127.0.0.1:{redis}"
            ),
        );
        self.run(
            "argocd-applicationset-controller",
            &format!(
                "argocd --metrics-addr=127.0.0.1:0 --probe-addr=127.0.0.1:0 \
                 --webhook-addr=127.0.0.1:0 \
                 --argocd-repo-server=127.0.0.1:{repo} --repo-server-plaintext"
            ),
        );
        // Its metrics listen on every interface, whatever the flags (argoproj/argo-cd,
        // `NewApplicationController` in `controller/appcontroller.go`).
        let [hub, cluster] = [&self.hub, cluster].map(|api| port_of(&api.admin));
        self.run(
            "argocd-application-controller",
            &format!(
                "python isolate.py {hub},{cluster},{redis},{repo} {BOUND_TO_PARENT} \
                 argocd --redis=127.0.0.1:{redis} --commit-server=127.0.0.1:1 \
                 --repo-server=127.0.0.1:{repo} --repo-server-plaintext"
            ),
        );
    }

    /// The config of a target of type `argocd` or `argocd-api` that reaches it.
    pub fn target(&self, install: &Install, kind: &str) -> Value {
        if kind == "argocd" {
            let kubeconfig = install.secret(&self.hub.admin.kubeconfig());
            json!({"type": kind, "kubeconfig": kubeconfig, "namespace": self.namespace})
        } else {
            let token = install.secret(&self.token);
            json!({"type": kind, "url": self.proxy.server.url, "token": token})
        }
    }

    pub async fn get(&self, resource: Resource, name: &str) -> Option<Value> {
        self.hub.get(resource, Some(&self.namespace), name).await
    }

    pub async fn create(&self, resource: Resource, name: &str, body: Value) {
        let namespace = Some(self.namespace.as_str());
        self.hub.ensure(resource, namespace, name, body).await;
    }

    pub async fn patch(&self, resource: Resource, name: &str, patch: Value) {
        let namespace = Some(self.namespace.as_str());
        self.hub.patch(resource, namespace, name, patch).await;
    }

    /// The Secrets that it takes for clusters.
    pub async fn cluster_secrets(&self) -> Vec<Value> {
        let mut secrets = self.hub.list(Resource::SECRET, Some(&self.namespace)).await;
        secrets.retain(|secret| secret["metadata"]["labels"][SECRET_TYPE] == "cluster");
        secrets
    }

    /// Declares a cluster in the Secret `by-hand-<name>`, as its users do without rollcall.
    pub async fn declare(&self, name: &str, workload: &Workload, mut labels: Value) {
        labels[SECRET_TYPE] = "cluster".into();
        let tls = json!({"caData": base64(&workload.ca)});
        let config = json!({"bearerToken": workload.token(), "tlsClientConfig": tls});
        let data = json!({"name": name, "server": workload.server, "config": config.to_string()});
        let secret = json!({"metadata": {"labels": labels}, "stringData": data});
        self.create(Resource::SECRET, &format!("by-hand-{name}"), secret)
            .await;
        self.await_listed("/name", name).await;
    }

    /// Waits for the API, which answers from a cache, to list a cluster with this text at `pointer`.
    pub(crate) async fn await_listed(&self, pointer: &str, text: &str) {
        // The future of `eventually` is not `Send`, which a platform's methods must be.
        for _ in 0..1200 {
            let request = client("").get(self.url("clusters"));
            let list = json_of(request.bearer_auth(&self.token)).await.unwrap();
            let clusters = list["items"].as_array().unwrap();
            if clusters.iter().any(|cluster| cluster.text(pointer) == text) {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        panic!("Argo CD lists no cluster with {text} at {pointer}");
    }

    /// As [`eventually`], but fails at once if a part of Argo CD has ended.
    pub async fn eventually<T>(&self, what: &str, mut found: impl AsyncFnMut() -> Option<T>) -> T {
        eventually(what, async || {
            let ended = self.ended_part();
            assert_eq!(ended, None, "a part of Argo CD has ended");
            found().await
        })
        .await
    }

    fn ended_part(&self) -> Option<&'static str> {
        let mut processes = self.processes.lock().unwrap();
        let mut parts = processes.iter_mut();
        parts.find_map(|(name, process)| process.has_ended().then_some(*name))
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/api/v1/{path}", self.api_port)
    }

    fn write_files(&self) {
        let path = |name: &str| self.folder.path().join(name);
        let mut kubeconfig = document::first(self.hub.admin.kubeconfig().as_bytes()).unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = self.namespace.as_str().into();
        std::fs::write(path("kubeconfig"), kubeconfig.to_string()).unwrap();
        std::fs::create_dir(path("plugins")).unwrap();
        std::fs::copy(repository().join("tools/isolate.py"), path("isolate.py")).unwrap();

        // In place of the login plugin, which would call the clouds' metadata services.
        let login = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "kind": "ExecCredential",
            "status": {"token": planted()},
        });
        let plugin = path("argocd-k8s-auth");
        std::fs::write(&plugin, format!("#!/bin/sh\necho '{login}'\n")).unwrap();
        std::fs::set_permissions(plugin, PermissionsExt::from_mode(0o755)).unwrap();
    }

    /// Argo CD's defaults, and the account `rollcall`.
    async fn create_settings(&self) {
        let policy = ["get", "create", "update", "delete"]
            .map(|action| format!("p, rollcall, clusters, {action}, *, allow\n"))
            .concat();
        for (resource, name, data) in [
            (
                Resource::CONFIG_MAP,
                "argocd-cm",
                json!({"accounts.rollcall": "apiKey"}),
            ),
            (
                Resource::CONFIG_MAP,
                "argocd-rbac-cm",
                json!({"policy.csv": policy}),
            ),
            (Resource::SECRET, "argocd-secret", json!({})),
        ] {
            let labels = json!({"app.kubernetes.io/part-of": "argocd"});
            let body = json!({"metadata": {"labels": labels}, "data": data});
            self.create(resource, name, body).await;
        }
    }

    /// `argocd` is every part of Argo CD, and `name` chooses one.
    fn run(&self, name: &'static str, command_line: &str) {
        let folder = self.folder.path();
        let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
        let mut words = BOUND_TO_PARENT
            .split(' ')
            .chain(command_line.split_whitespace());
        let mut command = Command::new(words.next().unwrap());
        command
            .args(words)
            .current_dir(folder)
            // Nothing of the user's may lead it to a real cluster, cloud or proxy.
            .env_clear()
            .env("PATH", path)
            .env("ARGOCD_BINARY_NAME", name)
            .env("KUBECONFIG", folder.join("kubeconfig"))
            .env("ARGOCD_ASK_PASS_SOCK", folder.join("ask-pass"))
            .env("ARGOCD_PLUGINSOCKFILEPATH", folder.join("plugins"))
            .env("ARGOCD_GPG_ENABLED", "false")
            .env("GRPC_ENABLE_TXT_SERVICE_CONFIG", "false")
            .env("AWS_EC2_METADATA_DISABLED", "true");
        for variable in [
            "HOME",
            "TMPDIR",
            "ARGOCD_TLS_DATA_PATH",
            "ARGOCD_SSH_DATA_PATH",
        ] {
            command.env(variable, folder);
        }
        let process = Process::start(command, &folder.join(format!("{name}.log")));
        self.processes.lock().unwrap().push((name, process));
    }

    async fn issue_token(&self) -> String {
        let session = self
            .eventually("a login to Argo CD", async || {
                let secret = self
                    .get(Resource::SECRET, "argocd-initial-admin-secret")
                    .await?;
                let login =
                    json!({"username": "admin", "password": secret.secret_text("password")});
                json_of(client("").post(self.url("session")).json(&login)).await
            })
            .await;
        let request = client("").post(self.url("account/rollcall/token"));
        let request = request.bearer_auth(session.text("/token")).json(&json!({}));
        json_of(request).await.unwrap().text("/token").into()
    }
}

impl Drop for ArgoCd {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (name, process) in self.processes.get_mut().unwrap() {
                let log = process.log();
                let lines: Vec<&str> = log.lines().collect();
                let last = &lines[lines.len().saturating_sub(15)..];
                eprintln!("--- {name} ---\n{}", last.join("\n"));
            }
        }
    }
}

async fn json_of(request: reqwest::RequestBuilder) -> Option<Value> {
    let reply = request.send().await.ok()?;
    reply.error_for_status().ok()?.json().await.ok()
}

fn port_of(workload: &Workload) -> u16 {
    url::Url::parse(&workload.server).unwrap().port().unwrap()
}

/// Argo CD takes seconds to bind a port. So this one is below those that the kernel hands out,
/// which another test could get in that time.
fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    loop {
        let offset = std::process::id() % 100 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed);
        let port = u16::try_from(20_000 + offset).unwrap();
        if std::net::TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

async fn serve_kinds(hub: &ApiServer) {
    // rollcall writes none, so upstream's schema would check nothing of ours.
    hub.serve(APPLICATION_SET, "Namespaced", None).await;
    for resource in [APPLICATION, PROJECT] {
        let file = format!("crds/argoproj.io_{}.yaml", resource.plural);
        // Argo CD writes the status of these two with the object, so it must be no subresource.
        if upstream(&file).is_none() {
            let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            let version = json!({
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
            });
            let spec = json!({
                "group": "argoproj.io",
                "scope": "Namespaced",
                "names": {"kind": resource.kind, "plural": resource.plural},
                "versions": [version],
            });
            let name = format!("{}.argoproj.io", resource.plural);
            hub.ensure(CRD, None, &name, json!({"spec": spec})).await;
        }
        hub.serve(resource, "Namespaced", Some(&file)).await;
    }
}
