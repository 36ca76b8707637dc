//! What receivers get, what the store remembers of that, and news as it waits in a queue.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use rollcall_clients::kubernetes::Object;
use rollcall_tests::aws::{self, Fifo};
use rollcall_tests::standins::StandIn;
use rollcall_tests::standins::receiver::Receiver;
use rollcall_tests::{Install, until};
use serde_json::{Value, json};

use super::scene::Scene;
use super::{Release, assert_covers};

/// One message of each kind, and the stored state from a time when all of them waited.
const TOLD: &str = "notify/told.json";
const QUEUED: &str = "notify/queued.json";
/// For people to read.
const WORDING: [&str; 4] = ["text", "message", "remedy", "cause"];

/// A message is given up after three days, and the scene's `token` must be about to expire.
fn recent(release: Release, file: &str) -> Scene {
    let end = Timestamp::now() + SignedDuration::from_hours(10 * 24);
    let claims = json!({"sub": "sample", "exp": end.as_second()});
    let parts = [json!({"alg": "ES256"}), claims, json!("sample")];
    let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let scene = Scene::read(release.path(file)).made_recent();
    scene.rename("token", &token.join("."))
}

/// The release's install, in which the next sync finds something of each kind to tell.
async fn with_news(release: Release, scene: &Scene) -> Install {
    let mut install = release.install_with_records();
    Scene(scene.0["earlier"].clone()).add_to(&mut install);
    install.sync().await;
    scene.add_to(&mut install);
    install
}

/// Gives the install the scene's channels, with one receiver behind them all.
async fn listen(scene: &Scene, install: &mut Install) -> StandIn<Receiver> {
    let receiver = StandIn::<Receiver>::start().await;
    let server = &receiver.proxy.server;
    for (id, channel) in scene.0["channels"].as_object().unwrap() {
        let mut channel = channel.clone();
        channel["url"] = install.secret(&format!("{}/{}", server.url, channel.text("/type")));
        channel["ca"] = install.secret(&server.ca);
        install.config["notify"][id] = channel;
    }
    receiver
}

/// Messages of different kinds come in no fixed order, and later versions may add kinds.
fn assert_received(receiver: &StandIn<Receiver>, scene: &Scene, free: &[&str]) {
    let kind = |body: &Value| [body.text("/type"), body.text("/blocks/0/text/text")].concat();
    let calls = std::mem::take(&mut receiver.state().accepted);
    for then in scene.0["received"].as_array().unwrap() {
        let kind_then = kind(&then["body"]);
        let same = Vec::from_iter(calls.iter().filter(|it| kind(&it.json()) == kind_then));
        assert_eq!(same.len(), 1, "{kind_then}");
        assert_covers(&same[0].json(), &then["body"], free, &kind_then);
        assert_eq!(same[0].header("content-type"), then.text("/contentType"));
        for name in then["headers"].as_array().unwrap() {
            assert_ne!(same[0].header(name.as_str().unwrap()), "", "{name}");
        }
    }
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn each_kind_of_message_has_the_same_form() {
    for release in Release::having(TOLD) {
        let scene = recent(release, TOLD);
        let mut install = with_news(release, &scene).await;
        let receiver = listen(&scene, &mut install).await;
        install.run(&["sync"]).await;
        let free = [&WORDING[..], &["id", "time", "actor", "expires"]].concat();
        assert_received(&receiver, &scene, &free);
    }
}

#[tokio::test]
#[ignore = "needs the built programs"]
async fn waiting_messages_are_sent_and_no_state_is_told_twice() {
    for release in Release::having(TOLD) {
        let scene = recent(release, TOLD);
        let mut install = with_news(release, &scene).await;
        install.sync().await;

        install.write(
            ".rollcall/store/rollcall/notify.state",
            scene.0.text("/state"),
        );
        let receiver = listen(&scene, &mut install).await;
        install.run(&["sync"]).await;
        assert_received(&receiver, &scene, &["text"]);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn news_in_the_queue_is_told() {
    for release in Release::having(QUEUED) {
        let scene = recent(release, QUEUED);
        let mut install = scene.install();
        let receiver = listen(&scene, &mut install).await;
        let queue = Fifo::create(&install.id, None).await;
        install.config["queue"] = json!({"url": queue.url});
        install.env.insert("AWS_ENDPOINT_URL", aws::endpoint());
        queue
            .send(scene.0.text("/group"), scene.0.text("/body"))
            .await;

        let _worker = install.spawn(&["work"]);
        until("a notification", async || {
            !receiver.state().accepted.is_empty()
        })
        .await;
        // The id follows from the time, which was moved.
        assert_received(&receiver, &scene, &["id"]);
    }
}
