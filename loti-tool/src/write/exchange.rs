//! `--capture`, for the commands that send and receive datagrams themselves.

use std::path::Path;

use anyhow::{Result, ensure};
use loti_core::inspect::Flow;

use super::{CaptureWriter, Force, Precious, Target, Writer};
use crate::environment;
use crate::read::Input;

/// Records an exchange, if a file was named. After an error nothing more is written, and the exchange goes on.
#[derive(Default)]
pub struct Exchange {
    file: Option<(Target, Result<CaptureWriter<Writer>>)>,
    /// How many the capture has.
    pub frames: u64,
}

impl Exchange {
    pub fn open(path: Option<&Path>, inputs: &[Input], force: Force) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let target = Target::new(Some(path), false, inputs, force.or(&[Precious::Capture]))?;
        ensure!(!target.is_stdout(), "standard output has the results. Name a file");
        let writer = target.open_capture(None)?;
        Ok(Self { file: Some((target, Ok(writer))), frames: 0 })
    }

    fn with_writer(&mut self, work: impl FnOnce(&mut CaptureWriter<Writer>) -> Result<()>) {
        if let Some((_, state)) = &mut self.file
            && let Ok(writer) = state
            && let Err(error) = work(writer)
        {
            *state = Err(error);
        }
    }

    pub fn record(&mut self, flow: Flow, payload: &[u8]) {
        self.frames += u64::from(self.file.is_some());
        self.with_writer(|writer| writer.write(environment::now(), flow, payload, None));
    }

    pub fn flush(&mut self) {
        self.with_writer(CaptureWriter::flush);
    }

    /// A capture that is not whole is kept only where no file was.
    pub fn finish(&mut self, is_whole: bool) -> Result<()> {
        self.flush();
        let Some((target, writer)) = self.file.take() else { return Ok(()) };
        target.check(writer)?;
        target.finish(is_whole)
    }
}
