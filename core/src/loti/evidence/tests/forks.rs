use super::*;
use crate::base::limits::Limit;

/// The findings, and the number of records in the evidence file if there is one.
fn forks(files: &[Vec<u8>], node: &Author) -> (Vec<Code>, Option<usize>) {
    in_any_order(files, |evidence| {
        let proven = evidence.prove_fork(node.id()).ok();
        (codes(evidence), proven.map(|it| it.sound().records().len()))
    })
}

const NONE: (Vec<Code>, Option<usize>) = (Vec::new(), None);

#[test]
fn nothing_is_proven_on_a_forked_clock_and_the_evidence_takes_the_events_along() {
    let [node, other] = [0, 1].map(Author::new);
    let start = node.tick(0, 100, &[]);
    let [a, b, c] = [b"a", b"b", b"c"].map(|text| node.proof_after(&start, text, 101));
    let files =
        [a, b, c, node.proof(b"will", 1, 2), other.proof(b"will", 5, 6)].each_ref().map(proof_file);
    assert_eq!(forks(&files, &node), (vec![Code::Fork], Some(4)));
    assert_eq!(ask(&files, b"will", &[&node]), Err(Reason::Fork));
    assert_eq!(ask(&files, b"will", &[&node, &other]), Ok(([5, 6], 0)));
}

#[test]
fn rivals_that_look_like_events_convict_only_once_further_records_settle_that() {
    let node = Author::new(0);
    let start = node.tick(0, 100, &[]);
    let [a, b] = [b"a", b"b"].map(|text| node.proof_after(&start, text, 101));
    let mut files = vec![
        snapshot(&[&a.upper[0], &b.upper[0], &a.event]),
        proof_file(&node.proof(b"will", 1, 2)),
    ];
    assert_eq!(forks(&files, &node), (vec![Code::PossibleFork], None));
    assert_eq!(ask(&files, b"will", &[&node]), Err(Reason::PossibleFork));
    // An event references only clock events.
    files.push(snapshot(&[&node.event(b"later", &[&b.upper[0]])]));
    assert_eq!(forks(&files, &node), (vec![Code::Fork], Some(4)));
}

#[test]
fn a_record_that_descends_from_the_other_tells_the_same_story() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let start = node.tick(0, 1, &[]);
    let first = node.tick(0, 2, &[&start]);
    let between = neighbor.tick(0, 3, &[&first]);
    let files = [&first, &node.tick(0, 4, &[&start, &between]), &between].map(|it| snapshot(&[it]));
    assert_eq!(forks(&files[..2], &node), (vec![Code::Fork], Some(2)));
    assert_eq!(forks(&files, &node), NONE);
}

#[test]
fn a_record_that_is_earlier_than_its_ancestor_is_no_evidence() {
    let node = Author::new(0);
    let start = node.tick(0, 50, &[]);
    let files = [&start, &node.tick(0, 51, &[&start]), &node.tick(0, 2, &[&start])];
    assert_eq!(forks(&files.map(|it| snapshot(&[it])), &node), NONE);
}

#[test]
fn events_that_pose_side_by_side_are_no_fork_once_the_real_tick_shows() {
    let node = Author::new(0);
    let start = node.tick(0, 1, &[]);
    for chain in [0, 5] {
        let [a, b] = [(); 2].map(|()| node.tick(chain, 2, &[&start]));
        let real = node.tick(0, 3, &[&start, &a, &b]);
        assert_eq!(forks(&[&[&a][..], &[&b], &[&start, &real]].map(snapshot), &node), NONE);
    }
}

#[test]
fn neither_a_spoilt_copy_nor_an_unsigned_third_nor_a_second_reading_hides_a_fork() {
    let node = Author::new(0);
    let start = node.tick(0, 1, &[]);
    let [a, b] = [2, 3].map(|time| node.tick(0, time, &[&start]));
    let (mut spoilt, mut third) = (b.clone(), node.tick(0, 4, &[&start, &a, &b]));
    spoilt.signature[0] ^= 1;
    third.signature.clear();
    assert_eq!(forks(&[&a, &spoilt].map(|it| snapshot(&[it])), &node), NONE);
    let files = [&a, &spoilt, &third, &b].map(|it| snapshot(&[it]));
    assert_eq!(forks(&files, &node), (vec![Code::Fork], Some(2)));
    let files =
        [snapshot(&[&a, &b]), snapshot(&[&recut(&b, 0)]), proof_file(&node.proof(b"will", 8, 9))];
    assert_eq!(ask(&files, b"will", &[&node]), Err(Reason::PossibleFork));
}

/// With room for four records, and four unrelated ones after each file.
fn forgetful(files: &[Vec<u8>]) -> Vec<Code> {
    let room = Room { records: Limit { most: 4, ..Room::STREAM.records }, ..Room::STREAM };
    let (mut evidence, filler) = (Evidence::new(room, &[], &[]), Author::new(9));
    for file in files {
        evidence.add("file", file);
        while evidence.graph().store.len() < 4 {
            evidence.add("filler", &snapshot(&[&filler.tick(0, 0, &[])]));
        }
    }
    assert_eq!(evidence.forgot(), Some(room.records));
    codes(evidence)
}

#[test]
fn a_node_is_never_accused_because_what_clears_it_was_forgotten() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let [start, heard] = [&node, &neighbor].map(|it| it.tick(0, 1, &[]));
    let [a, b] = [(); 2].map(|()| node.tick(0, 20, &[&start]));
    let posing = [snapshot(&[&node.tick(0, 3, &[&start, &a, &b])]), snapshot(&[&a, &b])];
    assert_eq!(forgetful(&posing), []);
    assert_eq!(forgetful(&[posing[1].clone(), posing[0].clone()]), []);

    // No record can clear these two, and their conviction outlasts them.
    let rivals = [20, 21].map(|time| node.tick(0, time, &[&start, &heard]));
    assert_eq!(
        forgetful(&[snapshot(&[&heard]), snapshot(&rivals.each_ref()), snapshot(&[&start])]),
        [Code::Fork]
    );
}

#[test]
fn no_further_record_clears_two_rivals_that_no_event_could_pose_as() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let [start, heard] = [&node, &neighbor].map(|it| it.tick(0, 10, &[]));
    let a = node.tick(0, 11, &[&start, &heard]);
    let between = neighbor.tick(0, 12, &[&a]);
    let b = node.tick(0, 9, &[&start, &between]);
    let third = node.tick(0, 13, &[&start, &a, &b]);
    let files = [&a, &b, &start, &between, &third].map(|it| snapshot(&[it]));
    assert_eq!(forks(&files, &node), (vec![Code::Fork], Some(2)));
}
