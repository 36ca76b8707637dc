//! Where records are kept.

mod directory;
mod kubernetes;
mod records;

use async_trait::async_trait;
pub use directory::DirectoryStore;
pub use kubernetes::{KubernetesStore, KubernetesStoreConfig};
pub(crate) use records::{Loaded, Records};
use rollcall_core::{Finding, Result, Secret};

#[derive(Clone, Debug)]
pub struct Stored {
    pub text: Secret,
    /// How others can find it, such as an ARN.
    pub location: String,
}

/// Named secret texts. The queue gives each name one writer at a time, so a store needs no locks.
#[async_trait]
pub trait Store: Send + Sync {
    async fn get(&self, name: &str) -> Result<Option<Stored>>;

    /// Returns the location. `exists` is what the last `get` showed; if it showed nothing and the name is
    /// live after all, that read lagged, and the answer is a conflict.
    async fn put(&self, name: &str, text: &Secret, exists: bool) -> Result<String>;

    /// A store that can restore what it deletes keeps only `tombstone`.
    async fn delete(&self, name: &str, tombstone: &Secret) -> Result<()>;

    /// The names that start with `prefix`. A listing may lag, so it never proves an absence.
    async fn list(&self, prefix: &str) -> Result<Vec<String>>;

    /// What `doctor` can find out beyond a listing.
    async fn diagnose(&self) -> Vec<Finding> {
        crate::diagnose::writes_untried()
    }
}
