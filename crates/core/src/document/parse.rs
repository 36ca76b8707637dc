//! From bytes to text, and from text to values.
//!
//! A JSON object goes to the JSON parser, which is much faster and has none of YAML's limits.
//! Everything else is YAML. The JSON parser gives up on YAML at the first character that JSON does
//! not allow, which in block style is the very first.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;

use super::fault::Unreadable;
use super::{MAX_BYTES, json, yaml};

/// Decodes UTF-8, or UTF-16 with a byte order mark, as Windows shells write it.
pub fn text(bytes: &[u8]) -> Result<String, Unreadable> {
    if bytes.len() > MAX_BYTES {
        return Err(Unreadable::TooLarge);
    }
    let mut text = String::with_capacity(bytes.len());
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
        .read_to_string(&mut text)
        .map_err(|_| Unreadable::NotText)?;

    // The decoder does not fail on broken UTF-16, but puts U+FFFD in its place. In UTF-8 input,
    // that character is the file's own.
    if str::from_utf8(bytes).is_err() && text.contains(char::REPLACEMENT_CHARACTER) {
        return Err(Unreadable::NotText);
    }
    Ok(text)
}

/// The first document, which is all that kubectl reads. Empty input gives null.
///
/// As in kubectl, the last value of a repeated key wins, and a later document may be broken.
pub fn first(bytes: &[u8]) -> Result<Value, Unreadable> {
    let text = text(bytes)?;
    match json::object(&text) {
        Some(object) => Ok(object),
        None => yaml::first(&text),
    }
}

/// Every document that is not empty. The last value of a repeated key wins.
pub fn all(bytes: &[u8]) -> Result<Vec<Value>, Unreadable> {
    let text = text(bytes)?;
    match json::object(&text) {
        Some(object) => Ok(vec![object]),
        None => yaml::all(&text, DuplicateKeyPolicy::LastWins),
    }
}

/// As [`all`], into a type of the caller's. A `String` in that gets a number as it was typed, where a
/// [`Value`] would turn `1.30` into `1.3`.
pub fn all_as<T: DeserializeOwned>(bytes: &[u8]) -> Result<Vec<T>, Unreadable> {
    yaml::all(&text(bytes)?, DuplicateKeyPolicy::LastWins)
}

/// As [`all`], but a repeated key is an error. In a config, it would silently undo a setting.
pub(super) fn all_with_distinct_keys(text: &str) -> Result<Vec<Value>, Unreadable> {
    match json::object_with_distinct_keys(text)? {
        Some(object) => Ok(vec![object]),
        None => yaml::all(text, DuplicateKeyPolicy::Error),
    }
}
