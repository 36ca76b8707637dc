//! How each platform keeps a cluster as a Kubernetes object.

use rollcall_clients::kubernetes::{Object, Resource};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Held;
use super::objects::{FLEET, Kind, Objects, PROFILE};
use crate::stack::ApiServer;

fn held(object: &Value, name: String, server: String, credential: String) -> Held {
    Held {
        name,
        server,
        credential,
        labels: object.labels(),
        identity: object.uid().into(),
        whole: object.clone(),
    }
}

pub(super) async fn argocd() -> Objects {
    const TYPE: &str = "argocd.argoproj.io/secret-type";
    let kind = Kind {
        resource: Resource::SECRET,
        config: |objects, install| objects.connected(install, "argocd"),
        suffix: "",
        read: |secret, _| {
            let [name, server, config] =
                ["name", "server", "config"].map(|key| secret.secret_text(key).unwrap_or_default());
            (secret["metadata"]["labels"][TYPE] == "cluster")
                .then(|| held(secret, name, server, config))
        },
        by_hand: |name, workload| {
            json!({
                "metadata": {"labels": {TYPE: "cluster"}},
                "stringData": {"name": name, "server": workload.server},
            })
        },
    };
    Objects::new(kind, None).await
}

/// Karpor's own server is a generic API server too, so a CRD stands for its built-in kind.
pub(super) async fn karpor() -> Objects {
    static EXCLUSIVE: Mutex<()> = Mutex::const_new(());
    let kind = Kind {
        resource: Resource::new("cluster.karpor.io/v1beta1", "Cluster", "clusters"),
        config: |Objects { proxied_admin, .. }, install| {
            json!({
                "type": "karpor",
                "api": "kubernetes",
                "url": proxied_admin.server,
                "ca": install.secret(&proxied_admin.ca),
                "token": install.secret(proxied_admin.token()),
            })
        },
        suffix: "",
        read: |cluster, _| Some(super::services::karpor_cluster(cluster)),
        by_hand: |_, workload| json!({"spec": {"access": {"endpoint": workload.server}}}),
    };
    ApiServer::second()
        .serve(kind.resource, "Cluster", None)
        .await;
    Objects::new(kind, Some(&EXCLUSIVE)).await
}

fn in_kubeconfig(object: &Value, suffix: &str, text: Option<String>) -> Option<Held> {
    let config = rollcall_core::document::first(text.unwrap_or_default().as_bytes()).unwrap();
    let name = object.name().trim_end_matches(suffix).into();
    Some(held(
        object,
        name,
        config.text("/clusters/0/cluster/server").into(),
        config["users"].to_string(),
    ))
}

pub(super) async fn fleet() -> Objects {
    ApiServer::second()
        .serve(FLEET, "Namespaced", Some("crds/fleet.cattle.io_crds.yaml"))
        .await;
    let kind = Kind {
        resource: FLEET,
        config: |objects, install| objects.connected(install, "fleet"),
        suffix: "",
        read: |cluster, secrets| {
            let secret = secrets
                .iter()
                .find(|secret| secret.name() == cluster.text("/spec/kubeConfigSecret"));
            in_kubeconfig(
                cluster,
                "/",
                secret.and_then(|secret| secret.secret_text("value")),
            )
        },
        by_hand: |_, _| json!({"spec": {"clientID": "agent-initiated"}}),
    };
    Objects::new(kind, None).await
}

pub(super) async fn flux() -> Objects {
    let kind = Kind {
        resource: Resource::SECRET,
        config: |objects, install| objects.connected(install, "flux"),
        suffix: "-kubeconfig",
        read: |secret, _| in_kubeconfig(secret, "-kubeconfig", secret.secret_text("value")),
        by_hand: |_, workload| {
            json!({
                "metadata": {"labels": {"rollcall.dev/flux": "true"}},
                "stringData": {"value": workload.kubeconfig()},
            })
        },
    };
    Objects::new(kind, None).await
}

pub(super) async fn kubevela() -> Objects {
    let kind = Kind {
        resource: Resource::SECRET,
        config: |objects, install| {
            let mut config = objects.connected(install, "kubevela");
            config["join"] = false.into();
            config
        },
        suffix: "",
        read: |secret, _| {
            let keys = match secret
                .labels()
                .get("cluster.core.oam.dev/cluster-credential-type")?
                .as_str()
            {
                "ServiceAccountToken" => ["token", "token"],
                _ => ["tls.key", "token"],
            };
            let credential =
                secret.secret_text(keys[0])? + &secret.secret_text(keys[1]).unwrap_or_default();
            Some(held(
                secret,
                secret.name().into(),
                secret.secret_text("endpoint")?,
                credential,
            ))
        },
        by_hand: |_, workload| {
            let labels =
                json!({"cluster.core.oam.dev/cluster-credential-type": "ServiceAccountToken"});
            json!({
                "metadata": {"labels": labels},
                "stringData": {"endpoint": workload.server, "token": workload.token()},
            })
        },
    };
    Objects::new(kind, None).await
}

pub(super) async fn cluster_profile() -> Objects {
    ApiServer::second()
        .serve(
            PROFILE,
            "Namespaced",
            Some("crds/multicluster.x-k8s.io_clusterprofiles.yaml"),
        )
        .await;
    let kind = Kind {
        resource: PROFILE,
        config: |objects, install| {
            let mut config = objects.connected(install, "cluster-profile");
            config["probe"] = false.into();
            config
        },
        suffix: "",
        read: |profile, _| {
            Some(held(
                profile,
                profile.name().into(),
                profile
                    .text("/status/accessProviders/0/cluster/server")
                    .into(),
                profile["status"].to_string(),
            ))
        },
        by_hand: |_, workload| {
            let status = json!({
                "accessProviders": [{"name": "theirs", "cluster": {"server": workload.server}}],
            });
            json!({"spec": {"clusterManager": {"name": "theirs"}}, "status": status})
        },
    };
    Objects::new(kind, None).await
}

pub(super) async fn pinniped() -> Objects {
    let kind = Kind {
        resource: Resource::CONFIG_MAP,
        config: |objects, install| {
            let mut config = objects.connected(install, "pinniped");
            config["issuer"] = "https://127.0.0.1:1/issuer".into();
            config["authenticator"] = "supervisor".into();
            config["supervisor"] = true.into();
            config["concierge"] = "token-credential-request".into();
            config
        },
        suffix: "-pinniped",
        read: |map, _| in_kubeconfig(map, "-pinniped", Some(map.text("/data/kubeconfig").into())),
        by_hand: |_, workload| {
            json!({
                "metadata": {"labels": {"rollcall.dev/pinniped": "true"}},
                "data": {"kubeconfig": workload.kubeconfig()},
            })
        },
    };
    Objects::new(kind, None).await
}
