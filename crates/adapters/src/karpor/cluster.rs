//! A cluster in Karpor's own terms, whichever API it goes through. The paths in comments are in
//! KusionStack/karpor.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rollcall_core::names::{fingerprint, object_name};
use rollcall_core::plan::View;
use rollcall_core::{
    Content, Credential, CredentialKind, Endpoint, Labels, Mark, Problem, Reason, Result, Template,
    canonical_server,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::description;
use super::wire::{Access, AccessCredential, ClusterSpec, X509};
use crate::common::marks;

/// Karpor's image has the AWS CLI, and no other login plugin (`Dockerfile`).
pub(super) const ACCEPTS: &[CredentialKind] = &[
    CredentialKind::Token,
    CredentialKind::Certificate,
    CredentialKind::Eks,
];

// An entry's settings have the names of Karpor's fields.
pub(super) const DISPLAY_NAME: &str = "displayName";
pub(super) const DESCRIPTION: &str = "description";

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Texts {
    /// A template. Default: the cluster's name.
    display_name: Option<Template>,
    /// A template.
    description: Option<Template>,
}

impl Texts {
    /// All but the connection, which each API shows in its own way.
    pub(super) fn render(&self, view: &View<'_>) -> Result<Content> {
        if let Some(what) = unsupported_part(view.endpoint) {
            return Err(Reason::EndpointUnsupported.because(format!("Karpor would ignore {what}")));
        }
        let mut content = view.content();
        for (key, template) in [
            (DISPLAY_NAME, &self.display_name),
            (DESCRIPTION, &self.description),
        ] {
            let Some(template) = template else {
                continue;
            };
            let text = template.render(view.variables)?;
            if !text.trim().is_empty() {
                content.settings.insert(key.into(), text.trim().into());
            }
        }
        Ok(content)
    }
}

/// Karpor's pages keep a server's path (`pkg/infra/multicluster/multicluster.go`), as its syncer
/// does. Its proxy overwrites it (`pkg/kubernetes/registry/cluster/proxy.go`).
pub(super) fn notice(view: &View<'_>) -> Option<Problem> {
    let why = "Karpor indexes the cluster, but its proxy drops the path in the server's address, \
               so calls through that proxy go to the host's root, which may be another cluster";
    (view.endpoint.has_path()).then(|| Reason::PathPartlyUsed.because(why))
}

/// These are dropped from a kubeconfig (`pkg/util/clusterinstall/cluster_install.go`).
fn unsupported_part(endpoint: &Endpoint) -> Option<&'static str> {
    if endpoint.proxy_url.is_some() {
        Some("`proxy-url`")
    } else if endpoint.tls_server_name.is_some() {
        Some("`tls-server-name`")
    } else {
        None
    }
}

/// The name of a cluster's object.
pub(super) fn handle(name: &str) -> String {
    // `/cluster/config` begins other routes of the REST API (`pkg/core/route/route.go`).
    if name == "config" {
        "config-cluster".into()
    } else {
        object_name(name)
    }
}

/// `spec.access` as we want it.
pub(super) fn access(endpoint: &Endpoint, credential: Option<&Credential>) -> Access {
    let mut fields = AccessCredential::default();
    let kind = match credential {
        Some(Credential::Certificate { chain, key }) => {
            fields.x509 = Some(X509 {
                certificate: Some(chain.base64()),
                private_key: Some(BASE64_STANDARD.encode(key.expose())),
            });
            "X509Certificate"
        }
        // Karpor calls every exec plugin OIDC.
        Some(Credential::Cloud { identity, .. }) => {
            fields.exec_config = serde_json::from_value(identity.exec()).ok();
            "OIDC"
        }
        Some(Credential::Token(token)) => {
            fields.service_account_token = Some(token.expose().into());
            "ServiceAccountToken"
        }
        None => "ServiceAccountToken",
    };
    fields.kind = Some(kind.into());
    Access {
        // Karpor's proxy fails without a port (`pkg/kubernetes/registry/cluster/proxy.go`).
        endpoint: Some(endpoint.server_with_port()),
        ca_bundle: endpoint.ca.as_ref().map(|ca| ca.base64()),
        insecure: endpoint.insecure.then_some(true),
        credential: fields,
    }
}

/// A fingerprint of `spec.access`. Any change there makes Karpor drop the cluster's documents and
/// index it again (`pkg/syncer/reconciler.go`), so a missing field counts the same as an empty one.
pub(super) fn connection(access: &Access) -> String {
    let x509 = access.credential.x509.as_ref();
    let exec = access.credential.exec_config.as_ref();
    let args = json!(exec.and_then(|exec| exec.args.as_ref())).to_string();
    let insecure = (access.insecure == Some(true)).to_string();
    let parts = [
        access.endpoint.as_ref(),
        access.ca_bundle.as_ref(),
        access.credential.service_account_token.as_ref(),
        x509.and_then(|x509| x509.certificate.as_ref()),
        x509.and_then(|x509| x509.private_key.as_ref()),
        exec.and_then(|exec| exec.command.as_ref()),
        Some(&args),
        Some(&insecure),
    ];
    fingerprint(parts.map(|part| part.map_or("", String::as_str)))
}

/// What both APIs show of a Cluster in the same way.
pub(super) struct ParsedCluster {
    pub mark: Option<Mark>,
    /// The server and the settings.
    pub content: Content,
}

/// Reads a Cluster. It looks for the mark where either API puts it, so that an entry stays ours
/// when the target's `api` changes.
pub(super) fn parse(labels: &Labels, annotations: &Labels, spec: &ClusterSpec) -> ParsedCluster {
    let (text, mark_in_description) =
        description::decode(spec.description.as_deref().unwrap_or(""));
    // No template reaches the annotations, so a mark there is the more trustworthy.
    let mark = marks::read(labels, annotations).or(mark_in_description);

    let mut content = Content::default();
    if let Some(name) = spec.display_name.as_ref().filter(|name| !name.is_empty()) {
        content.settings.insert(DISPLAY_NAME.into(), name.clone());
    }
    if !text.is_empty() {
        content.settings.insert(DESCRIPTION.into(), text);
    }
    if let Some(endpoint) = &spec.access.endpoint {
        // The mark has the server as the source spells it. The port that we added is no change.
        content.server = match mark.as_ref().and_then(Mark::server) {
            Some(marked) if canonical_server(marked) == canonical_server(endpoint) => marked.into(),
            _ => endpoint.clone(),
        };
    }
    ParsedCluster { mark, content }
}
