//! Finds the Concierge's impersonation proxy, as `pinniped get kubeconfig` does (vmware/pinniped,
//! `cmd/pinniped/cmd/kubeconfig.go`).

use rollcall_clients::kubernetes::{Api, Kube};
use rollcall_core::{Certificates, Endpoint, Reason, Result, kubeconfig};

use super::wire::{CREDENTIAL_ISSUER, CredentialIssuer, Frontend};

/// The address and the CA of the first impersonation proxy that is working.
pub(super) async fn impersonation_proxy(cluster: Kube) -> Result<Endpoint> {
    let api: Api<CredentialIssuer> = cluster.dynamic(CREDENTIAL_ISSUER.dynamic(), None);
    let mut issuers = Vec::new();
    // The CRD is missing until Pinniped is installed.
    if let Err(problem) = api.list("", |issuer| issuers.push(issuer)).await
        && problem.reason != Reason::NotFound
    {
        return Err(problem);
    }
    let Some(frontend) = issuers.into_iter().find_map(working_proxy) else {
        return Err(Reason::NotReady
            .because("no Concierge serves an impersonation proxy yet")
            .with_remedy(
                "Install the Concierge in the cluster, and wait for its proxy's address.",
            ));
    };
    let Some(proxy) = frontend.impersonation_proxy_info else {
        return Err(Reason::BadReply.because("the Concierge names no address for its proxy"));
    };
    let mut endpoint = Endpoint::new(&proxy.endpoint)?;
    if let Some(encoded) = &proxy.certificate_authority_data
        && let Some(pem) = kubeconfig::decode_base64(encoded)
    {
        endpoint.ca = Certificates::parse(&pem);
    }
    Ok(endpoint)
}

fn working_proxy(issuer: CredentialIssuer) -> Option<Frontend> {
    let strategies = issuer.status?.strategies?.into_iter();
    strategies
        .filter(|strategy| strategy.status.as_deref() == Some("Success"))
        .filter_map(|strategy| strategy.frontend)
        .find(|frontend| frontend.kind.as_deref() == Some("ImpersonationProxy"))
}
