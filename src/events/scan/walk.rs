//! Follows one watch through a segment, from one monotone piece to the next.

use super::{Approach, Band, LOOK_AHEAD, Mark};
use crate::events::dynamics::{Role, Watch};
use crate::events::motion::Jump;
use crate::events::side::{Side, Stance};
use crate::numeric::polynomial::{self, MAX_TERMS, Point};
use crate::numeric::{Cpu, for_each_monotone_piece};

const ROOT_PRECISION: f64 = 1e-9;

/// A crossing that never left the band has no sharp place. This share of its offset lets twins share an instant.
const IN_BAND_UNCERTAINTY: f64 = 1e-9;

/// An excursion within this many widths of the band is shallow.
const SHALLOW: f64 = 1e5;

/// A root is flat if rounding can move it by this share of its offset.
const FLAT: f64 = 1e-11;

/// A late crossing of an exact zero is past it by this share, where `sin(t) / t` has a series that does not underflow.
const LEAST_DELAY: f64 = 1e-80;

pub(super) struct Walk<'a> {
    pub watch: usize,
    pub description: Watch,
    pub coefficients: &'a [f64],
    pub band: Band,
    pub widest: f64,
    pub scale: f64,
    pub cpu: Cpu,
    pub stance: Stance,
    pub marks: &'a mut Vec<Mark>,
    /// Just past the first crossing that ends the step.
    pub ends_at: Option<f64>,
    /// The first place at which it only just reaches zero, or goes through flat.
    pub delicate_at: Option<f64>,
}

impl<'a> Walk<'a> {
    pub fn new(
        description: Watch,
        coefficients: &'a [f64],
        band: Band,
        stance: Stance,
        marks: &'a mut Vec<Mark>,
    ) -> Self {
        let (widest, ends_at, delicate_at) = (f64::INFINITY, None, None);
        Self {
            watch: 0,
            description,
            coefficients,
            band,
            widest,
            scale: 1.0,
            cpu: Cpu::Portable,
            stance,
            marks,
            ends_at,
            delicate_at,
        }
    }

    fn is_event(&self) -> bool {
        matches!(self.description.role, Role::Event(..))
    }

    fn wants(&self, sign: i8) -> bool {
        self.description.role.wants(sign, self.scale)
    }

    /// The side of a point, or 0 within the band.
    fn side_at(&self, point: Point) -> i8 {
        let width = if point.value.abs() > self.widest { 0.0 } else { self.band.width(self.coefficients, point.x) };
        i8::from(point.value > width) - i8::from(point.value < -width)
    }

    fn mark(&mut self, offset: f64, stance: Stance, approach: Option<Approach>, uncertainty: f64, rate: f64) {
        self.stance = stance;
        let (watch, sequence) = (self.watch, self.marks.len());
        self.marks.push(Mark { offset, watch, stance, approach, uncertainty, rate, sequence });
        if approach.is_some() && self.description.ends_step {
            self.ends_at = self.ends_at.or(Some(offset * (1.0 + LOOK_AHEAD) + 4.0 * uncertainty));
        }
    }

    fn come_clear(&mut self, offset: f64, sign: i8, approach: Option<Approach>) {
        self.mark(offset, Stance { sign, is_clear: true, is_rebounding: false }, approach, 0.0, 0.0);
    }

    /// Deals with what a jump has done to the watch.
    pub fn begin(&mut self, side: &Side, jump: Jump) {
        let (sign, stance) = (self.side_at(Point { x: 0.0, value: self.coefficients[0] }), self.stance);
        if sign == 0 {
            if jump == Jump::Set && !side.is_near_zero() {
                let sign = if self.is_event() { 0 } else { stance.sign };
                self.mark(0.0, Stance { sign, is_clear: false, is_rebounding: false }, None, 0.0, 0.0);
            } else if jump == Jump::Set && self.is_event() && !stance.is_clear && self.has_reversed(side.arrival_rate) {
                self.mark(0.0, Stance { is_rebounding: true, ..stance }, None, 0.0, 0.0);
            }
        } else if sign != stance.sign {
            let fires = self.wants(sign) && (!self.is_event() || stance.is_clear && jump != Jump::Set);
            let approach = if jump == Jump::None { Approach::Clear } else { Approach::Jumped };
            self.come_clear(0.0, sign, fires.then_some(approach));
        } else if !stance.is_clear {
            self.come_clear(0.0, sign, (stance.is_rebounding && jump == Jump::None).then_some(Approach::Sinking));
        }
    }

    /// Whether the function now moves against the way that it arrived, by more than rounding.
    fn has_reversed(&self, arrival_rate: f64) -> bool {
        let rate = self.coefficients.get(1).map_or(0.0, |slope| slope / self.scale.abs());
        arrival_rate != 0.0 && rate / arrival_rate < -64.0 * f64::EPSILON
    }

    pub fn go_to(&mut self, end: f64) {
        let mut buffer = [0.0; MAX_TERMS];
        let slopes = polynomial::derivative(self.coefficients, &mut buffer);
        let mut from = Point { x: 0.0, value: self.coefficients[0] };
        for_each_monotone_piece(slopes, end, self.cpu, |x| {
            if self.ends_at.is_none() {
                let to = Point { x, value: polynomial::value(self.coefficients, x) };
                self.follow(slopes, from, to);
                from = to;
            }
        });
    }

    /// Follows one monotone piece.
    fn follow(&mut self, slopes: &[f64], from: Point, to: Point) {
        let (sign, stance) = (self.side_at(to), self.stance);
        let is_within = |width: f64| to.value.abs() < SHALLOW * width;
        if stance.is_clear && is_within(self.widest) && is_within(self.band.width(self.coefficients, to.x)) {
            self.delicate_at.get_or_insert(to.x);
        }
        if sign == 0 || sign == stance.sign && stance.is_clear {
            return;
        }
        let is_crossing = match self.is_event() && !stance.is_clear {
            // An event leaves zero freely, unless a rebound has died within the band and it comes through again.
            true => stance.is_rebounding && sign == stance.sign,
            false => sign != stance.sign,
        };
        if is_crossing && self.wants(sign) {
            self.cross(slopes, from, to, sign);
        }
        if self.ends_at.is_none() {
            self.come_clear(to.x, sign, None);
        }
    }

    fn cross(&mut self, slopes: &[f64], from: Point, to: Point, sign: i8) {
        let approach = match (self.stance.is_clear || self.stance.sign == 0, from.x > 0.0) {
            (true, _) => Approach::Clear,
            (false, true) => Approach::Sinking,
            (false, false) if self.description.role == Role::Gap && !self.leaves_at_speed(slopes, from, to) => {
                Approach::Sinking
            }
            (false, false) => Approach::Immediate,
        };
        let mut offset = match self.stance.is_clear && from.value * to.value.signum() < 0.0 {
            true => polynomial::root_between(self.coefficients, slopes, from, to, ROOT_PRECISION),
            false => from.x,
        };
        let (width, slope) = (self.band.width(self.coefficients, offset), polynomial::value(slopes, offset));
        let mut spread = (approach == Approach::Clear).then(|| self.uncertainty(offset, width, slope, to.x - from.x));
        if spread.is_some_and(|spread| spread > FLAT * offset) && self.stance.is_clear {
            self.delicate_at.get_or_insert(offset);
        }
        if self.description.is_late {
            let width = width.max(LEAST_DELAY * to.value.abs());
            // Sharing an instant must not pull the crossing back to where the next branch is undefined.
            (offset, spread) = (self.leaves_band(slopes, from, to, width), spread.map(|spread| spread / 4.0));
        }
        let uncertainty = spread.unwrap_or(IN_BAND_UNCERTAINTY * offset);
        let is_transversal = slope.abs() > 1024.0 * f64::EPSILON * polynomial::magnitude(slopes, offset);
        let rate = if is_transversal { slope / self.scale.abs() } else { 0.0 };
        let stance = Stance { sign, is_clear: false, is_rebounding: false };
        self.mark(offset, stance, Some(approach), uncertainty, rate);
        if approach != Approach::Clear {
            // Others that sink at the same instant may take as long to show it.
            self.ends_at = self.ends_at.map(|_| to.x);
        }
    }

    /// Whether a gap that starts on zero is taken out of the band by its speed, and not just by a force.
    fn leaves_at_speed(&self, slopes: &[f64], from: Point, to: Point) -> bool {
        let offset = self.leaves_band(slopes, from, to, self.band.width(self.coefficients, 0.0));
        2.0 * slopes[0].abs() >= polynomial::value(slopes, offset).abs()
    }

    /// How far from a root the function stays within the band.
    fn uncertainty(&self, root: f64, width: f64, slope: f64, piece: f64) -> f64 {
        let mut reach = (width / slope.abs()).min(piece);
        // At a multiple root the slope says nothing.
        while reach > 1e-9 * piece && polynomial::value(self.coefficients, root + reach).abs() > 4.0 * width {
            reach *= 0.5;
        }
        reach + f64::EPSILON * root
    }

    fn leaves_band(&self, slopes: &[f64], from: Point, to: Point, width: f64) -> f64 {
        let edge = width.copysign(to.value);
        let [from, to] = [from, to].map(|point| Point { value: point.value - edge, ..point });
        if from.value * edge.signum() >= 0.0 {
            return from.x;
        }
        let mut shifted = [0.0; MAX_TERMS];
        shifted[..self.coefficients.len()].copy_from_slice(self.coefficients);
        shifted[0] -= edge;
        polynomial::root_between(&shifted[..self.coefficients.len()], slopes, from, to, ROOT_PRECISION)
    }
}
