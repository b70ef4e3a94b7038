//! The recorded motion of bodies: the path of every step of each.

use std::fmt;
use std::sync::Arc;

use nalgebra::SVector;

use super::Point;
use super::blueprint::Blueprint;
use super::path::{Path, derivative};
use crate::numeric::Time;

/// The motion of bodies, which can be evaluated at any time to the accuracy of the run itself.
///
/// A body is given by its index. One that the group does not have panics, like an index out of range.
#[derive(Clone)]
pub struct Tracks<const D: usize> {
    pub(super) blueprint: Arc<Blueprint<D>>,
    span: Option<(f64, f64)>,
    tracks: Vec<Track<D>>,
}

#[derive(Clone, Default)]
struct Track<const D: usize> {
    pieces: Vec<Piece>,
    terms: Vec<Point<D>>,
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
        Self { tracks: Vec::new(), blueprint, span: None }
    }

    pub(super) fn begin(&mut self, time: f64, paths: &[Path<D>]) {
        if self.span.is_none() {
            (self.span, self.tracks) = (Some((time, time)), vec![Track::default(); paths.len()]);
            paths.iter().enumerate().for_each(|(body, path)| self.add(body, time, path));
        }
    }

    /// Does nothing until the tracks have begun.
    #[inline]
    pub(super) fn add(&mut self, body: usize, start: f64, path: &Path<D>) {
        let Some(Track { pieces, terms }) = self.tracks.get_mut(body) else { return };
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

    /// The position of a body at a time; at a jump, after it. None outside the [`span`](Self::span).
    pub fn position(&self, body: usize, time: f64) -> Option<SVector<f64, D>> {
        self.derivative(body, time, 0)
    }

    /// The velocity of a body at a time; at a jump, after it. None outside the [`span`](Self::span).
    pub fn velocity(&self, body: usize, time: f64) -> Option<SVector<f64, D>> {
        self.derivative(body, time, 1)
    }

    fn derivative(&self, body: usize, time: f64, order: usize) -> Option<Point<D>> {
        self.span.filter(|&(start, end)| (start..=end).contains(&time))?;
        let Track { pieces, terms } = &self.tracks[body];
        let piece = &pieces[pieces.partition_point(|piece| piece.start <= time).checked_sub(1)?];
        Some(derivative(&terms[piece.terms.clone()], order, Time::new(time).since(piece.origin), piece.scale))
    }

    /// The times between two others at which a body begins a new step, among them all its bounces.
    #[cfg(feature = "plot")]
    pub(crate) fn breaks(&self, body: usize, from: f64, to: f64) -> Vec<f64> {
        let pieces = &self.tracks[body].pieces;
        let later = &pieces[pieces.partition_point(|piece| piece.start <= from)..];
        later.iter().map(|piece| piece.start).take_while(|&start| start < to).collect()
    }

    /// The radii, and the corners of the walls.
    #[cfg(feature = "plot")]
    pub(crate) fn scenery(&self) -> (&[f64], Option<[Point<D>; 2]>) {
        (&self.blueprint.radii, self.blueprint.bounds)
    }
}

impl<const D: usize> fmt::Debug for Tracks<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracks").field("span", &self.span).field("bodies", &self.tracks.len()).finish_non_exhaustive()
    }
}
