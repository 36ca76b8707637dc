//! Writes one object by server-side apply, so that only the Blueprint's own fields change.
//!
//! The caller has read the object and found it to be ours, or absent. Every write here fails if
//! that has changed since: a new object is created by POST, which an apply could not make
//! conditional, and an update names the uid and the `resourceVersion` that were read.

pub(crate) mod drift;
mod managed_fields;
mod removal;

use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_clients::kubernetes::{Api, Resource};
use rollcall_core::Result;
use serde_json::{Value, json};

use crate::claim::OWNER_ANNOTATION;

const FIELD_MANAGER: &str = "rollcall-blueprint";
/// Holds the body that was last written. By it a read shows that a field is no longer wanted, and
/// which fields are ours on an object that was not written by apply.
const APPLIED_ANNOTATION: &str = "rollcall.dev/applied";

/// An object as a Blueprint wants it.
pub(crate) struct Manifest<'a> {
    pub resource: Resource,
    pub name: &'a str,
    /// The fields that the Blueprint sets.
    pub body: &'a Value,
    /// The value of [`OWNER_ANNOTATION`].
    pub owner: &'a str,
    /// See [`rollcall_adapters::blueprint::ObjectKind::atomic_fields`].
    pub atomic_fields: &'a [&'a str],
}

impl Manifest<'_> {
    /// The body, with our own annotations.
    fn fields(&self) -> Value {
        let mut fields = self.body.clone();
        let annotations = &mut fields["metadata"]["annotations"];
        annotations[OWNER_ANNOTATION] = self.owner.into();
        annotations[APPLIED_ANNOTATION] = self.body.to_string().into();
        fields
    }

    /// Whether the object needs no write.
    pub(crate) fn is_met_by(&self, live: &DynamicObject) -> bool {
        drift::is_up_to_date(live, &self.fields())
    }
}

/// Creates or updates the object. If it is as wanted already, this makes no call.
pub(crate) async fn write(
    api: &Api<DynamicObject>,
    manifest: &Manifest<'_>,
    live: Option<&DynamicObject>,
) -> Result<()> {
    if live.is_some_and(|live| manifest.is_met_by(live)) {
        return Ok(());
    }
    let fields = manifest.fields();
    let mut object = manifest
        .resource
        .object(api.namespace(), manifest.name, fields);
    let Some(live) = live else {
        api.create(&object).await?;
        return Ok(());
    };
    let prepared = prepare_for_apply(api, manifest, live).await?;
    set_preconditions(&mut object, prepared.as_ref().unwrap_or(live));
    api.apply(manifest.name, FIELD_MANAGER, &object).await?;
    Ok(())
}

/// Changes only whose the object is. An apply would also remove every field that it left out.
pub(crate) async fn set_owner(
    api: &Api<DynamicObject>,
    live: &DynamicObject,
    owner: &str,
) -> Result<()> {
    let present_owner = live.annotations().get(OWNER_ANNOTATION);
    if present_owner.is_some_and(|present_owner| present_owner == owner) {
        return Ok(());
    }
    let mut patch = json!({"metadata": {"annotations": {OWNER_ANNOTATION: owner}}});
    set_preconditions(&mut patch, live);
    api.merge(&live.name_any(), &patch).await?;
    Ok(())
}

/// Makes sure that the coming apply leaves none of the fields that the Blueprint has dropped.
/// Returns the patched object, or `None` if the apply can do it all.
async fn prepare_for_apply(
    api: &Api<DynamicObject>,
    manifest: &Manifest<'_>,
    live: &DynamicObject,
) -> Result<Option<DynamicObject>> {
    let Some(last_body) = last_body(live).filter(|last_body| last_body != manifest.body) else {
        return Ok(None);
    };
    let mut patch = removal::patch(&last_body, manifest.body, manifest.atomic_fields);
    let api_version = manifest.resource.api_version;
    if let Some(entries) = managed_fields::upgrade(live, &last_body, FIELD_MANAGER, api_version) {
        patch["metadata"]["managedFields"] = json!(entries);
    }
    if patch == json!({}) {
        return Ok(None);
    }
    set_preconditions(&mut patch, live);
    api.merge(manifest.name, &patch).await.map(Some)
}

/// `None` for a namespace that we have not written yet, or if somebody spoiled the annotation.
pub(crate) fn last_body(live: &DynamicObject) -> Option<Value> {
    let text = live.annotations().get(APPLIED_ANNOTATION)?;
    serde_json::from_str(text).ok().filter(Value::is_object)
}

/// Makes a patch or an apply fail unless the object is still exactly `live`.
fn set_preconditions(request: &mut Value, live: &DynamicObject) {
    request["metadata"]["uid"] = json!(live.metadata.uid);
    request["metadata"]["resourceVersion"] = json!(live.metadata.resource_version);
}
