//! Renders, writes and prunes one Blueprint's objects for one cluster in one site.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_adapters::Platform;
use rollcall_adapters::blueprint::{
    DesiredNamespace, DesiredObject, Installation, ObjectRef, PROJECT_ANNOTATION, Rendering,
    Request,
};
use rollcall_clients::kubernetes::{Api, Precondition, Resource};
use rollcall_core::{Reason, Result};

use crate::apply::{self, Manifest};
use crate::claim::Claim;
use crate::environment::Environment;
use crate::inventory::ObjectKey;
use crate::kind::BlueprintSpec;
use crate::ownership::{ListedCluster, Task};
use crate::sharing::Share;
use crate::sites::ConnectedSite;
use crate::{duplicates, namespaces};

/// Carries out one [`Task`]: first [`Self::render`], then [`Self::apply`].
pub(crate) struct ClusterSync<'a> {
    pub task: Task<'a>,
    /// It stays empty for a cluster that is not wanted.
    pub rendering: Rendering,
    pub share: Share,
    spec: &'a BlueprintSpec,
    site: &'a ConnectedSite,
    claim: Claim<'a>,
    /// What was read for the rendering, with `None` for an object that does not exist. It is kept
    /// so that no object is read twice.
    prerequisites: BTreeMap<ObjectKey, Option<DynamicObject>>,
}

impl<'a> ClusterSync<'a> {
    pub(crate) fn new(
        task: Task<'a>,
        spec: &'a BlueprintSpec,
        site: &'a ConnectedSite,
        claim: Claim<'a>,
    ) -> Self {
        Self {
            task,
            rendering: Rendering::default(),
            share: Share::default(),
            spec,
            site,
            claim,
            prerequisites: BTreeMap::new(),
        }
    }

    /// For messages: the cluster's origin, or its name once it has no entry.
    pub(crate) fn display_name(&self) -> String {
        let cluster = self.task.cluster;
        match cluster.and_then(|cluster| cluster.identity.as_ref()) {
            Some(identity) => identity.id.to_string(),
            None => self.task.key.display_name().into(),
        }
    }

    /// The keys of the rendered objects.
    pub(crate) fn desired_keys(&self) -> BTreeSet<ObjectKey> {
        let objects = self.rendering.objects.iter();
        objects
            .map(|object| ObjectKey::of(&object.reference))
            .collect()
    }

    /// Whether some objects could not be rendered, because one that they need did not exist yet.
    pub(crate) fn lacked_prerequisites(&self) -> bool {
        self.prerequisites.values().any(Option::is_none)
    }

    /// Works out which objects the cluster should have. It writes nothing.
    pub(crate) async fn render(&mut self) -> Result<()> {
        if self.task.key.is_site_wide() && self.task.is_wanted {
            return self.render_policies().await;
        }
        let Some(cluster) = self.task.wanted_cluster().and_then(ListedCluster::ready) else {
            return Ok(());
        };
        let renderer = &self.site.renderer;
        let request = Request {
            cluster,
            namespace: &self.site.namespace,
            identity_provider: self.spec.identity_provider.as_deref(),
            members: self.spec.members.as_deref().unwrap_or_default(),
            projects: self.spec.projects.as_deref().unwrap_or_default(),
        };

        for object in renderer.prerequisites(&request) {
            let live = self.site.api_for(&object).get(&object.name).await?;
            self.prerequisites.insert(ObjectKey::of(&object), live);
        }
        let existing: Vec<&DynamicObject> = self
            .prerequisites
            .iter()
            .filter_map(|(key, live)| live.as_ref().filter(|live| self.claim.owns(key, live)))
            .collect();
        renderer.render_projects(&request, &existing, &mut self.rendering)?;
        duplicates::set_aside(self.site, &mut self.rendering).await;
        if self.site.platform != Platform::Rancher && !self.share.leaves_namespaces {
            self.rendering.namespaces = DesiredNamespace::without_rancher(request.projects);
        }

        if let Some(engine) = renderer.engine()
            && self.spec.engine.as_deref() == Some(engine)
            && !self.share.leaves_addons
        {
            for addon in self.spec.addons.iter().flatten() {
                let installation = Installation::new(addon, cluster, &self.site.namespace)?;
                renderer.render_addon(&installation, &mut self.rendering)?;
            }
        }
        Ok(())
    }

    async fn render_policies(&mut self) -> Result<()> {
        let renderer = &self.site.renderer;
        renderer.render_policies(&self.spec.declaration(), &mut self.rendering)?;
        duplicates::set_aside(self.site, &mut self.rendering).await;
        // Rancher refuses a binding to a role template that is still to be created, so a new
        // template calls for a second round.
        for DesiredObject { reference, .. } in &self.rendering.objects {
            if !reference.kind.is_binding {
                let live = self.site.api_for(reference).get(&reference.name).await?;
                self.prerequisites.insert(ObjectKey::of(reference), live);
            }
        }
        Ok(())
    }

    /// Makes the platform match the rendering. `recorded` is the cluster's part of the inventory,
    /// and loses the objects that are gone or no longer ours.
    pub(crate) async fn apply(
        &mut self,
        environment: &Environment,
        recorded: &mut BTreeSet<ObjectKey>,
    ) -> Result<()> {
        // Nothing is deleted unless every write has succeeded. So a member whose role changes is
        // never without both the old role and the new.
        self.write_objects().await?;
        self.retire_unwanted(recorded).await?;
        self.write_namespaces(environment).await
    }

    /// Tries every object even if one fails, and returns the first problem.
    async fn write_objects(&self) -> Result<()> {
        let mut outcome = Ok(());
        for object in &self.rendering.objects {
            let written = self.write_object(object).await;
            outcome = outcome.and(written);
        }
        outcome
    }

    async fn write_object(&self, object: &DesiredObject) -> Result<()> {
        let reference = &object.reference;
        let key = ObjectKey::of(reference);
        let api = self.site.api_for(reference);
        let fresh_read;
        let live = if let Some(earlier_read) = self.prerequisites.get(&key) {
            earlier_read.as_ref()
        } else {
            fresh_read = api.get(&reference.name).await?;
            fresh_read.as_ref()
        };
        if live.is_some_and(|live| !self.claim.owns(&key, live)) {
            return Err(Reason::RequestRefused.because(format!("{key} exists, and is another's")));
        }
        let manifest = Manifest {
            resource: reference.kind.resource,
            name: &reference.name,
            body: &object.body_for(live),
            owner: &self.claim.annotation,
            atomic_fields: reference.kind.atomic_fields,
        };
        match apply::write(&api, &manifest, live).await {
            Err(problem) if duplicates::is_refused_as_duplicate(&problem) => Ok(()),
            written => written,
        }
    }

    /// Deals with the recorded objects that are not rendered any more.
    async fn retire_unwanted(&self, recorded: &mut BTreeSet<ObjectKey>) -> Result<()> {
        let desired = self.desired_keys();
        let mut unwanted: Vec<(ObjectKey, ObjectRef)> = recorded
            .difference(&desired)
            .filter_map(|key| Some((key.clone(), key.object()?)))
            .collect();
        unwanted.sort_by_key(|(_, object)| {
            Platform::object_kinds().position(|kind| kind == object.kind)
        });

        let granted: BTreeSet<ObjectKey> =
            self.rendering.granted.iter().map(ObjectKey::of).collect();
        let replacements: BTreeSet<&str> = desired
            .union(&granted)
            .filter_map(ObjectKey::without_hash)
            .collect();
        for (key, object) in unwanted {
            let is_replaced = key
                .without_hash()
                .is_some_and(|start| replacements.contains(start));
            let api = self.site.api_for(&object);
            let live = api.get(&object.name).await?;
            // The inventory alone is no licence to delete. The object must say that it is ours.
            let Some(live) = live.filter(|live| self.claim.owns(&key, live)) else {
                recorded.remove(&key);
                continue;
            };
            if self.spec.prunes() || is_replaced {
                api.delete(&object.name, Precondition::unchanged(&live))
                    .await?;
                tracing::info!(owner = self.claim.annotation, "deleted {key}");
                recorded.remove(&key);
            } else {
                // It stays as a leftover, under the key that its cluster has now.
                apply::set_owner(&api, &live, &self.claim.annotation).await?;
            }
        }
        Ok(())
    }

    async fn write_namespaces(&mut self, environment: &Environment) -> Result<()> {
        if self.rendering.namespaces.is_empty() {
            return Ok(());
        }
        let cluster = self.task.wanted_cluster();
        let Some(identity) = cluster.and_then(|cluster| cluster.identity.as_ref()) else {
            return Ok(());
        };
        if self.site.platform != Platform::Rancher {
            return namespaces::ensure(environment, &identity.id, &self.claim, &mut self.rendering)
                .await;
        }
        let workload = environment.connect_to(&identity.id).await?;
        let api = workload.dynamic(Resource::NAMESPACE.dynamic(), None);
        for namespace in &self.rendering.namespaces {
            self.write_namespace(&api, namespace).await?;
        }
        Ok(())
    }

    /// A namespace that somebody else made joins the project, unless it is in another one.
    async fn write_namespace(
        &self,
        api: &Api<DynamicObject>,
        namespace: &DesiredNamespace,
    ) -> Result<()> {
        let name = &namespace.name;
        let live = api.get(name).await?;
        if let Some(live) = &live {
            let project = live.annotations().get(PROJECT_ANNOTATION);
            let is_in_other_project = project.is_some_and(|project| {
                !project.is_empty() && Some(project) != namespace.project.as_ref()
            });
            let key = ObjectKey::new(Resource::NAMESPACE, None, name);
            if is_in_other_project && !self.claim.owns(&key, live) {
                let message = format!("namespace `{name}` is in another project");
                return Err(Reason::RequestRefused.because(message));
            }
        }
        let manifest = Manifest {
            resource: Resource::NAMESPACE,
            name,
            body: &namespace.body,
            owner: &self.claim.annotation,
            atomic_fields: &[],
        };
        apply::write(api, &manifest, live.as_ref()).await
    }
}
