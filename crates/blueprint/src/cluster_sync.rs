//! Renders, writes and prunes one Blueprint's objects for one cluster in one site.

use std::collections::BTreeSet;
use std::sync::Arc;

use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_adapters::Platform;
use rollcall_adapters::blueprint::{
    DesiredNamespace, DesiredObject, Health, ObjectRef, PROJECT_ANNOTATION, Rendering, Request,
};
use rollcall_clients::kubernetes::{Api, Precondition, Resource};
use rollcall_core::{Reason, Result};

use crate::addons::{AddonState, in_order};
use crate::apply::{self, Manifest};
use crate::claim::{Claim, OWNER_ANNOTATION};
use crate::environment::Environment;
use crate::inventory::ObjectKey;
use crate::kind::BlueprintSpec;
use crate::ownership::{ListedCluster, Task};
use crate::rollout::Hold;
use crate::sharing::Share;
use crate::sites::ConnectedSite;
use crate::snapshot::{Seen, Snapshot};
use crate::{duplicates, namespaces};

mod assessment;

/// Carries out one [`Task`]: first [`Self::render`] and [`Self::assess`], then [`Self::apply`].
pub(crate) struct ClusterSync<'a> {
    pub task: Task<'a>,
    /// It stays empty for a cluster that is not wanted.
    pub rendering: Rendering,
    pub share: Share,
    spec: &'a BlueprintSpec,
    site: &'a ConnectedSite,
    claim: Claim<'a>,
    snapshot: &'a Snapshot,
    /// Some objects could not be rendered, because one that they need did not exist yet.
    pub lacked_prerequisites: bool,
    pub addons: Vec<AddonState>,
    /// Why the rollout leaves its add-ons as they are.
    pub hold: Option<Hold>,
    /// For each rendered object, what the snapshot has and whether that is as wanted.
    seen: Vec<(Option<Arc<Seen>>, bool)>,
    /// An add-on that it has is to be pruned.
    loses_addon: bool,
}

impl<'a> ClusterSync<'a> {
    pub(crate) fn new(
        task: Task<'a>,
        spec: &'a BlueprintSpec,
        site: &'a ConnectedSite,
        claim: Claim<'a>,
        snapshot: &'a Snapshot,
    ) -> Self {
        Self {
            task,
            rendering: Rendering::default(),
            share: Share::default(),
            spec,
            site,
            claim,
            snapshot,
            lacked_prerequisites: false,
            addons: Vec::new(),
            hold: None,
            seen: Vec::new(),
            loses_addon: false,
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

    /// Works out which objects the cluster should have. It writes nothing.
    pub(crate) async fn render(&mut self) -> Result<()> {
        if self.task.key.is_site_wide() && self.task.is_wanted {
            self.render_policies().await?;
        } else {
            self.render_for_cluster().await?;
        }
        if let Some(metadata) = &self.spec.common_metadata {
            let objects = self.rendering.objects.iter_mut();
            objects.for_each(|object| metadata.add_to(&mut object.body));
        }
        Ok(())
    }

    async fn render_for_cluster(&mut self) -> Result<()> {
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

        let mut prerequisites = Vec::new();
        for object in renderer.prerequisites(&request) {
            // The first round may have created it since the snapshot was taken.
            let live = match self.snapshot.get(self.site, &object).await? {
                Some(seen) => Some(seen.object.clone()),
                None => self.site.api_for(&object).get(&object.name).await?,
            };
            self.lacked_prerequisites |= live.is_none();
            prerequisites
                .extend(live.filter(|live| self.claim.owns(&ObjectKey::of(&object), live)));
        }
        let existing: Vec<&DynamicObject> = prerequisites.iter().collect();
        renderer.render_projects(&request, &existing, &mut self.rendering)?;
        duplicates::set_aside(self.site, self.snapshot, &mut self.rendering).await;
        if self.site.platform != Platform::Rancher && !self.share.leaves_namespaces {
            self.rendering.namespaces = DesiredNamespace::without_rancher(request.projects);
        }

        if let Some(engine) = renderer.engine()
            && self.spec.engine.as_deref() == Some(engine)
            && !self.share.leaves_addons
        {
            let addons = in_order(self.spec.addons.as_deref().unwrap_or_default());
            for addon in addons.map_err(|why| Reason::RequestRefused.because(why))? {
                let (namespace, rendering) = (&self.site.namespace, &mut self.rendering);
                let state = AddonState::render(addon, cluster, namespace, &**renderer, rendering)?;
                self.addons.push(state);
            }
        }
        Ok(())
    }

    async fn render_policies(&mut self) -> Result<()> {
        let renderer = &self.site.renderer;
        renderer.render_policies(&self.spec.declaration(), &mut self.rendering)?;
        duplicates::set_aside(self.site, self.snapshot, &mut self.rendering).await;
        // Rancher refuses a binding to a role template that is still to be created, so a new
        // template calls for a second round.
        for DesiredObject { reference, .. } in &self.rendering.objects {
            if !reference.kind.is_binding {
                self.lacked_prerequisites |=
                    self.snapshot.get(self.site, reference).await?.is_none();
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
        self.write_namespaces(environment).await?;
        self.addon_failure().map_or(Ok(()), Err)
    }

    /// Tries every object even if one fails, and returns the first problem.
    async fn write_objects(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (index, object, _) in self.outdated_objects() {
            if self.why_held(index).is_none() {
                let written = self.write_object(object).await;
                outcome = outcome.and(written);
            }
        }
        outcome
    }

    async fn write_object(&self, object: &DesiredObject) -> Result<()> {
        let reference = &object.reference;
        let key = ObjectKey::of(reference);
        let api = self.site.api_for(reference);
        let live = api.get(&reference.name).await?;
        let live = live.as_ref();
        if live.is_some_and(|live| !self.claim.owns(&key, live)) {
            return Err(Reason::RequestRefused.because(format!("{key} exists, and is another's")));
        }
        match apply::write(
            &api,
            &self.manifest(reference, &object.body_for(live)),
            live,
        )
        .await
        {
            Err(problem) if duplicates::is_refused_as_duplicate(&problem) => Ok(()),
            written => written,
        }
    }

    fn manifest<'m>(&'m self, object: &'m ObjectRef, body: &'m serde_json::Value) -> Manifest<'m> {
        Manifest {
            resource: object.kind.resource,
            name: &object.name,
            body,
            owner: &self.claim.annotation,
            atomic_fields: object.kind.atomic_fields,
        }
    }

    /// The recorded objects that are not rendered any more, in the order to delete them in. Each comes
    /// with whether it is to be deleted.
    fn unwanted(&self, recorded: &BTreeSet<ObjectKey>) -> Vec<(ObjectKey, ObjectRef, bool)> {
        let desired = self.desired_keys();
        let granted: BTreeSet<ObjectKey> =
            self.rendering.granted.iter().map(ObjectKey::of).collect();
        let replacements: BTreeSet<&str> = desired
            .union(&granted)
            .filter_map(ObjectKey::without_hash)
            .collect();
        let is_deleted = |key: &ObjectKey| {
            self.spec.prunes() || (key.without_hash()).is_some_and(|it| replacements.contains(it))
        };
        let mut unwanted: Vec<(ObjectKey, ObjectRef, bool)> = recorded
            .difference(&desired)
            .filter_map(|key| Some((key.clone(), key.object()?, is_deleted(key))))
            .collect();
        unwanted.sort_by_key(|(_, object, _)| {
            Platform::object_kinds().position(|kind| kind == object.kind)
        });
        unwanted
    }

    /// Deals with the recorded objects that are not rendered any more.
    async fn retire_unwanted(&self, recorded: &mut BTreeSet<ObjectKey>) -> Result<()> {
        for (key, object, is_deleted) in self.unwanted(recorded) {
            let is_addon = Health::applies_to(object.kind.resource);
            if is_addon && self.keeps_dropped_addons() {
                continue;
            }
            if !is_deleted
                && let Some(seen) = self.snapshot.get(self.site, &object).await?
                && seen.object.annotations().get(OWNER_ANNOTATION) == Some(&self.claim.annotation)
            {
                continue;
            }
            let api = self.site.api_for(&object);
            let live = api.get(&object.name).await?;
            // The inventory alone is no licence to delete. The object must say that it is ours.
            let Some(live) = live.filter(|live| self.claim.owns(&key, live)) else {
                recorded.remove(&key);
                continue;
            };
            if is_deleted {
                if live.metadata.deletion_timestamp.is_none() {
                    api.delete(&object.name, Precondition::unchanged(&live))
                        .await?;
                    tracing::info!(owner = self.claim.annotation, "deleted {key}");
                }
                // A cluster keeps its turn in a rollout until the platform has uninstalled the add-on.
                if !(is_addon && self.task.is_wanted) || live.finalizers().is_empty() {
                    recorded.remove(&key);
                }
            } else {
                // It stays as a leftover, under the key that its cluster has now.
                apply::set_owner(&api, &live, &self.claim.annotation).await?;
            }
        }
        Ok(())
    }

    /// In the cluster itself. `None` if it is to get no namespace.
    async fn namespace_api(&self, environment: &Environment) -> Result<Option<Api<DynamicObject>>> {
        let cluster =
            (self.task.wanted_cluster()).filter(|_| !self.rendering.namespaces.is_empty());
        let Some(identity) = cluster.and_then(|cluster| cluster.identity.as_ref()) else {
            return Ok(None);
        };
        let workload = environment.connect_to(&identity.id).await?;
        Ok(Some(workload.dynamic(Resource::NAMESPACE.dynamic(), None)))
    }

    async fn write_namespaces(&mut self, environment: &Environment) -> Result<()> {
        if self.site.platform != Platform::Rancher
            && let Some(identity) = self
                .task
                .wanted_cluster()
                .and_then(|it| it.identity.as_ref())
        {
            return namespaces::ensure(environment, &identity.id, &self.claim, &mut self.rendering)
                .await;
        }
        let Some(api) = self.namespace_api(environment).await? else {
            return Ok(());
        };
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
