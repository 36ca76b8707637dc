//! What users really have: modules' outputs, kubeconfigs as tools leave them, and files as they are
//! saved.

mod changes;
mod credentials;
mod files;
mod mappings;
mod modules;
mod properties;
mod registered;
mod remedies;
mod settings;

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rollcall_app::Report;
use rollcall_core::document;
use rollcall_tests::Install;
use rollcall_tests::credentials::{Workload, base64, planted};
use serde_json::{Map, Value, json};

use crate::reasons;

const ARN: &str = "arn:aws:eks:eu-west-1:111122223333:cluster/main";
const GKE_ID: &str = "projects/shop/locations/europe-west1/clusters/main";

/// The source `local`, and the target `argocd`, which writes Argo CD's Secrets into a folder.
struct Scene(Install);

impl Scene {
    fn new() -> Self {
        let mut install = Install::with_files();
        install.config["removal"]["grace"] = "0s".into();
        install.config["targets"]["argocd"] =
            json!({"type": "directory", "path": "out", "format": "argocd"});
        Self(install)
    }

    fn with(name: &str, text: &str) -> Self {
        let scene = Self::new();
        scene.put(name, text);
        scene
    }

    fn put(&self, name: &str, text: &str) {
        self.write(&format!("clusters/{name}"), text);
    }

    fn rename(&self, from: &str, to: &str) {
        let folder = self.path("clusters");
        std::fs::rename(folder.join(from), folder.join(to)).unwrap();
    }

    fn source(&mut self, settings: Value) {
        self.set("/sources/local", settings);
    }

    /// Syncs, and gives the reason codes.
    async fn codes(&self) -> Vec<&'static str> {
        reasons(&self.sync().await)
    }

    /// Syncs, and gives the one problem with its remedy.
    async fn problem(&self) -> String {
        only_problem(&self.sync().await)
    }

    /// Each entry's Secret, by the cluster's name.
    fn secrets(&self) -> BTreeMap<String, Value> {
        let files = std::fs::read_dir(self.path("out")).into_iter().flatten();
        let files = files.map(|file| file.unwrap().path());
        files
            .filter(|path| path.extension().is_some_and(|ending| ending == "yaml"))
            .map(|path| document::first(&std::fs::read(path).unwrap()).unwrap())
            .map(|it| (it["stringData"]["name"].as_str().unwrap().to_owned(), it))
            .collect()
    }

    fn names(&self) -> Vec<String> {
        self.secrets().into_keys().collect()
    }

    /// The entry's `config`, with its `server` added.
    fn entry(&self, name: &str) -> Value {
        let data = &self.secrets()[name]["stringData"];
        let mut config: Value = serde_json::from_str(data["config"].as_str().unwrap()).unwrap();
        config["server"] = data["server"].clone();
        config
    }

    #[track_caller]
    fn assert_holds(&self, name: &str, workload: &Workload) {
        let entry = self.entry(name);
        let tls = &entry["tlsClientConfig"];
        assert_eq!(entry["server"], workload.server);
        assert_eq!(tls["caData"], base64(&workload.ca));
        assert_eq!(entry["bearerToken"], workload.user["token"]);
        assert_eq!(tls["certData"], workload.user["client-certificate-data"]);
    }
}

impl Deref for Scene {
    type Target = Install;

    fn deref(&self) -> &Install {
        &self.0
    }
}

impl DerefMut for Scene {
    fn deref_mut(&mut self) -> &mut Install {
        &mut self.0
    }
}

#[track_caller]
fn only_problem(report: &Report) -> String {
    let problems = report.clusters.iter().flat_map(|it| it.all_problems());
    let problems: Vec<String> = problems.map(|(_, problem)| problem.to_string()).collect();
    assert_eq!(problems.len(), 1, "{problems:?}");
    problems.concat()
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in {text}");
    }
}

/// The outputs as `terraform output -json` prints them.
fn printed(outputs: &Value) -> String {
    let outputs = outputs.as_object().unwrap().iter();
    let printed = outputs.map(|(name, value)| (name.clone(), json!({"value": value})));
    json!(printed.collect::<Map<_, _>>()).to_string()
}

/// The outputs of both.
fn and(one: &Value, other: Value) -> Value {
    let mut both = one.clone();
    both.as_object_mut()
        .unwrap()
        .extend(other.as_object().unwrap().clone());
    both
}

fn with_user(workload: &Workload, user: Value) -> Workload {
    Workload {
        user,
        ..workload.clone()
    }
}

fn with_plugin(workload: &Workload, line: &str) -> Workload {
    let words: Vec<&str> = line.split(' ').collect();
    with_user(
        workload,
        json!({"exec": {"command": words[0], "args": words[1..]}}),
    )
}

/// A kubeconfig in which each workload's cluster, user and context have the name beside it.
fn merged(current: &str, workloads: &[(&str, &Workload)]) -> String {
    let list = |item: &dyn Fn(&str, &Workload) -> Value| {
        Vec::from_iter(
            workloads
                .iter()
                .map(|(name, workload)| item(name, workload)),
        )
    };
    let cluster =
        |it: &Workload| json!({"server": it.server, "certificate-authority-data": base64(&it.ca)});
    document::to_yaml(&json!({
        "current-context": current,
        "clusters": list(&|name, it| json!({"name": name, "cluster": cluster(it)})),
        "users": list(&|name, it| json!({"name": name, "user": it.user})),
        "contexts": list(&|name, _| json!({"name": name, "context": {"cluster": name, "user": name}})),
    }))
}

fn service_account_token() -> String {
    let claims = json!({"sub": "system:serviceaccount:kube-system:robot"}).to_string();
    format!(
        "eyJhbGciOiJSUzI1NiJ9.{}.{}",
        BASE64_URL_SAFE_NO_PAD.encode(claims),
        planted()
    )
}

fn eks_token() -> String {
    let url = "https://127.0.0.1:1/?Action=GetCallerIdentity";
    format!("k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url))
}

fn oke_token() -> String {
    let url = format!(
        "https://127.0.0.1:1/cluster_request/ocid1?authorization={}",
        planted()
    );
    BASE64_URL_SAFE_NO_PAD.encode(url)
}

/// The workload with a client certificate that lasts for one hour.
fn with_short_certificate(workload: &Workload) -> Workload {
    let key = rcgen::KeyPair::generate().unwrap();
    let mut params = rcgen::CertificateParams::default();
    let now = std::time::SystemTime::now();
    params.not_before = now.into();
    params.not_after = (now + std::time::Duration::from_secs(3600)).into();
    let user = json!({
        "client-certificate-data": base64(params.self_signed(&key).unwrap().pem()),
        "client-key-data": base64(key.serialize_pem()),
    });
    with_user(workload, user)
}
