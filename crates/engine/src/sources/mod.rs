//! The systems that know clusters, one module each.

mod capi;
mod files;
mod kubernetes;
mod policy;

use std::sync::Arc;

pub use policy::{Found, SourcePolicy};
use rollcall_clients::Context;
use rollcall_core::document::Fault;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Source;
use kubernetes::{KubernetesConfig, KubernetesSource};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "kebab-case")]
pub enum SourceConfig {
    /// The Clusters of a Cluster API management cluster.
    Capi(KubernetesConfig),
    /// The files of a folder.
    Files(files::FilesConfig),
}

impl SourceConfig {
    pub fn policy(&self) -> &SourcePolicy {
        match self {
            Self::Capi(config) => &config.policy,
            Self::Files(config) => &config.policy,
        }
    }

    /// Whether `rollcall forward` has anything to watch.
    pub fn is_watched(&self) -> bool {
        matches!(self, Self::Capi(_))
    }

    /// The rules that a schema cannot state.
    pub fn validate(&self) -> Result<(), Fault> {
        self.policy().validate()?;
        match self {
            Self::Capi(config) => config.connection.validate(),
            Self::Files(_) => Ok(()),
        }
    }

    /// Connects to nothing yet.
    pub fn build(&self, id: &str, context: &Context) -> Arc<dyn Source> {
        match self {
            Self::Capi(config) => Arc::new(KubernetesSource::new(id, config, capi::Capi, context)),
            Self::Files(config) => Arc::new(files::Files::new(id, config, context)),
        }
    }
}
