//! Places nodes in layers along their edges, top to bottom.

use dagre::graph::{Graph, GraphOptions};
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};

use super::geometry::Point;

const SPACING: f64 = 70.0;
/// Nodes without edges stand in rows of this many.
const ROW: usize = 4;
/// Routing takes about the cube of the layers that edges cross. Past this sum, the longest are drawn straight.
const MAX_CROSSED: usize = 400;

pub(super) struct Layout {
    /// The corner of each node. None overlap, and none is above or left of the origin.
    pub corners: Vec<Point>,
    /// For each edge, the points that it bends at.
    pub bends: Vec<Vec<Point>>,
}

/// Each edge is two indexes into `sizes`, and the size of its label.
pub(super) fn lay_out(sizes: &[Point], edges: &[(usize, usize, Point)]) -> Layout {
    let is_joined = |node: &usize| edges.iter().any(|&(from, to, _)| from == *node || to == *node);
    let (joined, loose): (Vec<usize>, Vec<usize>) = (0..sizes.len()).partition(is_joined);
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for &node in &joined {
        graph.set_node(
            node.to_string(),
            Some(NodeLabel { width: sizes[node][0], height: sizes[node][1], ..Default::default() }),
        );
    }
    for index in routed(sizes.len(), edges) {
        let (from, to, [width, height]) = edges[index];
        let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..Default::default() };
        graph.set_edge(from.to_string(), to.to_string(), Some(label), Some(&index.to_string()));
    }
    if !joined.is_empty() {
        dagre::layout(
            &mut graph,
            Some(LayoutOptions {
                nodesep: SPACING,
                ranksep: SPACING,
                edgesep: SPACING / 2.0,
                ..Default::default()
            }),
        );
    }
    let (mut corners, mut top) = (vec![[0.0; 2]; sizes.len()], 0.0);
    for &node in &joined {
        let centre = graph
            .node(&node.to_string())
            .map_or([0.0; 2], |placed| [placed.x, placed.y].map(Option::unwrap_or_default));
        corners[node] = [0, 1].map(|axis| (centre[axis] - sizes[node][axis] / 2.0).round());
        top = f64::max(top, corners[node][1] + sizes[node][1] + SPACING);
    }
    for row in loose.chunks(ROW) {
        let mut left = 0.0;
        for &node in row {
            corners[node] = [left, top];
            left += sizes[node][0] + SPACING;
        }
        top += row.iter().map(|&node| sizes[node][1]).fold(0.0, f64::max) + SPACING;
    }
    let bends = |(index, (from, to, _)): (usize, &(usize, usize, Point))| {
        let route = graph
            .edge(&from.to_string(), &to.to_string(), Some(&index.to_string()))
            .map_or(&[][..], |edge| &edge.points);
        route
            .get(1..route.len().saturating_sub(1))
            .unwrap_or_default()
            .iter()
            .map(|point| [point.x.round(), point.y.round()])
            .collect()
    };
    Layout { bends: edges.iter().enumerate().map(bends).collect(), corners }
}

/// The indexes of the edges that take part in the layout.
fn routed(nodes: usize, edges: &[(usize, usize, Point)]) -> Vec<usize> {
    fn layer(node: usize, edges: &[(usize, usize, Point)], layers: &mut [Option<usize>]) -> usize {
        if layers[node].is_none() {
            // Set first, so that a cycle ends.
            layers[node] = Some(0);
            layers[node] = edges
                .iter()
                .filter(|edge| edge.1 == node)
                .map(|edge| layer(edge.0, edges, layers) + 1)
                .max()
                .or(Some(0));
        }
        layers[node].unwrap_or(0)
    }
    let mut layers = vec![None; nodes];
    let crossed = |&(from, to, _): &(usize, usize, Point)| {
        layer(from, edges, &mut layers).abs_diff(layer(to, edges, &mut layers)).saturating_sub(1)
    };
    let (mut order, mut sum): (Vec<(usize, usize)>, _) = (edges.iter().map(crossed).zip(0..).collect(), 0);
    order.sort_unstable();
    let fits = |(crossed, _): &(usize, usize)| {
        sum += crossed;
        sum <= MAX_CROSSED
    };
    let mut routed: Vec<usize> = order.into_iter().take_while(fits).map(|(_, index)| index).collect();
    routed.sort_unstable();
    routed
}
