//! `ROLLCALL_SEED=N cargo test --workspace first_500` replays one schedule, with a log.

use std::ops::Range;

use rollcall_tests::simulation::{Sabotage, run};

const SCHEDULES_PER_HISTORY: u64 = 20;

/// The first seed that breaks a promise, and how.
fn first_failure(seeds: Range<u64>, sabotage: Sabotage) -> Option<(u64, String)> {
    let mut clean = None;
    for seed in seeds {
        let history = seed / SCHEDULES_PER_HISTORY;
        let known = clean.take().filter(|(known, _)| *known == history);
        let (_, expected) =
            clean.insert(known.unwrap_or_else(|| (history, run(history, None, Sabotage::None).unwrap())));
        match run(history, Some(seed), sabotage) {
            Ok(end) if end == *expected => {}
            Ok(end) => return Some((seed, format!("it ends as {end:#?}\nand a clean run as {expected:#?}"))),
            Err(why) => return Some((seed, why)),
        }
    }
    None
}

fn hold(seeds: Range<u64>) {
    let only = std::env::var("ROLLCALL_SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    if only.is_some() {
        rollcall_app::logging::start(rollcall_app::logging::LevelFilter::INFO);
    }
    if let Some((seed, why)) = first_failure(only.map_or(seeds, |seed| seed..seed + 1), Sabotage::None) {
        panic!("ROLLCALL_SEED={seed}: {why}");
    }
}

#[test]
fn the_first_500_schedules_keep_every_promise() {
    hold(0..500);
    // Here an earlier cluster's entry is left beside the record of one that has moved on.
    hold(8974..8975);
    assert!((0..10).any(|history| run(history, None, Sabotage::None).unwrap().entries() == 4));
}

#[test]
#[ignore = "slow"]
fn slow_schedules_to_5_000_keep_every_promise() {
    hold(500..5_000);
}

#[test]
#[ignore = "slow"]
fn slow_schedules_to_10_000_keep_every_promise() {
    hold(5_000..10_000);
}

#[test]
fn it_bites_and_a_failing_seed_replays() {
    for (sabotage, symptom) in
        [(Sabotage::NoWriteAhead, "no record lists"), (Sabotage::NoPreconditions, "lost its entry")]
    {
        let (seed, why) = first_failure(0..10_000, sabotage).unwrap();
        assert!(why.contains(symptom), "{why}");
        assert_eq!(first_failure(seed..seed + 1, sabotage), Some((seed, why)));
    }
}
