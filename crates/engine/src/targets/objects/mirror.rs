//! An index of one collection: listed once, then kept up by a watch that is read only on demand,
//! since Lambda freezes background work between invocations.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::stream::{BoxStream, StreamExt};
use rollcall_clients::kubernetes::{Object, WatchEvent};
use rollcall_core::{Entry, Reason, Result};
use tokio::time::{Instant, timeout};

use super::{Collection, Layout};
use crate::Query;
use crate::targets::index::Index;

/// A watch that was not read for this long may have died without a word.
const IDLE: Duration = Duration::from_secs(20);
/// How long a watch may take to show our own write before a listing replaces it.
const ECHO: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Mirror {
    index: Index,
    listed: Option<Instant>,
    version: String,
    arrivals: u64,
    watch: Option<(BoxStream<'static, Result<WatchEvent>>, SystemTime)>,
}

impl Mirror {
    /// A listing to put in place of the current mirror.
    pub(super) async fn list<L: Layout>(of: &Collection<L>, mut each: impl FnMut(Entry)) -> Result<Self> {
        let mut mirror = Self { listed: Some(Instant::now()), ..Self::default() };
        let add = |object| {
            let entry = of.layout.entry(&object);
            mirror.index.insert(&entry, 0);
            each(entry);
        };
        let version = of.place.kube.list(&of.path(), &of.layout.selector(), add).await?;
        Ok(Self { version, ..mirror })
    }

    /// The handles that may concern the query. With `since`, from a listing no older than that.
    pub(super) async fn find<L: Layout>(
        &mut self,
        of: &Collection<L>,
        query: &Query,
        since: Option<Instant>,
    ) -> Result<BTreeSet<String>> {
        while let Some(event) = self.watch.as_mut().and_then(|(events, _)| events.next().now_or_never()) {
            self.see(of, event);
        }
        if self.listed.is_none() || self.listed < since {
            *self = Self::list(of, drop).await?;
        }
        Ok(self.index.find(query))
    }

    /// Whether an entry with the same name or server came before `own`. Once the watch has shown our own
    /// write it has shown every earlier one, so of two racers the later always yields.
    pub(super) async fn is_preceded<L: Layout>(
        &mut self,
        of: &Collection<L>,
        own: &Entry,
        query: &Query,
    ) -> Result<bool> {
        if self.listed.is_none() || !matches!(timeout(ECHO, self.await_echo(of, own, query)).await, Ok(Ok(()))) {
            *self = Self::list(of, drop).await?;
        }
        let vanished = || Reason::Conflict.because(format!("entry `{}` was deleted meanwhile", own.handle));
        let arrival = self.index.get(&own.handle).filter(|slot| slot.uid == own.uid).ok_or_else(vanished)?.arrival;
        let is_staged = of.layout.staged().is_some();
        let rivals = self.index.find(query).into_iter().filter(|handle| *handle != own.handle);
        Ok(rivals
            .filter_map(|handle| self.index.get(&handle))
            .any(|it| it.arrival <= arrival || is_staged && !it.unfinished))
    }

    async fn await_echo<L: Layout>(&mut self, of: &Collection<L>, own: &Entry, query: &Query) -> Result<()> {
        self.watch.take_if(|(_, read)| !read.elapsed().is_ok_and(|idle| idle < IDLE));
        let mut may_open = true;
        while self.index.get(&own.handle).is_none_or(|slot| slot.uid != own.uid)
            || !self.index.find(query).contains(&own.handle)
        {
            let Some((events, read)) = &mut self.watch else {
                if !std::mem::take(&mut may_open) {
                    return Err(Reason::Conflict.because("the watch ended"));
                }
                self.watch = Some((
                    of.place.kube.watch(&of.path(), &of.layout.selector(), &self.version).await?,
                    SystemTime::now(),
                ));
                continue;
            };
            *read = SystemTime::now();
            let event = events.next().await;
            self.see(of, event);
        }
        Ok(())
    }

    fn see<L: Layout>(&mut self, of: &Collection<L>, event: Option<Result<WatchEvent>>) {
        self.arrivals += 1;
        self.version = match event {
            Some(Ok(WatchEvent::Changed(object))) => {
                self.index.insert(&of.layout.entry(&object), self.arrivals);
                object.version().into()
            }
            Some(Ok(WatchEvent::Deleted(object))) => {
                self.index.remove(object.name());
                object.version().into()
            }
            Some(Ok(WatchEvent::Bookmark(version))) => version,
            Some(Err(_)) | None => return self.watch = None,
        };
    }
}
