//! A trajectory as a line.
//!
//! Each piece is followed by itself, from end to end. So the line passes through every bounce, however short the
//! flight, and a gap between two pieces is a jump and is drawn as one.

use std::borrow::Borrow;

use super::axis::Extent;
use super::geometry::{Point, View, between, distance};
use super::pen::Pen;
use super::scene::{Layer, Moment, Sheet};
use super::shape::{BLACK, CURVE_WIDTH, Color, PAPER, RULE_WIDTH, Shape, blend};
use crate::record::Piece;

/// A line is halved about this often in all, which takes a second. A smooth one needs far less.
const MOST_SPLITS: usize = 1_000_000;

/// What runs along an axis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Coordinate {
    Time,
    /// Outputs are numbered on from the states.
    State(usize),
}

impl Coordinate {
    fn on(self, piece: &Piece, fraction: f64) -> f64 {
        match self {
            Self::Time => piece.time_at(fraction),
            Self::State(state) => piece.value_at(state, fraction),
        }
    }

    pub fn of(self, time: f64, state: &[f64]) -> f64 {
        match self {
            Self::Time => time,
            Self::State(index) => state[index],
        }
    }

    pub fn extent(self, pieces: &[impl Borrow<Piece>]) -> Extent {
        Extent::of(self.samples(pieces))
    }

    pub fn samples(self, pieces: &[impl Borrow<Piece>]) -> impl Iterator<Item = f64> {
        let parts = 2 * parts(pieces.len());
        pieces.iter().flat_map(move |piece| {
            (0..=parts).map(move |part| self.on(piece.borrow(), f64::from(part) / f64::from(parts)))
        })
    }
}

/// The equal parts into which each piece is cut before any is judged straight.
fn parts(pieces: usize) -> u32 {
    (200_000 / pieces.max(1)).clamp(2, 12) as u32
}

pub(super) struct Curve<'a> {
    pieces: &'a [Piece],
    coordinates: [Coordinate; 2],
    color: Color,
    /// The number of curves in the figure.
    crowd: usize,
    /// The piece, and the fraction of it, that the line has come to.
    reached: (usize, f64),
    /// For the motion and for its jumps.
    pens: Option<[Pen; 2]>,
    /// Many dashed lines merge into a pattern, so then jumps are pale instead.
    are_jumps_dashed: bool,
}

impl<'a> Curve<'a> {
    pub fn new(pieces: &'a [Piece], coordinates: [Coordinate; 2], color: Color, crowd: usize) -> Self {
        Self { pieces, coordinates, color, crowd, reached: (0, 0.0), pens: None, are_jumps_dashed: false }
    }

    fn place(&self, view: &View, piece: &Piece, fraction: f64) -> Point {
        view.place([self.coordinates[0].on(piece, fraction), self.coordinates[1].on(piece, fraction)])
    }

    /// A long line is thinner, so that its turns stay apart.
    fn width(&self, view: &View) -> f64 {
        const LONG: f64 = 8000.0;
        let stride = (self.pieces.len() / 500) | 1;
        let chords = self.pieces.iter().step_by(stride).flat_map(|piece| {
            [0.0, 0.25, 0.5, 0.75].map(|from| [from, from + 0.25].map(|fraction| self.place(view, piece, fraction)))
        });
        let length: f64 = chords.filter_map(|ends| view.frame.clip(ends)).map(|[from, to]| distance(from, to)).sum();
        CURVE_WIDTH * (LONG / (1.0 + length * stride as f64)).powf(0.35).clamp(0.55, 1.0)
    }

    fn take_pens(&mut self, view: &View) -> [Pen; 2] {
        const MOST_DASHED: usize = 150;
        self.pens.take().unwrap_or_else(|| {
            let mut jumps = (self.pieces.windows(2))
                .filter(|pair| is_jump(view, self.place(view, &pair[0], 1.0), self.place(view, &pair[1], 0.0)));
            self.are_jumps_dashed = jumps.nth(MOST_DASHED / self.crowd).is_none();
            let pale = blend(self.color, PAPER, if self.are_jumps_dashed { 0.25 } else { 0.65 });
            [(self.width(view), self.color), (RULE_WIDTH, pale)]
                .map(|(width, color)| Pen::new(view.frame, width, color, self.crowd))
        })
    }

    fn draw_jump(&self, view: &View, pen: &mut Pen, ends: [Point; 2]) {
        const DASH: f64 = 2.6;
        let Some([from, to]) = view.frame.clip(ends) else { return };
        let dashes = if self.are_jumps_dashed { (distance(from, to) / (2.0 * DASH)) as u32 + 1 } else { 1 };
        let along = |half_periods: u32| between(from, to, f64::from(half_periods) / f64::from(2 * dashes - 1));
        for dash in 0..dashes {
            pen.move_to(along(2 * dash));
            pen.line_to(along(2 * dash + 1));
        }
    }
}

fn is_jump(view: &View, from: Point, to: Point) -> bool {
    distance(from, to) > 0.5 + 2.0 * view.rounding()
}

impl Layer for Curve<'_> {
    fn advance(&mut self, view: &View, moment: &Moment, sheet: &mut Sheet) {
        let [mut line, mut jumps] = self.take_pens(view);
        let parts = parts(self.pieces.len());
        line.most_splits = (MOST_SPLITS / (self.pieces.len() * parts as usize).max(1)).clamp(16, 2000) as u32;
        while let Some(piece) = self.pieces.get(self.reached.0) {
            let curve = |fraction| self.place(view, piece, fraction);
            let (from, [start, end]) = (self.reached.1, piece.times);
            let is_whole = moment.has_reached(end);
            let to = if is_whole { 1.0 } else { ((moment.time - start) / (end - start)).max(from).min(1.0) };
            let ends = [line.position(), curve(from)];
            if is_jump(view, ends[0], ends[1]) {
                self.draw_jump(view, &mut jumps, ends);
            } else {
                line.line_to(ends[1]);
            }
            if distance(ends[0], ends[1]) != 0.0 {
                line.move_to(ends[1]);
            }
            let cut = |part: u32| from + (to - from) * f64::from(part) / f64::from(parts);
            (0..parts).for_each(|part| line.trace(view, &curve, cut(part), cut(part + 1)));
            if !is_whole {
                self.reached.1 = to;
                break;
            }
            self.reached = (self.reached.0 + 1, 0.0);
        }
        let shapes = line.shapes();
        let is_speck = matches!(&shapes[..], [Shape::Line { points, .. }]
            if points.iter().all(|&point| distance(point, points[0]) < CURVE_WIDTH));
        sheet.lasting.extend(jumps.shapes().into_iter().chain(shapes));
        let center = line.position();
        if (moment.is_animated || is_speck) && view.frame.grown(0.1).contains(center) {
            let discs = [(4.4, blend(self.color, BLACK, 0.6)), (3.6, self.color)];
            sheet.passing.extend(discs.map(|(radius, color)| Shape::Disc { center, radius, color }));
        }
        self.pens = Some([line, jumps]);
    }
}
