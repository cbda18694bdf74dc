//! The selectors as arguments.

use std::net::SocketAddr;
use std::ops::RangeInclusive;

use anyhow::{Result, ensure};
use loti_core::evidence::Prefix;
use loti_core::inspect::Names;
use loti_core::verify::Verdict;
use loti_core::wire::Kind;

use crate::read::{Moment, Selectors, Who};
use crate::values::{self, one_of};

/// Each selector takes a list, and a datagram must match every selector that is given.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Selectors")]
pub struct SelectorArgs {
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

    /// Only the requests and responses of the query that has this number in `trace`
    #[arg(long = "discovery", value_name = "N", value_delimiter = ',')]
    discoveries: Vec<u32>,

    /// Only requests and responses for this event: its hash, or the start of it
    #[arg(long = "event", value_name = "HASH", value_delimiter = ',')]
    events: Vec<Prefix>,

    /// Only these verdicts
    #[arg(long = "verdict", value_name = "VERDICT", value_delimiter = ',', value_parser = one_of(&Verdict::ALL, Verdict::name))]
    verdicts: Vec<Verdict>,

    /// Only these frames: 12, 10-20, 10- or -20
    #[arg(long, value_name = "A-B", value_delimiter = ',', allow_hyphen_values = true, value_parser = number_range)]
    frames: Vec<RangeInclusive<u64>>,

    /// Only from this time on: 2026-12-26T16:38:22Z, or 16:38:22 in UTC
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Moment>,

    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    until: Option<Moment>,
}

pub fn number_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |text: &str, default| match text.trim() {
        "" => Ok(default),
        digits => digits.parse().map_err(|_| "expected numbers, as in 12 or 10-20"),
    };
    let range = number(first, 1)?..=number(last, u64::MAX)?;
    if range.is_empty() { Err("the range ends before it starts") } else { Ok(range) }
}

impl SelectorArgs {
    pub fn resolve(self, names: &Names) -> Result<Selectors> {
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
        } = self;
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
                .map(|text| who(text.trim(), names))
                .collect::<Result<Vec<_>>>()
                .map(|it| it.concat())
        };
        Ok(Selectors {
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
