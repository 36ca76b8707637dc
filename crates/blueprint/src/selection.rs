//! Checks a Blueprint's spec against the config, and says which clusters it selects.

use rollcall_adapters::Platform;
use rollcall_adapters::blueprint::Policies;
use rollcall_core::Selector;

use crate::addons::in_order;
use crate::kind::BlueprintSpec;
use crate::ownership::ListedCluster;
use crate::rollout::{Rollout, Waves};
use crate::sites::Sites;
use crate::stored::StoredSpec;

/// The sites and clusters that a valid spec selects.
pub(crate) struct Selection<'a> {
    pub spec: &'a BlueprintSpec,
    sites: &'a Sites,
    /// `None` once the Blueprint is being deleted, and so selects no cluster.
    selector: Option<Selector>,
    /// `None` if all clusters get a change at once.
    pub waves: Option<Waves>,
}

impl<'a> Selection<'a> {
    /// Fails if the spec is malformed, or asks for what the config does not have.
    pub(crate) fn new(
        spec: &'a StoredSpec,
        is_deleting: bool,
        sites: &'a Sites,
    ) -> Result<Self, String> {
        let StoredSpec::Valid(spec) = spec else {
            return Err("spec: it does not fit the schema that `rollcall crds` prints".into());
        };
        let mut selection = Self {
            spec,
            sites,
            selector: None,
            waves: None,
        };
        // Pruning needs only the inventory, so a mistake in the spec must not hold up a deletion.
        if !is_deleting {
            let selector = spec.cluster_selector.parse();
            selection.selector =
                Some(selector.map_err(|error| format!("clusterSelector: {error}"))?);
            selection.check_platforms()?;
            selection.check_engine()?;
            selection.check_declaration()?;
            selection.check_addons()?;
            let waves = spec.rollout.as_ref().map(Rollout::check).transpose();
            selection.waves = waves.map_err(|error| format!("rollout: {error}"))?;
        }
        Ok(selection)
    }

    fn check_platforms(&self) -> Result<(), String> {
        for id in self.spec.platforms.iter().flatten() {
            if !self.sites.iter().any(|site| site.id == *id) {
                return Err(format!(
                    "platforms: the config has no `{id}` that a blueprint can use"
                ));
            }
        }
        Ok(())
    }

    fn check_engine(&self) -> Result<(), String> {
        let Some(engine) = self.spec.engine.as_deref() else {
            return Ok(());
        };
        let has_engine = self.sites.iter().any(|site| {
            self.spec.includes_platform(&site.id) && site.renderer.engine() == Some(engine)
        });
        if has_engine {
            Ok(())
        } else {
            Err(format!("engine: there is no target of type `{engine}`"))
        }
    }

    fn check_addons(&self) -> Result<(), String> {
        let addons = self.spec.addons.as_deref().unwrap_or_default();
        in_order(addons).map_err(|error| format!("dependsOn: {error}"))?;
        let of_addons = addons.iter().filter_map(|addon| addon.metadata.as_ref());
        let mut all = self.spec.common_metadata.iter().chain(of_addons);
        all.try_for_each(|it| it.validate().map_err(|error| format!("metadata: {error}")))
    }

    fn check_declaration(&self) -> Result<(), String> {
        let mut has_rancher = false;
        for site in self.sites.iter() {
            if self.spec.includes_platform(&site.id) {
                site.renderer.check(&self.spec.declaration())?;
                has_rancher |= site.platform == Platform::Rancher;
            }
        }
        match &self.spec.policies {
            Some(policies) => policies.check(self.spec.addons.iter().flatten(), has_rancher),
            None => Ok(()),
        }
    }

    /// Whether the site is to have the objects that belong to no cluster.
    pub(crate) fn wants_site_wide(&self, site: &str) -> bool {
        let policies = self.spec.policies.as_ref();
        self.selector.is_some()
            && self.includes_site(site)
            && policies.is_some_and(Policies::need_rancher)
    }

    pub(crate) fn includes_site(&self, name: &str) -> bool {
        let site = self.sites.get(name);
        site.is_some_and(|site| self.spec.includes_platform(&site.id))
    }

    pub(crate) fn wants(&self, site: &str, cluster: &ListedCluster) -> bool {
        let selector = self.selector.as_ref();
        self.includes_site(site)
            && selector.is_some_and(|selector| selector.matches(&cluster.labels))
    }
}
