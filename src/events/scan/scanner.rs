//! Scans every watch of a segment, and brings the sides up to date when the run leaves it.

use std::ops::Range;

use super::band::Band;
use super::tangency::LocalError;
use super::walk::{Curve, LOOK_AHEAD, Mark, SHALLOW, search};
use crate::events::repeats::Repetition;
use crate::events::side::{Recoil, Side, SignState};
use crate::events::state::{Jump, OpenSegment, RunState};
use crate::events::system::Watches;
use crate::events::watch::{Approach, Role, Watch};
use crate::model::Values;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{LANES, Pack, Segment, prefetch, ulp};

/// The state's errors make a random walk, so an event's band grows with the root of the number of steps. It stops
/// growing after this many, and so stays at the level of rounding however long the run.
const MOST_SMOOTH_STEPS: u32 = 4096;

/// A function counts as constant if it stands still at these shares of a step: irrational, so that no period hits both.
const STILL_AT: [f64; 2] = [std::f64::consts::FRAC_1_PI, std::f64::consts::FRAC_PI_4];

/// It is not asked if it keeps more than this share of the speed that it arrived with, which is far above any error.
const STILL: f64 = 1e-3;

/// The watches are followed for this many times the length of a step.
pub(crate) const OVERSHOOT: f64 = 1.0 + LOOK_AHEAD;

/// Where in a segment a watch's polynomial is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub watch: usize,
    pub bundle: usize,
    pub lane: usize,
}

/// A watch that the cheap bound could not dismiss.
#[derive(Clone, Copy, Debug)]
pub(super) struct Examined {
    pub place: Place,
    pub role: Role,
    pub band: Band,
    widest: f64,
    has_crossing: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scanner {
    /// In order of offset.
    pub marks: Vec<Mark>,
    pub(super) examined: Vec<Examined>,
    /// The marks whose crossings have been taken back.
    deferred: Range<usize>,
    // Buffers.
    kept_signs: Vec<Pack>,
    second_look: (Values, Vec<f64>),
}

impl Scanner {
    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.marks[..]);
        prefetch(&self.examined[..]);
        prefetch(&self.kept_signs[..]);
    }

    /// Forgets the last segment.
    #[inline]
    pub fn clear(&mut self) {
        self.marks.clear();
        self.examined.clear();
        self.deferred = 0..0;
    }

    /// Finds the marks, and shortens the segment to just past the first crossing that ends it. Fails with a watch whose
    /// polynomial is not finite.
    #[inline]
    pub fn scan(
        &mut self,
        segment: &mut Segment,
        run: &RunState,
        open: &OpenSegment,
        system: &mut impl Watches,
    ) -> Result<(), usize> {
        self.clear();
        if run.sides.is_empty() {
            return Ok(());
        }
        self.kept_signs.resize(segment.layout.watches.len(), Pack::default());
        segment.screen_watches(segment.length * OVERSHOOT, &mut self.kept_signs);
        let mut length = segment.length;
        for (index, bundle) in segment.layout.watches.iter().enumerate() {
            for (lane, kept_sign) in self.kept_signs[index].0.into_iter().enumerate() {
                let Some(watch) = bundle.members[lane].map(|member| member as usize) else { continue };
                if !run.sides[watch].is_kept(kept_sign) {
                    let place = Place { watch, bundle: index, lane };
                    length = self.examine(place, length, segment, run, open, system).ok_or(watch)?;
                }
            }
        }
        segment.length = length;
        if !self.marks.is_empty() {
            self.marks.retain(|mark| mark.offset - mark.uncertainty <= length);
            self.marks.iter_mut().for_each(|mark| mark.offset = mark.offset.min(length));
            self.marks.sort_unstable_by(|a, b| a.offset.total_cmp(&b.offset).then(a.sequence.cmp(&b.sequence)));
        }
        Ok(())
    }

    /// Marks what one watch does up to `length`, and returns the length that it leaves. None if it is not finite.
    #[inline(never)]
    fn examine(
        &mut self,
        place: Place,
        length: f64,
        segment: &Segment,
        run: &RunState,
        open: &OpenSegment,
        system: &mut impl Watches,
    ) -> Option<f64> {
        let (index, side, mut buffer) = (place.watch, &run.sides[place.watch], [0.0; MAX_TERMS]);
        let coefficients = segment.polynomial(&segment.layout.watches[place.bundle], place.lane, &mut buffer);
        let end = (length * OVERSHOOT).max(segment.length * LOOK_AHEAD);
        let is_on_side = !side.is_near_zero() && coefficients[0] * f64::from(side.state.sign) > 0.0;
        if length < segment.length && is_on_side && polynomial::keeps_sign(coefficients, end) {
            return Some(length);
        }
        let (watch, rounding) = (system.watches()[index], system.rounding(index, &run.anchor));
        let growth = f64::from(run.smooth_steps.clamp(1, MOST_SMOOTH_STEPS)).sqrt();
        // A guard that acts on an error of the method only corrects it, but an event would be invented.
        let own_growth = if watch.role.is_event() { growth } else { 1.0 };
        let mut band = Band::new(own_growth * rounding, side.carried_error);
        band.per_offset = segment.errors.per_offset(index);

        let (values, state_errors) = &mut self.second_look;
        if values.is_empty() {
            (*values, *state_errors) = (run.anchor.clone(), run.anchor.state().to_vec());
        }
        let move_to = |values: &mut Values, offset: f64| {
            values.clone_from(&run.anchor);
            segment.write_state(offset, values.state_mut());
            values.set_time(run.anchor.time() + offset * segment.scale);
        };
        // The polynomial of a function that is constant is all error, and its roots mean nothing.
        let is_on_zero = watch.role == Role::Switch && coefficients[0].abs() <= band.width(coefficients, 0.0);
        let is_vanishing = *coefficients == [0.0];
        let may_be_still =
            || coefficients.get(1).is_none_or(|slope| slope.abs() <= STILL * (side.arrival_rate * segment.scale).abs());
        let is_still = |share: f64| {
            move_to(values, share * segment.length);
            system.is_still(index, values)
        };
        if is_on_zero
            && (is_vanishing || (side.arrival_rate == 0.0 || may_be_still()) && STILL_AT.into_iter().all(is_still))
        {
            let may_rest = side.state.sign != 0 && (is_vanishing || !side.state.is_clear);
            let rests = may_rest
                && !side.repeats.has_reached(Repetition::Stuck)
                && system.rests_on_zero(index, &run.anchor, side, open.jump_before != Jump::None);
            self.marks.extend(rests.then(|| Mark::to_zero(index, self.marks.len())));
            // It strays no further than twice what it shows at a few places, since it is smooth or noise.
            let stray = |eighth: u8| 2.0 * polynomial::value(coefficients, end * f64::from(eighth) / 8.0).abs();
            band.carried = (1..=8).map(stray).fold(band.carried, |most, it| if it <= most { most } else { it });
            self.examined.push(Examined { place, role: watch.role, band, widest: f64::INFINITY, has_crossing: rests });
            return band.carried.is_finite().then_some(if rests { 0.0 } else { length });
        }
        let error_at = |offset: f64| {
            move_to(values, offset);
            // The states have the error of a sum over this step, or over one as long as the last.
            let last_step = if open.jump_before == Jump::None { open.history_before.used } else { 0.0 };
            segment
                .write_rounding_errors(offset.max(segment.length.min(last_step / segment.scale.abs())), state_errors);
            let resolution = ulp(values.time()) / segment.scale.abs();
            Some(LocalError { bound: system.error(index, values, state_errors)?, growth, resolution })
        };
        let (curve, first_mark) =
            (Curve { index, watch, coefficients, band, end, scale: segment.scale, cpu: segment.cpu }, self.marks.len());
        let walked = search(curve, side, open.jump_before, &mut self.marks, error_at)?;
        let has_crossing = self.marks[first_mark..].iter().any(|mark| mark.approach.is_some());
        self.examined.push(Examined {
            place,
            role: watch.role,
            band: walked.band,
            widest: walked.widest,
            has_crossing,
        });
        Some(walked.ends_at.map_or(length, |offset| length.min(offset)))
    }

    /// Lets `root_within` move each crossing within its uncertainty, but not past another mark or out of the segment.
    pub fn refine(&mut self, length: f64, mut root_within: impl FnMut(usize, [f64; 2]) -> Option<f64>) {
        for index in 0..self.marks.len() {
            let Mark { offset, watch, uncertainty, approach, .. } = self.marks[index];
            let earliest = self.marks[..index].last().map_or(0.0, |mark| mark.offset).max(offset - uncertainty);
            let latest = self.marks.get(index + 1).map_or(length, |mark| mark.offset).min(offset + uncertainty);
            if approach == Some(Approach::Clear) && earliest < latest {
                self.marks[index].offset = root_within(watch, [earliest, latest]).unwrap_or(offset);
            }
        }
    }

    /// The watches that may have been near zero in the last segment.
    pub fn examined(&self) -> impl Iterator<Item = usize> {
        self.examined.iter().map(|examined| examined.place.watch)
    }

    /// Takes back the effect of the crossings in a range of marks, which the next segment will then find again. A
    /// threshold keeps its rate, by which a later jump is judged.
    pub fn defer(&mut self, range: Range<usize>, sides: &[Side], watches: &[Watch]) {
        self.deferred = range.clone();
        for index in range {
            let Mark { watch, approach: Some(_), .. } = self.marks[index] else { continue };
            let earlier = self.marks[..index].iter().rfind(|mark| mark.watch == watch);
            self.marks[index].state = earlier.map_or(sides[watch].state, |mark| mark.state);
            if !watches[watch].is_threshold {
                self.marks[index].rate = sides[watch].arrival_rate;
            }
        }
    }

    /// Brings the sides up to an offset at which the segment is left. `passed` marks have taken effect.
    #[inline]
    pub fn commit(&self, segment: &Segment, offset: f64, passed: usize, sides: &mut [Side]) {
        if !self.examined.is_empty() {
            self.commit_examined(segment, offset, passed, sides);
        }
    }

    #[inline(never)]
    fn commit_examined(&self, segment: &Segment, offset: f64, passed: usize, sides: &mut [Side]) {
        for mark in &self.marks[..passed] {
            sides[mark.watch].state = mark.state;
            if mark.state.is_clear || mark.approach.is_some() {
                sides[mark.watch].arrival_rate = mark.rate;
            }
        }
        let unfired = || self.marks[passed..].iter().chain(&self.marks[self.deferred.clone()]);
        let is_put_off = |mark: &Mark| mark.approach.is_some() && mark.offset <= offset;
        // So far from zero, in widths of the band, no crossing is near, and no error of a truncated series matters.
        let truncation = segment.errors.truncation.map_or(0.0, |it| 2.0 * it.share / Band::new(0.0, 0.0).relative);
        let far = if unfired().any(is_put_off) { f64::INFINITY } else { SHALLOW + truncation };
        let mut evaluated = (usize::MAX, Pack::default());
        for examined @ &Examined { place: Place { watch, bundle, lane }, role, widest, .. } in &self.examined {
            let (side, marks) = (&mut sides[watch], if examined.has_crossing { &self.marks[..] } else { &[] });
            if evaluated.0 != bundle {
                evaluated = (bundle, segment.watches_at(bundle, offset));
            }
            let mut value = evaluated.1.0[lane % LANES];
            let is_far = value.abs() > far * widest;
            if !is_far && let Some(error) = carried_error(examined, marks, segment, offset, side, &mut value) {
                side.carried_error = error;
                continue;
            }
            // It is outside the band, partway through a piece whose mark lies at the end. It takes that side now,
            // unless that would skip a crossing, which the next segment is then left to find.
            let sign = value.signum() as i8;
            let would_fire = match sign == side.state.sign {
                true => matches!(side.state.recoil, Recoil::Reversed | Recoil::Halted),
                false => role.wants(sign, segment.scale) && (side.state.is_clear || !role.is_event()),
            };
            if !would_fire && (is_far || !unfired().any(|mark| mark.watch == watch && is_put_off(mark))) {
                (side.state, side.arrival_rate) = (SignState::clear(sign), 0.0);
            }
            side.carried_error = 0.0;
        }
    }
}

/// The error that a watch takes along from an offset, if it crosses there or is within its band. Also gives its `value`
/// as the search saw it.
#[inline]
fn carried_error(
    examined: &Examined,
    marks: &[Mark],
    segment: &Segment,
    offset: f64,
    side: &mut Side,
    value: &mut f64,
) -> Option<f64> {
    let (&Examined { place, role, band, widest, .. }, mut buffer) = (examined, [0.0; MAX_TERMS]);
    let coefficients = segment.polynomial(&segment.layout.watches[place.bundle], place.lane, &mut buffer);
    *value = polynomial::value(coefficients, offset);
    let (distance, mismatch) = (value.abs(), segment.errors.mismatch(coefficients, offset));
    let width = if distance > widest + mismatch { 0.0 } else { band.own_width(coefficients, offset) + mismatch };
    let is_here = |mark: &&Mark| {
        mark.watch == place.watch
            && !matches!(mark.approach, None | Some(Approach::Jumped | Approach::Escaped(_)))
            && (mark.offset - offset).abs() <= 4.0 * mark.uncertainty
    };
    let crossing = marks.iter().find(is_here);
    if crossing.is_some() && role == Role::Gap {
        let rounding = Band { at_start: band.at_start, ..Band::new(0.0, 0.0) }.own_width(coefficients, offset);
        side.coarsest_error = side.coarsest_error.max(rounding);
    }
    match crossing {
        Some(mark) if mark.approach == Some(Approach::Clear) => Some(width.max(distance)),
        Some(_) => Some(width.max(distance).max(band.carried)),
        None => (distance <= width + band.carried).then_some(width.max(band.carried)),
    }
}
