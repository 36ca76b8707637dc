//! The fleet page: as a file, served, and in a browser.

mod browser;
mod served;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rollcall_tests::credentials::{Workload, planted};
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, Process, eventually};
use serde_json::json;

/// It would show an image, run a script and end a table's row, if it were taken for markup.
const MARKUP: &str = "\"'></template></td><img src=x onerror=document.title=1>";

/// A cluster whose token ends in this many days.
fn expiring_in(days: i64) -> Workload {
    let end = jiff::Timestamp::now().as_second() + days * 86_400;
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": end}).to_string());
    Workload::default().with_token(&format!("e30.{claims}.{}", planted()))
}

/// After a sync and a test, with something of each kind that the page shows. Only `prod` is a real
/// cluster, and only it has passed its test.
async fn fleet() -> Install {
    let mut install = Install::with_files();
    install.config["history"] = json!({"type": "directory"});
    install.config["targets"] = json!({
        "argocd": {"type": "directory", "path": "out", "format": "argocd", "selector": "env"},
        "login": {
            "type": "pinniped",
            "path": "logins",
            "issuer": "https://127.0.0.1:1/corp",
            "authenticator": "corp",
            "concierge": "token-credential-request",
            "supervisor": true,
            "selector": "env=prod",
        },
    });
    for (name, env, workload) in [
        ("prod", "prod", ApiServer::first().admin),
        ("offline", "prod", Workload::default()),
        ("staging", "staging", expiring_in(20)),
        ("lab", "dev", Workload::with_certificate()),
    ] {
        install.add_manifests(
            name,
            &workload,
            json!({"name": name, "labels": {"env": env}}),
        );
    }
    install.run(&["sync"]).await.expect(0);
    install.run(&["verify", "prod"]).await.expect(0);
    install.run(&["verify", "offline"]).await.expect(1);
    install
}

/// Runs `rollcall ui`, and gives its address.
async fn ui(install: &Install) -> (Process, String) {
    let process = install.spawn(&["ui", "--listen=127.0.0.1:0"]);
    let url = eventually("the page's address", async || {
        let log = process.log();
        let (_, rest) = log.split_once("The fleet is at ")?;
        Some(rest.split_once(' ')?.0.to_owned())
    });
    let url = url.await;
    (process, url)
}
