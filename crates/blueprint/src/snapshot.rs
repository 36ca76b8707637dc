//! The platforms' objects as one pass sees them. Each kind is listed once, when it is first needed.
//!
//! A snapshot only tells what needs no write. Each write and each deletion reads its object afresh.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kube::ResourceExt;
use kube::core::DynamicObject;
use rollcall_adapters::blueprint::{Health, ObjectRef};
use rollcall_clients::kubernetes::{Api, Kube, Resource};
use rollcall_clients::lock;
use rollcall_core::{Reason, Result};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::claim::OWNER_ANNOTATION;
use crate::sites::ConnectedSite;

/// Less than one cluster's work may take. Otherwise each cluster would start the listing anew.
const TIME_LIMIT: Duration = Duration::from_secs(25);

/// The objects of one kind, in one namespace or in all.
#[derive(Clone)]
pub(crate) struct Collection {
    /// It tells collections apart, and names this one in messages.
    pub name: String,
    pub resource: Resource,
    pub api: Api<DynamicObject>,
}

/// An object without the parts that take much memory and that nothing compares.
pub(crate) struct Seen {
    pub object: DynamicObject,
    /// `None` for a kind that installs no add-on.
    pub health: Option<Health>,
}

/// By namespace and name.
type Listing = BTreeMap<(String, String), Arc<Seen>>;

struct Listed {
    collection: Collection,
    listing: OnceCell<Result<Listing>>,
}

#[derive(Default)]
pub(crate) struct Snapshot {
    by_collection: Mutex<BTreeMap<String, Arc<Listed>>>,
}

impl Snapshot {
    /// `None` if the object did not exist.
    pub(crate) async fn get(
        &self,
        site: &ConnectedSite,
        object: &ObjectRef,
    ) -> Result<Option<Arc<Seen>>> {
        let resource = object.kind.resource;
        // A site's namespace may have changed since the object was made.
        if site.namespace.is_empty() || site.namespace == object.namespace {
            let listed = self.place_of(site.collection(resource));
            match listed
                .listing
                .get_or_init(|| listed.collection.list())
                .await
            {
                Ok(listing) => {
                    let key = (object.namespace.clone(), object.name.clone());
                    return Ok(listing.get(&key).cloned());
                }
                // The role that format 1 asked for has `get` alone.
                Err(problem) if problem.reason == Reason::Forbidden => {}
                Err(problem) => return Err(problem.clone()),
            }
        }
        let live = site.api_for(object).get(&object.name).await?;
        Ok(live.map(|live| Arc::new(Seen::of(resource, live))))
    }

    /// Those that the pass has needed.
    pub(crate) fn collections(&self) -> Vec<Collection> {
        let all = lock(&self.by_collection);
        all.values().map(|it| it.collection.clone()).collect()
    }

    fn place_of(&self, collection: Collection) -> Arc<Listed> {
        let mut all = lock(&self.by_collection);
        let place = all.entry(collection.name.clone()).or_insert_with(|| {
            Arc::new(Listed {
                collection,
                listing: OnceCell::new(),
            })
        });
        place.clone()
    }
}

impl Collection {
    pub(crate) fn new(
        site: &str,
        kube: &Kube,
        resource: Resource,
        namespace: Option<&str>,
    ) -> Self {
        Self {
            name: format!("{site}: {} of {}", resource.plural, resource.api_version),
            resource,
            api: kube.dynamic(resource.dynamic(), namespace),
        }
    }

    async fn list(&self) -> Result<Listing> {
        let mut listing = Listing::new();
        let pages = self.api.list("", |object| {
            let key = (object.namespace().unwrap_or_default(), object.name_any());
            listing.insert(key, Arc::new(Seen::of(self.resource, object)));
        });
        let too_slow = |_| {
            Reason::OutOfTime.because(format!(
                "listing the {} took too long",
                self.resource.plural
            ))
        };
        tokio::time::timeout(TIME_LIMIT, pages)
            .await
            .map_err(too_slow)??;
        Ok(listing)
    }
}

impl Seen {
    fn of(resource: Resource, mut object: DynamicObject) -> Self {
        let health = Health::of(resource, &object);
        object.metadata.managed_fields = None;
        if !object.annotations().contains_key(OWNER_ANNOTATION) {
            object.metadata.annotations = None;
            object.data = Value::Null;
        } else if let Some(fields) = object.data.as_object_mut().filter(|_| health.is_some()) {
            fields.remove("status");
        }
        Self { object, health }
    }
}
