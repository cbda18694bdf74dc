//! Puts each vertex of a graph into its own cell of a grid, and leads each edge around the others.
//! So no label hides another, whatever the graph.

use std::collections::VecDeque;

/// In cells, from the top left corner of the grid.
pub type Point = (f64, f64);

pub struct Layout {
    pub columns: usize,
    pub rows: usize,
    /// Each vertex's column and row.
    pub cells: Vec<(usize, usize)>,
    /// How far a vertex's box reaches from its middle.
    reach: Point,
}

impl Layout {
    /// `shape` is a cell's height over its width.
    pub fn new(
        count: usize,
        edges: &[(usize, usize)],
        columns: usize,
        shape: f64,
        reach: Point,
    ) -> Self {
        const CELLS_PER_VERTEX: f64 = 2.4;
        let rows = (count as f64 * CELLS_PER_VERTEX / columns as f64).ceil() as usize;
        // The long axis runs down the page.
        let points: Vec<_> = lay_out(count, edges).into_iter().map(|(x, y)| (y, x)).collect();
        let across = spread(points.iter().map(|it| it.0), columns);
        let down = spread(points.iter().map(|it| it.1), rows);
        let mut free: Vec<_> =
            (0..rows).flat_map(|row| (0..columns).map(move |it| (it, row))).collect();
        let mut degrees = vec![0; count];
        edges.iter().flat_map(|&(a, b)| [a, b]).for_each(|end| degrees[end] += 1);
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_key(|vertex| -degrees[*vertex]);
        let mut cells = vec![(0, 0); count];
        for vertex in order {
            let distance = |at: &usize| {
                let (column, row) = free[*at];
                (column as f64 - across[vertex]).hypot((row as f64 - down[vertex]) * shape)
            };
            let nearest = (0..free.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            cells[vertex] = nearest.map_or((0, 0), |at| free.swap_remove(at));
        }
        let [left, top] = [cells.iter().map(|it| it.0).min(), cells.iter().map(|it| it.1).min()]
            .map(Option::unwrap_or_default);
        cells.iter_mut().for_each(|cell| *cell = (cell.0 - left, cell.1 - top));
        let (columns, rows) =
            cells.iter().fold((0, 0), |most, it| (most.0.max(it.0 + 1), most.1.max(it.1 + 1)));
        Self { columns, rows, cells, reach }
    }

    pub fn middle(&self, vertex: usize) -> Point {
        (self.cells[vertex].0 as f64 + 0.5, self.cells[vertex].1 as f64 + 0.5)
    }

    /// The grid's lines are free of boxes. This walks along them, and then pulls the path tight.
    pub fn route(&self, number: usize, (a, b): (usize, usize)) -> Vec<Point> {
        let (start, end) = (self.middle(a), self.middle(b));
        let corner = |of: Point, toward: Point| {
            (
                of.0 + if toward.0 > of.0 { 0.5 } else { -0.5 },
                of.1 + if toward.1 > of.1 { 0.5 } else { -0.5 },
            )
        };
        // Edges that share a line of the grid keep a little apart.
        let share = (number as f64 * 0.618).fract() * 2.0 - 1.0;
        let shifted = |(x, y): Point| {
            (x + share * 0.7 * (0.5 - self.reach.0), y + share * 0.7 * (0.5 - self.reach.1))
        };
        let (mut at, last) = (corner(start, end), corner(end, start));
        let off_line = |(x, y): Point| {
            ((x - start.0) * (end.1 - start.1) - (y - start.1) * (end.0 - start.0)).abs()
        };
        let mut walk = vec![start, shifted(at)];
        while at != last {
            let sideways = (at.0 + (last.0 - at.0).signum(), at.1);
            let lengthways = (at.0, at.1 + (last.1 - at.1).signum());
            let goes_sideways =
                at.1 == last.1 || (at.0 != last.0 && off_line(sideways) < off_line(lengthways));
            at = if goes_sideways { sideways } else { lengthways };
            walk.push(shifted(at));
        }
        walk.push(end);
        let is_clear = |from: Point, to: Point| {
            (0..self.cells.len()).all(|it| it == a || it == b || !self.crosses(it, from, to))
        };
        let mut steps = vec![0];
        while let Some(&from) = steps.last().filter(|it| **it + 1 < walk.len()) {
            let farthest = (from + 2..walk.len()).rev().find(|to| is_clear(walk[from], walk[*to]));
            steps.push(farthest.unwrap_or(from + 1));
        }
        steps.into_iter().map(|step| walk[step]).collect()
    }

    /// Whether the line comes near the vertex's box.
    fn crosses(&self, vertex: usize, from: Point, to: Point) -> bool {
        let middle = self.middle(vertex);
        let padded = |reach: f64| reach + 0.25 * (0.5 - reach);
        let (width, height) = (padded(self.reach.0), padded(self.reach.1));
        let (dx, dy) = ((to.0 - from.0) / 2.0, (to.1 - from.1) / 2.0);
        let (x, y) = (from.0 + dx - middle.0, from.1 + dy - middle.1);
        x.abs() < width + dx.abs()
            && y.abs() < height + dy.abs()
            && (x * dy - y * dx).abs() < width * dy.abs() + height * dx.abs()
    }
}

/// Spreads numbers over `0..room`. In a crowd their order counts as well, which thins its middle.
fn spread(numbers: impl Iterator<Item = f64>, room: usize) -> Vec<f64> {
    let numbers: Vec<_> = numbers.collect();
    let least = numbers.iter().copied().fold(f64::MAX, f64::min);
    let extent = numbers.iter().copied().fold(f64::MIN, f64::max) - least + 1e-9;
    let used = ((room - 1) as f64).min(extent * (numbers.len() as f64 / 8.0).max(1.0));
    let weight = if numbers.len() > 16 { 0.6 } else { 0.0 };
    let place = |number: &f64| {
        let rank =
            numbers.iter().filter(|other| *other < number).count() as f64 / numbers.len() as f64;
        used * (weight * rank + (1.0 - weight) * (number - least) / extent)
    };
    numbers.iter().map(place).collect()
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
fn lay_out(count: usize, edges: &[(usize, usize)]) -> Vec<Point> {
    let mut neighbors = vec![Vec::new(); count];
    for &(a, b) in edges {
        neighbors[a].push(b);
        neighbors[b].push(a);
    }
    let hops: Vec<_> = (0..count).map(|from| hop_counts(from, &neighbors)).collect();
    let apart = hops.iter().flatten().flatten().max().map_or(1, |most| most + 1);
    // Starting from the distances to two far-apart vertices makes the first axis the long one.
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
