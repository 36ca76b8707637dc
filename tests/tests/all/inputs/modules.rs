//! The outputs of public cluster modules. The names and shapes are theirs, and the values are made up.

use rollcall_core::kubeconfig::decode_base64;
use rollcall_tests::credentials::Authority;
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::terraform_cloud::TerraformCloud;

use super::*;

/// What a module's cluster is to be registered with.
#[derive(Clone, Copy, Debug)]
pub(super) enum Login {
    Certificate,
    Token,
    Eks,
    Gke,
}

pub(super) struct Samples {
    pub with_certificate: Workload,
    pub with_token: Workload,
    pub modules: Vec<(&'static str, Login, Value)>,
}

pub(super) fn samples() -> Samples {
    let admin = Workload::with_certificate();
    let robot = admin.with_token(&planted());
    let (url, ca) = (&admin.server, &admin.ca);
    let (bare, ca64) = (url.trim_start_matches("https://"), base64(ca));
    let [cert64, key64] =
        ["client-certificate-data", "client-key-data"].map(|it| admin.user[it].as_str().unwrap());
    let [cert, key] =
        [cert64, key64].map(|it| String::from_utf8(decode_base64(it).unwrap()).unwrap());
    let (yaml, token) = (admin.kubeconfig(), robot.token());
    let pem_parts = json!({"host": url, "cluster_ca_certificate": ca, "client_certificate": cert, "client_key": key});
    let base64_parts = json!({"host": url, "cluster_ca_certificate": ca64, "client_certificate": cert64, "client_key": key64});
    let elsewhere = Workload::address();
    let at_private_address = Workload {
        server: elsewhere.clone(),
        ..admin.clone()
    };
    let other_authority = Authority::default();
    let (other_cert, other_key) = other_authority.issue();
    let (other_ca, other_cert, other_key) = (
        other_authority.pem(),
        other_cert.pem(),
        other_key.serialize_pem(),
    );
    let entra = with_plugin(
        &admin,
        "kubelogin get-token --server-id 6dae42f8-4368-4678-94ff-3960e28e3630",
    );
    let kubelet = admin.with_token("abcdef.0123456789abcdef");
    let oci = with_plugin(&admin, "oci ce cluster generate-token").kubeconfig();
    let eks = json!({
        "cluster_endpoint": url, "cluster_certificate_authority_data": ca64, "cluster_arn": ARN,
        "cluster_name": "main", "cluster_id": "", "cluster_oidc_issuer_url": elsewhere,
        "cluster_iam_role_name": "role", "cluster_iam_role_arn": "arn:aws:iam::111122223333:role/role",
        "cluster_tls_certificate_sha1_fingerprint": "9e99a48a",
        "cluster_addons": {"coredns": {"cluster_name": "main", "id": "main:coredns", "arn": "arn:aws:eks:eu-west-1:111122223333:addon/main/coredns/1"}},
    });
    let modules = vec![
        ("terraform-aws-modules/eks", Login::Eks, eks.clone()),
        (
            "terraform-aws-modules/eks, whole",
            Login::Eks,
            json!({"eks": eks}),
        ),
        (
            "terraform-aws-modules/eks, with a token",
            Login::Token,
            and(&eks, json!({"token": token})),
        ),
        (
            "terraform-aws-modules/eks 17",
            Login::Eks,
            json!({
                "cluster_endpoint": url, "cluster_certificate_authority_data": ca64, "cluster_id": "main",
                "kubeconfig_filename": "./kubeconfig_main", "workers_user_data": [format!("bootstrap.sh {url} {ca64}")],
            }),
        ),
        (
            "aws_eks_cluster",
            Login::Eks,
            json!({"cluster": {
                "endpoint": url, "certificate_authority": [{"data": ca64}], "arn": ARN, "name": "main", "id": "main",
                "identity": [{"oidc": [{"issuer": elsewhere}]}],
            }}),
        ),
        (
            "cloudposse/eks-cluster",
            Login::Eks,
            json!({
                "eks_cluster_endpoint": url, "eks_cluster_certificate_authority_data": ca64, "eks_cluster_arn": ARN,
                "eks_cluster_id": "main", "eks_cluster_identity_oidc_issuer": elsewhere, "security_group_name": "sg",
            }),
        ),
        (
            "aws-ia/eks-blueprints",
            Login::Eks,
            json!({
                "eks_cluster_endpoint": url, "eks_cluster_certificate_authority_data": ca64, "eks_cluster_id": "main",
                "eks_oidc_issuer_url": "127.0.0.9/id/1", "configure_kubectl": "aws eks update-kubeconfig --name main",
            }),
        ),
        (
            "terraform-google-modules/kubernetes-engine",
            Login::Gke,
            json!({
                "endpoint": bare, "endpoint_dns": "gke-0.europe-west1.gke.goog", "ca_certificate": ca64, "name": "main",
                "cluster_id": GKE_ID, "master_version": "1.31.1-gke.100", "service_account": "nodes@example.com",
                "host": "127.0.1.9",
            }),
        ),
        (
            "terraform-google-modules/kubernetes-engine//auth",
            Login::Gke,
            json!({
                "host": url, "cluster_ca_certificate": ca, "token": "ya29.passing",
                "kubeconfig_raw": admin.with_token("ya29.passing").kubeconfig(),
            }),
        ),
        (
            "cloud-foundation-fabric/gke-cluster-standard",
            Login::Gke,
            json!({
                "endpoint": bare, "ca_certificate": ca64, "client_certificate": "", "client_key": "", "id": GKE_ID,
                "cluster": {"endpoint": bare, "master_auth": [{"cluster_ca_certificate": ca64, "client_key": ""}]},
            }),
        ),
        (
            "Azure/aks",
            Login::Certificate,
            json!({
                "host": url, "cluster_ca_certificate": ca64, "client_certificate": "", "client_key": "", "password": planted(),
                "kube_config_raw": entra.kubeconfig(), "kube_admin_config_raw": yaml, "cluster_portal_fqdn": "127.0.0.9",
                "generated_cluster_private_ssh_key": other_key, "oidc_issuer_url": elsewhere,
                "aks_id": "/subscriptions/1/resourceGroups/g/providers/Microsoft.ContainerService/managedClusters/main",
            }),
        ),
        (
            "Azure/avm-res-containerservice-managedcluster",
            Login::Certificate,
            json!({
                "kube_config": base64(entra.kubeconfig()), "kube_admin_config": base64(&yaml), "host": url,
                "cluster_ca_certificate": base64(&ca64),
            }),
        ),
        (
            "claranet/aks",
            Login::Certificate,
            json!({"aks_kube_config": [base64_parts], "aks_name": "main"}),
        ),
        (
            "poseidon/typhoon",
            Login::Certificate,
            json!({
                "kubeconfig": kubelet.kubeconfig(), "kubeconfig-admin": yaml, "ingress_dns_name": "127.0.0.9",
                "assets_dist": {"tls/etcd/ca.crt": other_ca, "tls/k8s/ca.crt": ca, "auth/kubelet.conf": kubelet.kubeconfig()},
            }),
        ),
        (
            "kube-hetzner",
            Login::Certificate,
            json!({
                "kubeconfig_data": pem_parts, "k3s_endpoint": elsewhere, "k3s_token": planted(), "cluster_name": "main",
            }),
        ),
        (
            "hcloud-talos",
            Login::Certificate,
            json!({
                "kubeconfig": yaml, "kubeconfig_data": and(&pem_parts, json!({"host": elsewhere})),
                "talos_machine_configurations_control_plane": {"one": {"cluster_endpoint": elsewhere, "ca": other_ca}},
            }),
        ),
        (
            "hcloud-k8s/kubernetes",
            Login::Certificate,
            json!({
                "kubeconfig_data": {"name": "main", "server": url, "ca": ca, "cert": cert, "key": key},
                "talosconfig_data": {"name": "main", "endpoints": ["127.0.0.9"], "ca": other_ca, "cert": other_cert, "key": other_key},
            }),
        ),
        (
            "oracle-terraform-modules/oke, with a token",
            Login::Token,
            json!({
                "cluster_kubeconfig": document::first(oci.as_bytes()).unwrap(), "cluster_ca_cert": ca64, "token": token,
                "cluster_endpoints": {"kubernetes": "", "public_endpoint": bare, "private_endpoint": "127.0.0.9:6443"},
            }),
        ),
        (
            "xunleii/k3s",
            Login::Certificate,
            json!({
                "kubernetes": {"api_endpoint": url, "cluster_ca_certificate": ca, "client_certificate": cert, "client_key": key},
                "kubernetes_cluster_secret": planted(),
            }),
        ),
        (
            "rke_cluster",
            Login::Certificate,
            json!({
                "api_server_url": url, "ca_crt": ca, "client_cert": cert, "client_key": key, "kube_config_yaml": yaml,
                "internal_kube_config_yaml": at_private_address.kubeconfig(),
            }),
        ),
        (
            "terraform-do-modules/kubernetes",
            Login::Token,
            json!({"local_file": robot.kubeconfig(), "endpoint": [url]}),
        ),
        (
            "scaleway_k8s_cluster",
            Login::Token,
            json!({
                "kubeconfig": [{"host": url, "cluster_ca_certificate": ca64, "token": token}], "apiserver_url": url,
            }),
        ),
        (
            "linode_lke_cluster",
            Login::Token,
            json!({
                "kubeconfig": base64(robot.kubeconfig()), "api_endpoints": [url, elsewhere], "dashboard_url": elsewhere,
            }),
        ),
        (
            "terraform-yc-modules/kubernetes, with a token",
            Login::Token,
            json!({
                "external_v4_endpoint": url, "internal_v4_endpoint": elsewhere, "internal_v4_address": "127.0.0.9",
                "cluster_ca_certificate": ca, "service_account_token": token,
            }),
        ),
        (
            "alicloud_cs_cluster_credential",
            Login::Certificate,
            json!({
                "api_server": url, "certificate_authority": {"cluster_cert": ca64, "client_cert": cert64, "client_key": key64},
            }),
        ),
        (
            "kind_cluster",
            Login::Certificate,
            json!({
                "endpoint": url, "cluster_ca_certificate": ca, "client_certificate": cert, "client_key": key,
                "kubeconfig_path": "./kind-config",
            }),
        ),
        (
            "ovh_cloud_project_kube",
            Login::Certificate,
            json!({
                "my_cluster_host": url, "my_cluster_cluster_ca_certificate": ca64,
                "my_cluster_client_certificate": cert64, "my_cluster_client_key": key64,
            }),
        ),
        (
            "a jsonencoded object",
            Login::Token,
            json!({
                "access": json!({"apiServer": url, "clusterCA": ca64, "bearerToken": token}).to_string(),
            }),
        ),
    ];
    Samples {
        with_certificate: admin,
        with_token: robot,
        modules,
    }
}

#[tokio::test]
async fn each_module_gives_its_cluster_from_a_file_and_from_terraform_cloud() {
    let samples = samples();
    let cloud = StandIn::<TerraformCloud>::start().await;
    let id = cloud.state().add("shop");
    for (module, login, outputs) in &samples.modules {
        println!("{module}");
        let from_file = Scene::with("shop.json", &printed(outputs));
        let mut from_api = Scene::new();
        cloud.attach(&mut from_api);
        cloud.state().apply(&id, outputs.clone());
        assert_eq!(
            from_file.codes().await,
            [""; 0],
            "{}",
            from_file.problem().await
        );
        assert_eq!(from_api.codes().await, [""; 0]);

        let entry = from_file.entry("shop");
        assert_eq!(entry, from_api.entry("shop"));
        let no_user = with_user(&samples.with_token, json!({}));
        let workload = match login {
            Login::Certificate => &samples.with_certificate,
            Login::Token => &samples.with_token,
            Login::Eks | Login::Gke => &no_user,
        };
        from_file.assert_holds("shop", workload);
        assert_eq!(
            entry["awsAuthConfig"]["clusterName"] == "main",
            matches!(login, Login::Eks)
        );
        assert_eq!(
            entry["execProviderConfig"]["args"][0] == "gcp",
            matches!(login, Login::Gke)
        );
    }
}

#[tokio::test]
async fn an_eks_cluster_gets_the_name_that_its_tokens_are_signed_for_or_is_refused() {
    let workload = Workload::default();
    let uuid = "0b1c2d3e-1111-4222-8333-444455556666";
    let parts = json!({"cluster_endpoint": workload.server, "cluster_certificate_authority_data": workload.ca});
    let with_token = workload.with_token(&eks_token());
    for (outputs, name) in [
        (
            and(
                &parts,
                json!({"cluster_arn": ARN, "cluster_name": "main", "cluster_id": uuid}),
            ),
            uuid,
        ),
        (
            and(&parts, json!({"cluster_arn": ARN, "token": eks_token()})),
            "main",
        ),
        (
            and(
                &parts,
                json!({"cluster_arn": ARN, "cluster_name": "an-alias"}),
            ),
            "main",
        ),
        (
            json!({"kubeconfig": with_token.kubeconfig(), "cluster_arn": ARN}),
            "main",
        ),
    ] {
        let scene = Scene::with("shop.json", &printed(&outputs));
        assert_eq!(scene.codes().await, [""; 0]);
        assert_eq!(scene.entry("shop")["awsAuthConfig"]["clusterName"], name);
    }
    let credentials = json!({"host": workload.server, "cluster_ca_certificate": workload.ca, "token": eks_token()});
    for outputs in [json!({"kubernetes_credentials": credentials}), parts] {
        let scene = Scene::with("shop.json", &printed(&outputs));
        assert_eq!(scene.codes().await, ["eks-name-unknown"]);
    }
}

#[tokio::test]
async fn a_gke_dns_endpoint_is_registered_without_the_clusters_ca() {
    let outputs = json!({"endpoint": "gke-0.europe-west1.gke.goog", "ca_certificate": Authority::default().pem()});
    let scene = Scene::with("shop.json", &printed(&outputs));
    assert_eq!(scene.codes().await, [""; 0]);
    let entry = scene.entry("shop");
    assert_eq!(entry["server"], "https://gke-0.europe-west1.gke.goog");
    assert_eq!(entry["tlsClientConfig"]["caData"], Value::Null);
}

#[tokio::test]
async fn what_may_be_several_clusters_or_another_machine_is_refused_by_name() {
    let [blue, green] = [(); 2].map(|()| Workload::default());
    // A gateway's clusters have one CA.
    let green = Workload {
        ca: blue.ca.clone(),
        ..green
    };
    let parts = |it: &Workload| json!({"host": it.server, "cluster_ca_certificate": it.ca, "token": it.token()});
    for (outputs, named) in [
        (
            json!({"all": [{"kubeconfig": blue.kubeconfig()}, {"kubeconfig": green.kubeconfig()}]}),
            "rollcall_clusters",
        ),
        (
            json!({"eks": parts(&blue), "gke": parts(&green)}),
            "`eks.host`, `gke.host`",
        ),
        (
            json!({
                "cluster_endpoints": {"blue": blue.server, "green": green.server},
                "cluster_cas": {"blue": blue.ca, "green": green.ca},
            }),
            "`cluster_endpoints.blue`, `cluster_endpoints.green`",
        ),
        (
            and(&parts(&blue), json!({"endpoint": green.server})),
            "`endpoint` and `host`",
        ),
        (
            json!({"url": green.server, "primary_host": blue.server, "cluster_ca_certificate": blue.ca, "token": blue.token()}),
            "`url` and `primary_host`",
        ),
    ] {
        let scene = Scene::with("shop.json", &printed(&outputs));
        assert_has(&scene.problem().await, &["outputs-ambiguous", named]);
        assert_eq!(scene.names(), [""; 0]);
    }
}

#[tokio::test]
async fn outputs_that_still_show_a_trace_of_the_cluster_remove_nothing() {
    let workload = Workload::default();
    let credentials = json!({"cluster_ca_certificate": workload.ca, "token": workload.token()});
    let first = and(&credentials, json!({"host": workload.server}));
    for (later, codes) in [
        (
            and(&credentials, json!({"cluster_host": workload.server})),
            &[][..],
        ),
        (
            and(&credentials, json!({"primary": 1})),
            &["outputs-invalid"],
        ),
        (
            json!({"cluster_endpoint": workload.server, "token": workload.token()}),
            &["outputs-invalid"],
        ),
        (json!({"trust": workload.ca}), &["outputs-invalid"]),
        (json!({"cluster_arn": ARN}), &["outputs-incomplete"]),
        (
            json!({"kubeconfig": "ENC[AES256_GCM,data:0]"}),
            &["outputs-invalid"],
        ),
    ] {
        let scene = Scene::with("shop.json", &printed(&first));
        scene.sync().await;
        scene.put("shop.json", &printed(&later));
        for _ in 0..2 {
            assert_eq!(scene.codes().await, codes, "{later}");
        }
        scene.assert_holds("shop", &workload);
    }
}

#[tokio::test]
async fn a_bad_key_in_rollcall_clusters_costs_only_that_key() {
    let [blue, green] = [(); 2].map(|()| Workload::default());
    let declare = |key: &str| {
        printed(&json!({"rollcall_clusters": {"blue": blue.kubeconfig(), key: green.kubeconfig()}}))
    };
    let scene = Scene::with("shop.json", &declare("eu/green"));
    assert_has(
        &scene.problem().await,
        &["`eu/green` in `rollcall_clusters`"],
    );
    assert_eq!(scene.names(), ["blue"]);

    scene.put("shop.json", &declare("green"));
    scene.sync().await;
    scene.put("shop.json", &declare("eu/green"));
    scene.sync().await;
    scene.sync().await;
    assert_eq!(scene.names(), ["blue", "green"]);
}
