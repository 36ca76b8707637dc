//! The kubeconfig that `pinniped get kubeconfig` would print (vmware/pinniped,
//! `cmd/pinniped/cmd/kubeconfig.go`).

use rollcall_clients::{Context, SecretRef};
use rollcall_core::names::fingerprint;
use rollcall_core::plan::View;
use rollcall_core::{
    Certificates, Content, Endpoint, Reason, Registration, Result, ServiceUrl, Template, kubeconfig,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::concierge::impersonation_proxy;
use crate::common::objects::in_cluster;

/// The setting of an entry that holds the kubeconfig.
pub const LOGIN: &str = "login";
/// The setting of an entry that holds the audience.
pub(super) const AUDIENCE: &str = "audience";
pub(super) const AUDIENCE_FLAG: &str = "--request-audience=";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    /// The Supervisor's, or another OIDC issuer.
    issuer: ServiceUrl,
    /// PEM certificates that the issuer is trusted by.
    issuer_ca: Option<SecretRef>,
    /// The name of the JWTAuthenticator in each cluster.
    authenticator: String,
    /// That authenticator's audience. A template. Default: the cluster's name.
    audience: Option<Template>,
    /// Default: token-credential-request.
    #[serde(default)]
    concierge: Concierge,
    /// Which of the Supervisor's upstream providers to use.
    identity_provider: Option<IdentityProvider>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Concierge {
    #[default]
    TokenCredentialRequest,
    /// For managed clusters. Its address is read from the cluster.
    ImpersonationProxy,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
struct IdentityProvider {
    name: String,
    /// oidc, ldap, activedirectory or github.
    kind: String,
    /// browser_authcode or cli_password.
    flow: Option<String>,
}

impl Login {
    /// A fingerprint of the settings, and of all that the endpoint holds but its server.
    pub(super) fn connection(&self, endpoint: &Endpoint) -> String {
        let issuer_ca = self
            .issuer_ca
            .as_ref()
            .map_or_else(String::new, ToString::to_string);
        let mut parts = vec![
            self.issuer.to_string(),
            issuer_ca,
            self.authenticator.clone(),
            (self.concierge as u8).to_string(),
        ];
        parts.extend(self.identity_provider_flags());
        parts.push(endpoint.fingerprint());
        fingerprint(parts)
    }

    pub(super) fn render(&self, view: &View<'_>) -> Result<Content> {
        let audience = match &self.audience {
            Some(template) => template.render(view.variables)?,
            None => view.name.to_owned(),
        };
        // Pinniped reserves such audiences for itself.
        if audience.contains(".pinniped.dev") {
            return Err(Reason::TemplateFailed
                .because("an audience must not hold `.pinniped.dev`")
                .with_remedy("Change the target's `audience`."));
        }
        let connection = self.connection(view.endpoint);
        Ok(Content {
            connection,
            settings: [(AUDIENCE.into(), audience)].into(),
            ..view.content()
        })
    }

    pub(super) async fn kubeconfig(
        &self,
        registration: &Registration,
        context: &Context,
    ) -> Result<Value> {
        let endpoint = match self.concierge {
            // The proxy is for rollcall's own use, and its URL can hold a password.
            Concierge::TokenCredentialRequest => Endpoint {
                proxy_url: None,
                ..registration.endpoint.clone()
            },
            Concierge::ImpersonationProxy => {
                in_cluster(context, registration, impersonation_proxy).await?
            }
        };
        let args = self.arguments(registration, &endpoint, context).await?;
        let mut config = kubeconfig::document(
            &format!("{}-pinniped", registration.name()),
            &endpoint,
            None,
        );
        config["users"][0]["user"]["exec"] = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": "pinniped",
            "args": args,
            "provideClusterInfo": true,
            "installHint": "Install the pinniped CLI: https://get.pinniped.dev/cli",
        });
        Ok(config)
    }

    /// The arguments of the `pinniped` command, in the order that Pinniped itself writes them.
    async fn arguments(
        &self,
        registration: &Registration,
        endpoint: &Endpoint,
        context: &Context,
    ) -> Result<Vec<String>> {
        // The flag is empty for a cluster that the public roots verify.
        let cluster_ca = endpoint
            .ca
            .as_ref()
            .map_or_else(String::new, Certificates::base64);
        let mut args = vec![
            "login".into(),
            "oidc".into(),
            "--enable-concierge".into(),
            "--concierge-api-group-suffix=pinniped.dev".into(),
            format!("--concierge-authenticator-name={}", self.authenticator),
            "--concierge-authenticator-type=jwt".into(),
            format!("--concierge-endpoint={}", endpoint.server),
            format!("--concierge-ca-bundle-data={cluster_ca}"),
            format!("--issuer={}", self.issuer),
            "--client-id=pinniped-cli".into(),
            "--scopes=offline_access,openid,pinniped:request-audience,username,groups".into(),
        ];
        if let Some(ca) = &self.issuer_ca {
            // The login is public, so only certificates are copied, whatever else the secret holds.
            let ca = Certificates::parse(ca.read(context).await?.expose().as_bytes());
            let ca = ca.ok_or_else(|| {
                Reason::SettingUnavailable.because("`issuerCa` holds no PEM certificate")
            })?;
            args.push(format!("--ca-bundle-data={}", ca.base64()));
        }
        if let Some(audience) = registration.content.settings.get(AUDIENCE) {
            args.push(format!("{AUDIENCE_FLAG}{audience}"));
        }
        args.extend(self.identity_provider_flags());
        Ok(args)
    }

    fn identity_provider_flags(&self) -> Vec<String> {
        let Some(provider) = &self.identity_provider else {
            return Vec::new();
        };
        let mut flags = vec![
            format!("--upstream-identity-provider-name={}", provider.name),
            format!("--upstream-identity-provider-type={}", provider.kind),
        ];
        if let Some(flow) = &provider.flow {
            flags.push(format!("--upstream-identity-provider-flow={flow}"));
        }
        flags
    }
}
