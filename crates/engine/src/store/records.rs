//! Records and indexes by their names in a store.

use std::collections::BTreeSet;
use std::sync::Arc;

use rollcall_core::{ClusterId, Origin, Reason, Record, Result, Secret};
use serde::{Deserialize, Serialize};

use super::Store;

/// Names end in a fixed word, since Secrets Manager takes `-` and six characters at the end for an ARN's suffix.
const RECORD: &str = "kubeconfig";
const INDEX: &str = "index";
const INDEX_FORMAT: u64 = 1;

pub(crate) struct Records {
    pub store: Arc<dyn Store>,
    /// Empty, or ending in a slash.
    prefix: String,
}

#[derive(Clone, Default)]
pub(crate) struct Loaded {
    pub record: Option<Record>,
    /// With no record, this is a tombstone's.
    pub location: Option<String>,
}

/// The keys of an origin's clusters that may have a record.
#[derive(Serialize, Deserialize)]
struct Index {
    version: u64,
    #[serde(default)]
    clusters: BTreeSet<String>,
}

/// A name from a listing.
pub(crate) struct Name {
    pub source: String,
    parts: Vec<String>,
    pub is_record: bool,
}

impl Name {
    pub(crate) fn id(&self, key_parts: usize) -> Option<ClusterId> {
        let (key, cluster) = self.parts.split_at_checked(key_parts)?;
        (cluster.len() <= 1).then(|| Origin::new(&self.source, key.join("/")).cluster(&cluster.concat()))
    }

    pub(crate) fn len(&self) -> usize {
        self.parts.len()
    }
}

impl Records {
    pub(crate) fn new(store: Arc<dyn Store>, prefix: &str) -> Self {
        let prefix = prefix.trim_end_matches('/');
        Self { store, prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") } }
    }

    fn name(&self, id: &ClusterId, leaf: &str) -> String {
        let cluster = Some(id.cluster.as_str()).filter(|cluster| !cluster.is_empty());
        let parts: Vec<String> = id.origin.key.split('/').chain(cluster).map(escape).collect();
        format!("{}{}/{}/{leaf}", self.prefix, id.origin.source, parts.join("/"))
    }

    pub(crate) async fn get(&self, id: &ClusterId) -> Result<Loaded> {
        let name = self.name(id, RECORD);
        let Some(stored) = self.store.get(&name).await? else { return Ok(Loaded::default()) };
        let record = Record::decode(&stored.text).map_err(|problem| problem.at(&name))?;
        Ok(Loaded { record, location: Some(stored.location) })
    }

    pub(crate) async fn put(&self, record: &Record, exists: bool) -> Result<String> {
        self.store.put(&self.name(&record.id, RECORD), &record.encode(), exists).await
    }

    pub(crate) async fn delete(&self, id: &ClusterId) -> Result<()> {
        self.store.delete(&self.name(id, RECORD), &Record::tombstone(id)).await
    }

    pub(crate) async fn index(&self, origin: &Origin) -> Result<Option<BTreeSet<String>>> {
        let name = self.name(&origin.cluster(""), INDEX);
        let Some(stored) = self.store.get(&name).await? else { return Ok(None) };
        match serde_json::from_str(stored.text.expose()) {
            Ok(Index { version: INDEX_FORMAT, clusters }) => Ok(Some(clusters)),
            Ok(Index { version, .. }) => Err(Reason::RecordTooNew.because(format!("{name} has format {version}"))),
            Err(_) => Err(Reason::RecordUnreadable.because(format!("{name} is no index"))),
        }
    }

    pub(crate) async fn put_index(&self, origin: &Origin, clusters: &BTreeSet<String>, exists: bool) -> Result<()> {
        let name = self.name(&origin.cluster(""), INDEX);
        let text =
            Secret::from(serde_json::json!(Index { version: INDEX_FORMAT, clusters: clusters.clone() }).to_string());
        if clusters.is_empty() {
            self.store.delete(&name, &text).await
        } else {
            self.store.put(&name, &text, exists).await.map(drop)
        }
    }

    pub(crate) async fn list(&self, source: Option<&str>) -> Result<Vec<Name>> {
        let prefix = format!("{}{}", self.prefix, source.map(|source| format!("{source}/")).unwrap_or_default());
        let parse = |name: &String| match name.strip_prefix(&self.prefix)?.split('/').collect::<Vec<_>>().as_slice() {
            [source, parts @ .., leaf @ (RECORD | INDEX)] if !parts.is_empty() => Some(Name {
                source: (*source).into(),
                parts: parts.iter().map(|part| unescape(part)).collect::<Option<_>>()?,
                is_record: *leaf == RECORD,
            }),
            _ => None,
        };
        Ok(self.store.list(&prefix).await?.iter().filter_map(parse).collect())
    }
}

/// Writes as `=XX` what no store takes in a name, and the start of a part that could pass for a leaf or be hidden.
fn escape(part: &str) -> String {
    let is_special = part.starts_with('.') || [RECORD, INDEX].contains(&part);
    let escaped = part.bytes().enumerate().map(|(at, byte)| match byte {
        _ if at == 0 && is_special => format!("={byte:02X}"),
        _ if byte.is_ascii_alphanumeric() || b"-_.@+".contains(&byte) => char::from(byte).into(),
        _ => format!("={byte:02X}"),
    });
    escaped.collect()
}

fn unescape(part: &str) -> Option<String> {
    let mut pieces = part.split('=');
    let mut bytes = pieces.next()?.as_bytes().to_vec();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(code, 16).ok()?);
        bytes.extend(rest.as_bytes());
    }
    String::from_utf8(bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_key_becomes_a_safe_name_and_comes_back() {
        for key in ["prod-1", "a b", "a/b", "..", "=41", "é:1", "kubeconfig", "index"] {
            let escaped = escape(key);
            assert!(escaped.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@+=".contains(&byte)));
            assert!(!escaped.starts_with('.') && escaped != RECORD && escaped != INDEX);
            assert_eq!(unescape(&escaped).as_deref(), Some(key));
        }
        assert_eq!(escape("prod-1"), "prod-1");
    }
}
