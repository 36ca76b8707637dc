//! Asks whether a registered cluster is still alive, by the best description of it that is left.

use std::collections::BTreeSet;

use rollcall_core::{Certificates, Endpoint, Entry, Liveness, Mark, is_same_server};

use super::observe::Observed;
use super::task::ClusterTask;
use crate::isolation::{GuardedTarget, bounded};

/// One of the cluster's entries at the server in question.
#[derive(Clone, Copy)]
struct MarkedEntry<'a> {
    target: &'a GuardedTarget,
    entry: &'a Entry,
    mark: &'a Mark,
}

impl ClusterTask<'_> {
    /// Probes each cluster that the record or an entry places at `server`, other than the one that the
    /// source shows now. Clusters at one server are told apart by their CAs.
    pub(super) async fn probe_registered(&self, server: &str, observed: &Observed<'_>) -> Liveness {
        let record = observed
            .stored
            .record
            .as_ref()
            .filter(|record| is_same_server(&record.endpoint.server, server));
        let entries = self.entries_at(server, observed);
        let shown = self
            .cluster()
            .map(|cluster| &cluster.access.endpoint)
            .filter(|shown| is_same_server(&shown.server, server));

        let mut authorities: BTreeSet<&Option<String>> = entries
            .iter()
            .map(|marked| &marked.mark.incarnation.authority)
            .collect();
        authorities.extend(record.map(|record| &record.incarnation.authority));
        if let Some(shown) = shown {
            authorities.remove(&shown.authority());
        }
        for authority in authorities {
            // A record that was rebuilt from marks has no credential, and no CA either.
            let usable_record = record.filter(|record| {
                record.credential.is_some() && record.endpoint.authority() == *authority
            });
            let liveness = match usable_record {
                Some(record) => {
                    self.engine
                        .workloads
                        .probe(&record.endpoint, record.credential.as_ref())
                        .await
                }
                None => {
                    let its_entries = entries
                        .iter()
                        .copied()
                        .filter(|marked| marked.mark.incarnation.authority == *authority);
                    self.probe_without_record(server, authority, its_entries.collect(), shown)
                        .await
                }
            };
            if liveness != Liveness::Silent {
                return liveness;
            }
        }
        Liveness::Silent
    }

    /// The entries that name this origin and this server, whichever target wrote them.
    fn entries_at<'e>(&'e self, server: &str, observed: &'e Observed<'_>) -> Vec<MarkedEntry<'e>> {
        let mut entries = Vec::new();
        for (target, observed) in self.engine.targets.iter().zip(&observed.targets) {
            for entry in observed.entries.iter().flatten() {
                if let Some(mark) = &entry.mark
                    && entry.belongs_to(&self.engine.instance, self.id)
                    && (is_same_server(&mark.server, server)
                        || is_same_server(entry.server(), server))
                {
                    entries.push(MarkedEntry {
                        target,
                        entry,
                        mark,
                    });
                }
            }
        }
        entries
    }

    /// With the record lost, the CA and the proxy are read back from an entry or from its mark.
    /// `authority` is the CA's fingerprint, which every mark has.
    async fn probe_without_record(
        &self,
        server: &str,
        authority: &Option<String>,
        mut entries: Vec<MarkedEntry<'_>>,
        shown: Option<&Endpoint>,
    ) -> Liveness {
        let workloads = &self.engine.workloads;
        let bare_endpoint = Endpoint {
            server: server.into(),
            ..Endpoint::default()
        };
        let is_proxied = entries.iter().any(|marked| marked.mark.proxied);
        // Entries without a credential come last, because they may leave the proxy out.
        entries.sort_by_key(|marked| marked.target.adapter.accepts().is_empty());
        for MarkedEntry {
            target,
            entry,
            mark,
        } in entries
        {
            let read_back = bounded(target.policy.timeout.0, target.adapter.endpoint(entry)).await;
            let endpoint = match (read_back, &mark.ca) {
                (Ok(Some(endpoint)), _) => endpoint,
                (Ok(None), Some(ca)) => Endpoint {
                    ca: Certificates::parse(ca.as_bytes()),
                    ..bare_endpoint.clone()
                },
                (Ok(None), None) => continue,
                (Err(problem), _) => {
                    return Liveness::Unknown(format!(
                        "target `{}`: {}",
                        target.id,
                        problem.cause()
                    ));
                }
            };
            // Somebody may have edited the entry, and it would then describe another cluster.
            let agrees_with_mark = endpoint.authority() == *authority
                && is_same_server(&endpoint.server, server)
                && (endpoint.proxy_url.is_some() || !is_proxied);
            if agrees_with_mark {
                return workloads.probe(&endpoint, None).await;
            }
        }
        if is_proxied {
            return Liveness::Unknown("its proxy's address was lost with its record".into());
        }
        // One address serves one certificate. If the source's new cluster answers there, the old cannot.
        if let Some(shown) = shown.filter(|shown| shown.ca.is_some())
            && workloads.probe(shown, None).await == Liveness::Answers
        {
            return Liveness::Silent;
        }
        match workloads.probe(&bare_endpoint, None).await {
            Liveness::Answers if authority.is_some() => Liveness::Unknown(
                "something answers there, and the cluster's CA was lost with its record".into(),
            ),
            liveness => liveness,
        }
    }
}
