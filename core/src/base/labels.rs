//! A packet's time and addresses as text. They repeat, so they are rarely formatted anew.

use foldhash::HashMap;

use super::flow::{Carrier, UsbEndpoint};
use super::origin::Origin;
use super::packet::Packet;
use super::time::Timestamp;

/// What Wireshark calls the computer on a USB bus.
const USB_HOST: &str = "host";
const MOST_FLOWS: usize = 4096;
/// What follows the whole seconds: nine decimals and the Z.
const FRACTION: usize = 10;

pub struct Labels<'a> {
    pub input: Option<&'a str>,
    /// RFC 3339.
    pub time: Option<&'a str>,
    pub ends: Option<&'a [String; 2]>,
}

#[derive(Default)]
pub struct Labeller {
    /// Empty if there is just one input.
    inputs: Vec<String>,
    second: Option<i64>,
    time: String,
    flows: HashMap<Carrier, Option<[String; 2]>>,
}

impl Labeller {
    pub fn new(inputs: Vec<String>) -> Self {
        Self { inputs, ..Default::default() }
    }

    pub fn label(&mut self, origin: Origin, packet: &Packet) -> Labels<'_> {
        if let Some(time) = origin.time {
            let second = time.0.div_euclid(Timestamp::SECOND);
            if self.second.replace(second) == Some(second) {
                let with_leading_one = Timestamp::SECOND + time.0.rem_euclid(Timestamp::SECOND);
                self.time.truncate(self.time.len() - FRACTION);
                self.time.extend([&itoa::Buffer::new().format(with_leading_one)[1..], "Z"]);
            } else {
                self.time = time.to_string();
            }
        }
        if self.flows.len() >= MOST_FLOWS {
            self.flows.clear();
        }
        Labels {
            input: self.inputs.get(origin.input as usize).map(String::as_str),
            time: origin.time.map(|_| &self.time[..]),
            ends: self.flows.entry(packet.carrier).or_insert_with_key(ends).as_ref(),
        }
    }
}

fn ends(carrier: &Carrier) -> Option<[String; 2]> {
    match carrier {
        Carrier::Usb(end) if !end.from_device => Some([USB_HOST.into(), end.to_string()]),
        Carrier::Usb(end) => Some([end.to_string(), USB_HOST.into()]),
        _ => carrier.flow().map(|flow| [flow.src.to_string(), flow.dst.to_string()]),
    }
}

/// The endpoint that two ends name, if they are those of a USB transfer.
pub(crate) fn usb_endpoint(src: &str, dst: &str) -> Option<UsbEndpoint> {
    let (device, from_device) = match (src, dst) {
        (USB_HOST, device) => (device, false),
        (device, USB_HOST) => (device, true),
        _ => return None,
    };
    let [bus, device, number] = device.split('.').collect::<Vec<_>>()[..] else { return None };
    Some(UsbEndpoint {
        bus: bus.parse().ok()?,
        device: device.parse().ok()?,
        number: number.parse().ok()?,
        from_device,
    })
}
