//! `-o json`. Each file holds a command and what it printed in its release's install. It may add
//! files, a part of a config, and commands to run before.

use rollcall_tests::Pipeline;

use super::scene::Scene;
use super::{assert_covers, samples};

/// For people to read, or new with each run.
pub(super) const FREE: [&str; 6] = ["message", "remedy", "detail", "id", "sent", "since"];

#[tokio::test]
#[ignore = "needs the stack"]
async fn commands_print_what_they_did() {
    for (release, file) in samples("output") {
        let scene = Scene::read(&file);
        let then = &scene.0;
        let mut install = release.install_with_records();
        let queues = if then["queued"] == true {
            Some(Pipeline::new().await)
        } else {
            None
        };
        if let Some(queues) = &queues {
            queues
                .dead_letters
                .send("local/lab", r#"{"version":1,"source":"local","key":"lab"}"#)
                .await;
            install.config["queue"] = queues.config["queue"].clone();
            install
                .env
                .insert("AWS_ENDPOINT_URL", queues.env["AWS_ENDPOINT_URL"].clone());
        }
        scene.add_to(&mut install);
        for command in scene.list("before") {
            install.run(&Vec::from_iter(command.split(' '))).await;
        }
        let args: Vec<&str> = then["command"].as_str().unwrap().split(' ').collect();
        let now = install.run(&args).await;
        assert_eq!(now.code, then["exit"], "{now:?}");
        let mut printed = now.json();
        // `doctor` may make further checks.
        if let Some(serde_json::Value::Array(findings)) = printed.get_mut("findings") {
            let earlier = then["stdout"]["findings"].as_array().unwrap();
            findings.retain(|now| earlier.iter().any(|then| then["check"] == now["check"]));
        }
        let free = [&FREE[..], &scene.list("free")].concat();
        assert_covers(&printed, &then["stdout"], &free, file.to_str().unwrap());
    }
}
