//! The cap on every table that traffic can grow.

/// One cap. When a cap is reached, `effect` is reported once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limit {
    /// What is counted.
    pub what: &'static str,
    /// How many there may be.
    pub most: usize,
    /// What happens past the cap.
    pub effect: &'static str,
    /// What may then go unnoticed.
    pub hides: Hides,
}

/// What may go unnoticed once a cap is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hides {
    /// No finding can be missed. The cap costs time or detail, or the dropped data is refused or counted
    /// as unchecked.
    Nothing,
    /// Warnings about the traffic.
    Warnings,
    /// Evidence against a record or a clock may be missed, so the input cannot pass.
    Faults,
}

/// The caps on the evidence.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    /// On records.
    pub records: Limit,
    /// The cap on the memory that the records take.
    pub bytes: Limit,
    /// On announcements.
    pub announcements: Limit,
    /// On the nodes whose addresses are followed.
    pub nodes: Limit,
    /// The cap on the accusations that are kept after their records are forgotten.
    pub accusations: Limit,
    /// The cap on the search for records that clear a node of a fork.
    pub steps: Limit,
    /// Whether each event's first chain is kept, to be saved as it came.
    pub keeps_chains: bool,
    /// Whether each clock event in a response is linked to its announcement, so that a tree can show the link.
    pub is_for_viewing: bool,
}

impl Room {
    /// For traffic that may never end.
    pub const STREAM: Self = Self {
        records: STREAM_RECORDS,
        bytes: STREAM_RECORD_BYTES,
        announcements: ANNOUNCEMENTS,
        nodes: NODES,
        accusations: ACCUSATIONS,
        steps: SEARCH_STEPS,
        keeps_chains: true,
        is_for_viewing: true,
    };
    /// To find every fork and every conflict in files.
    pub const FILES: Self = Self {
        records: RECORDS,
        bytes: RECORDS_BYTES,
        keeps_chains: false,
        is_for_viewing: false,
        ..Self::STREAM
    };
    /// To prove something, which also needs every skewed clock to be found.
    pub const QUESTIONS: Self =
        Self { announcements: ALL_ANNOUNCEMENTS, keeps_chains: true, ..Self::FILES };
}

impl Limit {
    /// Whether reaching this cap keeps the inputs from passing.
    pub fn bars_passing(&self, warnings_fail: bool) -> bool {
        self.hides >= if warnings_fail { Hides::Warnings } else { Hides::Faults }
    }
}

impl std::fmt::Display for Limit {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "reached the limit of {} {}: {}", self.most, self.what, self.effect)
    }
}

macro_rules! limits {
    ($($constant:ident $most:expr, $hides:ident $what:literal $effect:literal;)*) => {
        $(#[doc = concat!("The cap on ", $what, ".")] pub const $constant: Limit = Limit { what: $what, most: $most, effect: $effect, hides: Hides::$hides };)*
        /// Every cap, for the manual.
        pub const ALL: &[Limit] = &[$($constant),*];
    };
}

limits! {
    RECORD_BYTES 4 << 20, Nothing "bytes in one record of a capture" "the capture is refused as damaged";
    INTERFACES 65_536, Nothing "interfaces in one pcapng section" "the capture is refused as damaged";
    TUNNELS 8, Nothing "tunnels around one packet" "LOTI deeper down is an unread frame";
    PROOF_BYTES 1 << 20, Nothing "bytes in a proof file, or in a document to compare" "the file is refused";
    TEXT_BYTES 4 << 20, Nothing "bytes in one JSON object or hex line" "the input is refused";
    JSON_DEPTH 16, Nothing "levels of nesting in JSON" "the input is refused";
    REPEATED_BYTES 128 << 20, Nothing "bytes that `send` repeats" "sending stops";
    PROXY_BYTES 64 << 20, Nothing "bytes that wait in the proxy" "further datagrams that should wait are dropped";
    PROXY_RULES 256, Nothing "rules of the proxy" "any more are refused";
    INBOX 1024, Nothing "datagrams that wait for a script's expectations" "`expect-none` fails";
    FRAGMENTED 4096, Nothing "datagrams in reassembly" "the oldest is given up as incomplete";
    FRAGMENT_BYTES 8 << 20, Nothing "bytes in reassembly" "the oldest datagram is given up as incomplete";
    ENDPOINTS 65_536, Faults "endpoints" "damaged datagrams of further endpoints are not recognised";
    KEYS 32_768, Nothing "keys" "64-byte signatures of further nodes stay unchecked";
    PREPARED_KEYS 384, Nothing "keys with a precomputed table" "the signatures of further keys take several times as long to check, until a table falls idle";
    SIGNATURES 114_688, Nothing "remembered signatures" "older signatures are checked again when they recur";
    RECENT_DATAGRAMS 229_376, Nothing "datagrams of the last two minutes" "a datagram that was captured twice may count twice";
    NODES 14_336, Faults "nodes or sending addresses" "the rest are left out of comparisons and statistics";
    LINKS 28_672, Warnings "links" "the rest are left out of comparisons and statistics";
    ANNOUNCEMENTS 917_504, Warnings "announced hashes" "older clock events are not compared with their announcement";
    ADDRESSES 64, Faults "addresses with one node's id in one capture" "notifications from further addresses are not compared with the node's clock";
    ANNOUNCERS 256, Faults "addresses and captures that announce one clock event" "further announcements are not compared with the clock event";
    ALL_ANNOUNCEMENTS 28 << 20, Faults "announced hashes, with a question or where a warning fails the run" "older clock events are not compared with their announcement";
    RECORDS 4 << 20, Faults "records in files" "all are forgotten, so a fork or a conflict may go unnoticed";
    RECORDS_BYTES 2 << 30, Faults "bytes of records in files" "all are forgotten, so a fork or a conflict may go unnoticed";
    STREAM_RECORDS 114_688, Faults "records in a pipe, in Wireshark, or in `decode`, `trace` and `stats`" "all are forgotten, so a fork or a conflict may go unnoticed";
    STREAM_RECORD_BYTES 64 << 20, Faults "bytes of records in a pipe, in Wireshark, or in `decode`, `trace` and `stats`" "all are forgotten, so a fork or a conflict may go unnoticed";
    SEARCH_STEPS 64 << 20, Faults "steps in the search for what clears a node of a fork" "the nodes that are left are neither convicted nor cleared";
    ACCUSATIONS 16_384, Faults "forks, conflicts and skewed clocks among forgotten records" "no clock counts as free of a fork";
    EVENTS 57_344, Nothing "remembered events" "an older event counts as new";
    LISTED_BOUNDS 64 << 20, Nothing "pairs of an event and a clock that bounds it" "`events` refuses, unless fewer clocks are named";
    INCIDENTS 4096, Nothing "incidents" "the oldest closed incident is forgotten; if all are open, no more are opened";
    PASSAGES 229_376, Nothing "events and routes that passed a node" "an older event or route counts as never having passed";
    HOPS 1024, Warnings "hops in one query" "further hops are left out";
    DISCOVERY_BYTES 16 << 20, Warnings "bytes of open queries" "the oldest query ends early, as `unknown` unless it was answered";
    STREAMS 4096, Faults "TCP or USB streams" "half of the streams are closed, those that were silent longest";
    STREAM_BYTES 4 << 20, Faults "bytes waiting in TCP or USB streams" "half of the streams are closed, those that were silent longest";
    ANONYMISED_HOSTS 130_048, Nothing "hosts in a capture that is made anonymous" "the capture is refused, since 198.18.0.0/15 has no more addresses";
    NEIGHBORS 128, Nothing "neighbors of a node" "no more are added, since each makes every clock event larger";
    FLOODS 16_384, Nothing "floods that a node remembers" "older floods may be forwarded again";
    FORWARDS 57_344, Nothing "forwarded requests that a node remembers" "responses to older requests are dropped";
    LEARNED_ROUTES 14_336, Nothing "routes that a node has learned" "an older route is found again by a flood";
    RETRIES 1024, Nothing "floods whose response a node cannot pass on yet" "for further floods, the asker has to ask again";
    QUERIES 1024, Nothing "open queries of a node" "any more are refused";
    METRICS_CLIENTS 128, Nothing "connections to the metrics port" "the oldest is closed";
    CONTROL_CLIENTS 256, Nothing "connections to the control socket" "any more are refused";
    CONTROL_LINE 256 << 10, Nothing "bytes in a control request" "the request is refused";
    SNAPSHOT_BYTES 2 << 30, Nothing "bytes of a snapshot or a store that are read at once" "the file is refused. `prove` and a restore still read it, piece by piece";
    SNAPSHOT_RECORD_BYTES 64 << 20, Nothing "bytes in one record of a snapshot" "`prove` and a restore refuse the snapshot";
}
