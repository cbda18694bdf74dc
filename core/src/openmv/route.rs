//! The ways between a host and a camera.

use std::fmt;

use super::Party;
use crate::recognise::Flow;

/// One direction of a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Route {
    /// A dump with no addresses, of one direction or of both.
    Serial,
    Udp(Flow),
    Tcp(Flow),
    Usb(UsbEndpoint),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UsbEndpoint {
    pub bus: u16,
    pub device: u8,
    pub number: u8,
    pub sender: Party,
}

/// As Wireshark writes it.
impl fmt::Display for UsbEndpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.bus, self.device, self.number)
    }
}

impl Route {
    /// What both directions have in common.
    pub fn conversation(self) -> Self {
        match self {
            Self::Serial => self,
            Self::Udp(flow) => Self::Udp(flow.min(flow.reversed())),
            Self::Tcp(flow) => Self::Tcp(flow.min(flow.reversed())),
            Self::Usb(endpoint) => {
                Self::Usb(UsbEndpoint { number: 0, sender: Party::Host, ..endpoint })
            }
        }
    }

    pub fn reversed(self) -> Self {
        match self {
            Self::Serial => self,
            Self::Udp(flow) => Self::Udp(flow.reversed()),
            Self::Tcp(flow) => Self::Tcp(flow.reversed()),
            Self::Usb(endpoint) => {
                Self::Usb(UsbEndpoint { sender: endpoint.sender.other(), ..endpoint })
            }
        }
    }

    pub fn flow(self) -> Option<Flow> {
        match self {
            Self::Udp(flow) | Self::Tcp(flow) => Some(flow),
            _ => None,
        }
    }
}
