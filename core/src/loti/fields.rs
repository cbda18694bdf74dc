//! LOTI's field table: the fields of records and proof files, then these.

pub use loti_proof::fields::*;

use crate::base::fields::FieldKind::*;
use crate::base::fields::FrameLink;

const TYPES: &[(u32, &str)] = &[(0, "Notification"), (1, "Request"), (2, "Response")];

loti_proof::fields! {
    loti_proof::fields::FIELDS;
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
    NEIGHBOR_LENGTH "loti.neighbor_hash_length" "Neighbor hash length" Prefix, "32, or 0 until the sender has heard from the receiver";
    TRAILING "loti.trailing" "Trailing bytes" Bytes, "Bytes after the end, which nodes ignore";
    UNPARSED "loti.unparsed" "Unparsed bytes" Bytes, "What is left from the field that could not be read";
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
    SENDER_NAME "loti.sender.name" "Sender's name" Text, "Your name for the sender, or else its id as the Info column shows it";
    ORIGINATOR_NAME "loti.originator.name" "Originator's name" Text, "The same for the originator";
    CREATOR_NAME "loti.event.creator.name" "Creator's name" Text, "The same for the event's creator";
    RECEIVER_NAME "loti.receiver.name" "Receiver's name" Text, "The same for the node that speaks from the destination, or else that address";
    END_NAME "loti.end.name" "Either end" Text, "Matches the sender's name and the receiver's";
    BOUNDS_LOWER_TIME "loti.bounds.lower_time" "After" Date, "The lower bound, to compare with a date";
    BOUNDS_UPPER_TIME "loti.bounds.upper_time" "Before" Date, "The upper bound, to compare with a date";
    OUTCOME "loti.discovery.outcome" "Outcome" Text, "How the discovery ended, as `trace` names it; tshark needs -2";
    CAUSE "loti.discovery.cause" "Cause" Text, "Why it went unanswered, as `trace` names it; tshark needs -2";
}
