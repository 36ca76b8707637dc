//! Where an object's kubeconfig is, and how to read it from there.

use k8s_openapi::api::core::v1::Secret;
use rollcall_core::kubeconfig::{ClusterReader, Reading};
use rollcall_core::names::printable;
use rollcall_core::{
    Allowances, Certificates, ClusterId, Endpoint, Reason, Record, Result, SourceState, document,
};

use crate::common::{Inspection, Intake};

/// A Secret in the object's own namespace.
pub(crate) struct KubeconfigSecret {
    pub name: String,
    /// The first of these that the Secret has a value for holds the kubeconfig.
    pub keys: Vec<String>,
    /// Set where the kubeconfig's own address is of no use to the targets.
    pub address: Option<AddressOverride>,
}

/// An address to use in place of the kubeconfig's.
pub(crate) enum AddressOverride {
    /// Replaces the whole server, and keeps the CA.
    Server(String),
    /// Applies to a kubeconfig that goes through this proxy, and to no other.
    Proxy(ProxyAddress),
}

/// The public address of a proxy that kubeconfigs know by an internal one.
#[derive(Clone)]
pub(crate) struct ProxyAddress {
    /// A server that has this in its URL goes through the proxy. The URL is kept from there on.
    pub path_prefix: &'static str,
    /// Replaces what comes before that.
    pub base_url: String,
    /// Replaces the CA. `None` stands for the system's roots.
    pub ca: Option<Certificates>,
    /// The proxy could not be asked whether it serves under `ca` or under the system's roots. A
    /// cluster that is registered with the system's roots then keeps them.
    pub is_ca_in_doubt: bool,
}

impl KubeconfigSecret {
    pub(crate) fn new(name: String, keys: &[&str]) -> Self {
        Self {
            name,
            keys: keys.iter().map(|key| (*key).to_owned()).collect(),
            address: None,
        }
    }

    /// The state of the cluster whose kubeconfig is in `secret`, which is `None` if the Secret does
    /// not exist.
    pub(crate) fn state(
        &self,
        id: &ClusterId,
        inspection: Inspection,
        secret: Option<&Secret>,
        intake: Intake<'_>,
    ) -> SourceState {
        let reading = self.read(secret, intake.reader(id, &inspection.found));
        inspection.into_state(id, intake, reading)
    }

    fn read(&self, secret: Option<&Secret>, reader: ClusterReader<'_>) -> Result<Reading> {
        let config = document::first(self.kubeconfig(secret)?)?;
        match &self.address {
            None => reader.read(&config),
            Some(AddressOverride::Server(server)) => {
                let server = Some(server.as_str());
                ClusterReader { server, ..reader }.read(&config)
            }
            // The rules for addresses apply to the one that is used, and not to the one it replaces.
            Some(AddressOverride::Proxy(proxy)) => {
                let lenient = ClusterReader {
                    allowed: Allowances::ALL,
                    ..reader.clone()
                };
                let mut reading = lenient.read(&config)?;
                proxy.apply(&mut reading.access.endpoint, reader.registered)?;
                reading.access.endpoint.admit(reader.allowed)?;
                Ok(reading)
            }
        }
    }

    /// The fingerprint of the cluster's CA, if the kubeconfig shows it.
    pub(crate) fn authority(&self, secret: Option<&Secret>) -> Option<String> {
        let config = document::first(self.kubeconfig(secret).ok()?).ok()?;
        let mut endpoint = ClusterReader::default().endpoint(&config)?;
        if let Some(AddressOverride::Proxy(proxy)) = &self.address {
            proxy.apply(&mut endpoint, None).ok()?;
        }
        endpoint.authority()
    }

    fn kubeconfig<'a>(&self, secret: Option<&'a Secret>) -> Result<&'a [u8]> {
        let missing = |what: &str| {
            let why = format!("Secret `{}` {what}", self.name);
            Reason::KubeconfigMissing.because(why)
        };
        let secret = secret.ok_or_else(|| missing("does not exist"))?;
        self.keys
            .iter()
            .filter_map(|key| secret.data.as_ref()?.get(key))
            .map(|value| value.0.as_slice())
            .find(|bytes| !bytes.is_empty())
            .ok_or_else(|| {
                let problem = missing(&format!("has no key `{}`", self.keys.join("` or `")));
                let others: Vec<&str> = secret.data.iter().flatten().map(|(key, _)| &**key).collect();
                if others.is_empty() {
                    return problem;
                }
                problem.with_remedy(format!(
                    "It has {}. Put the kubeconfig under that key, or in a ClusterImport set `kubeconfigSecretRef.key`.",
                    printable(&others.join(", "))
                ))
            })
    }
}

impl ProxyAddress {
    fn apply(&self, endpoint: &mut Endpoint, registered: Option<&Record>) -> Result<()> {
        if let Some(start) = endpoint.server.find(self.path_prefix) {
            let server = format!("{}{}", self.base_url, &endpoint.server[start..]);
            let keeps_system_roots = self.is_ca_in_doubt
                && registered.is_some_and(|record| {
                    record.endpoint.ca.is_none() && record.endpoint.server == server
                });
            *endpoint = Endpoint {
                ca: self.ca.clone().filter(|_| !keeps_system_roots),
                ..Endpoint::new(&server)?
            };
        }
        Ok(())
    }
}
