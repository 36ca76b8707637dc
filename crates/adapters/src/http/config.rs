//! The settings of the target `http`.

use std::sync::Arc;

use rollcall_clients::{Context, ServiceSettings};
use rollcall_core::document::Fault;
use rollcall_core::plan::{Auth, TargetPolicy};
use rollcall_reconciler::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use super::target::HttpRegistry;
use crate::common::Settings;
use crate::common::remote::Remote;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct HttpConfig {
    #[serde(flatten)]
    service: ServiceSettings,
    /// `reference` sends the record's ARN in place of the credential. Default: kubeconfig.
    #[serde(default)]
    send: Payload,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Payload {
    #[default]
    Kubeconfig,
    Reference,
}

impl Settings for HttpConfig {
    fn validate(&self, policy: &TargetPolicy) -> Result<(), Fault> {
        if self.send == Payload::Reference && policy.auth == Auth::ServiceAccount {
            let why = "cannot be `reference` with `auth: service-account`: \
                       the record holds the source's credential";
            return Err(Fault::new(&["send"], why));
        }
        self.service.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        Arc::new(Remote::new(HttpRegistry {
            service: self.service.client("", context),
            sends_reference: self.send == Payload::Reference,
        }))
    }
}
