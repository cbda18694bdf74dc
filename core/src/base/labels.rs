//! A packet's time and addresses as text. They often repeat, so the last text is reused.

use super::flow::{Carrier, Ends, UsbEndpoint};
use super::maps::HashMap;
use super::origin::Origin;
use super::packet::Packet;
use super::time::Timestamp;

/// What Wireshark calls the computer on a USB bus.
const USB_HOST: &str = "host";
const MOST_FLOWS: usize = 4096;
/// What follows the whole seconds: nine decimals and the Z.
const FRACTION: usize = 10;

/// What stands before a packet's summary.
pub struct Labels<'a> {
    /// The input's name, if there are several.
    pub input: Option<&'a str>,
    /// RFC 3339.
    pub time: Option<&'a str>,
    /// The source and the destination.
    pub ends: Option<&'a [String; 2]>,
}

/// Makes the labels of one packet after another.
#[derive(Default)]
pub struct Labeller {
    /// Empty if there is just one input.
    inputs: Vec<String>,
    second: Option<i64>,
    time: String,
    flows: HashMap<Ends, [String; 2]>,
    usb: Option<[String; 2]>,
}

impl Labeller {
    /// `inputs` names the inputs, and is empty if there is just one.
    pub fn new(inputs: Vec<String>) -> Self {
        Self { inputs, ..Default::default() }
    }

    /// The labels of this packet.
    pub fn label(&mut self, origin: Origin, packet: &Packet) -> Labels<'_> {
        if let Some(time) = origin.time {
            let second = time.0.div_euclid(Timestamp::SECOND);
            if self.second.replace(second) == Some(second) {
                let with_leading_one = Timestamp::SECOND + time.0.rem_euclid(Timestamp::SECOND);
                self.time.truncate(self.time.len() - FRACTION);
                self.time.push_str(&itoa::Buffer::new().format(with_leading_one)[1..FRACTION]);
                self.time.push('Z');
            } else {
                self.time = time.to_string();
            }
        }
        if self.flows.len() >= MOST_FLOWS {
            self.flows.clear();
        }
        let ends = match packet.carrier.as_flow() {
            Some(flow) => {
                let names = || [flow.src.to_string(), flow.dst.to_string()];
                Some(&*self.flows.entry(flow.into()).or_insert_with(names))
            }
            None => {
                self.usb = usb_ends(&packet.carrier);
                self.usb.as_ref()
            }
        };
        Labels {
            input: self.inputs.get(origin.input as usize).map(String::as_str),
            time: origin.time.map(|_| &self.time[..]),
            ends,
        }
    }
}

fn usb_ends(carrier: &Carrier) -> Option<[String; 2]> {
    match carrier {
        Carrier::Usb(end) if !end.from_device => Some([USB_HOST.into(), end.to_string()]),
        Carrier::Usb(end) => Some([end.to_string(), USB_HOST.into()]),
        _ => None,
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
