//! The login kubeconfigs that rollcall writes for Pinniped.

use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_core::document;
use rollcall_tests::Install;
use rollcall_tests::credentials::{Workload, base64};
use rollcall_tests::proxy::{Fault, Proxy};
use rollcall_tests::stack::ApiServer;
use serde_json::{Value, json};

use crate::reasons;

#[tokio::test]
#[ignore = "needs the stack"]
async fn pinniped_logins_hold_no_secret_in_either_mode() {
    let mut install = Install::with_files();
    let api = ApiServer::first();
    let proxy = Workload::default();
    let provider = json!({"name": "corp", "kind": "ldap", "flow": "cli_password"});
    install.config["targets"]["login"] = json!({
        "type": "pinniped",
        "path": "logins",
        "issuer": "https://127.0.0.1:1/i",
        "supervisor": true,
        "concierge": "token-credential-request",
        "authenticator": "sso",
        "audience": "k8s-{name}",
        "identityProvider": provider,
    });
    install.add_cluster("prod", &api.admin);
    let login = async |install: &Install, at: &Workload| {
        assert!(install.sync().await.has_change());
        assert!(!install.sync().await.has_change());
        let printed = install
            .run(&["kubeconfig", "prod", "--login"])
            .await
            .expect(0)
            .stdout;
        assert!(
            !(install.read("logins/prod.yaml").unwrap() + &printed).contains(api.admin.token())
        );
        let config: Value = document::first(printed.as_bytes()).unwrap();
        assert_eq!(
            config["clusters"][0]["cluster"],
            json!({"server": at.server, "certificate-authority-data": base64(&at.ca)})
        );
        let args = config["users"][0]["user"]["exec"]["args"]
            .as_array()
            .unwrap();
        let expected = [
            &format!("--concierge-endpoint={}", at.server),
            "--request-audience=k8s-prod",
            "--upstream-identity-provider-flow=cli_password",
        ];
        assert!(
            expected.iter().all(|arg| args.contains(&json!(arg))),
            "{args:?}"
        );
    };
    login(&install, &api.admin).await;
    install.write(
        "logins/prod.yaml",
        &install
            .read("logins/prod.yaml")
            .unwrap()
            .replace("pinniped-cli", "edited"),
    );
    login(&install, &api.admin).await;

    install.set(
        "/targets/login",
        json!({"concierge": "impersonation-proxy"}),
    );
    assert_eq!(reasons(&install.sync().await), ["not-ready"]);
    let issuer = Resource::new(
        "config.concierge.pinniped.dev/v1alpha1",
        "CredentialIssuer",
        "credentialissuers",
    );
    api.serve(issuer, "Cluster", None).await;
    api.ensure(issuer, None, "it", json!({})).await;
    let frontend = json!({
        "type": "ImpersonationProxy",
        "impersonationProxyInfo": {
            "endpoint": proxy.server,
            "certificateAuthorityData": base64(&proxy.ca),
        },
    });
    let status = json!({
        "status": {
            "strategies": [{"status": "Error"}, {"status": "Success", "frontend": frontend}],
        },
    });
    api.kube
        .patch(&format!("{}/status", issuer.path(None, "it")), &status)
        .await
        .unwrap();
    login(&install, &proxy).await;
}

/// An install that leaves everything to discovery, with a cluster and an issuer whose answers the
/// test chooses.
struct Scene {
    install: Install,
    cluster: Proxy,
    workload: Workload,
    issuer: Proxy,
}

impl Scene {
    async fn new() -> Self {
        let mut install = Install::with_files();
        let (cluster, workload) = ApiServer::first().proxied().await;
        let (issuer, _) = ApiServer::first().proxied().await;
        install.config["targets"]["login"] = json!({
            "type": "pinniped",
            "path": "logins",
            "issuer": issuer.server.url,
            "issuerCa": install.secret(&issuer.server.ca),
            "authenticator": "sso",
        });
        install.add_cluster("prod", &workload);
        let scene = Self {
            install,
            cluster,
            workload,
            issuer,
        };
        scene.show_issuer(json!({
            "scopes_supported": ["openid", "username", "groups"],
            "discovery.supervisor.pinniped.dev/v1alpha1": {},
        }));
        let frontend = json!({"type": "TokenCredentialRequestAPI"});
        scene.show_strategies(json!([{"status": "Success", "frontend": frontend}]));
        scene
    }

    fn show_issuer(&self, mut document: Value) {
        if document["issuer"].is_null() {
            document["issuer"] = self.issuer.server.url.as_str().into();
        }
        let reply = Fault::Reply(200, document.to_string());
        (self.issuer).fail(
            usize::MAX,
            |call| call.path == "/.well-known/openid-configuration",
            reply,
        );
    }

    fn show_strategies(&self, strategies: Value) {
        let issuer = json!({"metadata": {"name": "it"}, "status": {"strategies": strategies}});
        let list = json!({"kind": "CredentialIssuerList", "metadata": {"resourceVersion": "1"}, "items": [issuer]});
        (self.cluster).fail(usize::MAX, |_| true, Fault::Reply(200, list.to_string()));
    }

    /// The server and the arguments of the login after a sync, which the next sync must leave.
    async fn login(&self, expected: &[&str]) -> (String, Vec<String>) {
        assert_eq!(reasons(&self.install.sync().await), expected);
        assert!(!self.install.sync().await.has_change());
        let text = self.install.read("logins/prod.yaml").unwrap();
        let config = document::first(text.as_bytes()).unwrap();
        let args = serde_json::from_value(config["users"][0]["user"]["exec"]["args"].clone());
        (
            config.text("/clusters/0/cluster/server").into(),
            args.unwrap(),
        )
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn pinniped_waits_for_the_concierge_takes_its_mode_and_keeps_it_through_an_outage() {
    let mut scene = Scene::new().await;
    let proxy = Workload::default();
    let working = json!({"status": "Success", "frontend": {
        "type": "ImpersonationProxy",
        "impersonationProxyInfo": {"endpoint": proxy.server, "certificateAuthorityData": base64(&proxy.ca)},
    }});
    for strategies in [
        json!([]),
        json!([{"status": "Error", "reason": "Pending"}, working]),
    ] {
        scene.show_strategies(strategies);
        assert_eq!(reasons(&scene.install.sync().await), ["not-ready"]);
        assert_eq!(scene.install.read("logins/prod.yaml"), None);
    }
    scene.show_strategies(json!([{"status": "Error", "reason": "CouldNotFetchKey"}, working]));
    let login = scene.login(&[]).await;
    assert_eq!(login.0, proxy.server);
    assert!(login.1.contains(&"--request-audience=prod".into()));

    scene.cluster.fail(usize::MAX, |_| true, Fault::status(503));
    scene.install.set(
        "/sources/local",
        json!({"labels": {"set": {"new": "label"}}}),
    );
    assert_eq!(scene.login(&[]).await, login);
    assert!(
        scene
            .install
            .read("logins/prod.yaml")
            .unwrap()
            .contains("new: ")
    );

    scene.install.set(
        "/targets/login",
        json!({"concierge": "token-credential-request"}),
    );
    assert_eq!(scene.login(&[]).await.0, scene.workload.server);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn pinniped_sends_another_issuer_nothing_that_is_for_a_supervisor() {
    let mut scene = Scene::new().await;
    scene.show_issuer(json!({"issuer": "https://other.invalid"}));
    assert_eq!(reasons(&scene.install.sync().await), ["request-refused"]);

    let url = format!("{}/", scene.issuer.server.url);
    scene.show_issuer(json!({"issuer": url}));
    let provider = json!({"name": "corp", "kind": "ldap"});
    let settings = json!({"identityProvider": provider, "clientId": "k8s", "listenPort": 8000});
    scene.install.set("/targets/login", settings);
    let (server, args) = scene.login(&[]).await;
    assert_eq!(server, scene.workload.server);
    let issuer = format!("--issuer={url}");
    for arg in [
        &issuer,
        "--client-id=k8s",
        "--scopes=offline_access,openid",
        "--listen-port=8000",
    ] {
        assert!(args.contains(&arg.into()), "{args:?}");
    }
    let is_supervisors =
        |arg: &String| arg.starts_with("--request-") || arg.starts_with("--upstream-");
    assert!(!args.iter().any(is_supervisors), "{args:?}");

    scene
        .install
        .set("/targets/login", json!({"supervisor": false}));
    let refusal = scene.install.run(&["validate"]).await.expect(2).stderr;
    assert!(refusal.contains("identityProvider"), "{refusal}");
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn pinniped_says_what_it_assumed_of_a_cluster_or_an_issuer_that_it_cannot_ask() {
    for is_cluster in [true, false] {
        let scene = Scene::new().await;
        let silent = if is_cluster {
            &scene.cluster
        } else {
            &scene.issuer
        };
        silent.fail(usize::MAX, |_| true, Fault::status(503));
        let (server, args) = scene.login(&["login-assumed"]).await;
        assert_eq!(server, scene.workload.server);
        assert!(args.contains(&"--request-audience=prod".into()));
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn pinniped_does_not_wait_for_a_pending_proxy_nor_undo_a_discovery_by_an_assumption() {
    let mut scene = Scene::new().await;
    let working = json!({"status": "Success", "frontend": {"type": "TokenCredentialRequestAPI"}});
    scene.show_strategies(json!([{"status": "Error", "reason": "Pending"}, working]));
    scene.show_issuer(json!({}));
    scene.login(&[]).await;
    let before = scene.install.read("logins/prod.yaml");

    scene.issuer.fail(usize::MAX, |_| true, Fault::status(503));
    scene
        .install
        .set("/targets/login", json!({"clientId": "other"}));
    assert!(scene.install.sync().await.has_failure());
    assert_eq!(scene.install.read("logins/prod.yaml"), before);
}
