//! The values whose names have the same qualifiers, and which of them belong together.
//!
//! A host, a CA and a token may as well be a database's. So they make a cluster only if a name or a
//! value says so, and of two that would do equally well, neither is taken.

use rollcall_core::kubeconfig::{Cloud, EksName};
use rollcall_core::{Certificates, Endpoint, Problem, Reason, Result, TokenForm, is_same_server};

use super::leaf::{Address, Leaf, Meaning};
use super::parts::Parts;
use super::place::{Place, Role};

const EKS_HOSTS: [&str; 2] = [".eks.amazonaws.com", ".eks.amazonaws.com.cn"];
const GKE_DNS_HOSTS: [&str; 1] = [".gke.goog"];
const OTHER_CLUSTER_HOSTS: [&str; 2] = [".azmk8s.io", ".k8s.ondigitalocean.com"];
/// What kubeadm, EKS, k3s and RKE call a cluster's CA.
const CLUSTER_AUTHORITIES: [&str; 4] = [
    "=kubernetes",
    "=k3s-server-ca",
    "=rke2-server-ca",
    "=kube-ca",
];

pub(super) struct Group<'a> {
    pub leaves: Vec<&'a Leaf>,
    /// The user has said that these are a cluster's.
    pub is_declared: bool,
    /// Where the cluster is registered, on a second look.
    pub registered: Option<&'a Endpoint>,
}

/// An address among the leaves.
#[derive(Clone, Copy)]
pub(super) struct Server<'a> {
    pub place: &'a Place,
    pub address: &'a Address,
}

impl Leaf {
    pub(super) fn certificates(&self) -> Option<&Certificates> {
        match &self.meaning {
            Meaning::Certificate(certificates) => Some(certificates),
            _ => None,
        }
    }

    /// The text of a certificate or a key, or of what should have been one.
    pub(super) fn text(&self) -> Option<&str> {
        match &self.meaning {
            Meaning::Certificate(certificates) => Some(certificates.pem()),
            Meaning::Key(text) | Meaning::Unreadable(text) => Some(text),
            _ => None,
        }
    }

    /// Whether the value could not be there without a cluster.
    pub(super) fn shows_a_cluster(&self) -> bool {
        match &self.meaning {
            Meaning::EksArn(_) | Meaning::Gke | Meaning::Aks => true,
            Meaning::Token(_, form) => {
                matches!(
                    form,
                    TokenForm::ServiceAccount | TokenForm::Eks | TokenForm::Entra
                )
            }
            _ => false,
        }
    }
}

impl Server<'_> {
    fn is_managed(&self) -> bool {
        self.address.host_ends_with(&EKS_HOSTS) || self.address.host_ends_with(&OTHER_CLUSTER_HOSTS)
    }

    pub(super) fn has_public_certificate(&self) -> bool {
        self.address.host_ends_with(&GKE_DNS_HOSTS)
    }

    /// Whether its name or its value says that it is an API server's.
    pub(super) fn is_evident(&self) -> bool {
        self.is_managed()
            || self.has_public_certificate()
            || self.place.words.name_kubernetes()
            || self.address.url.ends_with(":6443")
    }

    /// A `url` or an `api_endpoint` is as often an application's.
    fn has_usual_name(&self) -> bool {
        let words = &self.place.own_words;
        words.name_kubernetes()
            || words.has("cluster")
            || words.has("host endpoint server")
                && self.place.says_only("host endpoint server admin")
    }
}

impl<'a> Group<'a> {
    pub(super) fn servers(&self) -> impl Iterator<Item = Server<'a>> {
        self.leaves.iter().filter_map(|leaf| match &leaf.meaning {
            Meaning::Address(address) => Some(Server {
                place: &leaf.place,
                address,
            }),
            _ => None,
        })
    }

    pub(super) fn is_registered(&self, server: Server<'_>) -> bool {
        (self.registered).is_some_and(|known| is_same_server(&known.server, &server.address.url))
    }

    /// The certificates that may be a CA, and the values that are named as one and are none.
    pub(super) fn authorities(&self) -> Vec<&'a Leaf> {
        let may_be_ca = |leaf: &&Leaf| match (leaf.place.role, &leaf.meaning) {
            (Some(Role::Ca), Meaning::Certificate(_) | Meaning::Unreadable(_)) => true,
            (Some(Role::ClientCertificate), _) => false,
            (_, Meaning::Certificate(_)) => {
                (leaf.place.is_nested() || self.is_evident_ca(leaf)) && self.key_of(leaf).is_none()
            }
            _ => false,
        };
        self.leaves.iter().copied().filter(may_be_ca).collect()
    }

    /// Whether its name or its value says that it is a cluster's CA.
    pub(super) fn is_evident_ca(&self, ca: &Leaf) -> bool {
        let words = &ca.place.words;
        let is_known = |certificates: &Certificates| {
            let subject = certificates.subject();
            CLUSTER_AUTHORITIES
                .iter()
                .any(|name| subject.contains(name))
                || self.registered.and_then(|it| it.ca.as_ref()) == Some(certificates)
        };
        words.name_kubernetes()
            || words.has("cluster")
            || words.has("authority") && words.has("data")
            || ca.certificates().is_some_and(is_known)
    }

    /// Whether a server and a CA are a cluster's.
    pub(super) fn are_clusters(&self, server: Server<'_>, ca: &Leaf) -> bool {
        let is_marked = |leaf: &&Leaf| leaf.shows_a_cluster() && leaf.place.is_beside(server.place);
        self.is_declared
            || self.is_registered(server)
            || server.is_evident()
            || self.is_evident_ca(ca)
            || self.leaves.iter().any(is_marked)
    }

    /// The server that goes with the value at `anchor`. It is an error if two would do equally well.
    pub(super) fn server_for(&self, anchor: &Place) -> Option<Result<Server<'a>>> {
        let is_gke = self.has_gke_value();
        let rank = |server: &Server<'_>| {
            let Server { place, address } = server;
            let words = &place.own_words;
            // The GKE modules give a bare address under this name.
            let is_gke_endpoint = is_gke && words.has("endpoint") && server.has_usual_name();
            let signs = usize::from(address.has_scheme)
                + usize::from(words.name_kubernetes() || words.has("cluster"));
            (
                !(place.is_nested() && place.is_beside(anchor)),
                !server.is_managed(),
                !is_gke_endpoint,
                !server.has_usual_name(),
                2 - signs,
                place.variant(),
                place.distance_to(anchor),
            )
        };
        let mut servers: Vec<Server<'a>> = self.servers().collect();
        servers.retain(|server| server.place.may_go_with(anchor));
        servers.sort_by_cached_key(rank);
        let best = *servers.first()?;
        let is_rival = |other: &&Server<'_>| {
            rank(other) == rank(&best) && other.address.canonical() != best.address.canonical()
        };
        let rival = servers.iter().find(is_rival);
        // A host that is only a good guess does not displace the one that is registered.
        let is_certain = rival.is_none() && (best.is_evident() || is_gke);
        if let Some(registered) = servers.iter().find(|server| self.is_registered(**server))
            && !is_certain
        {
            return Some(Ok(*registered));
        }
        Some(match rival {
            Some(rival) => Err(ambiguous(best.place, rival.place, "server")),
            None => Ok(best),
        })
    }

    /// The best of several CAs that would go with this server.
    pub(super) fn best_ca(&self, server: Server<'_>, mut found: Vec<&'a Leaf>) -> Result<&'a Leaf> {
        let rank = |ca: &&Leaf| {
            let words = &ca.place.own_words;
            let is_registered = self
                .registered
                .is_some_and(|it| it.ca.as_ref() == ca.certificates());
            (
                !self.is_evident_ca(ca),
                ca.place.distance_to(server.place),
                ca.certificates().is_none(),
                !(words.has("cluster") || words.name_kubernetes()),
                ca.place.role != Some(Role::Ca),
                words.has("client"),
                !is_registered,
            )
        };
        found.sort_by_cached_key(rank);
        let missing = || Reason::OutputsInvalid.because("the server has no CA");
        let best = *found.first().ok_or_else(missing)?;
        match (found.iter()).find(|other| rank(other) == rank(&best) && other.text() != best.text())
        {
            Some(rival) => Err(ambiguous(&best.place, &rival.place, "CA")),
            None => Ok(best),
        }
    }

    /// Each credential for this server with the place that it is from, certificates first.
    pub(super) fn credentials(
        &self,
        server: Server<'_>,
        ca: Option<&Leaf>,
    ) -> Vec<(&'a Place, Parts<'a>)> {
        let is_for_server = |leaf: &&Leaf| {
            leaf.place.may_go_with(server.place) && !self.is_with_another(leaf, server, ca)
        };
        let leaves = || self.leaves.iter().copied().filter(is_for_server);
        let pairs = leaves().filter_map(|leaf| Some((&leaf.place, self.client_pair(leaf)?)));
        let tokens = leaves().filter_map(|leaf| {
            let parts = Parts {
                token: Some(self.cluster_token(leaf, server)?),
                ..Parts::default()
            };
            Some((&leaf.place, parts))
        });
        pairs.chain(tokens).collect()
    }

    /// Whether the leaf is in an object that has a server or a CA of its own, as Talos's client
    /// configuration has beside Kubernetes's.
    fn is_with_another(&self, leaf: &Leaf, server: Server<'_>, ca: Option<&Leaf>) -> bool {
        let is_another = |other: &&Leaf| match &other.meaning {
            Meaning::Address(address) => address.canonical() != server.address.canonical(),
            Meaning::Certificate(certificates) => {
                other.place.role == Some(Role::Ca)
                    && ca.and_then(Leaf::certificates) != Some(certificates)
            }
            _ => false,
        };
        let mut siblings = self
            .leaves
            .iter()
            .filter(|it| it.place.is_beside(&leaf.place));
        leaf.place.is_nested() && !leaf.place.is_beside(server.place) && siblings.any(is_another)
    }

    /// A certificate that is named as a client's is taken even with the wrong key, and then refused.
    fn client_pair(&self, leaf: &'a Leaf) -> Option<Parts<'a>> {
        let key = match leaf.place.role {
            Some(Role::ClientCertificate) => self.key_of(leaf).or_else(|| {
                let mut keys = self
                    .leaves
                    .iter()
                    .filter(|it| it.place.role == Some(Role::Key));
                let key = keys.find(|key| key.place.own_words.has("client admin user"))?;
                key.text()
            }),
            Some(Role::Certificate) | None if leaf.place.is_nested() => Some(self.key_of(leaf)?),
            _ => return None,
        };
        Some(Parts {
            client_certificate: Some(leaf.text()?),
            client_key: key,
            ..Parts::default()
        })
    }

    fn key_of(&self, certificate: &Leaf) -> Option<&'a str> {
        let certificates = certificate.certificates()?;
        self.leaves.iter().find_map(|leaf| match &leaf.meaning {
            Meaning::Key(pem) if certificates.has_key(pem) => Some(pem.as_str()),
            _ => None,
        })
    }

    /// An `api_token` is more likely the cloud's own, and must not be sent to a cluster. The token of
    /// k3s or RKE2 is for nodes to join with.
    fn cluster_token(&self, leaf: &'a Leaf, server: Server<'_>) -> Option<&'a str> {
        let Meaning::Token(token, form) = &leaf.meaning else {
            return None;
        };
        let place = &leaf.place;
        let is_beside_server = place.is_nested() && place.is_beside(server.place);
        let has_plain_name = place.role == Some(Role::Token)
            && (place.says_only("token bearer admin user") || is_beside_server)
            && !place.own_words.has("k3s rke2");
        let is_for_gke = *form == TokenForm::Google && self.has_gke_value();
        (leaf.shows_a_cluster() || is_for_gke || has_plain_name).then_some(token)
    }

    fn has_gke_value(&self) -> bool {
        (self.leaves.iter()).any(|leaf| matches!(leaf.meaning, Meaning::Gke))
    }

    /// Whether a value, and not only a name, shows that the server is of EKS.
    pub(super) fn proves_eks(&self, server: Server<'_>) -> bool {
        let is_arn = |leaf: &Leaf| matches!(leaf.meaning, Meaning::EksArn(_));
        server.address.host_ends_with(&EKS_HOSTS) || self.near(server.place).any(is_arn)
    }

    /// The cloud whose login needs no credential among the outputs. An AKS cluster may have Entra's
    /// login or local accounts, so its outputs never settle that.
    pub(super) fn cloud(&self, place: &Place, server: Option<Server<'_>>) -> Option<Cloud> {
        let shows_eks = |leaf: &Leaf| match leaf.meaning {
            Meaning::EksArn(_) => true,
            Meaning::Name(_) => leaf.place.words.has("eks") && is_clusters_name(&leaf.place),
            // Only the EKS modules call the CA `cluster_certificate_authority_data`.
            Meaning::Certificate(_) => {
                let words = &leaf.place.own_words;
                ["cluster", "authority", "data"]
                    .iter()
                    .all(|it| words.has(it))
            }
            _ => false,
        };
        let is_at = |hosts: &[&str]| server.is_some_and(|it| it.address.host_ends_with(hosts));
        let shows_gke = |leaf: &Leaf| matches!(leaf.meaning, Meaning::Gke);
        let may_be = |flavour: &str| place.may_go_with(&Place::default().field(flavour));
        let is_eks = may_be("eks") && self.near(place).any(shows_eks);
        let is_gke = may_be("gke") && self.near(place).any(shows_gke);
        match (is_eks, is_gke) {
            _ if is_at(&EKS_HOSTS) => Some(Cloud::Eks),
            _ if is_at(&GKE_DNS_HOSTS) => Some(Cloud::Gke),
            (true, false) => Some(Cloud::Eks),
            (false, true) => Some(Cloud::Gke),
            _ => None,
        }
    }

    /// What EKS would know the cluster at `place` as. `None` if the outputs do not say, or disagree.
    pub(super) fn eks_name(&self, place: &Place) -> Option<EksName> {
        let names = self.near(place).filter_map(|leaf| match &leaf.meaning {
            Meaning::EksArn(arn) => Some((leaf, &arn.name)),
            Meaning::Name(name) if is_clusters_name(&leaf.place) => Some((leaf, name)),
            _ => None,
        });
        // `cluster_id` is the name until version 19 of the EKS module. Since then it is set only on
        // Outposts, where tokens are signed for it (terraform-aws-modules/terraform-aws-eks,
        // `docs/UPGRADE-19.0.md`).
        let (ids, names): (Vec<_>, Vec<_>) =
            names.partition(|(_, name)| uuid::Uuid::try_parse(name).is_ok());
        let ids = ids
            .into_iter()
            .filter(|(leaf, _)| leaf.place.own_words.has("cluster"));
        let name = nearest(place, names);
        let arn = self.near(place).find_map(|leaf| match &leaf.meaning {
            Meaning::EksArn(arn) if Some(&arn.name) == name => Some(arn),
            _ => None,
        });
        Some(EksName {
            name: nearest(place, ids.collect()).or(name)?.clone(),
            ..arn.cloned().unwrap_or_default()
        })
    }

    fn near(&self, place: &Place) -> impl Iterator<Item = &'a Leaf> {
        let leaves = self.leaves.iter().copied();
        leaves.filter(|leaf| leaf.place.may_go_with(place))
    }
}

/// Whether it is `cluster_name`, `eks.name` or the like, and not `user_name` or a bare `name`.
fn is_clusters_name(place: &Place) -> bool {
    place.says_only("name id") && place.words.has("cluster eks")
}

/// The name that is nearest to `place`, and most plainly its cluster's. `None` if two disagree that
/// would do equally well.
fn nearest<'a>(place: &Place, names: Vec<(&Leaf, &'a String)>) -> Option<&'a String> {
    let rank = |leaf: &Leaf| {
        let is_arn = matches!(leaf.meaning, Meaning::EksArn(_));
        (
            leaf.place.distance_to(place),
            !leaf.place.says_only("arn name id"),
            !(is_arn || leaf.place.words.has("eks")),
            !leaf.place.own_words.has("cluster"),
            !is_arn,
            leaf.place.role == Some(Role::Id),
        )
    };
    let mut found = Vec::from_iter(names.into_iter().map(|(leaf, name)| (rank(leaf), name)));
    found.sort_by_key(|(rank, _)| *rank);
    let mut found = found.into_iter();
    let (best_rank, best) = found.next()?;
    (!found.any(|(rank, other)| rank == best_rank && other != best)).then_some(best)
}

pub(super) fn ambiguous(one: &Place, other: &Place, what: &str) -> Problem {
    let why = format!("either of the outputs `{one}` and `{other}` may be the cluster's {what}");
    let remedy = "Name the cluster's `server`, `ca` and credential with the source's `outputs`.";
    Reason::OutputsAmbiguous.because(why).with_remedy(remedy)
}
