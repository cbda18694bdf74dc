//! The cap on every table that traffic can grow.

/// One cap. Reaching it is reported once, with `effect`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    pub what: &'static str,
    pub most: usize,
    pub effect: &'static str,
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "reached the limit of {} {}: {}", self.most, self.what, self.effect)
    }
}

macro_rules! limits {
    ($($constant:ident $most:expr, $what:literal $effect:literal;)*) => {
        $(pub const $constant: Limit = Limit { what: $what, most: $most, effect: $effect };)*
        /// Every cap, for the manual.
        pub const ALL: &[Limit] = &[$($constant),*];
    };
}

limits! {
    RECORD_BYTES 4 << 20, "bytes in one record of a capture" "the capture is refused as damaged";
    INTERFACES 65_536, "interfaces in one pcapng section" "the capture is refused as damaged";
    TUNNELS 8, "tunnels around one packet" "LOTI deeper down is an unread frame";
    PROOF_BYTES 1 << 20, "bytes in a proof file, or in `--content`" "the file is refused";
    TEXT_BYTES 4 << 20, "bytes in one JSON object or hex line" "the input is refused";
    JSON_DEPTH 16, "levels of nesting in JSON" "the input is refused";
    REPEATED_BYTES 128 << 20, "bytes that `send --count` repeats" "sending stops";
    FRAGMENTED 4096, "datagrams in reassembly" "the oldest is given up as incomplete";
    FRAGMENT_BYTES 8 << 20, "bytes in reassembly" "the oldest datagram is given up as incomplete";
    ENDPOINTS 65_536, "endpoints" "damaged datagrams of further endpoints are not recognised";
    KEYS 32_768, "keys" "64-byte signatures of further nodes stay unchecked";
    PREPARED_KEYS 384, "keys with a table" "the signatures of further ones take several times as long, until one falls idle";
    SIGNATURES 114_688, "remembered signatures" "older ones are checked again when they recur";
    RECENT_DATAGRAMS 229_376, "datagrams of the last two minutes" "one that was captured twice may count twice";
    NODES 14_336, "nodes or sending addresses" "further ones are left out of comparisons and statistics";
    LINKS 28_672, "links" "further ones are left out of comparisons and statistics";
    ANNOUNCEMENTS 917_504, "announced hashes" "older clock events are not compared with their announcement";
    CLOCK_EVENTS 114_688, "remembered records" "a fork from an older one goes unnoticed";
    ANCESTORS 2048, "references followed back from one record" "what lies further back is not compared with it";
    ACCUSATIONS 16_384, "forks and skewed clocks" "no clock counts as free of a fork";
    CLAIMS 57_344, "sound chains that answer `verify`'s question" "the worst are dropped, and not counted";
    EVENTS 57_344, "remembered events" "an older one counts as new";
    GRAPH_RECORDS 4 << 20, "records in the evidence graph" "`events` and `prove` refuse, and `verify` joins no further ones";
    GRAPH_BYTES 2 << 30, "bytes of records in the evidence graph" "`events` and `prove` refuse, and `verify` joins no further ones";
    GRAPH_BOUNDS 64 << 20, "pairs of an event and a clock that bounds it" "`events` refuses; `--reference` narrows them";
    PROOF_RECORDS 28_672, "records of proof files" "further ones are not looked for in captures";
    INCIDENTS 4096, "incidents" "the oldest that has closed is forgotten; if none has, no more are opened";
    PASSAGES 229_376, "events and routes that passed a node" "an older one counts as never having passed";
    HOPS 1024, "hops in one discovery" "further ones are left out";
    DISCOVERY_BYTES 16 << 20, "bytes of open discoveries" "the oldest ends early, as unknown unless it was answered";
    STREAMS 4096, "TCP or USB streams" "the half that was silent longest is closed";
    STREAM_BYTES 4 << 20, "bytes waiting in TCP or USB streams" "the half that was silent longest is closed";
    NEIGHBORS 128, "neighbors of a node" "no more are added, since each makes every clock event larger";
    FLOODS 16_384, "floods that a node remembers" "older ones may be forwarded again";
    FORWARDS 57_344, "forwarded requests that a node remembers" "responses to older ones are dropped";
    QUERIES 1024, "open discoveries of a node" "further ones are refused";
    CONTROL_CLIENTS 256, "connections to the control socket" "further ones are refused";
    CONTROL_LINE 256 << 10, "bytes in a control request" "the request is refused";
    SNAPSHOT_BYTES 2 << 30, "bytes in a snapshot or a store" "it is neither read nor restored";
}
