//! Why a frame could not be read.

use std::net::IpAddr;

use loti_core::limits::Limit;
use pcap_file::DataLink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    LinkType(u32),
    /// Cut before it could be told whether this is LOTI.
    CutHeaders,
    DamagedHeaders,
    BadFragment,
    /// A TCP segment from before the point at which its stream was taken up.
    BeforeStream,
    /// Fragments without the first, which has the ports.
    Headless {
        src: IpAddr,
        dst: IpAddr,
        frames: u16,
    },
    /// Fragments that never completed, and that start like something other than LOTI.
    Foreign {
        frames: u16,
    },
    Limit(Limit),
}

impl Unread {
    pub fn frames(&self) -> u64 {
        match *self {
            Self::Headless { frames, .. } | Self::Foreign { frames } => frames.into(),
            Self::Limit(_) => 0,
            _ => 1,
        }
    }

    pub fn may_hide_loti(&self) -> bool {
        !matches!(self, Self::Foreign { .. } | Self::Limit(_))
    }

    /// The cause and the remedy.
    pub fn explain(&self) -> String {
        match self {
            Self::LinkType(number) => format!(
                "link type {number} ({}) is not supported. Capture on an Ethernet or loopback \
                 interface, or with `tcpdump -i any`; or open the file in Wireshark with the plugin",
                match DataLink::from(*number) {
                    DataLink::Unknown(_) => "unknown".into(),
                    known => format!("{known:?}"),
                },
            ),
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
            Self::Limit(limit) => limit.to_string(),
        }
    }
}
