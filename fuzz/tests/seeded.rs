//! A short run of each target, on the same damaged inputs every time.

use loti_core::random::Random;
use loti_fuzz::{TARGETS, seeds};

/// Each target gets inputs of about this size in all.
const BYTES: usize = 2 << 20;
const MOST_RUNS: usize = 2000;

fn damage(bytes: &mut Vec<u8>, random: &mut Random) {
    let at = random.below(bytes.len() + 1);
    let end = bytes.len().min(at + random.below(40));
    match (random.below(8), bytes.get_mut(at)) {
        (0, _) => bytes.truncate(at),
        (1, _) => drop(bytes.drain(at..end)),
        (2, _) => drop(bytes.splice(at..at, bytes[at..end].to_vec())),
        (3, Some(byte)) => *byte = [0, 0xff, 0x7f, b'9', b'"'][random.below(5)],
        (_, Some(byte)) => *byte ^= 1 << random.below(8),
        (_, None) => bytes.push(0),
    }
}

#[test]
fn every_target_holds_on_its_seeds_and_on_damaged_copies() {
    std::thread::scope(|scope| {
        for (name, target) in TARGETS {
            let run = move || {
                let (seeds, mut random) = (seeds(name), Random::from_seed(1));
                seeds.iter().for_each(|seed| target(seed));
                let runs = BYTES * seeds.len() / seeds.concat().len();
                for seed in seeds.iter().cycle().take(runs.min(MOST_RUNS)) {
                    let mut bytes = seed.clone();
                    (0..=random.below(4)).for_each(|_| damage(&mut bytes, &mut random));
                    target(&bytes);
                }
            };
            std::thread::Builder::new().name(name.into()).spawn_scoped(scope, run).unwrap();
        }
    });
}
