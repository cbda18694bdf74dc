//! Saves the data that was read from OpenMV channels. No file is named by what a camera sent.

use std::path::PathBuf;

use anyhow::Result;
use loti_core::limits;
use loti_core::openmv::{Context, OpenMv, Route};

use crate::output::Out;
use crate::protocol::Examined;

/// How many channels may have a read that waits.
const MOST_WAITING: usize = 32;

pub struct Channels {
    folder: PathBuf,
    /// Each channel's last read, oldest first: its next may go on where that stopped.
    waiting: Vec<Read>,
    pub reads: u64,
}

struct Read {
    number: u64,
    /// The input, the conversation and the channel.
    source: (u32, Route, u8),
    /// Of its first part.
    context: Context,
    data: Vec<u8>,
}

impl Channels {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, waiting: Vec::new(), reads: 0 }
    }

    pub fn add(&mut self, examined: &Examined, piece: &OpenMv, out: &mut Out) -> Result<()> {
        let Some((channel, data)) = piece.data_read() else { return Ok(()) };
        let source = (examined.origin.input, examined.packet.route().conversation(), channel);
        let Context { channel_name, read_offset, .. } = piece.context;
        let last = self.waiting.iter().position(|read| read.source == source);
        let goes_on = |read: &&mut Read| {
            read.context.read_offset == Some(0)
                && *read_offset == u32::try_from(read.data.len()).ok()
        };
        if let Some(read) = last.map(|index| &mut self.waiting[index]).filter(goes_on) {
            read.data.extend(data);
        } else {
            last.map_or(Ok(()), |index| self.save(index, out))?;
            self.reads += 1;
            let context = Context {
                channel_name: channel_name.clone(),
                read_offset: *read_offset,
                ..Context::default()
            };
            self.waiting.push(Read { number: self.reads, source, context, data: data.to_vec() });
        }
        let held = |waiting: &[Read]| waiting.iter().map(|read| read.data.len()).sum::<usize>();
        while self.waiting.len() > MOST_WAITING || held(&self.waiting) > limits::MESSAGE_BYTES.most
        {
            self.save(0, out)?;
        }
        Ok(())
    }

    pub fn finish(&mut self, out: &mut Out) -> Result<()> {
        (0..self.waiting.len()).try_for_each(|_| self.save(0, out))
    }

    fn save(&mut self, index: usize, out: &mut Out) -> Result<()> {
        let Read { number, source: (.., channel), context, data } = self.waiting.remove(index);
        let (stem, image) = (
            format!("channel-{channel}-{number:06}"),
            context.frame(&data).and_then(|frame| frame.image()),
        );
        for (extension, bytes) in [("bin", data)].into_iter().chain(image) {
            out.line(super::files::save(&self.folder, &stem, extension, &bytes)?.display());
        }
        Ok(())
    }
}
