//! The trait that each platform implements for Blueprints.

use std::collections::BTreeMap;

use async_trait::async_trait;
use kube::core::DynamicObject;
use rollcall_clients::kubernetes::Kube;
use rollcall_core::{Labels, Result};

use super::{Declaration, Home, Installation, ObjectRef, Rendering, Request};

/// Turns a Blueprint into one platform's objects. A platform implements only what it has.
#[async_trait]
pub trait Renderer: Send + Sync {
    /// The value of a Blueprint's `engine` that gives the add-ons to this platform.
    fn engine(&self) -> Option<&'static str> {
        None
    }

    /// Fails, with the field and the mistake, if the platform could never do what is declared.
    fn check(&self, _declaration: &Declaration<'_>) -> Result<(), String> {
        Ok(())
    }

    /// Renders what exists once in the platform, and not once for each cluster.
    fn render_policies(
        &self,
        _declaration: &Declaration<'_>,
        _rendering: &mut Rendering,
    ) -> Result<()> {
        Ok(())
    }

    /// For a platform that has policies: an id that is the same for all sites that reach it.
    async fn platform_id(&self, _kube: &Kube) -> Result<String> {
        Ok(String::new())
    }

    /// The home of each cluster, by its handle.
    async fn homes(&self, _kube: &Kube) -> Result<BTreeMap<String, Home>> {
        Ok(BTreeMap::new())
    }

    /// Renders one add-on for one cluster. It is called only for the Blueprint's `engine`.
    fn render_addon(&self, _addon: &Installation<'_>, _rendering: &mut Rendering) -> Result<()> {
        Ok(())
    }

    /// The rendered objects that must exist before others can be rendered, because the platform
    /// fills in something that those others need.
    fn prerequisites(&self, _request: &Request<'_>) -> Vec<ObjectRef> {
        Vec::new()
    }

    /// Renders the projects and members for one cluster. `existing` holds those of the
    /// [prerequisites](Self::prerequisites) that exist and are the Blueprint's own.
    fn render_projects(
        &self,
        _request: &Request<'_>,
        _existing: &[&DynamicObject],
        _rendering: &mut Rendering,
    ) -> Result<()> {
        Ok(())
    }

    /// For a platform that is also a source: the clusters that it provisioned itself, by their key
    /// in that source. They have no entry in the platform.
    async fn provisioned_clusters(
        &self,
        _kube: &Kube,
    ) -> Result<BTreeMap<String, ProvisionedCluster>> {
        Ok(BTreeMap::new())
    }
}

/// What a platform knows of a cluster that it provisioned.
#[derive(Debug)]
pub struct ProvisionedCluster {
    /// The platform's own name for it, once it has one.
    pub handle: Option<String>,
    /// What a Blueprint's selector is matched against.
    pub labels: Labels,
}
