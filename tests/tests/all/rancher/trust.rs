//! Whose certificate Rancher's public address may have. The programs run with the system's roots
//! replaced, so that the stand-in's CA can play a public one.

use rollcall_core::{Allowances, kubeconfig};
use rollcall_tests::Install;
use rollcall_tests::credentials::Authority;
use rollcall_tests::proxy::Fault;
use rollcall_tests::standins::rancher::Rancher;
use rollcall_tests::targets::Platform;
use serde_json::json;

use super::{start, start_as_source};

/// Either `cacerts` or the system's roots have the CA of the public address. The other has another.
async fn set_up(install: &mut Install, rancher: &Rancher, mode: &str, is_public: bool) {
    let (real, other) = (
        &rancher.imports.proxy.server.ca,
        &Authority::default().pem(),
    );
    let (roots, cacerts) = if is_public {
        (real, other)
    } else {
        (other, real)
    };
    let file = install.write("roots.pem", roots).display().to_string();
    install.env.insert("SSL_CERT_FILE", file);
    install.env.insert("SSL_CERT_DIR", String::new());
    rancher.set_setting("cacerts", cacerts).await;
    rancher.set_setting("agent-tls-mode", mode).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_manifest_is_fetched_under_what_the_agent_will_trust() {
    for (mode, is_public, is_trusted) in [
        ("system-store", false, true),
        ("system-store", true, true),
        ("strict", true, false),
    ] {
        let (mut install, rancher) = start(true).await;
        set_up(&mut install, &rancher, mode, is_public).await;
        install.add_cluster("prod", &rancher.workload());
        install.run(&["sync"]).await;
        let has_agent = rancher.clusters[0].agent_token().is_some();
        assert_eq!(has_agent, is_trusted, "{mode}, public: {is_public}");
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn cacerts_is_pinned_unless_a_public_certificate_stands_in_front() {
    let (mut install, rancher, _) = start_as_source(1).await;
    install.config["targets"]["out"] = json!({"type": "directory", "path": "out"});
    let is_pinned_after_sync = async |install: &Install| {
        install.run(&["sync"]).await;
        let text = install.read("out/shop.yaml").unwrap();
        let access = kubeconfig::read(text.as_bytes(), Allowances::ALL).unwrap();
        access.endpoint.ca.is_some()
    };
    let front = &rancher.imports.proxy;

    set_up(&mut install, &rancher, "system-store", true).await;
    front.fail(usize::MAX, |_| true, Fault::LoseReply);
    assert!(is_pinned_after_sync(&install).await, "it cannot be told");
    front.heal();
    assert!(!is_pinned_after_sync(&install).await);
    front.fail(usize::MAX, |_| true, Fault::LoseReply);
    assert!(
        !is_pinned_after_sync(&install).await,
        "an outage changes nothing"
    );
    front.heal();

    set_up(&mut install, &rancher, "system-store", false).await;
    assert!(is_pinned_after_sync(&install).await);
    set_up(&mut install, &rancher, "strict", true).await;
    assert!(is_pinned_after_sync(&install).await);
}
