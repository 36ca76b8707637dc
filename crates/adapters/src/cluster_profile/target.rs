//! An entry as a ClusterProfile, with the cluster's endpoint as one of its access providers.

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use kube::ResourceExt;
use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Api, Resource};
use rollcall_core::names::{fingerprint, object_name};
use rollcall_core::plan::{Render, View};
use rollcall_core::{Content, CredentialKind, Endpoint, Entry, Registration, Result, kubeconfig};
use serde_json::{Map, Value, json};

use super::health::{Health, PATIENCE, Probe};
use super::status::{self, Shown};
use super::wire::{AccessProvider, CLUSTER_PROFILE, ClusterProfile};
use crate::common::endpoint;
use crate::common::objects::{Hooks, Layout, Parsed, for_each_entry, require_identity};

/// How we name ourselves as a profile's cluster manager.
const MANAGER: &str = "rollcall";
/// The annotation that names the access provider that we wrote, so that it can be removed when the
/// config names another. Profiles of format 1 lack it.
const WRITTEN_PROVIDER: &str = "rollcall.dev/access-provider";
/// What one read waits for a cluster that did not answer last time. It is below the second after
/// which a read counts as overdue.
const BRIEF_PATIENCE: Duration = Duration::from_millis(800);
const PROBES_AT_ONCE: usize = 64;
/// How long one listing goes on probing.
const PROBING_TIME: Duration = Duration::from_secs(20);

pub(super) struct Inventory {
    /// The name of our access provider.
    pub provider_name: String,
    pub probes: bool,
    pub context: Context,
}

impl Inventory {
    /// Whether the profile's health and version are as a write would leave them. A read has no
    /// credential, so it asks as anybody could. `if_silent` is its patience with a cluster that is
    /// shown as not answering.
    async fn is_current(
        &self,
        profile: &ClusterProfile,
        entry: &Entry,
        if_silent: Duration,
    ) -> bool {
        // Any other profile is somebody else's, or is about to be written anyway.
        let mark = entry.mark.as_ref();
        let Some(mark) = mark.filter(|mark| mark.target.is_some() && entry.is_intact()) else {
            return true;
        };
        let health = match status::shown(profile) {
            Shown::Foreign => return true,
            Shown::Missing => return false,
            Shown::Ours(health) => health,
        };
        if self.probes == (health == Health::NotProbed) {
            return false;
        }
        // A profile lacks the login that a proxy may need.
        let provider = self
            .own_provider(profile)
            .filter(|_| self.probes && !mark.proxied);
        let Some(endpoint) = provider.and_then(|ours| endpoint::of_cluster(&ours.cluster)) else {
            return true;
        };
        let patience = match health {
            Health::Unanswered => if_silent,
            _ => PATIENCE,
        };
        let probe = Probe::anonymous(&endpoint, patience).await;
        !status::is_outdated(profile, health, &probe)
    }

    /// The access provider that we wrote last, under its present name or its former one.
    fn own_provider<'a>(&self, profile: &'a ClusterProfile) -> Option<&'a AccessProvider> {
        provider_named(profile, &self.provider_name)
            .or_else(|| provider_named(profile, written_name(profile)?))
    }

    /// The profile's access providers, with ours in place of the one that we wrote before. If ours
    /// is there already, the order stays as it is.
    fn wanted_providers(
        &self,
        profile: &ClusterProfile,
        endpoint: &Endpoint,
    ) -> Vec<AccessProvider> {
        let ours = AccessProvider {
            name: Some(self.provider_name.clone()),
            cluster: public_cluster_block(endpoint),
            other_fields: Map::new(),
        };
        let is_foreign = |provider: &AccessProvider| {
            !provider.is_named(&self.provider_name)
                && written_name(profile).is_none_or(|name| !provider.is_named(name))
        };
        let mut wanted = providers(profile).to_vec();
        wanted.retain(|provider| *provider == ours || is_foreign(provider));
        // A profile of format 1 may hold the proxy's password in a provider whose name the config
        // no longer has.
        if let Some(proxy_url) = &endpoint.proxy_url {
            for provider in &mut wanted {
                if provider.cluster.is_object()
                    && provider.addresses().proxy_url.as_ref() == Some(proxy_url)
                {
                    provider.cluster["proxy-url"] = without_login(proxy_url).into();
                }
            }
        }
        if !wanted.contains(&ours) {
            wanted.push(ours);
        }
        wanted
    }
}

fn providers(profile: &ClusterProfile) -> &[AccessProvider] {
    let status = profile.status.as_ref();
    let providers = status.and_then(|status| status.access_providers.as_deref());
    providers.unwrap_or(&[])
}

fn provider_named<'a>(profile: &'a ClusterProfile, name: &str) -> Option<&'a AccessProvider> {
    providers(profile)
        .iter()
        .find(|provider| provider.is_named(name))
}

fn written_name(profile: &ClusterProfile) -> Option<&str> {
    Some(profile.annotations().get(WRITTEN_PROVIDER)?)
}

/// The endpoint as the `cluster` block of a kubeconfig, fit for everybody to read.
fn public_cluster_block(endpoint: &Endpoint) -> Value {
    let public = Endpoint {
        proxy_url: endpoint.proxy_url.as_deref().map(without_login),
        ..endpoint.clone()
    };
    kubeconfig::document("", &public, None)["clusters"][0]["cluster"].take()
}

/// A proxy's URL without the user and the password that it may hold.
fn without_login(url: &str) -> String {
    match (url.split_once(':'), url.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, address))) => format!("{scheme}://{address}"),
        _ => url.into(),
    }
}

impl Render for Inventory {
    fn target_type(&self) -> &str {
        "cluster-profile"
    }

    fn accepts(&self) -> &[CredentialKind] {
        &[]
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        Ok(Content {
            connection: fingerprint([public_cluster_block(view.endpoint).to_string()]),
            ..view.content()
        })
    }
}

impl Layout for Inventory {
    type Object = ClusterProfile;

    fn resource(&self) -> Resource {
        CLUSTER_PROFILE
    }

    fn handle(&self, name: &str) -> String {
        object_name(name)
    }

    /// The spec is written only once. Its manager cannot be changed, so an adopted profile keeps
    /// the one that it has.
    fn body(&self, registration: &Registration, previous: Option<&Entry>) -> Value {
        if previous.is_some() {
            return json!({});
        }
        json!({
            "metadata": {
                "labels": {"x-k8s.io/cluster-manager": MANAGER},
                "annotations": {WRITTEN_PROVIDER: self.provider_name},
            },
            "spec": {"displayName": registration.name(), "clusterManager": {"name": MANAGER}},
        })
    }

    fn parse(&self, profile: &ClusterProfile) -> Parsed {
        let mut content = Content::default();
        // Somebody else's profile has no provider of ours, but its server is taken all the same.
        let provider = self.own_provider(profile).or(providers(profile).first());
        if let Some(server) = provider.and_then(|provider| provider.addresses().server) {
            content.server = server;
        }
        if let Some(ours) = provider_named(profile, &self.provider_name) {
            content.connection = fingerprint([ours.cluster.to_string()]);
        }
        Parsed {
            name: None,
            content,
            is_complete: written_name(profile).is_none_or(|name| name == self.provider_name),
        }
    }
}

#[async_trait]
impl Hooks for Inventory {
    async fn after_read(
        &self,
        _: &Api<ClusterProfile>,
        profile: &ClusterProfile,
        entry: Entry,
    ) -> Result<Entry> {
        let is_current = self.is_current(profile, &entry, BRIEF_PATIENCE).await;
        Ok(entry.unfinished_unless(is_current))
    }

    /// Clusters that do not answer must not fail the listing, so probing ends in time. The order is
    /// random, so that each cluster has its turn in some sweep.
    async fn list(&self, api: &Api<ClusterProfile>) -> Result<Vec<Entry>> {
        let mut listed = Vec::new();
        for_each_entry(self, api, |profile, entry| {
            listed.push((profile.clone(), entry))
        })
        .await?;
        let mut order = Vec::from_iter(0..listed.len());
        fastrand::shuffle(&mut order);
        let all = &listed;
        let checks: Vec<(usize, bool)> = stream::iter(order)
            .map(|at| async move { (at, self.is_current(&all[at].0, &all[at].1, PATIENCE).await) })
            .buffer_unordered(PROBES_AT_ONCE)
            .take_until(tokio::time::sleep(PROBING_TIME))
            .collect()
            .await;
        let mut entries = Vec::from_iter(listed.into_iter().map(|(_, entry)| entry));
        for (at, is_current) in checks {
            entries[at] = std::mem::take(&mut entries[at]).unfinished_unless(is_current);
        }
        Ok(entries)
    }

    async fn endpoint(
        &self,
        _: &Api<ClusterProfile>,
        profile: &ClusterProfile,
    ) -> Result<Option<Endpoint>> {
        let provider = self.own_provider(profile);
        Ok(provider.and_then(|provider| endpoint::of_cluster(&provider.cluster)))
    }

    /// Writes the status, which takes a call of its own. The annotation changes last, so that it
    /// names the former provider for as long as that may be there.
    async fn after_write(
        &self,
        api: &Api<ClusterProfile>,
        profile: &ClusterProfile,
        registration: &Registration,
    ) -> Result<()> {
        let name = profile.name_any();
        let mut version = profile.resource_version();
        let wanted = self.wanted_providers(profile, &registration.endpoint);
        let mut changes = match status::shown(profile) {
            Shown::Foreign => Map::new(),
            _ if self.probes => status::changes(
                profile,
                &Probe::for_write(registration, &self.context).await,
            ),
            _ => status::changes(profile, &Probe::only(Health::NotProbed)),
        };
        if wanted != providers(profile) {
            changes.insert("accessProviders".into(), json!(wanted));
        }
        if !changes.is_empty() {
            let patch = json!({
                "metadata": {"resourceVersion": version},
                "status": changes,
            });
            let updated = api.merge_status(&name, &patch).await?;
            require_identity(&updated)?;
            version = updated.resource_version();
        }
        if written_name(profile) != Some(self.provider_name.as_str()) {
            let patch = json!({"metadata": {
                "resourceVersion": version,
                "annotations": {WRITTEN_PROVIDER: self.provider_name},
            }});
            api.merge(&name, &patch).await?;
        }
        Ok(())
    }
}
