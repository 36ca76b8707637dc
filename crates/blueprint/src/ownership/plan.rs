//! Brings one Blueprint's inventory up to date with the listings, and says what is to be done.

use std::collections::{BTreeMap, BTreeSet};

use super::succession::successors;
use super::{Identity, ListedCluster, Listings};
use crate::inventory::{ClusterKey, Inventory, ObjectKey, SiteInventory};

/// What one pass does for one Blueprint.
#[derive(Debug)]
pub struct Plan<'a> {
    /// Under each cluster's present site and key, and without what was released.
    pub inventory: Inventory,
    pub tasks: Vec<Task<'a>>,
    /// The sites and keys whose objects stay untouched, because it is not clear which target has
    /// the entry.
    pub undecided: Vec<(&'a str, ClusterKey)>,
}

/// One cluster in one site, whose objects are to be written or pruned.
#[derive(Debug)]
pub struct Task<'a> {
    pub site: &'a str,
    pub key: ClusterKey,
    /// `None` if it has no entry any more.
    pub cluster: Option<&'a ListedCluster>,
    /// Otherwise all that the inventory lists for it is to be pruned.
    pub is_wanted: bool,
}

impl<'a> Task<'a> {
    /// The cluster, if the Blueprint wants objects for it.
    pub fn wanted_cluster(&self) -> Option<&'a ListedCluster> {
        self.cluster.filter(|_| self.is_wanted)
    }

    /// Whether the cluster is wanted but not ready, so that its objects are left as they are.
    pub fn must_wait(&self) -> bool {
        self.wanted_cluster()
            .is_some_and(|cluster| cluster.ready().is_none())
    }
}

/// Decides which cluster each part of the inventory belongs to now. `is_wanted` says whether the
/// Blueprint selects a cluster in a site.
pub fn plan<'a>(
    inventory: &Inventory,
    listings: &'a Listings<'_>,
    is_wanted: impl Fn(&str, &ListedCluster) -> bool,
) -> Plan<'a> {
    let mut planner = Planner {
        assignments: assign_entries(listings, is_wanted),
        has_failed_listing: listings.values().any(Result::is_err),
        inventory: Inventory::default(),
        tasks: BTreeMap::new(),
        undecided: Vec::new(),
    };
    planner.add_wanted_clusters();
    for (recorded_site, clusters) in &inventory.sites {
        let listing = listing_for(recorded_site, clusters, listings);
        for (key, objects) in clusters.iter().filter(|(_, objects)| !objects.is_empty()) {
            match listing.filter(|_| !key.is_site_wide()) {
                Some(listing) => planner.carry_over(listing, key, objects),
                // Without a listing nothing is known of the cluster, so nothing changes. What
                // belongs to no cluster is planned by `site_wide`.
                None => planner.record(recorded_site, key, objects),
            }
        }
    }
    Plan {
        inventory: planner.inventory,
        tasks: planner.tasks.into_values().collect(),
        undecided: planner.undecided,
    }
}

/// The listing of one site that could be listed.
#[derive(Clone, Copy)]
struct SiteListing<'a> {
    site: &'a str,
    clusters: &'a [ListedCluster],
}

/// The one site that is responsible for an entry.
#[derive(Clone, Copy)]
struct Assignment<'a> {
    site: &'a str,
    cluster: &'a ListedCluster,
    identity: &'a Identity,
    is_wanted: bool,
}

impl<'a> Assignment<'a> {
    fn task(self) -> Task<'a> {
        Task {
            site: self.site,
            key: self.identity.key.clone(),
            cluster: Some(self.cluster),
            is_wanted: self.is_wanted,
        }
    }
}

/// A [`Plan`] in the making.
struct Planner<'a> {
    /// By the entry's uid.
    assignments: BTreeMap<&'a str, Assignment<'a>>,
    has_failed_listing: bool,
    inventory: Inventory,
    tasks: BTreeMap<(&'a str, ClusterKey), Task<'a>>,
    undecided: Vec<(&'a str, ClusterKey)>,
}

impl<'a> Planner<'a> {
    fn add_wanted_clusters(&mut self) {
        let wanted: Vec<Task<'a>> = self
            .assignments
            .values()
            .filter(|assignment| assignment.is_wanted)
            .map(|assignment| assignment.task())
            .collect();
        for task in wanted {
            self.add_task(task);
        }
    }

    /// Puts the objects that the old inventory lists under `key` where they belong now.
    fn carry_over(
        &mut self,
        listing: SiteListing<'a>,
        key: &ClusterKey,
        objects: &BTreeSet<ObjectKey>,
    ) {
        let mut candidates = Vec::new();
        for successor in successors(key, objects, listing.clusters) {
            let Some(identity) = &successor.identity else {
                // The entry was released or taken. Its objects go with it, so we forget them.
                return;
            };
            candidates.push((successor, identity));
        }
        // Both `prod` and `prod-eu` could own `prod-eu-cni`. The longer name is likelier.
        let likeliest = candidates
            .into_iter()
            .max_by_key(|(cluster, _)| cluster.name.len());
        let Some((successor, identity)) = likeliest else {
            // The cluster is gone, so its objects are to be pruned.
            self.record(listing.site, key, objects);
            self.add_task(Task {
                site: listing.site,
                key: key.clone(),
                cluster: None,
                is_wanted: false,
            });
            return;
        };
        if let Some(assignment) = self.certain_assignment(successor) {
            self.record(assignment.site, &assignment.identity.key, objects);
            self.add_task(assignment.task());
        } else {
            self.record(listing.site, &identity.key, objects);
            self.undecided.push((listing.site, identity.key.clone()));
        }
    }

    /// `None` if no site claims the entry, or if it is not safe to act on the claim.
    fn certain_assignment(&self, cluster: &ListedCluster) -> Option<Assignment<'a>> {
        let assignment = *self.assignments.get(cluster.uid.as_str())?;
        // An entry whose mark names no target may be wanted by a site that could not be listed.
        let may_be_wanted_elsewhere = assignment.identity.is_unassigned && self.has_failed_listing;
        if may_be_wanted_elsewhere && !assignment.is_wanted {
            return None;
        }
        Some(assignment)
    }

    fn record(&mut self, site: &str, key: &ClusterKey, objects: &BTreeSet<ObjectKey>) {
        let recorded = self.inventory.objects_mut(site, key);
        recorded.extend(objects.iter().cloned());
    }

    fn add_task(&mut self, task: Task<'a>) {
        self.tasks.insert((task.site, task.key.clone()), task);
    }
}

/// Gives each entry to one site, by its uid. Sites are listed at different moments, so while an
/// entry passes from one target to another, both may claim it, or neither. Of two that claim it,
/// one that wants it wins, so that nothing is pruned.
fn assign_entries<'a>(
    listings: &'a Listings<'_>,
    is_wanted: impl Fn(&str, &ListedCluster) -> bool,
) -> BTreeMap<&'a str, Assignment<'a>> {
    let mut assignments: BTreeMap<&str, Assignment<'_>> = BTreeMap::new();
    for (site, listed) in listings {
        for cluster in listed.iter().flatten() {
            let Some(identity) = cluster.own_identity() else {
                continue;
            };
            let assignment = Assignment {
                site,
                cluster,
                identity,
                is_wanted: is_wanted(site, cluster),
            };
            let earlier = assignments.get(cluster.uid.as_str());
            if earlier.is_none_or(|earlier| assignment.is_wanted && !earlier.is_wanted) {
                assignments.insert(&cluster.uid, assignment);
            }
        }
    }
    assignments
}

/// The listing by which a site's part of the inventory is judged. If the site has left the config,
/// it may only have been renamed, so a site that shows any of the same entries takes its place.
fn listing_for<'a>(
    site: &str,
    recorded: &SiteInventory,
    listings: &'a Listings<'_>,
) -> Option<SiteListing<'a>> {
    if let Some((site, listed)) = listings.get_key_value(site) {
        let clusters = listed.as_deref().ok()?;
        return Some(SiteListing { site, clusters });
    }
    let recorded_uids: BTreeSet<&str> = recorded.keys().filter_map(ClusterKey::uid).collect();
    let is_recorded = |cluster: &ListedCluster| recorded_uids.contains(cluster.uid.as_str());
    for (site, listed) in listings {
        if let Ok(clusters) = listed
            && clusters.iter().any(is_recorded)
        {
            return Some(SiteListing { site, clusters });
        }
    }
    None
}
