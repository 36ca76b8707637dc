//! Which fields of an object a pass changes, and that it never touches another's object.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::Install;
use rollcall_tests::credentials::Workload;
use rollcall_tests::proxy::Fault;
use serde_json::{Value, json};

use super::hub::{
    HELM_RELEASE, Hub, NONE, assert_one_problem, assert_quiet, pass, put_cluster, settle,
};

const NAME: &str = "prod-cni";

/// One cluster in Flux, and a Blueprint with one chart.
struct Chart {
    install: Install,
    hub: Hub,
}

fn addons(values: Value) -> Value {
    let helm = json!({"repository": "https://charts.example", "chart": "cni", "version": "1.0.0"});
    json!([{"name": "cni", "helm": helm, "values": values}])
}

impl Chart {
    /// No pass has run yet.
    async fn declared(values: Value) -> Self {
        let mut install = Install::with_files();
        let hub = Hub::of(&mut install, "flux").await;
        put_cluster(&install, "prod", &Workload::default(), "prod");
        install.sync().await;
        hub.create(&json!({"clusterSelector": "", "engine": "flux", "addons": addons(values)}))
            .await;
        Self { install, hub }
    }

    async fn installed(values: Value) -> Self {
        let chart = Self::declared(values).await;
        settle(&chart.install).await;
        chart
    }

    async fn edit_values(&self, values: Value) {
        self.hub.edit(json!({"addons": addons(values)})).await;
    }

    /// Edits the Blueprint, and makes a pass.
    async fn roll_out(&self, values: Value) {
        self.edit_values(values).await;
        assert_eq!(pass(&self.install).await, NONE);
    }

    async fn release(&self) -> Value {
        self.hub.get(HELM_RELEASE, NAME).await
    }

    async fn live_values(&self) -> Value {
        self.release().await["spec"]["values"].take()
    }

    async fn patch_release(&self, patch: Value) {
        self.hub.patch(HELM_RELEASE, NAME, patch).await;
    }

    /// Answers the next read of the HelmRelease with this, as if what has happened to it since had
    /// come between that read and the write.
    fn serve_stale_read(&self, status: u16, body: &Value) {
        let path = HELM_RELEASE.path(Some(&self.hub.namespace), NAME);
        let read = format!("GET {path}");
        let reply = Fault::Reply(status, body.to_string());
        self.hub
            .proxy
            .fail(1, move |call| call.summary() == read, reply);
    }

    /// The content type of each write to the HelmRelease since the last time.
    fn take_write_types(&self) -> Vec<String> {
        let calls = self.hub.proxy.take();
        calls
            .iter()
            .filter(|call| call.is_write() && call.path.contains(HELM_RELEASE.plural))
            .map(|call| call.header("content-type").to_owned())
            .collect()
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_field_that_the_object_was_created_with_goes_once_it_is_dropped() {
    let chart = Chart::installed(json!({"kept": 1, "dropped": {"deep": 2}})).await;
    chart.roll_out(json!({"kept": 1})).await;
    assert_eq!(chart.live_values().await, json!({"kept": 1}));
    assert_quiet(&chart.install, &chart.hub).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn after_the_first_change_one_apply_removes_a_dropped_field() {
    let chart = Chart::installed(json!({"kept": 1})).await;
    chart.roll_out(json!({"kept": 1, "added": 2})).await;
    chart.hub.proxy.take();

    chart.roll_out(json!({"kept": 1})).await;
    assert_eq!(chart.take_write_types(), ["application/apply-patch+yaml"]);
    assert_eq!(chart.live_values().await, json!({"kept": 1}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dropped_field_goes_even_if_somebody_has_edited_it() {
    let chart = Chart::installed(json!({"kept": 1})).await;
    chart.roll_out(json!({"kept": 1, "dropped": 2})).await;
    chart
        .patch_release(json!({"spec": {"values": {"dropped": 3}}}))
        .await;

    chart.roll_out(json!({"kept": 1})).await;
    assert_eq!(chart.live_values().await, json!({"kept": 1}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_dropped_field_goes_even_if_the_first_apply_fails() {
    let chart = Chart::installed(json!({"kept": 1, "dropped": 2})).await;
    chart.edit_values(json!({"kept": 1})).await;
    chart.hub.proxy.fail(
        1,
        |call| call.path.contains("force=true"),
        Fault::status(503),
    );
    assert_one_problem(&chart.install, "503").await;

    assert_eq!(pass(&chart.install).await, NONE);
    assert_eq!(chart.live_values().await, json!({"kept": 1}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn a_map_that_loses_its_last_field_stays_as_an_empty_map() {
    let chart = Chart::installed(json!({"emptyDir": {"sizeLimit": "1Gi"}})).await;
    for values in [json!({"emptyDir": {}}), json!({})] {
        chart.roll_out(values.clone()).await;
        assert_eq!(chart.live_values().await, values);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn fields_that_others_added_outlast_a_change() {
    let chart = Chart::installed(json!({"dropped": 1})).await;
    chart
        .patch_release(json!({
            "metadata": {"labels": {"team": "net"}},
            "spec": {"suspend": true, "values": {"theirs": 2}},
        }))
        .await;

    chart.roll_out(json!({"added": 3})).await;
    let release = chart.release().await;
    assert_eq!(release.labels()["team"], "net");
    assert_eq!(release["spec"]["suspend"], true);
    assert_eq!(release["spec"]["values"], json!({"theirs": 2, "added": 3}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn fields_that_others_added_cause_no_write() {
    let chart = Chart::installed(json!({"ours": 1})).await;
    chart
        .patch_release(json!({"spec": {"values": {"theirs": 2}}}))
        .await;
    assert_quiet(&chart.install, &chart.hub).await;
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_edit_of_our_field_is_undone() {
    let chart = Chart::installed(json!({"ours": 1})).await;
    chart
        .patch_release(json!({"spec": {"values": {"ours": 2}}}))
        .await;
    assert_eq!(pass(&chart.install).await, NONE);
    assert_eq!(chart.live_values().await, json!({"ours": 1}));
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_object_that_another_creates_after_our_read_is_left_alone() {
    let chart = Chart::declared(json!({"ours": 1})).await;
    let spec = json!({"interval": "1h", "chartRef": {"kind": "HelmChart", "name": "theirs"}});
    chart
        .hub
        .add(HELM_RELEASE, NAME, json!({"spec": spec}))
        .await;
    let theirs = chart.release().await;
    let not_found = json!({
        "kind": "Status",
        "status": "Failure",
        "reason": "NotFound",
        "code": 404,
        "details": {"name": NAME},
    });
    chart.serve_stale_read(404, &not_found);

    assert_one_problem(&chart.install, "conflict").await;
    assert_eq!(chart.release().await, theirs);
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_object_that_another_takes_after_our_read_is_left_alone() {
    // The first change of an object begins with a merge patch, and later ones with the apply.
    for is_first_change in [true, false] {
        let chart = Chart::installed(json!({"ours": 1})).await;
        if !is_first_change {
            chart.roll_out(json!({"ours": 2})).await;
        }
        chart.serve_stale_read(200, &chart.release().await);
        chart
            .patch_release(json!({"metadata": {"annotations": null}}))
            .await;
        let theirs = chart.release().await;

        chart.edit_values(json!({"ours": 3})).await;
        assert_one_problem(&chart.install, "conflict").await;
        assert_eq!(chart.release().await, theirs);
    }
}

#[tokio::test]
#[ignore = "needs the stack"]
async fn an_apply_does_not_bring_back_an_object_that_was_deleted_after_our_read() {
    let chart = Chart::installed(json!({"ours": 1})).await;
    chart.roll_out(json!({"ours": 2})).await;
    chart.serve_stale_read(200, &chart.release().await);
    chart.hub.remove(HELM_RELEASE, NAME).await;

    chart.edit_values(json!({"ours": 3})).await;
    assert_one_problem(&chart.install, "conflict").await;
    assert!(chart.hub.all(HELM_RELEASE).await.is_empty());
}
