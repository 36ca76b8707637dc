//! Finds out how a cluster's Concierge takes logins, as `pinniped get kubeconfig` does
//! (`getConciergeFrontend` in vmware/pinniped, `cmd/pinniped/cmd/kubeconfig.go`).

use rollcall_clients::kubernetes::{Api, Kube};
use rollcall_core::{Certificates, Endpoint, Problem, Reason, Result, kubeconfig};

use super::wire::{CREDENTIAL_ISSUER, CredentialIssuer, Frontend, Strategy};

const PROXY: &str = "ImpersonationProxy";
const TOKEN_REQUEST: &str = "TokenCredentialRequestAPI";

/// The impersonation proxy that people are to use, or `None` if they use the API server itself.
pub(super) async fn discover(cluster: Kube) -> Result<Option<Endpoint>> {
    let strategies = strategies(cluster).await?;
    // Token requests that are still starting would be better than a proxy. A proxy may never get an
    // address, so they do not wait for it.
    let is_settled = (strategies.iter()).all(|it| it.reason.as_deref() != Some("Pending"));
    let is_proxy = |frontend: &Frontend| frontend.kind.as_deref() == Some(PROXY);
    match first_working(strategies, &[TOKEN_REQUEST, PROXY])
        .filter(|it| is_settled || !is_proxy(it))
    {
        Some(frontend) if is_proxy(&frontend) => address(frontend).map(Some),
        Some(_) => Ok(None),
        None => Err(not_ready("no Concierge takes logins yet").with_remedy(
            "Install the Concierge in the cluster, or set the target's `concierge` to \
             `token-credential-request`.",
        )),
    }
}

/// The address and the CA of the first impersonation proxy that is working.
pub(super) async fn impersonation_proxy(cluster: Kube) -> Result<Endpoint> {
    let frontend = first_working(strategies(cluster).await?, &[PROXY]);
    address(frontend.ok_or_else(|| {
        not_ready("no Concierge serves an impersonation proxy yet")
            .with_remedy("Install the Concierge in the cluster, and wait for its proxy's address.")
    })?)
}

fn not_ready(why: &str) -> Problem {
    Reason::NotReady.because(why)
}

async fn strategies(cluster: Kube) -> Result<Vec<Strategy>> {
    let api: Api<CredentialIssuer> = cluster.dynamic(CREDENTIAL_ISSUER.dynamic(), None);
    let mut strategies = Vec::new();
    let add = |issuer: CredentialIssuer| {
        strategies.extend(
            issuer
                .status
                .and_then(|it| it.strategies)
                .unwrap_or_default(),
        );
    };
    // The CRD is missing until Pinniped is installed.
    if let Err(problem) = api.list("", add).await
        && problem.reason != Reason::NotFound
    {
        return Err(problem);
    }
    Ok(strategies)
}

fn first_working(strategies: Vec<Strategy>, kinds: &[&str]) -> Option<Frontend> {
    (strategies.into_iter())
        .filter(|strategy| strategy.status.as_deref() == Some("Success"))
        .filter_map(|strategy| strategy.frontend)
        .find(|frontend| {
            frontend
                .kind
                .as_deref()
                .is_some_and(|kind| kinds.contains(&kind))
        })
}

fn address(frontend: Frontend) -> Result<Endpoint> {
    let Some(proxy) = frontend.impersonation_proxy_info else {
        return Err(not_ready("the Concierge names no address for its proxy"));
    };
    let mut endpoint = Endpoint::new(&proxy.endpoint)?;
    if let Some(encoded) = &proxy.certificate_authority_data
        && let Some(pem) = kubeconfig::decode_base64(encoded)
    {
        endpoint.ca = Certificates::parse(&pem);
    }
    Ok(endpoint)
}
