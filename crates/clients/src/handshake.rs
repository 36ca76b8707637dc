//! Asks whether a cluster is still alive, without sending it a credential.

use std::sync::Arc;

use rollcall_core::Endpoint;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;

use crate::failure::CONNECT_TIMEOUT;

/// Whether the server completes a TLS handshake under the endpoint's CA; with no CA, under any.
pub async fn completes_handshake(endpoint: &Endpoint) -> bool {
    matches!(tokio::time::timeout(CONNECT_TIMEOUT, handshake(endpoint)).await, Ok(Some(())))
}

async fn handshake(endpoint: &Endpoint) -> Option<()> {
    let url = url::Url::parse(&endpoint.server).ok()?;
    let host = url.host_str()?.trim_matches(['[', ']']);
    let name = ServerName::try_from(endpoint.tls_server_name.as_deref().unwrap_or(host).to_owned()).ok()?;
    let provider = aws_lc_rs::default_provider();
    let roots = endpoint.ca.iter().flat_map(|ca| ca.der()).map(|der| CertificateDer::from(der.clone())).collect();
    let verifier = Arc::new(IssuedBy { roots, algorithms: provider.signature_verification_algorithms });
    let builder = ClientConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions().ok()?;
    let config = builder.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth();
    let stream = TcpStream::connect((host, url.port_or_known_default()?)).await.ok()?;
    tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, stream).await.ok().map(drop)
}

/// Errs towards "alive": a wrong name or an expired certificate is a sick cluster, not a gone one.
#[derive(Debug)]
struct IssuedBy {
    roots: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for IssuedBy {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.roots.is_empty() || self.roots.iter().any(|root| root == leaf) {
            return Ok(ServerCertVerified::assertion());
        }
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots.iter().cloned());
        let leaf = ParsedCertificate::try_from(leaf)?;
        let verify = |at| {
            rustls::client::verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &roots,
                intermediates,
                at,
                self.algorithms.all,
            )
        };
        match verify(now) {
            Err(Error::InvalidCertificate(CertificateError::ExpiredContext { not_after, .. })) => verify(not_after),
            verdict => verdict,
        }
        .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
