use super::*;

/// What is reported about the second reading, and the answer about "will" with that reading among the inputs.
fn beside(files: &[Vec<u8>], reading: &RecordBuf, node: &Author) -> (String, Told) {
    let files = [files, &[snapshot(&[reading])]].concat();
    let findings = evidence_of(&files).verdicts().standing;
    let [(conflict, _)] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(conflict.finding.code, Code::ContentConflict);
    (conflict.finding.message.clone(), ask(&files, b"will", &[node]))
}

#[test]
fn no_second_reading_of_an_honest_record_takes_anything_from_its_proof() {
    let [node, neighbor] = [0, 1].map(Author::new);
    let [old, coarse, heard] =
        [(&node, 0), (&node, 3), (&neighbor, 0)].map(|(it, chain)| it.tick(chain, 1, &[]));
    let lower = node.tick(0, 2, &[&old, &heard]);
    let event = node.event(b"will", &[&lower, &coarse]);
    let upper = node.tick(0, 3, &[&lower, &heard, &event]);
    let files = [proof_file(&chain(&[&lower, &event, &upper]))];
    for (record, taken_in, why) in [
        (&upper, 0, "no other node"),
        (&upper, 2, "no published event"),
        (&upper, 3, "its salt"),
        (&event, 1, "its salt"),
        (&event, 2, "made after a clock event"),
        (&lower, 1, "no other node"),
        (&lower, 2, "references that hash as a clock event"),
    ] {
        let (finding, answer) = beside(&files, &recut(record, taken_in), &node);
        assert!(finding.contains("This reading is false") && finding.contains(why), "{finding}");
        assert_eq!(answer, Ok(([2, 3], 0)), "{why}");
    }
}

#[test]
fn an_event_references_one_tip_of_each_chain() {
    let node = Author::new(0);
    let [first, second] = [1, 2].map(|time| node.tick(0, time, &[]));
    let will = node.proof(b"will", 3, 4);
    let cover = node.sign(tick(1, 5), vec![junk(&node), first.name(), second.name()]);
    let files = [proof_file(&will), snapshot(&[&first, &second, &cover])];
    assert!(beside(&files, &recut(&cover, 1), &node).0.contains("one clock event of each chain"));
}

#[test]
fn two_contents_that_a_node_could_both_have_signed_prove_nothing() {
    let node = Author::new(0);
    let tip = node.tick(0, 1, &[]);
    let cut = node.sign(content(b"will"), vec![junk(&node), tip.name()]);
    let files = [proof_file(&chain(&[&tip, &cut, &node.tick(0, 2, &[&tip, &cut])]))];
    assert_eq!(ask(&files, b"will", &[&node]), Ok(([1, 2], 0)));
    let (finding, answer) = beside(&files, &recut(&cut, 1), &node);
    assert!(finding.contains("neither proves anything"), "{finding}");
    assert_eq!(answer, Err(Reason::ContentConflict));
    let both = evidence_of(&[files[0].clone(), snapshot(&[&recut(&cut, 1)])]);
    let refusal = both.ask(&question(b"will", &[&node])).unwrap_err().message;
    assert!(refusal.contains("file0") && refusal.contains("file1"), "{refusal}");
}

#[test]
fn no_forged_witness_makes_the_true_reading_of_a_posing_event_false() {
    let [node, forger] = [0, 1].map(Author::new);
    let [old, tip] = [1, 100].map(|time| node.tick(0, time, &[]));
    let link = forger.tick(0, 1, &[&old]);
    let will = forger.event(b"will", &[&link]);
    let posing = node.sign(tick(0, 2), vec![will.name(), junk(&node), tip.name()]);
    // The node has published each of these as an event that references its tip alone.
    let ending = [junk(&node), tip.name()];
    let as_event = node.sign(content(b"x"), [&[posing.name()], &ending[..]].concat());
    let as_tick = node.sign(tick(0, 3), [&[posing.name(), link.name()], &ending[..]].concat());
    let mut unsigned = node.event(b"y", &[&posing]);
    unsigned.signature.clear();
    let files = [
        proof_file(&chain(&[&old, &link, &will, &posing])),
        snapshot(&[&as_event, &as_tick]),
        snapshot(&[&unsigned]),
    ];
    assert_eq!(beside(&files, &recut(&posing, 2), &node).1, Err(Reason::ContentConflict));
}
