//! What is remembered about the open file. Only a frame's first visit changes it, so that a frame
//! shows the same whenever it is selected.

use foldhash::HashMap;
use loti_core::dissect::{self, Links, Loti, Parsed};
use loti_core::fields::{Item, Role, Value, loti as fields};
use loti_core::recognise::Recogniser;
use loti_core::text::Names;
use loti_core::verify::{Cache, Keys, Report, Verifier};

use crate::bridge::{Dissection, Packet};
use crate::flatten::Flat;

/// A frame's number and the payload's size, since a tunnel can put several datagrams in one frame.
type DatagramKey = (u32, usize);

#[derive(Default)]
pub struct Session {
    pub checks: bool,
    pub names: Names,
    pub keys: Keys,
    recogniser: Recogniser,
    cache: Cache,
    /// The reports that took signature checks. Others are cheaper to make again than to keep.
    reports: HashMap<DatagramKey, Report>,
    flat: Flat,
}

impl Session {
    pub fn recognise(&mut self, packet: &Packet) -> bool {
        let step = packet.frame.into();
        if packet.quoted {
            return self.recogniser.knows(step, packet.flow());
        }
        self.recogniser.admit(step, packet.flow(), packet.payload(), packet.length())
    }

    pub fn dissect(&mut self, packet: &Packet) -> &Dissection {
        let bytes = packet.payload();
        let parsed = Parsed::new(bytes, false);
        if packet.quoted {
            let (field, value) =
                (&fields::QUOTED, Value::Text(dissect::headline(bytes, &self.names)));
            let item = Item {
                field,
                depth: 0,
                role: Role::Wire,
                span: 0..bytes.len(),
                value,
                shown: None,
            };
            return self.flat.just(&item, bytes);
        }
        let key = (packet.frame, bytes.len());
        let fresh;
        let report = match self.reports.get(&key).filter(|_| packet.revisited) {
            Some(kept) => kept,
            None => {
                fresh = self.check(packet, &parsed);
                if !fresh.chains.is_empty() && !packet.revisited {
                    self.reports.insert(key, fresh.clone());
                }
                &fresh
            }
        };
        let loti = Loti { bytes, parsed: &parsed, report, links: &Links::default() };
        self.flat.fill(&loti, &self.names, packet)
    }

    fn check(&self, packet: &Packet, parsed: &Parsed) -> Report {
        let (bytes, step) = (packet.payload(), packet.frame.into());
        match packet.length() {
            Some(length) if length > bytes.len() => {
                Report::incomplete(bytes.len(), dissect::snapped(bytes.len(), length))
            }
            None => Report::incomplete(bytes.len(), FIRST_FRAGMENT.into()),
            Some(_) => {
                if self.checks && !packet.revisited {
                    parsed.chains().for_each(|chain| self.keys.learn(&chain, step));
                }
                Verifier::new(&self.keys, &self.cache)
                    .as_of(step)
                    .with_checks(self.checks)
                    .datagram(bytes)
            }
        }
    }
}

const FIRST_FRAGMENT: &str = "only the first IP fragment is here. Either a snap length cut the \
    fragments (capture with `tcpdump -s 0`), or reassembly is off in the IP preferences";
