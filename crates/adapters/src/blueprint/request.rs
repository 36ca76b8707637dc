//! What a platform is given to render.

use rollcall_core::Labels;
use rollcall_core::names::dns_label;

use super::{Member, Policies, Project};

/// A Blueprint's projects and members, for one cluster in one platform.
pub struct Request<'a> {
    pub cluster: Cluster<'a>,
    /// The [site's namespace](crate::Site::namespace).
    pub namespace: &'a str,
    /// The provider that knows the members, as the Blueprint names it.
    pub identity_provider: Option<&'a str>,
    /// The members of the whole cluster.
    pub members: &'a [Member],
    pub projects: &'a [Project],
}

/// What a Blueprint says of access, whichever clusters it selects.
pub struct Declaration<'a> {
    pub identity_provider: Option<&'a str>,
    pub members: &'a [Member],
    pub projects: &'a [Project],
    pub policies: Option<&'a Policies>,
}

/// Where Rancher keeps a cluster.
#[derive(Clone, Debug)]
pub struct Home {
    /// Of its management Cluster. Two sites that show the same one reach the same cluster.
    pub uid: String,
    /// `None` until Rancher assigns one, and for a cluster that is kept out of Fleet.
    pub(crate) workspace: Option<String>,
}

/// A cluster as one platform knows it.
#[derive(Clone, Copy)]
pub struct Cluster<'a> {
    pub name: &'a str,
    /// The platform's own name for it.
    pub handle: &'a str,
    /// `None` where the platform shows none.
    pub server: Option<&'a str>,
    pub labels: &'a Labels,
    /// `None` outside Rancher.
    pub home: Option<&'a Home>,
}

impl Cluster<'_> {
    /// The name of its object for a project or an add-on, in a namespace that all clusters share.
    pub(crate) fn object_name(&self, part: &str) -> String {
        dns_label(&format!("{}-{part}", self.name))
    }
}
