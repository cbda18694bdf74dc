//! Why a frame could not be read.

use std::fmt;

use super::flow::Hosts;
use super::limits;

/// Something that may hold an IP packet, and that is not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Wrapper {
    /// A link type, as pcap numbers it.
    LinkType(u32),
    /// A protocol over Ethernet.
    EtherType(u16),
    /// A protocol over IP.
    IpProtocol(u8),
    /// A datagram to or from this port.
    UdpPort(u16),
    /// A connection to or from this port.
    TcpPort(u16),
    /// 802.11, in a capture that calls it Ethernet.
    WifiAsEthernet,
    /// More tunnels than the limit.
    TooDeep,
    /// Any other.
    Named(&'static str),
}

impl Wrapper {
    /// The wrapper of a datagram between these ports. It is named after the well-known port, or else the lower port.
    pub(crate) fn of_udp(ports: [u16; 2]) -> Self {
        let named = ports.map(Self::UdpPort).into_iter().find(|port| port.name().is_some());
        named.unwrap_or(Self::UdpPort(ports[0].min(ports[1])))
    }

    fn name(self) -> Option<&'static str> {
        Some(match self {
            Self::EtherType(0x88e7) => "PBB",
            Self::EtherType(0x894f) => "NSH",
            Self::IpProtocol(1 | 58) => "ICMP",
            Self::IpProtocol(50) => "ESP",
            Self::IpProtocol(97) => "EtherIP",
            Self::IpProtocol(115) | Self::UdpPort(1701) => "L2TP",
            Self::IpProtocol(137) | Self::UdpPort(6635) => "MPLS",
            Self::UdpPort(2152) => "GTP-U",
            Self::UdpPort(3544) => "Teredo",
            Self::UdpPort(4754) => "GRE",
            Self::UdpPort(4790) => "VXLAN-GPE",
            Self::UdpPort(5247) => "CAPWAP",
            Self::UdpPort(6343) => "sFlow",
            _ => return None,
        })
    }
}

impl fmt::Display for Wrapper {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LinkType(number) => write!(f, "link type {number}"),
            Self::EtherType(number) => write!(f, "EtherType {number:#06x}"),
            Self::IpProtocol(number) => write!(f, "IP protocol {number}"),
            Self::UdpPort(port) => write!(f, "UDP port {port}"),
            Self::TcpPort(port) => write!(f, "TCP port {port}"),
            Self::WifiAsEthernet => f.write_str("802.11"),
            Self::TooDeep => write!(f, "a nest of more than {} tunnels", limits::TUNNELS.most),
            Self::Named(name) => f.write_str(name),
        }?;
        self.name().map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

/// Why a frame could not be read.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unread {
    /// A wrapper that is not read holds bytes that look like a packet of one of our protocols.
    Wrapped {
        /// The wrapper that is not read.
        wrapper: Wrapper,
        /// How many.
        frames: u16,
    },
    /// The frame's link type is not read, and nothing in the frame looks like ordinary traffic.
    UnknownLink(u32),
    /// Cut before it could be told whether this is LOTI.
    CutHeaders,
    /// The frame's link, IP or UDP header makes no sense.
    DamagedHeaders,
    /// The IP fragment is misaligned, or contradicts an earlier fragment.
    BadFragment,
    /// A TCP segment that belongs before the first captured segment of its stream.
    BeforeStream,
    /// Fragments without the first, which has the ports.
    Headless {
        /// The source and the destination of the fragments.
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
            Self::Wrapped { frames, .. }
            | Self::Headless { frames, .. }
            | Self::Foreign { frames } => frames.into(),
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
            Self::Wrapped { wrapper: Wrapper::WifiAsEthernet, .. } => "they are 802.11 frames that the capture calls Ethernet, as pktmon \
                                      does. `editcap -T ieee-802-11 FILE OUT.pcapng` corrects that"
                .into(),
            Self::Wrapped { wrapper, .. } => format!(
                "they hold what looks like LOTI inside {wrapper}, which is not read. Capture on \
                 a node's own interface, or open the file in Wireshark with the plugin"
            ),
            Self::UnknownLink(number) => format!(
                "link type {number} is not supported. Capture on an Ethernet or loopback \
                 interface, or with `tcpdump -i any`; or open the file in Wireshark with the plugin"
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
            Self::Foreign { .. } => "they are IP fragments of other traffic that never completed".into(),
        }
    }
}
