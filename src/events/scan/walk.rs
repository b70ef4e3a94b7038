//! Follows one watch through a segment, from one monotone piece to the next.

use super::band::Band;
use super::tangency::{LocalError, Remedy, remedy};
use crate::events::side::{Recoil, Side, SignState};
use crate::events::state::Jump;
use crate::events::watch::{Approach, Crossing, Role, Watch};
use crate::numeric::polynomial::{self, MAX_TERMS, Point};
use crate::numeric::{Cpu, SPEED_RESOLUTION, for_each_monotone_piece};

/// The search runs this share past the end of a step, to see whether a function that arrives on zero goes through.
/// The polynomial's error there is at most twice that at the end.
pub(super) const LOOK_AHEAD: f64 = 1.0 / 64.0;

/// A relative distance that is far above rounding and whose square is below it. Newton's method stops at a step this
/// small, and crossings that have no sharp place share an instant within it.
const COARSE: f64 = 1e-9;

/// An excursion within this many widths of the band gets a second look, since the band may be off by that much.
pub(super) const SHALLOW: f64 = 1e5;

/// A root gets a second look if rounding can move it by this share of its offset, which is `SHALLOW` times the usual.
const FLAT: f64 = SHALLOW * 0.5 * f64::EPSILON;

/// A slope is rounding error unless it is this large beside the terms that it is the sum of.
const SLOPE_RESOLUTION: f64 = 1024.0 * f64::EPSILON;

/// A late crossing of an exact zero is past it by this share, where `sin(t) / t` has a series that does not underflow.
const LEAST_DELAY: f64 = 1e-80;

/// A place where a watch's sign state changes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub offset: f64,
    pub watch: usize,
    pub state: SignState,
    /// None where nothing fires.
    pub approach: Option<Approach>,
    /// How far rounding could move the offset.
    pub uncertainty: f64,
    /// The function's rate in time at a crossing, or 0 if it only grazes.
    pub rate: f64,
    /// Keeps one watch's marks in order where their offsets tie.
    pub(super) sequence: usize,
}

impl Mark {
    /// A switch whose function stays on zero goes to that side at once.
    pub(super) fn to_zero(watch: usize, sequence: usize) -> Self {
        let (state, approach) = (SignState::leaving(0), Some(Approach::Immediate));
        Self { offset: 0.0, watch, state, approach, uncertainty: 0.0, rate: 0.0, sequence }
    }

    pub fn crossing(&self) -> Option<Crossing> {
        let approach = self.approach.filter(|approach| !matches!(approach, Approach::Escaped(_)))?;
        Some(Crossing { watch: self.watch, sign: self.state.sign, approach })
    }
}

/// One watch as a polynomial in the offset, from 0 to `end`.
#[derive(Clone, Copy)]
pub(super) struct Curve<'a> {
    pub index: usize,
    pub watch: Watch,
    pub coefficients: &'a [f64],
    pub band: Band,
    pub end: f64,
    /// Time for each unit of offset.
    pub scale: f64,
    pub cpu: Cpu,
}

pub(super) struct Walked {
    pub band: Band,
    /// The width of the band at the end. It settles the side of most points without a sum of their own.
    pub widest: f64,
    /// Where the step should end: just past the first crossing that changes the motion, or short of a near tangency.
    pub ends_at: Option<f64>,
}

/// Appends the marks of a watch. None if its polynomial is not finite. `error_at` serves the second look.
#[inline]
pub(super) fn search(
    mut curve: Curve<'_>,
    side: &Side,
    jump: Jump,
    marks: &mut Vec<Mark>,
    error_at: impl FnOnce(f64) -> Option<LocalError>,
) -> Option<Walked> {
    let first_mark = marks.len();
    let (mut walked, tangency) = Walk::through(curve, side, jump, marks)?;
    match tangency.and_then(|offset| remedy(curve.coefficients, curve.band, offset, error_at(offset)?)) {
        // A change of mode that is made in error is undone at once, so only other crossings need the wider band.
        Some(Remedy::Widen(extra)) if !curve.watch.role.changes_mode() => {
            marks.truncate(first_mark);
            curve.band.at_start += extra;
            walked = Walk::through(curve, side, jump, marks)?.0;
        }
        Some(Remedy::EndAt(end)) => {
            marks.retain(|mark| mark.watch != curve.index || mark.offset <= end);
            walked.ends_at = Some(end);
        }
        _ => {}
    }
    Some(walked)
}

struct Walk<'a> {
    curve: Curve<'a>,
    slopes: &'a [f64],
    widest: f64,
    state: SignState,
    marks: &'a mut Vec<Mark>,
    ends_at: Option<f64>,
    /// The first place at which the watch only just reaches zero, or goes through flat.
    tangency: Option<f64>,
}

impl Walk<'_> {
    fn through(curve: Curve<'_>, side: &Side, jump: Jump, marks: &mut Vec<Mark>) -> Option<(Walked, Option<f64>)> {
        let (Curve { coefficients, band, end, cpu, .. }, mut buffer) = (curve, [0.0; MAX_TERMS]);
        let widest = Some(band.width(coefficients, end)).filter(|width| width.is_finite())?;
        let slopes = polynomial::derivative(coefficients, &mut buffer);
        let mut walk = Walk { curve, slopes, widest, state: side.state, marks, ends_at: None, tangency: None };
        let mut from = Point { x: 0.0, value: coefficients[0] };
        walk.begin(from, side, jump);
        for_each_monotone_piece(slopes, end, cpu, |x| {
            if walk.ends_at.is_none() {
                let to = Point { x, value: polynomial::value(coefficients, x) };
                walk.follow(std::mem::replace(&mut from, to), to);
            }
        });
        Some((Walked { band, widest, ends_at: walk.ends_at }, walk.tangency))
    }

    fn width(&self, offset: f64) -> f64 {
        self.curve.band.width(self.curve.coefficients, offset)
    }

    fn wants(&self, sign: i8) -> bool {
        self.curve.watch.role.wants(sign, self.curve.scale)
    }

    /// The side of a point, or 0 within the band.
    fn side_at(&self, point: Point) -> i8 {
        let width = if point.value.abs() > self.widest { 0.0 } else { self.width(point.x) };
        i8::from(point.value > width) - i8::from(point.value < -width)
    }

    fn mark(&mut self, offset: f64, state: SignState, approach: Option<Approach>, uncertainty: f64, rate: f64) {
        let (watch, sequence) = (self.curve.index, self.marks.len());
        self.state = state;
        self.marks.push(Mark { offset, watch, state, approach, uncertainty, rate, sequence });
        if self.curve.watch.ends_step && !matches!(approach, None | Some(Approach::Escaped(_))) {
            self.ends_at = self.ends_at.or(Some(offset * (1.0 + LOOK_AHEAD) + 4.0 * uncertainty));
        }
    }

    /// Deals with what a jump has done to the watch.
    fn begin(&mut self, start: Point, side: &Side, jump: Jump) {
        let (sign, state, is_event) = (self.side_at(start), self.state, self.curve.watch.role.is_event());
        let (state, approach) = match sign {
            0 if jump != Jump::Set => return,
            0 if !side.is_near_zero() && !is_event => (SignState::leaving(state.sign), None),
            0 if !side.is_near_zero() => (SignState { recoil: Recoil::Placed, ..SignState::leaving(0) }, None),
            0 if (is_event || self.curve.watch.is_threshold && state.sign != 0)
                && !state.is_clear
                && side.arrival_rate != 0.0 =>
            {
                (SignState { recoil: self.recoil(side), ..state }, None)
            }
            0 => return,
            _ if sign != state.sign => {
                let fires = self.wants(sign) && (!is_event || state.is_clear && jump != Jump::Set);
                let approach = if jump == Jump::None { Approach::Clear } else { Approach::Jumped };
                (SignState::clear(sign), fires.then_some(approach))
            }
            _ if state.is_clear => return,
            _ if jump == Jump::None
                && (state.recoil == Recoil::Halted || state.recoil == Recoil::Reversed && !is_event) =>
            {
                (SignState::clear(sign), Some(Approach::Escaped(state.recoil)))
            }
            _ => (
                SignState::clear(sign),
                (state.recoil == Recoil::Reversed && jump == Jump::None).then_some(Approach::Sinking),
            ),
        };
        self.mark(0.0, state, approach, 0.0, 0.0);
    }

    /// How the function now moves, beside the way that it arrived.
    fn recoil(&self, &Side { arrival_rate, repeats, .. }: &Side) -> Recoil {
        let error_of_fit = self.curve.band.per_offset / (self.curve.scale * arrival_rate).abs();
        match self.slopes.first().map_or(0.0, |slope| slope / self.curve.scale.abs()) / arrival_rate {
            // The last of some dying bounces is slow beside that error, and is a rebound all the same.
            ratio if ratio < -SPEED_RESOLUTION - error_of_fit.min(COARSE) => Recoil::Reversed,
            _ if self.state.recoil == Recoil::Reversed => Recoil::Reversed,
            // After a pile-up, so is one that the fit is too coarse to tell from a halt.
            ratio if ratio <= error_of_fit && error_of_fit > COARSE && repeats.has_piled_up() => Recoil::Reversed,
            ratio if ratio <= SPEED_RESOLUTION + error_of_fit => Recoil::Halted,
            _ => Recoil::None,
        }
    }

    /// Follows one monotone piece.
    fn follow(&mut self, from: Point, to: Point) {
        let (sign, state) = (self.side_at(to), self.state);
        let is_shallow = |width: f64| to.value.abs() < SHALLOW * width;
        if state.is_clear && is_shallow(self.widest) && is_shallow(self.width(to.x)) {
            self.tangency.get_or_insert(to.x);
        }
        if sign == 0 || sign == state.sign && state.is_clear {
            return;
        }
        let is_free = self.curve.watch.role.is_event() && !state.is_clear;
        match state.recoil {
            _ if !self.wants(sign) => {}
            // An event leaves zero freely, unless a rebound has died within the band and it comes through again.
            Recoil::Reversed if sign == state.sign && is_free => self.cross(from, to, sign),
            Recoil::Reversed | Recoil::Halted | Recoil::Placed if sign != -state.sign => {
                self.mark(from.x, SignState::leaving(sign), Some(Approach::Escaped(state.recoil)), 0.0, 0.0);
            }
            _ if !is_free && sign != state.sign => self.cross(from, to, sign),
            _ => {}
        }
        if self.ends_at.is_none() {
            self.mark(to.x, SignState::clear(sign), None, 0.0, 0.0);
        }
    }

    fn cross(&mut self, from: Point, to: Point, sign: i8) {
        let (Curve { coefficients, watch, scale, .. }, slopes) = (self.curve, self.slopes);
        let approach = if self.state.is_clear || self.state.sign == 0 {
            Approach::Clear
        } else if from.x > 0.0 || watch.role == Role::Gap && !self.leaves_at_speed(from, to) {
            Approach::Sinking
        } else {
            Approach::Immediate
        };
        if approach == Approach::Sinking && self.state.recoil == Recoil::Rebounding {
            return self.mark(from.x, self.state, Some(Approach::Escaped(Recoil::Reversed)), 0.0, 0.0);
        }
        let mut offset = match self.state.is_clear && from.value * to.value.signum() < 0.0 {
            true => polynomial::root_between(coefficients, slopes, from, to, COARSE),
            // A switch that was on zero and is not constant has left it at once, whatever it has done within the band.
            false if self.state.sign == 0 && watch.role == Role::Switch => 0.0,
            false => from.x,
        };
        let (width, slope) = (self.width(offset), polynomial::value(slopes, offset));
        let mut spread = (approach == Approach::Clear).then(|| self.uncertainty(offset, width, slope, to.x - from.x));
        if spread.is_some_and(|spread| spread > FLAT * offset) && self.state.is_clear {
            self.tangency.get_or_insert(offset);
        }
        if watch.is_late {
            // Sharing an instant must not pull the crossing back to where the next branch is undefined.
            offset = self.leaves_band(from, to, width.max(LEAST_DELAY * to.value.abs()));
            spread = spread.map(|spread| spread / 4.0);
        }
        let is_transversal = slope.abs() > SLOPE_RESOLUTION * polynomial::magnitude(slopes, offset);
        let rate = if is_transversal { slope / scale.abs() } else { 0.0 };
        // The fit of a gap that starts from rest may first rise by its own error. That turn may as well be at the start.
        let is_fitted_gap = watch.role == Role::Gap && self.curve.band.per_offset > 0.0;
        let vague = if is_fitted_gap && offset < COARSE * self.curve.end { offset } else { COARSE * offset };
        self.mark(offset, SignState::leaving(sign), Some(approach), spread.unwrap_or(vague), rate);
        if approach != Approach::Clear {
            // Others that sink at the same instant may take as long to show it.
            self.ends_at = self.ends_at.map(|_| to.x);
        }
    }

    /// Whether a gap that starts on zero owes at least half of its speed at the edge of the band to its first speed.
    fn leaves_at_speed(&self, from: Point, to: Point) -> bool {
        let offset = self.leaves_band(from, to, self.width(0.0));
        2.0 * self.slopes[0].abs() >= polynomial::value(self.slopes, offset).abs()
    }

    /// How far from a root the function stays within the band.
    fn uncertainty(&self, root: f64, width: f64, slope: f64, piece: f64) -> f64 {
        let mut reach = (width / slope.abs()).min(piece);
        // At a multiple root the slope says nothing.
        while reach > COARSE * piece && polynomial::value(self.curve.coefficients, root + reach).abs() > 4.0 * width {
            reach *= 0.5;
        }
        reach + f64::EPSILON * root
    }

    /// Where on a monotone piece the function comes out of a band of this width.
    fn leaves_band(&self, from: Point, to: Point, width: f64) -> f64 {
        let (edge, coefficients) = (width.copysign(to.value), self.curve.coefficients);
        let [from, to] = [from, to].map(|point| Point { value: point.value - edge, ..point });
        if from.value * edge.signum() >= 0.0 {
            return from.x;
        }
        let mut shifted = [0.0; MAX_TERMS];
        shifted[..coefficients.len()].copy_from_slice(coefficients);
        shifted[0] -= edge;
        polynomial::root_between(&shifted[..coefficients.len()], self.slopes, from, to, COARSE)
    }
}
