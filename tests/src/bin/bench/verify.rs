//! Tests of 1,000 clusters, a tenth of which hang. The real API server answers for the others.

use std::time::Instant;

use rollcall_tests::Install;
use rollcall_tests::Server;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Call;
use rollcall_tests::stack::ApiServer;
use serde_json::json;

use crate::row::Row;

const CLUSTERS: usize = 1000;
const HUNG: usize = CLUSTERS / 10;

/// Each cluster has a path of its own at one gateway, which leaves the hung ones' calls unanswered.
async fn gateway(api: &ApiServer) -> Server {
    let client = rollcall_tests::proxy::client(&api.admin.ca);
    let upstream = api.admin.server.clone();
    let pass = move |call: Call| async move {
        let (cluster, path) = call.path[1..].split_once('/').unwrap();
        if cluster.starts_with("hung") {
            std::future::pending::<()>().await;
        }
        let request = (client.post(format!("{upstream}/{path}")))
            .header("authorization", call.header("authorization"))
            .header("content-type", "application/json");
        let reply = request.body(call.body.clone()).send().await.unwrap();
        (reply.status(), reply.bytes().await.unwrap())
    };
    Server::tls(axum::Router::new().fallback(pass)).await
}

pub(crate) async fn thousand() -> Vec<Row> {
    let api = ApiServer::first();
    let gateway = gateway(&api).await;
    let mut install = Install::with_files();
    install.env.insert("ROLLCALL_LOG", "info".into());
    let _argocd = install.aim_at(&["argocd"]).await;
    for number in 0..CLUSTERS {
        let kind = if number % 10 == 0 { "hung" } else { "up" };
        let cluster = Workload {
            server: format!("{}/{kind}-{number}", gateway.url),
            ca: gateway.ca.clone(),
            ..api.admin.clone()
        };
        install.add_cluster(&format!("c{number}"), &cluster);
    }
    install.run(&["sync"]).await.expect(0);
    install.config["verify"] = json!({});

    let mut rows = Vec::new();
    for (figure, command, exit) in [
        (
            "`verify` of 1,000 clusters, 100 of them hung, storing every result",
            "verify",
            1,
        ),
        ("the same with nothing new to store", "verify", 1),
        ("a `sync` that tests them all", "sync", 0),
    ] {
        let start = Instant::now();
        let result = install.run(&[command, "-o", "json"]).await.expect(exit);
        let time = start.elapsed();
        if command == "verify" {
            let count = |state| result.stdout.matches(&format!("\"{state}\"")).count();
            assert_eq!(
                (count("works"), count("unreachable")),
                (CLUSTERS - HUNG, HUNG)
            );
        }
        rows.push(Row::new(figure, format!("{time:.1?}")));
    }
    let doctor = install.run(&["doctor"]).await.expect(1).stdout;
    assert!(doctor.contains("100 of 1000 failed"), "{doctor}");
    rows
}
