//! Seeded property tests of the parsers and the encoder.

use loti_core::inspect::{Carrier, Inspector, LOTI, Names, Origin, Packet, Settings};
use loti_core::proof::{self, ProofBuf, ProofKind};
use loti_core::verify::{Cache, Keys, Verdict, Verifier};
use loti_core::wire;
use loti_core::wire::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn bytes(usual: usize) -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![4 => vec(any::<u8>(), usual), 1 => vec(any::<u8>(), 0..100)]
}

fn node() -> impl Strategy<Value = NodeId> {
    prop_oneof![any::<[u8; 16]>().prop_map(NodeId), (0..3_u64).prop_map(NodeId::from)]
}

fn hash() -> impl Strategy<Value = HashBuf> {
    bytes(32).prop_map(|bytes| WireHash(&bytes).into())
}

fn reference() -> impl Strategy<Value = ReferenceBuf> {
    (node(), hash()).prop_map(|(creator, hash)| ReferenceBuf { creator, hash })
}

fn record(body: impl Strategy<Value = BodyBuf>) -> impl Strategy<Value = RecordBuf> {
    (node(), hash(), body, any::<u64>(), vec(reference(), 0..3), bytes(96)).prop_map(
        |(creator, hash, body, salt, references, signature)| RecordBuf {
            creator,
            hash,
            body,
            salt: Salt(salt),
            references,
            signature,
        },
    )
}

fn chain() -> impl Strategy<Value = ChainBuf> {
    let tick = || {
        any::<(u64, i64)>()
            .prop_map(|(chain, time)| BodyBuf::Tick(Tick { chain, timestamp: Timestamp(time) }))
    };
    (
        record(bytes(40).prop_map(BodyBuf::Content)),
        vec(record(tick()), 0..3),
        vec(record(tick()), 0..3),
    )
        .prop_map(|(event, lower, upper)| ChainBuf { event, lower, upper })
}

fn datagram() -> impl Strategy<Value = DatagramBuf> {
    let message = prop_oneof![
        (any::<u64>(), hash(), hash()).prop_map(|(chain, last_hash, neighbor_hash)| {
            MessageBuf::Notification(NotificationBuf { chain, last_hash, neighbor_hash })
        }),
        (node(), reference(), any::<(i64, i64, u64)>(), vec(node(), 0..4)).prop_map(
            |(originator, event, (lo, hi, hop_limit), path)| {
                let range = TimeRange { lo: Timestamp(lo), hi: Timestamp(hi) };
                MessageBuf::Request(RequestBuf { originator, event, range, hop_limit, path })
            }
        ),
        (node(), chain(), vec(node(), 0..4)).prop_map(|(originator, chain, path)| {
            MessageBuf::Response(ResponseBuf { originator, chain, path })
        }),
    ];
    (node(), message, bytes(0)).prop_map(|(sender, message, trailing)| DatagramBuf {
        sender,
        message,
        trailing,
    })
}

fn proof_file() -> impl Strategy<Value = ProofBuf> {
    (0..3_usize, node(), bytes(32), chain(), (chain(), any::<i8>())).prop_map(
        |(kind, reference, public_key, chain, second)| {
            let kind = ProofKind::ALL[kind];
            ProofBuf {
                kind,
                reference,
                public_key,
                chain,
                second: (kind == ProofKind::Order).then_some(second),
                trailing: Vec::new(),
            }
        },
    )
}

/// Sound bytes with some overwritten and the end perhaps cut off, or plain noise.
fn damaged() -> impl Strategy<Value = Vec<u8>> {
    let sound = prop_oneof![
        datagram().prop_map(|it| it.encode()),
        proof_file().prop_map(|it| it.encode()),
        bytes(200)
    ];
    let edits = vec((any::<usize>(), prop_oneof![any::<u8>(), Just(0), Just(0xff)]), 0..6);
    (sound, edits, 0..3000_usize).prop_map(|(mut bytes, edits, length)| {
        bytes.truncate(length);
        for (at, byte) in edits {
            if let Some(at) = at.checked_rem(bytes.len()) {
                bytes[at] = byte;
            }
        }
        bytes
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn parse_undoes_encode(datagram in datagram(), file in proof_file()) {
        prop_assert_eq!(wire::parse(&datagram.encode()).unwrap().to_buf(), datagram);
        prop_assert_eq!(proof::parse(&file.encode()).unwrap().to_buf(), file);
    }

    #[test]
    fn encode_undoes_parse(bytes in damaged()) {
        let again = wire::parse(&bytes).map(|it| it.to_buf().encode());
        if let Ok(again) = again.or(proof::parse(&bytes).map(|it| it.to_buf().encode())) {
            prop_assert_eq!(again, bytes);
        }
    }

    #[test]
    fn parsers_allocate_nothing(bytes in damaged()) {
        let allocated = allocation_counter::measure(|| {
            std::hint::black_box((wire::parse(&bytes).is_ok(), proof::parse(&bytes).is_ok(), (LOTI.marks.has_shape)(&bytes, None)));
        });
        prop_assert_eq!(allocated.count_total, 0);
    }

    #[test]
    fn any_input_gets_a_verdict_and_a_tree_within_its_bytes(bytes in damaged()) {
        let (keys, cache, is_file) = (Keys::default(), Cache::default(), bytes.starts_with(proof::MAGIC));
        let verifier = Verifier::new(&keys, &cache);
        let report = if is_file { verifier.proof(&bytes) } else { verifier.datagram(&bytes) };
        let parses = if is_file { proof::parse(&bytes).is_ok() } else { wire::parse(&bytes).is_ok() };
        prop_assert_eq!(report.verdict != Verdict::Malformed, parses);
        let checker = Inspector::new(&Settings::default()).checker;
        let packet = Packet { is_file, ..Packet::new(Carrier::Bare, bytes.clone()) };
        let inspected = checker.check_alone(Origin::default(), &LOTI, packet);
        let mut text = String::new();
        inspected.summarise(&Names::default(), &mut text);
        for item in inspected.tree(&Names::default()).items {
            prop_assert!(bytes.get(item.span.clone()).is_some(), "{item:?}");
            text += &item.line(&bytes);
        }
        prop_assert!(!text.contains(char::is_control));
        prop_assert!(report.findings.iter().flat_map(|found| found.span.clone()).all(|span| bytes.get(span).is_some()));
    }
}
