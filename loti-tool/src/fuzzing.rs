//! The reading commands on one thread, for the fuzz targets.

use std::path::Path;

use anyhow::Result;
use clap::Parser;
use indicatif::ProgressBar;

use crate::commands::show::{Printer, StyleArgs};
use crate::input::Merged;
use crate::json::{self, Sealer};
use crate::output::Out;
use crate::pipeline::{Checker, Consumer, Fold, Gate, InputArgs, Pipeline};
use crate::protocol::Examined;
use crate::sighting::Seen;

#[derive(Parser)]
struct Args {
    #[command(flatten)]
    style: StyleArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// Reads one file again and again, as `decode` would.
pub struct Decoder {
    pipeline: Pipeline,
    style: StyleArgs,
}

/// One packet's bytes, its tree as text, its JSON, and the bytes that `craft` makes of that.
pub struct Shown {
    pub bytes: Vec<u8>,
    pub text: String,
    pub json: Vec<u8>,
    pub crafted: Result<Vec<u8>>,
}

struct Gather<'a> {
    printer: Printer<'a>,
    shown: Vec<Shown>,
}

impl Decoder {
    /// With `rehash`, JSON is read as `craft --rehash` reads it.
    pub fn new(file: &Path, options: &[&str], rehash: bool) -> Result<Self> {
        let file = file.to_string_lossy();
        let Args { style, input } =
            Args::try_parse_from([&["decode", "-x", &file], options].concat())?;
        let mut pipeline = Pipeline::new(input)?;
        pipeline.reading.sealer = Some(Sealer { rehash, ..Sealer::default() });
        Ok(Self { pipeline, style })
    }

    pub fn run(&self) -> Result<Vec<Shown>> {
        let pipeline = &self.pipeline;
        let printer = Printer::new(&self.style, &pipeline.names, Vec::new());
        let (mut gather, out) = (Gather { printer, shown: Vec::new() }, &mut Out::new());
        let mut inputs = Merged::open(&pipeline.inputs, &pipeline.reading, &ProgressBar::hidden());
        let (mut gate, checker) = (Gate::new(pipeline.wanted.clone()), Checker::new(&[], true));
        let (mut fold, mut admitted) = (Fold::new(pipeline, &mut gather), Vec::new());
        while let Some(sighting) = inputs.next(&mut || ()) {
            gate.admit(sighting, &mut |origin, seen| admitted.push((origin, seen)));
        }
        for (step, (origin, seen)) in (0..).zip(admitted) {
            let packet = if let Seen::Packet(packet) = &seen { Some(packet) } else { None };
            let report = packet
                .inspect(|packet| checker.learn(packet, step))
                .map(|packet| checker.check(packet, step));
            fold.take(origin, &seen, report.as_ref(), out)?;
        }
        fold.analysis.finish();
        Ok(gather.shown)
    }
}

impl Consumer for Gather<'_> {
    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        self.printer.print(examined, out);
        let (text, mut line) = (String::from_utf8(std::mem::take(&mut out.buffer))?, Vec::new());
        json::packet(
            &mut line,
            examined,
            &crate::labels::Labeller::default().label(examined.origin, examined.packet),
        );
        let read = json::read(str::from_utf8(&line)?, 1, 0, &Default::default());
        let crafted = read.map(|sighting| match sighting.seen {
            Seen::Packet(packet) => packet.payload.to_vec(),
            _ => Vec::new(),
        });
        self.shown.push(Shown {
            bytes: examined.packet.payload.to_vec(),
            text,
            json: line,
            crafted,
        });
        Ok(())
    }
}
