//! Downloads the agent's manifest from Rancher. The paths in comments are in rancher/rancher.
//!
//! The manifest's URL is a credential, and Rancher rotates it. So it is never kept, and never shown.

use http::StatusCode;
use k8s_openapi::api::core::v1::Secret;
use rollcall_clients::kubernetes::{Api, Kube};
use rollcall_clients::{Reply, Request};
use rollcall_core::{Reason, Result};

use super::wire::{RegistrationToken, TOKEN};
use crate::common::objects::secret_text;
use crate::rancher::address::PublicAddress;

const IMPORT_PATH: &str = "/v3/import/";
/// Stands for the token in the URL, where Rancher keeps the token in a Secret
/// (`pkg/controllers/dashboard/clusterregistrationtoken/status.go`).
const TOKEN_PLACEHOLDER: &str = "{token}";

/// Rancher's reply with the manifest for the cluster `id`.
pub(super) async fn download(kube: &Kube, id: &str) -> Result<Reply> {
    let Some(file) = manifest_file(kube, id).await? else {
        let why = "Rancher has not made the registration token yet";
        return Err(Reason::ImportPending.because(why));
    };
    let request = Request::get(format!("{IMPORT_PATH}{file}")).shown_as("/v3/import/…");
    let reply = PublicAddress::read(kube).await?.send(request).await?;
    // Rancher checks the token against a cache, which may not have a new one yet
    // (`pkg/api/norman/customization/clusterregistrationtokens/import.go`).
    if reply.status == StatusCode::BAD_REQUEST {
        let why = "Rancher does not know the registration token yet";
        return Err(Reason::ImportPending.because(why));
    }
    reply.success()
}

/// Whether `token` is the one that the manifest for the cluster `id` has now.
pub(super) async fn is_token_of(kube: &Kube, id: &str, token: &str) -> Result<bool> {
    Ok(manifest_file(kube, id).await? == Some(format!("{token}_{id}.yaml")))
}

async fn manifest_file(kube: &Kube, id: &str) -> Result<Option<String>> {
    let url = manifest_url(kube, id).await?;
    Ok(url.and_then(|url| Some(url.split_once(IMPORT_PATH)?.1.to_owned())))
}

/// `None` until Rancher has made the cluster's token, and all that goes with it.
async fn manifest_url(kube: &Kube, id: &str) -> Result<Option<String>> {
    let tokens: Api<RegistrationToken> = kube.dynamic(TOKEN.dynamic(), Some(id));
    let token = tokens.get("default-token").await?;
    let Some(status) = token.and_then(|token| token.status) else {
        return Ok(None);
    };
    let url = match status.manifest_url {
        Some(url) if url.contains(TOKEN_PLACEHOLDER) => url,
        complete_or_missing => return Ok(complete_or_missing),
    };
    let Some(secret_name) = status.token_secret_name else {
        return Ok(None);
    };
    let secret = kube.namespaced::<Secret>(id).get(&secret_name).await?;
    let token = secret
        .as_ref()
        .and_then(|secret| secret_text(secret, "token"));
    Ok(token.map(|token| url.replace(TOKEN_PLACEHOLDER, token)))
}
