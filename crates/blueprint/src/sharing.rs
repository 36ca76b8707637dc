//! Says which site does what for a cluster that several sites know, so that nothing is done twice.

use std::collections::{BTreeMap, BTreeSet};

use rollcall_adapters::Platform;
use rollcall_core::ClusterId;
use rollcall_core::names::dns_label;

use crate::cluster_sync::ClusterSync;
use crate::converge::Report;
use crate::inventory::{ClusterKey, Inventory, ObjectKey};
use crate::kind::BlueprintSpec;
use crate::ownership::{ListedCluster, Listings, Task};
use crate::sites::Sites;

/// What one site leaves to another, for one cluster.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub leaves_addons: bool,
    pub leaves_namespaces: bool,
}

/// By site and cluster.
pub(crate) struct Shares<'a>(BTreeMap<(&'a str, ClusterKey), Share>);

/// One site's view of a cluster.
struct View<'a, 't> {
    task: &'t Task<'a>,
    cluster: &'a ListedCluster,
    id: &'a ClusterId,
    platform: Platform,
    /// The inventory has Fleet's objects for it.
    has_installed: bool,
}

/// Two views with a sign in common show one cluster.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Sign<'a> {
    Origin(&'a ClusterId),
    RancherUid(&'a str),
}

impl<'a> Shares<'a> {
    /// Reports the clusters whose add-ons have to wait.
    pub(crate) fn of(
        tasks: &[Task<'a>],
        sites: &Sites,
        listings: &Listings<'_>,
        spec: &BlueprintSpec,
        report: &mut Report,
    ) -> Self {
        let inventory = &report.inventory;
        let views: Vec<View<'a, '_>> = tasks
            .iter()
            .filter_map(|task| View::of(task, sites, inventory))
            .collect();
        let mut by_sign: BTreeMap<Sign<'_>, Vec<&View<'_, '_>>> = BTreeMap::new();
        for view in &views {
            for sign in view.signs() {
                by_sign.entry(sign).or_default().push(view);
            }
        }
        let unseen = UnseenInstallers::of(sites, listings, inventory);
        let uses_fleet = spec.engine.as_deref() == Some("fleet")
            && spec.addons.iter().flatten().next().is_some();

        let mut shares = BTreeMap::new();
        for view in views.iter().filter(|view| view.task.is_wanted) {
            let site = view.task.site;
            let others: Vec<&View<'_, '_>> = view
                .signs()
                .flat_map(|sign| by_sign[&sign].iter().copied())
                .filter(|other| other.task.site != site)
                .collect();
            let mut share = Share {
                leaves_namespaces: others
                    .iter()
                    .any(|other| other.makes_namespaces_before(view)),
                leaves_addons: false,
            };
            if uses_fleet && !view.has_installed {
                let mut rivals = others
                    .iter()
                    .filter(|other| are_rivals(view.platform, other.platform));
                let former = rivals
                    .clone()
                    .find(|rival| rival.has_installed && !rival.task.is_wanted);
                let wait = match former {
                    Some(former) => Some(format!(
                        "those of {} must go first, which takes `prune: true`",
                        former.task.site
                    )),
                    None => unseen.reason_to_wait(view),
                };
                share.leaves_addons =
                    wait.is_some() || rivals.any(|rival| rival.installs_before(view));
                if let Some(why) = wait {
                    let problem = format!("{site}: {}: its add-ons wait: {why}", view.id);
                    report.problems.insert(problem);
                }
            }
            shares.insert((site, view.task.key.clone()), share);
        }
        Self(shares)
    }

    pub(crate) fn assign(&self, syncs: &mut [ClusterSync<'a>]) {
        for sync in syncs {
            if let Some(share) = self.0.get(&(sync.task.site, sync.task.key.clone())) {
                sync.share = *share;
            }
        }
    }
}

impl<'a, 't> View<'a, 't> {
    fn of(task: &'t Task<'a>, sites: &Sites, inventory: &Inventory) -> Option<Self> {
        let cluster = task.cluster?;
        Some(Self {
            task,
            cluster,
            id: &cluster.identity.as_ref()?.id,
            platform: sites.get(task.site)?.platform,
            has_installed: inventory
                .objects(task.site, &task.key)
                .is_some_and(has_fleet_objects),
        })
    }

    fn signs(&self) -> impl Iterator<Item = Sign<'a>> + use<'a> {
        let in_rancher = self
            .cluster
            .home
            .as_ref()
            .map(|home| Sign::RancherUid(&home.uid));
        in_rancher.into_iter().chain([Sign::Origin(self.id)])
    }

    /// Rancher comes first, since it also puts them into their projects.
    fn makes_namespaces_before(&self, other: &View<'_, '_>) -> bool {
        self.task.is_wanted
            && !self.task.must_wait()
            && (self.platform == Platform::Rancher || self.task.site < other.task.site)
    }

    /// A site keeps the add-ons that it has installed, since Fleet would uninstall them on the way
    /// to another. For a new cluster, a `fleet` target comes before Rancher.
    fn installs_before(&self, other: &View<'_, '_>) -> bool {
        let rank = |view: &View<'_, '_>| (!view.has_installed, view.platform == Platform::Rancher);
        self.task.is_wanted && (rank(self), self.task.site) < (rank(other), other.task.site)
    }
}

/// Two `fleet` targets are no rivals: whoever gives a cluster to both has asked for both.
fn are_rivals(one: Platform, other: Platform) -> bool {
    matches!(
        (one, other),
        (Platform::Rancher, Platform::Rancher | Platform::Fleet)
            | (Platform::Fleet, Platform::Rancher)
    )
}

fn has_fleet_objects(objects: &BTreeSet<ObjectKey>) -> bool {
    let mut kinds = objects.iter().filter_map(|key| key.parts()?.kind);
    kinds.any(Platform::is_fleet_kind)
}

/// The sites that have installed add-ons through Fleet, and whose clusters cannot be seen now.
#[derive(Default)]
struct UnseenInstallers<'a> {
    unlisted: Vec<(&'a str, Platform)>,
    /// The targets that have left the config, by the names of their clusters.
    removed: BTreeMap<&'a str, &'a str>,
}

impl<'a> UnseenInstallers<'a> {
    fn of(sites: &Sites, listings: &Listings<'_>, inventory: &'a Inventory) -> Self {
        let mut unseen = Self::default();
        for (name, clusters) in &inventory.sites {
            let mut installed = clusters
                .iter()
                .filter(|(_, objects)| has_fleet_objects(objects));
            let Some(site) = sites.get(name) else {
                let entries = installed.filter(|(key, _)| key.uid().is_some());
                unseen
                    .removed
                    .extend(entries.map(|(key, _)| (key.display_name(), name.as_str())));
                continue;
            };
            if matches!(listings.get(name.as_str()), Some(Err(_))) && installed.next().is_some() {
                unseen.unlisted.push((name, site.platform));
            }
        }
        unseen
    }

    fn reason_to_wait(&self, view: &View<'_, '_>) -> Option<String> {
        let mut unlisted = self.unlisted.iter();
        if let Some((site, _)) = unlisted.find(|(_, platform)| are_rivals(view.platform, *platform))
        {
            return Some(format!(
                "{site} may have installed them, and cannot be listed"
            ));
        }
        let site = self.removed.get(dns_label(&view.cluster.name).as_str())?;
        (view.platform == Platform::Rancher).then(|| {
            format!(
                "{site} installed them; put it back into the config, leave it out of `platforms`, \
                 and set `prune: true`"
            )
        })
    }
}
