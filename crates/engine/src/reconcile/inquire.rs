//! Answers what a plan needs to know.

use futures::future::join_all;
use jiff::Timestamp;
use rollcall_core::plan::{Holder, Inquiries, Need};
use rollcall_core::{Access, Credential, Endpoint, Issued, Reason, Record, Result, Secret};

use super::Mode;
use super::cluster::Job;
use crate::Account;
use crate::guarded::{Guarded, bounded};

impl Job<'_> {
    /// Says whether anything was learnt. A dry run issues no token.
    pub(super) async fn inquire(&self, needs: &[Need], record: Option<&Record>, inquiries: &mut Inquiries) -> bool {
        let known = |it: &Inquiries| (it.holders.len(), it.handshake, it.answering.len(), it.tokens.len());
        let before = known(inquiries);
        let mut tokens = Vec::new();
        for need in needs {
            match need {
                Need::Holder(id) if !inquiries.holders.contains_key(id) => {
                    let observed = self.engine.observe(&id.origin).await;
                    let now = observed.iter().flatten().find_map(|it| it.of(&id.cluster).incarnation());
                    inquiries.successors.extend(now.map(|now| (id.clone(), now)));
                    let holder =
                        observed.map(|it| it.map_or(Holder::Unknown, |it| Holder::from_sighting(it.of(&id.cluster))));
                    inquiries.holders.insert(id.clone(), holder);
                }
                Need::Handshake => {
                    let Some(record) = record else { continue };
                    inquiries.handshake = Some(self.engine.workloads.is_alive(&record.endpoint).await);
                }
                Need::Answering(server) if !inquiries.answering.contains_key(server) => {
                    let stored = record.map(|record| record.endpoint.clone()).filter(|it| it.server == *server);
                    let endpoint = stored.unwrap_or_else(|| Endpoint { server: server.clone(), ..Endpoint::default() });
                    inquiries.answering.insert(server.clone(), self.engine.workloads.is_alive(&endpoint).await);
                }
                Need::Token { target, generation, terms } if self.mode == Mode::Apply => {
                    let target = self.engine.targets.iter().find(|it| it.name == *target);
                    tokens.extend(
                        target.map(|it| async { (it.name.clone(), self.issue(it, generation, terms, record).await) }),
                    );
                }
                _ => {}
            }
        }
        inquiries.tokens.extend(join_all(tokens).await);
        known(inquiries) != before
    }

    async fn issue(&self, target: &Guarded, generation: &str, terms: &str, record: Option<&Record>) -> Result<Issued> {
        let (workloads, account) = (&self.engine.workloads, &self.account(target));
        let issue = |access: Access| async move { workloads.issue(&access, account, generation).await };
        let (token, expires): (Secret, Timestamp) = self.in_cluster(target, record, issue).await?;
        let now = (self.engine.clock)();
        let renew = now.checked_add(expires.duration_since(now) / 2).unwrap_or(now);
        let renew = Timestamp::from_second(renew.as_second()).unwrap_or(renew);
        Ok(Issued { token, expires, renew, generation: generation.into(), terms: terms.into(), revoking: false })
    }

    pub(super) fn account<'t>(&'t self, target: &'t Guarded) -> Account<'t> {
        Account { instance: &self.engine.instance, target: &target.name, terms: &target.policy.service_account }
    }

    /// Acts with the source's credential. If that has lapsed, as a token in Terraform's state soon does,
    /// the target's own token stands in.
    pub(super) async fn in_cluster<T, F: Future<Output = Result<T>>>(
        &self,
        target: &Guarded,
        record: Option<&Record>,
        act: impl Fn(Access) -> F,
    ) -> Result<T> {
        let no_access = || Reason::IssueFailed.because("the source gives no access to the cluster");
        let access = &self.cluster().ok_or_else(no_access)?.access;
        let own = record.filter(|record| record.endpoint == access.endpoint).and_then(|it| it.issued.get(&target.name));
        let result = match (bounded(target.policy.timeout.0, act(access.clone())).await, own) {
            (Err(problem), Some(own)) if problem.reason == Reason::Unauthorized => {
                let access =
                    Access { endpoint: access.endpoint.clone(), credential: Credential::Token(own.token.clone()) };
                bounded(target.policy.timeout.0, act(access)).await
            }
            (result, _) => result,
        };
        result.map_err(|problem| {
            match problem.reason {
                Reason::Unauthorized | Reason::Forbidden | Reason::SettingUnavailable => {
                    Reason::IssueFailed.because(problem.message)
                }
                _ => problem,
            }
            .at("in the cluster")
        })
    }
}
