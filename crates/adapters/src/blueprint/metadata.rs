//! The labels and annotations that a Blueprint adds to the objects that it makes.

use std::collections::BTreeMap;

use rollcall_core::names::{is_label_key, is_label_value, printable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

// A doc comment here would become a description in the CRD.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Metadata {
    labels: Option<BTreeMap<String, String>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl Metadata {
    /// Says what Kubernetes would refuse, or what would disturb rollcall's own marks.
    pub fn validate(&self) -> Result<(), String> {
        let labels = self.labels.iter().flatten();
        let mut all = labels.clone().chain(self.annotations.iter().flatten());
        let is_ours = |key: &str| key.starts_with("rollcall.dev/");
        if let Some((key, _)) = all.find(|(key, _)| !is_label_key(key) || is_ours(key)) {
            return Err(format!(
                "`{}` is no valid key, or is one of rollcall's own",
                printable(key)
            ));
        }
        match labels.into_iter().find(|(_, value)| !is_label_value(value)) {
            Some((key, _)) => Err(format!("the value of `{key}` is not valid for a label")),
            None => Ok(()),
        }
    }

    /// Adds those that `body` does not have yet.
    pub fn add_to(&self, body: &mut Value) {
        for (field, pairs) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            for (key, value) in pairs.iter().flatten() {
                let present = &mut body["metadata"][field][key];
                if present.is_null() {
                    *present = value.as_str().into();
                }
            }
        }
    }
}
