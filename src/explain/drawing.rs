//! Draws a graph as SVG, in layers from top to bottom.

use super::Escaped;
use std::fmt::Write;

const CHARACTER_WIDTH: usize = 7;
const NODE_HEIGHT: usize = 22;
const LAYER_HEIGHT: usize = 48;
const GAP: usize = 14;
/// Room on the right for the edges that go around layers.
const MARGIN: usize = 70;

pub(super) struct Node {
    pub label: String,
    pub keys: String,
    pub class: String,
}

/// An edge to the same or an earlier node is a back edge, and does not decide the layers.
pub(super) fn draw(nodes: &[Node], edges: &mut [(usize, usize)]) -> String {
    let mut layers = vec![0; nodes.len()];
    edges.sort_unstable();
    edges.iter().filter(|(from, to)| from < to).for_each(|&(from, to)| layers[to] = layers[to].max(layers[from] + 1));
    let mut ends = vec![GAP; layers.iter().max().map_or(0, |last| last + 1)];
    let place = |(node, &layer): (&Node, &usize)| {
        let width = CHARACTER_WIDTH * node.label.chars().count() + GAP;
        ends[layer] += width + GAP;
        (ends[layer] - width - GAP, GAP + layer * LAYER_HEIGHT, width)
    };
    let mut boxes: Vec<(usize, usize, usize)> = nodes.iter().zip(&layers).map(place).collect();
    let widest = ends.iter().copied().max().unwrap_or(0);
    boxes.iter_mut().zip(&layers).for_each(|(place, &layer)| place.0 += (widest - ends[layer]) / 2);

    let mut svg = format!("<svg width=\"{}\" height=\"{}\">", widest + MARGIN, ends.len() * LAYER_HEIGHT);
    for &(from, to) in &*edges {
        let ((x, y, width), (to_x, to_y, to_width)) = (boxes[from], boxes[to]);
        _ = if layers[to] == layers[from] + 1 {
            write!(svg, "<path d=\"M{} {} L{} {to_y}\"/>", x + width / 2, y + NODE_HEIGHT, to_x + to_width / 2)
        } else {
            let bend =
                (x + width).max(to_x + to_width) + (GAP + 8 * layers[to].abs_diff(layers[from])).min(MARGIN) + GAP;
            let (start, end, class) = (y + NODE_HEIGHT - 4, to_y + 4, if to <= from { "back" } else { "" });
            write!(
                svg,
                "<path class=\"{class}\" d=\"M{} {start} C{bend} {start} {bend} {end} {} {end}\"/>",
                x + width,
                to_x + to_width
            )
        };
    }
    for (Node { label, keys, class }, (x, y, width)) in nodes.iter().zip(boxes) {
        _ = write!(
            svg,
            "<g class=\"{class}\" data-keys=\"{keys}\"><rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{NODE_HEIGHT}\" rx=\"4\"/>"
        );
        _ = write!(svg, "<text x=\"{}\" y=\"{}\">{}</text></g>", x + width / 2, y + 15, Escaped(label));
    }
    svg + "</svg>"
}

/// The arrowhead that the style sheet gives every edge.
pub(super) const DEFINITIONS: &str = "<svg width=\"0\" height=\"0\" class=\"definitions\"><marker id=\"arrow\" markerWidth=\"7\" \
    markerHeight=\"6\" refX=\"7\" refY=\"3\" orient=\"auto\"><polygon points=\"0,0 7,3 0,6\"/></marker></svg>";
