//! Why a frame could not be read.

use super::flow::Hosts;

/// Why a frame could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unread {
    /// It is wrapped in something that the front end does not read, as this text explains.
    Wrapped(String),
    /// Cut before it could be told whether this is LOTI.
    CutHeaders,
    /// Its link, IP or UDP header makes no sense.
    DamagedHeaders,
    /// It is misaligned, or contradicts an earlier fragment.
    BadFragment,
    /// A TCP segment from before the point at which its stream was taken up.
    BeforeStream,
    /// Fragments without the first, which has the ports.
    Headless {
        /// Their two ends.
        hosts: Hosts,
        /// How many.
        frames: u16,
    },
    /// Fragments that never completed, and that start like something other than LOTI.
    Foreign {
        /// How many.
        frames: u16,
    },
}

impl Unread {
    /// For headers that could not be read, in a frame that was or was not cut short.
    pub fn headers(is_snapped: bool) -> Self {
        if is_snapped { Self::CutHeaders } else { Self::DamagedHeaders }
    }

    /// How many frames this is about.
    pub fn frames(&self) -> u64 {
        match *self {
            Self::Headless { frames, .. } | Self::Foreign { frames } => frames.into(),
            _ => 1,
        }
    }

    /// Whether the frames may hold something that should have been judged.
    pub fn leaves_doubt(&self) -> bool {
        !matches!(self, Self::Foreign { .. })
    }

    /// The cause and the remedy.
    pub fn explain(&self) -> String {
        match self {
            Self::Wrapped(explanation) => explanation.clone(),
            Self::CutHeaders => "the capture's snap length left too little to tell whether they \
                                 are LOTI. Capture again with `tcpdump -s 0`"
                .into(),
            Self::DamagedHeaders => "their link, IP or UDP headers are damaged".into(),
            Self::BadFragment => "they are IP fragments that are misaligned, or contradict earlier \
                                  ones. The earlier bytes were kept; the receiver may have done otherwise"
                .into(),
            Self::BeforeStream => "they are TCP segments that belong before the first one captured. \
                                   Start the capture before the connection opens".into(),
            Self::Headless { .. } => "they are IP fragments of datagrams whose first fragment is \
                                      missing: it was lost, or sent before the capture began"
                .into(),
            Self::Foreign { .. } => "they are IP fragments of other UDP traffic that never completed".into(),
        }
    }
}
