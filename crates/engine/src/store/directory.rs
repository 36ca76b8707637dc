use std::path::{Path, PathBuf};

use async_trait::async_trait;
use rollcall_core::{Finding, Result, Secret};

use super::{Store, Stored};
use crate::files;

/// One file for each name.
pub struct DirectoryStore {
    root: PathBuf,
}

impl DirectoryStore {
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }
}

#[async_trait]
impl Store for DirectoryStore {
    async fn get(&self, name: &str) -> Result<Option<Stored>> {
        let path = self.root.join(name);
        let stored = |bytes: Vec<u8>| Stored {
            text: String::from_utf8_lossy(&bytes).into(),
            location: path.display().to_string(),
        };
        Ok(files::read(&path)?.map(stored))
    }

    async fn put(&self, name: &str, text: &Secret, exists: bool) -> Result<String> {
        let path = self.root.join(name);
        files::write(&path, text.expose(), exists)?;
        Ok(path.display().to_string())
    }

    async fn delete(&self, name: &str, _: &Secret) -> Result<()> {
        let path = self.root.join(name);
        files::remove(&path)?;
        // Only the cluster's own folder: another writer may be about to use one further up.
        path.parent().map(std::fs::remove_dir);
        Ok(())
    }

    async fn list(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        walk(&self.root.join(prefix), prefix, &mut names)?;
        Ok(names)
    }

    async fn diagnose(&self) -> Vec<Finding> {
        files::diagnose(&self.root)
    }
}

fn walk(folder: &Path, prefix: &str, names: &mut Vec<String>) -> Result<()> {
    for (name, path) in files::children(folder)?.unwrap_or_default() {
        if path.is_dir() {
            walk(&path, &format!("{prefix}{name}/"), names)?;
        } else {
            names.push(format!("{prefix}{name}"));
        }
    }
    Ok(())
}
