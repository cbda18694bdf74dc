//! Seeded property tests of OpenMV and OpenNNGP.

use loti_core::inspect::pieces;
use loti_core::openmv::{self, Crcs, Flags, Header, Opcode};
use loti_core::opennngp::{self, Measurement};
use loti_core::verify::{Code, Verdict};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn packet() -> impl Strategy<Value = (Header, Vec<u8>)> {
    let header = any::<[u8; 4]>().prop_map(|[seq, channel, flags, opcode]| Header {
        seq,
        channel,
        flags: Flags(flags),
        opcode: Opcode(opcode),
    });
    // Payloads are not escaped, so the sync word may be in them.
    (header, vec(prop_oneof![any::<u8>(), Just(0xaa), Just(0xd5)], 0..40))
}

fn encoded() -> impl Strategy<Value = Vec<u8>> {
    packet()
        .prop_map(|(header, payload)| openmv::encode(header, &payload, Crcs::default()).unwrap())
}

fn record() -> impl Strategy<Value = Measurement> {
    any::<(u8, u8, u16, [u8; 4])>().prop_map(|(command, option, id, data)| Measurement {
        command,
        option,
        id,
        data,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn openmv_parse_undoes_encode((header, payload) in packet()) {
        let bytes = openmv::encode(header, &payload, Crcs::default()).unwrap();
        let packet = openmv::parse(&bytes).unwrap();
        prop_assert_eq!((packet.header, packet.payload), (header, &payload[..]));
        prop_assert_eq!(openmv::check(&bytes).verdict, Verdict::Valid);
    }

    #[test]
    fn no_flipped_bit_of_an_openmv_packet_passes(mut bytes in encoded(), bit in any::<usize>()) {
        let at = bit / 8 % bytes.len();
        bytes[at] ^= 1 << (bit % 8);
        let due = match at {
            0..2 => Code::Junk,
            2..10 => Code::HeaderCrc,
            _ => Code::PayloadCrc,
        };
        prop_assert_eq!(openmv::check(&bytes).findings[0].code, due);
    }

    #[test]
    fn every_packet_is_found_between_junk_however_the_stream_arrives(
        parts in vec((vec(prop_oneof![1..=255_u8, Just(0xaa)], 0..20), encoded()), 1..6),
        chunk in 1..60_usize,
    ) {
        let bytes: Vec<_> = parts.iter().flat_map(|(junk, packet)| [&junk[..], packet].concat()).collect();
        let mut buffer = Vec::new();
        let mut pieces: Vec<Vec<u8>> = Vec::new();
        for chunk in bytes.chunks(chunk) {
            buffer.extend(chunk);
            while let Some(size) = openmv::PROTOCOL.cut.unwrap()(&buffer, false) {
                pieces.push(buffer.drain(..size).collect());
            }
        }
        prop_assert_eq!(pieces.concat(), bytes);
        let sound = pieces.iter().filter(|piece| openmv::check(piece).verdict == Verdict::Valid);
        prop_assert!(sound.eq(parts.iter().map(|(_, packet)| packet)));
    }

    #[test]
    fn opennngp_parse_undoes_encode_and_a_cut_keeps_the_whole_records(records in vec(record(), 0..=31), cut in any::<usize>()) {
        let bytes = opennngp::encode(1, None, &records).unwrap();
        prop_assert!(opennngp::parse(&bytes).unwrap().records().eq(records.iter().copied()));
        prop_assert_eq!(opennngp::check(&bytes).verdict, Verdict::Valid);
        let start = &bytes[..cut % bytes.len()];
        let kept = opennngp::parse(start).into_iter().flat_map(|message| message.records());
        prop_assert!(kept.eq(records.iter().copied().take(start.len().saturating_sub(2) / 8)));
        prop_assert_eq!(opennngp::check(start).findings[0].code, Code::BadLength);
    }

    #[test]
    fn parsers_allocate_nothing(bytes in prop_oneof![encoded(), vec(0..4_u8, 0..300)]) {
        let allocated = allocation_counter::measure(|| {
            for span in pieces(openmv::PROTOCOL.cut.unwrap(), &bytes, true) {
                std::hint::black_box(&openmv::parse(&bytes[span]));
            }
            std::hint::black_box(&opennngp::parse(&bytes));
        });
        prop_assert_eq!(allocated.count_total, 0);
    }
}
