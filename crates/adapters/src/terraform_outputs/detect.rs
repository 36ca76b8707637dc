//! Finds the ways into a cluster among the leaves, and the traces of one that cannot be read.

use std::collections::{BTreeMap, BTreeSet};

use rollcall_core::kubeconfig::ClusterReader;
use rollcall_core::{Credential, Problem, Reason, TokenForm, canonical_server};

use super::candidate::Candidate;
use super::group::{Group, Server, ambiguous};
use super::leaf::{Leaf, Meaning};
use super::parts::Parts;
use super::place::{Place, Role};

/// Every value of a group is compared with every other. A module has some tens.
const MAX_GROUP: usize = 128;

/// What was found among one set of leaves.
#[derive(Default)]
pub(super) struct Findings {
    pub candidates: Vec<Candidate>,
    /// Why values that point to a cluster do not make one. It counts only if there is no candidate.
    pub traces: Vec<Problem>,
}

/// `is_declared` says that the leaves are a cluster's, so that no name or value need show it.
pub(super) fn detect(leaves: &[Leaf], is_declared: bool, reader: &ClusterReader<'_>) -> Findings {
    let mut by_qualifiers: BTreeMap<&BTreeSet<String>, Vec<&Leaf>> = BTreeMap::new();
    for leaf in leaves {
        let is_whole = matches!(leaf.meaning, Meaning::Kubeconfig(_));
        if is_whole || reader.registered.is_some() || !leaf.place.is_of_other_system() {
            let group = by_qualifiers.entry(&leaf.place.qualifiers).or_default();
            group.push(leaf);
        }
    }
    let mut detector = Detector {
        leaves,
        reader,
        found: Findings::default(),
    };
    for (qualifiers, leaves) in by_qualifiers {
        if let Some(excess) = leaves.get(MAX_GROUP) {
            let why = format!("it is one of over {MAX_GROUP} values that may be of one cluster");
            detector.note_trace(&excess.place, Reason::OutputsInvalid.because(why));
            continue;
        }
        let group = Group {
            leaves,
            is_declared: is_declared && qualifiers.is_empty(),
            registered: reader.registered.map(|record| &record.endpoint),
        };
        detector.read_kubeconfigs(&group);
        detector.read_parts(&group);
        detector.note_traces(&group);
    }
    // A `kubeconfig` that is broken does not make `management_kubeconfig` the workspace's own.
    let is_own_and_broken = |leaf: &Leaf| {
        leaf.place.role == Some(Role::Kubeconfig)
            && matches!(leaf.meaning, Meaning::Unreadable(_))
            && leaf.place.qualifiers.is_empty()
            && leaf.place.says_only("config")
    };
    if leaves.iter().any(is_own_and_broken) {
        let registered = (reader.registered).map(|it| canonical_server(&it.endpoint.server));
        (detector.found.candidates)
            .retain(|it| it.has_plain_name() || registered.is_some() && it.server == registered);
    }
    detector.found
}

struct Detector<'a> {
    leaves: &'a [Leaf],
    reader: &'a ClusterReader<'a>,
    found: Findings,
}

impl<'a> Detector<'a> {
    /// The reader, with what the group's other values say of the cluster's cloud.
    fn reader_for(
        &self,
        group: &Group<'_>,
        place: &Place,
        server: Option<Server<'_>>,
    ) -> ClusterReader<'a> {
        ClusterReader {
            login: group.cloud(place, server).or(self.reader.login),
            eks_name: group.eks_name(place).or(self.reader.eks_name.clone()),
            ..self.reader.clone()
        }
    }

    fn read_kubeconfigs(&mut self, group: &Group<'_>) {
        for leaf in &group.leaves {
            if let Meaning::Kubeconfig(document) = &leaf.meaning {
                let reader = self.reader_for(group, &leaf.place, None);
                let candidate = Candidate::whole(&leaf.place, document, &reader);
                self.found.candidates.push(candidate);
            }
        }
    }

    /// Each CA finds its server, and then each of those servers its best CA.
    fn read_parts(&mut self, group: &Group<'_>) {
        let mut by_server: BTreeMap<String, (Server<'_>, Vec<&Leaf>)> = BTreeMap::new();
        for ca in group.authorities() {
            match group.server_for(&ca.place) {
                Some(Ok(server)) if group.are_clusters(server, ca) => {
                    let entry = by_server.entry(server.address.canonical());
                    entry.or_insert((server, Vec::new())).1.push(ca);
                }
                Some(Err(problem)) if group.servers().any(|it| group.are_clusters(it, ca)) => {
                    self.found.traces.push(problem);
                }
                _ => {}
            }
        }
        if by_server.is_empty() {
            self.read_server_without_ca(group);
        }
        for (server, authorities) in by_server.into_values() {
            let unless_doubted = |ca| self.doubt_of(group, server).map_or(Ok(ca), Err);
            match group.best_ca(server, authorities).and_then(unless_doubted) {
                Ok(ca) => self.assemble(group, server, Some(ca)),
                Err(problem) => self.found.traces.push(problem),
            }
        }
    }

    /// An output that is only called `url` is not taken for the server while there is a host that may
    /// be the real one, under a name that rollcall does not connect with the CA's.
    fn doubt_of(&self, group: &Group<'_>, server: Server<'_>) -> Option<Problem> {
        let place = server.place;
        let is_vague = place.says_only("url uri address") && !place.words.has("cluster");
        if !is_vague || place.is_nested() || server.is_evident() || group.is_registered(server) {
            return None;
        }
        let other = self.leaves.iter().find(|leaf| {
            matches!(&leaf.meaning, Meaning::Address(it) if it.url != server.address.url)
                && leaf.place.own_words.has("host endpoint server")
                && !leaf.place.is_of_other_system()
        })?;
        Some(ambiguous(place, &other.place, "server"))
    }

    /// Without a CA, a client trusts the public roots. That is right for few clusters, so it takes
    /// the user's word, or an object that is named for Kubernetes and holds nothing that could be one.
    fn read_server_without_ca(&mut self, group: &Group<'_>) {
        let is_meant = |server: &Server<'_>| {
            let is_registered_so = group.registered.is_some_and(|it| it.ca.is_none());
            let is_whole_object = server.place.is_nested()
                && server.place.qualifiers.is_empty()
                && server.place.words.has("kube kubernetes k8s kubeconfig")
                && !group.credentials(*server, None).is_empty();
            group.is_declared
                || server.has_public_certificate()
                || group.is_registered(*server) && is_registered_so
                || is_whole_object
        };
        let Some(meant) = group.servers().find(is_meant) else {
            return;
        };
        match group.server_for(meant.place) {
            Some(Ok(server)) if is_meant(&server) => self.assemble(group, server, None),
            Some(Err(problem)) => self.found.traces.push(problem),
            _ => {}
        }
    }

    /// Adds a candidate for each credential, or one with none.
    fn assemble(&mut self, group: &Group<'_>, server: Server<'_>, ca: Option<&Leaf>) {
        let reader = self.reader_for(group, server.place, Some(server));
        let mut credentials = group.credentials(server, ca);
        let registered = (reader.registered.filter(|_| group.is_registered(server)))
            .and_then(|record| record.credential.as_ref());
        // A cluster with a cloud's login takes no static token. So one that turns up later, or that
        // is only called an admin's, is another system's.
        let may_be_foreign = |place: &Place| {
            matches!(registered, Some(Credential::Cloud { .. }))
                || group.proves_eks(server) && place.own_words.has("admin user")
        };
        let is_static = |token: &str| {
            TokenForm::of(token) == TokenForm::Opaque
                && registered != Some(&Credential::Token(token.into()))
        };
        if reader.login.is_some() && !group.is_declared {
            credentials
                .retain(|(place, it)| !(may_be_foreign(place) && it.token.is_some_and(is_static)));
        }
        if credentials.is_empty() {
            // A guess does not replace another user's credential.
            let is_like = |token: &&str| {
                registered.is_none_or(|it| it.is_like(&Credential::Token((*token).into())))
            };
            let token = self
                .only_token()
                .filter(is_like)
                .filter(|_| reader.login.is_none());
            let parts = Parts {
                token,
                ..Parts::default()
            };
            credentials.push((server.place, parts));
        }
        for (credential_place, credential) in credentials {
            let parts = Parts {
                server: &server.address.url,
                ca: ca.and_then(Leaf::text),
                ..credential
            };
            let candidate = Candidate::of_parts(server.place, credential_place, parts, &reader);
            self.found.candidates.push(candidate);
        }
    }

    /// A ServiceAccount's token under any name, such as `argocd_token`, if there is only one token
    /// and only one CA that it could go with.
    fn only_token(&self) -> Option<&'a str> {
        let ours = (self.leaves.iter()).filter(|leaf| !leaf.place.is_of_other_system());
        let authorities = ours.clone().filter(|it| it.place.role == Some(Role::Ca));
        let tokens: Vec<&str> = ours
            .filter_map(|leaf| match &leaf.meaning {
                Meaning::Token(token, TokenForm::ServiceAccount) => Some(token.as_str()),
                _ => None,
            })
            .collect();
        match tokens[..] {
            [token] if authorities.count() <= 1 => Some(token),
            _ => None,
        }
    }

    fn note_traces(&mut self, group: &Group<'_>) {
        let has_more =
            |leaf: &&Leaf| leaf.shows_a_cluster() || leaf.place.role == Some(Role::Token);
        let is_meant = group.leaves.iter().any(has_more);
        let reason = |is_meant: bool| {
            if is_meant {
                Reason::OutputsInvalid
            } else {
                Reason::OutputsIncomplete
            }
        };
        for leaf in &group.leaves {
            let place = &leaf.place;
            if place.role == Some(Role::Kubeconfig)
                && matches!(leaf.meaning, Meaning::Unreadable(_))
            {
                let why = "it holds no kubeconfig; a file's name will not do, since the file stays on the runner";
                self.note_trace(place, reason(place.qualifiers.is_empty()).because(why));
            }
        }
        for ca in group.authorities() {
            if ca.certificates().is_some() && group.is_evident_ca(ca) {
                let why = "it is a cluster's CA, and no output with a name to match is its server";
                self.note_trace(&ca.place, Reason::OutputsInvalid.because(why));
            }
        }
        for server in group.servers() {
            let place = server.place;
            let is_named_so = place.own_words.has("cluster") && server.address.has_scheme;
            let has_marker = group.leaves.iter().any(|leaf| leaf.shows_a_cluster());
            if server.is_evident() || group.is_registered(server) || is_named_so || has_marker {
                let why =
                    "it may be a cluster's server, and no output with a name to match is its CA";
                self.note_trace(place, reason(is_meant).because(why));
            }
        }
        for leaf in group.leaves.iter().filter(|leaf| leaf.shows_a_cluster()) {
            let why = "it is of a cluster whose server and CA are not among the outputs";
            self.note_trace(&leaf.place, Reason::OutputsIncomplete.because(why));
        }
    }

    fn note_trace(&mut self, place: &Place, problem: Problem) {
        let problem = problem.at(format!("output `{place}`"));
        self.found.traces.push(problem);
    }
}
