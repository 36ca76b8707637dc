//! Labels and annotations whose values were typed without quotes.
//!
//! A parser makes a number of `1.30` and of `012345678901`, and no text can be got back from that.

use std::collections::BTreeMap;

use rollcall_core::document;
use serde::Deserialize;
use serde_json::{Value, json};

type Texts = Option<BTreeMap<String, Option<String>>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct TypedObject {
    metadata: Option<TypedMetadata>,
    items: Option<Vec<TypedObject>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TypedMetadata {
    labels: Texts,
    annotations: Texts,
}

/// Puts the text from `bytes` in place of each such value in `documents`, which were parsed from them.
pub(crate) fn restore_typed_labels(documents: &mut [Value], bytes: &[u8]) {
    let typed: Vec<TypedObject> = document::all_as(bytes).unwrap_or_default();
    let is_aligned = typed.len() == documents.len();
    for (index, document) in documents.iter_mut().enumerate() {
        restore(document, typed.get(index).filter(|_| is_aligned));
    }
}

fn restore(object: &mut Value, typed: Option<&TypedObject>) {
    let metadata = typed.and_then(|typed| typed.metadata.as_ref());
    let sections = [
        ("/metadata/labels", metadata.map(|it| &it.labels)),
        ("/metadata/annotations", metadata.map(|it| &it.annotations)),
    ];
    for (pointer, texts) in sections {
        let values = object.pointer_mut(pointer).and_then(Value::as_object_mut);
        for (key, value) in values
            .into_iter()
            .flatten()
            .filter(|(_, it)| it.is_number())
        {
            *value = match texts.and_then(|texts| texts.as_ref()?.get(key)?.as_ref()) {
                Some(text) => json!(text),
                // A list is no label, so the key is skipped by name.
                None => json!([value]),
            };
        }
    }
    let items = object.get_mut("items").and_then(Value::as_array_mut);
    for (index, item) in items.into_iter().flatten().enumerate() {
        restore(item, typed.and_then(|it| it.items.as_ref()?.get(index)));
    }
}
