//! Kubeconfigs: which context, and which credentials may replace one that works.

use super::*;

#[tokio::test]
async fn a_cluster_that_is_merged_into_a_file_does_not_take_its_name() {
    let [prod, dev] = [(); 2].map(|()| Workload::default());
    for (own, code) in [
        ("prod", "context-passed-over"),
        ("gke_shop_europe-west1_prod", "context-passed-over"),
        ("kind-prod", "kept-as-registered"),
        ("main", "kept-as-registered"),
    ] {
        let scene = Scene::with("prod.yaml", &merged(own, &[(own, &prod)]));
        scene.sync().await;
        let prod = prod.rotated();
        scene.put("prod.yaml", &merged("dev", &[(own, &prod), ("dev", &dev)]));
        assert_eq!(scene.codes().await, [code], "{own}");
        scene.assert_holds("prod", &prod);
    }
    let scene = Scene::with(
        "prod.yaml",
        &merged("dev", &[("kind-prod", &prod), ("dev", &dev)]),
    );
    assert_has(
        &scene.problem().await,
        &["context-ambiguous", "`dev`, `kind-prod`"],
    );
}

#[tokio::test]
async fn the_current_one_of_a_clusters_several_addresses_is_taken() {
    let outside = Workload::default();
    let inside = Workload {
        server: Workload::address(),
        ..outside.clone()
    };
    for [one, other] in [
        ["shop", "shop-node1"],
        ["x--shop-external", "x--shop-internal"],
        ["a", "b"],
    ] {
        let scene = Scene::with(
            "shop.yaml",
            &merged(other, &[(one, &outside), (other, &inside)]),
        );
        assert_eq!(scene.codes().await, [""; 0]);
        scene.assert_holds("shop", &inside);
    }
}

#[tokio::test]
async fn a_credential_that_cannot_work_never_replaces_one_that_does() {
    let workload = Workload::with_certificate();
    let with_key = |key: Value| {
        with_user(
            &workload,
            and(&workload.user, json!({"client-key-data": key})),
        )
        .kubeconfig()
    };
    let own_key = workload.user["client-key-data"].as_str().unwrap();
    let encrypted =
        "-----BEGIN ENCRYPTED PRIVATE KEY-----\nAAAA\n-----END ENCRYPTED PRIVATE KEY-----\n";
    let ca_key = "certificate-authority-data";
    for (kubeconfig, code) in [
        (
            with_key(Workload::with_certificate().user["client-key-data"].clone()),
            "credential-unusable",
        ),
        (with_key(base64(own_key).into()), "kubeconfig-invalid"),
        (with_key(base64(encrypted).into()), "kubeconfig-invalid"),
        (
            workload
                .with_token("ENC[AES256_GCM,data:0,type:str]")
                .kubeconfig(),
            "credential-unusable",
        ),
        (
            workload.with_token("${TOKEN}").kubeconfig(),
            "credential-unusable",
        ),
        (
            workload.with_token("\"quoted\"").kubeconfig(),
            "credential-unusable",
        ),
        (
            workload.kubeconfig().replace(ca_key, "unknown"),
            "ca-dropped",
        ),
        (
            workload
                .kubeconfig()
                .replace(ca_key, "certificateAuthorityData"),
            "ca-dropped",
        ),
    ] {
        let scene = Scene::with("shop.yaml", &workload.kubeconfig());
        scene.sync().await;
        scene.put("shop.yaml", &kubeconfig);
        assert_eq!(scene.codes().await, [code]);
        scene.assert_holds("shop", &workload);
    }
}

#[tokio::test]
async fn a_key_is_checked_against_its_certificate_whatever_its_algorithm() {
    for algorithm in [
        &rcgen::PKCS_RSA_SHA256,
        &rcgen::PKCS_ECDSA_P384_SHA384,
        &rcgen::PKCS_ED25519,
    ] {
        let [own, other] = [(); 2].map(|()| rcgen::KeyPair::generate_for(algorithm).unwrap());
        let certificate = rcgen::CertificateParams::default()
            .self_signed(&own)
            .unwrap();
        for (key, codes) in [(own, &[][..]), (other, &["credential-unusable"])] {
            let user = json!({
                "client-certificate-data": base64(certificate.pem()),
                "client-key-data": base64(key.serialize_pem()),
            });
            let scene = Scene::with(
                "shop.yaml",
                &with_user(&Workload::default(), user).kubeconfig(),
            );
            assert_eq!(scene.codes().await, codes);
        }
    }
}

#[tokio::test]
async fn a_token_that_is_still_in_base64_is_decoded() {
    // The first shows what it is. The second is known only because it is the registered one.
    for token in [service_account_token(), planted()] {
        let workload = Workload::default().with_token(&token);
        let scene = Scene::with("shop.yaml", &workload.kubeconfig());
        scene.sync().await;
        scene.put(
            "shop.yaml",
            &workload
                .with_token(&base64(format!("{token}\n")))
                .kubeconfig(),
        );
        assert_eq!(scene.codes().await, [""; 0]);
        scene.assert_holds("shop", &workload);
    }
    let opaque = Workload::default().with_token(&base64("a-real-token-may-look-like-this"));
    let scene = Scene::with("shop.yaml", &opaque.kubeconfig());
    scene.sync().await;
    scene.assert_holds("shop", &opaque);
}

#[tokio::test]
async fn short_lived_certificates_and_tokens_are_refused_alike() {
    let lasting = Workload::default();
    for short in [
        with_short_certificate(&lasting),
        lasting.with_token(&oke_token()),
        lasting.with_token(&format!("k8s-ack-v2.{}", base64("{}"))),
        lasting.with_token("t1.9euelZq.signature"),
    ] {
        let scene = Scene::with("shop.yaml", &short.kubeconfig());
        assert_has(
            &scene.problem().await,
            &["credential-short-lived", "auth: service-account"],
        );
        scene.add_cluster("shop", &lasting);
        scene.sync().await;
        scene.add_cluster("shop", &short);
        assert_eq!(scene.codes().await, ["credential-short-lived"]);
        scene.assert_holds("shop", &lasting);
    }
}

#[tokio::test]
async fn a_stream_of_passing_tokens_writes_no_versions_of_the_record() {
    let workload = Workload::default();
    let scene = Scene::with("shop.yaml", &workload.with_token(&oke_token()).kubeconfig());
    scene.sync().await;
    scene.add_cluster("shop", &workload.with_token(&oke_token()));
    assert!(!scene.sync().await.has_change());
}

#[tokio::test]
async fn a_token_from_oc_login_is_copied_with_a_notice() {
    let workload = Workload::default().with_token("sha256~session");
    let scene = Scene::with("shop.yaml", &workload.kubeconfig());
    assert_has(
        &scene.problem().await,
        &["credential-may-expire", "24 hours", "auth: service-account"],
    );
    scene.assert_holds("shop", &workload);
}

#[tokio::test]
async fn the_eks_login_is_read_however_it_is_launched() {
    for line in [
        "aws eks --region eu-west-1 get-token --cluster-name main",
        "aws --profile eks eks --output json get-token --cluster-name=main",
        r"C:\Tools\AWS.EXE eks get-token --cluster-name main",
        "aws.cmd eks get-token --cluster-name other --cluster-name main",
        "cmd.exe /C aws eks get-token --cluster-name main",
        "aws-vault exec prod -- aws eks get-token --cluster-name main",
    ] {
        let scene = Scene::with(
            "shop.yaml",
            &with_plugin(&Workload::default(), line).kubeconfig(),
        );
        assert_eq!(scene.codes().await, [""; 0], "{line}");
        assert_eq!(scene.entry("shop")["awsAuthConfig"]["clusterName"], "main");
    }
}

#[tokio::test]
async fn an_alias_is_never_taken_for_an_eks_clusters_name() {
    let workload = Workload::default().with_token(&eks_token());
    let called = |name: &str| Scene::with("shop.yaml", &merged(name, &[(name, &workload)]));
    for (name, expected) in [
        (ARN, "main"),
        ("main.eu-west-1.eksctl.io", "main"),
        ("shop", "shop"),
    ] {
        let scene = called(name);
        assert_eq!(scene.codes().await, [""; 0]);
        assert_eq!(
            scene.entry("shop")["awsAuthConfig"]["clusterName"],
            expected
        );
    }
    for alias in ["kubernetes", "eks_main", "me@work"] {
        let mut scene = called(alias);
        assert_has(
            &scene.problem().await,
            &["eks-name-unknown", "`eksClusterName`"],
        );
        scene.source(json!({"eksClusterName": "acme-{name}"}));
        assert_eq!(scene.codes().await, [""; 0]);
        assert_eq!(
            scene.entry("shop")["awsAuthConfig"]["clusterName"],
            "acme-shop"
        );
    }
}
