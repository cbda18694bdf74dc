//! The protocols, and a packet of any of them with all that is known about it.

use loti_core::analysis::Origin;
use loti_core::dissect::{Dissection, Loti};
use loti_core::fields::{self, PROTOCOLS};
use loti_core::openmv::OpenMv;
use loti_core::opennngp::OpenNngp;

use crate::sighting::Packet;

/// In the order of [`PROTOCOLS`].
#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "lower")]
pub enum Protocol {
    #[default]
    Loti,
    OpenMv,
    OpenNngp,
}

impl Protocol {
    pub fn table(self) -> &'static fields::Protocol {
        PROTOCOLS[self as usize]
    }

    /// For a capture that is written with no addresses given. OpenNNGP has none of its own.
    pub fn usual_port(self) -> u16 {
        match self {
            Self::Loti => 7000,
            Self::OpenMv => loti_core::openmv::PORT,
            Self::OpenNngp => 40100,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Decoded<'a> {
    Loti(Loti<'a>),
    OpenMv(OpenMv<'a>),
    OpenNngp(OpenNngp<'a>),
}

/// One selected packet or proof.
pub struct Examined<'a> {
    pub origin: Origin,
    pub packet: &'a Packet,
    pub decoded: Decoded<'a>,
}

impl<'a> Examined<'a> {
    pub fn dissection(&self) -> &dyn Dissection {
        match &self.decoded {
            Decoded::Loti(loti) => loti,
            Decoded::OpenMv(openmv) => openmv,
            Decoded::OpenNngp(opennngp) => opennngp,
        }
    }

    pub fn loti(&self) -> Option<&Loti<'a>> {
        match &self.decoded {
            Decoded::Loti(loti) => Some(loti),
            _ => None,
        }
    }
}
