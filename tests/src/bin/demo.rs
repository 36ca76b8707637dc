//! `make demo`: the real programs on the local stack, step by step.
#![allow(clippy::unwrap_used)]

use rollcall_clients::kubernetes::Object;
use rollcall_tests::credentials::Workload;
use rollcall_tests::{Pipeline, eventually};
use serde_json::json;

fn step(text: &str) {
    println!("\n== {text}");
}

#[tokio::main]
async fn main() {
    let mut pipeline = Pipeline::new().await;
    pipeline.env.insert("ROLLCALL_LOG", "info".into());
    step("Start `rollcall forward`, and put the rollcall-reconcile function behind a FIFO queue");
    pipeline.deploy().await;
    let forwarder = pipeline.spawn(&["forward"]);
    println!("queue      {}", pipeline.queue.url);
    cluster_api(&pipeline).await;
    assert_eq!(forwarder.terminate().await, Some(0));
}

async fn cluster_api(pipeline: &Pipeline) {
    step("Create the Cluster API cluster `prod`");
    let workload = Workload::default();
    pipeline.management.create("prod", &workload, json!({"env": "prod"})).await;
    let sent = async || pipeline.to_sqs.calls().into_iter().find(|call| call.action() == "SendMessageBatch");
    println!("forwarder  {}", eventually("an event", sent).await.json().text("/Entries/0/MessageBody"));
    let entry = pipeline.entry_with("prod", workload.token()).await;
    pipeline.settled().await;
    assert!(pipeline.record("prod").await.unwrap().contains(workload.token()));
    println!("secret     {}", pipeline.record_name("prod"));
    println!("Argo CD    Secret {}, server {}", entry.name(), entry.secret_text("server").unwrap());

    step("rollcall status");
    print!("{}", pipeline.run(&["status"]).await.expect(0).stdout);

    step("Rotate its kubeconfig");
    pipeline.take_writes();
    let rotated = workload.rotated();
    pipeline.management.set_kubeconfig("prod", &rotated.kubeconfig()).await;
    assert_eq!(pipeline.entry_with("prod", rotated.token()).await.uid(), entry.uid());
    pipeline.settled().await;
    pipeline.take_writes().iter().for_each(|write| println!("write      {write}"));

    step("Delete the cluster");
    pipeline.management.delete("prod").await;
    pipeline.removed("prod").await;
    pipeline.settled().await;
    pipeline.take_writes().iter().for_each(|write| println!("write      {write}"));
    println!("The entry is gone, and the secret is emptied and scheduled for deletion.");
}
