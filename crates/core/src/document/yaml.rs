//! Reads and writes YAML, with limits that stop a document from exhausting memory.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::budget::{EnforcingPolicy, check_yaml_budget};
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

use super::MAX_BYTES;
use super::fault::Unreadable;

const MAX_DEPTH: usize = 40;
const MAX_NODES: usize = 100_000;
/// The parser copies a node once for each anchor around it, at about 160 bytes a copy.
const MAX_ANCHORED_COPIES: usize = 40_000;
/// It also copies a node once for each merge (`<<`) around it, and has no limit of its own for that.
const MAX_MERGED_COPIES: usize = 200_000;

/// YAML with every string quoted, since readers of YAML 1.1 take `no` and `012` for other types.
pub fn to_yaml(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { quote_all: true, prefer_block_scalars: false };
    // Should the serializer ever fail, JSON will do, because it is YAML too.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_else(|_| format!("{value:#}\n"))
}

/// The first document that is not empty, or null if there is none. The rest is not read.
pub(super) fn first(text: &str) -> Result<Value, Unreadable> {
    let options = options(text, DuplicateKeyPolicy::LastWins);
    // The library goes on to complain of whatever follows the document, so the value is taken out
    // before it does.
    let mut document = Value::Null;
    let outcome = serde_saphyr::with_deserializer_from_str_with_options(text, options, |parser| {
        document = Value::deserialize(parser)?;
        Ok(())
    });
    if !document.is_null() {
        return Ok(document);
    }
    match outcome {
        Ok(()) => Ok(Value::Null),
        Err(Error::MultipleDocuments { .. }) => first_after_empty_documents(text),
        Err(error) => Err(unreadable(&error)),
    }
}

/// For a text that opens with an empty document, as a template's output can. The library's stream
/// skips those, but takes its input a character at a time, which is too slow for every record.
fn first_after_empty_documents(text: &str) -> Result<Value, Unreadable> {
    let mut bytes = text.as_bytes();
    let options = options(text, DuplicateKeyPolicy::LastWins);
    match serde_saphyr::read_with_options(&mut bytes, options).next() {
        Some(document) => document.map_err(|error| unreadable(&error)),
        None => Ok(Value::Null),
    }
}

/// Every document that is not empty.
pub(super) fn all<T: DeserializeOwned>(
    text: &str,
    repeated_keys: DuplicateKeyPolicy,
) -> Result<Vec<T>, Unreadable> {
    let documents: Vec<Option<T>> =
        serde_saphyr::from_multiple_with_options(text, options(text, repeated_keys))
            .map_err(|error| unreadable(&error))?;
    Ok(documents.into_iter().flatten().collect())
}

/// The parser's settings for reading `text`.
pub(super) fn options(text: &str, repeated_keys: DuplicateKeyPolicy) -> Options {
    serde_saphyr::options! {
        duplicate_keys: repeated_keys,
        strict_booleans: true,
        // The parser would keep them, and so refuse more than 32 lines of comments below a key.
        emit_comments: false,
        // A snippet would quote the document.
        with_snippet: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 20_000 },
        budget: serde_saphyr::budget! {
            // This limit would refuse a kubeconfig in which many users share one anchor. The other
            // limits are enough to stop an alias bomb.
            enforce_alias_anchor_ratio: false,
            max_depth: MAX_DEPTH,
            max_nodes: max_nodes(text),
            max_recorded_anchor_events: MAX_ANCHORED_COPIES,
            max_recorded_anchor_bytes: 4 * MAX_BYTES,
            max_total_scalar_bytes: 4 * MAX_BYTES,
        },
    }
}

/// In a text that may have merges, the deeper it nests, the fewer nodes it may have.
fn max_nodes(text: &str) -> usize {
    // A key with the tag `!!merge` can spell `<<` with escapes.
    let may_merge = text.contains("<<") || (text.contains('!') && text.contains('\\'));
    if !may_merge {
        return MAX_NODES;
    }
    let budget = serde_saphyr::budget! { max_nodes: MAX_NODES, enforce_alias_anchor_ratio: false };
    let budget = budget.unwrap_or_default();
    // This pass only counts, and copies nothing.
    let depth = match check_yaml_budget(text, budget, EnforcingPolicy::AllContent) {
        Ok(report) if report.breached.is_none() => report.max_depth.max(1),
        _ => MAX_DEPTH,
    };
    MAX_NODES.min(MAX_MERGED_COPIES / depth)
}

/// Keeps only the kind and the line of the parser's error, whose text can quote a credential.
fn unreadable(error: &Error) -> Unreadable {
    let line = error.location().map_or(1, |location| location.line());
    match error.without_snippet() {
        Error::AliasError { error, .. } => unreadable(error),
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Unreadable::TooComplex,
        Error::DuplicateMappingKey { .. } => Unreadable::RepeatedKey(line),
        _ => Unreadable::Syntax(line),
    }
}
