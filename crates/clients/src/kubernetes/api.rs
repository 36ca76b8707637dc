//! `kube`'s typed [`kube::Api`], with rollcall's rules around each call.
//!
//! - No error and no log line quotes what the server said, since a webhook or a gateway can put a
//!   credential there. `admission` has the one exception.
//! - A 404 means "absent" only if it names the very object that was asked for. A missing CRD or a
//!   proxy's error page is an error.
//! - Every call has a time limit, and a 401 makes the next call read its credentials again.

use std::fmt::Debug;
use std::sync::Arc;

use futures::stream::{BoxStream, StreamExt};
use http::StatusCode;
use k8s_openapi::NamespaceResourceScope;
use kube::Client;
use kube::api::{
    ApiResource, DeleteParams, ListParams, ObjectList, Patch, PatchParams, PostParams,
    Preconditions, VersionMatch, WatchEvent, WatchParams,
};
use kube::core::{DynamicResourceScope, Request, Status};
use rollcall_core::names::{is_dns_label, printable};
use rollcall_core::{Problem, Reason, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracing::instrument::WithSubscriber;

use super::client::problem_of_call;
use super::{Kube, problem_of};
use crate::failure::CALL_TIMEOUT;
use crate::limits::ReplyLimits;

/// Small pages bound the memory of a listing.
pub(super) const PAGE_SIZE: u32 = 200;
/// We list only a handful of objects in a workload cluster, which could send pages without end.
const MAX_WORKLOAD_PAGES: usize = 16;

/// The objects of one kind, in one namespace or in all.
pub struct Api<K> {
    kube: Kube,
    /// The client is made on first use and again after a 401, so `kube`'s `Api` is made for each call.
    open: Arc<dyn Fn(Client) -> kube::Api<K> + Send + Sync>,
    namespace: Option<String>,
}

impl<K> Clone for Api<K> {
    fn clone(&self) -> Self {
        Self {
            kube: self.kube.clone(),
            open: self.open.clone(),
            namespace: self.namespace.clone(),
        }
    }
}

/// What must still be true of an object for it to be deleted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Precondition<'a> {
    pub uid: Option<&'a str>,
    pub resource_version: Option<&'a str>,
}

impl<'a> Precondition<'a> {
    /// The object is exactly as it was read.
    pub fn unchanged(object: &'a impl kube::Resource) -> Self {
        Self {
            uid: object.meta().uid.as_deref(),
            resource_version: object.meta().resource_version.as_deref(),
        }
    }

    /// The object may have been edited, but it is not a new one of the same name.
    pub fn same_uid(object: &'a impl kube::Resource) -> Self {
        Self {
            uid: object.meta().uid.as_deref(),
            resource_version: None,
        }
    }
}

impl Kube {
    /// The objects of a kind in one namespace.
    pub fn namespaced<K>(&self, namespace: &str) -> Api<K>
    where
        K: kube::Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        let owned = namespace.to_owned();
        self.api(Some(namespace), move |client| {
            kube::Api::namespaced(client, &owned)
        })
    }

    /// The objects of a kind in every namespace, or of a kind that has no namespaces.
    pub fn all<K: kube::Resource<DynamicType = ()>>(&self) -> Api<K> {
        self.api(None, |client| kube::Api::all(client))
    }

    /// For a kind that is named at run time, read into a [`kube::core::Object`] or a
    /// [`kube::core::DynamicObject`]. With no namespace, it is as [`Self::all`].
    pub fn dynamic<K>(&self, resource: ApiResource, namespace: Option<&str>) -> Api<K>
    where
        K: kube::Resource<Scope = DynamicResourceScope, DynamicType = ApiResource>,
    {
        let owned = namespace.map(str::to_owned);
        self.api(namespace, move |client| match &owned {
            Some(namespace) => kube::Api::namespaced_with(client, namespace, &resource),
            None => kube::Api::all_with(client, &resource),
        })
    }

    fn api<K>(
        &self,
        namespace: Option<&str>,
        open: impl Fn(Client) -> kube::Api<K> + Send + Sync + 'static,
    ) -> Api<K> {
        Api {
            kube: self.clone(),
            open: Arc::new(open),
            namespace: namespace.map(str::to_owned),
        }
    }

    /// Runs any other work of `kube`'s, such as discovery, under the same rules as an [`Api`]'s
    /// calls. `call` names it in a failure.
    pub async fn run<T, F>(&self, call: &str, work: impl FnOnce(Client) -> F) -> Result<T>
    where
        F: Future<Output = kube::Result<T>>,
    {
        let reply = self.exchange(call, work(self.client().await?)).await?;
        reply.map_err(|error| problem_of_call(call, &error, None))
    }

    /// The inner result is the server's answer, for the caller to judge.
    async fn exchange<T>(
        &self,
        call: &str,
        work: impl Future<Output = kube::Result<T>>,
    ) -> Result<kube::Result<T>> {
        // `kube` logs the whole of a reply that it cannot parse, and that may be a Secret.
        let unlogged = work.with_subscriber(tracing::Dispatch::none());
        let Ok(reply) = tokio::time::timeout(CALL_TIMEOUT, unlogged).await else {
            return Err(Reason::Timeout.because(format!("{call} got no answer")));
        };
        if refusal(&reply, StatusCode::UNAUTHORIZED).is_some() {
            self.reconnect().await;
        }
        Ok(reply)
    }
}

impl<K: kube::Resource + Clone + DeserializeOwned + Debug + Send + 'static> Api<K> {
    /// The client that this uses, for reaching other kinds on the same server.
    pub fn kube(&self) -> &Kube {
        &self.kube
    }

    /// `None` for all namespaces, or a kind that has none.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// `kube`'s own `Api`, for its watchers and controllers. Pass its errors through [`problem_of`].
    pub async fn unchecked(&self) -> Result<kube::Api<K>> {
        if let Some(namespace) = self
            .namespace()
            .filter(|namespace| !is_dns_label(namespace))
        {
            return Err(invalid_name(namespace));
        }
        Ok((self.open)(self.kube.client().await?))
    }

    /// `None` only when this very object does not exist.
    pub async fn get(&self, name: &str) -> Result<Option<K>> {
        // An event or a mark can hold any text. No object can have such a name.
        if !is_possible_name(name) || !self.namespace().is_none_or(is_dns_label) {
            return Ok(None);
        }
        let api = self.unchecked().await?;
        let call = format!("GET {}/{name}", api.resource_url());
        let reply = self.kube.exchange(&call, api.get(name)).await?;
        if is_absent(&reply, name) {
            return Ok(None);
        }
        reply
            .map(Some)
            .map_err(|error| problem_of_call(&call, &error, None))
    }

    /// Hands over every object of a complete listing, a page at a time. Returns the listing's
    /// `resourceVersion`. An empty `labels` selects everything.
    pub async fn list(&self, labels: &str, mut each: impl FnMut(K)) -> Result<Option<String>> {
        let mut params = ListParams::default().labels(labels).limit(PAGE_SIZE);
        let mut page_count = 0;
        loop {
            let page = self.page(&params).await?;
            page_count += 1;
            page.items.into_iter().for_each(&mut each);
            let next = page.metadata.continue_.filter(|token| !token.is_empty());
            if next.is_none() {
                return Ok(page.metadata.resource_version);
            }
            if next == params.continue_token {
                return Err(Reason::BadReply.because("a listing's pages go round in a circle"));
            }
            if page_count == MAX_WORKLOAD_PAGES && self.kube.is_workload() {
                return Err(Reason::BadReply.because(format!(
                    "a listing is too large: it has more than {MAX_WORKLOAD_PAGES} pages, the \
                     limit for a workload cluster"
                )));
            }
            params.continue_token = next;
        }
    }

    /// One page of a listing.
    pub async fn page(&self, params: &ListParams) -> Result<ObjectList<K>> {
        let api = self.unchecked().await?;
        let call = format!("GET {}", api.resource_url());
        let reply = self.kube.exchange(&call, api.list(params)).await?;
        reply.map_err(|error| problem_of_call(&call, &error, None))
    }

    /// A few objects from the server's cache, which is quick however many others there are. The
    /// cache is no older than `version`; with `0`, it may be of any age.
    pub async fn select_cached(&self, labels: &str, version: &str) -> Result<Vec<K>> {
        let api = self.unchecked().await?;
        let call = format!("GET {}", api.resource_url());
        let params = ListParams::default()
            .labels(labels)
            .at(version)
            .matching(VersionMatch::NotOlderThan);
        // `Api::list` has no way to set a lower limit for one call.
        let work = async {
            let request = Request::new(api.resource_url()).list(&params);
            let mut request = request.map_err(kube::Error::BuildRequest)?;
            request.extensions_mut().insert(ReplyLimits::CACHED);
            api.clone().into_client().request(request).await
        };
        let reply: kube::Result<ObjectList<K>> = self.kube.exchange(&call, work).await?;
        reply
            .map(|list| list.items)
            .map_err(|error| problem_of_call(&call, &error, None))
    }

    /// The changes after `version`. The stream ends, or gives an error, when the watch does.
    /// The server ends it after 290 seconds at the latest.
    pub async fn watch(
        &self,
        labels: &str,
        version: &str,
    ) -> Result<BoxStream<'static, Result<WatchEvent<K>>>> {
        let api = self.unchecked().await?;
        let call = format!("GET {}", api.resource_url());
        let params = WatchParams::default().labels(labels);
        let reply = self
            .kube
            .exchange(&call, api.watch(&params, version))
            .await?;
        let events = reply.map_err(|error| problem_of_call(&call, &error, None))?;
        let checked = events.map(|event| match event {
            Ok(WatchEvent::Error(status)) => Err(problem_of(&kube::Error::Api(status))),
            other => other.map_err(|error| problem_of(&error)),
        });
        Ok(checked.boxed())
    }

    /// Creates `object`, which may be a `K` or any fuller description of one.
    pub async fn create(&self, object: &impl Serialize) -> Result<K> {
        let api = self.unchecked().await?;
        let call = format!("POST {}", api.resource_url());
        // `Api::create` takes only a `K`, which may hold just the fields that we read.
        let work = async {
            let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
            let request = Request::new(api.resource_url()).create(&PostParams::default(), body);
            let request = request.map_err(kube::Error::BuildRequest)?;
            api.clone().into_client().request(request).await
        };
        let reply = self.kube.exchange(&call, work).await?;
        reply.map_err(|error| problem_of_call(&call, &error, Some(&json!(object))))
    }

    /// Posts to a subresource, such as a ServiceAccount's `token`.
    pub async fn create_subresource<T>(
        &self,
        name: &str,
        subresource: &str,
        request: &T,
    ) -> Result<T>
    where
        T: Serialize + DeserializeOwned,
    {
        require_possible_name(name)?;
        let api = self.unchecked().await?;
        let call = format!("POST {}/{name}/{subresource}", api.resource_url());
        let params = PostParams::default();
        let reply = self
            .kube
            .exchange(
                &call,
                api.create_subresource(subresource, name, &params, request),
            )
            .await?;
        reply.map_err(|error| problem_of_call(&call, &error, Some(&json!(request))))
    }

    /// A JSON merge patch. `metadata.resourceVersion` or `metadata.uid` in it makes it conditional.
    /// An object that has been changed, replaced or deleted meanwhile is a conflict.
    pub async fn merge(&self, name: &str, patch: &Value) -> Result<K> {
        self.patch(
            name,
            None,
            &PatchParams::default(),
            Patch::Merge(patch),
            patch,
        )
        .await
    }

    /// A strategic merge patch, which only the built-in kinds take. It can change one item of a list
    /// with no conflict between those who change others.
    pub async fn merge_strategically(&self, name: &str, patch: &Value) -> Result<K> {
        let strategic = Patch::Strategic(patch);
        self.patch(name, None, &PatchParams::default(), strategic, patch)
            .await
    }

    /// As [`Self::merge`], for the status.
    pub async fn merge_status(&self, name: &str, patch: &Value) -> Result<K> {
        self.patch(
            name,
            Some("status"),
            &PatchParams::default(),
            Patch::Merge(patch),
            patch,
        )
        .await
    }

    /// Server-side apply. It takes over any field of `object` that another manager has set.
    pub async fn apply(&self, name: &str, manager: &str, object: &Value) -> Result<K> {
        self.patch(
            name,
            None,
            &PatchParams::apply(manager).force(),
            Patch::Apply(object),
            object,
        )
        .await
    }

    async fn patch(
        &self,
        name: &str,
        subresource: Option<&str>,
        params: &PatchParams,
        patch: Patch<&Value>,
        sent: &Value,
    ) -> Result<K> {
        require_possible_name(name)?;
        let api = self.unchecked().await?;
        let mut path = format!("{}/{name}", api.resource_url());
        if let Some(subresource) = subresource {
            path += &format!("/{subresource}");
        }
        let call = format!("PATCH {path}");
        let work = async {
            match subresource {
                Some(subresource) => {
                    api.patch_subresource(subresource, name, params, &patch)
                        .await
                }
                None => api.patch(name, params, &patch).await,
            }
        };
        let reply = self.kube.exchange(&call, work).await?;
        if is_absent(&reply, name) {
            return Err(Reason::Conflict.because(format!("{path} was deleted meanwhile")));
        }
        if has_other_uid(&reply) {
            return Err(Reason::Conflict.because(format!("{path} was replaced meanwhile")));
        }
        reply.map_err(|error| problem_of_call(&call, &error, Some(sent)))
    }

    /// Deletes the object if `precondition` holds. Its absence is success.
    pub async fn delete(&self, name: &str, precondition: Precondition<'_>) -> Result<()> {
        require_possible_name(name)?;
        let api = self.unchecked().await?;
        let call = format!("DELETE {}/{name}", api.resource_url());
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: precondition.uid.map(str::to_owned),
            resource_version: precondition.resource_version.map(str::to_owned),
        });
        let reply = self.kube.exchange(&call, api.delete(name, &params)).await?;
        if is_absent(&reply, name) {
            return Ok(());
        }
        reply
            .map(drop)
            .map_err(|error| problem_of_call(&call, &error, None))
    }
}

/// Whether an object of any kind could have this name. `kube` encodes all other characters.
fn is_possible_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && !name.contains(['/', '%'])
}

fn require_possible_name(name: &str) -> Result<()> {
    if is_possible_name(name) {
        return Ok(());
    }
    Err(invalid_name(name))
}

fn invalid_name(name: &str) -> Problem {
    Reason::RequestRefused.because(format!(
        "`{}` is no valid name in Kubernetes",
        printable(name)
    ))
}

fn refusal<T>(reply: &kube::Result<T>, code: StatusCode) -> Option<&Status> {
    match reply {
        Err(kube::Error::Api(status)) if status.code == code.as_u16() => Some(status),
        _ => None,
    }
}

fn is_absent<T>(reply: &kube::Result<T>, name: &str) -> bool {
    let details = refusal(reply, StatusCode::NOT_FOUND).and_then(|status| status.details.as_ref());
    details.is_some_and(|details| details.name == name)
}

/// The server takes a patch with an earlier object's uid for an attempt to change the uid, and
/// answers 422 where one would expect 409.
fn has_other_uid<T>(reply: &kube::Result<T>) -> bool {
    let details =
        refusal(reply, StatusCode::UNPROCESSABLE_ENTITY).and_then(|status| status.details.as_ref());
    details.is_some_and(|details| {
        details
            .causes
            .iter()
            .any(|cause| cause.field == "metadata.uid")
    })
}
