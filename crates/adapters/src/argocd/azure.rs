//! How Argo CD logs in to AKS. Its plugin takes no flags, only variables (argoproj/argo-cd,
//! `cmd/argocd-k8s-auth/commands/azure.go`).

use rollcall_core::kubeconfig::{AZURE_ENVIRONMENT, AZURE_LOGIN};
use rollcall_core::{Problem, Reason, Variables};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// kubelogin's methods for a person at a terminal. AKS writes one into every kubeconfig.
const FOR_PEOPLE: [&str; 4] = ["devicecode", "interactive", "azurecli", "azd"];
const FOR_PROGRAMS: [&str; 5] = ["workloadidentity", "spn", "msi", "ropc", "azurepipelines"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct AzureLogin {
    /// Default: workloadidentity. A service principal's secret goes in the environment of Argo CD's pods.
    login_method: Option<Method>,
    /// Default: AzurePublicCloud.
    environment: Option<Environment>,
    /// Default: the one in the environment of Argo CD's pods.
    tenant_id: Option<String>,
    /// Default: the one in the environment of Argo CD's pods.
    client_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Method {
    #[default]
    WorkloadIdentity,
    Spn,
    Msi,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
enum Environment {
    #[default]
    #[serde(rename = "AzurePublicCloud")]
    Public,
    #[serde(rename = "AzureUSGovernmentCloud")]
    Government,
    #[serde(rename = "AzureChinaCloud")]
    China,
}

impl Environment {
    /// kubelogin has several names for each, and takes any other for the public cloud.
    fn named(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "azureusgovernment" | "azureusgovernmentcloud" => Self::Government,
            "azurechinacloud" => Self::China,
            _ => Self::Public,
        }
    }
}

impl AzureLogin {
    /// The plugin's variables. Those that are not set are null.
    pub(super) fn variables(&self) -> Value {
        json!({
            "AAD_LOGIN_METHOD": self.login_method.unwrap_or_default(),
            "AAD_ENVIRONMENT_NAME": self.environment,
            "AZURE_TENANT_ID": self.tenant_id,
            "AZURE_CLIENT_ID": self.client_id,
        })
    }

    /// Says how Argo CD's login differs from the one in the cluster's own kubeconfig, if it does.
    pub(super) fn notice(&self, cluster: &Variables) -> Option<Problem> {
        let mut changes = Vec::new();
        let method = json!(self.login_method.unwrap_or_default());
        let own_method = cluster.names.get(AZURE_LOGIN)?.as_str();
        let is_chosen = self.login_method.is_some() && FOR_PEOPLE.contains(&own_method);
        if method != own_method && !is_chosen {
            // Only a known word is shown, since a mistyped command line can put a secret there.
            let known = FOR_PEOPLE
                .iter()
                .chain(&FOR_PROGRAMS)
                .find(|it| **it == own_method);
            let own_method = known.unwrap_or(&"unknown");
            changes.push(format!(
                "{method} in place of the kubeconfig's \"{own_method}\""
            ));
        }
        let environment = self.environment.unwrap_or_default();
        let own_environment = cluster
            .names
            .get(AZURE_ENVIRONMENT)
            .map(|it| Environment::named(it));
        if let Some(own) = own_environment.filter(|own| *own != environment) {
            changes.push(format!("{} in place of {}", json!(environment), json!(own)));
        }
        let why = format!("Argo CD logs in with {}", changes.join(", and "));
        (!changes.is_empty()).then(|| Reason::LoginReplaced.because(why))
    }
}
