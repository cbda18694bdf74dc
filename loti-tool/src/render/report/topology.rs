//! The network, laid out so that distance on the page follows distance in hops.

use std::collections::{BTreeMap, VecDeque};

use loti_core::internal::ids::Names;
use loti_core::internal::json::seconds;
use loti_core::internal::loti::analysis::{Incident, Statistics, TOLERATED_SKEW};
use maud::{Markup, html};

use super::drawing::picture;
use crate::render::stats::graph;

const MOST_VERTICES: usize = 300;
const WIDTH: f64 = 1000.0;
const MARGIN: (f64, f64) = (70.0, 40.0);

pub fn draw(statistics: &Statistics, incidents: &[Incident], names: &Names) -> Markup {
    let graph = graph(statistics, names);
    let count = graph.vertices.len();
    if !(1..=MOST_VERTICES).contains(&count) {
        return html! { p { @if count == 0 { "The input has no addresses." } @else { "There are too many nodes to draw; use loti-tool stats --dot." } } };
    }
    let index: BTreeMap<_, _> = graph.vertices.keys().zip(0..).collect();
    let edges: Vec<_> =
        graph.edges.iter().map(|((a, b), ways)| (index[a], index[b], *ways == [true; 2])).collect();
    let (points, height) = fit(lay_out(count, &edges), count);
    let offsets: BTreeMap<_, _> = statistics
        .nodes()
        .into_iter()
        .filter_map(|(id, node)| Some((id, node.offsets.median()?)))
        .collect();
    let drawing = html! {
        @for (a, b, both_ways) in edges {
            line class=(if both_ways { "edge" } else { "edge one-way" }) x1=(points[a].0) y1=(points[a].1) x2=(points[b].0) y2=(points[b].1) {}
        }
        @for ((key, (node, [name, address])), (x, y)) in graph.vertices.iter().zip(points) {
            @let offset = node.and_then(|node| offsets.get(&node)).filter(|offset| offset.saturating_abs() > TOLERATED_SKEW);
            @let is_here = |it: &&Incident| it.node.map_or(it.address.is_some_and(|it| it.to_string() == *address), |id| Some(id) == *node);
            @let incident = incidents.iter().filter(is_here).max_by_key(|it| it.until.is_none());
            @if let Some(incident) = incident { text.middle.strong.halo x=(x) y=(y + 36.0) { (incident.cause.name()) } }
            circle class=(if incident.is_some() { "bar error" } else if offset.is_some() { "bar warning" } else { "bar request" }) cx=(x) cy=(y) r="7" { title { (key) " " (address) } }
            text.middle.strong.halo x=(x) y=(y - 12.0) { (name) @if let Some(offset) = offset { (format!(" {:+.0} s", seconds(*offset))) } }
            @if count <= 20 || incident.is_some() { text.middle.faint.halo x=(x) y=(y + 22.0) { (address) } }
        }
    };
    html! {
        p.advice { "A dashed link carried traffic one way only. A red node has an incident, and an orange one's clock is off." }
        (picture(WIDTH, height, "The network", drawing))
    }
}

fn hop_counts(from: usize, neighbors: &[Vec<usize>]) -> Vec<Option<u32>> {
    let mut hops = vec![None; neighbors.len()];
    let mut frontier = VecDeque::from([(from, 0)]);
    while let Some((vertex, distance)) = frontier.pop_front() {
        if hops[vertex].is_none() {
            hops[vertex] = Some(distance);
            frontier.extend(neighbors[vertex].iter().map(|next| (*next, distance + 1)));
        }
    }
    hops
}

/// Stress majorisation: each point moves, again and again, to where the others would have it.
fn lay_out(count: usize, edges: &[(usize, usize, bool)]) -> Vec<(f64, f64)> {
    let mut neighbors = vec![Vec::new(); count];
    for &(a, b, _) in edges {
        neighbors[a].push(b);
        neighbors[b].push(a);
    }
    let hops: Vec<_> = (0..count).map(|from| hop_counts(from, &neighbors)).collect();
    let apart = hops.iter().flatten().flatten().max().map_or(1, |most| most + 1);
    // Starting from the distances to two far-apart vertices puts the long axis across the page.
    let farthest = |from: usize| (0..count).max_by_key(|to| hops[from][*to]).unwrap_or(0);
    let west = farthest(0);
    let east = farthest(farthest(0));
    let distance = |a: usize, b: usize| f64::from(hops[a][b].unwrap_or(apart));
    let mut points: Vec<_> = (0..count)
        .map(|at| ((distance(west, at) - distance(east, at)) / 2.0, 0.5 * (at as f64 * 2.4).sin()))
        .collect();
    for _ in 0..200 {
        for moved in 0..count {
            let mut x = 0.0;
            let mut y = 0.0;
            let mut weights = f64::MIN_POSITIVE;
            for (other, there) in points.iter().enumerate().filter(|(other, _)| *other != moved) {
                let dx = points[moved].0 - there.0;
                let dy = points[moved].1 - there.1;
                let wanted = distance(moved, other);
                let stretch = wanted / dx.hypot(dy).max(1e-6);
                let weight = wanted.powi(-2);
                (x, y, weights) = (
                    x + weight * (there.0 + dx * stretch),
                    y + weight * (there.1 + dy * stretch),
                    weights + weight,
                );
            }
            points[moved] = (x / weights, y / weights);
        }
    }
    points
}

/// Scales the points to the page, and gives the picture's height.
fn fit(points: Vec<(f64, f64)>, count: usize) -> (Vec<(f64, f64)>, f64) {
    let extent = |axis: fn(&(f64, f64)) -> f64| {
        let least = points.iter().map(axis).fold(f64::MAX, f64::min);
        (least, points.iter().map(axis).fold(f64::MIN, f64::max) - least)
    };
    let ((left, width), (top, height)) = (extent(|point| point.0), extent(|point| point.1));
    let across = ((WIDTH - 2.0 * MARGIN.0) / width).min(220.0);
    let down = ((240.0 + 9.0 * count as f64).min(900.0) / height).min(across);
    let place = |(x, y): &(f64, f64)| {
        ((MARGIN.0 + (x - left) * across).round(), (MARGIN.1 + (y - top) * down).round())
    };
    (points.iter().map(place).collect(), height * down + 2.0 * MARGIN.1)
}
