//! The statistics as tables, JSON or DOT.

use std::collections::BTreeMap;

use anyhow::Result;
use loti_core::inspect::{Inspected, Names};
use loti_core::json::seconds;
use loti_core::text::{Count, Date, Span};
use loti_core::traffic::{Discovery, NodeStatistics, Outcome, Statistics};
use loti_core::wire::{Kind, NodeId};
use serde_json::{Map, Value, json};

use super::table::Columns;
use super::trace::outcome_counts;
use crate::output::{BOLD, Out};
use crate::read::Consumer;

const PERCENTILES: [usize; 4] = [50, 90, 99, 100];

impl Consumer for Statistics {
    const LOTI_ONLY: bool = true;

    fn packet(&mut self, inspected: &Inspected, _: &mut Out) -> Result<()> {
        let Inspected { origin, packet, .. } = inspected;
        if let Some(loti) = inspected.loti() {
            self.count(*origin, packet.flow(), &loti, packet.length(), packet.fragments > 0);
        }
        Ok(())
    }

    fn discovery(&mut self, discovery: &Discovery, _: &mut Out) {
        self.count_discovery(discovery);
    }
}

/// A heading row, then the others. The report shows the same tables.
pub type Table = Vec<Vec<String>>;

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Table {
    [headings.map(String::from)].into_iter().chain(rows).map(Vec::from).collect()
}

pub fn overview(statistics: &Statistics) -> Vec<String> {
    let share = 100.0 * statistics.fragmented as f64 / statistics.datagrams.max(1) as f64;
    let mut traffic = Count(statistics.datagrams, "datagram").to_string();
    traffic.extend(
        statistics.first.map(|first| {
            format!(" in {} from {}", Span(statistics.duration()), Date::millis(first))
        }),
    );
    traffic += &format!("; {} fragmented ({share:.1}%)", statistics.fragmented);
    traffic.extend(
        (statistics.repeats > 0).then(|| format!("; {} more were seen twice", statistics.repeats)),
    );
    let latency = statistics.latencies.median().map(|_| {
        let [median, p90, p99, most] =
            PERCENTILES.map(|percent| or_dash(statistics.latencies.percentile(percent).map(Span)));
        format!("Time to an answer: median {median}, 90% {p90}, 99% {p99}, longest {most}")
    });
    [traffic, outcome_counts(&statistics.outcomes)].into_iter().chain(latency).collect()
}

/// The nodes that drop the most queries, and those that widen bounds the most.
fn culprits(statistics: &Statistics, names: &Names) -> impl Iterator<Item = String> {
    const NAMED: usize = 3;
    let top = |title, amount: fn(&NodeStatistics) -> i64, tell: fn(&NodeStatistics) -> String| {
        let mut nodes = statistics.nodes();
        nodes.retain(|(_, node)| amount(node) > 0);
        nodes.sort_by_key(|(_, node)| std::cmp::Reverse(amount(node)));
        let each = nodes
            .iter()
            .take(NAMED)
            .map(|(id, node)| format!("{} ({})", names.of(*id), tell(node)));
        (!nodes.is_empty()).then(|| format!("{title}: {}", each.collect::<Vec<_>>().join(", ")))
    };
    let dropping =
        top("Most queries stopped at", |it| it.dropped as i64, |it| it.dropped.to_string());
    let widening = top(
        "Bounds were widened most by",
        |it| it.mean_widened().unwrap_or(0),
        |it| {
            let [mean, most] = [it.mean_widened(), it.most_widened].map(|it| or_dash(it.map(Span)));
            format!("{mean} on average, {most} at most")
        },
    );
    dropping.into_iter().chain(widening)
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum CsvTable {
    Nodes,
    Links,
}

pub fn write_csv(
    statistics: &Statistics,
    table: CsvTable,
    names: &Names,
    out: &mut Out,
) -> Result<()> {
    const NODES: Columns = Columns(&[
        "id",
        "name",
        "addresses",
        "key",
        "sent",
        "dropped",
        "mean_widened",
        "most_widened",
        "clock_offset",
        "tick_intervals.0",
        "tick_intervals.1",
        "tick_intervals.2",
        "tick_intervals.3",
    ]);
    const LINKS: Columns = Columns(&[
        "from",
        "to",
        "src",
        "dst",
        "datagrams",
        "bytes",
        "rate",
        "longest_silence",
        "loss",
        "round_trip",
    ]);
    let (columns, key) = match table {
        CsvTable::Nodes => (NODES, "nodes"),
        CsvTable::Links => (LINKS, "links"),
    };
    columns.write_header(out)?;
    for row in as_json(statistics)[key].as_array_mut().into_iter().flatten() {
        row["name"] = row["id"].as_str().and_then(|id| names.get(id.parse().ok()?)).into();
        columns.write(row, out)?;
    }
    Ok(())
}

pub fn node_table(statistics: &Statistics, names: &Names) -> Table {
    let node = |(id, node): (NodeId, &NodeStatistics)| {
        let addresses: Vec<_> = node.addresses.iter().map(ToString::to_string).collect();
        let intervals: Vec<_> =
            node.intervals.iter().map(|gaps| or_dash(gaps.median().map(Span))).collect();
        let offset = node.offsets.median().map(|offset| Span(offset).to_string());
        [
            names.full(id).to_string(),
            addresses.join(" "),
            node.sent.to_string(),
            or_dash(offset),
            intervals.join(" / "),
            or_dash(node.key),
        ]
    };
    let headings = ["Id", "Address", "Sent", "Clock offset", "Tick of chain 0 / 1 / 2 / 3", "Key"];
    table(headings, statistics.nodes().into_iter().map(node))
}

pub fn link_table(statistics: &Statistics, names: &Names) -> Table {
    let links = statistics.links().into_iter().map(|(flow, link, receiver)| {
        let end = |node: Option<NodeId>, address| {
            format!("{} {address}", or_dash(node.map(|node| names.of(node))))
        };
        let [rate, byte_rate] = [link.datagrams, link.bytes]
            .map(|count| or_dash(statistics.rate(count).map(|rate| format!("{rate:.2}"))));
        let silence = Span(statistics.longest_silence(link)).to_string();
        [
            end(link.sender, flow.src),
            end(receiver, flow.dst),
            link.datagrams.to_string(),
            rate,
            byte_rate,
            or_dash(link.loss().map(|share| format!("{:.0}%", 100.0 * share))),
            or_dash(statistics.round_trip(flow).map(Span)),
            silence,
        ]
    });
    table(
        [
            "From",
            "To",
            "Datagrams",
            "Per second",
            "Bytes per second",
            "Loss",
            "Round trip",
            "Longest silence",
        ],
        links,
    )
}

pub fn size_table(statistics: &Statistics) -> Table {
    let sizes = Kind::ALL.map(|kind| {
        let [least, median, p99, most] =
            [0, 50, 99, 100].map(|percent| or_dash(statistics.size_percentile(kind, percent)));
        [
            kind.name().into(),
            statistics.sizes[kind as usize].values().sum::<u64>().to_string(),
            least,
            median,
            p99,
            most,
        ]
    });
    table(["Type", "Count", "Least", "Median", "99%", "Most"], sizes)
}

pub fn write_text(statistics: &Statistics, names: &Names, out: &mut Out) {
    overview(statistics)
        .into_iter()
        .chain(culprits(statistics, names))
        .for_each(|line| out.line(line));
    for (title, table) in [
        ("Nodes", node_table(statistics, names)),
        ("Links", link_table(statistics, names)),
        ("Sizes in bytes", size_table(statistics)),
    ] {
        out.line(format_args!("\n{}", out.painter.paint(BOLD, title)));
        let width =
            |column: usize| table.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..table[0].len()).map(width).collect();
        for row in &table {
            let padded = |(cell, width): (&String, &usize)| {
                format!("  {cell}{}", " ".repeat(width - cell.chars().count()))
            };
            out.line(row.iter().zip(&widths).map(padded).collect::<String>().trim_end());
        }
    }
}

/// The topology. A vertex is a node's id or, where nothing was heard from it, an address.
pub struct Graph {
    /// Each vertex's name and address.
    pub vertices: BTreeMap<String, (Option<NodeId>, [String; 2])>,
    /// From the lesser vertex to the greater: whether traffic went that way, and back.
    pub edges: BTreeMap<(String, String), [bool; 2]>,
}

pub fn graph(statistics: &Statistics, names: &Names) -> Graph {
    let mut graph = Graph { vertices: BTreeMap::new(), edges: BTreeMap::new() };
    for (flow, link, receiver) in statistics.links() {
        let [from, to] = [(link.sender, flow.src), (receiver, flow.dst)].map(|(node, address)| {
            let key = node.map_or(address.to_string(), |node| node.to_string());
            graph
                .vertices
                .entry(key.clone())
                .or_insert((node, [or_dash(node.map(|node| names.of(node))), address.to_string()]));
            key
        });
        let back = from > to;
        graph.edges.entry(if back { (to, from) } else { (from, to) }).or_default()
            [usize::from(back)] = true;
    }
    graph
}

pub fn write_dot(statistics: &Statistics, names: &Names, out: &mut Out) {
    let graph = graph(statistics, names);
    out.line("graph loti {\n  node [shape=box, style=rounded];");
    for (key, (_, [name, address])) in &graph.vertices {
        // A name has its quotes and backslashes escaped already.
        out.line(format_args!("  \"{key}\" [label=\"{name}\\n{address}\"];"));
    }
    for ((a, b), directions) in &graph.edges {
        let style = match directions {
            [true, true] => "",
            [true, false] => " [style=dashed, dir=forward]",
            _ => " [style=dashed, dir=back]",
        };
        out.line(format_args!("  \"{a}\" -- \"{b}\"{style};"));
    }
    out.line("}");
}

pub fn as_json(statistics: &Statistics) -> Value {
    let id = |node: Option<NodeId>| node.map(|node| node.to_string());
    let nodes = statistics.nodes().into_iter().map(|(node_id, node)| {
        json!({
            "id": node_id.to_string(),
            "addresses": node.addresses,
            "key": node.key.map(|key| key.to_string()),
            "sent": node.sent,
            "dropped": node.dropped,
            "mean_widened": node.mean_widened().map(seconds),
            "most_widened": node.most_widened.map(seconds),
            "clock_offset": node.offsets.median().map(seconds),
            "tick_intervals": node.intervals.iter().map(|gaps| gaps.median().map(seconds)).collect::<Vec<_>>(),
        })
    });
    let links = statistics.links().into_iter().map(|(flow, link, receiver)| {
        json!({
            "from": id(link.sender),
            "to": id(receiver),
            "src": flow.src,
            "dst": flow.dst,
            "datagrams": link.datagrams,
            "bytes": link.bytes,
            "rate": statistics.rate(link.datagrams),
            "longest_silence": seconds(statistics.longest_silence(link)),
            "loss": link.loss(),
            "round_trip": statistics.round_trip(flow).map(seconds),
        })
    });
    let sizes = Kind::ALL.map(|kind| {
        let [min, p50, p99, max] =
            [0, 50, 99, 100].map(|percent| statistics.size_percentile(kind, percent));
        let count: u64 = statistics.sizes[kind as usize].values().sum();
        (
            kind.name().to_string(),
            json!({"count": count, "min": min, "p50": p50, "p99": p99, "max": max}),
        )
    });
    let outcomes = Outcome::ALL
        .iter()
        .zip(statistics.outcomes)
        .map(|(outcome, count)| (outcome.name().to_string(), count.into()));
    let [p50, p90, p99, max] =
        PERCENTILES.map(|percent| statistics.latencies.percentile(percent).map(seconds));
    json!({
        "datagrams": statistics.datagrams,
        "repeats": statistics.repeats,
        "fragmented": statistics.fragmented,
        "start": statistics.first.map(|first| first.to_string()),
        "duration": seconds(statistics.duration()),
        "nodes": nodes.collect::<Vec<_>>(),
        "links": links.collect::<Vec<_>>(),
        "sizes": Map::from_iter(sizes),
        "discoveries": Map::from_iter(outcomes),
        "latency": {"p50": p50, "p90": p90, "p99": p99, "max": max},
    })
}
