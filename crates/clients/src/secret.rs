//! Secret settings, which the config names and never holds.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rollcall_core::{Reason, Result, Secret, document};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Cached, Context, resolve_path};

/// Where a secret value is kept. The config never holds one itself.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SecretRef {
    /// A name or ARN in Secrets Manager.
    Secret(String),
    Env(String),
    File(PathBuf),
    /// For callers that are handed the value.
    #[serde(skip)]
    Given(Secret),
}

impl SecretRef {
    /// The value, less the white space around it. Of a JSON object with one key, as Secrets Manager's
    /// console saves a secret, it is that key's value.
    pub async fn read(&self, context: &Context) -> Result<Secret> {
        let unavailable = |why: &dyn std::fmt::Display| {
            Reason::SettingUnavailable.because(format!("{self} {why}"))
        };
        let value: Secret = match self {
            Self::Secret(name) => context.cloud.secret(name).await?,
            Self::Env(name) => std::env::var(name)
                .map_err(|_| unavailable(&"is not set"))?
                .into(),
            Self::File(path) => {
                let path = resolve_path(&context.base, path).map_err(|why| unavailable(&why))?;
                let bytes = tokio::fs::read(path).await;
                let bytes = bytes
                    .map_err(|error| unavailable(&format!("cannot be read ({})", error.kind())))?;
                document::text(&bytes)
                    .map_err(|why| unavailable(&why))?
                    .into()
            }
            Self::Given(value) => value.clone(),
        };
        let fields = serde_json::from_str::<BTreeMap<String, String>>(value.expose()).ok();
        let only_value = fields
            .filter(|it| it.len() == 1)
            .and_then(|it| it.into_values().next());
        match only_value.as_deref().unwrap_or(value.expose()).trim() {
            "" => Err(unavailable(&"is empty")),
            trimmed => Ok(trimmed.into()),
        }
    }

    /// Refuses a value of this setting that no service would take as a bearer token.
    pub(crate) fn require_token(&self, value: Secret) -> Result<Secret> {
        let text = value.expose();
        let what = if text.starts_with('{') {
            "is JSON, and not an object with one text in it"
        } else if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            "has several words or lines"
        } else {
            return Ok(value);
        };
        Err(Reason::SettingUnavailable
            .because(format!("{self} {what}"))
            .with_remedy("Store the token alone, as plain text and without `Bearer`."))
    }
}

impl std::fmt::Display for SecretRef {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(name) => write!(formatter, "secret `{name}`"),
            Self::Env(name) => write!(formatter, "variable `{name}`"),
            Self::File(path) => write!(formatter, "file `{}`", path.display()),
            Self::Given(_) => formatter.write_str("the given value"),
        }
    }
}

/// A secret that is read on first use, and again after some minutes or a refusal.
pub struct SecretSetting {
    reference: SecretRef,
    context: Context,
    cached: Cached<Secret>,
}

impl SecretSetting {
    pub fn new(reference: SecretRef, context: &Context) -> Self {
        Self {
            reference,
            context: context.clone(),
            cached: Cached::default(),
        }
    }

    pub async fn get(&self) -> Result<Secret> {
        self.cached.get(self.reference.read(&self.context)).await
    }

    /// The value, if it can be a bearer token.
    pub(crate) async fn token(&self) -> Result<Secret> {
        let token = self.reference.require_token(self.get().await?);
        if token.is_err() {
            self.forget().await;
        }
        token
    }

    /// Makes the next [`Self::get`] read the secret again.
    pub async fn forget(&self) {
        self.cached.forget().await;
    }
}
