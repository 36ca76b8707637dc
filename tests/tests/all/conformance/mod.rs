//! What every target must do. Each case is a function of a [`Case`], and `suite!` runs it on one
//! platform.

mod faults;
mod lifecycle;
mod listing;
mod ownership;

use rollcall_app::Report;
use rollcall_core::{Event, EventReason, Origin};
use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Proxy;
use rollcall_tests::targets::{Held, Platform, platform};
use serde_json::{Value, json};

use self::faults::*;
use self::lifecycle::*;
use self::listing::*;
use self::ownership::*;
use crate::reasons;

/// The cluster `prod` in a folder, and the target `it` on one platform.
struct Case {
    install: Install,
    platform: Box<dyn Platform>,
    workload: Workload,
}

fn event(key: &str, reason: EventReason) -> Event {
    Event::new(&Origin::new("local", key), reason)
}

impl Case {
    async fn new(kind: &str) -> Self {
        let mut install = Install::with_files();
        let platform = platform(kind, &install).await;
        install.config["targets"]["it"] = platform.config(&install);
        let workload = platform.workload();
        let case = Self {
            install,
            platform,
            workload,
        };
        case.declare(
            &case.workload,
            json!({"labels": {"env": "prod", "tier": "1"}}),
        );
        case
    }

    fn declare(&self, workload: &Workload, mut metadata: Value) {
        metadata["name"] = "prod".into();
        self.install.add_manifests("prod", workload, metadata);
    }

    fn delete(&self) {
        self.declare(
            &self.workload,
            json!({"deletionTimestamp": "2026-01-01T00:00:00Z"}),
        );
    }

    async fn reconcile(&self) -> Report {
        self.install
            .handle(event("prod", EventReason::Changed))
            .await
    }

    /// Reconciles, and gives the one entry, which a further reconcile must leave alone.
    async fn converge(&self, workload: &Workload) -> Held {
        assert_eq!(reasons(&self.reconcile().await), [""; 0]);
        let held = self.platform.held().await;
        assert_eq!(held.len(), 1, "{held:?}");
        assert_eq!(held[0].name.as_str(), "prod");
        assert_eq!(held[0].server, workload.server);
        assert_eq!(
            held[0].credential.contains(workload.token()),
            self.platform.holds_credentials()
        );

        let proxy = self.platform.proxy();
        if let Some(proxy) = &proxy {
            proxy.take();
        }
        assert!(!self.install.sync().await.has_change());
        if let Some(proxy) = &proxy {
            assert_eq!(proxy.take_writes(), [""; 0]);
        }
        assert_eq!(self.platform.held().await, held);
        held[0].clone()
    }

    /// Create, rotate and remove, each with a fault that `arm` sets up.
    async fn survive(&self, arm: impl Fn(&Proxy)) {
        let proxy = self.platform.proxy().unwrap();
        let rotated = self.workload.rotated();
        for workload in [&self.workload, &rotated] {
            self.declare(workload, json!({}));
            arm(&proxy);
            self.converge(workload).await;
        }
        self.delete();
        arm(&proxy);
        assert_eq!(reasons(&self.reconcile().await), [""; 0]);
        assert_eq!(self.platform.held().await, []);
    }
}

/// Makes one test of each case.
macro_rules! cases {
    ($(#[$stack:meta])? $kind:ident:) => {};
    ($(#[$stack:meta])? $kind:ident: $case:ident $($rest:ident)*) => {
        #[tokio::test]
        $(#[$stack])?
        async fn $case() {
            super::$case(super::Case::new(stringify!($kind)).await).await;
        }
        cases!($(#[$stack])? $kind: $($rest)*);
    };
}

/// Makes a module of all cases for one kind of platform. After a colon come the fault cases to run,
/// if not all.
macro_rules! suite {
    ($(#[$stack:meta])? $kind:ident) => {
        suite!($(#[$stack])? $kind:
            survive_lost_replies
            survive_429
            survive_5xx
            take_no_hang_and_no_stray_reply_for_an_absence
        );
    };
    ($(#[$stack:meta])? $kind:ident: $($with_faults:ident)*) => {
        mod $kind {
            cases!($(#[$stack])? $kind:
                create_repeat_and_rotate_in_place
                follow_a_new_address
                relabel
                list_what_a_read_shows
                leave_a_foreign_entry_alone
                give_a_name_or_a_server_to_one_of_two_racers
                remove_twice
                release_then_adopt_in_place
                take_each_cloud_login_or_refuse_it_with_the_remedy
                $($with_faults)*
            );
        }
    };
}

suite!(
    #[ignore = "needs the stack"]
    argocd
);

suite!(argocd_api);

suite!(
    #[ignore = "needs the stack"]
    argocd_server
);

suite!(directory:);

suite!(http);

suite!(karpor);

suite!(
    #[ignore = "needs the stack"]
    karpor_kubernetes
);

suite!(kkp);

suite!(
    #[ignore = "needs the stack"]
    cluster_profile
);

suite!(
    #[ignore = "needs the stack"]
    fleet
);

suite!(
    #[ignore = "needs the stack"]
    flux
);

suite!(
    #[ignore = "needs the stack"]
    kubevela
);

suite!(
    #[ignore = "needs the stack"]
    pinniped
);

suite!(
    #[ignore = "needs the stack"]
    rancher
);

suite!(
    #[ignore = "needs the stack"]
    argocd_crowded
);

suite!(
    #[ignore = "needs the stack"]
    fleet_crowded
);
