//! The tables of `stats`, with each node as the page shows it.

use std::cmp::Reverse;

use maud::{Markup, html};

use super::context::Context;
use super::directory::MOST_NODES;
use super::parts::{left_out, table};
use super::topology::Map;
use crate::render::stats;

const MOST_LINKS: usize = 40;

fn cells(row: &[String]) -> Vec<Markup> {
    row.iter().map(|cell| html! { (cell) }).collect()
}

fn headings(rows: &stats::Table) -> Vec<&str> {
    rows[0].iter().map(String::as_str).collect()
}

pub fn nodes(context: &Context, map: &Map) -> Markup {
    let nodes = context.all.statistics.nodes();
    let figures = stats::node_table(&context.all.statistics, context.directory.names);
    let rows = nodes.iter().zip(&figures[1..]).take(MOST_NODES).map(|((id, node), figures)| {
        let who = html! {
            (context.directory.node(*id))
            @for address in node.addresses.iter().skip(1) { ", also " (address) }
        };
        let row = [vec![who, map.link_to(*id), html! { (id) }], cells(&figures[2..5])].concat();
        (Some(format!("node-{id}")), row)
    });
    html! {
        (table(&[&["Node", "On the map", "Whole id"], &headings(&figures)[2..5]].concat(), rows))
        (left_out(nodes.len().saturating_sub(MOST_NODES), "node", "stats"))
    }
}

pub fn links(&Context { all, ref directory, .. }: &Context) -> Markup {
    let figures = stats::link_table(&all.statistics, directory.names);
    let mut links: Vec<_> = all.statistics.links().into_iter().zip(&figures[1..]).collect();
    links.sort_by_key(|((_, link, _), _)| Reverse(all.statistics.longest_silence(link)));
    let rows = links.iter().take(MOST_LINKS).map(|((flow, link, receiver), figures)| {
        let ends = vec![
            directory.at(link.sender, Some(flow.src)),
            directory.at(*receiver, Some(flow.dst)),
        ];
        (None, [ends, cells(&figures[2..])].concat())
    });
    html! {
        p.advice { "The longest silence comes first." }
        (table(&headings(&figures), rows))
        (left_out(links.len().saturating_sub(MOST_LINKS), "link", "stats"))
    }
}

pub fn sizes(context: &Context) -> Markup {
    let figures = stats::size_table(&context.all.statistics);
    html! {
        p.advice { "Of datagrams, in bytes." }
        (table(&headings(&figures), figures[1..].iter().map(|row| (None, cells(row)))))
    }
}
