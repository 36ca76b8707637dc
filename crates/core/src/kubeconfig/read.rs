//! Takes the endpoint and the credential from one context of a kubeconfig, or refuses it.

use std::net::IpAddr;

use serde_json::Value;
use url::Url;

use super::fields::{Mapping, invalid, is_set};
use super::plugin::CommandLine;
use super::wire::{Cluster, Context, Kubeconfig, User};
use super::{cloud, write};
use crate::document::{self, Unreadable};
use crate::names::is_dns_subdomain;
use crate::pem::holds_private_key;
use crate::{Access, Allowances, Certificates, Credential, Endpoint, Problem, Reason, Result};

/// A record must fit the smallest store's 64 KiB, with room left for issued tokens.
const MAX_CONTEXT_BYTES: usize = 48 << 10;

/// The schemes that kubectl takes (kubernetes/client-go, `tools/clientcmd/helpers.go`).
const PROXY_SCHEMES: [&str; 3] = ["http", "https", "socks5"];

/// Reads the current context, or the only one.
pub fn read(bytes: &[u8], allowed: Allowances) -> Result<Access> {
    read_context(bytes, None, allowed)
}

/// Reads the context of this name. With `None`, it is the same as [`read`].
pub fn read_context(bytes: &[u8], context: Option<&str>, allowed: Allowances) -> Result<Access> {
    let config = document::first(bytes)?;
    usable_access(&config, context, allowed)
}

/// As [`read`], for a document that is parsed already.
pub fn from_value(config: &Value, allowed: Allowances) -> Result<Access> {
    usable_access(config, None, allowed)
}

/// Reads a record's kubeconfig. Its source's allowances were checked when it was written, and are
/// not checked again. A record rebuilt from marks has no credential, and may have no server.
pub(crate) fn stored(config: &Value) -> Result<(Endpoint, Option<Credential>)> {
    let config = kubeconfig_of(config)?;
    if let Ok([first, ..]) = config.clusters.items("clusters")
        && first.cluster.server.as_str() == Some("")
    {
        return Ok((Endpoint::default(), None));
    }
    endpoint_and_credential(&config, None)
}

impl From<Unreadable> for Problem {
    fn from(why: Unreadable) -> Self {
        let reason = match why {
            Unreadable::TooLarge | Unreadable::TooComplex => Reason::KubeconfigTooLarge,
            _ => Reason::KubeconfigInvalid,
        };
        reason.because(format!("the document {why}"))
    }
}

/// The context's access, if it has a credential, asks only for what is allowed, and fits a store.
fn usable_access(config: &Value, context: Option<&str>, allowed: Allowances) -> Result<Access> {
    let config = kubeconfig_of(config)?;
    let (endpoint, credential) = endpoint_and_credential(&config, context)?;
    admitted(endpoint, credential, allowed)
}

pub(super) fn admitted(
    endpoint: Endpoint,
    credential: Option<Credential>,
    allowed: Allowances,
) -> Result<Access> {
    let Some(credential) = credential else {
        // kubectl would connect anonymously, which is of no use to a target.
        let why = "the context has no user with a usable credential";
        return Err(Reason::KubeconfigNoCredential.because(why));
    };
    endpoint.admit(allowed)?;

    let rebuilt = write::document("", &endpoint, Some(&credential));
    if rebuilt.to_string().len() > MAX_CONTEXT_BYTES {
        return Err(Reason::KubeconfigTooLarge
            .because("the chosen context is larger than 48 KiB")
            .with_remedy("Leave in its CA bundle only the authorities that the server needs."));
    }
    Ok(Access {
        endpoint,
        credential,
    })
}

pub(super) fn kubeconfig_of(document: &Value) -> Result<Mapping<Kubeconfig<'_>>> {
    if !document.is_object() {
        return Err(invalid("the document is empty, or no kubeconfig"));
    }
    Ok(Mapping::of(document))
}

fn endpoint_and_credential(
    config: &Kubeconfig<'_>,
    context_name: Option<&str>,
) -> Result<(Endpoint, Option<Credential>)> {
    require_kind(config)?;
    let context = chosen_context(config, context_name)?;

    // As in Go, a name that is left out is the empty name.
    let cluster_name = context.cluster.text("cluster")?.unwrap_or("");
    let Some(cluster) = config.cluster(cluster_name)? else {
        return Err(invalid("the context's cluster is not in `clusters`"));
    };
    let endpoint = endpoint_of(cluster)?;

    let user_name = context.user.text("user")?.unwrap_or("");
    let credential = match config.user(user_name)? {
        Some(user) => credential_of(user, cluster_name, &endpoint)?,
        None => None,
    };
    Ok((endpoint, credential))
}

/// Refuses a document of another kind. As for kubectl, both fields may be left out.
pub(super) fn require_kind(config: &Kubeconfig<'_>) -> Result<()> {
    for (name, field, expected) in [
        ("kind", &config.kind, "Config"),
        ("apiVersion", &config.api_version, "v1"),
    ] {
        if field.text(name)?.is_some_and(|found| found != expected) {
            return Err(invalid(format!("`{name}` must be {expected}")));
        }
    }
    Ok(())
}

/// The context that was asked for, or else the current one, or else the only one.
pub(super) fn chosen_context<'config, 'text>(
    config: &'config Kubeconfig<'text>,
    asked_for: Option<&str>,
) -> Result<&'config Context<'text>> {
    let current = config.current_context.text("current-context")?;
    if let Some(name) = asked_for.or(current) {
        let context = config.context(name)?;
        return context.ok_or_else(|| invalid("the chosen context is not in `contexts`"));
    }
    match config.contexts.items("contexts")? {
        [only] => Ok(&only.context),
        [] => Err(invalid("the kubeconfig has no `contexts`")),
        several => Err(invalid(format!(
            "the kubeconfig has {} contexts and no `current-context`",
            several.len()
        ))
        .with_remedy(Reason::ContextAmbiguous.remedy())),
    }
}

pub(super) fn endpoint_of(cluster: &Cluster<'_>) -> Result<Endpoint> {
    let paths = [("certificate-authority", &cluster.certificate_authority)];
    refuse_any_of(&paths, Reason::KubeconfigFilePath)?;

    let Some(server) = cluster.server.text("server")? else {
        return Err(invalid("the cluster has no `server`"));
    };
    let ca = cluster
        .certificate_authority_data
        .certificates("certificate-authority-data")?;
    let tls_server_name = cluster.tls_server_name.text("tls-server-name")?;
    let insecure = cluster
        .insecure_skip_tls_verify
        .is_true("insecure-skip-tls-verify")?;
    let proxy_url = cluster.proxy_url.text("proxy-url")?;
    let Endpoint { server, .. } = Endpoint::new(server)?;

    // client-go refuses this pair (kubernetes/client-go, `transport/transport.go`), while `kube`
    // takes it and verifies nothing.
    if insecure && ca.is_some() {
        let why = "the kubeconfig sets both a CA and `insecure-skip-tls-verify`";
        let remedy = "Remove `insecure-skip-tls-verify`.";
        return Err(Reason::InsecureTls.because(why).with_remedy(remedy));
    }
    if !tls_server_name.is_none_or(is_host_name) {
        return Err(invalid("`tls-server-name` is no host name"));
    }
    if !proxy_url.is_none_or(is_proxy_url) {
        return Err(invalid("`proxy-url` must be an http, https or socks5 URL"));
    }
    Ok(Endpoint {
        server,
        ca,
        tls_server_name: tls_server_name.map(str::to_owned),
        insecure,
        proxy_url: proxy_url.map(str::to_owned),
    })
}

fn is_host_name(name: &str) -> bool {
    is_dns_subdomain(&name.to_ascii_lowercase()) || name.parse::<IpAddr>().is_ok()
}

fn is_proxy_url(text: &str) -> bool {
    Url::parse(text).is_ok_and(|url| PROXY_SCHEMES.contains(&url.scheme()))
}

/// The user's client certificate, or else its token, or else its cloud's login.
pub(super) fn credential_of(
    user: &User<'_>,
    cluster_name: &str,
    endpoint: &Endpoint,
) -> Result<Option<Credential>> {
    refuse_unsafe_fields(user)?;

    // An unknown plugin is refused even beside a static credential. client-go would skip it
    // (kubernetes/client-go, `plugin/pkg/client/auth/exec/exec.go`), but `kube` can run it.
    let login = if is_set(&user.exec) {
        Some(cloud::from_exec(&CommandLine::of(&user.exec)?, endpoint)?)
    } else {
        None
    };
    let token = user.token.unredacted("token")?.map(str::trim);
    let chain = user
        .client_certificate_data
        .certificates("client-certificate-data")?;
    let key = user.client_key_data.data("client-key-data")?;

    // The API server tries a certificate before a token, so that is the identity in effect.
    if let Some(chain) = chain {
        return client_certificate(chain, key).map(Some);
    }
    if let Some(token) = token.filter(|token| !token.is_empty()) {
        return cloud::from_token(token, cluster_name, endpoint).map(Some);
    }
    Ok(login.map(|identity| Credential::Cloud {
        identity,
        token: None,
    }))
}

fn client_certificate(chain: Certificates, key: Option<Vec<u8>>) -> Result<Credential> {
    let key = key.ok_or_else(|| invalid("`client-certificate-data` has no `client-key-data`"))?;
    match String::from_utf8(key) {
        Ok(key) if holds_private_key(&key) => Ok(Credential::Certificate {
            chain,
            key: key.into(),
        }),
        _ => Err(invalid("`client-key-data` holds no unencrypted PEM key")
            .with_remedy("Supply the key in PEM, with no passphrase, and in base64 once.")),
    }
}

fn refuse_unsafe_fields(user: &User<'_>) -> Result<()> {
    // Whoever loads the kubeconfig would send one of its own files to the server.
    let paths = [
        ("client-certificate", &user.client_certificate),
        ("client-key", &user.client_key),
    ];
    refuse_any_of(&paths, Reason::KubeconfigFilePath)?;
    // kubectl's `--flatten` leaves this one as it is.
    refuse_any_of(
        &[("tokenFile", &user.token_file)],
        Reason::KubeconfigFilePath,
    )
    .map_err(|problem| problem.with_remedy("Put the file's content in `token` instead."))?;

    // A provider can run a program, or call an issuer that the kubeconfig chooses.
    let provider = [("auth-provider", &user.auth_provider)];
    refuse_any_of(&provider, Reason::KubeconfigAuthProvider)?;

    // Many targets cannot impersonate, and dropping the fields would change whom they act as.
    let impersonation = [
        ("as", &user.as_user),
        ("as-uid", &user.as_uid),
        ("as-groups", &user.as_groups),
        ("as-user-extra", &user.as_user_extra),
    ];
    refuse_any_of(&impersonation, Reason::KubeconfigImpersonation)
}

fn refuse_any_of(fields: &[(&str, &Value)], reason: Reason) -> Result<()> {
    match fields.iter().find(|(_, value)| is_set(value)) {
        Some((name, _)) => Err(reason.because(format!("the kubeconfig sets `{name}`"))),
        None => Ok(()),
    }
}
