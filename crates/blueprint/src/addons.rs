//! A Blueprint's add-ons in one cluster: their order, how each is doing, and which must wait.

use std::collections::BTreeSet;
use std::ops::Range;

use rollcall_adapters::blueprint::{Addon, Cluster, Health, Installation, Renderer, Rendering};
use rollcall_core::Problem;
use rollcall_core::names::printable;

/// One add-on in one cluster.
pub(crate) struct AddonState {
    pub name: String,
    depends_on: Vec<String>,
    /// Where its objects are in the rendering.
    pub objects: Range<usize>,
    /// Why it cannot be rendered for this cluster. Its objects then stay as they are.
    pub failure: Option<Problem>,
    /// Whether all its objects are there as they should be.
    pub is_current: bool,
    /// The worst among its objects. `None` if it has none yet.
    pub health: Option<Health>,
    /// Whether an add-on that it depends on, however indirectly, is not current and healthy.
    pub must_wait: bool,
}

/// Each add-on after those that it depends on. It fails if there is no such order.
pub(crate) fn in_order(addons: &[Addon]) -> Result<Vec<&Addon>, String> {
    let mut placed: BTreeSet<&str> = BTreeSet::new();
    let mut ordered = Vec::new();
    let mut left: Vec<&Addon> = addons.iter().collect();
    while let Some(first) = left.first() {
        let first = first.name();
        let is_free = |addon: &&Addon| dependencies(addon).all(|name| placed.contains(name));
        let (free, rest): (Vec<&Addon>, Vec<&Addon>) = left.into_iter().partition(is_free);
        if free.is_empty() {
            let is_unknown = |name: &&str| addons.iter().all(|addon| addon.name() != *name);
            return Err(
                match addons.iter().flat_map(dependencies).find(is_unknown) {
                    Some(name) => format!("there is no add-on `{}`", printable(name)),
                    None => format!("`{first}` waits for add-ons that wait for each other"),
                },
            );
        }
        placed.extend(free.iter().map(|addon| addon.name()));
        ordered.extend(free);
        left = rest;
    }
    Ok(ordered)
}

fn dependencies(addon: &Addon) -> impl Iterator<Item = &str> {
    addon.depends_on.iter().flatten().map(String::as_str)
}

impl AddonState {
    /// Adds the add-on's objects to `rendering`.
    pub(crate) fn render(
        addon: &Addon,
        cluster: Cluster<'_>,
        namespace: &str,
        renderer: &dyn Renderer,
        rendering: &mut Rendering,
    ) -> rollcall_core::Result<Self> {
        let start = rendering.objects.len();
        let mut render = |addon: &Addon| {
            renderer.render_addon(&Installation::new(addon, cluster, namespace)?, rendering)
        };
        let failure = render(addon).err();
        if failure.is_some() {
            // Only its objects' names count now. Without them, the objects would be pruned.
            render(&addon.without_variables())?;
        }
        for object in &mut rendering.objects[start..] {
            (addon.metadata.iter()).for_each(|metadata| metadata.add_to(&mut object.body));
        }
        Ok(Self {
            name: addon.name().into(),
            depends_on: dependencies(addon).map(String::from).collect(),
            objects: start..rendering.objects.len(),
            failure: failure.map(|problem| problem.at(format!("add-on `{}`", addon.name()))),
            is_current: false,
            health: None,
            must_wait: false,
        })
    }

    /// Whether it is installed as the Blueprint says, and works.
    pub(crate) fn is_done(&self) -> bool {
        self.is_current && self.health == Some(Health::Healthy)
    }

    /// A platform withdraws its verdict while it tries again. The add-on then stays unhealthy, as the
    /// `last_message` on its cluster had it.
    pub(crate) fn recall_fault(&mut self, last_message: &str) {
        let start = format!("`{}`: ", self.name);
        let word = last_message
            .split("; ")
            .find_map(|it| it.strip_prefix(&start));
        if let (Some(word), Some(Health::Progressing)) = (word, &self.health) {
            self.health = Some(Health::Unhealthy(word.into()));
        }
    }

    /// The platform's word for it, if it is installed as the Blueprint says and does not work.
    pub(crate) fn fault(&self) -> Option<&str> {
        match &self.health {
            Some(Health::Unhealthy(word)) if self.is_current => Some(word),
            _ => None,
        }
    }
}

/// Works out which must wait. `addons` are [in order](in_order).
pub(crate) fn hold_dependents(addons: &mut [AddonState]) {
    let mut done = BTreeSet::new();
    for addon in addons {
        addon.must_wait = !addon.depends_on.iter().all(|name| done.contains(name));
        if addon.is_done() && !addon.must_wait {
            done.insert(addon.name.clone());
        }
    }
}
