//! What we read of the Concierge's CredentialIssuer, and of an OIDC issuer.

use rollcall_clients::kubernetes::Resource;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(super) const CREDENTIAL_ISSUER: Resource = Resource::new(
    "config.concierge.pinniped.dev/v1alpha1",
    "CredentialIssuer",
    "credentialissuers",
);

pub(super) type CredentialIssuer = kube::core::Object<Option<IgnoredAny>, CredentialIssuerStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct CredentialIssuerStatus {
    pub strategies: Option<Vec<Strategy>>,
}

/// One way in which the Concierge tries to take logins.
#[derive(Clone, Debug, Deserialize)]
pub(super) struct Strategy {
    pub status: Option<String>,
    pub reason: Option<String>,
    pub frontend: Option<Frontend>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Frontend {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub impersonation_proxy_info: Option<ImpersonationProxyInfo>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ImpersonationProxyInfo {
    pub endpoint: String,
    pub certificate_authority_data: Option<String>,
}

/// An issuer's discovery document.
#[derive(Deserialize)]
pub(super) struct Discovery {
    pub issuer: String,
    pub scopes_supported: Option<Vec<String>>,
    /// Only a Supervisor has this.
    #[serde(rename = "discovery.supervisor.pinniped.dev/v1alpha1")]
    pub supervisor: Option<IgnoredAny>,
}
