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
    NEIGHBOR_HASH "loti.neighbor_hash" "Neighbor hash" Hash, "The receiver's clock event that the new clock event references; absent until the receiver has been heard";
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
    DISCOVERY "loti.discovery" "Discovery" Unsigned { bits: 32 }, "The number of the query. It is the same across all its hops, branches and resends";
    REQUEST_IN "loti.request_in" "Request in frame" Frame(FrameLink::Request), "The request that this response answers, on this hop";
    RESPONSE_IN "loti.response_in" "Response in frame" Frame(FrameLink::Response), "The response to this request, on this hop; tshark needs -2";
    RESPONSE_TIME "loti.response_time" "Response time" Duration, "Time since the latest request on this hop";
    ANNOUNCED_IN "loti.clock.announced_in" "Announced in frame" Frame(FrameLink::Plain), "The first notification that carried this clock event's hash";
    SENDER_NAME "loti.sender.name" "Sender's name" Text, "Your name for the sender, or else its id as the Info column shows it";
    ORIGINATOR_NAME "loti.originator.name" "Originator's name" Text, "Your name for the originator, or else its short id";
    CREATOR_NAME "loti.event.creator.name" "Creator's name" Text, "Your name for the event's creator, or else its short id";
    RECEIVER_NAME "loti.receiver.name" "Receiver's name" Text, "The name or short id of the node at the destination, or else that address";
    END_NAME "loti.end.name" "Either end" Text, "Matches the sender's name and the receiver's";
    BOUNDS_LOWER_TIME "loti.bounds.lower_time" "After" Date, "The lower bound, to compare with a date";
    BOUNDS_UPPER_TIME "loti.bounds.upper_time" "Before" Date, "The upper bound, to compare with a date";
    OUTCOME "loti.discovery.outcome" "Outcome" Text, "How the query ended, as `trace` names it; tshark needs -2";
    CAUSE "loti.discovery.cause" "Cause" Text, "Why the query went unanswered, as `trace` names it; tshark needs -2";
    HASH_STATUS "loti.hash.status" "Hash status" Text, "For each record: good, bad or unchecked";
    SIGNATURE_STATUS "loti.signature.status" "Signature status" Text, "For each record: good, bad, or unchecked if it is unsigned or its key is unknown";
    LINK_STATUS "loti.link.status" "Link status" Text, "Whether a record references the record before it: good, bad, or unchecked for the first";
    CALCULATED_HASH "loti.hash.calculated" "Calculated hash" Hash, "The hash of the record's fields, where that differs from the hash that the record claims";
    ALTERED_FROM "loti.altered_from" "Still sound in frame" Frame(FrameLink::Plain), "The first frame that held this record before it was altered";
    ALTERED_FIELD "loti.altered_field" "Changed since then" Text, "The fields in which this record differs from its copy in the frame `loti.altered_from`";
    RESEND_OF "loti.resend_of" "Resend of frame" Frame(FrameLink::Plain), "The first copy of this request or response, on this hop";
    PREVIOUS_HOP_IN "loti.previous_hop_in" "Previous hop in frame" Frame(FrameLink::Plain), "The request or response that this datagram passes on";
    NEXT_HOP_IN "loti.next_hop_in" "Next hop in frame" Frame(FrameLink::Plain), "The first datagram that passes this request or response on; tshark needs -2";
    BEGAN_IN "loti.discovery.began_in" "Discovery began in frame" Frame(FrameLink::Plain), "The first frame of the query";
    DISCOVERY_TIME "loti.discovery.time" "Time to the answer" Duration, "The asker's whole wait, with resends, as `trace` gives it. On the answer and, with -2, on every frame of the query";
    STOPPED_IN "loti.discovery.stopped_in" "Stopped in frame" Frame(FrameLink::Plain), "The last frame of a query that went unanswered; tshark needs -2";
    INCIDENT "loti.incident" "Incident" Text, "The cause, on the frame that reveals an incident. With -2, also where it began and on the queries that it lost";
    INCIDENT_BEGAN_IN "loti.incident.began_in" "Incident began in frame" Frame(FrameLink::Plain), "The frame nearest to the incident's earliest sign";
    TICK_INTERVAL "loti.tick_interval" "Time since this chain's last tick" Duration, "For a notification: the time since the last notification of its clock chain on this link";
    ECHOES "loti.echoes" "Gives back the hash of frame" Frame(FrameLink::Plain), "For a notification: the neighbor's notification whose hash it echoes";
    LOWER_TIME "loti.lower.time" "Time in the lower bound" Date, "The date of a clock event before the event";
    UPPER_TIME "loti.upper.time" "Time in the upper bound" Date, "The date of a clock event after the event";
}
