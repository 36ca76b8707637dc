//! Decides, from a seed, which call fails and how.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rollcall_core::{Reason, Result};
use tokio::sync::Notify;

pub(super) struct Chaos {
    random: Mutex<Rng>,
    on: AtomicBool,
    /// Half of the schedules have reads that lag.
    pub lags: bool,
    crash: Notify,
    /// The time that earlier lives of the process took.
    age: Mutex<Duration>,
    ids: AtomicU64,
}

impl Chaos {
    pub(super) fn new(seed: Option<u64>) -> Self {
        let mut random = Rng::with_seed(seed.unwrap_or_default());
        let (on, lags) = (seed.is_some().into(), random.bool());
        Self { random: random.into(), on, lags, crash: Notify::new(), age: Mutex::default(), ids: 0.into() }
    }

    pub(super) fn is_on(&self) -> bool {
        self.on.load(Ordering::Relaxed)
    }

    pub(super) fn end(&self) {
        self.on.store(false, Ordering::Relaxed);
    }

    pub(super) fn happens(&self, chance: f32) -> bool {
        self.is_on() && self.random.lock().unwrap().f32() < chance
    }

    pub(super) fn id(&self) -> String {
        self.ids.fetch_add(1, Ordering::Relaxed).to_string()
    }

    pub(super) fn age(&self) -> Duration {
        *self.age.lock().unwrap()
    }

    pub(super) fn pass(&self, time: Duration) {
        *self.age.lock().unwrap() += time;
    }

    /// How often an event is sent: never, once or twice.
    pub(super) fn copies(&self) -> std::ops::Range<u8> {
        0..u8::from(!self.happens(0.2)) + u8::from(self.happens(0.2))
    }

    pub(super) fn shuffle<T>(&self, items: &mut [T]) {
        if self.happens(0.3) {
            self.random.lock().unwrap().shuffle(items);
        }
    }

    /// The latest value, or now and then the one before.
    pub(super) fn seen<T: Clone>(&self, history: &[Option<T>]) -> Option<T> {
        history.iter().rev().nth(usize::from(self.lags && self.happens(0.08))).cloned().flatten()
    }

    pub(super) async fn crashed(&self) {
        self.crash.notified().await;
    }

    /// Lets concurrent work overtake.
    pub(super) async fn dawdle(&self) {
        if self.is_on() {
            let wait = self.random.lock().unwrap().u64(0..20);
            tokio::time::sleep(Duration::from_millis(wait)).await;
        }
    }

    async fn hazard(&self, crash: f32, failure: f32) -> Result<()> {
        self.dawdle().await;
        if self.happens(crash) {
            self.crash.notify_one();
            std::future::pending::<()>().await;
        }
        if self.happens(failure) { Err(Reason::Unreachable.because("by the schedule")) } else { Ok(()) }
    }

    pub(super) async fn read<T>(&self, read: impl FnOnce() -> T) -> Result<T> {
        self.hazard(0.0, 0.03).await?;
        let value = read();
        self.dawdle().await;
        Ok(value)
    }

    /// A crash or a failure may come before it takes effect, and after.
    pub(super) async fn write<T>(&self, write: impl FnOnce() -> Result<T>) -> Result<T> {
        self.hazard(0.05, 0.05).await?;
        let result = write();
        self.hazard(0.05, 0.05).await.and(result)
    }
}
