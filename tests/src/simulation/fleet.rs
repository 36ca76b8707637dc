//! Two management clusters, and a seeded history of the clusters in them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::LazyLock;

use fastrand::Rng;
use rollcall_core::{
    Access, Certificates, Cluster, Credential, Endpoint, Event, EventReason, Freeze, Labels, Origin, Reason, Sighting,
};

use super::SOURCES;
use crate::credentials::Authority;

const ACTS: usize = 6;
/// Both sources have `x`, and so compete for its name.
const KEYS: [&str; 3] = ["x", "x", "y"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Provisioning,
    Ready,
    Paused,
    Moving,
    Deleting,
}

#[derive(Clone, Debug)]
struct Object {
    uid: usize,
    /// Which real cluster it stands for.
    machine: usize,
    token: u32,
    label: Option<u32>,
    phase: Phase,
}

#[derive(Clone, Default)]
pub(super) struct Fleet {
    objects: BTreeMap<Origin, Object>,
    made: usize,
}

fn server(machine: usize) -> String {
    format!("https://127.2.0.{machine}:1")
}

impl Fleet {
    pub(super) fn is_live(&self, address: &str) -> bool {
        self.objects.values().any(|it| it.phase != Phase::Deleting && server(it.machine) == address)
    }

    pub(super) fn keys(&self, source: &str) -> Vec<(String, bool)> {
        let own = self.objects.iter().filter(|(origin, _)| origin.source == source);
        own.map(|(origin, object)| (origin.key.clone(), object.phase == Phase::Ready)).collect()
    }

    pub(super) fn sighting(&self, origin: &Origin) -> Sighting {
        static AUTHORITIES: LazyLock<Vec<Certificates>> = LazyLock::new(|| {
            (0..32).map(|_| Certificates::parse(Authority::default().pem().as_bytes()).unwrap()).collect()
        });
        let Some(object) = self.objects.get(origin) else { return Sighting::Absent };
        let uid = Some(object.uid.to_string());
        let cluster = Box::new(Cluster {
            name: origin.key.clone(),
            uid: uid.clone(),
            access: Access {
                endpoint: Endpoint {
                    server: server(object.machine),
                    ca: Some(AUTHORITIES[object.machine].clone()),
                    ..Endpoint::default()
                },
                credential: Credential::Token(format!("token-{}-{}", object.machine, object.token).into()),
            },
            labels: object.label.map(|label| (format!("label-{}", label % 2), label.to_string())).into_iter().collect(),
            annotations: Labels::new(),
            variables: Default::default(),
            tentative: false,
            notes: Vec::new(),
        });
        match object.phase {
            Phase::Provisioning => Sighting::Unusable { uid, problem: Reason::NotReady.because("") },
            Phase::Ready => Sighting::Present(cluster),
            Phase::Deleting => Sighting::Gone { uid },
            phase => {
                let freeze = Freeze { why: Reason::Frozen.because(""), moving: phase == Phase::Moving };
                Sighting::Frozen { freeze, uid, cluster: Some(cluster) }
            }
        }
    }
}

/// The states that the origins take, one at a time.
#[derive(Default)]
pub(super) struct Script {
    states: VecDeque<(Origin, Option<Object>)>,
    moved_from: Vec<Origin>,
    pub reuses_a_moved_name: bool,
}

impl Script {
    pub(super) fn new(seed: u64) -> Self {
        let (mut script, mut fleet, mut random) = (Self::default(), Fleet::default(), Rng::with_seed(seed));
        for _ in 0..ACTS {
            let origin = Origin::new(SOURCES[random.usize(..2)], KEYS[random.usize(..3)]);
            script.act(&mut fleet, &origin, random.u8(..5));
        }
        // The incumbent keeps a name, so which of two rivals has it depends on timing. In the end only one is left.
        for key in KEYS {
            let rivals = SOURCES.map(|source| Origin::new(source, key));
            if rivals.iter().all(|origin| fleet.objects.contains_key(origin)) {
                script.act(&mut fleet, &rivals[random.usize(..2)], 3);
            }
        }
        script
    }

    fn act(&mut self, fleet: &mut Fleet, origin: &Origin, choice: u8) {
        fleet.made += 1;
        let (new, old) = (fleet.made, fleet.objects.get(origin).cloned());
        let other = Origin::new(SOURCES[usize::from(origin.source == SOURCES[0])], &origin.key);
        let at = |origin: &Origin, object: &Object, phase| (origin.clone(), Some(Object { phase, ..object.clone() }));
        let fresh = Object { uid: new, machine: new, token: 0, label: None, phase: Phase::Ready };
        let create = [at(origin, &fresh, Phase::Provisioning), at(origin, &fresh, Phase::Ready)];
        let states = match (old, choice) {
            (None, _) => {
                self.reuses_a_moved_name |= self.moved_from.contains(origin);
                create.to_vec()
            }
            // Back and forth, so that A, B, A occurs.
            (Some(it), 0) => vec![at(origin, &Object { token: 1 - it.token, ..it }, Phase::Ready)],
            (Some(it), 2) if !fleet.objects.contains_key(&other) => {
                self.moved_from.push(origin.clone());
                let copy = Object { uid: new, ..it.clone() };
                let leave =
                    [at(origin, &it, Phase::Paused), at(&other, &copy, Phase::Paused), at(origin, &it, Phase::Moving)];
                leave.into_iter().chain([(origin.clone(), None), at(&other, &copy, Phase::Ready)]).collect()
            }
            (Some(it), 1 | 2) => vec![at(origin, &Object { label: Some(new as u32), ..it }, Phase::Ready)],
            (Some(it), 3) => vec![at(origin, &it, Phase::Deleting), (origin.clone(), None)],
            (Some(it), _) => {
                [at(origin, &it, Phase::Deleting), (origin.clone(), None)].into_iter().chain(create).collect()
            }
        };
        for (origin, object) in states {
            set(fleet, &origin, object.clone());
            self.states.push_back((origin, object));
        }
    }

    pub(super) fn is_over(&self) -> bool {
        self.states.is_empty()
    }

    /// Makes the next change, and gives the event that the forwarder would send.
    pub(super) fn step(&mut self, fleet: &mut Fleet) -> Option<Event> {
        let (origin, object) = self.states.pop_front()?;
        tracing::info!(%origin, ?object, "the fleet changes");
        let seen = object.clone().or(set(fleet, &origin, object))?;
        let reason = match seen.phase {
            Phase::Deleting => EventReason::Deleted,
            Phase::Moving => EventReason::Moved,
            _ => EventReason::Changed,
        };
        Some(Event::new(&origin, reason).with_uid(Some(seen.uid.to_string())))
    }
}

fn set(fleet: &mut Fleet, origin: &Origin, object: Option<Object>) -> Option<Object> {
    match object {
        Some(object) => fleet.objects.insert(origin.clone(), object),
        None => fleet.objects.remove(origin),
    }
}
