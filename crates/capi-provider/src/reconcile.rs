//! One reconcile of one object: read it, take the next step, and report.

use std::time::Duration;

use kube::core::PartialObjectMeta;
use kube::runtime::controller::Action;
use rollcall_core::{Reason, Result};

use crate::claim::{self, Claim};
use crate::cloud::Cloud;
use crate::cluster_api::{
    CLUSTER_NAME_LABEL, DELETE_FOR_MOVE_ANNOTATION, MANAGED_BY_ANNOTATION, PAUSED_ANNOTATION,
};
use crate::conditions::{self, Outcome, Phase};
use crate::context::Context;
use crate::crd::{ManagedMachinePool, Status};
use crate::drive::Driver;
use crate::guard::{self, LAST_SEEN_ANNOTATION, ORPHAN_ANNOTATION, OwnerState};
use crate::hold::hold;
use crate::object::{Kind, ManagedObject};
use crate::owners::Owners;
use crate::{inputs, secrets};

/// A provisioned object is looked at this many times less often than one that is waiting.
const PROVISIONED_POLL_FACTOR: u32 = 20;

pub(crate) async fn reconcile(context: &Context, namespace: &str, name: &str) -> Result<Action> {
    // The watcher's cache may not show our own last write yet, so the object is read afresh.
    let Some(object) = ManagedObject::get(&context.kube, context.kind, namespace, name).await?
    else {
        return Ok(Action::await_change());
    };
    let mut reconciler = Reconciler {
        context,
        owners: Owners::read(context, &object).await?,
        status: object.status.clone(),
        object,
    };

    let poll = context.options.poll.0;
    match reconciler.advance().await {
        Ok(Outcome::Again) => Ok(Action::requeue(Duration::ZERO)),
        Ok(Outcome::Release) => {
            reconciler.release().await?;
            Ok(Action::await_change())
        }
        Ok(Outcome::Report(phase, message)) => {
            reconciler.report(phase, &message).await?;
            if phase == Phase::Provisioned {
                Ok(Action::requeue(poll * PROVISIONED_POLL_FACTOR))
            } else {
                Ok(Action::requeue(poll))
            }
        }
        // Something has changed since it was read. That is no news for the object's status.
        Err(problem) if problem.reason == Reason::Conflict => Err(problem),
        Err(problem) => {
            let message = format!("{}: {}.", problem.reason, problem.cause());
            reconciler.report(Phase::Error, &message).await?;
            let asked_wait = problem.retry_after.unwrap_or(Duration::ZERO);
            Ok(Action::requeue(poll + asked_wait))
        }
    }
}

struct Reconciler<'a> {
    context: &'a Context,
    object: ManagedObject,
    owners: Owners,
    /// The status to store at the end.
    status: Status,
}

impl Reconciler<'_> {
    async fn advance(&mut self) -> Result<Outcome> {
        self.note_owner_state().await?;
        if self.is_paused() {
            return Ok(Outcome::report(Phase::Paused, ""));
        }
        if self.object.is_deleting() {
            self.advance_deletion().await
        } else {
            self.advance_provisioning().await
        }
    }

    async fn advance_provisioning(&mut self) -> Result<Outcome> {
        // A backup's status may say otherwise.
        self.status.released = false;
        // `kubectl replace` drops the finalizer together with the owner.
        if self.object.may_have_run() {
            self.object.add_finalizer(&self.context.kube).await?;
        }
        if self.owners.direct().is_none() {
            let message = "Cluster API has not set its owner yet";
            return Ok(Outcome::report(Phase::WaitingForOwner, message));
        }
        if self.object.kind == Kind::MachinePool && !self.owners.has_control_plane() {
            return Ok(Outcome::report(Phase::WaitingForControlPlane, ""));
        }
        if let Some(other) = self.owners.other_control_plane(&self.object)
            && !self.object.may_have_run()
        {
            let message = format!(
                "the Cluster's control plane is `{other}`, so this object would make a second \
                 cluster. Use a TFCManagedCluster as the infrastructure"
            );
            return Ok(Outcome::report(Phase::SecondControlPlane, message));
        }
        self.object.add_finalizer(&self.context.kube).await?;
        secrets::keep(self.context, &mut self.object, &mut self.status).await?;
        self.advance_workspace().await
    }

    async fn advance_deletion(&mut self) -> Result<Outcome> {
        if self.status.released {
            return Ok(Outcome::Release);
        }
        let object = &self.object;
        let is_orphaned = object.annotation(ORPHAN_ANNOTATION) == Some("true");
        // An object that the archived provider made has a run, but no claim.
        let has_never_started = Claim::of(object).is_none() && !object.may_have_run();
        if is_orphaned || has_never_started {
            return Ok(claim::abandon(self.context, object).await);
        }
        if let Some(objection) = guard::objection(object, &self.owners) {
            return Ok(hold(self.context, object, &objection).await);
        }
        if self.has_pools().await? {
            let message = "its machine pools go first";
            return Ok(Outcome::report(Phase::WaitingForPools, message));
        }
        self.advance_workspace().await
    }

    /// Finds and claims the workspace, and then takes the next step in it.
    async fn advance_workspace(&mut self) -> Result<Outcome> {
        let cloud = inputs::cloud(self.context, &self.object).await?;
        claim::recover(self.context, &cloud, &mut self.object, &mut self.status).await?;
        let claim = Claim::ensure(self.context, &mut self.object).await?;
        let Some(found) = claim::find_workspace(&cloud, &self.object).await? else {
            return self.handle_missing_workspace(&cloud).await;
        };
        if let Some(outcome) = claim
            .acquire(&cloud, &found.workspace, &self.object)
            .await?
        {
            return Ok(outcome);
        }
        let id = &found.workspace.id;
        claim
            .record(self.context, &mut self.object, &mut self.status, id)
            .await?;
        let mut driver = Driver {
            context: self.context,
            object: &mut self.object,
            owners: &self.owners,
            status: &mut self.status,
            claim: &claim,
            cloud: &cloud,
            workspace_id: id,
            workspace_name: &found.workspace.attributes.name,
        };
        driver.drive(found.current_run).await
    }

    /// A workspace that the token may no longer see gives the same 404 as one that was deleted. And
    /// even one that was deleted may have left its infrastructure running.
    async fn handle_missing_workspace(&self, cloud: &Cloud) -> Result<Outcome> {
        let object = &self.object;
        let (spec, name) = (&object.spec, object.workspace_name());
        if object.is_deleting() && !object.may_have_run() {
            cloud.require_organization(&spec.organization).await?;
            return Ok(Outcome::Release);
        }
        // To create it again after a run would provision a second cluster beside the first.
        let is_new = !object.is_deleting() && !object.has_owned_workspace();
        if let Some(settings) = spec.create_workspace.as_ref().filter(|_| is_new) {
            cloud
                .create_workspace(&spec.organization, &name, settings)
                .await?;
            return Ok(Outcome::Again);
        }
        let id = object
            .workspace_id()
            .map_or(String::new(), |id| format!(" ({id})"));
        let message =
            format!("workspace `{name}`{id} does not exist, or the token may not see it.");
        Ok(Outcome::report(Phase::WorkspaceMissing, message))
    }

    /// The token may vanish as soon as its Secret is let go, so the status first says that it is no
    /// longer needed.
    async fn release(&mut self) -> Result<()> {
        if !self.object.has_finalizer() {
            return Ok(());
        }
        self.status.released = true;
        self.object
            .set_status(&self.context.kube, &self.status)
            .await?;
        secrets::let_go(self.context, &self.object).await?;
        self.object.remove_finalizer(&self.context.kube).await
    }

    /// Keeps the annotation up to date by which `guard` judges a deletion once the owners are gone.
    async fn note_owner_state(&mut self) -> Result<()> {
        // An object without our finalizer is deleted without us, so the note would serve nothing.
        if !self.object.has_finalizer() {
            return Ok(());
        }
        let Some(state) = OwnerState::current(&self.object, &self.owners) else {
            return Ok(());
        };
        let note = state.annotation(&self.owners);
        self.object
            .set_annotation(&self.context.kube, LAST_SEEN_ANNOTATION, note.as_deref())
            .await
    }

    fn is_paused(&self) -> bool {
        let is_annotated = [
            PAUSED_ANNOTATION,
            MANAGED_BY_ANNOTATION,
            DELETE_FOR_MOVE_ANNOTATION,
        ]
        .iter()
        .any(|key| self.object.annotation(key).is_some());
        // A deletion also waits for an owner that is only annotated, since that may be a move.
        let is_deletion_paused = self.object.is_deleting()
            && OwnerState::current(&self.object, &self.owners) == Some(OwnerState::Paused);
        is_annotated || self.owners.is_cluster_paused() || is_deletion_paused
    }

    /// Whether this is a control plane whose cluster still has pools. Cluster API deletes the pools
    /// first, but a person may not.
    async fn has_pools(&self) -> Result<bool> {
        if self.object.kind != Kind::ControlPlane {
            return Ok(false);
        }
        let Some(cluster) = self.object.label(CLUSTER_NAME_LABEL) else {
            return Ok(false);
        };
        // Only the metadata is read, so that a pool with an unreadable spec counts too.
        let kube = &self.context.kube;
        let pools =
            kube.namespaced::<PartialObjectMeta<ManagedMachinePool>>(&self.object.namespace);
        let mut has_pools = false;
        let selector = format!("{CLUSTER_NAME_LABEL}={cluster}");
        pools.list(&selector, |_| has_pools = true).await?;
        Ok(has_pools)
    }

    /// Stores the status, and logs a change of phase or message.
    async fn report(&mut self, phase: Phase, message: &str) -> Result<()> {
        let object = &mut self.object;
        let is_stuck = matches!(
            phase,
            Phase::Error | Phase::WorkspaceMissing | Phase::WorkspaceTaken
        );
        let message = &if is_stuck && object.is_deleting() {
            format!(
                "{message} To let go and keep the infrastructure, annotate it {ORPHAN_ANNOTATION}=true."
            )
        } else {
            message.to_owned()
        };
        if !conditions::is_reported(object, phase, message) {
            tracing::info!(
                kind = object.kind.resource().kind,
                namespace = object.namespace,
                name = object.name,
                reason = phase.as_str(),
                message
            );
        }
        self.status.conditions = conditions::conditions(object, self.status.ready, phase, message);
        object.set_status(&self.context.kube, &self.status).await
    }
}
