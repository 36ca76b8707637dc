//! One way into a cluster that was found in the outputs, and the choice among several.

use std::collections::BTreeSet;

use jiff::Timestamp;
use rollcall_core::kubeconfig::{ClusterReader, Reading};
use rollcall_core::{Allowances, Credential, Reason, Result, TokenForm, canonical_server};
use serde_json::Value;

use super::parts::Parts;
use super::place::Place;

/// A message names this many outputs at most.
const NAMES_SHOWN: usize = 10;

/// An output, or several together, that is meant to give access to a cluster.
pub(super) struct Candidate {
    place: Place,
    /// In canonical form. It is often known even if `reading` is refused.
    pub server: Option<String>,
    /// The fingerprint of its CA.
    authority: Option<String>,
    rank: Rank,
    reading: Result<Reading>,
}

/// The lowest is the best. Each field counts for more than all after it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// It is a node's or a viewer's, with which no target can do its work. So it does not stand in
    /// for a better one that is refused.
    is_limited: bool,
    is_refused: bool,
    ends_soon: bool,
    variant: usize,
    is_not_admins: bool,
    is_assembled: bool,
    needs_plugin: bool,
    qualifier_count: usize,
}

impl Candidate {
    pub(super) fn whole(place: &Place, kubeconfig: &Value, reader: &ClusterReader<'_>) -> Self {
        Self::new(place, place, kubeconfig, reader)
    }

    /// `place` is the server's.
    pub(super) fn of_parts(
        place: &Place,
        credential_place: &Place,
        parts: Parts<'_>,
        reader: &ClusterReader<'_>,
    ) -> Self {
        let mut candidate = Self::new(place, credential_place, &parts.kubeconfig(), reader);
        candidate.rank.is_assembled = true;
        candidate
    }

    fn new(
        place: &Place,
        credential_place: &Place,
        kubeconfig: &Value,
        reader: &ClusterReader<'_>,
    ) -> Self {
        // Whose credential it is counts even where its address is refused, as a node's loopback is.
        let lenient = ClusterReader {
            allowed: Allowances::ALL,
            ..reader.clone()
        };
        let reading = lenient.read(kubeconfig);
        let credential = reading.as_ref().ok().map(|it| &it.access.credential);
        let mut rank = Rank::of(credential, credential_place, place);
        let reading = reading.and_then(|reading| {
            reading.access.endpoint.admit(reader.allowed)?;
            Ok(reading)
        });
        rank.is_refused = reading.is_err();
        let endpoint = reader.endpoint(kubeconfig);
        let first_server = kubeconfig.pointer("/clusters/0/cluster/server");
        let server = (endpoint.as_ref().map(|it| it.server.as_str()))
            .or(first_server.and_then(Value::as_str))
            .filter(|server| !server.is_empty());
        Self {
            place: place.clone(),
            server: server.map(canonical_server),
            authority: endpoint.and_then(|it| it.authority()),
            rank,
            reading,
        }
    }

    /// Whether no word in its name sets it apart from other clusters.
    pub(super) fn has_plain_name(&self) -> bool {
        self.place.qualifiers.is_empty()
    }

    /// Whether it is only another way into `better`'s cluster. A private address has the same CA, but
    /// so can a gateway's other clusters, so the names must not tell the two apart either.
    fn is_covered_by(&self, better: &Self) -> bool {
        let is_told_apart = self.place.qualifiers != better.place.qualifiers
            || !self.place.may_go_with(&better.place);
        let has_same_ca = self.authority.is_some() && self.authority == better.authority;
        // A candidate too broken to show its server is no evidence of a second cluster.
        self.server.is_none()
            || self.server == better.server
            || has_same_ca && (!is_told_apart || self.rank.is_limited && !better.rank.is_limited)
    }
}

impl Rank {
    fn of(credential: Option<&Credential>, credential_place: &Place, place: &Place) -> Self {
        let now = Timestamp::now();
        let words = &credential_place.words;
        let (subject, form) = match credential {
            Some(Credential::Certificate { chain, .. }) => (chain.subject(), None),
            Some(Credential::Token(token)) => (String::new(), Some(TokenForm::of(token.expose()))),
            _ => (String::new(), None),
        };
        let subject_has = |names: &[&str]| names.iter().any(|name| subject.contains(name));
        let is_admins =
            words.has("admin") || subject_has(&["=system:masters", "=kubeadm:cluster-admins"]);
        let is_limited = words.has("kubelet bootstrap viewer view readonly ro")
            || words.has("read") && words.has("only")
            || subject_has(&["=system:node", "=system:kube-"])
            || form == Some(TokenForm::Bootstrap);
        let ends_soon = |credential: &Credential| {
            credential.is_short_lived(now) || credential.expires().is_some_and(|end| end <= now)
        };
        Self {
            is_refused: credential.is_none(),
            is_limited: is_limited && !is_admins,
            ends_soon: credential.is_some_and(ends_soon),
            variant: place.variant(),
            is_not_admins: !is_admins,
            is_assembled: false,
            needs_plugin: matches!(credential, Some(Credential::Cloud { .. })),
            qualifier_count: place.qualifiers.len(),
        }
    }
}

/// The best way into the one cluster that `candidates` are for. `None` if there is no candidate, and
/// an error if they are for several clusters, none of which is the one that is `registered`.
pub(super) fn choose(
    mut candidates: Vec<Candidate>,
    registered: Option<&str>,
) -> Option<Result<Reading>> {
    let registered = registered.map(canonical_server);
    let is_registered = |it: &Candidate| registered.is_some() && it.server == registered;
    if candidates.iter().any(is_registered) {
        candidates.retain(is_registered);
    }
    candidates.sort_by_key(|candidate| (candidate.server.is_none(), candidate.rank));
    let mut clusters: Vec<Candidate> = Vec::new();
    for candidate in candidates {
        let is_further = !clusters.iter().any(|it| candidate.is_covered_by(it));
        if is_further && clusters.len() < NAMES_SHOWN {
            clusters.push(candidate);
        }
    }
    if clusters.len() > 1 {
        let names: BTreeSet<String> = clusters.iter().map(|it| it.place.to_string()).collect();
        let names = Vec::from_iter(names).join("`, `");
        let why = format!("the outputs `{names}` hold different clusters");
        return Some(Err(Reason::OutputsAmbiguous.because(why)));
    }
    let Candidate { place, reading, .. } = clusters.pop()?;
    Some(reading.map_err(|problem| problem.at(format!("output `{place}`"))))
}
