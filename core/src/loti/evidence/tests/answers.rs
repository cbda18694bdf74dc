use super::*;

#[test]
fn content_existed_by_its_earliest_upper_bound() {
    let node = Author::new(0);
    let files =
        [node.proof(b"will", 60, 61), node.proof(b"will", 1, 50), node.proof(b"other", 1, 2)];
    let files = files.each_ref().map(proof_file);
    assert_eq!(ask(&files, b"will", &[&node]), Ok(([1, 50], 1)));
    assert_eq!(ask(&files, b"deed", &[&node]), Err(Reason::OtherContent));
}

#[test]
fn only_a_named_clock_proves_and_any_clock_along_the_chain_will_do() {
    let [outer, inner, stranger] = [0, 1, 2].map(Author::new);
    let first = outer.tick(0, 10, &[]);
    let own = inner.proof_after(&inner.tick(0, 11, &[&first]), b"will", 12);
    let last = outer.tick(0, 13, &[&first, &own.upper[0]]);
    let files = [proof_file(&chain(&[&first, &own.lower[0], &own.event, &own.upper[0], &last]))];
    assert_eq!(ask(&files, b"will", &[]), Err(Reason::NoClock));
    assert_eq!(ask(&files, b"will", &[&outer]), Ok(([10, 13], 0)));
    assert_eq!(ask(&files, b"will", &[&inner, &stranger]), Ok(([11, 12], 0)));
    assert_eq!(ask(&files, b"will", &[&stranger]), Err(Reason::OtherClock));
}

#[test]
fn named_clocks_may_be_two_seconds_apart_and_no_more() {
    for (ahead, expected) in [(3, Ok(([11, 12], 0))), (4, Err(Reason::ClocksDisagree))] {
        let [outer, inner] = [0, 1].map(Author::new);
        let first = outer.tick(0, 11 + ahead, &[]);
        let own = inner.proof_after(&inner.tick(0, 11, &[&first]), b"will", 12);
        let last = outer.tick(0, 12 + ahead, &[&first, &own.upper[0]]);
        // Neither file shows both clocks' bounds.
        let files = [proof_file(&own), snapshot(&[&first, &last])];
        assert_eq!(ask(&files, b"will", &[&outer, &inner]), expected);
        assert_eq!(ask(&files, b"will", &[&inner]), Ok(([11, 12], 0)));
        let disputed = [&files[..], &[snapshot(&[&recut(&first, 0)])]].concat();
        assert_eq!(ask(&disputed, b"will", &[&outer, &inner]), expected);
    }
}

#[test]
fn an_upper_bound_that_descends_from_a_later_clock_event_proves_nothing_however_far_back() {
    let [node, forger] = [0, 1].map(Author::new);
    let (old, later) = (node.tick(0, 1, &[]), node.tick(1, 100, &[]));
    let way = std::iter::successors(Some(forger.tick(1, 0, &[&later])), |it| {
        Some(forger.tick(1, 0, &[it]))
    });
    let way: Vec<_> = way.take(2500).collect();
    let link = forger.tick(0, 1, &[&old]);
    let will = forger.event(b"will", &[&link]);
    let forged = proof_file(&chain(&[&old, &link, &will, &node.tick(0, 2, &[&will, &way[2499]])]));
    assert_eq!(ask(std::slice::from_ref(&forged), b"will", &[&node]), Ok(([1, 2], 0)));
    let real = snapshot(&way.iter().chain([&later]).collect::<Vec<_>>());
    assert_eq!(
        told(&evidence_of(&[forged, real]), &question(b"will", &[&node])),
        Err(Reason::BackwardClock)
    );
}

#[test]
fn a_clock_event_that_the_next_one_takes_for_an_event_is_no_bound_and_refutes_nothing() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let tip = node.tick(0, 10, &[]);
    let will = neighbor.event(b"will", &[&neighbor.tick(0, 0, &[])]);
    let posing = node.sign(tick(5, 900), vec![will.name(), junk(&node), tip.name()]);
    let heard = neighbor.tick(0, 11, &[]);
    let next = node.tick(0, 12, &[&tip, &heard, &posing]);
    let files = [
        proof_file(&node.proof_after(&posing, b"forged", 901)),
        proof_file(&node.proof_after(&next, b"real", 13)),
        snapshot(&[&heard]),
    ];
    assert_eq!(ask(&files[..1], b"forged", &[&node]), Ok(([900, 901], 0)));
    assert_eq!(ask(&files[..2], b"forged", &[&node]), Err(Reason::Posing));
    // Without the neighbor's record, `next` may be the one that poses.
    assert_eq!(ask(&files[..2], b"real", &[&node]), Err(Reason::BackwardClock));
    assert_eq!(ask(&files, b"real", &[&node]), Ok(([12, 13], 0)));
}

#[test]
fn every_proof_file_must_be_on_a_named_clock_if_nothing_else_is_asked() {
    let [node, stranger] = [0, 1].map(Author::new);
    let files = [node.proof(b"a", 1, 2), stranger.proof(b"b", 1, 2), node.proof(b"c", 3, 4)];
    let evidence = evidence_of(&files.each_ref().map(proof_file));
    let answer = |clocks| evidence.inquire(&Question { clocks, ..Question::default() }).answer();
    let Answer { outcome, files, .. } = answer(vec![node.id()]);
    let files: Vec<_> = files.iter().map(|(origin, it)| (origin.input, it.is_ok())).collect();
    assert_eq!(
        (outcome.unwrap_err().reason, files),
        (Reason::OtherClock, vec![(1, false), (0, true), (2, true)])
    );
    assert!(answer(vec![node.id(), stranger.id()]).outcome.is_ok());
}

#[test]
fn nothing_is_proven_beside_an_input_that_was_not_read() {
    let node = Author::new(0);
    let proof = proof_file(&node.proof(b"will", 1, 2));
    let backup = snapshot(&[&node.tick(0, 5, &[])]);
    for unread in [&backup[..backup.len() - 30], b"noise", &proof[..300], &proof.repeat(2)] {
        let evidence = evidence_of(&[proof.clone(), unread.to_vec()]);
        let refusal = evidence.ask(&question(b"will", &[&node])).unwrap_err();
        assert!(refusal.reason == Reason::Unread && refusal.message.contains("file1"), "{refusal}");
    }
}

#[test]
fn a_short_signature_counts_whenever_its_key_comes() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let first = node.tick(0, 1, &[]);
    let mut own = neighbor.proof_after(&neighbor.tick(0, 1, &[&first]), b"will", 2);
    own.records_mut().for_each(|record| record.signature.truncate(64));
    let last = node.tick(0, 3, &[&first, &own.upper[0]]);
    let short = proof_file(&chain(&[&first, &own.lower[0], &own.event, &own.upper[0], &last]));
    let files = [short, snapshot(&[&neighbor.tick(1, 9, &[])])];
    assert_eq!(ask(&files[..1], b"will", &[&node]), Err(Reason::Unsound));
    assert_eq!(ask(&files, b"will", &[&node]), Ok(([1, 3], 0)));
}

#[test]
fn a_published_digest_is_not_the_content_and_is_named_as_such() {
    // By `printf will | sha256sum`.
    let digest = b"bc16f5825a9dafc8c245dc7cd93f4e671a9885035a73e6ef29c04f2d3863bfab";
    let node = Author::new(0);
    let evidence = evidence_of(&[proof_file(&node.proof(digest, 1, 2))]);
    let why = evidence.ask(&question(b"will", &[&node])).unwrap_err().message;
    assert!(why.ends_with("Give the file with `Wanted::DigestOf`"), "{why}");
}

#[test]
fn two_proofs_together_bound_an_event_on_a_clock_that_neither_does() {
    for (offset, disagree) in [(0, false), (50, true)] {
        let [a, b] = [0, 1].map(Author::new);
        let early = b.proof(b"early", offset + 1, offset + 2);
        let own = a.proof_after(&a.tick(0, 3, &[&early.upper[0]]), b"x", 4);
        let late = b.tick(0, offset + 5, &[&early.upper[0], &own.upper[0]]);
        let evidence = evidence_of(
            &[early, own, b.proof_after(&late, b"late", offset + 6)].each_ref().map(proof_file),
        );
        let question = question(b"x", &[]);
        let listed = evidence.inquire(&question).list(|_| true).unwrap().next().unwrap();
        let in_seconds =
            listed.bounds.iter().map(|(it, is_proven)| (it.lower, it.upper, *is_proven));
        let expected =
            [(3, 4), (offset + 2, offset + 5)].map(|(a, b)| (second(a), second(b), false));
        assert!(
            in_seconds.clone().count() == 2
                && in_seconds.into_iter().all(|it| expected.contains(&it))
        );
        assert_eq!(!listed.findings.is_empty(), disagree);
    }
}

#[test]
fn further_posing_events_do_not_take_the_refuting_clock_event_away() {
    let [node, forger] = [0, 1].map(Author::new);
    let old = node.tick(0, 1, &[]);
    let tip = node.tick(0, 100, &[&old]);
    let link = forger.tick(0, 1, &[&old]);
    let will = forger.event(b"will", &[&link]);
    let pose = |time, chosen: &[&RecordBuf]| {
        let chosen = chosen.iter().map(|it| it.name());
        node.sign(tick(0, time), chosen.chain([junk(&node), tip.name()]).collect())
    };
    let newest = node.tick(0, 101, &[&tip]).name();
    let accuser = node.sign(tick(0, 102), vec![old.name(), tip.name(), junk(&node), newest]);
    let files = [
        proof_file(&chain(&[&old, &link, &will, &pose(2, &[&will])])),
        snapshot(&[&tip]),
        snapshot(&[&accuser]),
    ];
    assert_eq!(ask(&files, b"will", &[&node]), Err(Reason::BackwardClock));
}

#[test]
fn a_file_that_was_never_added_is_not_proven() {
    let node = Author::new(0);
    let (file, question) = (proof_file(&node.proof(b"will", 1, 2)), question(b"will", &[&node]));
    assert_eq!(
        Evidence::default().inquire(&question).judge(&file).unwrap_err().reason,
        Reason::Unread
    );
}
