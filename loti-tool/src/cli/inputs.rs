//! The arguments that all reading commands share.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use loti_core::evidence::Prefix;
use loti_core::evidence::Remedies;
use loti_core::inspect::{Names, PROTOCOLS, Protocol, Settings};
use loti_core::wire::{NodeId, PublicKey};

use crate::read::{Input, Pipeline, ReadOptions, list_folder, one_pasted, read_names};
use crate::values::one_of;
use crate::words::SelectorArgs;

const REMEDIES: Remedies = Remedies {
    allow_unsigned: "--allow-unsigned",
    name_clock: "--reference",
    ask_for_content: "--content",
    ask_for_digest: "--digest-of",
    save_readable_part: "`loti-tool decode FILE --verdict valid,unverified,invalid -w PART.pcap`",
};

/// The arguments that all reading commands share.
#[derive(clap::Args)]
pub struct InputArgs {
    /// Captures (pcap or pcapng, also compressed), proofs, snapshots, stores, JSON, hex, or folders of them; - is standard input
    #[arg(value_name = "INPUT", required_unless_present_any = ["hex", "interface"])]
    inputs: Vec<PathBuf>,

    /// Capture on this network interface until Ctrl-C, through dumpcap or tcpdump; `any` is all of them on Linux
    #[arg(short, long, value_name = "INTERFACE", conflicts_with_all = ["inputs", "hex"])]
    interface: Option<String>,

    /// Read one datagram or one frame, given in hex
    #[arg(long, value_name = "HEX", value_parser = given)]
    hex: Vec<Input>,

    /// Look only for this protocol, and read hex and raw bytes as this protocol [default: LOTI and OpenMV in captures, else LOTI]
    #[arg(long, value_parser = one_of(PROTOCOLS, |protocol| protocol.name))]
    protocol: Option<&'static Protocol>,

    /// Treat all traffic on this port as LOTI, or as --protocol, even if it is too damaged to recognise
    #[arg(long = "port", value_name = "N", value_delimiter = ',')]
    ports: Vec<u16>,

    /// A public key with which to check 64-byte signatures. This grants no trust
    #[arg(long = "pubkey", value_name = "HEX", value_delimiter = ',')]
    keys: Vec<PublicKey>,

    /// Show a node by name
    #[arg(long = "name", value_name = "ID=NAME", value_parser = node_name)]
    names: Vec<(NodeId, String)>,

    /// Take names from a file: ID=NAME on each line, or Wireshark's table loti_nodes
    #[arg(long = "names", value_name = "FILE")]
    name_files: Vec<PathBuf>,

    /// Hide all published content, so that the output can be shared
    #[arg(long)]
    redact: bool,

    #[command(flatten)]
    selectors: SelectorArgs,
}

fn given(text: &str) -> Result<Input> {
    Ok(Input::Given(one_pasted(text)?))
}

fn node_name(text: &str) -> Result<(NodeId, String)> {
    let (node, name) = text.split_once('=').ok_or_else(|| anyhow::anyhow!("expected ID=NAME"))?;
    Ok((node.parse()?, name.into()))
}

impl InputArgs {
    pub fn pipeline(self) -> Result<Pipeline> {
        self.pipeline_for(None)
    }

    fn names(&self) -> Result<Names> {
        let mut names = Names::default();
        self.name_files.iter().try_for_each(|path| read_names(path, &mut names).map(drop))?;
        self.names.iter().for_each(|(node, name)| names.insert(*node, name));
        Ok(names)
    }

    /// For a command that does not read the inputs as traffic.
    pub fn paths(self) -> Result<(Vec<PathBuf>, Names)> {
        let names = self.names()?;
        ensure!(
            !self.selectors.resolve(&names)?.any(),
            "selectors pick datagrams, and not documents"
        );
        Ok((self.inputs, names))
    }

    /// For a question about the `sought` events alone.
    pub fn pipeline_for(self, sought: Option<Vec<Prefix>>) -> Result<Pipeline> {
        self.unprepared(sought)?.prepared()
    }

    /// The caller may still change the inputs and the selectors, and must then call [`Pipeline::prepared`].
    pub fn unprepared(self, sought: Option<Vec<Prefix>>) -> Result<Pipeline> {
        let names = self.names()?;
        let protocol = self.protocol.unwrap_or(PROTOCOLS[0]);
        let options = ReadOptions { protocol, sought, ..Default::default() };
        let mut inputs = Vec::new();
        let mut passed_over = Vec::new();
        let given: Vec<_> = self
            .inputs
            .iter()
            .map(|path| Input::from(&**path))
            .chain(self.hex)
            .chain(self.interface.map(Input::Interface))
            .collect();
        for input in given.clone() {
            match input {
                Input::File(path) if path.is_dir() => {
                    passed_over.extend(list_folder(&path, &options, &mut inputs))
                }
                input => inputs.push(input),
            }
        }
        let from_stdin = inputs.iter().filter(|input| matches!(input, Input::Stdin));
        ensure!(from_stdin.count() <= 1, "standard input can be read only once");
        let mut settings = Settings::default();
        settings.remedies = REMEDIES;
        settings.protocol = self.protocol;
        (settings.incidents, settings.links_frames) = (false, false);
        settings.ports = self.ports;
        settings.keys = self.keys;
        settings.input_names = inputs.iter().map(Input::title).collect();
        settings.several_clocks = inputs.len() > 1;
        let selectors = self.selectors.resolve(&names)?;
        Ok(Pipeline {
            given,
            inputs,
            frames_of_inputs: Vec::new(),
            passed_over,
            document: None,
            names,
            options,
            settings,
            selectors,
            redacts: self.redact,
        })
    }
}
