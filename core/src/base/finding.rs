//! The table of findings, and the verdicts that follow from them.

use std::fmt;
use std::ops::Range;

use loti_proof::{ParseError, Problem};

/// What a datagram's own bytes amount to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Verdict {
    /// A sound chain with every signature checked, or a well-formed notification or request.
    Valid,
    /// Nothing fails, but something could not be checked.
    Unverified,
    /// Well-formed, but the chain is unsound.
    Invalid,
    /// The packet does not parse.
    Malformed,
    /// The capture lacks some of the packet's bytes.
    Incomplete,
}

impl Verdict {
    /// Every verdict, in order.
    pub const ALL: [Self; 5] =
        [Self::Valid, Self::Unverified, Self::Invalid, Self::Malformed, Self::Incomplete];

    /// The name in JSON and on the command line.
    pub fn name(self) -> &'static str {
        ["valid", "unverified", "invalid", "malformed", "incomplete"][self as usize]
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

/// How much a finding matters. Honest traffic raises no error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Severity {
    /// Odd, or unchecked.
    Warning,
    /// Wrong.
    Error,
}

impl Severity {
    /// The name in JSON and on the command line.
    pub fn name(self) -> &'static str {
        ["warning", "error"][self as usize]
    }
}

/// Something wrong or odd.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// The kind of finding.
    pub code: Code,
    /// Names the record, the offset, and what was expected beside what was found.
    pub message: String,
    /// The bytes at fault, where there are any.
    pub span: Option<Range<usize>>,
    /// The name of the known mistake that explains the finding exactly, if there is such a mistake.
    pub hint: Option<&'static str>,
}

impl Finding {
    /// A finding about no particular bytes.
    pub fn new(code: Code, message: String) -> Self {
        Self { code, message, span: None, hint: None }
    }

    /// The finding that a capture lacks what follows the first `captured` bytes.
    pub(crate) fn incomplete(captured: usize, reason: String) -> Self {
        Self { span: Some(captured..captured), ..Self::new(Code::Incomplete, reason) }
    }

    /// The finding that a packet of `length` bytes does not parse.
    pub(crate) fn unparsed(error: ParseError, length: usize) -> Self {
        let (code, end) = match error.problem {
            Problem::Unknown { .. } => (Code::UnknownType, error.offset + 1),
            _ => (Code::Truncated, length),
        };
        Self::at(code, error.place, error.offset..end, error.problem)
    }

    /// A finding about the bytes of the field at `place`.
    pub(crate) fn at(
        code: Code,
        place: impl fmt::Display,
        span: Range<usize>,
        what: impl fmt::Display,
    ) -> Self {
        let message = format!("{place} at offset {}: {what}", span.start);
        Self { span: Some(span), ..Self::new(code, message) }
    }
}

/// The verdict and the findings that follow from one packet's own bytes.
#[derive(Clone, Debug)]
pub struct Judgement {
    /// At best, the worst verdict that any of the findings allows.
    pub verdict: Verdict,
    /// The findings, in the order in which they were found.
    pub findings: Vec<Finding>,
}

impl From<Vec<Finding>> for Judgement {
    fn from(findings: Vec<Finding>) -> Self {
        Self { verdict: worst_verdict(&findings), findings }
    }
}

pub(crate) fn worst_verdict(findings: &[Finding]) -> Verdict {
    findings.iter().map(|finding| finding.code.verdict()).fold(Verdict::Valid, Verdict::max)
}

struct Row {
    name: &'static str,
    severity: Severity,
    verdict: Verdict,
    meaning: &'static str,
    advice: &'static str,
}

macro_rules! findings {
    ($($list:ident { $($code:ident $name:literal $severity:ident $verdict:ident $meaning:literal $advice:literal;)* })*) => {
        /// The kind of a [`Finding`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Code { $($(#[doc = $meaning] $code,)*)* }

        impl Code {
            $(#[doc = concat!("The codes in the table's list `", stringify!($list), "`.")] pub const $list: &[Self] = &[$(Self::$code),*];)*
        }

        const TABLE: &[Row] = &[$($(Row {
            name: $name,
            severity: Severity::$severity,
            verdict: Verdict::$verdict,
            meaning: $meaning,
            advice: $advice,
        },)*)*];
    };
}

// Code, name, severity, the best verdict that a datagram can have with it, meaning, advice.
findings! {
    LOTI {
        Truncated "truncated" Error Malformed
            "A field or a count runs past the end"
            "Check the sender's encoder at the named field, or the link for lost bytes. Receivers drop such a datagram in silence.";
        UnknownType "unknown-type" Error Malformed
            "The type, or a proof's version or kind, is unknown"
            "Something else shares the port, or the sender speaks a newer protocol.";
        EmptyBound "empty-bound" Error Invalid
            "A chain has no lower or no upper bound"
            "The sender answered before its clock enclosed the event. Ask again after its next tick.";
        WrongEndpoint "wrong-endpoint" Error Invalid
            "A chain does not start and end on the reference node's clock"
            "The sender passed on a chain without adding its own clock events.";
        HashMismatch "hash-mismatch" Error Invalid
            "A record's hash does not recompute"
            "The record was altered after it was made. Find the first hop that shows the change: its sender is the suspect.";
        BrokenLink "broken-link" Error Invalid
            "A record does not reference the one before it"
            "A record was left out or swapped. Compare with the hop before.";
        InvertedInterval "inverted-interval" Error Invalid
            "The upper bound is earlier than the lower"
            "The reference node's clock ran backwards. Do not rely on that clock.";
        BadSignature "bad-signature" Error Invalid
            "A signature fails, or has an odd length"
            "The record is forged or damaged, so it is no evidence against its creator.";
        WrongSigner "wrong-signer" Error Invalid
            "A key does not belong to the node that it signs for"
            "Somebody signed in another's name, or a node runs with the wrong key file.";
        MissingSignature "missing-signature" Error Invalid
            "Some records are signed and some are not"
            "A signature was stripped, or signed and unsigned nodes share a network.";
        WrongOrder "wrong-order" Error Invalid
            "An order proof claims an order that its bounds do not give"
            "Believe the bounds, and ask for a new proof.";
        UnknownKey "unknown-key" Warning Unverified
            "A 64-byte signature whose key was never seen"
            "Give the creator's public key to the command, or in Wireshark's LOTI preferences.";
        AmbiguousContent "ambiguous-content" Warning Unverified
            "Bytes may have been moved between the content and the references, which keeps the hash"
            "Do not rely on where the content ends. Get the event from its creator.";
        AmbiguousKind "ambiguous-kind" Warning Unverified
            "An event may pose as a clock event, or a clock event as an event"
            "Do not rely on the bounds or the content. Ask the reference node itself for a proof.";
        BackwardClock "backward-clock" Warning Unverified
            "The reference node's timestamps run backwards along the chain"
            "An event poses as a clock event, or that clock stepped back. Do not rely on the bounds.";
        ShortSignature "short-signature" Warning Valid
            "A signature has 64 bytes, and so lacks its key"
            "The reference implementation refuses such a proof. The signer should put its key after the signature.";
        TrailingBytes "trailing-bytes" Warning Valid
            "Bytes follow the end"
            "Receivers ignore these bytes, and no check covers them. Check the sender's length.";
        HashLength "hash-length" Warning Valid
            "A hash is not 32 bytes long"
            "Such a hash matches no record. In a chain, it makes its record doubtful. Check the sender's encoder.";
        InvertedRange "inverted-range" Warning Valid
            "A request's range ends before it starts"
            "A flood finds no neighbor in such a range. Swap the two times.";
        OutOfRange "out-of-range" Warning Valid
            "A clock chain's number or a hop limit is 2^32 or more"
            "The reference implementation keeps only the low 32 bits, so nodes will disagree about the value.";
        BadPath "bad-path" Warning Valid
            "A request's path is empty, repeats a node, or does not run from the originator to the sender"
            "The response cannot find its way back. Check the sender's forwarding.";
        Incomplete "incomplete" Warning Incomplete
            "The capture lacks some of the datagram's bytes"
            "Capture again with `-s 0`, and with a filter that keeps fragments. The sender is not at fault.";
        ContentConflict "content-conflict" Error Valid
            "One hash is seen with two contents, or as both an event and a clock event, and recomputes for both"
            "One of the two readings is a forgery. The message says which, if the inputs show that. Otherwise neither reading proves anything: ask the creator.";
        Fork "fork" Error Valid
            "Two signed clock events of one chain have the same predecessor, and neither descends from the other"
            "The node is cheating, was started on an old copy of its store, or runs twice with one key. Nothing is proven on its clock.";
        ClockSkew "clock-skew" Warning Valid
            "A node's clock is over 2 s from the capture's"
            "Check time synchronisation on the node. If every node is named, check the capturing host.";
        Unanswered "unanswered" Warning Valid
            "A query got no answer"
            "`loti-tool trace` shows where the query stopped, and the likely cause.";
        AddressChange "address-change" Warning Valid
            "One sender id comes from a second address"
            "Neighbors hear a node at one address only. Look for NAT, a move, or an impostor.";
        OneWayLink "one-way-link" Warning Valid
            "A node does not hear a neighbor that it sends to"
            "The node's `--peer` has the wrong id or address for that neighbor, or NAT rewrites the source.";
        FalseClaim "false-claim" Error Invalid
            "An evidence file's records do not show what it claims"
            "A record was removed, or the claim was altered. Ask for the file again.";
        PossibleFork "possible-fork" Warning Valid
            "Two signed records follow one predecessor, and one of them may be an event that poses as a clock event"
            "Nothing is proven on that clock. Add the node's backup, or more of its proofs: further records settle it.";
        LimitReached "limit-reached" Warning Valid
            "The table of records was full here, and all earlier records were forgotten"
            "A fork or a conflict across this point goes unnoticed. Give `loti-tool verify` the capture as a file.";
    }
    INCIDENTS {
        NodeDown "node-down" Warning Valid
            "A node has stopped gossiping"
            "Start the node again, or mend its host's network.";
        NoRoute "no-route" Warning Valid
            "A node gossips well, but drops or misdirects the requests for some creator"
            "Check the node's `--route` for that creator.";
        FragmentsDropped "fragments-dropped" Warning Valid
            "Small responses pass a node, and fragmented ones do not"
            "Let IP fragments through the node's firewall, and check the MTU on its links.";
        IdentityChange "identity-change" Warning Valid
            "A new id speaks from a known address"
            "Give the node its old key, or give its neighbors the new id.";
        HistoryLost "history-lost" Warning Valid
            "A node has its key, but its old clock events are gone"
            "Start the node with its old store, or from a backup.";
        Tampering "tampering" Warning Valid
            "A node is the first to send a response that is unsound"
            "Take the node out of the routes, and examine its host.";
        LinkDown "link-down" Warning Valid
            "Two neighbors both send to each other, and neither hears the other"
            "Check the network between them, both firewalls, and the id in each node's `--peer`.";
        LossyLink "lossy-link" Warning Valid
            "A link loses over a tenth of its datagrams in some direction"
            "Look for congestion, a rate limit or a bad cable between the two hosts.";
        SlowLink "slow-link" Warning Valid
            "A link takes over a second there and back"
            "Look for a full queue or a long route between the two hosts, or raise `--expiry`.";
        QueriesFailing "queries-failing" Warning Valid
            "Over a tenth of the last 50 queries have failed for no known cause"
            "Capture on the next node too. `loti-tool trace` shows where each query stopped.";
    }
    COMPANIONS {
        Junk "junk" Warning Malformed
            "Bytes of a stream belong to no packet"
            "Console text before the protocol starts is normal. Later, look for line noise or lost bytes.";
        HeaderCrc "header-crc" Error Malformed
            "The header's CRC fails"
            "The receiver skips the packet in silence. Check the cable, the baud rate and flow control.";
        PayloadCrc "payload-crc" Error Invalid
            "The payload's CRC fails"
            "A camera answers with NAK CHECKSUM. Check the cable, the baud rate and flow control.";
        Sequence "sequence" Warning Valid
            "A packet does not carry the number that is due"
            "A packet was lost, by the link or by the capture, or the sender counts wrongly.";
        LostFragment "lost-fragment" Warning Valid
            "A fragmented message lacks a part"
            "The message is not joined, and `extract` marks it as partial. With acknowledgements on, the camera would send the part again.";
        BadChannel "bad-channel" Warning Valid
            "The channel is above 31, or a protocol or system command is not on channel 0"
            "A camera refuses the packet. Check the sender's encoder.";
        BadFlags "bad-flags" Warning Valid
            "A reserved flag is set, or the flags contradict each other or the opcode"
            "The two sides may take the packet differently. Check the sender's encoder.";
        UnknownOpcode "unknown-opcode" Warning Valid
            "Wire version 1.0.2 has no such opcode"
            "A camera answers with NAK INVALID, unless its firmware is newer.";
        PayloadSize "payload-size" Warning Valid
            "The payload has the wrong size for its command"
            "Depending on the command, a camera refuses the packet or reads past the payload. Check the sender's encoder.";
        AboveMaximum "above-maximum" Warning Valid
            "The payload is larger than the two sides agreed, or than any board takes"
            "A camera answers with NAK OVERFLOW. Send smaller pieces.";
        BadVersion "bad-version" Error Malformed
            "The version is not 1"
            "Something else shares the port. 128 means that the sender read the bit diagram backwards.";
        BadLength "bad-length" Error Malformed
            "The length is not the datagram's size, or is not 2 plus a multiple of 8"
            "Check that the sender counts the two bytes of the header. Whole records are still shown.";
        UnknownCommand "unknown-command" Warning Valid
            "A record's command is not 1"
            "The record's value is shown as bytes, and its size is taken to be 8.";
    }
    AUDIT {
        NotProven "not-proven" Error Valid
            "The inputs do not prove what was asked about"
            "The message gives the reason, such as another clock, other content, or a clock that has forked.";
        ClocksDisagree "clocks-disagree" Warning Valid
            "In `events`: two clocks put one event into times that do not overlap"
            "At least one of the two clocks is wrong. Rely on a clock only if you have a reason to trust it.";
    }
}

impl Code {
    fn row(self) -> &'static Row {
        &TABLE[self as usize]
    }

    /// The name in JSON and on the command line, such as `hash-mismatch`.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// How much the finding matters.
    pub fn severity(self) -> Severity {
        self.row().severity
    }

    /// The best verdict that a datagram can have with this finding.
    pub fn verdict(self) -> Verdict {
        self.row().verdict
    }

    /// Whether the finding may hide an error, so that the input cannot be said to pass.
    pub fn leaves_doubt(self) -> bool {
        matches!(self, Self::PossibleFork | Self::LimitReached)
    }

    /// What the finding means, in one line.
    pub fn meaning(self) -> &'static str {
        self.row().meaning
    }

    /// What the user should do about the finding.
    pub fn advice(self) -> &'static str {
        self.row().advice
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}
