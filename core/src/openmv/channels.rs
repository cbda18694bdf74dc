//! Saves the data that was read from OpenMV channels. No file is named by what a camera sent.

use super::dissect::OpenMv;
use super::exchange::Exchange;
use super::limits::MESSAGE_BYTES;
use crate::base::flow::Carrier;
use crate::base::protocol::{Extracted, Extractor, Inspected};
use crate::base::text::Count;

/// How many channels may have a read that waits.
const MOST_WAITING: usize = 32;

#[derive(Default)]
pub struct Channels {
    /// Each channel's last read, oldest first: its next may go on where that stopped.
    waiting: Vec<Read>,
    reads: u64,
}

struct Read {
    number: u64,
    /// The input, the conversation and the channel.
    source: (u32, Carrier, u8),
    /// Of its first part.
    exchange: Exchange,
    data: Vec<u8>,
}

impl Extractor for Channels {
    fn take(&mut self, inspected: &Inspected, files: &mut Vec<Extracted>) {
        let Inspected { origin, packet, .. } = inspected;
        let Some(piece) = inspected.detail::<OpenMv>() else { return };
        let Some((channel, data)) = piece.data_read(&packet.payload) else { return };
        let source = (origin.capture, packet.carrier.conversation(), channel);
        let Exchange { channel_name, read_offset, .. } = &piece.exchange;
        let last = self.waiting.iter().position(|read| read.source == source);
        let goes_on = |read: &&mut Read| {
            read.exchange.read_offset == Some(0)
                && *read_offset == u32::try_from(read.data.len()).ok()
        };
        if let Some(read) = last.map(|index| &mut self.waiting[index]).filter(goes_on) {
            read.data.extend(data);
        } else {
            last.into_iter().for_each(|index| self.waiting.remove(index).save(files));
            self.reads += 1;
            let exchange = Exchange {
                channel_name: channel_name.clone(),
                read_offset: *read_offset,
                ..Exchange::default()
            };
            self.waiting.push(Read { number: self.reads, source, exchange, data: data.to_vec() });
        }
        let held = |waiting: &[Read]| waiting.iter().map(|read| read.data.len()).sum::<usize>();
        while self.waiting.len() > MOST_WAITING || held(&self.waiting) > MESSAGE_BYTES.most {
            self.waiting.remove(0).save(files);
        }
    }

    fn finish(&mut self, files: &mut Vec<Extracted>) -> Option<String> {
        self.waiting.drain(..).for_each(|read| read.save(files));
        (self.reads > 0).then(|| format!("{} from OpenMV channels", Count(self.reads, "read")))
    }
}

impl Read {
    fn save(self, files: &mut Vec<Extracted>) {
        let Self { number, source: (.., channel), exchange, data } = self;
        let image = exchange.frame(&data).and_then(|picture| picture.image());
        for (extension, bytes) in [("bin", data)].into_iter().chain(image) {
            files.push(Extracted {
                stem: format!("channel-{channel}-{number:06}"),
                extension,
                bytes,
            });
        }
    }
}
