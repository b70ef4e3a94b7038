//! The bodies of a swarm at one moment: discs of their true radius, and dots for point masses.

use std::f64::consts::TAU;

use super::axis::Extent;
use super::camera::Camera;
use super::geometry::{Point, Rect, View, distance};
use super::pen::Pen;
use super::scene::{Layer, Moment, Sheet};
use super::shape::{BLACK, CURVE_WIDTH, Color, PAPER, RULE_WIDTH, Shape, Symbol, blend, hue};
use super::swarm::{Position, Swarm};

#[derive(Clone, Copy, Debug)]
pub(super) struct Trail {
    /// Negative in a backward run.
    pub duration: f64,
    /// The equal parts into which it is cut before any is judged straight.
    pub parts: u32,
}

/// Takes positions to the plane of the panel.
#[derive(Clone, Copy)]
pub(super) struct Lens {
    pub camera: Option<Camera>,
    pub ranges: [Option<Extent>; 2],
}

impl Lens {
    /// The values on the panel's axes, and how near the viewer the position is, from about -1 to 1.
    pub fn project(&self, position: Position) -> ([f64; 2], f64) {
        let Some(camera) = &self.camera else { return ([position[0], position[1]], 0.0) };
        let is_cut = |axis: usize| self.ranges[axis].is_some_and(|it| !(it.low..=it.high).contains(&position[axis]));
        let [right, up, nearness] = if is_cut(0) || is_cut(1) { [f64::NAN; 3] } else { camera.project(position) };
        ([right, up], nearness)
    }
}

pub(super) struct Bodies<'a> {
    pub swarm: &'a Swarm<'a>,
    pub lens: Lens,
    pub trail: Trail,
    /// The bounds, unless the frame of the figure already stands for them.
    pub walls: Option<[Position; 2]>,
}

impl Bodies<'_> {
    fn color(&self, body: usize) -> Color {
        /// Beyond this, colours tell no body from another and are only noise.
        const MOST_COLORED: usize = 150;
        self.swarm.look.color.unwrap_or(hue(if self.swarm.radii.len() <= MOST_COLORED { body } else { 0 }))
    }

    fn draw_trail(&self, view: &View, body: usize, now: f64) -> Vec<Shape> {
        let Swarm { radii, span, position, breaks, .. } = self.swarm;
        let then = if self.trail.duration.abs() < (now - span.0).abs() { now - self.trail.duration } else { span.0 };
        let (early, late) = (then.min(now), then.max(now));
        let mut times = breaks.as_ref().map_or(Vec::new(), |breaks| breaks(body, early, late));
        times.retain(|time| (early..late).contains(time));
        let parts = f64::from(self.trail.parts);
        times.extend((1..self.trail.parts).map(|part| early + (late - early) * (f64::from(part) / parts)));
        times.extend([early, late]);
        times.sort_unstable_by(f64::total_cmp);

        let (width, pallor) = if radii.len() <= 8 { (0.85 * CURVE_WIDTH, 0.3) } else { (0.65 * CURVE_WIDTH, 0.5) };
        let mut pen = Pen::new(view.frame, width, blend(self.color(body), PAPER, pallor), radii.len());
        let path = |time| view.place(self.lens.project(position(body, time)).0);
        pen.move_to(path(early));
        for pair in times.windows(2) {
            // A body that jumps, as across a periodic box, leaves no line.
            let (just_before, end) = (pair[1].next_down().max(pair[0]), path(pair[1]));
            let jumps = distance(path(just_before), end) > 1.0;
            pen.trace(view, &path, pair[0], if jumps { just_before } else { pair[1] });
            if jumps {
                pen.move_to(end);
            }
        }
        pen.shapes()
    }

    /// From back to front, and paler toward the back.
    fn draw_discs(&self, view: &View, now: f64, shapes: &mut Vec<Shape>) {
        /// A smaller disc would not show at all.
        const LEAST_RADIUS: f64 = 0.5;
        let Swarm { radii, radius, position, .. } = self.swarm;
        let dot = self.swarm.look.marker_radius.unwrap_or((60.0 / (radii.len() as f64).sqrt()).clamp(0.9, 3.5));
        let mut bodies: Vec<_> = (0..radii.len()).map(|body| (body, self.lens.project(position(body, now)))).collect();
        bodies.retain(|(_, (values, _))| !values[0].is_nan());
        bodies.sort_by(|(_, a), (_, b)| a.1.total_cmp(&b.1));
        for (body, (values, nearness)) in bodies {
            let radius = match radius(body, now) / self.lens.camera.map_or(1.0, |camera| camera.scale) {
                0.0 => dot,
                radius => view.length(0, radius).max(LEAST_RADIUS),
            };
            let haze = self.lens.camera.map_or(0.0, |_| (3.0 - 3.0 * nearness).round().clamp(0.0, 6.0) / 10.0);
            let (center, color) = (view.place(values), blend(self.color(body), PAPER, haze));
            if radius < 3.0 {
                shapes.extend(clipped_disc(view.frame, center, radius, color));
            } else {
                shapes.extend(clipped_disc(view.frame, center, radius, blend(self.color(body), BLACK, 0.6)));
                shapes.extend(clipped_disc(view.frame, center, radius - 0.7, color));
            }
        }
    }
}

impl Layer for Bodies<'_> {
    fn advance(&mut self, view: &View, moment: &Moment, sheet: &mut Sheet) {
        let place = |position| view.place(self.lens.project(position).0);
        if let Some([low, high]) = self.walls {
            let dimension = self.swarm.dimension;
            let mut pen = Pen::new(view.frame, RULE_WIDTH, BLACK, 1);
            let corner = |index: usize| place([0, 1, 2].map(|axis| [low, high][index >> axis & 1][axis]));
            for (index, axis) in (0..1 << dimension).flat_map(|index| (0..dimension).map(move |axis| (index, axis))) {
                if index >> axis & 1 == 0 {
                    pen.move_to(corner(index));
                    pen.line_to(corner(index | 1 << axis));
                }
            }
            sheet.passing.extend(pen.shapes());
        }
        if self.trail.duration != 0.0 {
            sheet.passing.extend((0..self.swarm.radii.len()).flat_map(|body| self.draw_trail(view, body, moment.time)));
        }
        self.draw_discs(view, moment.time, &mut sheet.passing);
        let stars = self.swarm.stars(moment.time).map(place).filter(|&center| view.frame.contains(center));
        sheet.passing.extend(stars.map(|center| Symbol::Star.shape(center, 1.2 * Symbol::RADIUS)));
    }
}

fn clipped_disc(frame: Rect, center: Point, radius: f64, color: Color) -> Option<Shape> {
    if frame.grown(-radius).contains(center) {
        return Some(Shape::Disc { center, radius, color });
    }
    let corners = (4.0 * radius).clamp(12.0, 2000.0) as u32;
    let corner = |index: u32| {
        let (sin, cos) = (TAU * f64::from(index) / f64::from(corners)).sin_cos();
        frame.nearest([center[0] + radius * cos, center[1] + radius * sin])
    };
    let reaches_in = distance(frame.nearest(center), center) < radius;
    reaches_in.then(|| Shape::Polygon { points: (0..corners).map(corner).collect(), color })
}
