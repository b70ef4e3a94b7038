//! Three dimensions on the page: a parallel projection, which keeps the sizes of bodies true, and a box for scale.

use super::axis::{Axis, Extent};
use super::geometry::{Point, View, between, distance};
use super::layout::TICK;
use super::scene::{Layer, Moment, Sheet};
use super::shape::{BLACK, GREY, PAPER, Shape, blend};
use super::text::{Align, Text};

/// Looks down on a box, with `z` up. It projects onto a plane on which the longest side of the box is 2 long.
#[derive(Clone, Copy, Debug)]
pub(super) struct Camera {
    axes: [Axis; 3],
    /// Half the longest side.
    pub scale: f64,
    /// Unit vectors to the right, up, and toward the viewer.
    basis: [[f64; 3]; 3],
}

impl Camera {
    pub fn new(extents: [Extent; 3]) -> Self {
        /// Motion in a plane still needs a box.
        const THINNEST: f64 = 0.15;
        let ((sin_turn, cos_turn), (sin_tilt, cos_tilt)) = (0.5_f64.sin_cos(), 0.38_f64.sin_cos());
        let basis = [
            [cos_turn, sin_turn, 0.0],
            [-sin_turn * sin_tilt, cos_turn * sin_tilt, cos_tilt],
            [sin_turn * cos_tilt, -cos_turn * cos_tilt, sin_tilt],
        ];
        let axes = extents.map(Axis::over);
        let scale = axes.into_iter().max_by(|a, b| a.half.total_cmp(&b.half)).unwrap_or(axes[0]).opened().half;
        let axes = axes.map(|axis| if axis.half < 0.01 * scale { axis.with_half(THINNEST * scale) } else { axis });
        Self { axes, scale, basis }
    }

    /// Right, up, and toward the viewer.
    pub fn project(&self, position: [f64; 3]) -> [f64; 3] {
        self.turn([0, 1, 2].map(|axis| (position[axis] - self.axes[axis].center) / self.scale))
    }

    /// Points of the box that all project to one, from back to front. It is widened a little, to take in a floor.
    pub fn ray(&self, [right, up]: [f64; 2]) -> impl Iterator<Item = [f64; 3]> + use<> {
        const POINTS: u32 = 48;
        const WIDENING: f64 = 1.01;
        let ([across, upward, toward], Self { axes, scale, .. }) = (self.basis, *self);
        let through = [0, 1, 2].map(|axis| right * across[axis] + up * upward[axis]);
        let (mut back, mut front) = (f64::NEG_INFINITY, f64::INFINITY);
        for axis in 0..3 {
            let [a, b] =
                [-WIDENING, WIDENING].map(|end| (end * axes[axis].half / scale - through[axis]) / toward[axis]);
            (back, front) = (back.max(a.min(b)), front.min(a.max(b)));
        }
        let depths = (0..=POINTS)
            .filter(move |_| back <= front)
            .map(move |point| back + (front - back) * f64::from(point) / f64::from(POINTS));
        depths
            .map(move |depth| [0, 1, 2].map(|axis| axes[axis].center + scale * (through[axis] + depth * toward[axis])))
    }

    fn turn(&self, [x, y, z]: [f64; 3]) -> [f64; 3] {
        self.basis.map(|unit| unit[0] * x + unit[1] * y + unit[2] * z)
    }

    /// The point at these fractions of the sides of the box.
    fn in_box(&self, fractions: [f64; 3]) -> [f64; 2] {
        let offsets = [0, 1, 2].map(|axis| (2.0 * fractions[axis] - 1.0) * (self.axes[axis].half / self.scale));
        let [right, up, _] = self.turn(offsets);
        [right, up]
    }

    /// The part of the plane that the box and its labels need.
    pub fn extents(&self) -> [Extent; 2] {
        let corners = (0..8).map(|corner| self.in_box([0, 1, 2].map(|axis| f64::from(corner >> axis & 1))));
        [(0, [0.3, 0.2]), (1, [0.2, -0.1])].map(|(axis, [before, after])| {
            let Extent { low, high } = Extent::of(corners.clone().map(|corner| corner[axis]));
            Extent { low: low - before, high: high + after }
        })
    }
}

/// The box of a camera, with ticks on three edges.
pub(super) struct WireBox {
    pub camera: Camera,
    pub labels: [String; 3],
    /// Whether the box stands for walls. If not, the edges in front are left out.
    pub is_closed: bool,
    pub is_drawn: bool,
}

impl WireBox {
    const NEAREST_CORNER: [f64; 3] = [1.0, 0.0, 1.0];

    fn edge(&self, view: &View, axis: usize, through: [f64; 3]) -> [Point; 2] {
        [0.0, 1.0].map(|end| {
            let mut corner = through;
            corner[axis] = end;
            view.place(self.camera.in_box(corner))
        })
    }

    fn draw_scale(&self, view: &View, axis: usize, shapes: &mut Vec<Shape>) {
        let (through, outward, align) = [
            ([0.0; 3], [-0.4, 0.92], Align::Middle),
            ([1.0, 0.0, 0.0], [0.9, 0.44], Align::Start),
            ([0.0; 3], [-1.0, 0.0], Align::End),
        ][axis];
        let [from, to] = self.edge(view, axis, through);
        let beside = |fraction: f64, gap: f64| {
            let [x, y] = between(from, to, fraction);
            [x + gap * outward[0], y + gap * outward[1]]
        };
        let ticks = self.camera.axes[axis].ticks(distance(from, to) / 70.0);
        let mut widest: f64 = 0.0;
        // A short edge has room for only some of them.
        let stride = (ticks.marks.len() as f64 * [40.0, 28.0, 18.0][axis] / distance(from, to)).ceil() as usize;
        let (first, stride) = (ticks.marks.len() / 2 % stride.max(1), stride.max(1));
        for (fraction, label) in ticks.marks.into_iter().skip(first).step_by(stride) {
            let label = Text::new(&label, Text::SMALL);
            widest = widest.max(label.width());
            shapes.push(Shape::rule([beside(fraction, 0.0), beside(fraction, TICK)], BLACK));
            shapes.push(label.at(beside(fraction, if axis == 0 { 4.0 } else { 2.2 } * TICK), align));
        }
        let name = &self.labels[axis];
        let name = if ticks.note.is_empty() { name.clone() } else { format!("{name} ({})", ticks.note) };
        let label = Text::new(&name, Text::LABEL).within(if axis == 1 { 110.0 } else { 200.0 });
        shapes.push(match axis {
            0 => label.at(beside(0.5, 42.0), Align::Middle),
            1 => label.at(beside(0.45, widest + 28.0), Align::Start),
            _ => label.upward().at(beside(0.5, widest + 22.0), Align::Middle),
        });
    }
}

impl Layer for WireBox {
    fn advance(&mut self, view: &View, _: &Moment, sheet: &mut Sheet) {
        let is_first = !std::mem::replace(&mut self.is_drawn, true);
        for axis in 0..3 {
            for flips in [[true, true], [true, false], [false, true], [false, false]] {
                let mut through = Self::NEAREST_CORNER;
                for (turn, _) in (1..).zip(flips).filter(|&(_, flip)| flip) {
                    through[(axis + turn) % 3] = 1.0 - through[(axis + turn) % 3];
                }
                let edge = self.edge(view, axis, through);
                match flips {
                    [false, false] => sheet.passing.extend(self.is_closed.then(|| Shape::rule(edge, GREY))),
                    _ if !is_first => {}
                    [true, true] => sheet.lasting.push(Shape::rule(edge, blend(GREY, PAPER, 0.55))),
                    _ => sheet.lasting.push(Shape::rule(edge, BLACK)),
                }
            }
            if is_first {
                self.draw_scale(view, axis, &mut sheet.lasting);
            }
        }
    }
}
