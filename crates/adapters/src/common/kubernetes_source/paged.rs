//! Reads all of a source's objects and their kubeconfigs in pages, for a sweep.

use std::collections::BTreeMap;

use futures::future::join_all;
use k8s_openapi::api::core::v1::Secret;
use kube::Resource as _;
use kube::api::ListParams;
use rollcall_core::{Observation, Origin, Result};
use rollcall_reconciler::{Observations, ShownCheck};

use super::key::ObjectKey;
use super::kind::{FurtherInspection, Kind};
use super::kubeconfig_secret::KubeconfigSecret;
use super::objects::Objects;
use crate::common::Inspection;

const PAGE_SIZE: u32 = 200;
/// No selector picks the kubeconfigs alone. This leaves out the commonest and largest other Secrets.
const LIKELY_TYPES: &str = "type!=helm.sh/release.v1,type!=kubernetes.io/tls,\
    type!=kubernetes.io/service-account-token,type!=kubernetes.io/dockerconfigjson";
/// A page costs the server about as much as this many single reads. A listing is given up once it
/// has cost as much as to read each Secret would, as where a few kubeconfigs are among many Secrets.
const READS_PER_PAGE: usize = 10;
const READS_AT_ONCE: usize = 16;

/// One listed object, until its Secret has been read.
struct Listed {
    key: String,
    inspection: Inspection,
    location: KubeconfigSecret,
    is_shown: Option<ShownCheck>,
}

/// The objects that wait for each Secret, by the Secret's namespace and name.
type BySecret = BTreeMap<(String, String), Vec<Listed>>;

/// One pass over a source.
pub(super) struct PagedRead<'a, K: Kind> {
    pub source: &'a str,
    pub identity: String,
    pub objects: &'a Objects<K>,
    pub inspect_further: FurtherInspection<K::Object>,
    pub found: &'a mut Observations,
}

impl<K: Kind> PagedRead<'_, K> {
    /// Reports the objects in one namespace, or in all.
    pub(super) async fn report_all(&mut self, scope: Option<&str>) -> Result<()> {
        let mut waiting = BySecret::new();
        let mut without_secret = Vec::new();
        let add = |object: K::Object| {
            let Some((namespace, listed)) = self.inspect(&object) else {
                return;
            };
            if listed.inspection.needs_kubeconfig() {
                let secret = (namespace, listed.location.name.clone());
                // Nearly every Secret has one user, and a `Vec` would make room for four.
                let users = waiting
                    .entry(secret)
                    .or_insert_with(|| Vec::with_capacity(1));
                users.push(listed);
            } else {
                without_secret.push(listed);
            }
        };
        self.objects.api(scope).await?.list("", add).await?;
        self.report(without_secret, None).await;
        self.list_secrets(&mut waiting).await?;
        self.get_secrets(waiting).await;
        Ok(())
    }

    /// Gives the object's namespace too. `None` for an object that the source's filter leaves out,
    /// whose Secret is none of its business unless it has a record.
    fn inspect(&self, object: &K::Object) -> Option<(String, Listed)> {
        let key = ObjectKey::of(object.meta())?;
        let mut inspection = self.objects.inspect(object);
        if inspection.is_filtered_out() {
            return None;
        }
        let mut location = K::kubeconfig_secret(object);
        (self.inspect_further)(object, &mut inspection, &mut location);
        let listed = Listed {
            key: key.to_string(),
            inspection,
            location,
            is_shown: K::status_check(object),
        };
        Some((key.namespace.into(), listed))
    }

    /// Reports the objects whose Secrets a listing shows, and leaves the others in `waiting`.
    async fn list_secrets(&mut self, waiting: &mut BySecret) -> Result<()> {
        let kube = &self.objects.kube;
        let secrets = match (waiting.keys().next(), waiting.keys().next_back()) {
            (Some((first, _)), Some((last, _))) if first == last => kube.namespaced(first),
            _ => kube.all::<Secret>(),
        };
        let mut params = ListParams::default().fields(LIKELY_TYPES).limit(PAGE_SIZE);
        for _ in 0..waiting.len() / READS_PER_PAGE {
            let page = secrets.page(&params).await?;
            for secret in page.items {
                let key = ObjectKey::of(&secret.metadata);
                let key = key.map(|key| (key.namespace.into(), key.name.into()));
                if let Some(users) = key.and_then(|key| waiting.remove(&key)) {
                    self.report(users, Some(&secret)).await;
                }
            }
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() || waiting.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// An object whose Secret cannot be read is left to its own event, which reports that.
    async fn get_secrets(&mut self, waiting: BySecret) {
        let kube = &self.objects.kube;
        let mut waiting = waiting.into_iter().peekable();
        while waiting.peek().is_some() {
            let mut reads = Vec::new();
            for ((namespace, name), users) in waiting.by_ref().take(READS_AT_ONCE) {
                let secrets = kube.namespaced::<Secret>(&namespace);
                reads.push(async move { (secrets.get(&name).await, users) });
            }
            // All end before any is reported, since a report may have to wait for the sweep.
            for (secret, users) in join_all(reads).await {
                if let Ok(secret) = secret {
                    self.report(users, secret.as_ref()).await;
                }
            }
        }
    }

    async fn report(&mut self, objects: Vec<Listed>, secret: Option<&Secret>) {
        let intake = self.objects.config.intake(None);
        for listed in objects {
            let id = Origin::new(self.source, &listed.key).unkeyed_cluster();
            let state = (listed.location).state(&id, listed.inspection, secret, intake);
            let observation = Observation::single(Some(self.identity.clone()), state);
            self.found
                .report(listed.key, observation, listed.is_shown)
                .await;
        }
    }
}
