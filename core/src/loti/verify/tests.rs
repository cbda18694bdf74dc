//! The rules of `loti-proof`, as the verifier words them.

use loti_proof::evidence::{self, Statement};

use super::Code::*;
use super::Verdict::{self, Unverified, Valid};
use super::{Cache, Keys, Verifier};
use crate::loti::testing::*;
use crate::loti::wire::{RecordBuf, ReferenceBuf, WireHash};

#[test]
fn a_hash_of_another_length_leaves_either_kind_in_doubt() {
    let node = Author::new(0);
    let odd = ReferenceBuf { creator: node.id(), hash: WireHash(&[7; 31]).into() };
    let lower = node.tick(0, 1, &[]);
    let event = node.sign(content(b"deed"), vec![lower.name(), odd.clone()]);
    let proof = chain(&[&lower, &event, &node.tick(0, 2, &[&lower, &event])]);
    assert_eq!(judged(&proof), (Unverified, vec![HashLength, AmbiguousContent]));

    let event = node.event(b"deed", &[&lower]);
    let upper = node.sign(tick(0, 2), vec![event.name(), odd]);
    let proof = chain(&[&lower, &event, &upper]);
    assert_eq!(judged(&proof), (Unverified, vec![HashLength, AmbiguousKind]));
}

#[test]
fn a_chain_number_has_32_bits() {
    let proof = |number| {
        let node = Author::new(0);
        let lower = node.tick(number, 1, &[]);
        let event = node.event(b"deed", &[&lower]);
        judged(&chain(&[&lower, &event, &node.tick(0, 2, &[&event])]))
    };
    assert_eq!(proof(u32::MAX.into()), (Valid, vec![]));
    assert_eq!(proof(1 << 32), (Unverified, vec![OutOfRange, AmbiguousKind]));
}

#[test]
fn only_content_that_hashes_like_a_clock_event_is_in_doubt() {
    let verdict = |content: &[u8]| judged(&Author::new(0).proof(content, 1, 2));
    for size in [16, 64, 112] {
        assert_eq!(verdict(&vec![0; size]), (Unverified, vec![AmbiguousKind]));
        assert_eq!(verdict(&vec![0; size + 1]).0, Valid);
        assert_eq!(verdict(&[&[0, 0, 0, 1], &vec![0; size - 4][..]].concat()).0, Valid);
    }
}

#[test]
fn only_the_reference_nodes_clock_must_not_run_backwards() {
    let clock = Author::new(0);
    let other = Author::new(1);
    let proof = |second: &Author, third: &Author| {
        let first = clock.tick(0, 10, &[]);
        let second = second.tick(1, 30, &[&first]);
        let third = third.tick(2, 20, &[&second]);
        let event = other.event(b"deed", &[]);
        let lower = other.tick(0, 40, &[&third]);
        let event = other.sign(event.body, vec![lower.name()]);
        chain(&[&first, &second, &third, &lower, &event, &clock.tick(0, 50, &[&event])])
    };
    assert_eq!(judged(&proof(&clock, &clock)), (Unverified, vec![BackwardClock]));
    assert_eq!(judged(&proof(&clock, &other)), (Valid, vec![]));
    let stepped_back = report(&proof(&other, &other));
    assert_eq!(stepped_back.verdict, Valid);
    let doubtful = stepped_back.chains[0].records.iter().map(|checks| checks.is_doubtful());
    assert!(doubtful.eq([false, false, true, false, false, false]));
}

#[test]
fn a_clock_event_may_reference_many_of_its_creators_but_none_twice() {
    let node = Author::new(0);
    let fine = node.tick(0, 1, &[]);
    let coarse = node.tick(1, 1, &[]);
    let next = node.tick(0, 2, &[&fine]);
    let event = node.event(b"deed", &[&next, &coarse]);
    let proof =
        |references: &[&_]| judged(&chain(&[&fine, &next, &event, &node.tick(1, 3, references)]));
    assert_eq!(proof(&[&coarse, &fine, &next, &event]), (Valid, vec![]));
    assert_eq!(proof(&[&coarse, &event, &coarse]), (Unverified, vec![AmbiguousKind]));
}

#[test]
fn an_event_that_poses_between_two_ticks_is_passed_over() {
    let node = Author::new(0);
    let fine = node.tick(0, 1, &[]);
    let coarse = node.tick(3, 1, &[]);
    let posing = node.tick(0, 2, &[&fine, &coarse]);
    let next = node.tick(0, 3, &[&fine, &posing]);
    let event = node.event(b"deed", &[&next]);
    let proof = chain(&[&posing, &next, &event, &node.tick(0, 4, &[&next, &event])]);
    assert_eq!(judged(&proof), (Unverified, vec![AmbiguousKind]));
}

fn verdict(statement: Statement, records: &[&RecordBuf]) -> Verdict {
    let records: Vec<_> = records.iter().copied().cloned().collect();
    let file = evidence::encode(statement, true, &records);
    Verifier::new(&Keys::default(), &Cache::default()).file(&file).verdict
}

#[test]
fn an_order_needs_every_link_between_the_two_events() {
    let node = Author::new(0);
    let a = node.event(b"a", &[]);
    let tick = node.tick(0, 1, &[&a]);
    let b = node.event(b"b", &[&tick]);
    let [earlier, later] = [&a, &b].map(|it| (it.creator, it.compute_hash()));
    let order = Statement::Order { earlier, later };
    assert_eq!(verdict(order, &[&a, &tick, &b]), Verdict::Valid);
    for records in [&[&a, &b][..], &[&a, &tick], &[&tick, &b], &[&a], &[]] {
        assert_eq!(verdict(order, records), Verdict::Invalid);
    }
    let reversed = Statement::Order { earlier: later, later: earlier };
    assert_eq!(verdict(reversed, &[&a, &tick, &b]), Verdict::Invalid);
    assert_eq!(verdict(Statement::Order { earlier, later: earlier }, &[&a]), Verdict::Invalid);
}

#[test]
fn a_fork_needs_two_stories_that_no_event_could_pose_as() {
    let node = Author::new(0);
    let fork = Statement::Fork(node.id());
    let [start, coarse] = [0, 3].map(|chain| node.tick(chain, 1, &[]));
    let a = node.tick(0, 2, &[&start]);
    assert_eq!(verdict(fork, &[&a, &node.tick(0, 3, &[&start])]), Verdict::Valid);
    assert_eq!(verdict(fork, &[&a, &node.tick(0, 3, &[&start, &coarse])]), Verdict::Unverified);
    for other in [
        a.clone(),
        node.tick(0, 3, &[&a]),
        node.tick(1, 3, &[&start]),
        node.tick(0, 3, &[&start, &a]),
        Author::new(1).tick(0, 3, &[&start]),
    ] {
        assert_eq!(verdict(fork, &[&a, &other]), Verdict::Invalid);
    }
}
