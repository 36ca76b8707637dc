//! The real engine over a fleet, a store and targets in memory, under a seeded schedule of faults.

mod chaos;
mod fleet;
mod memory;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use chaos::Chaos;
use fleet::{Fleet, Script};
use futures::future::join_all;
use jiff::Timestamp;
pub use memory::Sabotage;
use memory::{MemorySource, MemoryStore, MemoryTarget};
use rollcall_core::plan::TargetPolicy;
use rollcall_core::{Access, Endpoint, Entry, Event, Problem, Reason, Result, Secret};
use rollcall_engine::queue::{Message, Outgoing, Queue, Queues};
use rollcall_engine::{Account, Engine, Mode, Parts, Removal, Scope, Worker, Workloads};
use tokio::time::Instant;

const SOURCES: [&str; 2] = ["a", "b"];
const TARGETS: [&str; 2] = ["one", "two"];
const LONGER_THAN_GRACE: Duration = Duration::from_secs(4000);

/// What outlives a crash.
#[derive(Default)]
struct World {
    fleet: Fleet,
    /// Each with its earlier values, for reads that lag.
    records: BTreeMap<String, Vec<Option<Secret>>>,
    entries: BTreeMap<(&'static str, String), Vec<Option<Entry>>>,
    queue: VecDeque<Message>,
    writes: u64,
    broken_promise: Option<String>,
}

#[derive(Clone)]
struct Shared {
    world: Arc<Mutex<World>>,
    chaos: Arc<Chaos>,
    sabotage: Sabotage,
    began: Instant,
}

/// The records, and the entries without what tells one write from another.
#[derive(Debug, PartialEq)]
pub struct EndState(Vec<(String, String)>, Vec<(&'static str, Entry)>);

impl EndState {
    pub fn entries(&self) -> usize {
        self.1.len()
    }
}

/// Plays the fleet's history that `script` picks. With `faults`, under the schedule that this seed picks.
pub fn run(script: u64, faults: Option<u64>, sabotage: Sabotage) -> Result<EndState, String> {
    // A crash must end the engine's background tasks too, so each life of the process has a runtime of its own.
    let (world, chaos) = (Arc::<Mutex<World>>::default(), Arc::new(Chaos::new(faults)));
    let (mut script, mut calm_rounds) = (Script::new(script), 0);
    loop {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let ended = runtime.block_on(async {
            let shared = Shared { world: world.clone(), chaos: chaos.clone(), sabotage, began: Instant::now() };
            let ended = tokio::select! {
                biased;
                () = chaos.crashed() => None,
                ended = shared.live(&mut script, &mut calm_rounds) => Some(ended),
            };
            chaos.pass(shared.began.elapsed());
            ended
        });
        let mut world = world.lock().unwrap();
        match (world.broken_promise.take(), ended) {
            (Some(why), _) | (_, Some(Err(why))) => return Err(why),
            (None, Some(Ok(()))) => return Ok(world.end_state()),
            (None, None) => {}
        }
    }
}

impl World {
    fn end_state(&self) -> EndState {
        let records =
            self.records.iter().filter_map(|(name, it)| Some((name.clone(), it.last()?.as_ref()?.expose().into())));
        let entries = self.entries.iter().filter_map(|((target, _), it)| {
            Some((*target, Entry { uid: String::new(), version: String::new(), ..it.last()?.clone()? }))
        });
        EndState(records.collect(), entries.collect())
    }

    fn enqueue(&mut self, event: &Event) {
        let group = Outgoing { event: event.clone(), revision: String::new() }.group();
        self.queue.push_back(Message { group, body: event.to_json(), ..Message::default() });
    }
}

impl Shared {
    fn world(&self) -> std::sync::MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    fn worker(&self, script: &Script) -> Worker {
        let (clock, shared) = (self.clone(), Arc::new(self.clone()));
        let engine = Engine::new(Parts {
            instance: "sim".into(),
            sources: SOURCES.map(|id| (id.into(), Arc::new(MemorySource(self.clone(), id)) as _)).into(),
            targets: TARGETS
                .map(|id| (id.into(), (TargetPolicy::default(), Arc::new(MemoryTarget(self.clone(), id)) as _)))
                .into(),
            store: Arc::new(MemoryStore(self.clone())),
            prefix: String::new(),
            // By default the reuse of a name proves its cluster gone, which after a move it is not.
            removal: Removal { spare_replaced: script.reuses_a_moved_name, ..Removal::default() },
            concurrency: 8,
            workloads: shared.clone(),
            clock: Arc::new(move || Timestamp::UNIX_EPOCH + clock.chaos.age() + clock.began.elapsed()),
        });
        Worker {
            engine: Arc::new(engine),
            queues: Queues::one(shared),
            mode: Mode::Apply,
            sweep_interval: None,
            observer: Arc::new(()),
        }
    }

    /// One life of the process. The fleet changes while it works.
    async fn live(&self, script: &mut Script, calm_rounds: &mut u32) -> Result<(), String> {
        let worker = self.worker(script);
        while !script.is_over() {
            let step = async {
                self.chaos.dawdle().await;
                let mut world = self.world();
                if let Some(event) = script.step(&mut world.fleet) {
                    self.chaos.copies().for_each(|_| world.enqueue(&event));
                }
                self.chaos.shuffle(world.queue.make_contiguous());
            };
            if self.chaos.is_on() {
                tokio::join!(step, self.deliver(&worker));
            } else {
                step.await;
                self.deliver(&worker).await;
            }
            if self.chaos.happens(0.15) {
                self.sweep(&worker).await;
            }
        }
        self.chaos.end();
        self.deliver(&worker).await;
        // A round that writes nothing ends it, and is the proof of quiet.
        loop {
            let before = self.world().writes;
            self.sweep(&worker).await;
            self.deliver(&worker).await;
            *calm_rounds += 1;
            match self.world().writes == before {
                true => return Ok(()),
                false if *calm_rounds > 8 => return Err("it never comes to rest".into()),
                false => {}
            }
        }
    }

    async fn sweep(&self, worker: &Worker) {
        tokio::time::sleep(LONGER_THAN_GRACE).await;
        let scope = Scope { sources: SOURCES.map(String::from).into(), ..Scope::default() };
        worker.engine.sweep(&scope, &worker.queues, Instant::now() + Duration::from_secs(300)).await;
    }

    /// Each group goes to a consumer of its own. A message stays until it is acknowledged, as in SQS.
    async fn deliver(&self, worker: &Worker) {
        let mut groups: BTreeMap<String, Vec<Message>> = BTreeMap::new();
        for message in self.world().queue.iter_mut().filter(|_| !self.chaos.happens(0.25)) {
            (message.deliveries, message.id) = (message.deliveries + 1, self.chaos.id());
            groups.entry(message.group.clone()).or_default().push(message.clone());
        }
        let consume = async |batch: &Vec<Message>| {
            let failed = worker.handle(self, batch, Instant::now() + Duration::from_secs(60)).await;
            let is_done = |id: &String| batch.iter().any(|it| it.id == *id) && failed.iter().all(|it| it.id != *id);
            self.world().queue.retain(|message| !is_done(&message.id));
        };
        join_all(groups.values().map(consume)).await;
    }
}

#[async_trait]
impl Queue for Shared {
    async fn send(&self, batch: &[Outgoing]) -> Vec<Result<()>> {
        let sent = self.chaos.write(|| {
            batch.iter().for_each(|it| self.world().enqueue(&it.event));
            Ok(())
        });
        vec![sent.await; batch.len()]
    }

    async fn receive(&self) -> Result<Vec<Message>> {
        std::future::pending().await
    }

    async fn acknowledge(&self, _: &[&Message]) -> Result<()> {
        Ok(())
    }

    async fn postpone(&self, _: &Message, _: Duration) -> Result<()> {
        Ok(())
    }

    async fn dead_letter(&self, _: &Message, problem: &Problem) -> Result<()> {
        self.world().broken_promise = Some(format!("our own event was refused: {problem}"));
        Ok(())
    }

    async fn backlog(&self) -> Result<u64> {
        Ok(self.world().queue.len() as u64)
    }
}

#[async_trait]
impl Workloads for Shared {
    async fn is_alive(&self, endpoint: &Endpoint) -> bool {
        self.world().fleet.is_live(&endpoint.server)
    }

    async fn issue(&self, _: &Access, _: &Account<'_>, _: &str) -> Result<(Secret, Timestamp)> {
        Err(Reason::IssueFailed.because("the simulation's targets copy their credentials"))
    }

    async fn revoke(&self, _: &Access, _: &Account<'_>, _: Option<&str>) -> Result<()> {
        Err(Reason::IssueFailed.because("the simulation's targets copy their credentials"))
    }
}
