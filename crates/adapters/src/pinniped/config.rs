//! The settings of the target `pinniped`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rollcall_clients::kubernetes::{Connection, Kube};
use rollcall_clients::{Cached, Context};
use rollcall_core::document::Fault;
use rollcall_core::plan::TargetPolicy;
use rollcall_reconciler::Target;
use schemars::JsonSchema;
use serde::Deserialize;

use super::login::Login;
use super::published::{LoginFile, LoginMap};
use super::target::Pinniped;
use crate::common::Settings;
use crate::common::objects::Objects;
use crate::directory::Directory;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct PinnipedConfig {
    #[serde(flatten)]
    login: Login,
    /// Publish files in this folder. Otherwise give a Kubernetes connection, for ConfigMaps.
    path: Option<PathBuf>,
    #[serde(flatten)]
    connection: Connection,
    /// Of the ConfigMaps. Default: kube-public.
    #[schemars(extend("format" = "rollcall-namespace"))]
    namespace: Option<String>,
}

impl Settings for PinnipedConfig {
    fn validate(&self, _: &TargetPolicy) -> Result<(), Fault> {
        self.login.validate()?;
        match self.path {
            Some(_) if self.connection.is_given() => Err(Fault::new(
                &["path"],
                "cannot go with a Kubernetes connection",
            )),
            Some(_) => Ok(()),
            None => self.connection.validate(),
        }
    }

    fn folder(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn build(&self, context: &Context) -> Arc<dyn Target> {
        let login = self.login.clone();
        let storage: Box<dyn Target> = match &self.path {
            Some(path) => Box::new(Directory::new(context.path(path), LoginFile(login))),
            None => {
                let namespace = self.namespace.as_deref().unwrap_or("kube-public");
                let maps = Kube::new(&self.connection, context).namespaced(namespace);
                Box::new(Objects::new(maps, LoginMap(login)))
            }
        };
        Arc::new(Pinniped {
            login: self.login.clone(),
            context: context.clone(),
            issuer_service: self.login.issuer_service(context),
            issuer: Cached::default(),
            storage,
        })
    }
}
