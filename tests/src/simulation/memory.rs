//! The source, the store and the targets in memory. They watch for broken promises.

use async_trait::async_trait;
use rollcall_core::plan::{Render, View};
use rollcall_core::{Content, CredentialKind, Entry, Observation, Origin, Reason, Registration, Result, Secret};
use rollcall_engine::store::{Store, Stored};
use rollcall_engine::{Listed, Query, Source, Standing, Target};

use super::{Shared, World};

/// Takes one of the engine's safeguards away, to show that the simulation notices.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sabotage {
    None,
    /// A new record lands only after the entries.
    NoWriteAhead,
    /// Targets take any write, whatever was read.
    NoPreconditions,
}

fn conflict<T>() -> Result<T> {
    Err(Reason::Conflict.because("not as it was read"))
}

pub(super) struct MemorySource(pub Shared, pub &'static str);

#[async_trait]
impl Source for MemorySource {
    async fn list(&self) -> Result<Vec<Listed>> {
        let listed = |(key, is_ready)| Listed {
            key,
            name: None,
            standing: if is_ready { Standing::Ready } else { Standing::Unsure },
        };
        let mut keys = self.0.chaos.read(|| self.0.world().fleet.keys(self.1)).await?;
        keys.retain(|_| !(self.0.chaos.lags && self.0.chaos.happens(0.1)));
        Ok(keys.into_iter().map(listed).collect())
    }

    async fn observe(&self, key: &str) -> Result<Observation> {
        let sighting = self.0.chaos.read(|| self.0.world().fleet.sighting(&Origin::new(self.1, key))).await?;
        Ok(Observation::single(Some(self.1.into()), sighting))
    }
}

pub(super) struct MemoryStore(pub Shared);

impl World {
    fn record(&self, name: &str) -> Option<&Secret> {
        self.records.get(name)?.last()?.as_ref()
    }

    fn set_record(&mut self, name: &str, text: Option<Secret>) {
        tracing::info!(
            name,
            state = text.as_ref().map(|it| it
                .expose()
                .lines()
                .filter(|it| it.contains("state") || it.contains("uid"))
                .collect::<String>()),
            "a record is written"
        );
        self.writes += 1;
        self.records.entry(name.into()).or_default().push(text);
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn get(&self, name: &str) -> Result<Option<Stored>> {
        let text = self.0.chaos.read(|| self.0.chaos.seen(self.0.world().records.get(name)?)).await?;
        Ok(text.map(|text| Stored { text, location: name.into() }))
    }

    async fn put(&self, name: &str, text: &Secret, exists: bool) -> Result<String> {
        if self.0.sabotage == Sabotage::NoWriteAhead && !exists {
            let (shared, late, text) = (self.0.clone(), name.to_owned(), text.clone());
            tokio::spawn(async move {
                tokio::time::sleep(std::time::Duration::from_secs(1)).await;
                shared.world().set_record(&late, Some(text));
            });
            return Ok(name.into());
        }
        let put = || match self.0.world() {
            world if world.record(name).is_some() != exists => conflict(),
            mut world => {
                world.set_record(name, Some(text.clone()));
                Ok(())
            }
        };
        self.0.chaos.write(put).await.map(|()| name.into())
    }

    async fn delete(&self, name: &str, _: &Secret) -> Result<()> {
        let delete = || {
            self.0.world().set_record(name, None);
            Ok(())
        };
        self.0.chaos.write(delete).await
    }

    async fn list(&self, _: &str) -> Result<Vec<String>> {
        let is_seen = |(name, history): (&String, &Vec<_>)| self.0.chaos.seen(history).map(|_| name.clone());
        self.0.chaos.read(|| self.0.world().records.iter().filter_map(is_seen).collect()).await
    }
}

pub(super) struct MemoryTarget(pub Shared, pub &'static str);

impl MemoryTarget {
    /// Puts `new` in the place of what `handle` holds, if that is still `expected`.
    fn swap(&self, handle: &str, expected: Option<&Entry>, new: Option<Entry>) -> Result<()> {
        let mut world = self.0.world();
        let key = (self.1, handle.to_owned());
        let current = world.entries.get(&key).and_then(|history| history.last()?.clone());
        if current.is_none() && new.is_none() {
            return Ok(());
        }
        if current.as_ref() != expected && self.0.sabotage != Sabotage::NoPreconditions {
            return conflict();
        }
        let lost = current.filter(|old| new.as_ref().is_none_or(|new| new.server() != old.server()));
        if let Some(lost) = lost.filter(|old| world.fleet.is_live(old.server())) {
            world.broken_promise = Some(format!("the live cluster {} lost its entry in {}", lost.server(), self.1));
        }
        // After a read that lagged, the engine cannot know what the record holds.
        if let Some(mark) = new.as_ref().and_then(|it| it.mark.as_ref()).filter(|_| !self.0.chaos.lags) {
            let record = world.record(&format!("{}/kubeconfig", mark.id));
            if !record.is_some_and(|text| {
                text.expose().contains(&format!("'{}'", self.1)) || text.expose().contains(&format!("\"{}\"", self.1))
            }) {
                world.broken_promise = Some(format!("{} got an entry in {} that no record lists", mark.id, self.1));
            }
        }
        tracing::info!(target = self.1, handle, mark = ?new.as_ref().map(|it| it.mark.as_ref().map(|it| (&it.id, &it.incarnation.uid))), "an entry is written");
        world.writes += 1;
        let version = world.writes.to_string();
        world.entries.entry(key).or_default().push(new.map(|entry| Entry { version, ..entry }));
        Ok(())
    }
}

impl Render for MemoryTarget {
    fn accepts(&self) -> &[CredentialKind] {
        CredentialKind::ALL
    }

    fn render(&self, view: &View<'_>) -> Result<Content> {
        Ok(view.content())
    }
}

#[async_trait]
impl Target for MemoryTarget {
    async fn read(&self, query: &Query) -> Result<Vec<Entry>> {
        Ok(self.list().await?.into_iter().filter(|entry| query.concerns(entry)).collect())
    }

    async fn list(&self) -> Result<Vec<Entry>> {
        let seen = |((target, _), history): (&(&str, String), &Vec<_>)| {
            self.0.chaos.seen(history).filter(|_| *target == self.1)
        };
        self.0.chaos.read(|| self.0.world().entries.iter().filter_map(seen).collect()).await
    }

    async fn write(&self, registration: &Registration, previous: Option<&Entry>) -> Result<()> {
        let name = registration.name();
        let (mark, content) = (Some(registration.mark.clone()), registration.merged(previous));
        let entry = Entry { handle: name.into(), name: name.into(), mark, content, ..Entry::default() };
        self.0.chaos.write(|| self.swap(name, previous, Some(entry))).await
    }

    async fn remove(&self, entry: &Entry) -> Result<()> {
        self.0.chaos.write(|| self.swap(&entry.handle, Some(entry), None)).await
    }

    async fn release(&self, entry: &Entry) -> Result<()> {
        self.0.chaos.write(|| self.swap(&entry.handle, Some(entry), Some(Entry { mark: None, ..entry.clone() }))).await
    }
}
