//! From a connection in the config, or a cluster's access, to `kube`'s client.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::client::ConfigExt;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use rollcall_core::document::Fault;
use rollcall_core::{
    Access, Allowances, Certificates, CloudIdentity, Credential, Endpoint, Problem, Reason, Result,
    kubeconfig,
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{eks_token, transport};
use crate::failure::cause;
use crate::limits::ReplyLimits;
use crate::{Context, EksCluster, SecretRef, ServiceSettings};

/// How to reach a Kubernetes API. There is no default, so that nothing lands in whichever cluster is current.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Connection {
    /// A kubeconfig. Its exec plugins are never run.
    pub kubeconfig: Option<SecretRef>,
    /// A context of `kubeconfig`; alone, a context of the user's own kubeconfig, used as kubectl would.
    pub context: Option<String>,
    /// Use the pod's ServiceAccount.
    pub in_cluster: bool,
    /// An EKS cluster, reached with rollcall's AWS identity.
    pub eks: Option<EksCluster>,
}

/// Who wrote a kubeconfig.
#[derive(Clone, Copy)]
pub(super) enum Provenance {
    /// It is named in rollcall's config, and so is trusted.
    Operator,
    /// It came from a source. The role and the server that it names have to be checked.
    Source,
}

impl Connection {
    /// How many of the alternatives are set. `kubeconfig` and `context` together are one.
    fn alternatives_given(&self) -> usize {
        let has_kubeconfig = self.kubeconfig.is_some() || self.context.is_some();
        usize::from(has_kubeconfig) + usize::from(self.in_cluster) + usize::from(self.eks.is_some())
    }

    /// Whether any of its keys is set.
    pub fn is_given(&self) -> bool {
        self.alternatives_given() > 0
    }

    /// Checks that it names exactly one way to connect.
    pub fn validate(&self) -> Result<(), Fault> {
        match self.alternatives_given() {
            1 => Ok(()),
            _ => Err(Fault::new(
                &[],
                "needs exactly one of `kubeconfig`, `context`, `inCluster: true` and `eks`",
            )),
        }
    }

    pub(super) async fn client(&self, context: &Context) -> Result<Client> {
        if let Some(cluster) = &self.eks {
            let access = context.cloud.eks_access(cluster, None).await?;
            return client_for(&access, ReplyLimits::HUB);
        }
        if let Some(reference) = &self.kubeconfig {
            return self.client_of_kubeconfig(reference, context).await;
        }
        if self.context.is_some() {
            return self.load(users_kubeconfig(), "the user's kubeconfig").await;
        }
        let config = Config::incluster();
        build_client(config.map_err(|_| unusable("`inCluster` is set, but this is no pod"))?)
    }

    async fn client_of_kubeconfig(
        &self,
        reference: &SecretRef,
        context: &Context,
    ) -> Result<Client> {
        let text = reference.read(context).await?;
        let bytes = text.expose().as_bytes();
        match kubeconfig::read_context(bytes, self.context.as_deref(), Allowances::ALL) {
            Ok(access) => {
                let access = with_eks_token(access, context, Provenance::Operator).await?;
                client_for(&access, ReplyLimits::HUB)
            }
            Err(problem) => {
                if let SecretRef::File(path) = reference
                    && problem.reason == Reason::KubeconfigFilePath
                {
                    return self.load_with_paths(&context.path(path)).await;
                }
                Err(unusable(format!("{reference}: {}", problem.cause())))
            }
        }
    }

    /// The operator's own file may name the files beside it. Its plugins are still never run.
    async fn load_with_paths(&self, path: &Path) -> Result<Client> {
        let file = Kubeconfig::read_from(path).map(without_plugins);
        self.load(file, &path.display().to_string()).await
    }

    /// Uses `kube`'s own loader, whose errors are dropped because they can quote the file.
    async fn load<E>(&self, file: Result<Kubeconfig, E>, name: &str) -> Result<Client> {
        let file = file.map_err(|_| unusable(format!("{name} cannot be read")))?;
        let only_context = match file.contexts.as_slice() {
            [only] => Some(only.name.clone()),
            _ => None,
        };
        let options = KubeConfigOptions {
            context: self.context.clone().or(only_context),
            ..Default::default()
        };
        let config = Config::from_custom_kubeconfig(file, &options)
            .await
            .map_err(|_| unusable(format!("{name} lacks the context, or a file that it names")))?;
        build_client(config)
    }
}

/// The files in `KUBECONFIG`, if that is set. kubectl skips one that does not exist, whereas `kube`
/// would fail.
pub fn listed_kubeconfigs() -> Option<Vec<PathBuf>> {
    let paths = std::env::var_os("KUBECONFIG").filter(|it| !it.is_empty())?;
    let present = std::env::split_paths(&paths).filter(|path| path.exists());
    Some(present.collect())
}

fn users_kubeconfig() -> Result<Kubeconfig, KubeconfigError> {
    let Some(paths) = listed_kubeconfigs() else {
        return Kubeconfig::read();
    };
    paths.iter().try_fold(Kubeconfig::default(), |all, path| {
        all.merge(Kubeconfig::read_from(path)?)
    })
}

fn without_plugins(mut file: Kubeconfig) -> Kubeconfig {
    for named in &mut file.auth_infos {
        if let Some(user) = &mut named.auth_info {
            user.exec = None;
            user.auth_provider = None;
        }
    }
    file
}

/// Gives an EKS login a token that is signed with rollcall's AWS identity. A fresh token that came
/// with the login is kept, since rollcall's identity may have no access where the source's has.
pub(super) async fn with_eks_token(
    access: Access,
    context: &Context,
    provenance: Provenance,
) -> Result<Access> {
    let Credential::Cloud {
        identity:
            CloudIdentity::Eks {
                cluster,
                region,
                role,
            },
        token,
    } = &access.credential
    else {
        return Ok(access);
    };
    if token
        .as_ref()
        .is_some_and(|token| !eks_token::is_stale(token))
    {
        return Ok(access);
    }
    let cluster = EksCluster {
        name: cluster.clone(),
        region: region.clone(),
        role_arn: role.clone(),
    };
    let claimed_server = match provenance {
        Provenance::Operator => None,
        Provenance::Source => Some(access.endpoint.server.as_str()),
    };
    let mut signed = context.cloud.eks_access(&cluster, claimed_server).await?;
    signed.endpoint.proxy_url = access.endpoint.proxy_url;
    Ok(signed)
}

pub(super) fn client_for(access: &Access, limits: ReplyLimits) -> Result<Client> {
    let credential = &access.credential;
    if let Credential::Cloud { token: None, .. } = credential {
        return Err(Reason::Unauthorized.because(format!(
            "rollcall cannot itself use the {}",
            credential.kind()
        )));
    }
    let config = config_for(&access.endpoint, Some(credential))?;
    transport::client(config, limits).map_err(problem_of_setup)
}

pub(super) fn anonymous_client(endpoint: &Endpoint) -> Result<Client> {
    transport::client(config_for(endpoint, None)?, ReplyLimits::WORKLOAD).map_err(problem_of_setup)
}

/// TLS settings that check the server as the kubeconfig says, and present `credential` if that is
/// a client certificate.
pub(crate) fn tls_config(
    endpoint: &Endpoint,
    credential: Option<&Credential>,
) -> Result<rustls::ClientConfig> {
    config_for(endpoint, credential)?
        .rustls_client_config()
        .map_err(problem_of_setup)
}

/// Built field by field from checked values, so that `kube` has no path to open and nothing to
/// run.
fn config_for(endpoint: &Endpoint, credential: Option<&Credential>) -> Result<Config> {
    let server = endpoint.server.parse();
    let mut config = Config::new(server.map_err(|_| unusable("the server is no valid URI"))?);
    config.root_cert = endpoint.ca.as_ref().map(|ca| ca.der().to_vec());
    config.accept_invalid_certs = endpoint.insecure;
    config.tls_server_name.clone_from(&endpoint.tls_server_name);
    let proxy = endpoint.proxy_url.as_deref().map(str::parse).transpose();
    config.proxy_url = proxy.map_err(|_| unusable("the proxy is no valid URI"))?;
    match credential {
        Some(
            Credential::Token(token)
            | Credential::Cloud {
                token: Some(token), ..
            },
        ) => {
            config.auth_info.token = Some(token.expose().into());
        }
        Some(Credential::Certificate { chain, key }) => {
            config.auth_info.client_certificate_data = Some(chain.base64());
            config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key.expose()).into());
        }
        Some(Credential::Cloud { token: None, .. }) | None => {}
    }
    Ok(config)
}

pub(super) async fn service_client(
    settings: &ServiceSettings,
    context: &Context,
) -> Result<Client> {
    let service = &settings.config;
    let url = service.url.to_string().parse();
    let mut config = Config::new(url.map_err(|_| unusable("`url` is no valid URI"))?);
    config.accept_invalid_certs = settings.tls.is_insecure();
    config.tls_server_name = settings.tls.server_name().map(str::to_owned);
    if let Some(reference) = &service.ca {
        let pem = reference.read(context).await?;
        let ca = Certificates::parse(pem.expose().as_bytes())
            .ok_or_else(|| unusable("`ca` holds no PEM certificate"))?;
        config.root_cert = Some(ca.der().to_vec());
    }
    if let Some(token) = &service.token {
        let token = token.require_token(token.read(context).await?)?;
        config.auth_info.token = Some(token.expose().into());
    }
    build_client(config)
}

/// For a server that the config names.
fn build_client(config: Config) -> Result<Client> {
    transport::client(config, ReplyLimits::HUB).map_err(problem_of_setup)
}

/// Why `kube` could not make a client. Its own words are not used, as they can quote a credential.
fn problem_of_setup(error: kube::Error) -> Problem {
    match error {
        kube::Error::Auth(_) => unusable("the kubeconfig's user gives no usable credential"),
        kube::Error::RustlsTls(error) => unusable(format!(
            "rustls refuses the key or a certificate ({})",
            cause(&error)
        )),
        _ => unusable("the kubeconfig asks for a proxy or a TLS setting that rollcall lacks"),
    }
}

fn unusable(why: impl Into<String>) -> Problem {
    Reason::SettingUnavailable.because(why)
}
