//! The settings of the source `terraform-cloud`.

use rollcall_clients::kkp::KkpSettings;
use rollcall_clients::terraform_cloud::{API_PATH, DEFAULT_URL};
use rollcall_clients::{SecretRef, ServiceConfig, TlsSettings};
use rollcall_core::ServiceUrl;
use rollcall_core::document::Fault;
use rollcall_core::names::is_id;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::Filter;
use crate::common::{LoginSettings, SourcePolicy, WebhookTokens};
use crate::terraform_outputs::Mappings;

// Which organization to read, and how to find the clusters in its workspaces.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TerraformCloudConfig {
    /// Default: https://app.terraform.io.
    url: Option<ServiceUrl>,
    pub(super) organization: String,
    /// A team token that may read runs and outputs.
    token: SecretRef,
    /// PEM certificates to trust instead of the system's.
    ca: Option<SecretRef>,
    #[serde(flatten)]
    pub(super) tls: TlsSettings,
    /// The key that notifications are signed with; a list while it is being rotated.
    pub(super) webhook_token: Option<WebhookTokens>,
    #[serde(default)]
    pub(super) workspaces: Filter,
    #[serde(default)]
    pub(super) outputs: Mappings,
    /// Where to fetch the kubeconfig of a workspace that uses KKP's community module.
    pub(super) kkp: Option<KkpSettings>,
    #[serde(flatten)]
    pub(super) policy: SourcePolicy,
    #[serde(flatten)]
    pub(super) logins: LoginSettings,
}

impl TerraformCloudConfig {
    /// The name goes into the paths of calls as it is, so it must hold nothing but these.
    pub(super) fn validate_organization(&self) -> Result<(), Fault> {
        let mut words = self.organization.split(['-', '_']);
        let is_plain = words.all(|word| word.is_empty() || is_id(word));
        if self.organization.is_empty() || !is_plain {
            let why = "must be letters, digits, - and _";
            return Err(Fault::new(&["organization"], why));
        }
        Ok(())
    }

    pub(super) fn service(&self) -> ServiceConfig {
        ServiceConfig {
            url: self.url(),
            token: Some(self.token.clone()),
            ca: self.ca.clone(),
        }
    }

    /// Whether the service is HCP Terraform, and not an installation of Terraform Enterprise.
    pub(super) fn is_hosted(&self) -> bool {
        self.url().to_string() == DEFAULT_URL
    }

    /// Names the organization among those of every host, however its name is capitalized.
    pub(super) fn identity(&self) -> String {
        format!("{}/{}", self.url(), self.organization.to_ascii_lowercase())
    }

    fn url(&self) -> ServiceUrl {
        match &self.url {
            Some(url) => url.without_suffix(API_PATH),
            None => ServiceUrl::of_static(DEFAULT_URL),
        }
    }
}
