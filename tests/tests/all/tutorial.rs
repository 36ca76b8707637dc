//! Runs the commands of docs/first-cluster.md, and compares what they print.

use rollcall_clients::kubernetes::Resource;
use rollcall_tests::credentials::{Workload, base64};
use rollcall_tests::proxy::client;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Finished, Install, Server, binary, eventually, repository};
use serde_json::{Value, json};

/// Each command of the page's `console` blocks, with the lines below it.
fn steps(page: &str) -> Vec<(&str, Vec<&str>)> {
    let blocks = page.split("```console\n").skip(1);
    let lines = blocks.flat_map(|block| block.split("```").next().unwrap().lines());
    let mut steps: Vec<(&str, Vec<&str>)> = Vec::new();
    for line in lines {
        match line.strip_prefix("$ ") {
            Some(command) => steps.push((command, Vec::new())),
            None => steps.last_mut().unwrap().1.push(line),
        }
    }
    steps
}

/// In the page, `…` stands for any text. The widths of columns do not count.
fn fits(printed: &str, shown: &str) -> bool {
    let squeeze = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let (printed, shown) = (squeeze(printed), squeeze(shown));
    let mut parts = shown.split('…');
    let start = printed.strip_prefix(parts.next().unwrap());
    let rest = parts.fold(start, |rest, part| Some(rest?.split_once(part)?.1));
    rest.is_some_and(|rest| rest.is_empty() || shown.ends_with('…'))
}

fn kubeconfig(contexts: [(&str, &Workload); 2]) -> Value {
    let each = |key: &str, body: &dyn Fn(&str, &Workload) -> Value| {
        contexts.map(|(name, it)| json!({"name": name, key: body(name, it)}))
    };
    json!({
        "clusters": each("cluster", &|_, it| json!({"server": it.server, "certificate-authority-data": base64(&it.ca)})),
        "users": each("user", &|_, it| it.user.clone()),
        "contexts": each("context", &|name, _| json!({"cluster": name, "user": name})),
    })
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn the_tutorial_does_what_it_says() {
    let user = Install::default();
    let (hub, _server) = ApiServer::private(&user).await;
    let applications = Resource::new("argoproj.io/v1alpha1", "Application", "applications");
    hub.serve(
        applications,
        "Namespaced",
        Some("crds/argoproj.io_applications.yaml"),
    )
    .await;
    hub.ensure(Resource::NAMESPACE, None, "argocd", json!({}))
        .await;
    hub.ensure(Resource::CONFIG_MAP, Some("argocd"), "argocd-cm", json!({}))
        .await;
    let contexts = kubeconfig([("hub", &hub.admin), ("shop", &ApiServer::second().admin)]);
    let contexts = user.write("kubeconfig", &contexts.to_string());

    let page = std::fs::read_to_string(repository().join("docs/first-cluster.md")).unwrap();
    let steps = steps(&page);
    assert!(steps.len() > 8);
    let mut script = String::from("exec 2>&1; rollcall() { \"$0\" \"$@\"; }\n");
    for (command, _) in &steps {
        script += &format!("{command}\necho '<end>'\n");
        if command.starts_with("rollcall init") {
            // The page says to do this for a cluster on the reader's own machine.
            script += "sed -i 's/^    path: .*/&\\n    allowLoopback: true/' rollcall.yaml\n";
        }
    }
    let mut shell = user.command("bash", &["-c", &script]);
    shell
        .arg(binary("rollcall"))
        .env("KUBECONFIG", &contexts)
        .env("HOME", user.path(""));
    shell
        .env_remove("ROLLCALL_CONFIG")
        .env_remove("ROLLCALL_LOG");
    let printed = Finished::run(shell).await.stdout;
    assert_eq!(printed.matches("<end>").count(), steps.len(), "{printed}");
    for ((command, shown), printed) in steps.iter().zip(printed.split("<end>")) {
        assert!(fits(printed, &shown.join("\n")), "$ {command}\n{printed}");
    }
    assert_eq!(hub.list(Resource::SECRET, Some("argocd")).await.len(), 0);

    // The one command that does not end. The test takes a free port in place of the usual one.
    assert!(page.contains("```sh\nrollcall ui\n```"));
    let address = Server::free_address();
    let listen = format!("--listen={address}");
    let mut command = user.command(
        binary("rollcall"),
        &["ui", "-c", "fleet/rollcall.yaml", &listen],
    );
    command.env("KUBECONFIG", contexts);
    let _ui = rollcall_tests::Process::start(command, &user.log_path("ui"));
    let get = async || {
        client("")
            .get(format!("http://{address}/"))
            .send()
            .await
            .ok()
    };
    let fleet = eventually("the page", get).await.text().await.unwrap();
    assert!(fleet.contains("<b>shop</b>: remove in argocd"), "{fleet}");
}
