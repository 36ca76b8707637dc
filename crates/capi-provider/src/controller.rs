//! Runs one controller for each kind, on `kube`'s runtime.

use std::pin::pin;
use std::sync::Arc;

use futures::StreamExt;
use futures::future::join;
use kube::ResourceExt;
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::controller::{self, Action, Controller};
use kube::runtime::reflector::ObjectRef;
use rollcall_clients::kubernetes::{Connection, Kube, Lease, watch_problem, watcher_config};
use rollcall_clients::{NoCloud, SecretRef};
use rollcall_core::{Problem, Reason, Result};

use crate::cloud::Clouds;
use crate::cluster_api::{self, CLUSTER_NAME_LABEL};
use crate::context::Context;
use crate::object::Kind;
use crate::options::Options;
use crate::reconcile::reconcile;

const LEASE_NAME: &str = "rollcall-capi-provider";
const CONCURRENT_RECONCILES: u16 = 16;

/// The watches read nothing but metadata. One object with an unreadable spec would otherwise fail
/// the whole watch, and each reconcile reads its object afresh anyway.
type Watched = PartialObjectMeta<DynamicObject>;

/// Runs until a signal ends it, or the Lease is lost.
pub(crate) async fn run(options: Options) -> Result<()> {
    let client_context = rollcall_clients::Context {
        base: Default::default(),
        cloud: Arc::new(NoCloud),
    };
    let connection = Connection {
        in_cluster: options.kubeconfig.is_none(),
        kubeconfig: options.kubeconfig.clone().map(SecretRef::File),
        ..Connection::default()
    };
    let kube = Kube::new(&connection, &client_context);
    let clusters = cluster_api::discover_clusters(&kube).await?;
    let context = Context {
        kind: Kind::ControlPlane,
        options: Arc::new(options),
        kube,
        clouds: Arc::new(Clouds::new(client_context)),
        direct_owners: clusters.clone(),
        clusters,
    };

    let Some(namespace) = &context.options.lease_namespace else {
        return run_controllers(&context).await;
    };
    let mut lease = Lease::new(context.kube.clone(), namespace, LEASE_NAME);
    lease.acquire(|problem| tracing::error!("{problem}")).await;
    let result = tokio::select! {
        result = run_controllers(&context) => result,
        lost = lease.keep() => return Err(lost),
    };
    lease.release().await;
    result
}

async fn run_controllers(for_control_planes: &Context) -> Result<()> {
    let mut control_planes = pin!(run_controller(for_control_planes.clone()));
    // Control planes are served even while the management cluster has no MachinePool kind.
    let machine_pools = tokio::select! {
        resource = await_machine_pool_kind(for_control_planes) => resource,
        result = &mut control_planes => return result,
    };
    let pools = run_controller(Context {
        kind: Kind::MachinePool,
        direct_owners: machine_pools,
        ..for_control_planes.clone()
    });
    let (control_planes_result, pools_result) = join(control_planes, pools).await;
    control_planes_result.and(pools_result)
}

async fn await_machine_pool_kind(context: &Context) -> ApiResource {
    loop {
        match cluster_api::discover_machine_pools(&context.kube, &context.clusters).await {
            Ok(resource) => return resource,
            Err(problem) => log_watch_failure(&problem),
        }
        tokio::time::sleep(context.options.poll.0).await;
    }
}

/// Reconciles an object when it changes, and when its Cluster or MachinePool does.
async fn run_controller(context: Context) -> Result<()> {
    let resource = context.kind.resource();
    let objects = watched_api(&context, &resource).await?;
    let mut controller = Controller::new_with(objects, watcher_config(), resource.clone());

    let mut owner_kinds = vec![context.clusters.clone()];
    if context.kind == Kind::MachinePool {
        owner_kinds.push(context.direct_owners.clone());
    }
    for owner_kind in owner_kinds {
        let owners = watched_api(&context, &owner_kind).await?;
        let store = controller.store();
        let resource = resource.clone();
        let dependents = move |owner: Watched| {
            let mut objects = store.state();
            objects.retain(|object| may_depend_on(object, &owner));
            objects
                .iter()
                .map(|object| ObjectRef::from_obj_with(&**object, resource.clone()))
                .collect::<Vec<_>>()
        };
        controller = controller.watches_with(owners, owner_kind, watcher_config(), dependents);
    }

    let results = controller
        .with_config(controller::Config::default().concurrency(CONCURRENT_RECONCILES))
        .shutdown_on_signal()
        .run(reconcile_watched, retry_later, Arc::new(context));
    let mut results = pin!(results);
    while let Some(result) = results.next().await {
        if let Err(controller::Error::QueueError(error)) = result
            && let Some(problem) = watch_problem(&error)
        {
            log_watch_failure(&problem);
        }
    }
    Ok(())
}

async fn watched_api(context: &Context, resource: &ApiResource) -> Result<kube::Api<Watched>> {
    let namespace = context.options.namespace.as_deref();
    let api = context.kube.dynamic::<Watched>(resource.clone(), namespace);
    api.unchecked().await
}

/// It goes by names alone, since a needless reconcile does no harm.
fn may_depend_on(object: &Watched, owner: &Watched) -> bool {
    if object.metadata.namespace != owner.metadata.namespace {
        return false;
    }
    let Some(owner_name) = &owner.metadata.name else {
        return false;
    };
    let mut references = object.owner_references().iter();
    object.labels().get(CLUSTER_NAME_LABEL) == Some(owner_name)
        || references.any(|reference| reference.name == *owner_name)
}

async fn reconcile_watched(object: Arc<Watched>, context: Arc<Context>) -> Result<Action> {
    let Some(namespace) = &object.metadata.namespace else {
        return Err(Reason::BadReply.because("the object has no namespace"));
    };
    reconcile(&context, namespace, &object.name_any()).await
}

/// For a failure that could not be put into the object's status.
fn retry_later(object: Arc<Watched>, problem: &Problem, context: Arc<Context>) -> Action {
    tracing::warn!(name = object.name_any(), reason = %problem.reason, "{}", problem.cause());
    Action::requeue(context.options.poll.0)
}

fn log_watch_failure(problem: &Problem) {
    tracing::error!(reason = %problem.reason, "a watch failed: {}", problem.cause());
}
