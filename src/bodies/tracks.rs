//! The recorded motion of bodies: the path of every step of each.

use std::fmt;
use std::sync::Arc;

use nalgebra::SVector;

use super::Point;
use super::blueprint::Blueprint;
use super::path::{Path, derivative};
use crate::error::Error;
use crate::numeric::Time;

/// The motion of bodies, which can be evaluated at any time to the accuracy of the run itself.
///
/// A body is given by its index. One that the group has never had panics, like an index out of range.
#[derive(Clone)]
pub struct Tracks<const D: usize> {
    #[cfg_attr(not(feature = "plot"), expect(dead_code, reason = "only figures read it"))]
    blueprint: Arc<Blueprint<D>>,
    span: Option<(f64, f64)>,
    tracks: Vec<Track<D>>,
    /// Each holds from its time on.
    params: Vec<(f64, Vec<f64>)>,
    /// The error that ended the latest run, for figures to show.
    pub(crate) failure: Option<Error>,
}

#[derive(Clone)]
struct Track<const D: usize> {
    id: String,
    pieces: Vec<Piece>,
    terms: Vec<Point<D>>,
    /// Each holds from its time on.
    radii: Vec<(f64, f64)>,
    /// When the body was removed.
    end: f64,
}

/// A path, which holds until the next one starts.
#[derive(Clone)]
struct Piece {
    start: f64,
    origin: Time,
    scale: f64,
    terms: std::ops::Range<usize>,
}

impl<const D: usize> Tracks<D> {
    pub(super) fn new(blueprint: Arc<Blueprint<D>>) -> Self {
        Self { tracks: Vec::new(), blueprint, span: None, params: Vec::new(), failure: None }
    }

    /// Returns false if they have begun already.
    pub(super) fn begin(&mut self, time: f64, params: &[f64]) -> bool {
        let is_new = self.span.is_none();
        if is_new {
            self.span = Some((time, time));
            self.note_params(time, params);
        }
        is_new
    }

    /// Begins the track of the next body.
    pub(super) fn open(&mut self, id: &str, time: f64, radius: f64, path: &Path<D>) {
        if self.span.is_some() {
            let (id, radii) = (id.to_owned(), vec![(time, radius)]);
            self.tracks.push(Track { id, pieces: Vec::new(), terms: Vec::new(), radii, end: f64::INFINITY });
            self.add(self.tracks.len() - 1, time, path);
        }
    }

    pub(super) fn close(&mut self, body: usize, time: f64) {
        self.tracks.get_mut(body).into_iter().for_each(|track| track.end = time);
    }

    pub(super) fn resize(&mut self, body: usize, time: f64, radius: f64) {
        self.tracks.get_mut(body).into_iter().for_each(|track| track.radii.push((time, radius)));
    }

    pub(super) fn note_params(&mut self, time: f64, params: &[f64]) {
        self.params.extend(self.span.map(|_| (time, params.to_vec())));
    }

    /// Does nothing until the tracks have begun.
    #[inline]
    pub(super) fn add(&mut self, body: usize, start: f64, path: &Path<D>) {
        let Some(Track { pieces, terms, .. }) = self.tracks.get_mut(body) else { return };
        if let Some(empty) = pieces.pop_if(|piece| piece.start == start) {
            terms.truncate(empty.terms.start);
        }
        pieces.push(Piece {
            start,
            origin: path.origin,
            scale: path.scale,
            terms: terms.len()..terms.len() + path.terms.len(),
        });
        terms.extend_from_slice(&path.terms);
    }

    #[inline]
    pub(super) fn extend_to(&mut self, time: f64) {
        self.span.iter_mut().for_each(|span| span.1 = time);
    }

    /// The first and the last time, or none if nothing was recorded.
    pub fn span(&self) -> Option<(f64, f64)> {
        self.span
    }

    /// The part of the [`span`](Self::span) in which a body was present, if any.
    pub fn lifetime(&self, body: usize) -> Option<(f64, f64)> {
        let (last, track) = (self.span?.1, &self.tracks[body]);
        Some((track.pieces.first()?.start, track.end.min(last))).filter(|(start, end)| start <= end)
    }

    /// The position of a body at a time; at a jump, after it. None outside its [`lifetime`](Self::lifetime).
    pub fn position(&self, body: usize, time: f64) -> Option<SVector<f64, D>> {
        self.derivative(body, time, 0, |start| start <= time)
    }

    /// The velocity of a body at a time; at a jump, after it. None outside its [`lifetime`](Self::lifetime).
    pub fn velocity(&self, body: usize, time: f64) -> Option<SVector<f64, D>> {
        self.derivative(body, time, 1, |start| start <= time)
    }

    /// Like [`velocity`](Self::velocity), but at a jump, before it.
    pub fn velocity_before(&self, body: usize, time: f64) -> Option<SVector<f64, D>> {
        self.derivative(body, time, 1, |start| start < time)
    }

    /// The radius of a body at a time; at a merger, after it. None outside its [`lifetime`](Self::lifetime).
    pub fn radius(&self, body: usize, time: f64) -> Option<f64> {
        self.lifetime(body).filter(|&(start, end)| (start..=end).contains(&time))?;
        Some(*latest(&self.tracks[body].radii, time))
    }

    /// In the last piece that `has_begun`, or else in the first.
    fn derivative(&self, body: usize, time: f64, order: usize, has_begun: impl Fn(f64) -> bool) -> Option<Point<D>> {
        self.lifetime(body).filter(|&(start, end)| (start..=end).contains(&time))?;
        let Track { pieces, terms, .. } = &self.tracks[body];
        let piece = &pieces[pieces.partition_point(|piece| has_begun(piece.start)).saturating_sub(1)];
        Some(derivative(&terms[piece.terms.clone()], order, Time::new(time).since(piece.origin), piece.scale))
    }

    pub(crate) fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tracks.iter().map(|track| &*track.id)
    }
}

/// What figures ask.
#[cfg(feature = "plot")]
impl<const D: usize> Tracks<D> {
    /// The times between two others at which a body begins a new step, among them all its bounces.
    pub(crate) fn breaks(&self, body: usize, from: f64, to: f64) -> Vec<f64> {
        let pieces = &self.tracks[body].pieces;
        let later = &pieces[pieces.partition_point(|piece| piece.start <= from)..];
        later.iter().map(|piece| piece.start).take_while(|&start| start < to).collect()
    }

    pub(crate) fn bounds(&self) -> Option<[Point<D>; 2]> {
        self.blueprint.scenery.bounds
    }

    /// Whether the surfaces differ from time to time. None if there are none to draw.
    pub(crate) fn do_surfaces_move(&self) -> Option<bool> {
        let (mut gaps, time) =
            (self.blueprint.scenery.gaps.iter().filter(|gap| gap.is_drawn).peekable(), self.blueprint.width());
        let varies = |param: usize| self.params.iter().any(|(_, params)| params[param] != self.params[0].1[param]);
        gaps.peek()?;
        Some(
            gaps.flat_map(|gap| gap.program.inputs())
                .any(|input| input == time || input > time && varies(input - time - 1)),
        )
    }

    /// Whether a body of no size, with the default variables, would be behind a surface at a time and a place.
    pub(crate) fn solid_at(&self, time: f64) -> impl FnMut(&[f64]) -> bool {
        let mut values = [&self.blueprint.bodies.defaults[..], &[time], &latest(&self.params, time)[..]].concat();
        let mut registers = crate::expr::Registers::default();
        values[super::Body::<D>::MASS] = 1.0;
        move |place| {
            values[..D].copy_from_slice(&place[..D]);
            let mut gaps = self.blueprint.scenery.gaps.iter().filter(|gap| gap.is_drawn);
            gaps.any(|gap| gap.program.run(&values, &mut registers).output(0) < 0.0)
        }
    }
}

/// Of some values that each hold from a time on, the one that holds at a time.
fn latest<T>(values: &[(f64, T)], time: f64) -> &T {
    &values[values.partition_point(|value| value.0 <= time).saturating_sub(1)].1
}

impl<const D: usize> fmt::Debug for Tracks<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracks").field("span", &self.span).field("bodies", &self.tracks.len()).finish_non_exhaustive()
    }
}
