//! When the words of an admission check may be shown: only if it cannot have seen a secret.

use rollcall_core::names::escaped;
use serde_json::Value;

/// Marks the objects that Blueprints write. Of all others, nothing is quoted.
const BLUEPRINT_ANNOTATION: &str = "rollcall.dev/blueprint";
/// No field of these kinds can hold a secret.
const HARMLESS_KINDS: [&str; 6] = [
    "Namespace",
    "Project",
    "ClusterRoleTemplateBinding",
    "ProjectRoleTemplateBinding",
    "GlobalRoleBinding",
    "RoleTemplate",
];
/// Where the other kinds have a chart's values.
const VALUES_FIELDS: [&str; 2] = ["values", "valuesObject"];
/// A policy engine lists every rule that failed.
const MAX_CHARACTERS: usize = 500;

/// What the webhook or the admission policy said, on one line. `sent` is the request's body.
pub(super) fn quotable_words(message: &str, sent: Option<&Value>) -> Option<String> {
    if !sent.is_some_and(shows_no_secret) {
        return None;
    }
    let (_, words) = if message.starts_with("admission webhook \"") {
        message.split_once("\" denied the request: ")?
    } else {
        let (_, policy) = message.split_once("ValidatingAdmissionPolicy '")?;
        policy.split_once("' denied request: ")?
    };
    let line = words.split_whitespace().collect::<Vec<_>>().join(" ");
    let mut shown: String = line.chars().take(MAX_CHARACTERS).collect();
    if shown.len() < line.len() {
        shown.push('…');
    }
    Some(escaped(&shown))
}

fn shows_no_secret(sent: &Value) -> bool {
    let metadata = &sent["metadata"];
    let Some(kind) = sent["kind"].as_str() else {
        return false;
    };
    if metadata["annotations"][BLUEPRINT_ANNOTATION].is_null() {
        return false;
    }
    // With an update, the check also sees the old object, and the fields that others have added.
    let is_new = metadata["resourceVersion"].is_null();
    HARMLESS_KINDS.contains(&kind)
        || (is_new && sent.get("spec").is_some_and(|spec| !may_hold_secret(spec)))
}

fn may_hold_secret(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, field)| VALUES_FIELDS.contains(&name.as_str()) || may_hold_secret(field)),
        Value::Array(items) => items.iter().any(may_hold_secret),
        // A repository's URL can have a login or a signed query. SSH's usual user is no secret.
        Value::String(text) => {
            let address = text.trim_start_matches("ssh://").trim_start_matches("git@");
            address.contains(['@', '?'])
        }
        _ => false,
    }
}
