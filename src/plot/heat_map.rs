//! Values on a grid, as colours.

use super::axis::{Axis, Extent};
use super::geometry::View;
use super::scene::{Axes, Panel, Quantity};
use super::shape::{PAPER, Shape, shade};
use crate::error::{Error, Result};

/// Pixels to the page unit, which is about as fine as a PNG.
const FINENESS: f64 = 2.5;

#[derive(Debug)]
pub(super) struct HeatMap {
    /// What the colour bar shows.
    pub quantity: Quantity,
    /// Those of the cells along each axis, rising or falling.
    centres: [Vec<f64>; 2],
    /// With `x` changing fastest.
    values: Vec<f64>,
}

impl HeatMap {
    pub fn new(label: &str, centres: [Vec<f64>; 2], values: Vec<f64>) -> Result<Self> {
        for (name, centres) in ["x", "y"].into_iter().zip(&centres) {
            let is_monotone = centres.is_sorted_by(|a, b| a < b) || centres.is_sorted_by(|a, b| a > b);
            if centres.is_empty() || !is_monotone || !centres.iter().all(|centre| centre.is_finite()) {
                return Err(Error::invalid(format!(
                    "the {name} values of a heat map must be finite, and all rise or all fall"
                )));
            }
        }
        let ([columns, rows], count) = (centres.each_ref().map(Vec::len), values.len());
        if columns.checked_mul(rows) != Some(count) {
            return Err(Error::invalid(format!("a heat map of {columns} by {rows} cells cannot take {count} values")));
        }
        Ok(Self {
            quantity: Quantity { margin: 0.0, ..Quantity::of(label, false, values.iter().copied()) },
            centres,
            values,
        })
    }

    pub fn panel(&self, logs: [bool; 2]) -> Panel<'_> {
        let quantity = |axis: usize| {
            let (centres, bare) =
                (&self.centres[axis], Quantity::of(["x", "y"][axis], logs[axis], self.centres[axis].iter().copied()));
            let (scale, last) = (bare.axis().opened(), centres.len() - 1);
            // The outer cells reach as far out as in.
            let edge = |outer: usize, inner: usize| {
                scale.value(1.5 * scale.fraction(centres[outer]) - 0.5 * scale.fraction(centres[inner]))
            };
            let edges =
                if last == 0 { [0.0, 1.0].map(|end| scale.value(end)) } else { [edge(0, 1), edge(last, last - 1)] };
            Quantity { extent: bare.extent.union(Extent::of(edges)), margin: 0.0, ..bare }
        };
        let mut panel = Panel::new([0, 1].map(quantity), Axes::Free);
        panel.heat_map = Some(self);
        panel
    }

    pub fn color_axis(&self) -> Axis {
        self.quantity.axis().opened()
    }

    pub fn image(&self, view: &View) -> Shape {
        let (size, colors) = (view.frame.size().map(|length| (FINENESS * length).ceil() as usize), self.color_axis());
        let cells = [0, 1].map(|axis| cells_of_pixels(&self.centres[axis], view.axes[axis], size[axis]));
        Shape::image(view.frame, size, |fractions| {
            match [0, 1].map(|axis| cells[axis][(fractions[axis] * size[axis] as f64) as usize]) {
                [Some(column), Some(row)] => shade(colors.fraction(self.values[row * self.centres[0].len() + column])),
                _ => PAPER,
            }
        })
    }
}

/// The cell that each pixel along an axis lies in, if any.
fn cells_of_pixels(centres: &[f64], axis: Axis, pixels: usize) -> Vec<Option<usize>> {
    let mut places =
        Vec::from_iter(centres.iter().map(|&centre| axis.fraction(centre)).zip(0..).filter(|it| !it.0.is_nan()));
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    let cell = |at: f64| {
        let after = places.partition_point(|place| place.0 < at).clamp(1, places.len().max(2) - 1);
        let (&first, &second) = (places.get(after - 1)?, places.get(after).unwrap_or(places.first()?));
        let nearest = if at - first.0 < second.0 - at { first } else { second };
        (places.len() == 1 || (at - nearest.0).abs() <= 0.5001 * (second.0 - first.0)).then_some(nearest.1)
    };
    (0..pixels).map(|pixel| cell((pixel as f64 + 0.5) / pixels as f64)).collect()
}
