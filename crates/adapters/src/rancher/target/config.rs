//! The settings of the target `rancher`.

use std::sync::Arc;

use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Connection, Kube};
use rollcall_core::document::Fault;
use rollcall_core::plan::TargetPolicy;
use rollcall_reconciler::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use super::imports::Imports;
use super::layout::Rancher;
use crate::common::Settings;
use crate::common::objects::Objects;
use crate::rancher::MANAGEMENT;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct RancherConfig {
    /// To the cluster that Rancher runs in.
    #[serde(flatten)]
    connection: Connection,
    /// The Fleet workspace of new clusters. Default: Rancher's own.
    #[schemars(extend("format" = "rollcall-namespace"))]
    workspace: Option<String>,
}

impl Settings for RancherConfig {
    fn site(&self) -> Option<crate::Site> {
        crate::Site::of(crate::Platform::Rancher, &self.connection, "")
    }

    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.connection.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let layout = Rancher {
            workspace: self.workspace.clone(),
            context: context.clone(),
            imports: Imports::default(),
        };
        let clusters = Kube::new(&self.connection, context).dynamic(MANAGEMENT.dynamic(), None);
        Arc::new(Objects::new(clusters, layout))
    }
}
