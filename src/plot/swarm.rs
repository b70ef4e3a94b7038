//! Many bodies, in a plane or in projected space.
//!
//! Trails share a fixed amount of ink: a few bodies show their whole history, hundreds a short tail, and thousands
//! none. The caption says which.

use super::axis::Extent;
use super::camera::{Camera, WireBox};
use super::discs::{Bodies, Lens, Trail};
use super::scene::{Axes, Mark, Panel, Quantity, Scene, Solid, clock, uneven_shares};
use super::shape::{Look, Symbol};
use crate::error::Error;

/// A place in space. In two dimensions the last coordinate is ignored.
pub(super) type Position = [f64; 3];

/// Bodies in motion as plain data, for [`Plot::swarm`](super::Plot::swarm).
pub(crate) struct Swarm<'a> {
    /// 2 or 3.
    pub dimension: usize,
    /// The greatest of each body; 0 for a point mass.
    pub radii: Vec<f64>,
    /// That of a body at a time.
    pub radius: Box<dyn Fn(usize, f64) -> f64 + 'a>,
    pub surfaces: Option<&'a dyn Surfaces>,
    /// The first and the last time.
    pub span: (f64, f64),
    /// Where a body is at a time in the span, or NaN if it is absent. It is called up to a few million times, in no particular order.
    pub position: Box<dyn Fn(usize, f64) -> Position + 'a>,
    /// Makes trails pass exactly through bounces.
    pub breaks: Option<Breaks<'a>>,
    /// The low and the high corner of a box to draw. The view includes it.
    pub bounds: Option<[Position; 2]>,
    pub marks: Vec<SwarmMark<'a>>,
    pub(super) look: Look,
    pub failure: Option<&'a Error>,
}

/// The solid parts of space.
pub(crate) trait Surfaces {
    fn do_move(&self) -> bool;
    fn at(&self, time: f64) -> Box<dyn FnMut(Position) -> bool + '_>;
}

/// In space, a point of the page is solid if any that projects to it is.
fn solid(surfaces: &dyn Surfaces, camera: Option<Camera>) -> Solid<'_> {
    Box::new(move |moment| {
        let mut is_solid = surfaces.at(moment.time);
        Box::new(move |[x, y]| match camera {
            Some(camera) => camera.ray([x, y]).any(&mut is_solid),
            None => is_solid([x, y, 0.0]),
        })
    })
}

/// The times at which a body's path has a corner. Those outside the given earlier and later time may be left out.
type Breaks<'a> = Box<dyn Fn(usize, f64, f64) -> Vec<f64> + 'a>;

/// Something to show beside the bodies. An empty label stays out of the legend.
pub(crate) enum SwarmMark<'a> {
    /// Points that each appear at a time and stay, such as collisions. In the order of the run.
    Points { label: String, points: Vec<(f64, Position)> },
    /// A star that moves with time, such as an attractor.
    Moving { label: String, position: Box<dyn Fn(f64) -> Position + 'a> },
}

impl Swarm<'_> {
    /// In three dimensions, `ranges` and `labels` apply to two sides of the box.
    pub(super) fn scene(&self, ranges: [Option<Extent>; 2], labels: &[String; 2], is_animated: bool) -> Scene<'_> {
        /// Every body changes pixels in every frame, so crowds get fewer frames.
        const MOST_DISCS: usize = 250_000;
        let mut extents = self.extents();
        (0..2).for_each(|axis| extents[axis] = ranges[axis].unwrap_or(extents[axis]));
        let is_empty = self.radii.is_empty() || extents[..self.dimension].iter().any(|extent| extent.is_empty());
        let camera = (self.dimension == 3 && !is_empty).then(|| Camera::new(extents));
        let lens = Lens { camera, ranges };
        let is_walled = |axis: usize| {
            self.bounds.is_some_and(|[low, high]| extents[axis] == Extent { low: low[axis], high: high[axis] })
        };
        let mut panel = match camera {
            Some(camera) => Panel::new(camera.extents().map(|extent| Quantity::new("", extent)), Axes::Hidden),
            None => {
                let quantity = |(axis, name): (usize, &str)| Quantity {
                    margin: if is_walled(0) && is_walled(1) { 0.0 } else { Quantity::MARGIN },
                    ..Quantity::new(name, if is_empty { Extent::EMPTY } else { extents[axis] })
                };
                Panel::new([(0, "x"), (1, "y")].map(quantity), Axes::Equal)
            }
        };
        if is_empty {
            panel.excuse = "no bodies to show".to_owned();
            return Scene::new(vec![panel], (self.span.1, self.span.1));
        }
        self.add_marks(&mut panel, lens);
        if let Some(surfaces) = self.surfaces {
            panel.do_solids_move = surfaces.do_move();
            panel.solids.push(solid(surfaces, camera));
        }
        let frames = (MOST_DISCS / self.radii.len()).clamp(30, Scene::FRAMES);
        let trail = self.trail(extents, is_animated);
        let is_closed = (0..self.dimension).all(is_walled);
        panel.layers.push(Box::new(Bodies { swarm: self, lens, trail, walls: self.bounds.filter(|_| !is_closed) }));
        if let Some(camera) = camera {
            let label =
                |axis: usize, name: &str| labels.get(axis).filter(|it| !it.is_empty()).map_or(name, |it| it).into();
            let labels = [label(0, "x"), label(1, "y"), label(2, "z")];

            panel.layers.push(Box::new(WireBox { camera, labels, is_closed, is_drawn: false }));
        }
        let mut scene = Scene { frames, caption: self.caption(trail), ..Scene::new(vec![panel], self.span) };
        scene.note_failure(&self.look.label, self.failure);
        scene
    }

    fn add_marks<'s>(&'s self, panel: &mut Panel<'s>, lens: Lens) {
        let count = |mark: &SwarmMark| if let SwarmMark::Points { points, .. } = mark { points.len() } else { 0 };
        let crowd = self.marks.iter().map(count).sum();
        // The first marker is a disc, and would pass for a body.
        panel.new_marker("", None);
        for mark in &self.marks {
            match mark {
                SwarmMark::Points { label, points } => {
                    let marks = points.iter().map(|&(time, at)| Mark { time: Some(time), values: lens.project(at).0 });
                    let symbol = panel.new_marker(label, None);
                    panel.mark(symbol, marks.collect(), crowd, self.look.marker_radius);
                }
                SwarmMark::Moving { label, .. } => panel.name(Symbol::Star, label),
            }
        }
    }

    fn time_at(&self, share: f64) -> f64 {
        let (start, end) = self.span;
        ((1.0 - share) * start + share * end).max(start.min(end)).min(start.max(end))
    }

    /// The box that holds the bounds, the bodies and the moving marks.
    fn extents(&self) -> [Extent; 3] {
        let mut extents = [Extent::EMPTY; 3];
        let mut include = |position: Position, radius: f64| {
            for (extent, center) in extents.iter_mut().zip(position) {
                *extent = extent.union(Extent::of([center - radius, center + radius]));
            }
        };
        let samples = (200_000 / self.radii.len().max(1)).clamp(8, 4000) as u32;
        for time in uneven_shares(samples).chain([1.0]).map(|share| self.time_at(share)) {
            self.radii.iter().enumerate().for_each(|(body, &radius)| include((self.position)(body, time), radius));
            self.stars(time).for_each(|position| include(position, 0.0));
        }
        let Some([low, high]) = self.bounds else { return extents };
        [0, 1, 2].map(|axis| {
            // Walls may hold the centres of bodies, which then overhang them.
            let (walls, all) = (Extent::of([low[axis], high[axis]]), extents[axis]);
            let overhang = self.radii.iter().fold(1e-6 * walls.half(), |most, &radius| most.max(1.001 * radius));
            let is_held = all.low >= walls.low - overhang && all.high <= walls.high + overhang;
            if is_held { walls } else { walls.union(all) }
        })
    }

    pub(super) fn stars(&self, time: f64) -> impl Iterator<Item = Position> {
        self.marks.iter().filter_map(move |mark| match mark {
            SwarmMark::Moving { position, .. } => Some(position(time)),
            SwarmMark::Points { .. } => None,
        })
    }

    fn trail(&self, extents: [Extent; 3], is_animated: bool) -> Trail {
        /// A trail shorter than this would hide under its body.
        const SHORTEST: f64 = 0.012;
        const PROBES: u32 = 256;
        const INSTANT: f64 = 1e-6;
        let size = 2.0 * extents[..self.dimension].iter().map(|extent| extent.half()).fold(0.0, f64::max);
        let count = self.radii.len();
        let speeds = uneven_shares(PROBES).enumerate().map(|(probe, share)| {
            let [from, to] = [share, share + INSTANT].map(|share| (self.position)(probe % count, self.time_at(share)));
            (0..self.dimension).map(|axis| ((to[axis] - from[axis]) / size).powi(2)).sum::<f64>().sqrt() / INSTANT
        });
        // Lengths are those of a typical body, in sizes of the view.
        let whole = speeds.filter(|speed| speed.is_finite()).sum::<f64>() / f64::from(PROBES);
        let allowed = (400.0 / count as f64).max(20.0) / count as f64;
        let share = if is_animated { (allowed.min(2.0) / 2.0 / whole).min(0.08) } else { (allowed / whole).min(1.0) };
        let share = if allowed < SHORTEST * if is_animated { 2.0 } else { 1.0 } { 0.0 } else { share };
        Trail { duration: share * (self.span.1 - self.span.0), parts: (40.0 * share * whole) as u32 + 2 }
    }

    fn caption(&self, trail: Trail) -> String {
        let (start, end) = self.span;
        let now = clock(end, end - start);
        match trail.duration == 0.0 || trail.duration == end - start {
            true => now,
            false => {
                let [from, to] = [end - trail.duration, end].map(|time| clock(time, 20.0 * trail.duration));
                format!("{to}, with trails from {from}")
            }
        }
    }
}
