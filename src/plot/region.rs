//! Solid regions, found from a gap function by marching squares.

use std::collections::BTreeMap;

use super::geometry::{Point, View, between, simplify};
use super::pen::TOLERANCE;
use super::shape::{GREY, PAPER, SOLID, Shape};

/// Fills and outlines the part of a view where `is_solid` holds. Details smaller than `cell` may be lost.
pub(super) fn fill(view: &View, cell: f64, mut is_solid: impl FnMut([f64; 2]) -> bool) -> Vec<Shape> {
    let mut outlines = outlines(view, cell, |point| is_solid(view.values(point)));
    // An outline is larger than those inside it, so holes and islands are painted over what surrounds them.
    outlines.sort_by(|a, b| area(b).abs().total_cmp(&area(a).abs()));
    let paint = |points: Vec<Point>| {
        let color = if area(&points) > 0.0 { PAPER } else { SOLID };
        [Shape::Polygon { points: points.clone(), color }, Shape::rule(points, GREY)]
    };
    outlines.into_iter().flat_map(paint).collect()
}

/// Closed lines, all with the solid on the same hand.
fn outlines(view: &View, cell: f64, mut is_solid: impl FnMut(Point) -> bool) -> Vec<Vec<Point>> {
    // A ring of empty nodes, which lie on the frame too, closes the outlines that run into it.
    let cells = view.frame.size().map(|length| (length / cell).ceil() as usize);
    let [columns, rows] = cells.map(|count| count + 3);
    let place = |node: usize| {
        let steps = [node % columns, node / columns];
        view.at_fractions([0, 1].map(|axis| ((steps[axis] as f64 - 1.0) / cells[axis] as f64).clamp(0.0, 1.0)))
    };
    let is_inner = |node| (1..columns - 1).contains(&(node % columns)) && (1..rows - 1).contains(&(node / columns));
    let solid: Vec<bool> = (0..columns * rows).map(|node| is_inner(node) && is_solid(place(node))).collect();

    // A crossing is a solid node and an empty neighbour. Each leads through one cell to the next.
    let mut next_crossing = BTreeMap::new();
    for node in (0..columns * (rows - 1)).filter(|node| node % columns != columns - 1) {
        let corner = |turn: usize| [node, node + 1, node + 1 + columns, node + columns][turn % 4];
        for entry in (0..4).filter(|&turn| !solid[corner(turn)] && solid[corner(turn + 1)]) {
            let exit = (entry + 2..entry + 4).find(|&turn| !solid[corner(turn)]).unwrap_or(entry + 4);
            next_crossing.insert([corner(entry + 1), corner(entry)], [corner(exit - 1), corner(exit)]);
        }
    }

    let mut locate = |crossing: [usize; 2]| {
        let mut ends = crossing.map(place);
        for _ in 0..8 {
            let middle = between(ends[0], ends[1], 0.5);
            ends[usize::from(!is_solid(middle))] = middle;
        }
        ends[0]
    };
    let mut outlines = Vec::new();
    while let Some((&first, _)) = next_crossing.first_key_value() {
        let crossings = std::iter::successors(Some(first), |crossing| next_crossing.remove(crossing));
        outlines.push(simplify(&crossings.map(&mut locate).collect::<Vec<_>>(), TOLERANCE));
    }
    outlines
}

/// Positive for the outline of a hole.
fn area(outline: &[Point]) -> f64 {
    outline.windows(2).map(|pair| 0.5 * (pair[0][1] * pair[1][0] - pair[0][0] * pair[1][1])).sum()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::PI;

    use super::super::axis::Axis;
    use super::super::geometry::Rect;
    use super::*;

    #[test]
    fn a_ring_is_a_solid_disc_under_an_empty_one() {
        let axis = Axis { center: 0.0, half: 100.0, is_log: false };
        let view = View { frame: Rect { min: [0.0; 2], max: [200.0; 2] }, axes: [axis; 2] };
        let shapes = fill(&view, 1.0, |[x, y]| (30.0..80.0).contains(&x.hypot(y)));
        let polygons = shapes.iter().filter_map(|shape| match shape {
            Shape::Polygon { points, color } => Some(((area(points).abs() / PI).sqrt().round(), *color)),
            _ => None,
        });
        assert_eq!(polygons.collect::<Vec<_>>(), [(80.0, SOLID), (30.0, PAPER)]);
    }
}
