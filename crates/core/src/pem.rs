//! Binary data as text: base64, and the certificates and keys that PEM wraps in it.

use std::collections::BTreeSet;

use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::BASE64_STANDARD;
use base64::{Engine, alphabet};
use jiff::Timestamp;
use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use x509_parser::certificate::X509Certificate;
use x509_parser::pem::Pem;
use x509_parser::prelude::FromDer;
use x509_parser::public_key::PublicKey;

use crate::names::fingerprint;

const CERTIFICATE_LABEL: &str = "CERTIFICATE";
/// This many bytes make one of PEM's lines of 64 characters.
const BYTES_PER_LINE: usize = 48;

/// Padding is optional, and the unused bits of the last character may be set, as kubectl allows.
const LENIENT: GeneralPurposeConfig = GeneralPurposeConfig::new()
    .with_decode_allow_trailing_bits(true)
    .with_decode_padding_mode(DecodePaddingMode::Indifferent);
const STANDARD: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT);
const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT);

/// Decodes base64 that may be wrapped or unpadded. `None` if the text is not base64.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let unwrapped: String = text.split_ascii_whitespace().collect();
    STANDARD.decode(unwrapped).ok()
}

/// As [`decode_base64`], in the URL-safe alphabet that tokens use. A token is never wrapped.
pub fn decode_base64_url(text: &str) -> Option<Vec<u8>> {
    URL_SAFE.decode(text).ok()
}

/// One or more X.509 certificates in PEM, and nothing else.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Certificates {
    pem: String,
    der: Vec<Vec<u8>>,
    expires: Option<Timestamp>,
}

impl Certificates {
    /// Reads the certificates in a PEM text. `None` if it has none, or a damaged one.
    ///
    /// Other blocks are dropped, so that a key pasted into a CA bundle does not travel with it.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let mut der = Vec::new();
        let mut expires = None;
        for block in Pem::iter_from_buffer(text) {
            let block = block.ok()?;
            if block.label != CERTIFICATE_LABEL {
                continue;
            }
            let not_after = block.parse_x509().ok()?.validity().not_after;
            // In a chain, the first certificate is the holder's own.
            if der.is_empty() {
                expires = Timestamp::from_second(not_after.timestamp()).ok();
            }
            der.push(block.contents);
        }
        if der.is_empty() {
            return None;
        }
        let pem = der.iter().map(|certificate| to_pem(certificate)).collect();
        Some(Self { pem, der, expires })
    }

    /// The certificates in PEM, written in the same way whatever way they were read in.
    pub fn pem(&self) -> &str {
        &self.pem
    }

    /// The PEM text in base64, as kubeconfigs hold it.
    pub fn base64(&self) -> String {
        BASE64_STANDARD.encode(&self.pem)
    }

    /// Each certificate in DER, in the order of the PEM text.
    pub fn der(&self) -> &[Vec<u8>] {
        &self.der
    }

    /// When the first certificate expires.
    pub(crate) fn expires(&self) -> Option<Timestamp> {
        self.expires
    }

    /// From when the first certificate is valid.
    pub(crate) fn begins(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.first()?.validity().not_before.timestamp()).ok()
    }

    /// Whom the first certificate names, such as `O=system:masters, CN=admin`.
    pub fn subject(&self) -> String {
        let subject = self.first().map(|first| first.subject().to_string());
        subject.unwrap_or_default()
    }

    /// Whether `pem` holds the private key of the first certificate.
    pub fn has_key(&self, pem: &str) -> bool {
        let (Some(first), Ok(key)) = (self.first(), PrivateKeyDer::from_pem_slice(pem.as_bytes()))
        else {
            return false;
        };
        // Go takes RSA keys of sizes that rustls refuses. An RSA key holds its own modulus.
        if let Ok(PublicKey::RSA(public)) = first.public_key().parsed() {
            let modulus = public.modulus;
            let is_whole = x509_parser::der_parser::parse_der(key.secret_der()).is_ok();
            let mut parts = key.secret_der().windows(modulus.len().max(1));
            return is_whole && parts.any(|part| part == modulus);
        }
        any_supported_type(&key).is_ok_and(|key| {
            key.public_key()
                .is_some_and(|public| public.as_ref() == first.public_key().raw)
        })
    }

    fn first(&self) -> Option<X509Certificate<'_>> {
        let (_rest, first) = X509Certificate::from_der(self.der.first()?).ok()?;
        Some(first)
    }

    /// The same for a bundle that is only reordered, or repeats a certificate.
    pub(crate) fn fingerprint(&self) -> String {
        let distinct: BTreeSet<&Vec<u8>> = self.der.iter().collect();
        fingerprint(distinct)
    }
}

fn to_pem(der: &[u8]) -> String {
    let mut pem = String::from("-----BEGIN CERTIFICATE-----\n");
    for line in der.chunks(BYTES_PER_LINE) {
        BASE64_STANDARD.encode_string(line, &mut pem);
        pem.push('\n');
    }
    pem + "-----END CERTIFICATE-----\n"
}

/// Whether the PEM text has a private key that needs no passphrase. The key itself is not parsed.
pub(crate) fn holds_private_key(text: &str) -> bool {
    // The parser keeps only the first word of a label such as `RSA PRIVATE KEY`, so the label is
    // looked for in the text.
    if !text.contains("PRIVATE KEY-----") || text.contains("ENCRYPTED") {
        return false;
    }
    let mut blocks = Pem::iter_from_buffer(text.as_bytes()).map_while(Result::ok);
    blocks.any(|block| block.label != CERTIFICATE_LABEL)
}
