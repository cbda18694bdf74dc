//! `decode`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use loti_core::analysis::Analysis;

use super::show::{Printer, StyleArgs};
use crate::cli::Status;
use crate::output::Out;
use crate::pipeline::{Consumer, InputArgs, Pipeline};
use crate::protocol::Examined;
use crate::sink::{Envelope, Format, Sink};
use crate::system;
use crate::target::Target;

/// Show what each datagram says, and whether its proof holds
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loti-tool decode capture.pcap
  loti-tool decode capture.pcap -V --type response --verdict invalid
  loti-tool decode capture.pcap --event 7c9c20bc -w one-query.pcap
  tcpdump -U -w - udp | loti-tool decode -")]
pub struct Args {
    #[command(flatten)]
    style: StyleArgs,

    /// Read the structure only: check no hash, link or signature
    #[arg(long)]
    no_verify: bool,

    /// Save the selected datagrams, reassembled, as a capture: pcapng if the name ends so, else pcap
    #[arg(short = 'w', long, value_name = "FILE")]
    write: Option<PathBuf>,

    #[command(flatten)]
    input: InputArgs,
}

struct Decode<'a> {
    printer: Option<Printer<'a>>,
    sink: Option<Sink>,
}

pub fn run(args: Args) -> Result<Status> {
    let mut pipeline = Pipeline::new(args.input)?;
    pipeline.checks = !args.no_verify;
    let mut decode = Decode { printer: None, sink: None };
    if let Some(path) = &args.write {
        let target = Target::new(Some(path), true, &pipeline.inputs)?;
        ensure!(
            !(target.is_stdout() && args.style.is_given()),
            "standard output cannot take both a capture and text"
        );
        let format = if target.extension().as_deref() == Some("pcapng") {
            Format::Pcapng
        } else {
            Format::Pcap
        };
        decode.sink = Some(Sink::new(target, format, Envelope::default(), system::now()));
    }
    if args.write.is_none() || args.style.is_given() {
        let inputs = pipeline.names_of_several(args.style.json);
        decode.printer = Some(Printer::new(&args.style, &pipeline.names, inputs));
    }
    let status = pipeline.run(&mut decode, &mut Out::new())?.status();
    decode.sink.map_or(Ok(()), |sink| sink.finish(status == Status::Done))?;
    Ok(status)
}

impl Consumer for Decode<'_> {
    fn packet(&mut self, examined: &Examined, out: &mut Out) -> Result<()> {
        if let Some(printer) = &mut self.printer {
            printer.print(examined, out);
        }
        self.sink.as_mut().map_or(Ok(()), |sink| sink.write(examined.origin, examined.packet))
    }

    fn flush(&mut self, _: &Analysis, _: &mut Out) -> Result<()> {
        self.sink.as_mut().map_or(Ok(()), Sink::flush)
    }
}
