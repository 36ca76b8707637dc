//! Tells Pinniped's Supervisor from another OIDC issuer (`pinnipedSupervisorDiscovery` in
//! vmware/pinniped, `cmd/pinniped/cmd/kubeconfig.go`).

use rollcall_clients::{Request, Service};
use rollcall_core::{Reason, Result, ServiceUrl};

use super::wire::Discovery;

/// What a login must know of its issuer.
#[derive(Clone)]
pub(super) struct Issuer {
    /// As the issuer spells it. A login fails if even a final slash differs.
    pub url: String,
    pub is_supervisor: bool,
    /// Whether it is a Supervisor with the scopes `username` and `groups`, which old ones refuse.
    has_identity_scopes: bool,
}

impl Issuer {
    pub(super) fn unasked(url: &ServiceUrl, is_supervisor: bool) -> Self {
        Self {
            url: url.to_string(),
            is_supervisor,
            has_identity_scopes: is_supervisor,
        }
    }

    /// `service` is the one at `url`.
    pub(super) async fn discover(url: &ServiceUrl, service: &Service) -> Result<Self> {
        let request = Request::get("/.well-known/openid-configuration");
        let reply = service.send(request).await?;
        let document: Discovery = reply.json()?;
        if document.issuer.parse::<ServiceUrl>().as_ref() != Ok(url) {
            let why = "the issuer calls itself by another URL, so every login would fail";
            let problem = reply.refusal(Reason::RequestRefused, why);
            return Err(
                problem.with_remedy("Set the target's `issuer` to that document's `issuer`.")
            );
        }
        let scopes = document.scopes_supported.unwrap_or_default();
        let offers = |scope: &str| scopes.iter().any(|offered| offered == scope);
        let is_supervisor = document.supervisor.is_some();
        Ok(Self {
            url: document.issuer,
            is_supervisor,
            has_identity_scopes: is_supervisor && offers("username") && offers("groups"),
        })
    }

    pub(super) fn default_scopes(&self) -> &'static str {
        if self.has_identity_scopes {
            "offline_access,openid,pinniped:request-audience,username,groups"
        } else if self.is_supervisor {
            "offline_access,openid,pinniped:request-audience"
        } else {
            "offline_access,openid"
        }
    }
}
