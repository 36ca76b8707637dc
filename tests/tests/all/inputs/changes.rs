//! Inputs that change under a cluster that is registered.

use rollcall_tests::credentials::{Workload, base64, planted};
use serde_json::{Value, json};

use super::files::{list, secret};
use super::{ARN, Scene, and, merged, printed, service_account_token, with_user};

fn parts(workload: &Workload) -> Value {
    json!({"cluster_endpoint": workload.server, "cluster_ca_certificate": base64(&workload.ca)})
}

/// Registers `before`, and shows that `after` is refused and leaves the entries as they were.
async fn assert_kept(before: &str, after: &str, code: &str) {
    let scene = Scene::with("prod.json", before);
    assert_eq!(scene.codes().await, [""; 0], "{before}");
    let entries = scene.secrets();
    assert!(!entries.is_empty(), "{before}");
    scene.put("prod.json", after);
    for _ in 0..3 {
        let codes = scene.codes().await;
        assert!(codes.contains(&code), "{codes:?} for {after}");
        assert_eq!(scene.secrets(), entries, "{after}");
    }
}

#[tokio::test]
async fn another_clusters_kubeconfig_does_not_take_the_place_of_one_that_is_gone() {
    let [prod, hub] = [(); 2].map(|()| Workload::default());
    let own = json!({"kubeconfig": prod.kubeconfig()});
    for remnant in [
        json!({"kubeconfig": ""}),
        json!({"cluster_endpoint": prod.server}),
    ] {
        let after = and(&remnant, json!({"management_kubeconfig": hub.kubeconfig()}));
        assert_kept(&printed(&own), &printed(&after), "outputs-ambiguous").await;
    }
    let broken = json!({"kubeconfig": "./prod.yaml", "management_kubeconfig": hub.kubeconfig()});
    assert_kept(&printed(&own), &printed(&broken), "outputs-invalid").await;
}

#[tokio::test]
async fn outputs_that_still_hold_the_cluster_are_no_absence() {
    let prod = Workload::default();
    let kubeconfig = prod.kubeconfig();
    let before = printed(&json!({"kubeconfig": kubeconfig}));
    let cut = kubeconfig.find("certificate-authority-data").unwrap() + 300;
    for after in [
        json!({"connection": base64(parts(&prod).to_string())}),
        json!({"prod": format!("host: {}\ntoken: {}\n", prod.server, prod.token())}),
        json!({"admin_conf": base64(format!("{{{}", &kubeconfig[..cut]))}),
    ] {
        assert_kept(&before, &printed(&after), "outputs-invalid").await;
    }

    let both = json!({"blue": kubeconfig, "green": Workload::default().kubeconfig()});
    let [before, after] =
        ["rollcall_clusters", "rollcall_cluster"].map(|it| printed(&json!({it: both})));
    assert_kept(&before, &after, "outputs-ambiguous").await;
}

#[tokio::test]
async fn a_broken_secret_among_several_keeps_its_entry() {
    let other = secret("dev", "value", &Workload::default());
    for name in ["prod", "prod-kubeconfig"] {
        let mut prod = secret(name, "value", &Workload::default());
        let before = list(&[prod.clone(), other.clone()]);
        prod["data"]["value"] = "".into();
        let scene = Scene::with("all.json", &before);
        scene.sync().await;
        scene.put("all.json", &list(&[prod, other.clone()]));
        for _ in 0..3 {
            assert!(scene.codes().await.contains(&"kubeconfig-invalid"));
            assert!(scene.names().contains(&"prod".into()));
        }
    }
}

#[tokio::test]
async fn a_lesser_credential_does_not_stand_in_for_one_that_broke() {
    let prod = Workload::with_certificate();
    let other_key = &Workload::with_certificate().user["client-key-data"];
    let broken = with_user(
        &prod,
        and(&prod.user, json!({"client-key-data": other_key})),
    );
    let [before, after] = [&prod, &broken].map(|admin| {
        let viewer = prod.with_token(&planted()).kubeconfig();
        printed(&json!({"kubeconfig": admin.kubeconfig(), "kubeconfig_read_only": viewer}))
    });
    assert_kept(&before, &after, "credential-unusable").await;

    let after = and(
        &parts(&prod),
        json!({"dashboard_token": service_account_token()}),
    );
    let before = and(&after, json!({"cluster_token": planted()}));
    assert_kept(
        &printed(&before),
        &printed(&after),
        "kubeconfig-no-credential",
    )
    .await;
}

#[tokio::test]
async fn a_text_that_is_plainly_no_token_replaces_none() {
    let token = service_account_token();
    let prod = Workload::default().with_token(&token);
    let (cut, added, ca) = (&token[..40], format!("{token}%"), base64(&prod.ca));
    let words = "null None (sensitive) [REDACTED] ******** CHANGEME %TOKEN% K10ab::server:cd";
    for text in words.split(' ').chain([cut, &added, &ca]) {
        let after = prod.with_token(text).kubeconfig();
        assert_kept(&prod.kubeconfig(), &after, "credential-unusable").await;
    }
}

#[tokio::test]
async fn a_static_token_beside_an_eks_cluster_is_another_systems() {
    let prod = Workload::default();
    let outputs = and(
        &parts(&prod),
        json!({"cluster_arn": ARN, "admin_token": planted()}),
    );
    let scene = Scene::with("prod.json", &printed(&outputs));
    scene.sync().await;
    assert_eq!(scene.entry("prod")["bearerToken"], Value::Null);
    assert_eq!(scene.entry("prod")["awsAuthConfig"]["clusterName"], "main");
}

#[tokio::test]
async fn the_eks_name_is_the_one_that_is_most_plainly_the_clusters() {
    let prod = Workload::default();
    let eks = json!({"cluster_endpoint": prod.server, "cluster_certificate_authority_data": base64(&prod.ca)});
    let uuid = "0b8f6f0e-1111-4222-8333-444455556666";
    for outputs in [
        and(
            &eks,
            json!({"cluster_name": "p", "control_plane_cluster_arn": ARN}),
        ),
        and(&eks, json!({"cluster_name": "p", "eks_id": uuid})),
        and(
            &eks,
            json!({"cluster_name": "ecs-app", "eks_cluster_id": "p"}),
        ),
        json!({"machine_learning_eks": and(&eks, json!({"cluster_name": "p"}))}),
    ] {
        let scene = Scene::with("prod.json", &printed(&outputs));
        scene.sync().await;
        assert_eq!(
            scene.entry("prod")["awsAuthConfig"]["clusterName"],
            "p",
            "{outputs}"
        );
    }
}

#[tokio::test]
async fn a_cluster_that_moves_while_another_is_merged_in_is_known_by_its_ca() {
    let [prod, dev] = [(); 2].map(|()| Workload::default());
    let scene = Scene::with("prod.yaml", &merged("default", &[("default", &prod)]));
    scene.sync().await;
    let moved = Workload {
        server: Workload::default().server,
        ..prod
    };
    scene.put(
        "prod.yaml",
        &merged("dev", &[("default", &moved), ("dev", &dev)]),
    );
    scene.sync().await;
    scene.assert_holds("prod", &moved);
}

#[tokio::test]
async fn two_contexts_that_mention_the_name_are_ambiguous() {
    let [prod, standby] = [(); 2].map(|()| Workload::default());
    let both = merged(
        "k3d-prod-dr",
        &[("k3d-prod", &prod), ("k3d-prod-dr", &standby)],
    );
    assert_eq!(
        Scene::with("prod.yaml", &both).codes().await,
        ["context-ambiguous"]
    );
}

#[tokio::test]
async fn a_launchers_command_line_may_be_one_argument() {
    let line = "aws-vault exec ops -- aws eks get-token --cluster-name main";
    for (command, marker) in [("cmd", "/C"), ("pwsh", "-c")] {
        let user = json!({"exec": {"command": command, "args": [marker, line]}});
        let scene = Scene::with(
            "prod.yaml",
            &with_user(&Workload::default(), user).kubeconfig(),
        );
        scene.sync().await;
        assert_eq!(scene.entry("prod")["awsAuthConfig"]["clusterName"], "main");
    }
}
