//! Whom the page answers, and what a reload costs.

use futures::future::join_all;
use rollcall_tests::capi::Management;
use rollcall_tests::credentials::{Workload, assert_no_leak};
use rollcall_tests::proxy::client;
use rollcall_tests::{Install, Server, eventually};
use serde_json::json;

use super::ui;

async fn get(url: &str, host: Option<&str>) -> Option<(u16, String)> {
    let mut request = client("").get(url);
    if let Some(host) = host {
        request = request.header("host", host);
    }
    let reply = request.send().await.ok()?;
    let (status, text) = (reply.status().as_u16(), reply.text().await.unwrap());
    assert_no_leak("the page", &text);
    Some((status, text))
}

fn one_cluster() -> Install {
    let mut install = Install::with_files();
    install.config["targets"]["out"] = json!({"type": "directory", "path": "out"});
    install.add_cluster("only-cluster", &Workload::default());
    install
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn ui_answers_only_on_loopback_under_its_own_name_and_changes_nothing() {
    let install = one_cluster();
    // Nothing can bind this address, so the test opens no port even if the check is gone.
    let refusal = install
        .run(&["ui", "--listen=192.0.2.1:8082"])
        .await
        .expect(2);
    assert!(refusal.stderr.contains("only on loopback"), "{refusal:?}");

    let (process, url) = ui(&install).await;
    for host in ["localhost:9", "LOCALHOST", "127.0.0.1", "[::1]:80"] {
        let (status, page) = get(&url, Some(host)).await.unwrap();
        assert!(status == 200 && page.contains("only-cluster"), "{host}");
    }
    for host in [
        "example.com",
        "localhost.example.com",
        "127.0.0.1.example.com",
        "",
    ] {
        for path in ["", "previous"] {
            let (status, page) = get(&format!("{url}{path}"), Some(host)).await.unwrap();
            assert!(status == 403 && !page.contains("only-cluster"), "{host}");
        }
    }
    assert_eq!(client("").post(&url).send().await.unwrap().status(), 405);
    assert!(!install.path("out").exists() && !install.path(".rollcall").exists());
    assert_eq!(process.terminate().await, Some(0));
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn serve_keeps_the_page_apart_from_its_other_port() {
    let install = one_cluster();
    let (own, page) = (Server::free_address(), Server::free_address());
    let process = install.spawn(&[
        "serve",
        &format!("--listen={own}"),
        &format!("--ui-listen={page}"),
        "--ui-host=Fleet.example.com",
    ]);
    let status = async |url: String, host| {
        let reply = eventually("an answer", async || get(&url, host).await);
        reply.await.0
    };
    assert_eq!(
        status(format!("http://{page}/"), Some("fleet.example.com")).await,
        200
    );
    assert_eq!(
        status(format!("http://{page}/"), Some("other.example.com")).await,
        403
    );
    assert_eq!(status(format!("http://{page}/metrics"), None).await, 404);
    assert_eq!(status(format!("http://{own}/"), None).await, 404);
    // The reading for the page does not pass for a sweep.
    rollcall_tests::until("a sweep", async || process.log().contains("swept")).await;
    assert_eq!(process.log().matches("swept").count(), 1);
    assert_eq!(process.terminate().await, Some(0));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn many_reloads_ask_the_source_no_more_than_one_status_does() {
    let management = Management::v1beta2().await;
    management
        .create("prod", &Workload::default(), json!({}))
        .await;
    let (proxy, login) = management.api.proxied().await;
    let mut install = Install::default();
    install.config["sources"]["mgmt"] = json!({
        "type": "capi",
        "kubeconfig": install.secret(&login.kubeconfig()),
        "namespaces": [management.namespace],
        "allowLoopback": true,
    });
    install.run(&["status"]).await.expect(0);
    let calls_of_status = proxy.take().len();

    let (_process, url) = ui(&install).await;
    assert_eq!(proxy.calls().len(), 0);
    for _ in 0..2 {
        let pages = join_all((0..20).map(|_| get(&url, None))).await;
        assert!(
            pages
                .iter()
                .all(|it| it.as_ref().unwrap().1.contains("/prod"))
        );
    }
    assert_eq!(proxy.take().len(), calls_of_status);
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn a_source_that_cannot_be_read_is_not_shown_as_an_empty_fleet() {
    let install = one_cluster();
    install.run(&["sync"]).await.expect(0);
    let page = install
        .run(&["status", "-o", "html"])
        .await
        .expect(0)
        .stdout;
    assert!(!page.contains("Clusters may be missing"));
    std::fs::remove_dir_all(install.path("clusters")).unwrap();
    let page = install
        .run(&["status", "-o", "html"])
        .await
        .expect(1)
        .stdout;
    assert!(page.contains("Clusters may be missing") && page.contains("is no folder"));
    assert!(!page.contains("class=\"state good\""));

    let refusal = install.run(&["sync", "-o", "html"]).await.expect(2).stderr;
    assert!(refusal.contains("only `rollcall status` has -o html"));
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn nothing_is_called_all_well_that_could_not_be_seen() {
    let mut install = one_cluster();
    install.run(&["sync"]).await.expect(0);
    let page = async |install: &Install| install.run(&["status", "-o", "html"]).await.stdout;
    assert!(
        page(&install)
            .await
            .contains("Nothing waits for your decision")
    );

    install.config["targets"]["out"]["selector"] = "env=prd".into();
    assert!(page(&install).await.contains("<b>deselected</b> in out"));

    std::fs::remove_dir_all(install.path("out")).unwrap();
    install.write("out", "no folder");
    let blind = page(&install).await;
    assert!(!blind.contains("Nothing waits for your decision"));
    assert!(blind.contains("<b>0+</b> held"));
}
