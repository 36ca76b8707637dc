//! A cluster that is registered keeps its name, its entry and its renewals, even where its input
//! would be refused for a new one.

use super::*;

/// Registers `first`, and then shows `later` with one new token after another.
async fn assert_is_renewed(
    scene: &mut Scene,
    workload: &Workload,
    later: impl Fn(&Workload) -> String,
) {
    for _ in 0..2 {
        let rotated = workload.rotated();
        scene.put("shop.json", &later(&rotated));
        assert_eq!(scene.codes().await, ["kept-as-registered"]);
        scene.assert_holds("shop", &rotated);
    }
}

#[tokio::test]
async fn outputs_that_are_now_ambiguous_or_passed_over_still_renew_it() {
    let other = Workload::default();
    let parts = |it: &Workload| json!({"host": it.server, "cluster_ca_certificate": it.ca, "token": it.token()});
    let laters: [&dyn Fn(&Workload) -> Value; 4] = [
        &|it| json!({"kubeconfig": it.kubeconfig(), "green": parts(&other)}),
        &|it| and(&parts(it), json!({"endpoint": other.server})),
        &|it| json!({"database": it.kubeconfig()}),
        &|it| json!({"host": it.server, "ca": it.ca, "token": it.token(), "url": other.server}),
    ];
    for later in laters {
        let workload = Workload::default();
        let mut scene = Scene::with("shop.json", &printed(&parts(&workload)));
        scene.sync().await;
        assert_is_renewed(&mut scene, &workload, |it| printed(&later(it))).await;
    }
}

#[tokio::test]
async fn a_mapping_may_go_on_lacking_an_output_that_it_was_registered_without() {
    let workload = Workload::default();
    let outputs = |it: &Workload| printed(&json!({"url": it.server, "login": it.token()}));
    let mut scene = Scene::with("shop.json", &outputs(&workload));
    scene.source(json!({"outputs": {"server": "url", "token": "login"}}));
    scene.sync().await;

    scene.source(json!({"outputs": {"server": "url", "ca": "absent", "token": "login"}}));
    let rotated = workload.rotated();
    scene.put("shop.json", &outputs(&rotated));
    assert_has(
        &scene.problem().await,
        &["kept-as-registered", "no output `absent`"],
    );
    assert_eq!(scene.entry("shop")["bearerToken"], rotated.token());
}

#[tokio::test]
async fn an_eks_cluster_keeps_the_name_that_it_has() {
    let workload = Workload::default().with_token(&eks_token());
    let scene = Scene::with("shop.yaml", &merged(ARN, &[(ARN, &workload)]));
    scene.sync().await;
    scene.add_cluster("shop", &workload);
    assert_has(
        &scene.problem().await,
        &["kept-as-registered", "eks-name-unknown"],
    );
    assert_eq!(scene.entry("shop")["awsAuthConfig"]["clusterName"], "main");
}

#[tokio::test]
async fn a_file_that_is_now_skipped_is_renewed_until_another_takes_its_entry_over() {
    let workload = Workload::default();
    // This gives the key that format 1 gave the file without the last ending.
    let scene = Scene::with("shop.old.yaml", &workload.kubeconfig());
    scene.sync().await;
    scene.rename("shop.old.yaml", "shop.old");
    for _ in 0..3 {
        let rotated = workload.rotated();
        scene.put("shop.old", &rotated.kubeconfig());
        assert_eq!(scene.codes().await, ["kept-as-registered"]);
        scene.assert_holds("shop.old", &rotated);
    }
    scene.add_cluster("shop", &workload);
    scene.sync().await;
    scene.sync().await;
    assert_eq!(scene.codes().await, ["name-drift"]);
    assert_eq!(scene.names(), ["shop.old"]);
    scene.assert_holds("shop.old", &workload);
}

#[tokio::test]
async fn a_file_with_a_capital_ending_keeps_its_entry_and_its_name() {
    let workload = Workload::default();
    let scene = Scene::with("shop.YAML.yaml", &workload.kubeconfig());
    scene.sync().await;
    scene.rename("shop.YAML.yaml", "shop.YAML");
    for _ in 0..3 {
        assert!(!scene.sync().await.has_failure());
    }
    assert_eq!(scene.codes().await, ["name-drift"]);
    assert_eq!(scene.names(), ["shop.YAML"]);
}

/// Takes out of the entry's mark what format 1 did not write.
fn mark_as_format_1(scene: &Scene, expires: Option<&str>) {
    let mut secret = scene.secrets()["shop"].clone();
    let details = &mut secret["metadata"]["annotations"]["rollcall.dev/entry"];
    let mut mark: Map<String, Value> = serde_json::from_str(details.as_str().unwrap()).unwrap();
    mark.retain(|key, _| !["target", "targetType", "stableId"].contains(&key.as_str()));
    mark.extend(expires.map(|time| ("expires".to_owned(), json!(time))));
    *details = json!(json!(mark).to_string());
    scene.write("out/shop.yaml", &document::to_yaml(&secret));
}

#[tokio::test]
async fn an_entry_that_format_1_gave_short_lived_credentials_goes_on_getting_them() {
    let workload = Workload::default();
    let now = jiff::Timestamp::now().to_string();
    let streams: [(&dyn Fn() -> Workload, _); 2] = [
        (&|| workload.with_token(&oke_token()), None),
        (&|| with_short_certificate(&workload), Some(now.as_str())),
    ];
    for (next, expires) in streams {
        let scene = Scene::with("shop.yaml", &workload.kubeconfig());
        scene.sync().await;
        mark_as_format_1(&scene, expires);
        for _ in 0..3 {
            let renewed = next();
            scene.add_cluster("shop", &renewed);
            assert_has(
                &scene.problem().await,
                &["kept-as-registered", "auth: service-account"],
            );
            scene.assert_holds("shop", &renewed);
        }
        scene.add_cluster("shop", &workload);
        scene.sync().await;
        scene.add_cluster("shop", &next());
        assert_eq!(scene.codes().await, ["credential-short-lived"]);
    }
}
