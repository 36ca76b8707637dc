//! A cluster's health and version, as its profile's status has them.

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::health::{Health, Probe};
use super::wire::ClusterProfile;

const CONDITION: &str = "ControlPlaneHealthy";

/// Each health with the condition's status, reason and message.
#[rustfmt::skip]
const FORMS: [(Health, &str, &str, &str); 5] = [
    (Health::Ready, "True", "ReadyzPassed", "/readyz answered ok."),
    (Health::NotReady, "False", "ReadyzFailed", "/readyz answered with a server error."),
    (Health::Unanswered, "Unknown", "ReadyzUnanswered", "rollcall could not reach the API server."),
    (Health::Refused, "Unknown", "ReadyzRefused", "The server does not show /readyz to rollcall."),
    (Health::NotProbed, "Unknown", "NotProbed", "rollcall is set not to ask the cluster."),
];

/// Who has set a profile's `ControlPlaneHealthy`.
pub(super) enum Shown {
    Missing,
    Ours(Health),
    /// Another manager's, as in an adopted profile. Health and version are then left to it.
    Foreign,
}

fn conditions(profile: &ClusterProfile) -> &[Value] {
    let status = profile.status.as_ref();
    let conditions = status.and_then(|status| status.conditions.as_deref());
    conditions.unwrap_or(&[])
}

fn condition(profile: &ClusterProfile) -> Option<&Value> {
    conditions(profile)
        .iter()
        .find(|it| it["type"] == CONDITION)
}

/// A cluster that shows no version keeps the one that it showed last.
fn new_version<'a>(profile: &ClusterProfile, probe: &'a Probe) -> Option<&'a str> {
    let status = profile.status.as_ref();
    let shown = status.and_then(|status| status.version.as_ref()?.kubernetes.as_deref());
    probe.version.as_deref().filter(|new| Some(*new) != shown)
}

pub(super) fn shown(profile: &ClusterProfile) -> Shown {
    let Some(condition) = condition(profile) else {
        return Shown::Missing;
    };
    let ours = FORMS
        .iter()
        .find(|(_, _, reason, _)| condition["reason"] == *reason);
    ours.map_or(Shown::Foreign, |(health, ..)| Shown::Ours(*health))
}

/// Whether an anonymous probe contradicts the profile, which shows `health`.
pub(super) fn is_outdated(profile: &ClusterProfile, health: Health, anonymous: &Probe) -> bool {
    let has_changed = match anonymous.health {
        // The last write may have learnt more, with a credential.
        Health::Refused => health == Health::Unanswered,
        seen => seen != health,
    };
    has_changed || new_version(profile, anonymous).is_some()
}

/// The fields of the status that the probe changes.
pub(super) fn changes(profile: &ClusterProfile, probe: &Probe) -> Map<String, Value> {
    let mut changes = Map::new();
    if let Some(version) = new_version(profile, probe) {
        changes.insert("version".into(), json!({"kubernetes": version}));
    }
    let old = condition(profile).unwrap_or(&Value::Null);
    if let Some((_, status, reason, message)) = FORMS.iter().find(|form| form.0 == probe.health)
        && (old["reason"] != *reason || old["status"] != *status)
    {
        let since = match old["lastTransitionTime"].as_str() {
            Some(time) if old["status"] == *status => time.to_owned(),
            _ => format!("{:.0}", Timestamp::now()),
        };
        let mut all = conditions(profile).to_vec();
        all.retain(|other| other["type"] != CONDITION);
        all.push(json!({
            "type": CONDITION,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": since,
        }));
        changes.insert("conditions".into(), all.into());
    }
    changes
}
