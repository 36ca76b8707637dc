//! `-o json` of the commands that need a scene of their own.

use super::Release;
use super::scene::Scene;

#[tokio::test]
#[ignore = "needs the built programs"]
async fn release_and_adopt_print_what_they_did() {
    for (file, is_marked_after) in [
        ("commands/release.json", false),
        ("commands/adopt.json", true),
    ] {
        let scene = Scene::read(Release::FIRST.path(file));
        let install = scene.install();
        scene
            .assert_prints_the_same(&install, &["message", "remedy"])
            .await;
        let entry = install.read("out/prod.yaml").unwrap();
        assert_eq!(entry.contains("rollcall.dev/origin"), is_marked_after);
    }
}
