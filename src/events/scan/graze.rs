//! Where a watch comes to zero with no speed to speak of. Whether and when it crosses there has no derivative.

use super::scanner::{Examined, Scanner};
use super::walk::LOOK_AHEAD;
use crate::events::state::RunState;
use crate::events::watch::Role;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{Segment, for_each_monotone_piece};

/// A graze turns within this many widths of the band from zero.
const DEPTH: f64 = 4.0;

/// Soon after it, the watch is this many widths away again. One that only decays into the band is not.
const DEPARTURE: f64 = 1024.0;

pub(crate) struct Grazes<'a> {
    pub(in crate::events) scanner: &'a Scanner,
    pub(in crate::events) segment: &'a Segment,
    pub(in crate::events) run: &'a RunState,
    pub(in crate::events) error: f64,
}

impl Grazes<'_> {
    /// The first offset in a span, past its start, at which one of the `wanted` watches grazes. If none does, its end.
    pub fn first(&self, [from, mut to]: [f64; 2], wanted: impl Fn(usize) -> bool) -> f64 {
        for examined in self.scanner.examined.iter().filter(|it| wanted(it.place.watch)) {
            let [buffer, slopes] = &mut [[0.0; MAX_TERMS]; 2];
            let coefficients = self.polynomial(examined, buffer);
            for_each_monotone_piece(polynomial::derivative(coefficients, slopes), to, self.segment.cpu, |turn| {
                if turn > from && turn < to && self.is_graze(examined, coefficients, turn) {
                    to = turn;
                }
            });
        }
        to
    }

    /// The watches that graze at an offset.
    pub fn at(&self, offset: f64) -> impl Iterator<Item = usize> {
        let grazes = move |it: &&Examined| self.is_graze(it, self.polynomial(it, &mut [0.0; MAX_TERMS]), offset);
        self.scanner.examined.iter().filter(grazes).map(|it| it.place.watch)
    }

    fn polynomial<'a>(&self, Examined { place, .. }: &Examined, buffer: &'a mut [f64; MAX_TERMS]) -> &'a [f64] {
        self.segment.polynomial(&self.segment.layout.watches[place.bundle], place.lane, buffer)
    }

    fn is_graze(&self, examined: &Examined, coefficients: &[f64], offset: f64) -> bool {
        // The rounding error of the function tells the size of its terms, even where they cancel.
        let size = polynomial::magnitude(coefficients, offset) + examined.band.at_start / examined.band.relative;
        let width = examined.band.width(coefficients, offset) + self.error * size;
        if polynomial::value(coefficients, offset).abs() > DEPTH * width {
            return false;
        }
        let ([first, second], watch) = (&mut [[0.0; MAX_TERMS]; 2], examined.place.watch);
        let slopes = polynomial::derivative(coefficients, first);
        let [slope, bend] = [slopes, polynomial::derivative(slopes, second)].map(|it| polynomial::value(it, offset));
        let side = &self.run.sides[watch];
        let earlier = self.scanner.marks.iter().rfind(|mark| mark.watch == watch && mark.offset < offset);
        let soon = offset + LOOK_AHEAD * self.run.history.proposed / self.segment.scale.abs();
        // Short steps see too little of the way out, so a parabola that holds until it has departed counts as well.
        let distance = |at: f64| polynomial::value(coefficients, at).abs() / (DEPARTURE * width);
        let by_parabola = offset + (2.0 * DEPARTURE * width / bend.abs()).sqrt();
        let departs = distance(soon) > 1.0 || (distance(by_parabola) - 1.0).abs() < 0.25;
        // The last of some dying bounces are as slow, but their times converge, and so do the derivatives of those.
        let is_hop = if examined.role == Role::Gap { bend < 0.0 } else { side.repeats.is_piling_up(self.run.time) };
        slope * slope <= 2.0 * DEPTH * width * bend.abs()
            && earlier.map_or(side.state, |mark| mark.state).is_clear
            && departs
            && !is_hop
    }
}
