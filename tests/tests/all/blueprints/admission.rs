//! What an admission check says is shown, unless it may have seen a secret.

use rollcall_clients::kubernetes::Resource;
use rollcall_tests::credentials::{Workload, assert_no_leak, planted};
use rollcall_tests::proxy::{Call, Fault};
use rollcall_tests::{Install, until};
use serde_json::json;

use super::hub::{ARGO_APP, Hub, NONE, assert_one_problem, pass, put_cluster};

const API: &str = "admissionregistration.k8s.io/v1";
const POLICY: Resource = Resource::new(
    API,
    "ValidatingAdmissionPolicy",
    "validatingadmissionpolicies",
);
const BINDING: Resource = Resource::new(
    API,
    "ValidatingAdmissionPolicyBinding",
    "validatingadmissionpolicybindings",
);

/// Makes the API server refuse the hub's Applications, and repeat their value `password`.
async fn deny_applications(hub: &Hub) {
    let rule = json!({
        "apiGroups": ["argoproj.io"],
        "apiVersions": ["*"],
        "operations": ["CREATE"],
        "resources": ["applications"],
    });
    let password = "object.spec.source.helm.?valuesObject.password.orValue('none')";
    let policy = json!({"spec": {
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": hub.namespace}},
            "resourceRules": [rule],
        },
        "validations": [{"expression": "false", "messageExpression": format!("'bad password: ' + {password}")}],
    }});
    hub.api.ensure(POLICY, None, &hub.namespace, policy).await;
    let binding = json!({"spec": {"policyName": hub.namespace, "validationActions": ["Deny"]}});
    hub.api.ensure(BINDING, None, &hub.namespace, binding).await;

    let spec = json!({"project": "default", "destination": {}});
    let probe = ARGO_APP.object(None, "probe", json!({"spec": spec}));
    let path = format!("{}?dryRun=All", ARGO_APP.collection(Some(&hub.namespace)));
    until("the policy to apply", async || {
        hub.api.kube.create(&path, &probe).await.is_err()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_policys_message_is_shown_only_for_an_addon_without_values() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    put_cluster(&install, "prod", &Workload::default(), "prod");
    install.sync().await;
    deny_applications(&hub).await;
    let helm = json!({"repository": "https://charts.example", "chart": "db", "version": "1.0.0"});
    let mut addon = json!({"name": "db", "helm": helm});
    hub.create(&json!({"clusterSelector": "", "engine": "argocd", "addons": [addon]}))
        .await;
    assert_one_problem(
        &install,
        "an admission policy denied it: bad password: none",
    )
    .await;

    addon["values"] = json!({"password": planted()});
    hub.edit(json!({"addons": [addon]})).await;
    let problems = pass(&install).await.concat();
    assert!(
        problems.contains("(an admission policy denied it)"),
        "{problems}"
    );
    assert_no_leak("the problems", &problems);
    assert_no_leak("the status", &hub.status().await.to_string());
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_webhook_is_not_quoted_for_a_url_with_a_login_or_for_an_update() {
    let mut install = Install::with_files();
    let hub = Hub::of(&mut install, "argocd").await;
    put_cluster(&install, "prod", &Workload::default(), "prod");
    install.sync().await;
    hub.create(&json!({"clusterSelector": "", "engine": "argocd"}))
        .await;
    let set_repository = async |url: &str| {
        let git = json!({"repository": url, "branch": "main", "path": "a"});
        hub.edit(json!({"addons": [{"name": "a", "git": git}]}))
            .await;
    };
    let refuse = |message: &str| {
        let reply = Fault::Reply(400, json!({"message": message}).to_string());
        let fits = |call: &Call| call.is_write() && call.path.contains(ARGO_APP.plural);
        hub.proxy.fail(1, fits, reply);
    };
    let denial = "admission webhook \"deny.example.com\" denied the request: \n\nno\n way";

    for (url, message, words) in [
        ("ssh://git@git.example/a", denial, "denied it: no way)"),
        ("https://me:digit@git.example/a", denial, "denied it)"),
        ("https://git.example/a?sig=1", denial, "denied it)"),
        (
            "https://git.example/a",
            "a gateway's words",
            "400 Bad Request. ",
        ),
    ] {
        set_repository(url).await;
        refuse(message);
        assert_one_problem(&install, words).await;
    }

    assert_eq!(pass(&install).await, NONE);
    let drift = json!({"spec": {"project": "other"}});
    hub.patch(ARGO_APP, "prod-a", drift).await;
    refuse(denial);
    assert_one_problem(&install, "denied it)").await;
}
