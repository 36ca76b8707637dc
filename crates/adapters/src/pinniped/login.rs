//! The kubeconfig that `pinniped get kubeconfig` would print (vmware/pinniped,
//! `cmd/pinniped/cmd/kubeconfig.go`).

use rollcall_clients::{Context, SecretRef, Service, ServiceConfig};
use rollcall_core::document::Fault;
use rollcall_core::names::fingerprint;
use rollcall_core::plan::View;
use rollcall_core::{
    Certificates, Content, Endpoint, Reason, Registration, Result, ServiceUrl, Template, kubeconfig,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::issuer::Issuer;

/// The setting of an entry that holds the kubeconfig.
pub const LOGIN: &str = "login";
/// The setting of an entry that holds the audience.
pub(super) const AUDIENCE: &str = "audience";
pub(super) const AUDIENCE_FLAG: &str = "--request-audience=";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Login {
    /// The Supervisor's, or another OIDC issuer.
    pub issuer: ServiceUrl,
    /// Whether the issuer is Pinniped's Supervisor. Default: the issuer is asked.
    pub supervisor: Option<bool>,
    /// Default: pinniped-cli.
    client_id: Option<String>,
    /// Default: offline_access and openid, and with a Supervisor its own scopes too.
    scopes: Option<Vec<String>>,
    /// For an issuer that must know the port of the login's callback. Default: any free port.
    listen_port: Option<u16>,
    /// PEM certificates that the issuer is trusted by.
    issuer_ca: Option<SecretRef>,
    /// The name of the JWTAuthenticator in each cluster.
    authenticator: String,
    /// That authenticator's audience, with a Supervisor. A template. Default: the cluster's name.
    audience: Option<Template>,
    /// Default: each cluster is asked.
    pub concierge: Option<Concierge>,
    /// Which of the Supervisor's upstream providers to use.
    identity_provider: Option<IdentityProvider>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Concierge {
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
    pub(super) fn validate(&self) -> Result<(), Fault> {
        let why = "is for a Supervisor, so it cannot go with `supervisor: false`";
        if self.supervisor == Some(false) && self.identity_provider.is_some() {
            return Err(Fault::new(&["identityProvider"], why));
        }
        if self.supervisor == Some(false) && self.audience.is_some() {
            return Err(Fault::new(&["audience"], why));
        }
        if (self.scopes.as_ref()).is_some_and(|all| !all.iter().any(|scope| scope == "openid")) {
            return Err(Fault::new(&["scopes"], "must have `openid` as an item"));
        }
        Ok(())
    }

    pub(super) fn issuer_service(&self, context: &Context) -> Service {
        let config = ServiceConfig {
            url: self.issuer.clone(),
            token: None,
            ca: self.issuer_ca.clone(),
        };
        Service::new(&config, context)
    }

    /// Whether the settings rule out a login that was made by discovery. The fingerprint does not
    /// show that, since it is the same for a setting that is absent and for its former default.
    pub(super) fn rules_out(&self, uses_proxy: bool, uses_supervisor: bool) -> bool {
        uses_proxy && self.concierge == Some(Concierge::TokenCredentialRequest)
            || !uses_supervisor && self.supervisor == Some(true)
    }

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
            (self.concierge.unwrap_or_default() as u8).to_string(),
        ];
        parts.extend(self.identity_provider_flags());
        // Each adds a part only if it is set, so that the logins without it keep their fingerprint.
        parts.extend((self.supervisor == Some(false)).then(|| "no supervisor".to_owned()));
        parts.extend(self.client_id.as_ref().map(|id| format!("client {id}")));
        parts.extend(
            self.scopes
                .as_ref()
                .map(|all| format!("scopes {}", all.join(","))),
        );
        parts.extend(self.listen_port.map(|port| format!("port {port}")));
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

    /// `proxy` is the Concierge's impersonation proxy, if people are to use one.
    pub(super) async fn kubeconfig(
        &self,
        registration: &Registration,
        proxy: Option<Endpoint>,
        issuer: &Issuer,
        context: &Context,
    ) -> Result<Value> {
        // A `proxy-url` is for rollcall's own use, and can hold a password.
        let endpoint = proxy.unwrap_or_else(|| Endpoint {
            proxy_url: None,
            ..registration.endpoint.clone()
        });
        let args = self
            .arguments(registration, &endpoint, issuer, context)
            .await?;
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
        issuer: &Issuer,
        context: &Context,
    ) -> Result<Vec<String>> {
        // The flag is empty for a cluster that the public roots verify.
        let cluster_ca = endpoint
            .ca
            .as_ref()
            .map_or_else(String::new, Certificates::base64);
        let client_id = self.client_id.as_deref().unwrap_or("pinniped-cli");
        let scopes = self.scopes.as_ref().map(|all| all.join(","));
        let mut args = vec![
            "login".into(),
            "oidc".into(),
            "--enable-concierge".into(),
            "--concierge-api-group-suffix=pinniped.dev".into(),
            format!("--concierge-authenticator-name={}", self.authenticator),
            "--concierge-authenticator-type=jwt".into(),
            format!("--concierge-endpoint={}", endpoint.server),
            format!("--concierge-ca-bundle-data={cluster_ca}"),
            format!("--issuer={}", issuer.url),
            format!("--client-id={client_id}"),
            format!(
                "--scopes={}",
                scopes.as_deref().unwrap_or(issuer.default_scopes())
            ),
        ];
        args.extend(self.listen_port.map(|port| format!("--listen-port={port}")));
        if let Some(ca) = &self.issuer_ca {
            // The login is public, so only certificates are copied, whatever else the secret holds.
            let ca = Certificates::parse(ca.read(context).await?.expose().as_bytes());
            let ca = ca.ok_or_else(|| {
                Reason::SettingUnavailable.because("`issuerCa` holds no PEM certificate")
            })?;
            args.push(format!("--ca-bundle-data={}", ca.base64()));
        }
        // Only a Supervisor exchanges a token for another audience's, or has upstream providers.
        if !issuer.is_supervisor {
            return Ok(args);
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
