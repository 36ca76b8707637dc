//! A source whose token is rewritten every few minutes.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as URL_SAFE;
use jiff::{SignedDuration, Timestamp};
use rollcall_core::{Action, Origin, Outcome};
use rollcall_engine::{Engine, Mode, Parts};
use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use serde_json::json;

/// The outcomes of three days in which the source's token is rewritten every ten minutes.
async fn three_days(token_at: impl Fn(i64) -> String) -> (Install, Vec<Outcome>) {
    let mut install = Install::with_files();
    let workload = Workload::default();
    let role = "arn:aws:iam::123456789012:role/argocd-{name}";
    install.config["targets"]["argocd"] =
        json!({"type": "directory", "path": "out", "format": "argocd", "eksRoleArn": role});
    install.set("/sources/local", json!({"eksClusterName": "prod"}));
    let app = install.app().await;
    let mut outcomes = Vec::new();
    for turn in 0..3 * 24 * 6 {
        let now = Timestamp::UNIX_EPOCH
            + SignedDuration::from_hours(500_000)
            + SignedDuration::from_mins(10 * turn);
        install.add_cluster("prod", &workload.with_token(&token_at(now.as_second())));
        let engine = Engine::new(Parts {
            clock: Arc::new(move || now),
            ..app.parts()
        });
        let deadline = tokio::time::Instant::now() + Duration::from_secs(600);
        outcomes.extend(
            engine
                .reconcile(&Origin::new("local", "prod"), &[], Mode::Apply, deadline)
                .await,
        );
    }
    (install, outcomes)
}

#[tokio::test]
async fn eks_tokens_cause_one_write_in_three_days() {
    let presigned = |at| {
        format!(
            "https://sts.amazonaws.com/?X-Amz-Credential=A%2F20260101%2Feu-west-1%2Fsts&X-Amz-Date={at}"
        )
    };
    let (install, outcomes) =
        three_days(|at| format!("k8s-aws-v1.{}", URL_SAFE.encode(presigned(at)))).await;
    let changes = outcomes.iter().filter(|outcome| outcome.has_change());
    assert_eq!(changes.count(), 1);
    let entry = install.read("out/prod.yaml").unwrap();
    let record = install
        .read(".rollcall/store/rollcall/local/prod/kubeconfig")
        .unwrap();
    assert!(entry.contains("awsAuthConfig"));
    assert!(entry.contains("role/argocd-prod"));
    assert!(record.contains("get-token"));
    assert!(!entry.contains("k8s-aws-v1"));
    assert!(!record.contains("k8s-aws-v1"));
}

#[tokio::test]
async fn other_short_lived_tokens_are_refused_and_stay_under_the_version_quota() {
    let jwt = |at: i64| {
        format!(
            "e30.{}.x",
            URL_SAFE.encode(json!({"iat": at, "exp": at + 3600}).to_string())
        )
    };
    let (install, outcomes) = three_days(jwt).await;
    let versions = |day: &[Outcome]| {
        day.iter()
            .filter(|outcome| outcome.record.is_change())
            .count()
    };
    assert!(
        outcomes
            .windows(24 * 6)
            .all(|day| (1..100).contains(&versions(day)))
    );
    for outcome in &outcomes {
        let problem = outcome.targets[0].problem.as_ref().unwrap();
        assert!(problem.to_string().contains("auth: service-account"));
    }

    install.add_cluster("prod", &Workload::default());
    assert_eq!(
        install.sync().await.clusters[0].record,
        Action::Update,
        "an ordinary rotation is stored at once"
    );
}
