//! Rancher's public address, and whose certificate it has there.
//!
//! With `agent-tls-mode: strict`, Rancher's agent trusts only the setting `cacerts`. Otherwise it
//! tries `cacerts`, and then the system's roots (rancher/rancher, `cmd/agent/main.go`). So there
//! `cacerts` may hold Rancher's own CA while a load balancer with a public certificate stands in front.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rollcall_clients::kubernetes::Kube;
use rollcall_clients::{
    Context, NoCloud, Reply, Request, SecretRef, Service, ServiceConfig, completes_handshake,
};
use rollcall_core::{Allowances, Certificates, Endpoint, Reason, Result};
use tokio::time::timeout;

use super::{PROXY_PATH, server_url, setting};
use crate::common::kubernetes_source::ProxyAddress;

/// A source need not be able to reach the address, so it does not wait long for it.
const LOOK_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct PublicAddress {
    /// Without a trailing slash.
    pub url: String,
    cacerts: Option<Certificates>,
    is_strict: bool,
}

impl PublicAddress {
    pub(super) async fn read(kube: &Kube) -> Result<Self> {
        let (url, cacerts, tls_mode) = tokio::try_join!(
            server_url(kube),
            setting(kube, "cacerts"),
            setting(kube, "agent-tls-mode")
        )?;
        Ok(Self {
            url,
            cacerts: Certificates::parse(cacerts.as_bytes()),
            is_strict: tls_mode == "strict",
        })
    }

    /// Trusts what the agent will trust.
    pub(super) async fn send(&self, request: Request) -> Result<Reply> {
        let pinned = self.service(self.cacerts.as_ref())?;
        match pinned.send(request.clone()).await {
            Err(problem) if problem.reason == Reason::Unreachable && self.has_two_roots() => {
                let second_try = self.service(None)?.send(request).await;
                second_try.map_err(|_| problem)
            }
            reply => reply,
        }
    }

    /// The kubeconfigs that Rancher writes reach its proxy by an address and a CA that work only
    /// inside Rancher's own cluster (`pkg/provisioningv2/kubeconfig/manager.go`). These work from
    /// outside. A kubeconfig cannot trust both a CA and the system's roots, so the address is asked.
    pub(super) async fn for_kubeconfigs(self) -> ProxyAddress {
        let is_public = if self.has_two_roots() {
            let look = timeout(LOOK_TIMEOUT, self.has_public_certificate());
            look.await.unwrap_or(None)
        } else {
            Some(false)
        };
        ProxyAddress {
            path_prefix: PROXY_PATH,
            base_url: self.url,
            ca: self.cacerts.filter(|_| is_public != Some(true)),
            is_ca_in_doubt: is_public.is_none(),
        }
    }

    fn has_two_roots(&self) -> bool {
        !self.is_strict && self.cacerts.is_some()
    }

    /// `None` if the address answers under neither `cacerts` nor the system's roots.
    async fn has_public_certificate(&self) -> Option<bool> {
        let pinned = Endpoint {
            ca: self.cacerts.clone(),
            ..Endpoint::new(&self.url).ok()?
        };
        pinned.admit(Allowances::ALL).ok()?;
        if completes_handshake(&pinned).await {
            return Some(false);
        }
        let public = self.service(None).ok()?;
        // Any status will do, since it has come over a verified connection.
        let reply = public.send(Request::get("/ping")).await;
        reply.is_ok().then_some(true)
    }

    fn service(&self, ca: Option<&Certificates>) -> Result<Service> {
        let url = self.url.parse().map_err(|why| {
            Reason::SettingUnavailable.because(format!("Rancher's `server-url` {why}"))
        })?;
        let config = ServiceConfig {
            url,
            token: None,
            ca: ca.map(|ca| SecretRef::Given(ca.pem().to_owned().into())),
        };
        // The config has no secret that must be looked up.
        let context = Context {
            base: PathBuf::new(),
            cloud: Arc::new(NoCloud),
        };
        Ok(Service::new(&config, &context))
    }
}
