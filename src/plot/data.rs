//! Curves and markers from plain numbers.

use super::geometry::{View, is_finite};
use super::pen::Pen;
use super::scene::{Layer, Mark, Moment, Panel, Sheet};
use super::shape::{CURVE_WIDTH, Color, Look, Symbol};

pub(super) struct Data {
    pub points: Vec<[f64; 2]>,
    pub is_line: bool,
    pub look: Look,
}

impl Data {
    /// Markers that are `alone`, with no run beside them, take the hues that its curves would.
    pub fn add_to<'a>(&'a self, panel: &mut Panel<'a>, are_alone: bool) {
        let Look { label, color, marker_radius } = &self.look;
        let color = if self.is_line || are_alone { Some(panel.new_hue(*color)) } else { *color };
        if let (true, Some(color)) = (self.is_line, color) {
            (0..2).for_each(|axis| panel.quantities[axis].include(self.points.iter().map(|point| point[axis])));
            panel.layers.push(Box::new(Line { points: &self.points, color }));
            if marker_radius.is_none() {
                return panel.name(Symbol::Line(color), label);
            }
        }
        let (symbol, marks) =
            (panel.new_marker(label, color), self.points.iter().map(|&values| Mark { time: None, values }));
        panel.mark(symbol, marks.collect(), self.points.len(), *marker_radius);
    }
}

struct Line<'a> {
    /// Those that are yet to be drawn.
    points: &'a [[f64; 2]],
    color: Color,
}

impl Layer for Line<'_> {
    fn advance(&mut self, view: &View, _: &Moment, sheet: &mut Sheet) {
        let mut pen = Pen::new(view.frame, CURVE_WIDTH, self.color, 1);
        for &point in std::mem::take(&mut self.points) {
            // After a gap the pen leaves a dot, so that a lone point shows.
            if is_finite(pen.position()) { pen.line_to(view.place(point)) } else { pen.move_to(view.place(point)) }
        }
        sheet.lasting.extend(pen.shapes());
    }
}
