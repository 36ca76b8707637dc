//! What the config needs from each type of source.

use std::path::Path;
use std::sync::Arc;

use rollcall_clients::{Context, SecretRef};
use rollcall_core::document::Fault;
use rollcall_reconciler::Source;
use schemars::JsonSchema;
use serde::Deserialize;

use super::source_policy::SourcePolicy;
use crate::Site;

/// A source's settings, as the config gives them.
///
/// Most types of source have a settings type of their own, and leave `Kind` out. Those that read
/// Kubernetes objects all take the same settings, so `Kind` says which of them is meant.
pub trait SourceSettings<Kind = ()> {
    /// The settings that every source has.
    fn policy(&self) -> &SourcePolicy;

    /// The rules that a schema cannot state. The caller checks [`Self::policy`].
    fn validate(&self) -> Result<(), Fault> {
        Ok(())
    }

    /// The folder under its key `path`, if it has one.
    fn folder(&self) -> Option<&Path> {
        None
    }

    /// Whether the source implements [`Source::watch`], so that `rollcall forward` has work to do.
    fn is_watched(&self) -> bool {
        false
    }

    /// Where Blueprints can write the platform's own objects, if the source is such a platform.
    fn site(&self) -> Option<Site> {
        None
    }

    /// Which notifications the source takes, if any.
    fn webhook(&self) -> Option<Webhook<'_>> {
        None
    }

    /// Makes the source that the config calls `id`. It must not connect to anything yet.
    fn build(&self, id: &str, context: &Context) -> Arc<dyn Source>;
}

/// Which notifications are meant for a source, and how they name its origins.
#[derive(Clone, Copy, Debug)]
pub struct Webhook<'a> {
    /// The keys that a notification may be signed with. With none, the webhook refuses them all.
    pub tokens: &'a [SecretRef],
    /// The organization that the source reads. With `None`, it takes any organization's.
    pub(crate) organization: Option<&'a str>,
    pub(crate) keyed_by: KeyedBy,
}

/// Which part of a notification is the key of the origin that it is about.
#[derive(Clone, Copy, Debug)]
pub(crate) enum KeyedBy {
    Id,
    Name,
}

// The setting `webhookToken`. It is a list while the key is being rotated.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum WebhookTokens {
    One(SecretRef),
    Several(Vec<SecretRef>),
}

impl WebhookTokens {
    pub(crate) fn as_slice(&self) -> &[SecretRef] {
        match self {
            Self::One(token) => std::slice::from_ref(token),
            Self::Several(tokens) => tokens,
        }
    }
}
