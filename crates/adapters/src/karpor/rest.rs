//! Karpor's REST API. The paths in comments are in KusionStack/karpor.
//!
//! It reports failures with HTTP 200 (`pkg/core/handler/util.go`), and its replies to writes hold
//! the credential (`pkg/core/manager/cluster/manager.go`). So no reply is ever quoted.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{Method, StatusCode};
use md5::{Digest, Md5};
use rollcall_clients::{Request, Service, escape};
use rollcall_core::plan::{Render, View};
use rollcall_core::{
    Content, CredentialKind, Endpoint, Entry, Labels, Mark, Problem, Reason, Registration, Result,
    Secret, kubeconfig,
};
use rollcall_reconciler::Query;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::cluster::{self, DESCRIPTION, DISPLAY_NAME, ParsedCluster, Texts};
use super::description;
use super::metadata::Metadata;
use super::wire::{Access, ClusterList, Envelope, MaskedCluster};
use crate::common::limits;
use crate::common::remote::Registry;

const ROOT: &str = "/rest-api/v1";
/// The same clusters in the Kubernetes-style API, which the same server serves.
const OBJECTS: &str = "/apis/cluster.karpor.io/v1beta1/clusters";

pub(super) struct RestApi {
    pub service: Service,
    pub texts: Texts,
}

/// How a call ended, unless it failed.
enum Answer<T> {
    /// With the envelope's `data`, if it has any.
    Success(Option<T>),
    /// Karpor says that the very cluster which the call named does not exist.
    NoSuchCluster,
}

impl RestApi {
    /// `handle` names the cluster that the call is about, if it is about one.
    async fn call<T: DeserializeOwned>(
        &self,
        request: Request,
        handle: Option<&str>,
    ) -> Result<Answer<T>> {
        let reply = self.service.send(request).await?;
        // See `pkg/core/middleware/readonly.go`.
        if reply.status == StatusCode::METHOD_NOT_ALLOWED {
            return Err(reply.refusal(Reason::RequestRefused, "Karpor is in read-only mode"));
        }
        let envelope: Envelope<T> = reply.json()?;
        let Some(is_success) = envelope.success else {
            return Err(reply.refusal(Reason::BadReply, "the reply is not Karpor's"));
        };
        if is_success {
            return Ok(Answer::Success(envelope.data));
        }
        // The envelope has no error code, so the words are all there is to go by.
        let message = envelope.message.as_deref();
        let says = |words: &str| message.is_some_and(|message| message.contains(words));
        if handle.is_some_and(|handle| says(&format!("\"{handle}\" not found"))) {
            Ok(Answer::NoSuchCluster)
        } else if says("already exists") {
            Err(reply.refusal(Reason::Conflict, "the name is taken"))
        } else if says("has been modified") {
            Err(reply.refusal(Reason::Conflict, "the entry changed meanwhile"))
        } else if says("failed to parse") {
            Err(reply.refusal(Reason::RequestRefused, "Karpor cannot parse the kubeconfig"))
        } else {
            Err(reply.refusal(Reason::ServerError, "Karpor reports a failure"))
        }
    }

    async fn save(&self, method: Method, handle: &str, body: &Value) -> Result<()> {
        let request = cluster_request(method, handle).json(body);
        match self.call::<IgnoredAny>(request, Some(handle)).await? {
            Answer::Success(_) => Ok(()),
            Answer::NoSuchCluster => {
                Err(Reason::Conflict.because("the entry was deleted meanwhile"))
            }
        }
    }

    /// `None` if Karpor has no such cluster.
    async fn cluster(&self, handle: &str) -> Result<Option<MaskedCluster>> {
        let request = cluster_request(Method::GET, handle);
        match self.call(request, Some(handle)).await? {
            Answer::Success(Some(object)) => Ok(Some(object)),
            Answer::Success(None) => Err(Reason::BadReply.because("Karpor gave no cluster")),
            Answer::NoSuchCluster => Ok(None),
        }
    }

    /// Replaces the credential. Gives a notice if that cost other people's labels.
    async fn rotate(
        &self,
        registration: &Registration,
        previous: &Entry,
    ) -> Result<Option<Problem>> {
        let handle = &previous.handle;
        let current = (self.cluster(handle).await?)
            .filter(|current| current.metadata.uid.as_deref() == previous.uid())
            .ok_or_else(|| Reason::Conflict.because("the entry was deleted meanwhile"))?;
        let mark = previous.mark.as_ref();
        let metadata = Metadata::new(current.metadata, mark);
        // A mark in the annotations must first be copied to the description, or a crash would leave
        // the entry unmarked. This call also fails in read-only mode, which does not cover the patch.
        if metadata.has_foreign_keys() || mark.is_some_and(is_from_kubernetes_api) {
            let texts = present_texts(previous, mark);
            self.save(Method::PUT, handle, &texts).await?;
        }
        if metadata.has_foreign_keys() {
            let access = cluster::access(&registration.endpoint, registration.credential.as_ref());
            if self
                .try_patch(handle, &metadata.rotation_patch(&access))
                .await?
            {
                return Ok(None);
            }
        }
        let credential = json!({"kubeConfig": kubeconfig_for(registration).expose()});
        self.save(Method::PUT, handle, &credential).await?;
        Ok(metadata.loss())
    }

    /// Returns false if the Kubernetes-style API is closed to us, as it is to the role
    /// `karpor-admin` (`config/default-karpor-admin-rbac.yaml`) or behind a gateway for REST alone.
    async fn try_patch(&self, handle: &str, patch: &Value) -> Result<bool> {
        let request = Request::new(Method::PATCH, format!("{OBJECTS}/{}", escape(handle)))
            .json(patch)
            .header("content-type", "application/merge-patch+json");
        let reply = self.service.send(request).await?;
        if reply.status.is_redirection()
            || matches!(reply.status.as_u16(), 400 | 401 | 403..=405 | 415 | 501)
        {
            return Ok(false);
        }
        match reply.json::<MaskedCluster>() {
            // A gateway may answer a path that it does not know with the dashboard's page.
            Err(_) if reply.status.is_success() => Ok(false),
            patched => patched.map(|_| true),
        }
    }
}

fn cluster_request(method: Method, handle: &str) -> Request {
    Request::new(method, format!("{ROOT}/cluster/{}", escape(handle)))
}

/// What Karpor shows in place of a token (`pkg/core/manager/cluster/util.go`).
fn mask(text: &str) -> String {
    let digest = hex::encode(Md5::digest(text));
    format!("{}{}{}", &digest[..4], "*".repeat(24), &digest[28..])
}

/// What Karpor shows in place of a field in base64.
fn mask_base64(text: &str) -> String {
    BASE64_STANDARD.encode(mask(text))
}

/// `spec.access` as Karpor will show it.
fn masked(mut access: Access) -> Access {
    access.ca_bundle = access.ca_bundle.as_deref().map(mask_base64);
    let credential = &mut access.credential;
    credential.service_account_token = credential.service_account_token.as_deref().map(mask);
    if let Some(x509) = &mut credential.x509 {
        x509.certificate = x509.certificate.as_deref().map(mask_base64);
        x509.private_key = x509.private_key.as_deref().map(mask_base64);
    }
    access
}

/// The fingerprint of a masked `spec.access`. Karpor may mask even a field that is empty.
fn masked_connection(mut access: Access) -> String {
    let masks_of_nothing = [mask(""), mask_base64("")];
    let token = &mut access.credential.service_account_token;
    for field in [&mut access.ca_bundle, token] {
        if field
            .as_ref()
            .is_some_and(|shown| masks_of_nothing.contains(shown))
        {
            *field = None;
        }
    }
    cluster::connection(&access)
}

/// This API's fingerprint of a connection, which has two parts.
///
/// The first is of the masks. It can be compared with what Karpor shows, and so reveals an edit by
/// hand. But a mask has only 32 bits, so the second is of the real values, and reveals every
/// rotation.
fn two_part_connection(access: Access) -> String {
    let exact = cluster::connection(&access);
    format!("{}:{exact}", masked_connection(masked(access)))
}

/// The Kubernetes-style API's fingerprint has one part.
fn is_from_kubernetes_api(mark: &Mark) -> bool {
    !mark.connection.contains(':')
}

fn entry_of(object: MaskedCluster) -> Entry {
    let MaskedCluster { metadata, spec } = object;
    let ParsedCluster { mark, mut content } =
        cluster::parse(&metadata.labels, &metadata.annotations, &spec);
    // The mark's whole fingerprint is believed as long as the masks agree with its first part.
    let shown = masked_connection(spec.access);
    content.connection = match &mark {
        Some(mark) if mark.connection.starts_with(&shown) => mark.connection.clone(),
        _ => shown,
    };
    let marked_name = mark.as_ref().and_then(Mark::name);
    Entry {
        name: marked_name.unwrap_or(&metadata.name).to_owned(),
        handle: metadata.name,
        uid: metadata.uid.unwrap_or_default(),
        version: metadata.resource_version.unwrap_or_default(),
        mark,
        content,
        ..Entry::default()
    }
}

fn kubeconfig_for(registration: &Registration) -> Secret {
    let endpoint = Endpoint {
        server: registration.endpoint.server_with_port(),
        ..registration.endpoint.clone()
    };
    let credential = registration.credential.as_ref();
    kubeconfig::render(registration.name(), &endpoint, credential)
}

/// A request body that sets both texts. Karpor clears a description that is left out.
fn texts_body(settings: &Labels, default_name: &str, mark: Option<&Mark>) -> Value {
    let text = settings.get(DESCRIPTION).map_or("", String::as_str);
    json!({
        DISPLAY_NAME: settings.get(DISPLAY_NAME).map_or(default_name, String::as_str),
        DESCRIPTION: description::encode(text, mark),
    })
}

fn wanted_texts(registration: &Registration, previous: Option<&Entry>) -> Value {
    let settings = registration.merged(previous).settings;
    texts_body(&settings, registration.name(), Some(&registration.mark))
}

/// The entry's texts as they are, with this mark or none. For an empty display name, Karpor takes
/// the object's name.
fn present_texts(entry: &Entry, mark: Option<&Mark>) -> Value {
    texts_body(&entry.content.settings, "", mark)
}

impl Render for RestApi {
    fn hides_ca(&self) -> bool {
        true
    }

    fn target_type(&self) -> &str {
        "karpor"
    }

    fn accepts(&self) -> &[CredentialKind] {
        cluster::ACCEPTS
    }

    fn notice(&self, view: &View<'_>) -> Option<Problem> {
        cluster::notice(view)
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        let mut content = self.texts.render(view)?;
        content.connection = two_part_connection(cluster::access(view.endpoint, view.credential));
        content.labels.clear();
        content.annotations.clear();
        limits::require_fits_object(&content)?;
        Ok(content)
    }
}

#[async_trait]
impl Registry for RestApi {
    fn handle(&self, query: &Query) -> Option<String> {
        query.name.as_deref().map(cluster::handle)
    }

    async fn get(&self, handle: &str) -> Result<Option<Entry>> {
        Ok(self.cluster(handle).await?.map(entry_of))
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        let request = Request::get(format!("{ROOT}/clusters"));
        let Answer::Success(Some(ClusterList { items })) = self.call(request, None).await? else {
            return Err(Reason::BadReply.because("Karpor gave no list of clusters"));
        };
        Ok(items.into_iter().flatten().map(entry_of).collect())
    }

    async fn create(
        &self,
        registration: &Registration,
        replaced: Option<&Entry>,
    ) -> Result<String> {
        let mut body = wanted_texts(registration, replaced);
        body["kubeConfig"] = kubeconfig_for(registration).expose().into();
        let handle = cluster::handle(registration.name());
        self.save(Method::POST, &handle, &body).await?;
        Ok(handle)
    }

    async fn update(&self, registration: &Registration, previous: &Entry) -> Result<()> {
        let notice = self.update_with_notice(registration, previous).await;
        notice.map(drop)
    }

    /// One PUT changes either the credential or the texts (`pkg/core/handler/cluster/cluster.go`).
    /// The texts go last, because the mark in them says that the new credential is in place.
    async fn update_with_notice(
        &self,
        registration: &Registration,
        previous: &Entry,
    ) -> Result<Option<Problem>> {
        let mut notice = None;
        if previous.content.connection != registration.content.connection {
            notice = self.rotate(registration, previous).await?;
        }
        let texts = wanted_texts(registration, Some(previous));
        let saved = self.save(Method::PUT, &previous.handle, &texts).await;
        // The next attempt will find no labels left to tell of.
        if let (Err(_), Some(notice)) = (&saved, &notice) {
            tracing::warn!(cluster = registration.name(), reason = %notice.reason, "{}", notice.message);
        }
        saved.map(|()| notice)
    }

    async fn delete(&self, entry: &Entry) -> Result<()> {
        // Without a version, reading the entry again has not shown that it is unchanged.
        if entry.version().is_none() {
            return Err(Reason::BadReply.because("Karpor gave a cluster without a version"));
        }
        let request = cluster_request(Method::DELETE, &entry.handle);
        self.call::<IgnoredAny>(request, Some(&entry.handle))
            .await?;
        Ok(())
    }

    async fn unmark(&self, entry: &Entry) -> Result<()> {
        let texts = present_texts(entry, None);
        self.save(Method::PUT, &entry.handle, &texts).await
    }
}
