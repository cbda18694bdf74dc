//! Where results go, and the writers of packets and proofs.

mod capture;
mod evidence;
mod exchange;
mod extracted;
mod packets;
mod precious;
mod proofs;
mod resume;
mod target;

pub use capture::{CaptureWriter, LEAST_MTU, check_fits};
pub use evidence::proof_file;
pub use exchange::Exchange;
pub use extracted::save;
pub use packets::{Addressing, Format, PacketWriter};
pub use precious::{Force, Precious, ensure_replaceable};
pub use proofs::Proofs;
pub use target::{Target, Writer};
