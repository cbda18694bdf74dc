//! Saves the data that was read from OpenMV channels. No file is named by what a camera sent.

use std::path::PathBuf;

use anyhow::Result;
use loti_core::limits;
use loti_core::openmv::{Context, OpenMv, Route};

use crate::output::Out;
use crate::protocol::Examined;

pub struct Channels {
    folder: PathBuf,
    /// It waits, since the next read may go on where it stopped.
    last: Option<Read>,
    pub reads: u64,
}

struct Read {
    /// The input, the conversation and the channel.
    source: (u32, Route, u8),
    /// Of its first part.
    context: Context,
    data: Vec<u8>,
}

impl Channels {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, last: None, reads: 0 }
    }

    pub fn add(&mut self, examined: &Examined, piece: &OpenMv, out: &mut Out) -> Result<()> {
        let Some((channel, data)) = piece.data_read() else { return Ok(()) };
        let source = (examined.origin.input, examined.packet.route().conversation(), channel);
        let Context { channel_name, read_offset, .. } = piece.context;
        if let Some(last) = &mut self.last
            && last.source == source
            && last.context.read_offset == Some(0)
            && *read_offset == u32::try_from(last.data.len()).ok()
            && last.data.len() + data.len() <= limits::MESSAGE_BYTES.most
        {
            last.data.extend(data);
            return Ok(());
        }
        self.save(out)?;
        let context = Context {
            channel_name: channel_name.clone(),
            read_offset: *read_offset,
            ..Context::default()
        };
        self.last = Some(Read { source, context, data: data.to_vec() });
        Ok(())
    }

    /// Writes the read that waits.
    pub fn save(&mut self, out: &mut Out) -> Result<()> {
        let Some(Read { source: (.., channel), context, data }) = self.last.take() else {
            return Ok(());
        };
        self.reads += 1;
        let stem = format!("channel-{channel}-{:06}", self.reads);
        let image = context.frame(&data).and_then(|frame| frame.image());
        for (extension, bytes) in [("bin", data)].into_iter().chain(image) {
            out.line(super::save(&self.folder, &stem, extension, &bytes)?.display());
        }
        Ok(())
    }
}
