//! From a capture file's bytes to UDP payloads and the segments of streams.

mod fragments;
mod network;
mod order;
mod records;
mod unread;
mod usb;
mod write;

pub use records::is_capture;
pub use unread::Unread;
pub use write::{CaptureWriter, LEAST_MTU, check_fits};

use anyhow::Result;
use bytes::BytesMut;
use loti_core::analysis::Origin;
use loti_core::wire::Timestamp;

use crate::input::Decoder;
use crate::sighting::{Seen, Sighting};
use fragments::Reassembly;
use network::Carried;
use order::InOrder;
use records::Records;

pub struct Capture {
    input: u32,
    records: Records,
    reassembly: Reassembly,
    queue: InOrder,
    latest: Option<Timestamp>,
}

impl Capture {
    pub fn new(input: u32) -> Self {
        Self {
            input,
            records: Records::default(),
            reassembly: Reassembly::default(),
            queue: InOrder::default(),
            latest: None,
        }
    }
}

impl Decoder for Capture {
    fn feed(&mut self, buffer: &mut BytesMut) -> Result<()> {
        self.queue.count_bytes(buffer.len());
        while let Some(frame) = self.records.next(buffer)? {
            let origin =
                Origin { input: self.input, frame: Some(self.records.frames()), time: frame.time };
            self.latest = self.latest.max(frame.time);
            self.reassembly.expire(frame.time, &mut self.queue);
            match network::carried(&frame) {
                Ok(Carried::Seen(seen)) => self.queue.push(Sighting { origin, seen }),
                Ok(Carried::Fragment(fragment)) => {
                    self.reassembly.add(origin, &fragment, &mut self.queue)
                }
                Ok(Carried::Other) => {}
                Err(unread) => self.queue.push(Sighting { origin, seen: Seen::Unread(unread) }),
            }
        }
        Ok(())
    }

    fn give_up(&mut self) {
        self.reassembly.finish(&mut self.queue);
        self.queue.push(Sighting {
            origin: Origin { input: self.input, frame: None, time: self.latest },
            seen: Seen::End,
        });
    }

    fn finish(&mut self, rest: &mut BytesMut) -> Result<()> {
        self.records.finish(rest)
    }

    fn pop(&mut self) -> Option<Sighting> {
        self.queue.pop()
    }

    fn hurry(&mut self) {
        self.queue.stop_waiting();
    }

    fn frames(&self) -> u64 {
        self.records.frames()
    }
}
