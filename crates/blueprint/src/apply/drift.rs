//! Tells from a read alone whether an object needs a write.

use kube::ResourceExt;
use kube::core::DynamicObject;
use serde_json::{Value, json};

/// Whether the object has all the `desired` fields with their values. It may have others too.
pub(crate) fn is_up_to_date(live: &DynamicObject, desired: &Value) -> bool {
    let metadata = json!({"labels": live.labels(), "annotations": live.annotations()});
    desired.as_object().is_some_and(|fields| {
        fields.iter().all(|(name, desired)| match name.as_str() {
            "metadata" => contains(&metadata, desired),
            _ => contains(&live.data[name], desired),
        })
    })
}

pub(crate) fn contains(live: &Value, desired: &Value) -> bool {
    match (live, desired) {
        (_, Value::Object(fields)) => fields
            .iter()
            .all(|(name, desired)| contains(&live[name], desired)),
        (Value::Array(live), Value::Array(desired)) => {
            let mut pairs = live.iter().zip(desired);
            live.len() == desired.len() && pairs.all(|(live, desired)| contains(live, desired))
        }
        // A controller written in Go leaves empty values out when it writes an object back.
        (Value::Null, _) => *desired == false || *desired == "" || *desired == json!([]),
        _ => live == desired,
    }
}
