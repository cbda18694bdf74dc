//! The forger, with the same choices every time.

use loti_core::random::Random;
use loti_fuzz::{Victim, forge};

/// Over all runs: the true proofs, the doubted chains and the lies.
fn haul(victim: Victim, runs: u64) -> (usize, usize, Vec<String>) {
    (0..runs).fold((0, 0, Vec::new()), |(true_proofs, doubted, lies), seed| {
        let mut random = Random::from_seed(seed);
        let choices: Vec<_> = (0..256).flat_map(|_| random.digest().0).collect();
        let haul = forge(&choices, victim);
        (true_proofs + haul.true_proofs, doubted + haul.doubted, [lies, haul.lies].concat())
    })
}

#[test]
fn all_that_is_proven_on_our_nodes_clock_is_true() {
    let (true_proofs, doubted, lies) = haul(Victim::OurNode, 200);
    assert_eq!(lies, [""; 0]);
    assert!(true_proofs > 1000 && doubted > 1000, "{true_proofs} true, {doubted} doubted");
}

/// The hole that the manual describes. This also shows that the forger is good enough to find a hole.
#[test]
fn a_node_that_signs_anything_can_be_made_to_lie() {
    let (.., lies) = haul(Victim::SignsAnything, 40);
    for kind in ["never published", "is not within"] {
        assert!(lies.iter().any(|lie| lie.contains(kind)), "{kind}: {lies:?}");
    }
}
