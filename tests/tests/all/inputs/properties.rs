//! Outputs that have nothing to do with a cluster change no result.

use rollcall_tests::credentials::Authority;

use super::modules::samples;
use super::*;

/// Other systems, and names that say nothing.
const PREFIXES: [&str; 12] = [
    "db",
    "redis",
    "bastion",
    "vault",
    "kafka_cluster",
    "rds_cluster",
    "grafana",
    "app",
    "ingress",
    "billing",
    "cdn",
    "nfs",
];

/// An output of another system: one value, or an object or a list of several.
fn unrelated_output(random: &mut fastrand::Rng, values: &[(&str, String)]) -> (String, Value) {
    let prefix = random.choice(PREFIXES).unwrap();
    let mut pick = || random.choice(values).unwrap().clone();
    let (name, value) = pick();
    let fields: Map<String, Value> = [pick(), pick(), pick()]
        .into_iter()
        .map(|(name, value)| (name.to_owned(), json!(value)))
        .collect();
    match random.u8(0..4) {
        0 => (prefix.into(), json!(fields)),
        1 => (format!("{prefix}_instances"), json!([fields, fields])),
        _ => (format!("{prefix}_{name}"), json!(value)),
    }
}

#[tokio::test]
async fn no_unrelated_output_changes_a_result() {
    let authority = Authority::default();
    let (certificate, key) = authority.issue();
    let values = [
        ("host", "127.0.9.1".to_owned()),
        ("endpoint", "https://127.0.9.2".into()),
        ("url", "https://127.0.9.3/login".into()),
        ("server", "127.0.9.4:5432".into()),
        ("ca_certificate", authority.pem()),
        ("ca", base64(authority.pem())),
        ("client_certificate", certificate.pem()),
        ("client_key", key.serialize_pem()),
        ("token", planted()),
        ("password", planted()),
        ("name", "other".into()),
        ("id", "0b1c2d3e-1111-4222-8333-444455556666".into()),
        (
            "arn",
            "arn:aws:rds:eu-west-1:111122223333:cluster:other".into(),
        ),
    ];
    let scene = Scene::new();
    let app = scene.app().await;
    let observe = async |outputs: &Value| {
        scene.put("shop.json", &printed(outputs));
        app.engine().sources()["local"]
            .observe("shop")
            .await
            .unwrap()
    };
    let modules = samples().modules.into_iter();
    let modules = modules.map(|(module, _, outputs)| (module, outputs));
    for (module, outputs) in modules.chain([("no cluster", json!({}))]) {
        let alone = observe(&outputs).await;
        for seed in 0..60 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut with_others = outputs.clone();
            for _ in 0..random.usize(1..12) {
                let (name, value) = unrelated_output(&mut random, &values);
                with_others[name] = value;
            }
            assert_eq!(observe(&with_others).await, alone, "{module}, seed {seed}");
        }
    }
}
