//! The ids of origins and of their clusters.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One thing in a source, such as a Kubernetes object or a file. It has any number of clusters,
/// mostly one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// The source's key in the config.
    pub source: String,
    /// What the source calls it, such as `namespace/name`.
    pub key: String,
}

impl Origin {
    /// The origin `key` of `source`.
    pub fn new(source: impl Into<String>, key: impl Into<String>) -> Self {
        Self {
            source: source.into(),
            key: key.into(),
        }
    }

    /// Reads `<source>/<key>`.
    pub fn parse(text: &str) -> Option<Self> {
        let (source, key) = text.split_once('/')?;
        (!source.is_empty() && !key.is_empty()).then(|| Self::new(source, key))
    }

    /// The cluster of an origin that has no keyed ones, such as a Cluster or a kubeconfig file.
    pub fn unkeyed_cluster(&self) -> ClusterId {
        self.cluster("")
    }

    /// Its cluster with this [key](ClusterId::cluster).
    pub fn cluster(&self, key: &str) -> ClusterId {
        ClusterId {
            origin: self.clone(),
            cluster: key.to_owned(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.source, self.key)
    }
}

/// One of an origin's clusters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClusterId {
    /// The origin that has it.
    #[serde(flatten)]
    pub origin: Origin,
    /// Its key among the origin's clusters, or empty for the unkeyed one. Read it through
    /// [`Self::key`].
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub cluster: String,
}

impl ClusterId {
    /// Its key among the origin's clusters. `None` for the origin's unkeyed cluster.
    pub fn key(&self) -> Option<&str> {
        Some(self.cluster.as_str()).filter(|key| !key.is_empty())
    }

    /// The id as one word of a shell's command line. A key can be any file's name.
    pub fn shell_argument(&self) -> String {
        crate::names::shell_word(&self.to_string())
    }
}

impl fmt::Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.key() {
            None => self.origin.fmt(formatter),
            Some(key) => write!(formatter, "{}/{key}", self.origin),
        }
    }
}
