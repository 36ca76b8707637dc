//! Plans the objects that exist once in a Rancher, and belong to none of its clusters.

use std::collections::BTreeMap;

use rollcall_adapters::Platform;

use crate::converge::Report;
use crate::inventory::ClusterKey;
use crate::ownership::{Listings, Task};
use crate::selection::Selection;
use crate::sites::{Sites, with_timeout};

/// One task for each Rancher that has such objects or is to get them. A source and a target often
/// reach the same Rancher, and then one of them takes over the other's part of the inventory.
pub(crate) async fn tasks<'a>(
    sites: &Sites,
    listings: &'a Listings<'a>,
    selection: &Selection<'_>,
    report: &mut Report,
) -> Vec<Task<'a>> {
    let key = ClusterKey::from(ClusterKey::SITE_WIDE);
    let mut by_rancher: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    let mut is_wanted_site_unknown = false;
    for (&name, listed) in listings {
        let Some(site) = sites
            .get(name)
            .filter(|site| site.platform == Platform::Rancher)
        else {
            continue;
        };
        let is_wanted = selection.wants_site_wide(name);
        let recorded = report.inventory.objects(name, &key);
        if !is_wanted && recorded.is_none_or(|objects| objects.is_empty()) {
            continue;
        }
        let id = match listed {
            Ok(_) => with_timeout(site.platform_id()).await,
            Err(problem) => Err(problem.clone()),
        };
        match id {
            Ok(id) => by_rancher.entry(id).or_default().push(name),
            Err(problem) => {
                report.problems.insert(format!("{name}: {problem}"));
                is_wanted_site_unknown |= is_wanted;
            }
        }
    }

    let mut tasks = Vec::new();
    for names in by_rancher.values() {
        let wanted = names.iter().find(|name| selection.wants_site_wide(name));
        // A site that cannot be read may be this very Rancher, and still want the objects.
        let prunable = names.first().filter(|_| !is_wanted_site_unknown);
        let Some(&site) = wanted.or(prunable) else {
            continue;
        };
        for name in names {
            let objects = std::mem::take(report.inventory.objects_mut(name, &key));
            report.inventory.objects_mut(site, &key).extend(objects);
        }
        tasks.push(Task {
            site,
            key: key.clone(),
            cluster: None,
            is_wanted: wanted.is_some(),
        });
    }
    tasks
}
