//! The fields of records and proof files.

use crate::field::FieldKind::*;

const PROOF_KINDS: &[(u32, &str)] = &[(0, "Bounds"), (1, "Order"), (2, "Chain")];

crate::fields! {
    &[];
    EVENT "loti.event" "Event" Group, "The event that a response proves";
    EVENT_CREATOR "loti.event.creator" "Event creator" NodeId, "The node that published the event, in requests and responses";
    EVENT_HASH "loti.event.hash" "Event hash" Hash, "The event's hash, in requests and responses";
    EVENT_DATA "loti.event.data" "Content" Content, "What was published";
    EVENT_SALT "loti.event.salt" "Salt" Hex { bits: 64 }, "The event's random number";
    LOWER "loti.lower" "Lower bound" Group, "The clock events before the event, oldest first";
    UPPER "loti.upper" "Upper bound" Group, "The clock events after the event, oldest first";
    CLOCK "loti.clock" "Clock event" Group, "A signed timestamp of a node's clock";
    CLOCK_CREATOR "loti.clock.creator" "Creator" NodeId, "The node whose clock ticked";
    CLOCK_HASH "loti.clock.hash" "Hash" Hash, "The clock event's hash";
    CLOCK_CHAIN "loti.clock.chain" "Chain" Unsigned { bits: 64 }, "The clock event's chain";
    CLOCK_TIMESTAMP "loti.clock.timestamp" "Timestamp" Timestamp, "Nanoseconds since 1970 on the creator's clock";
    CLOCK_SALT "loti.clock.salt" "Salt" Hex { bits: 64 }, "The clock event's random number";
    REFERENCES "loti.refs" "References" Group, "The earlier records whose hashes this record holds";
    REF "loti.ref" "Reference" Group, "One link to an earlier record";
    REF_CREATOR "loti.ref.creator" "Creator" NodeId, "The creator of the referenced record";
    REF_HASH "loti.ref.hash" "Hash" Hash, "The hash of the referenced record";
    SIGNATURE "loti.signature" "Signature" Bytes, "Ed25519 signature of the record's hash";
    PUBKEY "loti.pubkey" "Public key" Bytes, "The signer's key, whose fingerprint is its node id";
    COUNT "loti.count" "Count" Prefix, "The number of elements in a list";
    HASH_LENGTH "loti.hash_length" "Hash length" Prefix, "Should be 32";
    DATA_LENGTH "loti.event.data_length" "Content length" Prefix, "The size of the content";
    SIGNATURE_LENGTH "loti.signature_length" "Signature length" Prefix, "96 with a key, 64 without, 0 if unsigned";
    KEY_LENGTH "loti.pubkey_length" "Public key length" Prefix, "In a proof file: 32, or 0 if unsigned";
    PROOF_MAGIC "loti.proof.magic" "Magic" Content, "In a proof file: LOTIPROF";
    PROOF_VERSION "loti.proof.version" "Version" Unsigned { bits: 64 }, "In a proof file: 1";
    PROOF_KIND "loti.proof.kind" "Kind" Named { bits: 8, names: PROOF_KINDS }, "In a proof file: the question that it answers";
    PROOF_REFERENCE "loti.proof.reference" "Reference node" NodeId, "In a proof file: the node on whose clock the bounds are";
    PROOF_CHAIN "loti.proof.chain" "Chain" Group, "In an order proof: one of the two chains";
    PROOF_ORDER "loti.proof.order" "Order" Signed, "In an order proof: -1 before, 0 undetermined, 1 after";
}
