//! How a service's certificate is checked, where its CA alone does not settle that.

use std::error::Error as StdError;
use std::sync::Arc;

use rollcall_core::Certificates;
use rollcall_core::document::Fault;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use schemars::JsonSchema;
use serde::Deserialize;

pub(crate) const CERTIFICATE_REMEDY: &str = "Set `ca` to the certificate's issuer, and `tlsServerName` \
    to a name that it has. `insecure: true`, in place of both, checks nothing.";

// The keys that every service has beside those of `ServiceConfig`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct TlsSettings {
    /// The name that the certificate must have. Default: the host in `url`.
    tls_server_name: Option<String>,
    /// Accept any certificate. Whoever is on the network path can then read the credentials.
    insecure: bool,
}

impl TlsSettings {
    pub fn new(tls_server_name: Option<String>, insecure: bool) -> Self {
        Self {
            tls_server_name,
            insecure,
        }
    }

    /// Refuses a name that no certificate can have, and a check that `insecure` would turn off.
    pub fn validate(&self, has_ca: bool) -> Result<(), Fault> {
        if self.insecure && (has_ca || self.tls_server_name.is_some()) {
            let why = "checks no certificate, so it cannot go with `ca` or `tlsServerName`";
            return Err(Fault::new(&["insecure"], why));
        }
        if (self.server_name()).is_some_and(|name| ServerName::try_from(name).is_err()) {
            let why = "must be a DNS name or an IP address, with no scheme or port";
            return Err(Fault::new(&["tlsServerName"], why));
        }
        Ok(())
    }

    pub(crate) fn server_name(&self) -> Option<&str> {
        self.tls_server_name.as_deref()
    }

    pub(crate) fn is_insecure(&self) -> bool {
        self.insecure
    }
}

/// Takes a certificate for `name`, whichever host is dialed. With no `ca`, the system's roots apply.
pub(crate) fn expecting_name(
    name: &str,
    ca: Option<&Certificates>,
) -> Result<ClientConfig, Box<dyn StdError + Send + Sync>> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let usual: Arc<dyn ServerCertVerifier> = match ca {
        Some(ca) => {
            let mut roots = RootCertStore::empty();
            for der in ca.der() {
                roots.add(CertificateDer::from(der.clone()))?;
            }
            WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
        None => Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?),
    };
    let name = ServerName::try_from(name.to_owned())?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(UnderName { name, usual }))
        .with_no_client_auth())
}

/// Whether a call failed because the server's certificate was refused.
pub(crate) fn is_about_certificate(error: &(dyn StdError + 'static)) -> bool {
    if let Some(tls_error) = error.downcast_ref::<Error>() {
        return matches!(tls_error, Error::InvalidCertificate(_));
    }
    // The `source` of an I/O error skips the error that it wraps.
    match error.downcast_ref::<std::io::Error>() {
        Some(io) => io
            .get_ref()
            .is_some_and(|inner| is_about_certificate(inner)),
        None => error.source().is_some_and(is_about_certificate),
    }
}

/// Makes every usual check, but for a fixed name.
#[derive(Debug)]
struct UnderName {
    name: ServerName<'static>,
    usual: Arc<dyn ServerCertVerifier>,
}

impl ServerCertVerifier for UnderName {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        (self.usual).verify_server_cert(leaf, intermediates, &self.name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        (self.usual).verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        (self.usual).verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
