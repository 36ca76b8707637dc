//! The settings of the target `karpor`.

use std::sync::Arc;

use rollcall_clients::kubernetes::Kube;
use rollcall_clients::{Context, ServiceSettings};
use rollcall_core::document::Fault;
use rollcall_core::plan::TargetPolicy;
use rollcall_reconciler::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use super::cluster::Texts;
use super::object::{CLUSTER, ClusterLayout};
use super::rest::RestApi;
use crate::common::Settings;
use crate::common::objects::Objects;
use crate::common::remote::Remote;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct KarporConfig {
    #[serde(flatten)]
    service: ServiceSettings,
    /// Only `kubernetes` can set labels. Default: rest.
    #[serde(default)]
    api: Api,
    #[serde(flatten)]
    texts: Texts,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Api {
    #[default]
    Rest,
    Kubernetes,
}

impl Settings for KarporConfig {
    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.service.validate()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let texts = self.texts.clone();
        match self.api {
            Api::Rest => {
                let service = self.service.client("/rest-api/v1", context);
                Arc::new(Remote::new(RestApi { service, texts }))
            }
            Api::Kubernetes => {
                let kube = Kube::of_service(&self.service, context);
                let clusters = kube.dynamic(CLUSTER.dynamic(), None);
                Arc::new(Objects::new(clusters, ClusterLayout { texts }))
            }
        }
    }
}
