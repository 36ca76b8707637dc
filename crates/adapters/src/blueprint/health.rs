//! What a platform says of the add-on that one of its objects installs.
//!
//! A verdict counts only if it is of the object's present spec. No platform's message is quoted,
//! since one may repeat an add-on's values.

use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_clients::kubernetes::Resource;
use rollcall_core::names::printable;
use serde_json::Value;

/// Fleet's counts do not say which spec they are of, and a Flux release does not say which spec of its
/// source. So they are believed only this long after a change.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);

/// From the best to the worst.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Health {
    Healthy,
    /// It may count as healthy in a while, with no further word from the platform.
    Settling,
    /// The platform has given no verdict on the present spec.
    Progressing,
    /// With the platform's own word for it.
    Unhealthy(String),
}

type Judge = fn(&DynamicObject) -> Health;

fn judge_of(resource: Resource) -> Option<Judge> {
    let (group, _version) = resource.api_version.split_once('/')?;
    Some(match (group, resource.kind) {
        ("argoproj.io", "Application") => of_argo_cd,
        ("fleet.cattle.io", "GitRepo" | "HelmOp") => of_fleet,
        ("core.oam.dev", "Application") => of_kubevela,
        _ if group.ends_with(".toolkit.fluxcd.io") => of_flux,
        _ => return None,
    })
}

impl Health {
    /// `None` for a kind that installs no add-on.
    pub fn of(resource: Resource, object: &DynamicObject) -> Option<Self> {
        Some(judge_of(resource)?(object))
    }

    /// Whether objects of this kind install add-ons.
    pub fn applies_to(resource: Resource) -> bool {
        judge_of(resource).is_some()
    }
}

fn unhealthy(word: &Value) -> Health {
    Health::Unhealthy(printable(word.as_str().unwrap_or("not ready")))
}

fn conditions(object: &DynamicObject) -> impl Iterator<Item = &Value> {
    let conditions = object.data["status"]["conditions"].as_array();
    conditions.into_iter().flatten()
}

fn condition<'a>(object: &'a DynamicObject, kind: &str) -> &'a Value {
    let found = conditions(object).find(|condition| condition["type"] == kind);
    found.unwrap_or(&Value::Null)
}

fn is_of_this_generation(report: &Value, object: &DynamicObject) -> bool {
    let observed = report["observedGeneration"].as_i64();
    observed.is_some() && observed == object.metadata.generation
}

/// An Application has no `observedGeneration`, but repeats the source and the destination that it was compared with.
fn of_argo_cd(object: &DynamicObject) -> Health {
    let (spec, status) = (&object.data["spec"], &object.data["status"]);
    let is_error = |condition: &&Value| {
        let kind = condition["type"].as_str();
        kind.is_some_and(|kind| kind.ends_with("Error"))
    };
    if let Some(error) = conditions(object).find(is_error) {
        return unhealthy(&error["type"]);
    }
    let compared = &status["sync"]["comparedTo"];
    let fields = [
        "/source/repoURL",
        "/source/chart",
        "/source/path",
        "/source/targetRevision",
        "/source/helm/valuesObject",
        "/destination/server",
        "/destination/namespace",
    ];
    let is_same = |field: &&str| {
        let set = |spec: &Value| spec.pointer(field).filter(|it| *it != "").cloned();
        set(compared) == set(spec)
    };
    if !fields.iter().all(is_same) {
        return Health::Progressing;
    }
    // The Applications do not prune, so a resource that a chart has dropped stays out of sync.
    let resources = status["resources"].as_array().into_iter().flatten();
    let unsynced = Vec::from_iter(resources.filter(|it| it["status"] == "OutOfSync"));
    let has_only_leftovers =
        !unsynced.is_empty() && unsynced.iter().all(|it| it["requiresPruning"] == true);
    let is_synced = status["sync"]["status"] == "Synced" || has_only_leftovers;
    let is_retried = status["operationState"]["retryCount"].as_i64() > Some(0);
    let phase = status["operationState"]["phase"].as_str();
    match (status["health"]["status"].as_str(), phase) {
        (Some("Degraded"), _) => unhealthy(&status["health"]["status"]),
        (_, Some("Failed" | "Error")) if !is_synced => unhealthy(&"its sync failed".into()),
        (_, Some("Running")) if is_retried => unhealthy(&"its sync failed".into()),
        (_, Some("Running" | "Terminating")) => Health::Progressing,
        (Some("Healthy"), _) if is_synced => Health::Healthy,
        _ => Health::Progressing,
    }
}

fn of_flux(object: &DynamicObject) -> Health {
    // Flux does not reconcile a HelmRepository that is an OCI registry, so that gets no status.
    if object.data["spec"]["type"] == "oci" {
        return healthy_once_settled(object);
    }
    let is_source = object.data["spec"].get("url").is_some();
    let ready = condition(object, "Ready");
    match (ready["status"].as_str(), ready["reason"].as_str()) {
        _ if !is_of_this_generation(ready, object) => Health::Progressing,
        (Some("True"), _) if is_source => healthy_once_settled(object),
        (Some("True"), _) => Health::Healthy,
        (_, Some("Progressing" | "DependencyNotReady" | "SourceNotReady")) => Health::Progressing,
        (Some("False"), _) => unhealthy(&ready["reason"]),
        _ => Health::Progressing,
    }
}

/// Each object is for one cluster. The counts are those of `StatusBase` in rancher/fleet.
fn of_fleet(object: &DynamicObject) -> Health {
    let status = &object.data["status"];
    let is_git_repo = object.data["spec"].get("helm").is_none();
    let count = |number: &Value| number.as_i64().unwrap_or(0);
    if is_git_repo && !is_of_this_generation(status, object) {
        Health::Progressing
    } else if count(&status["summary"]["errApplied"]) > 0 {
        unhealthy(&"ErrApplied".into())
    } else if condition(object, "Stalled")["status"] == "True" {
        unhealthy(&"Stalled".into())
    } else if condition(object, "Accepted")["status"] == "False" {
        unhealthy(&"not accepted".into())
    } else if condition(object, "GitPolling")["status"] == "False"
        || status["gitJobStatus"] == "Failed"
    {
        unhealthy(&"its repository cannot be read".into())
    } else if is_git_repo && status["gitJobStatus"] != "Current"
        || condition(object, "Ready")["status"] != "True"
        || count(&status["readyClusters"]) == 0
    {
        Health::Progressing
    } else {
        healthy_once_settled(object)
    }
}

/// The server notes when each manager last changed the object, and which fields are its own.
fn healthy_once_settled(object: &DynamicObject) -> Health {
    let changes = object.managed_fields().iter();
    let mut times = changes
        .filter(|change| (change.fields_v1.as_ref()).is_some_and(|it| it.0.get("f:spec").is_some()))
        .filter_map(|change| change.time.as_ref());
    let has_had_another_spec = object.metadata.generation > Some(1);
    if has_had_another_spec && times.any(|time| Timestamp::now().duration_since(time.0) < SETTLING)
    {
        Health::Settling
    } else {
        Health::Healthy
    }
}

fn of_kubevela(object: &DynamicObject) -> Health {
    let status = &object.data["status"];
    let mut services = status["services"].as_array().into_iter().flatten();
    match status["status"].as_str() {
        _ if !is_of_this_generation(status, object) => Health::Progressing,
        Some("workflowFailed" | "workflowTerminated" | "unhealthy") => unhealthy(&status["status"]),
        Some("running") if services.all(|service| service["healthy"] == true) => Health::Healthy,
        _ => Health::Progressing,
    }
}
