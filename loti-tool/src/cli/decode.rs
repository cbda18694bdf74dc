//! `decode`

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use loti_core::inspect::{Hindsight, Inspected, Recorder};

use super::inputs::InputArgs;
use super::style::StyleArgs;
use crate::environment;
use crate::exit::Status;
use crate::output::{self, Out};
use crate::read::{Consumer, Input};
use crate::render::fields::{Column, FieldTable};
use crate::render::packets::{PacketStyle, Printer};
use crate::write::{Addressing, Force, Format, PacketWriter, Precious, Target};

/// Show what each datagram says, and whether its proof holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loti-tool decode capture.pcap
  loti-tool decode capture.pcap -V --type response --verdict invalid
  loti-tool decode capture.pcap --event 7c9c20bc -w one-query.pcap
  loti-tool decode capture.pcap --fields frame,loti.sender,loti.verdict > table.csv
  loti-tool decode -i eth0")]
pub struct Args {
    #[command(flatten)]
    style: StyleArgs,

    /// Write these fields as CSV: frame, time, src, dst, input, findings, or Wireshark's names such as loti.sender
    #[arg(long, value_name = "FIELD", value_delimiter = ',', value_parser = Column::named, conflicts_with_all = ["tree", "bytes", "json", "preimage"])]
    fields: Vec<Column>,

    /// Read the structure only: check no hash, link or signature
    #[arg(long)]
    no_verify: bool,

    /// Show the bytes that each record's hash covers, and the hash of those bytes
    #[arg(long)]
    preimage: bool,

    /// Save the selected datagrams, reassembled, as a capture: pcapng if the name ends in .pcapng, else pcap
    #[arg(short = 'w', long, value_name = "FILE")]
    write: Option<PathBuf>,

    #[command(flatten)]
    force: Force,

    #[command(flatten)]
    input: InputArgs,
}

struct Decode<'a> {
    hindsight: Option<Hindsight>,
    printer: Option<Printer<'a>>,
    table: Option<FieldTable<'a>>,
    writer: Option<PacketWriter>,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = args.input.pipeline()?;
    pipeline.settings.checks = !args.no_verify;
    pipeline.settings.analyses = !args.no_verify;
    let style = args.style.style();
    let wants_text = style != PacketStyle::Line || args.preimage || !args.fields.is_empty();
    let shows_tree = matches!(style, PacketStyle::Tree | PacketStyle::Bytes);
    pipeline.settings.links_frames = shows_tree || !args.fields.is_empty();
    let late_field = args.fields.iter().find_map(Column::needs_hindsight);
    if let Some(field) = late_field.filter(|_| !pipeline.can_be_read_twice()) {
        bail!("only later packets tell {field}, so give the capture as a file");
    }
    let looks_ahead = pipeline.settings.links_frames && pipeline.can_be_read_twice();
    let hindsight = looks_ahead.then(|| pipeline.hindsight()).transpose()?;
    let mut decode = Decode { hindsight, printer: None, table: None, writer: None };
    if let Some(path) = &args.write {
        let target =
            Target::new(Some(path), true, &pipeline.inputs, args.force.or(&[Precious::Capture]))?;
        ensure!(
            !(target.is_stdout() && wants_text),
            "standard output cannot take both a capture and text"
        );
        if pipeline.redacts {
            output::note("in a redacted capture, the hash of each event fails");
        }
        let format = if target.extension().as_deref() == Some("pcapng") {
            Format::Pcapng
        } else {
            Format::Pcap
        };
        decode.writer =
            Some(PacketWriter::new(target, format, Addressing::default(), environment::now()));
    }
    let out = &mut Out::new();
    if !args.fields.is_empty() {
        let inputs = pipeline.inputs.iter().map(Input::name).collect();
        decode.table = Some(FieldTable::start(args.fields, &pipeline.names, inputs, out)?);
    } else if args.write.is_none() || wants_text {
        let inputs = pipeline.names_of_several(style == PacketStyle::Json);
        decode.printer.insert(Printer::new(style, &pipeline.names, inputs)).with_preimages =
            args.preimage;
    }
    let status = pipeline.run(&mut decode, out)?.status();
    decode.writer.map_or(Ok(()), |writer| writer.finish(status == Status::Done))?;
    Ok(status)
}

impl Consumer for Decode<'_> {
    fn packet(&mut self, inspected: &Inspected, out: &mut Out) -> Result<()> {
        let mut completed = None;
        let inspected = match &self.hindsight {
            Some(hindsight) => {
                let completed = completed.insert(inspected.clone());
                hindsight.add_to(completed);
                completed
            }
            None => inspected,
        };
        if let Some(printer) = &mut self.printer {
            printer.print(inspected, out);
        }
        self.table.as_mut().map_or(Ok(()), |table| table.write(inspected, out))?;
        self.writer.as_mut().map_or(Ok(()), |writer| {
            writer.write(inspected.origin, inspected.protocol, &inspected.packet)
        })
    }

    fn flush(&mut self, _: &Recorder, _: &mut Out) -> Result<()> {
        self.writer.as_mut().map_or(Ok(()), PacketWriter::flush)
    }
}
