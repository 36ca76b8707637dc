//! The one implementation of every target whose entries are objects in a Kubernetes API.

mod layout;
mod mirror;

use async_trait::async_trait;
use futures::future::try_join_all;
pub(super) use layout::{Layout, Parsed, created, secret_data};
use mirror::Mirror;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::plan::{Render, View};
use rollcall_core::{Content, CredentialKind, Entry, EntryState, Finding, Reason, Registration, Result};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::marks;
use crate::{Query, Target};

pub(super) struct Objects<L> {
    collection: Collection<L>,
    mirror: Mutex<Mirror>,
}

struct Collection<L> {
    kube: Kube,
    namespace: Option<String>,
    layout: L,
}

impl<L: Layout> Collection<L> {
    fn path(&self) -> String {
        self.layout.resource().collection(self.namespace.as_deref())
    }

    fn path_of(&self, handle: &str) -> String {
        self.layout.resource().path(self.namespace.as_deref(), handle)
    }

    async fn get(&self, handle: &str) -> Result<Option<Entry>> {
        Ok(self.kube.get(&self.path_of(handle)).await?.map(|object| self.layout.entry(&object)))
    }

    async fn update(&self, entry: &Entry, mut patch: Value) -> Result<Entry> {
        (patch["metadata"]["uid"], patch["metadata"]["resourceVersion"]) = (json!(entry.uid), json!(entry.version));
        let object = self.kube.patch(&self.path_of(&entry.handle), &patch).await.map_err(|problem| {
            // The server answers a replaced object's other uid with 422.
            if problem.message.contains("metadata.uid") { Reason::Conflict.because(problem.message) } else { problem }
        })?;
        Ok(self.layout.entry(&object))
    }
}

impl<L: Layout> Objects<L> {
    pub(super) fn new(kube: Kube, namespace: Option<&str>, layout: L) -> Self {
        Self {
            collection: Collection { kube, namespace: namespace.map(str::to_owned), layout },
            mirror: Mutex::default(),
        }
    }

    /// Creates the entry, hidden if the layout can hide it. An empty digest shows that we may yet back out.
    async fn stage(&self, registration: &Registration) -> Result<Entry> {
        let Collection { kube, namespace, layout } = &self.collection;
        let mut object = match layout.staged() {
            Some(hidden) => {
                let mut unsure = registration.clone();
                unsure.mark.digest.clear();
                let mut object = created(&layout.patch(&unsure, None));
                json_patch::merge(&mut object, &hidden);
                object
            }
            None => created(&layout.patch(registration, None)),
        };
        object = layout.resource().object(namespace.as_deref(), &layout.handle(registration.name()), object);
        Ok(layout.entry(&kube.create(&self.collection.path(), &object).await?))
    }

    async fn entries(&self, query: &Query, skip: Option<&String>, since: Option<Instant>) -> Result<Vec<Entry>> {
        let handles = self.mirror.lock().await.find(&self.collection, query, since).await?;
        let reads = handles.iter().filter(|handle| Some(*handle) != skip).map(|handle| self.collection.get(handle));
        Ok(try_join_all(reads).await?.into_iter().flatten().filter(|entry| query.concerns(entry)).collect())
    }
}

impl<L: Layout> Render for Objects<L> {
    fn accepts(&self) -> &[CredentialKind] {
        self.collection.layout.accepts()
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        self.collection.layout.render(view)
    }
}

#[async_trait]
impl<L: Layout> Target for Objects<L> {
    async fn read(&self, query: &Query) -> Result<Vec<Entry>> {
        let (asked, handle) = (Instant::now(), query.name.as_deref().map(|name| self.collection.layout.handle(name)));
        let usual = match &handle {
            Some(handle) => self.collection.get(handle).await?,
            None => None,
        };
        if let Some(own) = usual.as_ref().filter(|it| query.is_settled_by(it)) {
            return Ok(vec![own.clone()]);
        }
        // A new address must be checked against what is there now; so must an absence that would end a record.
        let must_be_fresh = usual.as_ref().is_some_and(|entry| query.owns(entry));
        let mut entries = self.entries(query, handle.as_ref(), must_be_fresh.then_some(asked)).await?;
        if query.expected && query.server.is_none() && usual.is_none() && !entries.iter().any(|entry| query.owns(entry))
        {
            entries = self.entries(query, handle.as_ref(), Some(asked)).await?;
        }
        entries.extend(usual);
        Ok(entries)
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        Mirror::list(&self.collection, |entry| entries.push(entry)).await?;
        Ok(entries)
    }

    async fn write(&self, registration: &Registration, previous: Option<&Entry>) -> Result<()> {
        let layout = &self.collection.layout;
        let is_unsure = |entry: &&Entry| {
            entry.state == EntryState::Incomplete
                && layout.staged().is_some()
                && entry.mark.as_ref().is_some_and(|it| it.digest.is_empty())
        };
        let entry = match previous {
            Some(entry) if !is_unsure(&entry) => {
                let mut patch = layout.patch(registration, previous);
                if entry.mark.is_none() {
                    // An earlier controller's owner would take an adopted entry with it.
                    patch["metadata"]["ownerReferences"] = Value::Null;
                }
                return self.collection.update(entry, patch).await.map(drop);
            }
            Some(entry) => entry.clone(),
            None => self.stage(registration).await?,
        };
        let query = Query::for_registration(registration);
        if self.mirror.lock().await.is_preceded(&self.collection, &entry, &query).await? {
            self.remove(&entry).await?;
            return Err(Reason::Conflict.because("another entry with this name or server appeared meanwhile"));
        }
        if layout.staged().is_some() {
            self.collection.update(&entry, layout.patch(registration, Some(&entry))).await?;
        }
        Ok(())
    }

    async fn remove(&self, entry: &Entry) -> Result<()> {
        self.collection.kube.delete(&self.collection.path_of(&entry.handle), &entry.uid, &entry.version).await
    }

    async fn diagnose(&self) -> Vec<Finding> {
        let Collection { kube, namespace, layout } = &self.collection;
        vec![
            kube.permits(
                layout.resource(),
                namespace.as_deref(),
                &["get", "list", "watch", "create", "patch", "delete"],
            )
            .await,
        ]
    }

    async fn release(&self, entry: &Entry) -> Result<()> {
        let mut patch = self.collection.layout.unmarked(entry);
        patch["metadata"] = marks::released();
        self.collection.update(entry, patch).await.map(drop)
    }
}
