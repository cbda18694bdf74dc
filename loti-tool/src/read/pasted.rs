//! What pasted bytes are: a packet, or a whole frame around a packet.

use loti_core::inspect::{Arrival, PROTOCOLS, Protocol};
use loti_core::layers::{assume_frame, guess_frame, tunnelled};

use super::input::{Raw, ReadOptions};
use super::paste::Pasted;

/// If a frame `is_alone`, its datagram was meant, whatever that looks like.
pub fn arrival_of(
    Pasted { bytes, is_frame }: Pasted,
    options: &ReadOptions,
    is_alone: bool,
) -> Arrival {
    let protocol = options.protocol;
    let has_shape =
        |protocol: &Protocol, bytes: &[u8]| (protocol.marks.has_shape)(bytes, Some(bytes.len()));
    let may_be_frame =
        options.raw == Raw::IfSound && !(protocol.marks.is_sought && has_shape(protocol, &bytes));
    let assumed = || is_frame.then(|| assume_frame(&bytes));
    let Some(frame) = may_be_frame.then(|| guess_frame(&bytes).or_else(assumed)).flatten() else {
        // Wireshark shows joined fragments from the UDP header on.
        let udp = bytes.split_first_chunk::<8>().filter(|([.., high, low, _, _], payload)| {
            may_be_frame
                && usize::from(u16::from_be_bytes([*high, *low])) == bytes.len()
                && has_shape(protocol, payload)
        });
        let payload = udp.map(|(_, payload)| payload.to_vec());
        return Arrival::Packet(protocol, protocol.given(payload.unwrap_or(bytes)));
    };
    let mut arrival = frame.arrival();
    while let Arrival::Datagram(packet) = &arrival
        && let Some(inner) = tunnelled(packet).filter(|_| !has_shape(protocol, &packet.payload))
    {
        arrival = inner;
    }
    match arrival {
        Arrival::Datagram(packet)
            if is_alone
                && !PROTOCOLS
                    .iter()
                    .any(|it| it.marks.is_sought && has_shape(it, &packet.payload)) =>
        {
            Arrival::Packet(protocol, packet)
        }
        _ => Arrival::Frame(frame),
    }
}
