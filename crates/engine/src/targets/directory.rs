//! One file for each cluster.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rollcall_clients::kubernetes::{Object, Resource};
use rollcall_clients::{Context, lock};
use rollcall_core::document::Fault;
use rollcall_core::names::fingerprint;
use rollcall_core::plan::{Render, TargetPolicy, View};
use rollcall_core::{Content, CredentialKind, Entry, Finding, Reason, Registration, Result, document};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::argocd::{ClusterSecret, ClusterSettings, default_namespace};
use super::index::Index;
use super::objects::Layout;
use super::{Settings, kubeconfig_file, marks};
use crate::{Query, Target, files};

/// Others' files are noticed after this long. Our own are indexed as they are written.
const RESCAN: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct DirectoryConfig {
    /// The folder.
    path: PathBuf,
    /// Default: kubeconfig.
    #[serde(default)]
    format: Format,
    /// For `format: argocd`, the Secrets' namespace. Default: argocd.
    #[serde(default = "default_namespace")]
    #[schemars(extend("format" = "rollcall-namespace"))]
    namespace: String,
    #[serde(flatten)]
    cluster: ClusterSettings,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Format {
    #[default]
    Kubeconfig,
    Argocd,
}

impl Settings for DirectoryConfig {
    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.cluster.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let argocd =
            (self.format == Format::Argocd).then(|| (ClusterSecret(self.cluster.clone()), self.namespace.clone()));
        Arc::new(Directory { folder: context.path(&self.path), argocd, index: Mutex::default() })
    }
}

struct Directory {
    folder: PathBuf,
    /// With the Secrets' namespace; without, the files are kubeconfigs.
    argocd: Option<(ClusterSecret, String)>,
    /// Held through each write, which makes the check and the write one step.
    index: Mutex<Option<(Instant, Index)>>,
}

impl Directory {
    /// A file that we cannot parse is still somebody's.
    fn load(&self, handle: &str) -> Result<Option<(Entry, Value)>> {
        let Some(bytes) = files::read(&self.folder.join(handle))? else { return Ok(None) };
        let file = document::first(&bytes).ok().filter(Value::is_object).unwrap_or_else(|| json!({}));
        let stem = handle.strip_suffix(".yaml").unwrap_or(handle);
        let entry = match &self.argocd {
            Some((layout, _)) if file["kind"] == "Secret" => layout.entry(&file),
            _ => kubeconfig_file::entry(&file),
        };
        let name = if entry.name.is_empty() { stem.into() } else { entry.name.clone() };
        // After a change of `format`, the other form's files are still ours.
        let mark = entry.mark.clone().or_else(|| marks::read(&file.labels(), &file.annotations()));
        Ok(Some((
            Entry { handle: handle.into(), uid: String::new(), version: fingerprint([bytes]), name, mark, ..entry },
            file,
        )))
    }

    fn scan(&self) -> Result<Vec<Entry>> {
        let children = files::children(&self.folder)?.unwrap_or_default();
        let ours = children.iter().filter(|(name, path)| name.ends_with(".yaml") && path.is_file());
        ours.filter_map(|(name, _)| self.load(name).map(|it| it.map(|(entry, _)| entry)).transpose()).collect()
    }

    fn indexed<T>(&self, fresh: bool, act: impl FnOnce(&mut Index) -> Result<T>) -> Result<T> {
        let mut slot = lock(&self.index);
        let current = match slot.take().filter(|(at, _)| !fresh && at.elapsed() < RESCAN) {
            Some(current) => current,
            None => {
                let mut index = Index::default();
                self.scan()?.iter().for_each(|entry| index.insert(entry, 0));
                (Instant::now(), index)
            }
        };
        act(&mut slot.insert(current).1)
    }

    fn find(&self, index: &Index, query: &Query) -> Result<Vec<Entry>> {
        let usual = query.name.as_ref().map(|name| format!("{name}.yaml"));
        let mut handles = index.find(query);
        handles.extend(usual.clone());
        let loaded = handles.iter().map(|handle| self.load(handle)).collect::<Result<Vec<_>>>()?;
        let entries = loaded.into_iter().flatten().map(|(entry, _)| entry);
        Ok(entries.filter(|entry| query.concerns(entry) || usual.as_ref() == Some(&entry.handle)).collect())
    }

    /// The file, if it is still as it was read.
    fn unchanged(&self, entry: &Entry) -> Result<Option<Value>> {
        match self.load(&entry.handle)? {
            Some((now, _)) if now.version != entry.version => {
                Err(Reason::Conflict.because(format!("{} changed meanwhile", entry.handle)))
            }
            found => Ok(found.map(|(_, file)| file)),
        }
    }

    fn save(&self, index: &mut Index, handle: &str, file: &Value, replace: bool) -> Result<()> {
        files::write(&self.folder.join(handle), &document::to_yaml(file), replace)?;
        self.load(handle)?.inspect(|(entry, _)| index.insert(entry, 0));
        Ok(())
    }

    fn file(&self, registration: &Registration, previous: Option<&Entry>, old: Option<Value>) -> Value {
        let Some((layout, namespace)) = &self.argocd else { return kubeconfig_file::document(registration, previous) };
        let blank =
            || Resource::SECRET.object(Some(namespace), &layout.handle(registration.name()), json!({"type": "Opaque"}));
        let mut secret = old.filter(|old| old["kind"] == "Secret").unwrap_or_else(blank);
        // `stringData` is for people to read, and a merge patch works on `data`.
        let plain = secret.map("/stringData");
        json_patch::merge(&mut secret, &json!({"stringData": null, "data": super::objects::secret_data(plain, [])}));
        json_patch::merge(&mut secret, &layout.patch(registration, previous));
        let plain: rollcall_core::Labels =
            secret.map("/data").into_keys().filter_map(|key| Some((key.clone(), secret.secret_text(&key)?))).collect();
        json_patch::merge(&mut secret, &json!({"stringData": plain, "data": null}));
        secret
    }
}

impl Render for Directory {
    fn accepts(&self) -> &[CredentialKind] {
        CredentialKind::ALL
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        self.argocd.as_ref().map_or_else(|| Ok(view.content()), |(layout, _)| layout.render(view))
    }
}

#[async_trait]
impl Target for Directory {
    async fn diagnose(&self) -> Vec<Finding> {
        files::diagnose(&self.folder)
    }

    async fn read(&self, query: &Query) -> Result<Vec<Entry>> {
        let entries = self.indexed(false, |index| self.find(index, query))?;
        if query.expected && query.server.is_none() && entries.is_empty() {
            return self.indexed(true, |index| self.find(index, query));
        }
        Ok(entries)
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        self.scan()
    }

    async fn write(&self, registration: &Registration, previous: Option<&Entry>) -> Result<()> {
        self.indexed(false, |index| {
            let query = Query::for_registration(registration);
            let is_new_place = previous.is_none_or(|entry| !query.has_server(entry));
            let is_rival =
                |entry: &Entry| previous.is_none_or(|own| own.handle != entry.handle && query.has_server(entry));
            if is_new_place && self.find(index, &query)?.iter().any(is_rival) {
                return Err(Reason::Conflict.because("another file with this name or server appeared meanwhile"));
            }
            let old = previous.map(|entry| self.unchanged(entry)).transpose()?.flatten();
            let handle = previous.map_or_else(|| format!("{}.yaml", registration.name()), |entry| entry.handle.clone());
            let replace = old.is_some();
            self.save(index, &handle, &self.file(registration, previous.filter(|_| replace), old), replace)
        })
    }

    async fn remove(&self, entry: &Entry) -> Result<()> {
        self.indexed(false, |index| {
            self.unchanged(entry)?;
            index.remove(&entry.handle);
            files::remove(&self.folder.join(&entry.handle))
        })
    }

    async fn release(&self, entry: &Entry) -> Result<()> {
        self.indexed(false, |index| {
            let Some(mut file) = self.unchanged(entry)? else { return Ok(()) };
            let is_secret = file["kind"] == "Secret";
            json_patch::merge(
                &mut file,
                &if is_secret { json!({"metadata": marks::released()}) } else { json!({"extensions": null}) },
            );
            self.save(index, &entry.handle, &file, true)
        })
    }
}
