//! Why an API server refused a call, in our own words. A webhook or a gateway can put anything
//! into its message, such as the Secret that it was shown or the caller's token. So the only words
//! that are quoted are an admission check's, about a Blueprint's object that holds no secret.

use kube::core::Status;
use rollcall_core::Problem;
use rollcall_core::names::{is_dns_subdomain, printable};
use serde_json::Value;

use super::admission;

/// Words by which a server's message is recognised, and what we say in its place.
const KNOWN_MESSAGES: [(&str, &str); 8] = [
    (" is forbidden: User \"", "RBAC does not permit it"),
    (
        "attempting to grant RBAC permissions",
        "it would grant more than the caller has",
    ),
    ("exceeded quota", "a ResourceQuota is used up"),
    (
        "because it is being terminated",
        "the namespace is being deleted",
    ),
    ("ValidatingAdmissionPolicy", "an admission policy denied it"),
    (
        "failed calling webhook",
        "an admission webhook could not be called",
    ),
    ("admission webhook", "an admission webhook denied it"),
    (
        "could not find the requested resource",
        "the server has no such API",
    ),
];

/// Adds the cause of the refusal to the problem, if it can be told. `sent` is the request's body.
pub(crate) fn explain(problem: &mut Problem, status: &Status, sent: Option<&Value>) {
    if let Some(explanation) = explanation(status, sent) {
        problem.message += &match admission::quotable_words(&status.message, sent) {
            Some(words) => format!(" ({explanation}: {words})"),
            None => format!(" ({explanation})"),
        };
    }
}

fn explanation(status: &Status, sent: Option<&Value>) -> Option<String> {
    if let Some(webhook) = denying_webhook(&status.message) {
        return Some(format!("admission webhook `{webhook}` denied it"));
    }
    for (words, meaning) in KNOWN_MESSAGES {
        if status.message.contains(words) {
            return Some(meaning.into());
        }
    }
    let details = status.details.as_ref()?;
    if details.kind == "namespaces" && status.message.ends_with("not found") {
        return Some("the namespace does not exist".into());
    }
    let sent = sent?;
    let fields: Vec<&str> = details
        .causes
        .iter()
        .filter_map(|cause| part_that_was_sent(&cause.field, sent))
        .collect();
    if fields.is_empty() {
        return None;
    }
    Some(format!("at {}", printable(&fields.join(", "))))
}

/// The name of the admission webhook that denied the call. It is safe to show, because the API
/// server itself puts the name before the webhook's own words.
fn denying_webhook(message: &str) -> Option<&str> {
    let (name, _) = message
        .strip_prefix("admission webhook \"")?
        .split_once("\" denied the request")?;
    (is_dns_subdomain(name) && name.split('.').count() >= 3).then_some(name)
}

/// The start of a path such as `spec.rules[0].host`, as far as it names keys of our own request.
/// Those hold no secret.
fn part_that_was_sent<'a>(field: &'a str, sent: &Value) -> Option<&'a str> {
    let mut value = sent;
    let mut length = 0;
    for step in field.split_inclusive(['.', '[', ']']) {
        let key = step.trim_end_matches(['.', '[', ']']);
        if !key.is_empty() {
            let item = key.parse::<usize>().ok().and_then(|index| value.get(index));
            let Some(inner) = item.or(value.get(key)) else {
                break;
            };
            value = inner;
        }
        length += step.len();
    }
    Some(field[..length].trim_end_matches(['.', '['])).filter(|known| !known.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn explained(status: Value, sent: Option<&Value>) -> String {
        explanation(&serde_json::from_value(status).unwrap(), sent).unwrap()
    }

    #[test]
    fn a_field_is_named_only_as_far_as_we_sent_it() {
        let sent = json!({"metadata": {"uid": "1"}, "data": {}, "rules": [{"host": "a"}]});
        let causes = ["metadata.uid", "data[hunter2]", "rules[0].host", "hunter2"]
            .map(|field| json!({"field": field}));
        let status = json!({"message": "hunter2", "details": {"causes": causes}});
        assert_eq!(
            explained(status, Some(&sent)),
            "at metadata.uid, data, rules[0].host"
        );
    }

    #[test]
    fn a_webhook_is_named_but_not_quoted() {
        let message = "admission webhook \"deny.example.com\" denied the request: hunter2";
        assert_eq!(
            explained(json!({"message": message}), None),
            "admission webhook `deny.example.com` denied it"
        );
    }
}
