//! One Blueprint in every site: plan, render, record what is about to exist, then write and prune.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};
use rollcall_core::{ClusterId, Result};

use crate::claim::Claim;
use crate::cluster_sync::ClusterSync;
use crate::environment::Environment;
use crate::inventory::{ClusterKey, Inventory, KeyForm, ObjectKey};
use crate::ownership::{self, ListedCluster, Listings, Plan, Task};
use crate::preview::Change;
use crate::rollout::{Hold, Progress};
use crate::selection::Selection;
use crate::sharing::Shares;
use crate::site_wide;
use crate::sites::with_timeout;
use crate::snapshot::Snapshot;
use crate::status::{self, ClusterState, ClusterStatus};
use crate::stored::{BlueprintHandle, StoredSpec};

const CLUSTERS_AT_ONCE: usize = 16;

/// What came of converging one Blueprint.
#[derive(Default)]
pub(crate) struct Report {
    /// The inventory after all writes. It is not saved yet.
    pub inventory: Inventory,
    pub problems: BTreeSet<String>,
    pub unsupported: BTreeSet<String>,
    /// The clusters that the Blueprint selects.
    pub clusters: BTreeSet<ClusterId>,
    /// How many objects are no longer wanted, and stay for lack of `prune`.
    pub leftovers: usize,
    /// An object was created that others had to wait for. Those can be rendered now.
    pub needs_second_round: bool,
    pub states: BTreeSet<ClusterStatus>,
    /// The rollout or `dependsOn` has kept a change back.
    pub has_held_change: bool,
    /// Something may come right with no event to show it.
    pub needs_another_look: bool,
    /// What a dry run would have done.
    pub changes: Vec<Change>,
}

/// What all Blueprints share in one pass.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'a> {
    pub environment: &'a Environment,
    pub listings: &'a Listings<'a>,
    pub snapshot: &'a Snapshot,
    pub is_dry_run: bool,
}

/// Brings the Blueprint's objects in line with its spec, starting from `inventory`.
pub(crate) async fn converge(
    scene: Scene<'_>,
    blueprint: &mut BlueprintHandle<'_>,
    spec: &StoredSpec,
    inventory: Inventory,
) -> Result<Report> {
    let Scene {
        environment,
        listings,
        snapshot,
        is_dry_run,
    } = scene;
    let selection = match Selection::new(spec, blueprint.is_deleting(), &environment.sites) {
        Ok(selection) => selection,
        Err(problem) => return Ok(report_invalid_spec(problem, &inventory, listings)),
    };
    let Plan {
        inventory,
        mut tasks,
        undecided,
    } = ownership::plan(&inventory, listings, |site, cluster| {
        selection.wants(site, cluster)
    });
    let mut round = Round {
        environment,
        listings,
        snapshot,
        selection,
        unready: Vec::new(),
        report: Report {
            inventory,
            ..Report::default()
        },
    };
    round.report_failed_listings();
    let has_failed_listing = !round.report.problems.is_empty();
    if blueprint.is_deleting() {
        round.report_undecided(&undecided);
    }

    let (sites, selection) = (&environment.sites, &round.selection);
    let shares = Shares::of(&tasks, sites, listings, selection.spec, &mut round.report);
    let site_wide = site_wide::tasks(sites, listings, selection, &mut round.report).await;
    // These come first, since the clusters' bindings may name their role templates.
    tasks.splice(..0, site_wide);

    let mut syncs = round.prepare(&blueprint.name, tasks);
    shares.assign(&mut syncs);
    let mut rendered = render_all(syncs, &round.report.inventory).await;
    recall_faults(&mut rendered, blueprint.last_states());
    // Once a spec has reached every cluster, a new cluster or a repair need not wait for a turn.
    if blueprint.rolled_out_generation() != blueprint.generation() {
        round.hold_back(&mut rendered, has_failed_listing);
    }
    round.record(&rendered);
    round.report_removed_sites();
    if !is_dry_run {
        // This comes before the writes, so that a crash leaves no object that nobody knows of.
        blueprint.save_inventory(&round.report.inventory).await?;
    }

    for finished in apply_all(scene, rendered, &round.report.inventory).await {
        round.report_outcome(finished);
    }
    Ok(round.report)
}

/// A Blueprint with an invalid spec touches no object, since a typo must not prune.
fn report_invalid_spec(problem: String, inventory: &Inventory, listings: &Listings<'_>) -> Report {
    // A release must be noticed even now. Its entry may be gone by the time the spec is mended, and
    // the cluster would then look removed.
    let plan = ownership::plan(inventory, listings, |_, _| false);
    Report {
        inventory: plan.inventory,
        problems: BTreeSet::from([problem]),
        ..Report::default()
    }
}

/// A cluster whose rendering has been tried.
struct Rendered<'a> {
    sync: ClusterSync<'a>,
    result: Result<()>,
}

/// A cluster whose writes have been tried.
struct Finished<'a> {
    sync: ClusterSync<'a>,
    result: Result<()>,
    /// Its part of the inventory afterwards.
    recorded: BTreeSet<ObjectKey>,
    changes: Vec<Change>,
}

async fn render_all<'a>(syncs: Vec<ClusterSync<'a>>, inventory: &Inventory) -> Vec<Rendered<'a>> {
    let renderings = stream::iter(syncs).map(|mut sync| async move {
        let recorded = inventory.objects(sync.task.site, &sync.task.key);
        let result = with_timeout(async {
            sync.render().await?;
            sync.assess(recorded.unwrap_or(&BTreeSet::new())).await
        });
        let result = result.await;
        Rendered { sync, result }
    });
    let results = renderings.buffered(CLUSTERS_AT_ONCE).boxed();
    results.collect().await
}

fn recall_faults(rendered: &mut [Rendered<'_>], last_states: &[ClusterStatus]) {
    let unhealthy = last_states
        .iter()
        .filter(|it| it.state == ClusterState::Unhealthy);
    let messages: BTreeMap<(&str, &str), &str> = unhealthy
        .filter_map(|it| {
            Some((
                (it.platform.as_str(), it.name.as_str()),
                it.message.as_deref()?,
            ))
        })
        .collect();
    for Rendered { sync, .. } in rendered {
        if let Some(cluster) = sync.task.cluster
            && let Some(message) = messages.get(&(sync.task.site, cluster.name.as_str()))
        {
            sync.addons
                .iter_mut()
                .for_each(|it| it.recall_fault(message));
        }
    }
}

async fn apply_all<'a>(
    scene: Scene<'_>,
    rendered: Vec<Rendered<'a>>,
    inventory: &Inventory,
) -> Vec<Finished<'a>> {
    let writes = stream::iter(rendered).map(
        |Rendered {
             mut sync,
             mut result,
         }| async move {
            let recorded = inventory.objects(sync.task.site, &sync.task.key);
            let mut recorded = recorded.cloned().unwrap_or_default();
            let mut changes = Vec::new();
            if result.is_ok() && scene.is_dry_run {
                result =
                    with_timeout(sync.preview(scene.environment, &recorded, &mut changes)).await;
            } else if result.is_ok() {
                result = with_timeout(sync.apply(scene.environment, &mut recorded)).await;
            }
            Finished {
                sync,
                result,
                recorded,
                changes,
            }
        },
    );
    let results = writes.buffered(CLUSTERS_AT_ONCE).boxed();
    results.collect().await
}

/// The bookkeeping of one call of [`converge`].
struct Round<'a> {
    environment: &'a Environment,
    listings: &'a Listings<'a>,
    snapshot: &'a Snapshot,
    selection: Selection<'a>,
    /// The clusters that have objects, and that their platform does not have ready now.
    unready: Vec<&'a ListedCluster>,
    report: Report,
}

impl<'a> Round<'a> {
    /// Counts the selected clusters, and picks the tasks that can be carried out now.
    fn prepare(&mut self, blueprint: &str, tasks: Vec<Task<'a>>) -> Vec<ClusterSync<'a>> {
        let mut syncs = Vec::new();
        for task in tasks {
            if let Some(cluster) = task.wanted_cluster()
                && let Some(identity) = &cluster.identity
            {
                self.report.clusters.insert(identity.id.clone());
            }
            if task.must_wait() {
                self.report.needs_another_look = true;
                let recorded = self.report.inventory.objects(task.site, &task.key);
                if recorded.is_some_and(|objects| !objects.is_empty()) {
                    self.unready.extend(task.cluster);
                    self.report.has_held_change = true;
                }
                let why = "the platform does not have the cluster ready".into();
                self.report_state(&task, ClusterState::Waiting, Some(why));
            } else if let Some(site) = self.environment.sites.get(task.site) {
                let claim = Claim::new(&self.environment.instance, blueprint, &task, self.listings);
                syncs.push(ClusterSync::new(
                    task,
                    self.selection.spec,
                    site,
                    claim,
                    self.snapshot,
                ));
            }
        }
        syncs
    }

    /// Marks the clusters whose turn in the rollout has not come.
    fn hold_back(&self, rendered: &mut [Rendered<'a>], has_failed_listing: bool) {
        let Some(waves) = &self.selection.waves else {
            return;
        };
        let (syncs, mut progress): (Vec<_>, Vec<_>) = rendered
            .iter_mut()
            .filter_map(|Rendered { sync, result }| {
                let progress = sync.progress(result.is_ok())?;
                Some((sync, progress))
            })
            .unzip();
        progress.extend(self.unready.iter().map(|it| Progress::unknown(it, false)));
        // The clusters that are not listed may be the first wave, and unhealthy.
        let unseen = has_failed_listing.then(|| Hold::Stop("a platform cannot be listed".into()));
        for ((sync, hold), progress) in syncs.into_iter().zip(waves.holds(&progress)).zip(&progress)
        {
            sync.hold = unseen.clone().filter(|_| progress.is_behind).or(hold);
        }
    }

    /// Adds the rendered objects to the inventory. One that is still listed for a cluster that is
    /// gone is taken off that list, so that it changes hands and is not pruned.
    fn record(&mut self, rendered: &[Rendered<'_>]) {
        let inventory = &mut self.report.inventory;
        let mut desired_by_site: BTreeMap<&str, BTreeSet<ObjectKey>> = BTreeMap::new();
        for Rendered { sync, result } in rendered {
            if result.is_ok() {
                let desired = sync.desired_keys();
                let recorded = inventory.objects_mut(sync.task.site, &sync.task.key);
                recorded.extend(desired.iter().cloned());
                let desired_in_site = desired_by_site.entry(sync.task.site).or_default();
                desired_in_site.extend(desired);
            }
        }

        for Rendered { sync, .. } in rendered {
            if sync.task.cluster.is_none()
                && !sync.task.is_wanted
                && let Some(desired) = desired_by_site.get(sync.task.site)
            {
                let recorded = inventory.objects_mut(sync.task.site, &sync.task.key);
                recorded.retain(|object| !desired.contains(object));
            }
        }

        // The plan follows a renamed site by the uids in its keys. A key that is an origin has no
        // uid, so there the only sign of a renaming is that another site wants the same objects.
        let is_desired =
            |object: &ObjectKey| desired_by_site.values().any(|keys| keys.contains(object));
        for (site, clusters) in &mut inventory.sites {
            if self.environment.sites.get(site).is_some() {
                continue;
            }
            for (key, recorded) in clusters {
                if matches!(key.form(), KeyForm::Origin(_)) {
                    recorded.retain(|object| !is_desired(object));
                }
            }
        }
    }

    /// A site that cannot be listed matters if the Blueprint uses it, or still has objects in it.
    fn report_failed_listings(&mut self) {
        for (site, listed) in self.listings {
            if let Err(problem) = listed
                && (self.selection.includes_site(site)
                    || self.report.inventory.has_objects_in(site))
            {
                self.report.problems.insert(format!("{site}: {problem}"));
            }
        }
    }

    /// For a Blueprint that is being deleted. A problem keeps its finalizer, without which no later
    /// pass would come back for these objects.
    fn report_undecided(&mut self, undecided: &[(&str, ClusterKey)]) {
        for (site, key) in undecided {
            let name = key.display_name();
            self.report.problems.insert(format!(
                "{site}: {name}: its entry is not this target's, so it cannot be pruned yet"
            ));
        }
    }

    fn report_removed_sites(&mut self) {
        if !self.selection.spec.prunes() {
            return;
        }
        let inventory = &self.report.inventory;
        for site in inventory.sites.keys() {
            if self.environment.sites.get(site).is_none() && inventory.has_objects_in(site) {
                let problem = format!("{site}: not in the config, so it cannot be pruned");
                self.report.problems.insert(problem);
            }
        }
    }

    fn report_state(&mut self, task: &Task<'_>, state: ClusterState, message: Option<String>) {
        if let Some(cluster) = task.wanted_cluster() {
            self.report.states.insert(ClusterStatus {
                name: cluster.name.clone(),
                platform: task.site.into(),
                state,
                message,
            });
        }
    }

    fn report_outcome(&mut self, finished: Finished<'_>) {
        let sync = &finished.sync;
        let (state, message) = match &finished.result {
            Ok(()) => status::of_addons(&sync.addons, sync.hold.as_ref()),
            Err(problem) => (ClusterState::Failed, Some(problem.reason.to_string())),
        };
        self.report_state(&sync.task, state, message);

        let report = &mut self.report;
        let site = sync.task.site;
        report.has_held_change |= sync.has_held_change();
        report.needs_another_look |= sync.is_settling();
        report.changes.extend(finished.changes);
        if let Err(problem) = &finished.result {
            let cluster = sync.display_name();
            report
                .problems
                .insert(format!("{site}: {cluster}: {problem}"));
        } else {
            report.needs_second_round |= sync.lacked_prerequisites;
            if !self.selection.spec.prunes() {
                report.leftovers += finished.recorded.difference(&sync.desired_keys()).count();
            }
        }
        for unsupported in &sync.rendering.unsupported {
            report.unsupported.insert(format!("{site}: {unsupported}"));
        }
        *report.inventory.objects_mut(site, &sync.task.key) = finished.recorded;
    }
}
