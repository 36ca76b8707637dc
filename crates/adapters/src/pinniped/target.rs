//! The target that makes each login kubeconfig and has it stored.

use std::time::Duration;

use async_trait::async_trait;
use rollcall_clients::{Cached, Context, Service};
use rollcall_core::plan::{Render, View};
use rollcall_core::{
    Content, CredentialKind, Endpoint, Entry, EntryState, Finding, Mark, Problem, Reason,
    Registration, Result, document,
};
use rollcall_reconciler::{Query, Target, bounded};

use super::concierge;
use super::issuer::Issuer;
use super::login::{AUDIENCE, AUDIENCE_FLAG, Concierge, LOGIN, Login};
use crate::common::objects::in_cluster;
use crate::common::{endpoint, kubeconfig_file};

/// It leaves most of a target's default timeout for the write.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(4);

/// Making the kubeconfig can take a call to the cluster, so it happens in `write`, not in `render`.
pub(super) struct Pinniped {
    pub login: Login,
    pub context: Context,
    pub issuer_service: Service,
    pub issuer: Cached<Issuer>,
    /// Keeps the kubeconfigs, as files or as ConfigMaps.
    pub storage: Box<dyn Target>,
}

impl Pinniped {
    async fn issuer(&self) -> Result<Issuer> {
        let url = &self.login.issuer;
        if let Some(is_supervisor) = self.login.supervisor {
            return Ok(Issuer::unasked(url, is_supervisor));
        }
        let discovery = self.issuer.get(Issuer::discover(url, &self.issuer_service));
        bounded(DISCOVERY_TIMEOUT, discovery).await
    }

    async fn proxy(&self, registration: &Registration) -> Result<Option<Endpoint>> {
        let context = &self.context;
        match self.login.concierge {
            Some(Concierge::TokenCredentialRequest) => Ok(None),
            Some(Concierge::ImpersonationProxy) => {
                let proxy = in_cluster(context, registration, concierge::impersonation_proxy);
                proxy.await.map(Some)
            }
            None => {
                let discovery = in_cluster(context, registration, concierge::discover);
                bounded(DISCOVERY_TIMEOUT, discovery).await
            }
        }
    }

    /// The login's text, with a notice if a part of it could not be discovered.
    ///
    /// A worker may have no way to the clusters or to the issuer, and still publishes logins. But a
    /// failure never changes a login that was made for the same cluster and settings.
    async fn login_text(
        &self,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<(String, Option<Problem>)> {
        let (proxy, issuer) = tokio::join!(self.proxy(registration), self.issuer());
        if (proxy.is_err() || issuer.is_err())
            && let Some(text) = previous.and_then(|entry| fitting_login(entry, registration))
        {
            return Ok((text.clone(), None));
        }
        // Nor does it undo what an earlier discovery has found.
        let last =
            previous.and_then(|it| Some((it.content.settings.get(LOGIN)?, &it.content.server)));
        let had_proxy = last.is_some_and(|(text, server)| {
            let config = document::first(text.as_bytes()).unwrap_or_default();
            kubeconfig_file::first_server(&config).is_some_and(|it| it != *server)
        });
        let had_other_issuer = last
            .is_some_and(|(text, _)| text.contains("--issuer=") && !text.contains(AUDIENCE_FLAG));
        let mut assumed = Vec::new();
        let proxy = proxy.or_else(|problem| {
            if had_proxy || self.login.concierge.is_some() || problem.reason == Reason::NotReady {
                return Err(problem);
            }
            let cause = problem.cause();
            assumed.push(format!(
                "the cluster needs no impersonation proxy ({cause})"
            ));
            Ok(None)
        })?;
        let issuer = issuer.or_else(|problem| {
            if had_other_issuer || problem.reason == Reason::RequestRefused {
                return Err(problem);
            }
            assumed.push(format!("the issuer is a Supervisor ({})", problem.cause()));
            Ok(Issuer::unasked(&self.login.issuer, true))
        })?;
        let notice = (!assumed.is_empty()).then(|| {
            let what = assumed.join(", and that ");
            Reason::LoginAssumed.because(format!("the login assumes that {what}"))
        });
        let config = (self.login).kubeconfig(registration, proxy, &issuer, &self.context);
        Ok((document::to_yaml(&config.await?), notice))
    }
}

/// The entry's login, if it is unedited and was made from all that a new one would be.
fn fitting_login<'a>(entry: &'a Entry, registration: &Registration) -> Option<&'a String> {
    let (old, new) = (&entry.content, &registration.content);
    let fits = entry.state == EntryState::Complete
        && entry.name == registration.name()
        && old.server == new.server
        && old.connection == new.connection
        && old.settings.get(AUDIENCE) == new.settings.get(AUDIENCE);
    old.settings.get(LOGIN).filter(|_| fits)
}

impl Render for Pinniped {
    fn target_type(&self) -> &str {
        "pinniped"
    }

    fn accepts(&self) -> &[CredentialKind] {
        self.storage.accepts()
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        self.storage.render(view)
    }
}

#[async_trait]
impl Target for Pinniped {
    async fn read(&self, query: &Query) -> Result<Vec<Entry>> {
        self.storage.read(query).await
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        self.storage.list().await
    }

    fn lists_as_it_reads(&self) -> bool {
        self.storage.lists_as_it_reads()
    }

    async fn watch(&self, lost: &(dyn for<'a> Fn(&'a Mark) + Sync)) {
        self.storage.watch(lost).await;
    }

    async fn write(&self, registration: &Registration, previous: Option<&Entry>) -> Result<()> {
        if let Some(notice) = self.write_with_notice(registration, previous).await? {
            tracing::warn!(reason = %notice.reason, "{}", notice.message);
        }
        Ok(())
    }

    async fn write_with_notice(
        &self,
        registration: &Registration,
        previous: Option<&Entry>,
    ) -> Result<Option<Problem>> {
        let (text, notice) = self.login_text(registration, previous).await?;
        let mut registration = registration.clone();
        registration.content.settings.insert(LOGIN.into(), text);
        self.storage.write(&registration, previous).await?;
        Ok(notice)
    }

    async fn remove(&self, entry: &Entry) -> Result<()> {
        self.storage.remove(entry).await
    }

    async fn release(&self, entry: &Entry) -> Result<()> {
        self.storage.release(entry).await
    }

    /// A login leaves out the cluster's proxy, and may name the Concierge instead of the cluster.
    /// The mark's fingerprint shows whether what it names is the cluster's own endpoint.
    async fn endpoint(&self, entry: &Entry) -> Result<Option<Endpoint>> {
        let shown = entry
            .content
            .settings
            .get(LOGIN)
            .and_then(|login| endpoint::of_kubeconfig_text(login.as_bytes()));
        Ok(shown.filter(|shown| {
            shown.server == entry.server()
                && self.login.connection(shown) == entry.content.connection
        }))
    }

    async fn diagnose(&self) -> Vec<Finding> {
        self.storage.diagnose().await
    }
}
