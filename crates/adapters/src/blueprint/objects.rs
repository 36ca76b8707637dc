//! The objects that a platform renders, and what is known of their kinds.

use std::borrow::Cow;
use std::collections::BTreeSet;

use kube::core::DynamicObject;
use rollcall_clients::kubernetes::Resource;
use serde_json::Value;

use super::DesiredNamespace;

/// A kind that Blueprints make, with the rules that differ from kind to kind.
#[derive(Debug, PartialEq, Eq)]
pub struct ObjectKind {
    pub resource: Resource,
    pub naming: Naming,
    /// Its objects cannot be edited, so the part of a name after the last `-` is a hash of the
    /// content. A changed object gets a new hash, and replaces the one whose name is otherwise the
    /// same, even without `prune`.
    pub is_immutable: bool,
    /// Fields of `spec` that the platform writes into, and that are invalid with only its part
    /// left. Once the Blueprint no longer sets one, it is removed as a whole.
    pub atomic_fields: &'static [&'static str],
    /// JSON pointers to fields that are set when the object is created, and then keep their value.
    pub initial_fields: &'static [&'static str],
    /// It grants a role, so one of any name with the same fields does as well.
    pub is_binding: bool,
}

/// How an object shows which cluster it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// Its name starts with the cluster's.
    ClusterPrefix,
    /// Its name is the same for every cluster. If anything shows the cluster, it is a namespace
    /// that is named by the cluster's [handle](super::Cluster::handle).
    ClusterNamespace,
}

impl ObjectKind {
    /// A kind with no special rules, whose objects are named after their cluster.
    pub(crate) const fn new(
        api_version: &'static str,
        kind: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            resource: Resource::new(api_version, kind, plural),
            naming: Naming::ClusterPrefix,
            is_immutable: false,
            atomic_fields: &[],
            initial_fields: &[],
            is_binding: false,
        }
    }

    /// Names one object of this kind.
    pub fn object(&'static self, namespace: &str, name: &str) -> ObjectRef {
        ObjectRef {
            kind: self,
            namespace: namespace.into(),
            name: name.into(),
        }
    }
}

/// Names one object in a platform.
#[derive(Debug, PartialEq, Eq)]
pub struct ObjectRef {
    pub kind: &'static ObjectKind,
    /// Empty for a kind that has no namespaces.
    pub namespace: String,
    pub name: String,
}

/// An object that should exist in the platform.
pub struct DesiredObject {
    pub reference: ObjectRef,
    /// The fields that the Blueprint sets, without the object's type and names.
    pub body: Value,
}

impl DesiredObject {
    /// What to write, given the object as it is now: the body, with the present values of its
    /// kind's [initial fields](ObjectKind::initial_fields).
    pub fn body_for(&self, live: Option<&DynamicObject>) -> Cow<'_, Value> {
        let mut body = Cow::Borrowed(&self.body);
        for pointer in self.reference.kind.initial_fields {
            if let Some(present) = live.and_then(|live| live.data.pointer(pointer))
                && let Some(field) = body.to_mut().pointer_mut(pointer)
            {
                field.clone_from(present);
            }
        }
        body
    }
}

/// All that a Blueprint wants for one cluster in one platform.
#[derive(Default)]
pub struct Rendering {
    /// In the order in which they are to be written.
    pub objects: Vec<DesiredObject>,
    /// Bindings that are not to be written, because somebody else's grants the same.
    pub granted: Vec<ObjectRef>,
    pub namespaces: Vec<DesiredNamespace>,
    /// What the platform cannot express, in words for the Blueprint's status.
    pub unsupported: BTreeSet<String>,
}

impl Rendering {
    /// Adds an object. A null field in `body`, such as a `None`, is left out.
    pub(crate) fn add(&mut self, reference: ObjectRef, mut body: Value) {
        remove_nulls(&mut body);
        self.objects.push(DesiredObject { reference, body });
    }

    pub(crate) fn report_unsupported(&mut self, what: impl Into<String>) {
        self.unsupported.insert(what.into());
    }
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(remove_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        _ => {}
    }
}
