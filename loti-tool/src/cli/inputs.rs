//! The arguments that all reading commands share.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use loti_core::evidence::Prefix;
use loti_core::evidence::Remedies;
use loti_core::inspect::{Names, PROTOCOLS, Protocol, Settings};
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, NodeId, PublicKey};

use crate::read::{
    Input, Moment, Pipeline, ReadOptions, Selectors, Who, list_folder, one_pasted, read_names,
};
use crate::values::{self, one_of};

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

    /// Look for this protocol alone, and read hex and raw bytes as it [default: LOTI and OpenMV in captures, else LOTI]
    #[arg(long, value_parser = one_of(PROTOCOLS, |protocol| protocol.name))]
    protocol: Option<&'static Protocol>,

    /// Take everything on this port as LOTI, or as --protocol, whatever it looks like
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

/// Each takes a list, and a datagram must match every one that is given.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Selectors")]
struct SelectorArgs {
    /// Only these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = one_of(&Kind::ALL, Kind::name))]
    kinds: Vec<Kind>,

    /// Only datagrams that mention this node anywhere: its id, the start of its id, its --name, or its address with or without the port
    #[arg(long = "node", value_name = "ID", value_delimiter = ',')]
    nodes: Vec<String>,

    /// Only datagrams that this node sent
    #[arg(long = "sender", value_name = "ID", value_delimiter = ',')]
    senders: Vec<String>,

    /// Only datagrams that were sent to this node
    #[arg(long = "receiver", value_name = "ID", value_delimiter = ',')]
    receivers: Vec<String>,

    /// Only the requests and responses of the discovery that has this number in `trace`
    #[arg(long = "discovery", value_name = "N", value_delimiter = ',')]
    discoveries: Vec<u32>,

    /// Only requests and responses for this event: its hash, or the start of it
    #[arg(long = "event", value_name = "HASH", value_delimiter = ',')]
    events: Vec<Prefix>,

    /// Only these verdicts
    #[arg(long = "verdict", value_name = "VERDICT", value_delimiter = ',', value_parser = one_of(&Verdict::ALL, Verdict::name))]
    verdicts: Vec<Verdict>,

    /// Only these frames: 12, 10-20, 10- or -20
    #[arg(long, value_name = "A-B", value_delimiter = ',', allow_hyphen_values = true, value_parser = frame_range)]
    frames: Vec<RangeInclusive<u64>>,

    /// Only from this time on: 2026-12-26T16:38:22Z, or 16:38:22 in UTC
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Moment>,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    until: Option<Moment>,
}

fn frame_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |text: &str, default| match text.trim() {
        "" => Ok(default),
        digits => digits.parse().map_err(|_| "expected frame numbers, as in 12 or 10-20"),
    };
    let range = number(first, 1)?..=number(last, u64::MAX)?;
    if range.is_empty() { Err("the range ends before it starts") } else { Ok(range) }
}

impl InputArgs {
    pub fn pipeline(self) -> Result<Pipeline> {
        self.pipeline_for(None)
    }

    /// For a question about the `sought` events alone.
    pub fn pipeline_for(self, sought: Option<Vec<Prefix>>) -> Result<Pipeline> {
        self.unprepared(sought)?.prepared()
    }

    /// The caller may still change the inputs and the selectors, and must then call [`Pipeline::prepared`].
    pub fn unprepared(self, sought: Option<Vec<Prefix>>) -> Result<Pipeline> {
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
        let mut names = Names::default();
        self.name_files.iter().try_for_each(|path| read_names(path, &mut names))?;
        self.names.iter().for_each(|(node, name)| names.insert(*node, name));
        let mut settings = Settings::default();
        settings.remedies = REMEDIES;
        settings.protocol = self.protocol;
        (settings.incidents, settings.links_frames) = (false, false);
        settings.ports = self.ports;
        settings.keys = self.keys;
        settings.input_names = inputs.iter().map(Input::title).collect();
        settings.several_clocks = inputs.len() > 1;
        let SelectorArgs {
            kinds,
            nodes,
            senders,
            receivers,
            discoveries,
            events,
            verdicts,
            frames,
            since,
            until,
        } = self.selectors;
        if let (Some(Moment::At(first)), Some(Moment::At(last))) = (since, until) {
            ensure!(first <= last, "--until is before --since");
        } else if let (Some(Moment::OfDay(first)), Some(Moment::OfDay(last))) = (since, until) {
            ensure!(
                first <= last,
                "--until is before --since. Across midnight, give the dates too"
            );
        }
        let patterns = |texts: Vec<String>| {
            texts
                .iter()
                .map(|text| who(text.trim(), &names))
                .collect::<Result<Vec<_>>>()
                .map(|it| it.concat())
        };
        let selectors = Selectors {
            kinds,
            nodes: patterns(nodes)?,
            senders: patterns(senders)?,
            receivers: patterns(receivers)?,
            discoveries,
            events,
            verdicts,
            frames,
            since,
            until,
            ..Selectors::default()
        };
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

/// What one `--node` may stand for.
fn who(text: &str, names: &Names) -> Result<Vec<Who>> {
    let end = text.parse::<SocketAddr>().ok().map(|it| Who::Address(it.ip(), Some(it.port())));
    let host = || text.trim_matches(['[', ']']).parse().ok().map(|host| Who::Address(host, None));
    match end.or_else(host).filter(|_| names.node_called(text).is_none()) {
        Some(address) => Ok(vec![address]),
        None => node_patterns(text, names)
            .map(|ids| ids.into_iter().map(Who::Id).collect())
            .map_err(|error| {
                anyhow::anyhow!(
                    "{error}. Nor is it an IP address, as in 10.0.0.1, 10.0.0.1:7000 or [::1]:7000"
                )
            }),
    }
}

/// The ids that a node's name or some digits may stand for.
pub fn node_patterns(text: &str, names: &Names) -> Result<Vec<Prefix>> {
    /// Fewer digits than this are an unsigned node's number alone.
    const SHORTEST_PREFIX: usize = 4;
    let whole = names.node_called(text).or_else(|| text.parse().ok());
    let prefix = text.parse::<Prefix>().ok().filter(|prefix| {
        prefix.digits() <= 32 && (whole.is_none() || prefix.digits() >= SHORTEST_PREFIX)
    });
    ensure!(
        whole.is_some() || prefix.is_some(),
        "the node {text:?} is not an id, the start of one, or a name given with --name",
    );
    Ok(whole.and_then(|node| node.to_string().parse().ok()).into_iter().chain(prefix).collect())
}
