//! The settings of the target `cluster-profile`.

use std::sync::Arc;

use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Connection, Kube};
use rollcall_core::document::Fault;
use rollcall_core::plan::TargetPolicy;
use rollcall_reconciler::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use super::target::Inventory;
use super::wire::CLUSTER_PROFILE;
use crate::common::Settings;
use crate::common::objects::Objects;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProfileConfig {
    #[serde(flatten)]
    connection: Connection,
    /// The inventory. Default: cluster-inventory.
    #[schemars(extend("format" = "rollcall-namespace"))]
    namespace: Option<String>,
    /// The name by which consumers choose their login plugin. Default: rollcall.
    access_provider: Option<String>,
    /// Ask each cluster for its health and its version. Default: true.
    probe: Option<bool>,
}

impl Settings for ClusterProfileConfig {
    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.connection.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let namespace = self.namespace.as_deref().unwrap_or("cluster-inventory");
        let provider_name = self.access_provider.as_deref().unwrap_or("rollcall");
        let kube = Kube::new(&self.connection, context);
        let profiles = kube.dynamic(CLUSTER_PROFILE.dynamic(), Some(namespace));
        let layout = Inventory {
            provider_name: provider_name.to_owned(),
            probes: self.probe.unwrap_or(true),
            context: context.clone(),
        };
        Arc::new(Objects::new(profiles, layout))
    }
}
