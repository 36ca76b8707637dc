//! The words in which a config's faults are reported. They come from the schema, and never from the
//! config's values.

use serde_json::Value;

use super::schema::Schema;
use crate::names::{near, printable};

/// The message for a value whose type none of the schemas allows.
pub(super) fn wrong_type(schemas: &[Schema<'_>], format: Option<&str>) -> String {
    let takes_secret = schemas.iter().copied().any(is_secret_setting);
    let describe = |type_name: &str| match type_name {
        "object" if takes_secret => Some("{secret: NAME}, {env: NAME} or {file: PATH}"),
        "object" => Some("a mapping"),
        "array" => Some("a list"),
        "string" if format == Some("rollcall-duration") => {
            Some("a duration with its unit, such as 90s")
        }
        "string" if format == Some("rollcall-selector") => {
            Some("one line of key=value terms, as kubectl -l takes: \"env=prod, tier in (a, b)\"")
        }
        "string" => Some("text (put quotes around it)"),
        "boolean" => Some("true or false"),
        "integer" | "number" => Some("a whole number"),
        _ => None,
    };
    let types = schemas.iter().flat_map(|schema| schema.types());
    let mut descriptions: Vec<&str> = types.filter_map(describe).collect();
    descriptions.dedup();
    format!("must be {}", descriptions.join(", or "))
}

/// Whether the setting says where a secret is kept. Such a one has a variant `{env: NAME}`.
fn is_secret_setting(schema: Schema<'_>) -> bool {
    schema.required_keys().eq(["env"]) || schema.alternatives().into_iter().any(is_secret_setting)
}

/// The message for a value that is none of the allowed words. `described` has the description of
/// each word that has one, which may hold the name that the user knows the thing by.
pub(super) fn not_one_of(value: &Value, allowed: &[&str], described: &[(&str, &str)]) -> String {
    let message = format!("must be one of {}", allowed.join(", "));
    let wrong = value.as_str().unwrap_or("");
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|it: char| !it.is_alphanumeric(), "")
    };
    let typed = letters(&printable(wrong));
    let by_description = || {
        let mentions = |(_, text): &&(&str, &str)| letters(text).contains(&typed);
        let mut mentioning = described.iter().filter(mentions);
        let (word, _) = mentioning.next()?;
        mentioning.next().is_none().then_some(*word)
    };
    let by_beginning = || {
        allowed
            .iter()
            .copied()
            .find(|it| letters(it).starts_with(&typed))
    };
    let meant = near(wrong, allowed.iter().copied())
        .or_else(by_description)
        .or_else(by_beginning);
    match meant.filter(|_| !typed.is_empty()) {
        Some(word) => format!("{message}; the nearest is `{word}`"),
        None => message,
    }
}

/// Names the known key that the wrong one is most likely a misspelling of.
pub(super) fn unknown_key(key: &str, known: &[&str]) -> String {
    let wrong = printable(key).to_lowercase();
    let similarity = |word: &str| strsim::jaro_winkler(&wrong, &word.to_lowercase());
    let nearest = known
        .iter()
        .max_by(|one, other| similarity(one).total_cmp(&similarity(other)));
    match nearest {
        Some(word) => format!("is an unknown key; the nearest is `{word}`"),
        None => "is an unknown key".into(),
    }
}
