//! Made-up clusters, whose credentials can be found again wherever they leak.

use std::sync::atomic::{AtomicU16, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::unique;

const PLANTED: &str = "planted-credential";

/// A new credential that [`assert_no_leak`] recognizes.
pub fn planted() -> String {
    unique(PLANTED)
}

pub fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// Looks for planted credentials and private keys: as they are, and in base64 at each of its three
/// offsets.
pub fn assert_no_leak(place: &str, text: &str) {
    for secret in [PLANTED, "PRIVATE KEY-----"] {
        let encoded = (0..3).map(|skip| base64(&secret[skip..][..12]));
        for form in encoded.chain([secret.to_owned()]) {
            let line = text.lines().find(|line| line.contains(&form));
            assert!(line.is_none(), "a credential is in {place}: {line:?}");
        }
    }
}

/// A certificate authority with a name of its own.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Default for Authority {
    fn default() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, unique("ca"));
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }
}

impl Authority {
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate for 127.0.0.1, good for a server or a client, and its key.
    pub fn issue(&self) -> (rcgen::Certificate, KeyPair) {
        self.issue_for("127.0.0.1")
    }

    pub fn issue_for(&self, name: &str) -> (rcgen::Certificate, KeyPair) {
        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([name.to_owned()]).unwrap();
        let certificate = params.signed_by(&key, &self.0).unwrap();
        (certificate, key)
    }
}

/// A workload cluster as its kubeconfig describes it.
#[derive(Clone)]
pub struct Workload {
    pub server: String,
    pub ca: String,
    pub user: Value,
}

impl Default for Workload {
    fn default() -> Self {
        Self {
            server: Self::address(),
            ca: Authority::default().pem(),
            user: json!({"token": planted()}),
        }
    }
}

impl Workload {
    /// A new one on loopback, where nothing listens.
    pub fn address() -> String {
        static NEXT: AtomicU16 = AtomicU16::new(1);
        let [high, low] = NEXT.fetch_add(1, Ordering::Relaxed).to_be_bytes();
        format!("https://127.1.{high}.{low}:1")
    }

    pub fn with_certificate() -> Self {
        let (certificate, key) = Authority::default().issue();
        let user = json!({
            "client-certificate-data": base64(certificate.pem()),
            "client-key-data": base64(key.serialize_pem()),
        });
        Self {
            user,
            ..Self::default()
        }
    }

    pub fn token(&self) -> &str {
        self.user["token"].as_str().unwrap()
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self {
            user: json!({"token": token}),
            ..self.clone()
        }
    }

    pub fn rotated(&self) -> Self {
        self.with_token(&planted())
    }

    pub fn kubeconfig(&self) -> String {
        rollcall_core::document::to_yaml(&json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [
                {
                    "name": "c",
                    "cluster": {
                        "server": self.server,
                        "certificate-authority-data": base64(&self.ca),
                    },
                },
            ],
            "users": [{"name": "u", "user": self.user}],
            "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
            "current-context": "x",
        }))
    }
}
