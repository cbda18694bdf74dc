//! Finds and judges all packets in a stream of traffic. Both front ends report what comes out of
//! here, and nothing else.
//!
//! ```
//! use loti_core::inspect::{Arrival, Carrier, Flow, Inspector, Observation, Origin, Packet, Settings};
//! use loti_core::verify::Verdict;
//! use loti_core::wire::parse_hex;
//!
//! let flow = Flow { src: "192.0.2.1:7000".parse()?, dst: "192.0.2.2:7000".parse()? };
//! let sound = parse_hex(&format!("00 {:032x} {:016x} 00000020 {:064x} 00000000", 7, 0, 1))?;
//! let cut = sound[..40].to_vec();
//!
//! let mut inspector = Inspector::new(&Settings::default());
//! let mut verdicts = Vec::new();
//! let mut observe = |observation| {
//!     if let Observation::Packet(packet) = observation {
//!         verdicts.push((packet.origin.frame, packet.verdict()));
//!     }
//! };
//! // The first has no known shape. The last is LOTI, since its sender has shown that by then.
//! for (frame, payload) in (1..).zip([b"noise".to_vec(), sound, cut]) {
//!     let origin = Origin { frame: Some(frame), ..Origin::default() };
//!     let datagram = Packet::new(Carrier::Udp(flow), payload);
//!     inspector.inspect(origin, Arrival::Datagram(datagram), &mut observe);
//! }
//! inspector.finish(&mut observe);
//! assert_eq!(verdicts, [(Some(2), Verdict::Valid), (Some(3), Verdict::Malformed)]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod checker;
mod claims;
mod foresight;
mod fragments;
mod hindsight;
mod incidents;
mod inspected;
mod inspector;
pub(crate) mod lines;
mod net;
mod note;
mod order;
mod protocols;
mod recogniser;
mod recorder;
mod speakers;
mod step;
mod streams;
mod tcp;

pub use crate::base::arrival::{Arrival, Fragment, FragmentKey, Frame, Opaque, Segment, TcpPlace};
pub use crate::base::flow::{Carrier, Flow, Hosts, IcmpError, UsbEndpoint};
pub use crate::base::ids::Names;
pub use crate::base::origin::{FrameId, Origin};
pub use crate::base::packet::{Loss, Packet, Shortfall};
pub use crate::base::protocol::{Aside, Marks, Protocol, Scope, Settings, Streaming, codes};
pub use crate::base::stream::{Cut, pieces};
pub use crate::base::unread::{Unread, Wrapper};
pub use crate::loti::PROTOCOL as LOTI;
pub use crate::loti::traffic::Conclusion;
pub use checker::Checker;
pub use foresight::Foresight;
pub use hindsight::Hindsight;
pub use incidents::IncidentPlaces;
pub use inspected::Inspected;
pub use inspector::Inspector;
pub use note::{Note, QueryNote, TickNote};
pub use protocols::{Dissection, PROTOCOLS};
pub use recogniser::{OtherTraffic, Recogniser};
pub use recorder::{Observation, Recorder};
pub use speakers::Speakers;
pub use step::{Recognised, Step};
