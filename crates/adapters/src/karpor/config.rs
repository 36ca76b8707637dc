//! The settings of the target `karpor`.

use std::sync::Arc;

use rollcall_clients::kubernetes::Kube;
use rollcall_clients::{Context, Service, ServiceConfig};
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
    service: ServiceConfig,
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
    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let texts = self.texts.clone();
        match self.api {
            Api::Rest => {
                let service = Service::new(&self.service.without_suffix("/rest-api/v1"), context);
                Arc::new(Remote::new(RestApi { service, texts }))
            }
            Api::Kubernetes => {
                let kube = Kube::service(&self.service, context);
                let clusters = kube.dynamic(CLUSTER.dynamic(), None);
                Arc::new(Objects::new(clusters, ClusterLayout { texts }))
            }
        }
    }
}
