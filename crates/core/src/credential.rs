//! What a client presents to a cluster, and how long that lasts.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Certificates;
use crate::names::fingerprint;
use crate::pem::decode_base64_url;
use crate::token_form::TokenForm;

/// A credential that is granted for less than this would expire in its targets during a short outage of
/// rollcall.
const SHORT_LIFE: SignedDuration = SignedDuration::from_hours(12);

/// Text that is never printed or serialised by accident.
#[derive(Clone, Debug)]
pub struct Secret(SecretString);

impl Secret {
    /// The text itself. It may go to the store and to targets, and never into a log or a message.
    pub fn expose(&self) -> &str {
        self.0.expose_secret()
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        let text: String = text.into();
        Self(SecretString::from(text))
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl Eq for Secret {}

/// How a client proves who it is to a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// A bearer token.
    Token(Secret),
    /// A TLS client certificate.
    Certificate {
        /// The client's certificate, followed by any intermediate ones.
        chain: Certificates,
        /// Its private key, in unencrypted PEM.
        key: Secret,
    },
    /// The cloud's own login, with which each client gets its own tokens.
    Cloud {
        /// What to log in to.
        identity: CloudIdentity,
        /// The short-lived token that the source held, if any. It is never stored or registered.
        token: Option<Secret>,
    },
}

/// What a cloud's login plugin needs to know. None of it is secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CloudIdentity {
    /// Amazon EKS, through IAM. Build it with [`Self::eks`], which checks the values.
    Eks {
        /// The cluster's name in EKS.
        cluster: String,
        /// The cluster's region. Without one, the client uses its own.
        region: Option<String>,
        /// The ARN of a role to assume first.
        role: Option<String>,
    },
    /// Google Kubernetes Engine, with the client's own Google identity.
    Gke,
    /// Azure Kubernetes Service, with the client's own Entra identity.
    Aks,
}

/// The kinds of credential, by which a target says what it accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CredentialKind {
    /// A bearer token.
    Token,
    /// A TLS client certificate.
    Certificate,
    /// See [`CloudIdentity::Eks`].
    Eks,
    /// See [`CloudIdentity::Gke`].
    Gke,
    /// See [`CloudIdentity::Aks`].
    Aks,
}

impl CredentialKind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Token,
        Self::Certificate,
        Self::Eks,
        Self::Gke,
        Self::Aks,
    ];
    /// The kinds that need no login plugin.
    pub const STATIC: &[Self] = &[Self::Token, Self::Certificate];
}

impl fmt::Display for CredentialKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Token => "token",
            Self::Certificate => "client certificate",
            Self::Eks => "EKS login",
            Self::Gke => "GKE login",
            Self::Aks => "Entra login",
        })
    }
}

impl Credential {
    /// Which kind it is, with each cloud as a kind of its own.
    pub fn kind(&self) -> CredentialKind {
        match self {
            Self::Token(_) => CredentialKind::Token,
            Self::Certificate { .. } => CredentialKind::Certificate,
            Self::Cloud { identity, .. } => match identity {
                CloudIdentity::Eks { .. } => CredentialKind::Eks,
                CloudIdentity::Gke => CredentialKind::Gke,
                CloudIdentity::Aks => CredentialKind::Aks,
            },
        }
    }

    /// The text of a plain bearer token.
    pub(crate) fn token(&self) -> Option<&str> {
        match self {
            Self::Token(token) => Some(token.expose()),
            _ => None,
        }
    }

    /// The form that is stored and registered. A cloud's login loses its short-lived token.
    pub fn lasting(&self) -> Self {
        match self {
            Self::Cloud { identity, .. } => Self::Cloud {
                identity: identity.clone(),
                token: None,
            },
            other => other.clone(),
        }
    }

    /// When it stops working. `None` if it does not expire, or does not say.
    pub fn expires(&self) -> Option<Timestamp> {
        match self {
            Self::Token(token) => Claims::of(token)?.expires,
            Self::Certificate { chain, .. } => chain.expires(),
            Self::Cloud { .. } => None,
        }
    }

    /// Whether it was granted for less than 12 hours. For a token that says only when it ends, what
    /// is left of its life counts.
    pub fn is_short_lived(&self, now: Timestamp) -> bool {
        let granted = match self {
            Self::Token(token) if TokenForm::of(token.expose()) == TokenForm::Passing => {
                return true;
            }
            Self::Token(token) => {
                Claims::of(token).and_then(|claims| claims.issued_at.or(claims.not_before))
            }
            Self::Certificate { chain, .. } => chain.begins(),
            Self::Cloud { .. } => return false,
        };
        self.expires()
            .is_some_and(|expires| expires.duration_since(granted.unwrap_or(now)) < SHORT_LIFE)
    }

    /// Tells credentials apart without revealing them. A cloud's short-lived token does not count.
    /// Marks store the result, so the recipe never changes.
    pub fn fingerprint(&self) -> String {
        match self {
            Self::Token(token) => fingerprint(["token", token.expose()]),
            Self::Certificate { chain, key } => fingerprint([chain.pem(), key.expose()]),
            Self::Cloud { identity, .. } => match identity {
                CloudIdentity::Eks {
                    cluster,
                    region,
                    role,
                } => {
                    let region = region.as_deref().unwrap_or("");
                    let role = role.as_deref().unwrap_or("");
                    fingerprint([cluster, region, role])
                }
                CloudIdentity::Gke | CloudIdentity::Aks => fingerprint([self.kind().to_string()]),
            },
        }
    }
}

/// A JWT's claims. The signature is not verified, because nothing is granted on their word: they
/// only tell when to expect the token's end, and which cloud it is from.
///
/// A claim of an unexpected type counts as absent, and does not hide the others.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Claims {
    #[serde(rename = "aud", deserialize_with = "single_text")]
    audience: Option<String>,
    #[serde(rename = "sub", deserialize_with = "single_text")]
    subject: Option<String>,
    #[serde(rename = "exp", deserialize_with = "numeric_date")]
    expires: Option<Timestamp>,
    #[serde(rename = "iat", deserialize_with = "numeric_date")]
    issued_at: Option<Timestamp>,
    #[serde(rename = "nbf", deserialize_with = "numeric_date")]
    not_before: Option<Timestamp>,
}

impl Credential {
    /// Whether both are of one kind and, as far as their tokens show, for one user.
    pub fn is_like(&self, other: &Self) -> bool {
        let subject = |credential: &Self| match credential {
            Self::Token(token) => Claims::of(token)?.subject,
            _ => None,
        };
        self.kind() == other.kind() && subject(self) == subject(other)
    }
}

impl Claims {
    /// `None` if the token is no JWT.
    pub(crate) fn of(token: &Secret) -> Option<Self> {
        let payload = token.expose().split('.').nth(1)?;
        serde_json::from_slice(&decode_base64_url(payload)?).ok()
    }

    pub(crate) fn is_of_service_account(&self) -> bool {
        let subject = self.subject.as_deref();
        subject.is_some_and(|subject| subject.starts_with("system:serviceaccount:"))
    }

    /// Whether the token names this audience, and not a list of them.
    pub(crate) fn is_only_for(&self, audience: &str) -> bool {
        self.audience.as_deref() == Some(audience)
    }
}

fn single_text<'de, D: Deserializer<'de>>(claim: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(claim)? {
        Value::String(text) => Ok(Some(text)),
        _ => Ok(None),
    }
}

/// Reads seconds since 1970, which may have a fraction.
fn numeric_date<'de, D: Deserializer<'de>>(claim: D) -> Result<Option<Timestamp>, D::Error> {
    let seconds = Value::deserialize(claim)?.as_f64();
    Ok(seconds.and_then(|seconds| Timestamp::from_second(seconds as i64).ok()))
}
