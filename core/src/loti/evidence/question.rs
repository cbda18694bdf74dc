//! What is asked, and the reasons for which the answer can be no.

use std::fmt;

use loti_proof::{Claim, Dated, Proven, Sound, Wanted};

use crate::base::finding::{Code, Finding};
use crate::loti::wire::{Digest, NodeId};

/// Whether something is proven and, if not, why.
pub type Outcome = Result<Proven, Refusal>;

/// What an [`Outcome`] proves, or would prove with a named clock or with signatures.
pub trait Claims {
    /// The file, and its claim.
    fn claimed(&self) -> Option<(&Sound, &Claim)>;

    /// Each event that the claim dates, with its bounds.
    fn dates(&self) -> &[Dated] {
        if let Some((_, Claim::Dates(dates))) = self.claimed() { dates } else { &[] }
    }
}

impl Claims for Outcome {
    fn claimed(&self) -> Option<(&Sound, &Claim)> {
        match self {
            Ok(proven) => Some((proven.sound(), proven.claim())),
            Err(refusal) => refusal.nearest.as_deref().map(|(sound, claim)| (sound, claim)),
        }
    }
}

/// What must be proven. A part that is left out asks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Question {
    /// The clocks that you trust. A proof on any one of them is enough. With no clock, no time is proven.
    pub clocks: Vec<NodeId>,
    /// How many of the trusted clocks must agree. Other clocks may then dissent. With 0, one clock is
    /// enough and no clock may dissent.
    pub required: usize,
    /// The event must have this hash.
    pub event: Option<Digest>,
    /// The event must hold this content.
    pub content: Option<Wanted>,
    /// Also search among unsigned records. A result from unsigned records is never proven.
    pub allow_unsigned: bool,
    /// No message may show content.
    pub redacts: bool,
}

impl Question {
    /// Whether the question asks for anything.
    pub fn is_asked(&self) -> bool {
        !self.clocks.is_empty() || self.names_an_event()
    }

    pub(super) fn names_an_event(&self) -> bool {
        self.event.is_some() || self.content.is_some()
    }

    /// Whether the refusal says only what the asker has accepted: that nothing is signed.
    pub fn accepts(&self, refusal: &Refusal) -> bool {
        self.allow_unsigned && refusal.reason == Reason::Unsigned
    }

    /// The outcome's refusal, unless the asker [accepts](Self::accepts) that refusal.
    pub fn failure<'a>(&self, outcome: &'a Outcome) -> Option<&'a Refusal> {
        outcome.as_ref().err().filter(|refusal| !self.accepts(refusal))
    }
}

macro_rules! reasons {
    ($($reason:ident $name:literal $meaning:literal;)*) => {
        /// Why something is not proven. If several reasons apply, the first in this list is given.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Reason { $(#[doc = $meaning] $reason,)* }

        impl Reason {
            /// Every reason, in order.
            pub const ALL: &[Self] = &[$(Self::$reason),*];

            /// The name in JSON.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            /// What the reason means, in one line.
            pub fn meaning(self) -> &'static str {
                [$($meaning),*][self as usize]
            }
        }
    };
}

reasons! {
    Limit "limit" "A table was full, so a record that speaks against the proof may have been forgotten";
    Fork "fork" "The clock has forked";
    PossibleFork "possible-fork" "The clock has forked, or else its node has signed an event that poses as a clock event";
    ContentConflict "content-conflict" "A record's hash has a second reading, and this reading is not shown to be the true one";
    Posing "posing" "One of the proof's clock events looks like a posing event: its node references it in the place where published events are referenced";
    BackwardClock "backward-clock" "The references of the upper bound lead back to a clock event of the same node with a later time";
    ClocksDisagree "clocks-disagree" "Two named clocks put the event into times that are over 2 s apart";
    ClockSkew "clock-skew" "A capture shows that the clock was over 2 s off at the time";
    TooFewClocks "too-few-clocks" "Fewer of the named clocks agree than were required";
    Unread "unread" "A part of an input could not be read";
    NoClock "no-clock" "Every check holds, but no clock was named";
    Unsigned "unsigned" "Nothing is signed";
    OtherClock "other-clock" "The event's proof is on no clock that was named";
    NoPath "no-path" "The inputs lack the records that link the event to the clock, or to the other event";
    Doubtful "doubtful" "The proof has a trace of forgery, or a key is missing";
    Unsound "unsound" "A hash, a link or a signature fails, or the file does not parse";
    OtherContent "other-content" "No event holds the content";
    NoEvent "no-event" "The inputs do not hold the event";
    NoFork "no-fork" "The inputs show no fork of that node";
}

/// The heading of what is proven, for a reader who is no engineer.
pub const PROVEN: &str = "Proven, on a clock that was named as trusted";
/// The heading of a result that lacks only a named clock.
pub const ONLY_IF_TRUSTED: &str = "Proven only if this clock can be trusted";

impl Reason {
    /// One sentence for a reader who is no engineer.
    pub fn in_plain_words(self) -> &'static str {
        match self {
            Self::Limit => "The evidence was too large to be checked in full.",
            Self::Fork => "The clock has told two different stories.",
            Self::PossibleFork => "The clock may have told two different stories.",
            Self::ContentConflict | Self::Posing | Self::Doubtful => {
                "This proof shows signs of forgery."
            }
            Self::BackwardClock => "The clock has run backwards.",
            Self::ClocksDisagree => "The trusted clocks contradict each other.",
            Self::ClockSkew => "The clock was seen to be wrong at the time.",
            Self::TooFewClocks => "Too few of the trusted clocks confirm the date.",
            Self::Unread => "A part of the evidence could not be read.",
            Self::NoClock => "No clock was named as trusted.",
            Self::Unsigned => "Nothing is signed, so anyone could have made this proof.",
            Self::OtherClock => "The proof is not on a clock that was named as trusted.",
            Self::NoPath => "Nothing links the record to a trusted clock.",
            Self::Unsound => "This proof is damaged or forged.",
            Self::OtherContent => "The proof is for another document, or the document has changed.",
            Self::NoEvent => "These files hold no such proof.",
            Self::NoFork => "The clock has not told two stories.",
        }
    }

    /// Whether no fault was found, and something merely went unchecked.
    pub fn leaves_doubt(self) -> bool {
        matches!(self, Self::Limit | Self::Unread | Self::NoClock)
    }
}

/// Why the inputs do not prove what was asked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Refusal {
    /// The kind of reason.
    pub reason: Reason,
    /// The reason in full, with the inputs that show the problem.
    pub message: String,
    /// The nodes whose backups are likely to hold what is missing.
    pub holders: Vec<NodeId>,
    /// The file that lacks only a named clock or signatures, and what it claims.
    pub nearest: Option<Box<(Sound, Claim)>>,
}

impl Refusal {
    pub(super) fn new(reason: Reason, message: impl fmt::Display) -> Self {
        Self { reason, message: message.to_string(), holders: Vec::new(), nearest: None }
    }

    /// The refusal as an error finding. `None` if something merely went unchecked.
    pub fn finding(&self) -> Option<Finding> {
        (!self.reason.leaves_doubt()).then(|| Finding::new(Code::NotProven, self.message.clone()))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}
