//! LOTI's field table.

use super::FieldKind::*;
use super::{FrameLink, Protocol, fields};
use crate::finding::Code;

pub const PROTOCOL: Protocol = Protocol {
    name: "loti",
    short_title: "LOTI",
    title: "LOTI Hash-Linked Clocks",
    fields: FIELDS,
    findings: Code::LOTI,
};

const TYPES: &[(u32, &str)] = &[(0, "Notification"), (1, "Request"), (2, "Response")];
const PROOF_KINDS: &[(u32, &str)] = &[(0, "Bounds"), (1, "Order"), (2, "Chain")];

fields! {
    TYPE "loti.type" "Type" Named { bits: 8, names: TYPES }, "0 notification, 1 request, 2 response";
    SENDER "loti.sender" "Sender" NodeId, "The node that sent this hop";
    CHAIN "loti.chain" "Chain" Unsigned { bits: 64 }, "The clock chain that ticked; 0 is the finest";
    LAST_HASH "loti.last_hash" "Last hash" Hash, "The sender's new clock event";
    NEIGHBOR_HASH "loti.neighbor_hash" "Neighbor hash" Hash, "The receiver's clock event that the new one references; absent until the sender has heard one";
    ORIGINATOR "loti.originator" "Originator" NodeId, "The node that asked for the proof";
    RANGE_LO "loti.range.lo" "Not before" Timestamp, "Start of the time in which the event is sought";
    RANGE_HI "loti.range.hi" "Not after" Timestamp, "End of the time in which the event is sought";
    HOP_LIMIT "loti.hop_limit" "Hop limit" Unsigned { bits: 64 }, "The longest path that a request may take; 0 is no limit";
    PATH "loti.path" "Path" Group, "The nodes that a request has passed, or a response has yet to pass";
    PATH_NODE "loti.path.node" "Node" NodeId, "One node of the path";
    EVENT "loti.event" "Event" Group, "The event that a response proves";
    EVENT_CREATOR "loti.event.creator" "Event creator" NodeId, "The node that published the event, in requests and responses";
    EVENT_HASH "loti.event.hash" "Event hash" Hash, "The event's hash, in requests and responses";
    EVENT_DATA "loti.event.data" "Content" Content, "What was published";
    EVENT_SALT "loti.event.salt" "Salt" Hex { bits: 64 }, "The event's random number";
    LOWER "loti.lower" "Lower bound" Group, "The clock events before the event, oldest first";
    UPPER "loti.upper" "Upper bound" Group, "The clock events after the event, oldest first";
    CLOCK "loti.clock" "Clock event" Group, "One tick of a node's clock";
    CLOCK_CREATOR "loti.clock.creator" "Creator" NodeId, "The node whose clock ticked";
    CLOCK_HASH "loti.clock.hash" "Hash" Hash, "The clock event's hash";
    CLOCK_CHAIN "loti.clock.chain" "Chain" Unsigned { bits: 64 }, "The clock event's chain";
    CLOCK_TIMESTAMP "loti.clock.timestamp" "Timestamp" Timestamp, "Nanoseconds since 1970 on the creator's clock";
    CLOCK_SALT "loti.clock.salt" "Salt" Hex { bits: 64 }, "The clock event's random number";
    REFERENCES "loti.refs" "References" Group, "The records that this one is hash-linked to";
    REF "loti.ref" "Reference" Group, "One link to an earlier record";
    REF_CREATOR "loti.ref.creator" "Creator" NodeId, "The creator of the referenced record";
    REF_HASH "loti.ref.hash" "Hash" Hash, "The hash of the referenced record";
    SIGNATURE "loti.signature" "Signature" Bytes, "Ed25519 signature of the record's hash";
    PUBKEY "loti.pubkey" "Public key" Bytes, "The signer's key, whose fingerprint is its node id";
    COUNT "loti.count" "Count" Prefix, "The number of elements in a list";
    HASH_LENGTH "loti.hash_length" "Hash length" Prefix, "Should be 32";
    NEIGHBOR_LENGTH "loti.neighbor_hash_length" "Neighbor hash length" Prefix, "32, or 0 until the sender has heard from the receiver";
    DATA_LENGTH "loti.event.data_length" "Content length" Prefix, "The size of the content";
    SIGNATURE_LENGTH "loti.signature_length" "Signature length" Prefix, "96 with a key, 64 without, 0 if unsigned";
    KEY_LENGTH "loti.pubkey_length" "Public key length" Prefix, "In a proof file: 32, or 0 if unsigned";
    TRAILING "loti.trailing" "Trailing bytes" Bytes, "Bytes after the end, which nodes ignore";
    UNPARSED "loti.unparsed" "Unparsed bytes" Bytes, "What is left from the field that could not be read";
    PROOF_MAGIC "loti.proof.magic" "Magic" Content, "In a proof file: LOTIPROF";
    PROOF_VERSION "loti.proof.version" "Version" Unsigned { bits: 64 }, "In a proof file: 1";
    PROOF_KIND "loti.proof.kind" "Kind" Named { bits: 8, names: PROOF_KINDS }, "In a proof file: the question that it answers";
    PROOF_REFERENCE "loti.proof.reference" "Reference node" NodeId, "In a proof file: the node on whose clock the bounds are";
    PROOF_CHAIN "loti.proof.chain" "Chain" Group, "In an order proof: one of the two chains";
    PROOF_ORDER "loti.proof.order" "Order" Signed, "In an order proof: -1 before, 0 undetermined, 1 after";
    NODE "loti.node" "Any node" NodeId, "Matches a node id anywhere in the datagram";
    HASH "loti.hash" "Any hash" Hash, "Matches a hash anywhere in the datagram";
    CLOCK_TIME "loti.clock.time" "Time" Date, "A clock event's timestamp, to compare with a date";
    TIMELINE "loti.timeline" "Chain in time order" Group, "Each record with the outcome of its checks";
    STEP "loti.timeline.record" "Record" Text, "One record with the outcome of its checks";
    BOUNDS "loti.bounds" "Bounds" Group, "When the event happened; absent if the chain is unsound";
    BOUNDS_CLOCK "loti.bounds.clock" "On the clock of" NodeId, "The node whose clock the bounds are on";
    BOUNDS_LOWER "loti.bounds.lower" "After" Timestamp, "The lower bound, in nanoseconds since 1970";
    BOUNDS_UPPER "loti.bounds.upper" "Before" Timestamp, "The upper bound, in nanoseconds since 1970";
    BOUNDS_WIDTH "loti.bounds.width" "Width" Unsigned { bits: 64 }, "Nanoseconds between the bounds";
    VERDICT "loti.verdict" "Verdict" Text, "valid, unverified, invalid, malformed or incomplete";
    QUOTED "loti.quoted" "Quoted LOTI datagram" Text, "The copy inside an ICMP error, which is not a new datagram";
    DISCOVERY "loti.discovery" "Discovery" Unsigned { bits: 32 }, "Numbers one query, across all its hops, branches and resends";
    REQUEST_IN "loti.request_in" "Request in frame" Frame(FrameLink::Request), "The request that this response answers, on this hop";
    RESPONSE_IN "loti.response_in" "Response in frame" Frame(FrameLink::Response), "The response to this request, on this hop; tshark needs -2";
    RESPONSE_TIME "loti.response_time" "Response time" Duration, "Time since the request on this hop";
    ANNOUNCED_IN "loti.clock.announced_in" "Announced in frame" Frame(FrameLink::Plain), "The first notification that carried this clock event's hash";
}
