//! `tlsServerName` and `insecure`, for a service whose certificate is for localhost, as Karpor's is.

use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Proxy;
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::kkp::Kkp;
use rollcall_tests::targets::Platform;
use serde_json::json;

use crate::reasons;

/// Reaches the service at `at` in the config under each setting that should work, and no other.
async fn check_settings(install: &mut Install, at: &str, proxy: &Proxy) {
    let front = proxy.under_name("localhost").await;
    let ca = install.secret(&front.ca);
    let other_ca = install.secret(&Workload::default().ca);
    for (ca, name, insecure, is_reached) in [
        (Some(&ca), None, false, false),
        (Some(&ca), Some("other.invalid"), false, false),
        (Some(&other_ca), Some("localhost"), false, false),
        (None, Some("localhost"), false, false),
        (Some(&ca), Some("localhost"), false, true),
        (None, None, true, true),
    ] {
        let settings =
            json!({"url": front.url, "ca": ca, "tlsServerName": name, "insecure": insecure});
        install.set(at, settings.clone());
        proxy.take();
        let found = reasons(&install.sync().await);
        assert_eq!(found.is_empty(), is_reached, "{at} {settings} {found:?}");
        assert_eq!(proxy.calls().is_empty(), !is_reached, "{at} {settings}");
    }
    for (settings, key) in [
        (json!({"ca": ca}), "insecure"),
        (
            json!({"insecure": false, "tlsServerName": "localhost:7443"}),
            "tlsServerName",
        ),
    ] {
        install.set(at, settings);
        let finished = install.run(&["validate"]).await.expect(2);
        assert!(finished.stderr.contains(key), "{}", finished.stderr);
    }
}

async fn check_target(kind: &str) {
    let mut install = Install::with_files();
    let platform = install.aim_at(&[kind]).await.remove(0);
    install.add_cluster("prod", &Workload::default());
    let at = format!("/targets/{kind}");
    check_settings(&mut install, &at, &platform.proxy().unwrap()).await;
    assert_eq!(platform.held().await.len(), 1, "{kind}");
}

#[tokio::test]
async fn each_rest_target_checks_the_certificate_as_it_is_told() {
    futures::future::join_all(["karpor", "kkp", "argocd_api", "http"].map(check_target)).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn karpors_kubernetes_api_checks_the_certificate_as_it_is_told() {
    check_target("karpor_kubernetes").await;
}

#[tokio::test]
async fn each_source_checks_the_certificate_as_it_is_told() {
    let terraform_cloud = async {
        let mut case = crate::terraform_cloud::Case::new().await;
        check_settings(&mut case.install, "/sources/tfc", &case.cloud.proxy).await;
    };
    let kkp = async {
        let mut install = Install::default();
        let kkp = StandIn::<Kkp>::start().await;
        install.config["sources"]["kkp"] = Platform::config(&kkp, &install);
        install.config["targets"]["out"] = json!({"type": "directory", "path": "out"});
        check_settings(&mut install, "/sources/kkp", &kkp.proxy).await;
    };
    tokio::join!(terraform_cloud, kkp);
}

#[tokio::test]
async fn a_refused_certificate_comes_with_the_settings_that_help() {
    let mut install = Install::with_files();
    let karpor = install.aim_at(&["karpor"]).await.remove(0);
    let front = karpor.proxy().unwrap().under_name("localhost").await;
    let settings = json!({"url": front.url, "ca": install.secret(&front.ca)});
    install.set("/targets/karpor", settings);
    let report = install.sync().await;
    assert!(
        report.problems[0]
            .problem
            .remedy()
            .contains("tlsServerName")
    );
}
