//! The reading commands on one thread, for the fuzz targets.

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressBar;
use loti_core::craft::Keyring;
use loti_core::inspect::{Inspected, Inspector, Observation, PROTOCOLS};
use loti_core::json::{Json, read_line};

use crate::cli::inputs::InputArgs;
use crate::output::Out;
use crate::read::{Merged, Pipeline};
use crate::render::packets::{PacketStyle, Printer};

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
}

/// Reads one file again and again, as `decode` would.
pub struct FileDecoder {
    pipeline: Pipeline,
}

/// One packet, its tree as text, its JSON, and the bytes that `craft` makes of that.
pub struct Rendered {
    pub inspected: Inspected,
    pub text: String,
    pub json: String,
    pub crafted: Result<Vec<u8>>,
}

impl FileDecoder {
    /// With `rehash`, JSON is read as `craft --rehash` reads it.
    pub fn new(file: &Path, options: &[&str], rehash: bool) -> Result<Self> {
        let file = file.to_string_lossy();
        let mut pipeline =
            Args::try_parse_from([&["decode", &file], options].concat())?.input.pipeline()?;
        pipeline.options.sealer = Some(Keyring::default().sealer(rehash));
        Ok(Self { pipeline })
    }

    pub fn run(&self) -> Result<Vec<Rendered>> {
        let Pipeline { inputs, options, settings, .. } = &self.pipeline;
        let mut inputs = Merged::open(inputs, options, &ProgressBar::hidden());
        let Inspector { mut recogniser, checker, mut recorder } = Inspector::new(settings);
        let mut packets = Vec::new();
        let mut observe = |observation| {
            if let Observation::Packet(packet) = observation {
                packets.push(packet);
            }
        };
        while let Some((origin, arrival)) = inputs.next() {
            recogniser.recognise(origin, arrival, &mut |step| {
                recorder.record(checker.check(step), &mut observe)
            });
        }
        recorder.finish(&mut observe);
        packets.into_iter().map(|packet| self.show(packet)).collect()
    }

    fn show(&self, inspected: Inspected) -> Result<Rendered> {
        let print = |style| {
            let mut out = Out::new();
            Printer::new(style, &self.pipeline.names, Vec::new()).print(&inspected, &mut out);
            String::from_utf8(out.buffer)
        };
        let text = print(PacketStyle::Bytes)?;
        let json = print(PacketStyle::Json)?;
        let read = read_line(&Json::new(&json, 1), PROTOCOLS[0], &mut Default::default());
        let crafted = read.map(|(.., packet)| packet.payload.to_vec()).map_err(Into::into);
        Ok(Rendered { inspected, text, json, crafted })
    }
}
