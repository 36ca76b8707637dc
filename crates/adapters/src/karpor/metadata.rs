//! A Cluster's labels and annotations, which the REST API erases with each new credential
//! (`UpdateCredential` in KusionStack/karpor, `pkg/core/manager/cluster/manager.go`).

use std::collections::BTreeSet;

use rollcall_core::labels::is_reserved;
use rollcall_core::names::printable;
use rollcall_core::{Labels, Mark, OwnedKeys, Problem, Reason};
use serde_json::{Value, json};

use super::wire::{Access, MaskedMetadata};

/// How many keys a notice names.
const NAMED_KEYS: usize = 20;

/// A Cluster's metadata, told apart into ours and other people's. Ours is left from
/// `api: kubernetes`.
pub(super) struct Metadata {
    shown: MaskedMetadata,
    owned: OwnedKeys,
}

impl Metadata {
    pub(super) fn new(shown: MaskedMetadata, mark: Option<&Mark>) -> Self {
        let owned = mark.map(|mark| mark.owned.clone()).unwrap_or_default();
        Self { shown, owned }
    }

    pub(super) fn has_foreign_keys(&self) -> bool {
        self.foreign_keys().next().is_some()
    }

    /// A merge patch that sets the credential and erases only what is ours. A mark that stayed in
    /// the annotations would hide the newer one in the description.
    pub(super) fn rotation_patch(&self, access: &Access) -> Value {
        let mut metadata = json!({"uid": self.shown.uid});
        for (section, map, owned) in self.sections() {
            let is_ours = |key: &&String| key.starts_with("rollcall.dev/") || owned.contains(*key);
            for key in map.keys().filter(is_ours) {
                metadata[section][key] = Value::Null;
            }
        }
        json!({"metadata": metadata, "spec": {"access": access}})
    }

    /// What to say once the REST API has rotated the credential.
    pub(super) fn loss(&self) -> Option<Problem> {
        let keys: Vec<&str> = self.foreign_keys().collect();
        let named = printable(&keys[..keys.len().min(NAMED_KEYS)].join(", "));
        let rest = if keys.len() > NAMED_KEYS { ", …" } else { "" };
        (!keys.is_empty()).then(|| {
            Reason::LabelsLost.because(format!(
                "with the new credential, Karpor's REST API erased these labels and annotations, \
                 which `api: kubernetes` would keep: {named}{rest}"
            ))
        })
    }

    fn foreign_keys(&self) -> impl Iterator<Item = &str> {
        self.sections().into_iter().flat_map(|(_, map, owned)| {
            let keys = map.keys().map(String::as_str);
            keys.filter(|key| !is_reserved(key) && !owned.contains(*key))
        })
    }

    fn sections(&self) -> [(&'static str, &Labels, &BTreeSet<String>); 2] {
        [
            ("labels", &self.shown.labels, &self.owned.labels),
            (
                "annotations",
                &self.shown.annotations,
                &self.owned.annotations,
            ),
        ]
    }
}
