//! Makes the projects' namespaces in a cluster that no Rancher of the Blueprint has.

use std::time::Duration;

use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_adapters::blueprint::{
    DesiredNamespace, POD_SECURITY_LABEL, PROJECT_ANNOTATION, Rendering,
};
use rollcall_clients::kubernetes::{Api, Resource};
use rollcall_core::{ClusterId, Problem, Reason, Result};

use crate::apply::{self, Manifest};
use crate::claim::{Claim, OWNER_ANNOTATION};
use crate::environment::Environment;

/// Every pass waits this long for a cluster behind a firewall that drops packets.
pub(crate) const CONTACT_TIME_LIMIT: Duration = Duration::from_secs(5);

/// A platform may reach clusters that rollcall cannot, so such a cluster is named in the status and
/// does not fail. One that answers with a refusal does.
pub(crate) async fn ensure(
    environment: &Environment,
    cluster: &ClusterId,
    claim: &Claim<'_>,
    rendering: &mut Rendering,
) -> Result<()> {
    let Some((first, others)) = rendering.namespaces.split_first() else {
        return Ok(());
    };
    let contact = async {
        let workload = environment.connect_to(cluster).await;
        let workload = workload.map_err(|problem| problem.as_reason(Reason::Unreachable))?;
        let api: Api<DynamicObject> = workload.dynamic(Resource::NAMESPACE.dynamic(), None);
        let live = api.get(&first.name).await?;
        Ok::<_, Problem>((api, live))
    };
    let (api, live) = match tokio::time::timeout(CONTACT_TIME_LIMIT, contact).await {
        Ok(Ok(contact)) => contact,
        Ok(Err(problem)) if !matches!(problem.reason, Reason::Unreachable | Reason::Timeout) => {
            return Err(problem);
        }
        _ => {
            let note = format!("{cluster}: its namespaces are unchecked: rollcall cannot reach it");
            rendering.unsupported.insert(note);
            return Ok(());
        }
    };
    let mut outcome = write(&api, claim, first, live.as_ref()).await;
    for namespace in others {
        let live = api.get(&namespace.name).await?;
        outcome = outcome.and(write(&api, claim, namespace, live.as_ref()).await);
    }
    outcome
}

/// A namespace that somebody else made is written only for its Pod Security level.
async fn write(
    api: &Api<DynamicObject>,
    claim: &Claim<'_>,
    namespace: &DesiredNamespace,
    live: Option<&DynamicObject>,
) -> Result<()> {
    let mut body = namespace.body.clone();
    let mut owner = &claim.annotation;
    if let Some(live) = live {
        let project = live.annotations().get(PROJECT_ANNOTATION);
        let project = project.filter(|project| !project.is_empty());
        let present_owner = live.annotations().get(OWNER_ANNOTATION);
        if let Some(ours) = present_owner.filter(|owner| claim.is_same_blueprint(owner)) {
            // Another site may have written it, such as a Rancher that cannot be listed just now.
            owner = ours;
            if let Some(project) = project {
                body["metadata"]["annotations"][PROJECT_ANNOTATION] = project.as_str().into();
            }
        } else {
            let wanted = namespace.body["metadata"]["labels"][POD_SECURITY_LABEL].as_str();
            let present = live.labels().get(POD_SECURITY_LABEL).map(String::as_str);
            let Some(wanted) = wanted.filter(|wanted| Some(*wanted) != present) else {
                return Ok(());
            };
            if let Some(holder) = present_owner.or(project) {
                return Err(Reason::RequestRefused.because(format!(
                    "namespace `{}` belongs to `{holder}`, and its level is not `{wanted}`",
                    namespace.name
                )));
            }
        }
    }
    let manifest = Manifest {
        resource: Resource::NAMESPACE,
        name: &namespace.name,
        body: &body,
        owner,
        atomic_fields: &[],
    };
    apply::write(api, &manifest, live).await
}
