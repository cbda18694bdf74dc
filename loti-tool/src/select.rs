//! The selectors, which filter the output after the analysis has seen everything.

use std::ops::RangeInclusive;

use loti_core::analysis::Origin;
use loti_core::dissect::{Loti, Parsed};
use loti_core::text::Names;
use loti_core::verify::Verdict;
use loti_core::wire::{Kind, Message, NodeId};

use crate::protocol::Examined;
use crate::values::{Prefix, one_of};

/// Each takes a list, and a datagram must match every one that is given.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Selectors")]
pub struct Selectors {
    /// Only these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', value_parser = one_of(&Kind::ALL, Kind::name))]
    kinds: Vec<Kind>,

    /// Only datagrams that mention this node anywhere: its id, the start of its id, or its --name
    #[arg(long = "node", value_name = "ID", value_delimiter = ',')]
    nodes: Vec<String>,

    /// Only requests and responses for this event: its hash, or the start of it
    #[arg(long = "event", value_name = "HASH", value_delimiter = ',')]
    events: Vec<Prefix>,

    /// Only these verdicts
    #[arg(long = "verdict", value_name = "VERDICT", value_delimiter = ',', value_parser = one_of(&Verdict::ALL, Verdict::name))]
    verdicts: Vec<Verdict>,

    /// Only these frames: 12, 10-20, 10- or -20
    #[arg(long, value_name = "A-B", value_delimiter = ',', allow_hyphen_values = true, value_parser = frame_range)]
    frames: Vec<RangeInclusive<u64>>,

    #[arg(skip)]
    node_patterns: Vec<Prefix>,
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

fn any_or_none<T>(wanted: &[T], test: impl FnMut(&T) -> bool) -> bool {
    wanted.is_empty() || wanted.iter().any(test)
}

impl Selectors {
    /// Works out what each `--node` stands for.
    pub fn resolve(&mut self, names: &Names) -> anyhow::Result<()> {
        /// Fewer digits than this are an unsigned node's number alone.
        const SHORTEST_PREFIX: usize = 4;
        for text in &self.nodes {
            let whole = names.node_called(text).or_else(|| text.parse().ok());
            let prefix = text.parse::<Prefix>().ok().filter(|prefix| {
                prefix.digits() <= 32 && (whole.is_none() || prefix.digits() >= SHORTEST_PREFIX)
            });
            anyhow::ensure!(
                whole.is_some() || prefix.is_some(),
                "--node {text:?} is not an id, the start of one, or a name given with --name",
            );
            let whole = whole.and_then(|node| node.to_string().parse().ok());
            self.node_patterns.extend(whole.into_iter().chain(prefix));
        }
        Ok(())
    }

    pub fn match_frame(&self, origin: Origin) -> bool {
        any_or_none(&self.frames, |range| origin.frame.is_some_and(|frame| range.contains(&frame)))
    }

    pub fn matches(&self, examined: &Examined) -> bool {
        let loti = examined.loti();
        self.match_frame(examined.origin)
            && any_or_none(&self.verdicts, |verdict| *verdict == examined.dissection().verdict())
            && any_or_none(&self.kinds, |kind| {
                loti.and_then(|loti| Kind::of(loti.bytes)) == Some(*kind)
            })
            && any_or_none(&self.events, |event| loti.is_some_and(|loti| concerns(loti, event)))
            && any_or_none(&self.node_patterns, |pattern| {
                loti.is_some_and(|loti| loti.mentions(|node: NodeId| pattern.starts(&node.0)))
            })
    }
}

fn concerns(loti: &Loti, event: &Prefix) -> bool {
    match loti.parsed {
        Parsed::Datagram(Ok(datagram)) if let Message::Request(request) = datagram.message => {
            event.starts(request.event.hash.0)
        }
        Parsed::Datagram(Err(_)) => loti_core::dissect::Heading::of(loti.bytes)
            .event
            .is_some_and(|name| event.starts(name.hash.0)),
        parsed => parsed.chains().any(|chain| event.starts(chain.event.hash.0)),
    }
}
