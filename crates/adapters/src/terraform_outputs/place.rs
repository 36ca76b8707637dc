//! Where a value stands among the outputs, and what the names on the way to it say.

use std::collections::BTreeSet;
use std::fmt;

use heck::ToSnakeCase;
use rollcall_core::names::printable;

/// Words for Kubernetes itself.
const KUBERNETES: &str = "kube kubernetes k8s kubeconfig kubeapi apiserver";
/// Words for one kind of Kubernetes. Parts of two kinds are never put together.
const FLAVOURS: &str = "eks gke aks k3s rke rke2 oke lke doks kapsule";
/// Words that say what a value is or how it is packed, and not which cluster it is of.
const COMMON: &str = "cluster config configuration conf raw data pem b64 base64 encoded decoded \
    yaml json file content value info detail attribute access credential cred auth master control \
    plane controlplane api this module output provider connection tls endpoint host hostname server \
    url uri address ip ca cacert cert crt certificate authority root bundle client key token bearer \
    admin user arn id name version resource";
/// Words for an address or a kubeconfig that is another way into the same cluster, the best first.
const VARIANTS: &str = "public external v4 private internal dns";
/// Words for things that have hosts, CAs and tokens too, and some of them clusters.
const OTHER_SYSTEMS: &str = "db database rds aurora sql mysql postgres postgresql redis cache \
    elasticache memcached mongo mongodb docdb kafka msk rabbitmq elasticsearch opensearch etcd vault \
    consul nomad ecs emr redshift databricks bastion ssh vpn registry oidc talosconfig";
/// Words for a secret that no cluster is reached with.
const OTHER_SECRETS: &str = "password passwd passphrase secret secrets dsn license";

/// What a name says that a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Kubeconfig,
    Token,
    Key,
    Ca,
    ClientCertificate,
    Certificate,
    Name,
    Id,
    Address,
}

/// The words of a name, in lower case and in the singular.
#[derive(Clone, Default)]
pub(super) struct Words(BTreeSet<String>);

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

impl Words {
    pub(super) fn of(name: &str) -> Self {
        let singular = |word: &str| match word.strip_suffix('s') {
            Some(stem) if is_among(stem, COMMON) || is_among(stem, KUBERNETES) => stem.to_owned(),
            _ => word.to_owned(),
        };
        let name = printable(name).to_snake_case();
        Self(name.split_terminator('_').map(singular).collect())
    }

    /// Whether it has any of these words, which spaces separate.
    pub(super) fn has(&self, list: &str) -> bool {
        list.split(' ').any(|word| self.0.contains(word))
    }

    pub(super) fn name_kubernetes(&self) -> bool {
        self.has(KUBERNETES) || self.has(FLAVOURS)
    }

    /// Whether an output of this name is about something else than a cluster. Such a one is never
    /// fetched from Terraform Cloud, and so is not looked at in a file either.
    pub(super) fn are_unrelated(&self) -> bool {
        let is_access_key = self.has("key") && self.has("access api");
        let may_be_clusters = self.name_kubernetes() || self.has("config token ca");
        !may_be_clusters && (self.has(OTHER_SYSTEMS) || self.has(OTHER_SECRETS) || is_access_key)
    }

    fn role(&self) -> Option<Role> {
        let is_certificate = self.has("cert crt certificate");
        Some(if self.has("token") {
            Role::Token
        } else if self.has("key") {
            Role::Key
        } else if self.has("ca cacert authority") || is_certificate && self.has("root") {
            Role::Ca
        } else if is_certificate && self.has("client admin user") {
            Role::ClientCertificate
        } else if is_certificate {
            Role::Certificate
        } else if self.has("name") {
            Role::Name
        } else if self.has("id") {
            Role::Id
        } else if self.has("endpoint host hostname server apiserver url uri address") {
            Role::Address
        } else if self.has("kubeconfig") || self.has("kube k8s") && self.has("config") {
            Role::Kubeconfig
        } else {
            return None;
        })
    }
}

/// The way to one value. The default is the root, which holds the outputs.
#[derive(Clone, Default)]
pub(super) struct Place {
    steps: Vec<String>,
    /// Those of every name on the way.
    pub words: Words,
    /// Those of the last name.
    pub own_words: Words,
    /// What the last name says, or else the one before it, as in `endpoints.blue`.
    pub role: Option<Role>,
    /// The words that tell one cluster's values from another's, such as `blue` or a list's index.
    pub qualifiers: BTreeSet<String>,
}

impl Place {
    /// For a value whose own name, `path`, says nothing of what is in it.
    pub(super) fn called(path: &str) -> Self {
        Self {
            steps: vec![printable(path)],
            ..Self::default()
        }
    }

    pub(super) fn field(&self, name: &str) -> Self {
        let own_words = Words::of(name);
        let inherited = self.role.filter(|role| *role != Role::Kubeconfig);
        let mut place = Self {
            role: own_words.role().or(inherited),
            ..self.clone()
        };
        let is_common = |word: &str| {
            let lists = [KUBERNETES, FLAVOURS, COMMON, VARIANTS];
            lists.iter().any(|list| is_among(word, list))
                || own_words.has("token") && is_among(word, "service account serviceaccount sa")
        };
        let qualifiers = own_words.0.iter().filter(|word| !is_common(word));
        place.qualifiers.extend(qualifiers.cloned());
        place.words.0.extend(own_words.0.iter().cloned());
        place.steps.push(printable(name));
        Self { own_words, ..place }
    }

    /// An item of a list of several.
    pub(super) fn item(&self, index: usize) -> Self {
        let mut place = self.clone();
        place.steps.push(index.to_string());
        place.qualifiers.insert(index.to_string());
        place
    }

    pub(super) fn depth(&self) -> usize {
        self.steps.len()
    }

    /// Whether it is a field of an object, and not an output by itself.
    pub(super) fn is_nested(&self) -> bool {
        self.depth() > 1
    }

    /// Whether both are fields of one object, or both are outputs.
    pub(super) fn is_beside(&self, other: &Self) -> bool {
        self.parent() == other.parent()
    }

    /// How many objects one must leave and enter to get from one to the other.
    pub(super) fn distance_to(&self, other: &Self) -> usize {
        let pairs = self.parent().iter().zip(other.parent());
        let shared = pairs.take_while(|(one, other)| one == other).count();
        self.parent().len() + other.parent().len() - 2 * shared
    }

    fn parent(&self) -> &[String] {
        self.steps.split_last().map_or(&[], |(_, parent)| parent)
    }

    /// Whether its names put it in another system. A cluster may be named after what runs in it, but
    /// then its outputs say that it is one.
    pub(super) fn is_of_other_system(&self) -> bool {
        self.words.has(OTHER_SYSTEMS) && !self.words.name_kubernetes()
            || self.words.has("talosconfig")
            || self.words.has("machine") && self.words.has("secrets config configuration")
    }

    /// False for `eks_endpoint` and `gke_ca_certificate`.
    pub(super) fn may_go_with(&self, other: &Self) -> bool {
        let has_flavour = |place: &Self| place.words.has(FLAVOURS);
        let is_shared = |word: &str| self.words.has(word) && other.words.has(word);
        !has_flavour(self) || !has_flavour(other) || FLAVOURS.split(' ').any(is_shared)
    }

    /// 0 for the usual way into a cluster, and more for each less useful one.
    pub(super) fn variant(&self) -> usize {
        let variants = VARIANTS.split(' ').zip(1..);
        let named = variants.filter(|(word, _)| self.words.has(word));
        named.map(|(_, rank)| rank).max().unwrap_or(0)
    }

    /// Whether its last name has no common words but these, and those for a cluster.
    pub(super) fn says_only(&self, list: &str) -> bool {
        let is_allowed =
            |word: &String| !is_among(word, COMMON) || word == "cluster" || is_among(word, list);
        self.own_words.0.iter().all(is_allowed)
    }
}

/// As the setting `outputs` would name it.
impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&printable(&self.steps.join(".")))
    }
}
