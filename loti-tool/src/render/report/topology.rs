//! The map of the network. On a large map, the table of nodes gives each node's square, as in a street atlas.

use std::collections::BTreeMap;

use loti_core::inspect::Names;
use loti_core::text::Count;
use loti_core::traffic::Incident;
use loti_core::wire::NodeId;
use maud::{Markup, html};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::conclusion::tone;
use super::context::Context;
use super::layout::Layout;
use crate::render::stats::{Graph, graph};

const MOST_VERTICES: usize = 400;
const MOST_EDGES: usize = 1200;
/// Beyond this many nodes, a box has room only for its square's name.
const MOST_LABELLED: usize = 64;
/// In letters.
const LONGEST_LABEL: usize = 24;
/// A letter's width and a line's height, in pixels.
const LETTER: (f64, f64) = (7.4, 15.0);

struct Vertex<'a> {
    node: Option<NodeId>,
    title: String,
    lines: Vec<String>,
    incident: Option<&'a Incident>,
}

pub struct Map<'a> {
    vertices: Vec<Vertex<'a>>,
    /// Each with whether traffic went both ways.
    edges: Vec<((usize, usize), bool)>,
    /// `None` if there is nothing to draw, or too much.
    layout: Option<Layout>,
    /// The size of a box and of a cell, in pixels.
    sizes: [(f64, f64); 2],
}

/// `text`, cut so that `ending` fits behind it.
fn shortened(text: &str, ending: &str) -> String {
    let mut width = ending.width();
    let fits = |letter: &char| {
        width += letter.width().unwrap_or(1);
        width < LONGEST_LABEL
    };
    if text.width() <= LONGEST_LABEL {
        text.into()
    } else {
        text.chars().take_while(fits).chain(['…']).chain(ending.chars()).collect()
    }
}

impl<'a> Map<'a> {
    pub fn new(context: &'a Context) -> Self {
        let Graph { vertices, edges } = graph(&context.all.statistics, context.directory.names);
        let index: BTreeMap<_, _> = vertices.keys().zip(0..).collect();
        let edges: Vec<_> =
            edges.iter().map(|((a, b), ways)| ((index[a], index[b]), *ways == [true; 2])).collect();
        let count = vertices.len();
        let is_drawn = (1..=MOST_VERTICES).contains(&count) && edges.len() <= MOST_EDGES;
        let vertex = |(node, [name, address]): &(Option<NodeId>, [String; 2])| {
            let is_here = |it: &&Incident| {
                is_drawn
                    && (node.is_some() && it.node == *node
                        || it.address.is_some_and(|it| it.to_string() == *address))
            };
            let incident =
                context.incidents.iter().filter(is_here).max_by_key(|it| it.until.is_none());
            let name = if node.is_some() { name } else { "unknown node" };
            // Long names often differ only at their ends, so a cut name gets the node's id.
            let id = node.map_or(String::new(), |it| format!(" {}", Names::default().of(it)));
            let rest =
                [Some(&address[..]), incident.map(|it| it.cause.name())].into_iter().flatten();
            let lines = [shortened(name, &id)]
                .into_iter()
                .chain(rest.map(|it| shortened(it, "")))
                .collect();
            Vertex { node: *node, title: format!("{name} ({address})"), lines, incident }
        };
        let vertices: Vec<_> = vertices.values().map(vertex).collect();
        let (letters, lines) = match count <= MOST_LABELLED {
            true => vertices
                .iter()
                .flat_map(|it| it.lines.iter().map(|line| (line.width(), it.lines.len())))
                .fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1))),
            false => (3, 1),
        };
        let size = (letters as f64 * LETTER.0 + 8.0, lines as f64 * LETTER.1 + 5.0);
        let cell = (size.0 + if lines == 1 { 14.0 } else { 26.0 }, size.1 + 26.0);
        let columns = ((count as f64).sqrt() * if lines == 1 { 1.45 } else { 1.1 })
            .round()
            .clamp(1.0, 26.0) as usize;
        let layout = is_drawn.then(|| {
            let ends: Vec<_> = edges.iter().map(|(ends, _)| *ends).collect();
            Layout::new(
                count,
                &ends,
                columns,
                cell.1 / cell.0,
                (size.0 / cell.0 / 2.0, size.1 / cell.1 / 2.0),
            )
        });
        Self { vertices, edges, layout, sizes: [size, cell] }
    }

    /// Such as "C12".
    fn square(layout: &Layout, vertex: usize) -> String {
        let (column, row) = layout.cells[vertex];
        format!("{}{}", char::from(b'A' + column as u8), row + 1)
    }

    pub fn link_to(&self, node: NodeId) -> Markup {
        let vertex = self
            .layout
            .as_ref()
            .and_then(|it| Some((it, self.vertices.iter().position(|it| it.node == Some(node))?)));
        html! {
            @if let Some((layout, vertex)) = vertex {
                a href={ "#map-" (vertex) } { @if self.vertices.len() > MOST_LABELLED { (Self::square(layout, vertex)) } @else { "show" } }
            } @else { "-" }
        }
    }

    pub fn draw(&self) -> Markup {
        let count = self.vertices.len();
        let Some(layout) = &self.layout else {
            return html! { p {
                @if count == 0 { "The input has no addresses." } @else {
                    (Count(count, "node")) " and " (Count(self.edges.len(), "link")) " are too many to draw. "
                    code { "loti-tool stats --dot" } " writes them for Graphviz."
                }
            } };
        };
        let [size, cell] = self.sizes;
        let pixels = |(x, y): (f64, f64)| ((x * cell.0).round(), (y * cell.1).round());
        let (width, height) = pixels((layout.columns as f64, layout.rows as f64));
        let is_atlas = count > MOST_LABELLED;
        html! {
            p.advice {
                "A red node has an open incident. An orange node had an incident that has closed. A dashed link carried traffic one way only."
                @if is_atlas { " Each box has the name of its square. " a href="#nodes" { "The table of nodes" } " gives the square of each address." }
            }
            @for (index, vertex) in self.vertices.iter().enumerate().filter(|_| is_atlas) {
                @if let Some(incident) = vertex.incident {
                    p { a href={ "#map-" (index) } { (Self::square(layout, index)) } " is " (vertex.title) ": " (incident.cause.name()) "." }
                }
            }
            svg.map viewBox={ "0 0 " (width) " " (height) } width=(width) role="img" aria-label="The network" {
                @for (number, (ends, both_ways)) in self.edges.iter().enumerate() {
                    polyline.edge.one-way[!both_ways] data-ends={ (ends.0) " " (ends.1) }
                        points={ @for (x, y) in layout.route(number, *ends).into_iter().map(pixels) { (x) "," (y) " " } } {}
                }
                @for (index, vertex) in self.vertices.iter().enumerate() {
                    @let (x, y) = pixels(layout.middle(index));
                    @let square = [Self::square(layout, index)];
                    @let lines = if is_atlas { &square[..] } else { &vertex.lines };
                    @let top = y - LETTER.1 * lines.len() as f64 / 2.0;
                    a id={ "map-" (index) } class={ "vertex " (vertex.incident.map_or("quiet", tone)) } href=[vertex.node.map(|it| format!("#node-{it}"))] {
                        title { (vertex.title) }
                        rect x=((x - size.0 / 2.0).round()) y=(top - 2.5) width=(size.0.round()) height=(2.0 * (y - top) + 5.0) rx="5" {}
                        @for (row, line) in lines.iter().enumerate() { text x=(x) y=(top + LETTER.1 * row as f64 + 11.5) { (line) } }
                    }
                }
            }
        }
    }
}
