//! The fleet page with 5,000 clusters in two targets: in `rollcall ui`, and in Chromium.

use std::time::{Duration, Instant};

use rollcall_tests::browser::Browser;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::client;
use rollcall_tests::{Install, Server, eventually};
use serde_json::json;

use crate::row::Row;

const CLUSTERS: usize = 5000;

pub(crate) async fn five_thousand() -> Vec<Row> {
    let mut install = Install::with_files();
    install.env.remove("ROLLCALL_LOG");
    install.config["history"] = json!({"type": "directory"});
    install.config["targets"] = json!({
        "argocd": {"type": "directory", "path": "argocd", "format": "argocd"},
        "kubeconfigs": {"type": "directory", "path": "kubeconfigs"},
    });
    let mut workload = Workload::default();
    for number in 0..CLUSTERS {
        let name = format!("c{number}");
        workload.server = Workload::address();
        let labels = json!({"env": "prod", "team": format!("t{}", number % 40)});
        install.add_manifests(&name, &workload, json!({"name": name, "labels": labels}));
    }
    install.run(&["sync"]).await.expect(0);

    let address = Server::free_address();
    let url = format!("http://{address}/");
    let ui = install.spawn(&["ui", &format!("--listen={address}")]);
    let fetch = async || {
        let start = Instant::now();
        let page = client("").get(&url).send().await.ok()?.bytes().await.ok()?;
        Some((start.elapsed().as_secs_f64(), page.len() as f64))
    };
    let (reading, bytes) = eventually("the page", fetch).await;

    let browser = Browser::start(&install).await;
    let start = Instant::now();
    browser.open(&url).await;
    assert_eq!(browser.texts("#fleet th button").await.len(), 100);
    let loading = start.elapsed();
    let start = Instant::now();
    browser.press("/c4999").await;
    assert_eq!(browser.texts("#fleet th button").await, ["c4999"]);
    let searching: Duration = start.elapsed();
    vec![
        Row::new(
            "the page of 5,000 clusters in two targets: reading, size, peak memory",
            format!(
                "{reading:.1} s, {:.1} MiB, {:.0} MiB",
                bytes / 1_048_576.0,
                ui.peak_memory()
            ),
        ),
        Row::new(
            "that page in Chromium: loading, and typing a search of five letters",
            format!(
                "{:.1} s, {} ms",
                loading.as_secs_f64(),
                searching.as_millis()
            ),
        ),
    ]
}
