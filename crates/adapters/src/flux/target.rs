//! Flux has no list of clusters. An entry is the object that a Kustomization or HelmRelease names
//! in `spec.kubeConfig`.
//!
//! That must be in the Flux object's own namespace (fluxcd/kustomize-controller,
//! `docs/spec/v1/kustomizations.md`). So the target's first namespace holds the entry, and each
//! further one holds a copy.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures::future::try_join_all;
use kube::ResourceExt;
use rollcall_clients::kubernetes::{Api, Resource};
use rollcall_core::names::object_name;
use rollcall_core::plan::{Render, View};
use rollcall_core::{
    Content, Credential, CredentialKind, Endpoint, Entry, Labels, Problem, Reason, Registration,
    Result,
};
use serde_json::{Value, json};

use super::forms::KubeconfigForm;
use crate::common::marks;
use crate::common::objects::{
    BuiltIn, CLUSTER_API_LABEL, COPY_OF, Companion, Hooks, Layout, Parsed, for_each_entry,
    needed_by_cluster_api, read_companions,
};

/// The label that tells entries from the namespace's other Secrets or ConfigMaps.
const ENTRY_LABEL: &str = "rollcall.dev/flux";
/// The label that makes Flux react to a change at once (fluxcd/pkg, `apis/meta/labels.go`).
const WATCH_LABEL: &str = "reconcile.fluxcd.io/watch";
/// The annotation, and the entry's setting, that lists the namespaces of the entry and its copies.
const NAMESPACES: &str = "rollcall.dev/namespaces";
const NAME_SUFFIX: &str = "-kubeconfig";

pub(super) struct Flux<F> {
    pub form: F,
    /// The entry's namespace, and then those of its copies.
    pub namespaces: Vec<String>,
}

struct ListedEntry {
    entry: Entry,
    /// The fingerprint of its `data`.
    data: String,
}

/// The namespaces in which an entry with this content has copies.
fn copy_namespaces<'a, K: BuiltIn>(api: &Api<K>, content: &'a Content) -> Vec<&'a str> {
    let Some(listed) = content.settings.get(NAMESPACES) else {
        return Vec::new();
    };
    let is_other = |namespace: &&str| Some(*namespace) != api.namespace();
    listed.split(',').filter(is_other).collect()
}

/// The copies that an entry with this handle and content has, or is to have.
fn copies<K: BuiltIn>(api: &Api<K>, handle: &str, content: &Content) -> Vec<Companion<K>> {
    let namespaces = copy_namespaces(api, content).into_iter();
    namespaces
        .map(|namespace| Companion::new(api.kube(), namespace, handle))
        .collect()
}

/// Cluster API's Secret has the name and the form of an entry.
fn is_cluster_apis(entry: &Entry) -> bool {
    entry.mark.is_none() && entry.content.labels.contains_key(CLUSTER_API_LABEL)
}

fn require_adoptable(previous: Option<&Entry>) -> Result<()> {
    match previous.filter(|entry| is_cluster_apis(entry)) {
        Some(entry) => Err(needed_by_cluster_api(Reason::NameTaken, &entry.handle)),
        None => Ok(()),
    }
}

fn agree_on(keys: &BTreeSet<String>, one: &Labels, other: &Labels) -> bool {
    keys.iter().all(|key| one.get(key) == other.get(key))
}

impl<F: KubeconfigForm> Flux<F> {
    /// Whether a copy has all that we wrote to the entry. Labels that others added do not count.
    /// `data` is the fingerprint of the entry's own.
    fn is_up_to_date(copy: &F::Object, data: &str, entry: &Entry) -> bool {
        if F::data_fingerprint(copy) != data || marks::of_object(copy) != entry.mark {
            return false;
        }
        let Some(mark) = &entry.mark else {
            return true;
        };
        let content = &entry.content;
        agree_on(&mark.owned.labels, copy.labels(), &content.labels)
            && agree_on(
                &mark.owned.annotations,
                copy.annotations(),
                &content.annotations,
            )
    }

    /// Of the entries with these handles, those whose copy in `namespace` is missing or out of date.
    async fn lacking_copy_in(
        api: &Api<F::Object>,
        namespace: &str,
        handles: BTreeSet<String>,
        listed: &BTreeMap<String, ListedEntry>,
    ) -> Result<BTreeSet<String>> {
        let mut lacking = handles.clone();
        let check = |copy: F::Object| {
            let handle = copy.name_any();
            let original = listed.get(&handle);
            if original.is_some_and(|it| Self::is_up_to_date(&copy, &it.data, &it.entry)) {
                lacking.remove(&handle);
            }
        };
        match read_companions(&api.kube().namespaced(namespace), handles, check).await {
            // An entry can name any namespace, and one that we may not read must not fail the
            // listing for all. The entry is incomplete, and so gets a read that reports the refusal.
            Err(problem) if problem.reason != Reason::Forbidden => Err(problem),
            _ => Ok(lacking),
        }
    }

    async fn write_copy(
        &self,
        copy: &Companion<F::Object>,
        registration: &Registration,
        entry: &Entry,
    ) -> Result<()> {
        let patch_for = |registration: &Registration| self.patch(registration, None);
        copy.put_copy(registration, entry, patch_for).await
    }
}

impl<F: KubeconfigForm> Render for Flux<F> {
    fn target_type(&self) -> &str {
        "flux"
    }

    fn accepts(&self) -> &[CredentialKind] {
        F::ACCEPTS
    }

    fn reason_to_skip(&self, entry: &Entry) -> Option<Problem> {
        is_cluster_apis(entry).then(|| needed_by_cluster_api(Reason::AlreadyThere, &entry.handle))
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        // See fluxcd/pkg, `runtime/client/kubeconfig.go`.
        if view.endpoint.insecure {
            let why = "Flux would ignore `insecure-skip-tls-verify`";
            return Err(Reason::EndpointUnsupported.because(why));
        }
        let mut content = self.form.render(view)?;
        let namespaces = self.namespaces.join(",");
        content.settings.insert(NAMESPACES.into(), namespaces);
        Ok(content)
    }
}

impl<F: KubeconfigForm> Layout for Flux<F> {
    type Object = F::Object;

    fn resource(&self) -> Resource {
        F::RESOURCE
    }

    fn selector(&self) -> Option<String> {
        Some(ENTRY_LABEL.into())
    }

    fn handle(&self, name: &str) -> String {
        object_name(&format!("{name}{NAME_SUFFIX}"))
    }

    fn name_from_handle<'h>(&self, handle: &'h str) -> &'h str {
        handle.strip_suffix(NAME_SUFFIX).unwrap_or(handle)
    }

    fn body(&self, registration: &Registration, _: Option<&Entry>) -> Value {
        json!({
            "metadata": {
                "labels": {ENTRY_LABEL: "true", WATCH_LABEL: "Enabled"},
                "annotations": {
                    NAMESPACES: registration.content.settings.get(NAMESPACES),
                    // A copy can become an entry. Its former entry must then no longer change it.
                    COPY_OF: null,
                },
            },
            "data": F::data(registration),
        })
    }

    fn parse(&self, object: &F::Object) -> Parsed {
        let mut content = F::parse(object);
        if let Some(listed) = object.annotations().get(NAMESPACES) {
            content.settings.insert(NAMESPACES.into(), listed.clone());
        }
        Parsed {
            name: None,
            content,
            is_complete: true,
        }
    }
}

#[async_trait]
impl<F: KubeconfigForm> Hooks for Flux<F> {
    /// An entry is incomplete while one of its copies is missing or out of date.
    async fn after_read(
        &self,
        api: &Api<F::Object>,
        object: &F::Object,
        entry: Entry,
    ) -> Result<Entry> {
        let data = F::data_fingerprint(object);
        let mut is_complete = true;
        for copy in copies(api, &entry.handle, &entry.content) {
            let found = copy.get().await?;
            is_complete &= found.is_some_and(|copy| Self::is_up_to_date(&copy, &data, &entry));
        }
        Ok(entry.unfinished_unless(is_complete))
    }

    async fn list(&self, api: &Api<F::Object>) -> Result<Vec<Entry>> {
        let mut listed = BTreeMap::new();
        let mut handles_by_namespace: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
        let add = |object: &F::Object, entry: Entry| {
            for namespace in copy_namespaces(api, &entry.content) {
                let handles = handles_by_namespace.entry(namespace.into()).or_default();
                handles.insert(entry.handle.clone());
            }
            let data = F::data_fingerprint(object);
            listed.insert(entry.handle.clone(), ListedEntry { entry, data });
        };
        for_each_entry(self, api, add).await?;

        let mut incomplete = BTreeSet::new();
        for (namespace, handles) in handles_by_namespace {
            incomplete.extend(Self::lacking_copy_in(api, &namespace, handles, &listed).await?);
        }
        let entries = listed
            .into_iter()
            .map(|(handle, it)| it.entry.unfinished_unless(!incomplete.contains(&handle)));
        Ok(entries.collect())
    }

    async fn endpoint(&self, _: &Api<F::Object>, object: &F::Object) -> Result<Option<Endpoint>> {
        Ok(F::endpoint(object))
    }

    async fn credential(
        &self,
        _: &Api<F::Object>,
        object: &F::Object,
    ) -> Result<Option<Credential>> {
        Ok(F::credential(object))
    }

    async fn check_room(
        &self,
        api: &Api<F::Object>,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<()> {
        require_adoptable(previous)?;
        let handle = self.handle_for(registration, previous);
        for copy in copies(api, &handle, &registration.content) {
            copy.require_not_foreign(registration, previous).await?;
        }
        Ok(())
    }

    async fn before_write(
        &self,
        api: &Api<F::Object>,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<()> {
        require_adoptable(previous)?;
        let handle = self.handle_for(registration, previous);
        for copy in copies(api, &handle, &registration.content) {
            copy.require_writable(registration, previous).await?;
        }
        let Some(entry) = previous else {
            return Ok(());
        };
        let wanted = copy_namespaces(api, &registration.content);
        for namespace in copy_namespaces(api, &entry.content) {
            let copy = Companion::new(api.kube(), namespace, &handle);
            if !wanted.contains(&namespace) {
                // It goes while the entry still lists it, so that a crash cannot orphan it.
                copy.remove(entry).await?;
            } else if marks::is_hand_over(entry, registration) {
                // Only the entry's present mark shows that the copy may change targets, so the copy
                // changes first.
                self.write_copy(&copy, registration, entry).await?;
            }
        }
        Ok(())
    }

    async fn after_write(
        &self,
        api: &Api<F::Object>,
        object: &F::Object,
        registration: &Registration,
    ) -> Result<()> {
        let entry = self.entry(object);
        for copy in copies(api, &entry.handle, &registration.content) {
            self.write_copy(&copy, registration, &entry).await?;
        }
        Ok(())
    }

    async fn before_remove(&self, api: &Api<F::Object>, entry: &Entry) -> Result<()> {
        let copies = copies(api, &entry.handle, &entry.content);
        try_join_all(copies.iter().map(|copy| copy.remove(entry))).await?;
        Ok(())
    }

    async fn before_release(&self, api: &Api<F::Object>, entry: &Entry) -> Result<()> {
        let copies = copies(api, &entry.handle, &entry.content);
        try_join_all(copies.iter().map(|copy| copy.release(entry))).await?;
        Ok(())
    }
}
