//! From a frame, through its link layer, tags, IP and tunnels, to what it carries.

pub mod build;
mod descent;
mod ip;
pub(crate) mod link;
mod tunnel;
mod usb;

pub use descent::{assume_frame, guess_frame, tunnelled};
pub use ip::{Ip, IpPayload, Way};
pub use link::arp_request;
