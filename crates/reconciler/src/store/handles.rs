//! The [handles](crate::Target::handle_to_keep) that a record keeps, by target. They have an
//! extension of their own, which a record without any lacks.

use std::collections::BTreeMap;

use rollcall_core::{Secret, document};
use serde::Deserialize;
use serde_json::json;

const EXTENSION: &str = "rollcall.dev/handles";

pub(crate) type Handles = BTreeMap<String, String>;

/// They are only hints, so unreadable ones count as none.
pub(super) fn read(record: &Secret) -> Handles {
    let parse = || {
        let config = document::first(record.expose().as_bytes()).ok()?;
        let mut extensions = config["extensions"].as_array()?.iter();
        let ours = extensions.find(|extension| extension["name"] == EXTENSION)?;
        Handles::deserialize(&ours["extension"]).ok()
    };
    // Most records have none, and are not parsed a second time.
    let has_any = record.expose().contains(EXTENSION);
    has_any.then(parse).flatten().unwrap_or_default()
}

/// An encoded record, with these handles.
pub(super) fn added_to(record: Secret, handles: &Handles) -> Secret {
    if !handles.is_empty()
        && let Ok(mut config) = document::first(record.expose().as_bytes())
        && let Some(extensions) = config["extensions"].as_array_mut()
    {
        extensions.push(json!({"name": EXTENSION, "extension": handles}));
        return document::to_yaml(&config).into();
    }
    record
}
