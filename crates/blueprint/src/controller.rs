//! One pass over the blueprints: render, note what is about to exist, write, prune, report.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use rollcall_clients::Context;
use rollcall_clients::kubernetes::{Condition, Connection, Kube, Object};
use rollcall_core::{Reason, Result, Selector};
use rollcall_engine::{Engine, Platform};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::objects::{PROJECT, PRUNABLE, Rendering, Wanted};
use crate::sites::{Cluster, Place, Sites};
use crate::types::{BLUEPRINT, Inventory, Spec};
use crate::{addons, apply, projects};

const FINALIZER: &str = "rollcall.dev/prune";
const CLUSTERS_AT_ONCE: usize = 16;
const PROBLEMS_SHOWN: usize = 10;
/// For one cluster in one platform, so that a dead one holds up no other for long.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BlueprintsConfig {
    /// To the cluster that holds the Blueprints.
    #[serde(flatten)]
    pub connection: Connection,
    /// Only Blueprints whose labels match.
    #[serde(default)]
    selector: Selector,
    /// Between two passes. Default: 30s.
    pub interval: Option<rollcall_core::Duration>,
}

pub struct Controller {
    instance: String,
    selector: Selector,
    kube: Kube,
    sites: Sites,
    engine: Arc<Engine>,
    context: Context,
}

type Rolls<'a> = BTreeMap<&'a str, Result<Vec<Cluster>>>;

/// One cluster in one platform.
struct Job<'a> {
    site: &'a str,
    place: &'a Place,
    key: String,
    /// `None` once it no longer matches.
    cluster: Option<&'a Cluster>,
    rendering: Rendering,
}

#[derive(Default)]
struct Report {
    problems: BTreeSet<String>,
    unsupported: BTreeSet<String>,
    clusters: BTreeSet<String>,
    leftovers: usize,
    /// A project was made, whose bindings can follow at once.
    has_sequel: bool,
}

async fn patiently<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, work).await.unwrap_or_else(|_| Err(Reason::OutOfTime.because("it took too long")))
}

impl Controller {
    pub fn new(
        config: &BlueprintsConfig,
        instance: &str,
        sites: Sites,
        engine: Arc<Engine>,
        context: &Context,
    ) -> Self {
        let (kube, selector) = (Kube::new(&config.connection, context), config.selector.clone());
        Self { instance: instance.into(), selector, kube, sites, engine, context: context.clone() }
    }

    /// Gives the problems, each under its blueprint's name.
    pub async fn pass(&self) -> Result<Vec<String>> {
        let mut blueprints = Vec::new();
        self.kube.list(&BLUEPRINT.collection(None), "", |it| blueprints.push(it)).await?;
        blueprints.retain(|it| self.selector.matches(&it.labels()));
        let sites = self.sites.0.iter().filter(|_| !blueprints.is_empty());
        let rolls =
            sites.map(|(site, place)| async move { (site.as_str(), patiently(place.clusters(&self.instance)).await) });
        let rolls: &Rolls<'_> = &join_all(rolls).await.into_iter().collect();
        let each = blueprints.into_iter().map(|mut blueprint| async move {
            let problems = self.reconcile(&mut blueprint, rolls).await.unwrap_or_else(|it| [it.to_string()].into());
            problems.into_iter().map(|it| format!("{}: {it}", blueprint.name())).collect::<Vec<_>>()
        });
        Ok(join_all(each).await.concat())
    }

    async fn set_finalizer(&self, blueprint: &mut Value, holds: bool) -> Result<()> {
        let mut all = blueprint["metadata"]["finalizers"].as_array().cloned().unwrap_or_default();
        if all.contains(&json!(FINALIZER)) == holds {
            return Ok(());
        }
        all.retain(|it| it != FINALIZER);
        all.extend(holds.then(|| json!(FINALIZER)));
        self.kube
            .amend(&BLUEPRINT.path(None, blueprint.name()), blueprint, &json!({"metadata": {"finalizers": all}}))
            .await
    }

    async fn set_status(&self, blueprint: &mut Value, mut status: Value, inventory: &Inventory) -> Result<()> {
        // A merge patch removes only what it names.
        for (site, clusters) in blueprint["status"]["inventory"].as_object().into_iter().flatten() {
            let emptied = clusters.as_object().into_iter().flatten().map(|(key, _)| (key.clone(), Value::Null));
            status["inventory"][site] = Value::Object(emptied.collect());
        }
        for (site, clusters) in inventory {
            for (key, objects) in clusters.iter().filter(|(_, objects)| !objects.is_empty()) {
                status["inventory"][site][key] = json!(objects);
            }
        }
        let path = format!("{}/status", BLUEPRINT.path(None, blueprint.name()));
        self.kube.amend(&path, blueprint, &json!({"status": status})).await
    }

    async fn reconcile(&self, blueprint: &mut Value, rolls: &Rolls<'_>) -> Result<BTreeSet<String>> {
        let (is_deleting, prunes) = (blueprint.is_deleting(), blueprint["spec"]["prune"] == true);
        if !is_deleting || !prunes {
            self.set_finalizer(blueprint, prunes).await?;
        }
        if is_deleting && !prunes {
            return Ok(BTreeSet::new());
        }
        let mut inventory = Inventory::deserialize(&blueprint["status"]["inventory"]).unwrap_or_default();
        let mut report = self.converge(blueprint, rolls, &mut inventory).await?;
        if report.has_sequel {
            report = self.converge(blueprint, rolls, &mut inventory).await?;
        }
        let is_ready = report.problems.is_empty();
        if is_deleting && is_ready {
            return self.set_finalizer(blueprint, false).await.map(|()| report.problems);
        }
        let shown = report.problems.iter().take(PROBLEMS_SHOWN).cloned().collect::<Vec<_>>().join("\n");
        let status = json!({
            "conditions": [Condition::of(blueprint, "Ready", is_ready, if is_ready { "Applied" } else { "Failed" }, &shown)],
            "clusters": report.clusters.len(),
            "unsupported": report.unsupported,
            "leftovers": report.leftovers,
        });
        self.set_status(blueprint, status, &inventory).await.map(|()| report.problems)
    }

    /// What the spec asks that the config cannot give. Such a blueprint is left as it is, since a typo must not prune.
    fn read(&self, blueprint: &Value) -> std::result::Result<(Spec, Selector), String> {
        let spec = Spec::deserialize(&blueprint["spec"]).map_err(|error| format!("spec: {error}"))?;
        if blueprint.is_deleting() {
            return Ok((spec, Selector::default()));
        }
        let selector = spec.cluster_selector.parse().map_err(|error| format!("clusterSelector: {error}"))?;
        let places = || self.sites.0.values();
        if let Some(unknown) = spec.platforms.iter().flatten().find(|id| places().all(|it| it.id != **id)) {
            return Err(format!("platforms: the config has no `{unknown}` that a blueprint can use"));
        }
        let has_engine = |engine: &&String| {
            places().any(|it| is_chosen(&spec, it) && addons::engine_name(it.platform) == Some(engine))
        };
        match spec.engine.iter().find(|engine| !has_engine(engine)) {
            Some(engine) => Err(format!("engine: there is no target of type `{engine}`")),
            None => Ok((spec, selector)),
        }
    }

    async fn converge(&self, blueprint: &mut Value, rolls: &Rolls<'_>, inventory: &mut Inventory) -> Result<Report> {
        let mut report = Report::default();
        let (spec, selector) = match self.read(blueprint) {
            Ok(read) => read,
            Err(problem) => return Ok(Report { problems: [problem].into(), ..report }),
        };
        let (spec, name) = (&spec, &blueprint.name().to_owned());
        let owner = &|job: &Job<'_>| format!("{}/{name}/{}", self.instance, job.key);
        let is_wanted = |place: &Place, cluster: &Cluster| {
            !blueprint.is_deleting() && is_chosen(spec, place) && selector.matches(&cluster.labels)
        };
        let jobs = self.jobs(spec, rolls, inventory, is_wanted, &mut report);

        let render = |mut job| async move { (patiently(render(spec, &owner(&job), &mut job)).await, job) };
        let mut jobs: Vec<_> = stream::iter(jobs).map(render).buffered(CLUSTERS_AT_ONCE).collect().await;
        for (_, job) in jobs.iter().filter(|(rendered, _)| rendered.is_ok()) {
            let known = inventory.entry(job.site.into()).or_default().entry(job.key.clone()).or_default();
            known.extend(job.rendering.objects.iter().map(Wanted::key));
        }
        // First, so that a crash leaves no object that nobody knows of.
        self.set_status(blueprint, json!({}), inventory).await?;

        let listed = &*inventory;
        let work = jobs.drain(..).map(|(rendered, job)| async move {
            let mut known = listed.get(job.site).and_then(|it| it.get(&job.key)).cloned().unwrap_or_default();
            let apply = async {
                let lacks_projects = rendered?;
                patiently(self.apply(&job, &owner(&job), spec.prune == Some(true), &mut known))
                    .await
                    .map(|()| lacks_projects)
            };
            (apply.await, job, known)
        });
        let done: Vec<_> = stream::iter(work).buffered(CLUSTERS_AT_ONCE).collect().await;
        for (result, job, known) in done {
            match result {
                Ok(has_sequel) => {
                    report.has_sequel |= has_sequel;
                    let wanted: BTreeSet<String> = job.rendering.objects.iter().map(Wanted::key).collect();
                    report.leftovers += known.difference(&wanted).count();
                }
                Err(problem) => drop(report.problems.insert(format!("{}: {}: {problem}", job.site, job.key))),
            }
            report.unsupported.extend(job.rendering.unsupported.iter().map(|it| format!("{}: {it}", job.site)));
            inventory.entry(job.site.into()).or_default().insert(job.key, known);
        }
        Ok(report)
    }

    fn jobs<'a>(
        &'a self,
        spec: &Spec,
        rolls: &'a Rolls<'_>,
        inventory: &Inventory,
        is_wanted: impl Fn(&Place, &Cluster) -> bool,
        report: &mut Report,
    ) -> Vec<Job<'a>> {
        let held = |site: &str| -> BTreeSet<String> {
            inventory
                .get(site)
                .into_iter()
                .flatten()
                .filter(|(_, it)| !it.is_empty())
                .map(|(key, _)| key.clone())
                .collect()
        };
        let lost = inventory.keys().filter(|site| !self.sites.0.contains_key(*site) && !held(site).is_empty());
        report.problems.extend(
            lost.filter(|_| spec.prune == Some(true))
                .map(|site| format!("{site}: not in the config, so it cannot be pruned")),
        );
        let mut jobs = Vec::new();
        for (site, place) in &self.sites.0 {
            let mut unwanted = held(site);
            let job = |key, cluster| Job { site, place, key, cluster, rendering: Rendering::default() };
            match rolls.get(site.as_str()) {
                Some(Ok(clusters)) => {
                    for cluster in clusters.iter().filter(|it| is_wanted(place, it)) {
                        let key = cluster.id.to_string();
                        unwanted.remove(&key);
                        report.clusters.insert(key.clone());
                        jobs.extend(cluster.is_settled.then(|| job(key, Some(cluster))));
                    }
                    jobs.extend(unwanted.into_iter().map(|key| job(key, None)));
                }
                // A failed listing says nothing about which clusters there are.
                Some(Err(problem)) if is_chosen(spec, place) || !unwanted.is_empty() => {
                    report.problems.insert(format!("{site}: {problem}"));
                }
                _ => {}
            }
        }
        jobs
    }

    /// Deletes only after every write has succeeded, so that a member never lacks both the old role and the new.
    async fn apply(&self, job: &Job<'_>, owner: &str, prunes: bool, known: &mut BTreeSet<String>) -> Result<()> {
        let (kube, Rendering { objects, namespaces, .. }) = (&job.place.kube, &job.rendering);
        let mut written = Ok(());
        for object in objects {
            written = written.and(apply::object(kube, object, owner).await);
        }
        written?;
        let wanted: BTreeSet<String> = objects.iter().map(Wanted::key).collect();
        let stems: BTreeSet<&str> = wanted.iter().filter_map(|key| projects::binding_stem(key)).collect();
        let is_replaced = |key: &str| projects::binding_stem(key).is_some_and(|stem| stems.contains(stem));
        let unwanted: Vec<String> = known.difference(&wanted).cloned().collect();
        for resource in PRUNABLE {
            for (key, path) in unwanted.iter().filter_map(|key| Some((key, apply::locate(resource, key)?))) {
                if !apply::retire(kube, &path, owner, prunes || is_replaced(key)).await? {
                    known.remove(key);
                }
            }
        }
        let Some(cluster) = job.cluster.filter(|_| !namespaces.is_empty()) else { return Ok(()) };
        let record = self.engine.record(&cluster.id).await?;
        let access =
            record.and_then(|it| Some(rollcall_core::Access { endpoint: it.endpoint, credential: it.credential? }));
        let access = access.ok_or_else(|| Reason::NotReady.because("it has no stored kubeconfig yet"))?;
        let workload = Kube::workload(&access, &self.context).await?;
        for (name, body) in namespaces {
            apply::namespace(&workload, name, body, owner).await?;
        }
        Ok(())
    }
}

fn is_chosen(spec: &Spec, place: &Place) -> bool {
    spec.platforms.as_ref().is_none_or(|chosen| chosen.contains(&place.id))
}

/// Says whether a Rancher project is yet to be made.
async fn render(spec: &Spec, owner: &str, job: &mut Job<'_>) -> Result<bool> {
    let (Some(cluster), place, out) = (job.cluster, job.place, &mut job.rendering) else { return Ok(false) };
    if place.platform == Platform::Rancher {
        let (mut backing, mut lacks_projects) = (BTreeMap::new(), false);
        for name in spec.projects.iter().flatten().map(|it| &it.name) {
            let live = place.kube.get(&PROJECT.path(Some(&cluster.handle), name)).await?;
            lacks_projects |= live.is_none();
            if let Some(live) = live.filter(|it| apply::is_owned(it, owner)) {
                // Rancher before 2.10.5 names it after the project.
                backing.insert(name.clone(), live["status"]["backingNamespace"].as_str().unwrap_or(name).to_owned());
            }
        }
        return projects::rancher(out, spec, &cluster.handle, &backing).map(|()| lacks_projects);
    }
    if place.platform == Platform::ArgoCd {
        projects::argo_cd(out, spec, cluster, &place.namespace);
    }
    if spec.engine.as_deref() == addons::engine_name(place.platform) {
        spec.addons
            .iter()
            .flatten()
            .try_for_each(|it| addons::render(out, it, cluster, place.platform, &place.namespace))?;
    }
    Ok(false)
}
