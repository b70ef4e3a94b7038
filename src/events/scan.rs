//! Finds everything that each watch does within a segment.
//!
//! Around zero lies a *band*, as wide as the function's rounding error, within which its sign means nothing. A watch
//! crosses when it comes out of the band on the far side, and the crossing is placed at the root before. An excursion
//! that stays within the band is a touch. Most watches are dismissed by a cheap bound; the rest are cut into monotone
//! pieces and walked from end to end.

mod delicate;
mod probe;
mod walk;

use self::delicate::{Delicate, Remedy, SecondLook};
pub(crate) use self::probe::Probe;
use self::walk::Walk;
use super::dynamics::{Dynamics, Role};
use super::motion::Jump;
use super::side::{Side, Stance};
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{NEGLIGIBLE, Pack, Segment, prefetch};

/// The band is this many times the first-order bound on rounding, which leaves out errors in the state itself.
pub(crate) const ROUNDING_MARGIN: f64 = 8.0;

/// The search runs this far past the end of a step, to see whether a function that arrives on zero goes through.
const LOOK_AHEAD: f64 = 1.0 / 64.0;

/// How a watch came to be on the far side.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Approach {
    /// From clear of the band.
    Clear,
    /// Straight from the zero that the segment started on.
    Immediate,
    /// With too little speed to tell from rounding, or after a hop too small to leave the band. The crossing is placed
    /// at the top of the hop.
    Sinking,
    /// It was there when the segment started.
    Jumped,
}

/// A place where a watch's stance changes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    pub offset: f64,
    pub watch: usize,
    pub stance: Stance,
    /// None where nothing fires.
    pub approach: Option<Approach>,
    /// How far rounding could move the offset.
    pub uncertainty: f64,
    /// The function's rate in time at a crossing, or 0 if it only grazes.
    pub rate: f64,
    /// Keeps one watch's marks in order where their offsets tie.
    sequence: usize,
}

/// Where in a segment a watch's polynomial is.
#[derive(Clone, Copy, Debug)]
struct Slot {
    watch: usize,
    bundle: usize,
    lane: usize,
}

/// A watch that the cheap bound could not dismiss.
#[derive(Clone, Copy, Debug)]
struct Candidate {
    slot: Slot,
    role: Role,
    band: Band,
    /// The width of the band at the end of the search.
    widest: f64,
    /// Whether any of its marks does.
    fires: bool,
}

#[derive(Clone, Copy, Debug)]
struct Band {
    at_start: f64,
    slack: f64,
    per_offset: f64,
    relative: f64,
}

impl Band {
    /// Without what earlier steps left.
    fn own_width(&self, coefficients: &[f64], offset: f64) -> f64 {
        self.at_start + self.per_offset * offset + self.relative * polynomial::magnitude(coefficients, offset)
    }

    fn width(&self, coefficients: &[f64], offset: f64) -> f64 {
        self.own_width(coefficients, offset) + self.slack
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scanner {
    /// In order of offset.
    pub marks: Vec<Mark>,
    candidates: Vec<Candidate>,
    kept_signs: Vec<Pack>,
    /// The marks whose crossings have been taken back.
    deferred: std::ops::Range<usize>,
    second_look: SecondLook,
}

/// What a scan needs to know besides the segment.
pub(super) struct Situation<'a> {
    pub values: &'a [f64],
    pub sides: &'a [Side],
    pub jump: Jump,
    /// The steps since the state was last set, over which its rounding errors have added up.
    pub smooth_steps: u32,
    /// The duration of the step before, or 0 after a jump.
    pub last_step: f64,
}

impl Situation<'_> {
    /// A tangency that is exact in truth must stay a touch after the state's own errors have made a random walk.
    fn drift(&self) -> f64 {
        /// Bounds the widening, so that the band stays at the level of rounding however long the run.
        const MOST_SMOOTH_STEPS: u32 = 4096;
        f64::from(self.smooth_steps.clamp(1, MOST_SMOOTH_STEPS)).sqrt()
    }
}

impl Scanner {
    pub fn new(value_count: usize) -> Self {
        Self { second_look: SecondLook::new(value_count), ..Self::default() }
    }

    #[inline]
    pub fn prefetch(&self) {
        prefetch(&self.marks[..]);
        prefetch(&self.candidates[..]);
        prefetch(&self.kept_signs[..]);
    }

    /// Finds the marks, and shortens the segment to just past the first crossing that ends it. Fails with a watch whose
    /// polynomial is not finite.
    #[inline]
    pub fn scan(
        &mut self,
        segment: &mut Segment,
        situation: &Situation<'_>,
        dynamics: &mut impl Dynamics,
    ) -> Result<(), usize> {
        self.marks.clear();
        self.candidates.clear();
        self.deferred = 0..0;
        if situation.sides.is_empty() {
            return Ok(());
        }
        self.kept_signs.resize(segment.layout.watches.len(), Pack::default());
        segment.screen_watches(segment.length * (1.0 + LOOK_AHEAD), &mut self.kept_signs);
        let mut length = segment.length;
        for (index, bundle) in segment.layout.watches.iter().enumerate() {
            for (lane, kept_sign) in self.kept_signs[index].0.into_iter().enumerate() {
                let Some(watch) = bundle.members[lane].map(|member| member as usize) else { continue };
                let Side { stance, slack, .. } = situation.sides[watch];
                let keeps_side = (kept_sign > 0.0) & (stance.sign > 0) | (kept_sign < 0.0) & (stance.sign < 0);
                if !(keeps_side & stance.is_clear & (slack == 0.0)) {
                    let slot = Slot { watch, bundle: index, lane };
                    length = self.examine(slot, length, segment, situation, dynamics).ok_or(watch)?;
                }
            }
        }
        segment.length = length;
        if self.marks.is_empty() {
            return Ok(());
        }
        self.marks.retain(|mark| mark.offset - mark.uncertainty <= length);
        self.marks.iter_mut().for_each(|mark| mark.offset = mark.offset.min(length));
        self.marks.sort_unstable_by(|a, b| a.offset.total_cmp(&b.offset).then(a.sequence.cmp(&b.sequence)));
        Ok(())
    }

    /// Marks what one watch does up to `length`, and returns the length that it leaves. None if it is not finite.
    #[inline(never)]
    fn examine(
        &mut self,
        slot: Slot,
        length: f64,
        segment: &Segment,
        situation: &Situation<'_>,
        dynamics: &mut impl Dynamics,
    ) -> Option<f64> {
        let (watch, side, mut buffer) = (slot.watch, &situation.sides[slot.watch], [0.0; MAX_TERMS]);
        let coefficients = segment.polynomial(&segment.layout.watches[slot.bundle], slot.lane, &mut buffer);
        let end = (length * (1.0 + LOOK_AHEAD)).max(segment.length * LOOK_AHEAD);
        let is_on_side = !side.is_near_zero() && coefficients[0] * f64::from(side.stance.sign) > 0.0;
        if length < segment.length && is_on_side && polynomial::keeps_sign(coefficients, end) {
            return Some(length);
        }
        let magnitude = Some(polynomial::magnitude(coefficients, end)).filter(|magnitude| magnitude.is_finite())?;
        let (description, first_mark) = (dynamics.watches()[watch], self.marks.len());
        let band = band(segment, situation, watch, description.role, dynamics.rounding(watch, situation.values));
        let widest = band.at_start + band.slack + band.per_offset * end + band.relative * magnitude;
        let (marks, scale, cpu) = (&mut self.marks, segment.scale, segment.cpu);
        let mut walk =
            Walk { watch, widest, scale, cpu, ..Walk::new(description, coefficients, band, side.stance, marks) };
        walk.begin(side, situation.jump);
        walk.go_to(end);
        if let Some(offset) = walk.delicate_at {
            let place = Delicate { watch, offset, coefficients, band };
            match self.second_look.remedy(&place, segment, situation, dynamics) {
                Some(Remedy::Widen(extra)) if description.role != Role::Switch => {
                    walk.marks.truncate(first_mark);
                    (walk.band.at_start, walk.widest) = (band.at_start + extra, widest + extra);
                    (walk.stance, walk.ends_at) = (side.stance, None);
                    walk.begin(side, situation.jump);
                    walk.go_to(end);
                }
                Some(Remedy::Approach(cut)) => {
                    walk.marks.retain(|mark| mark.watch != watch || mark.offset <= cut);
                    walk.ends_at = Some(cut);
                }
                _ => {}
            }
        }
        let fires = walk.marks[first_mark..].iter().any(|mark| mark.approach.is_some());
        self.candidates.push(Candidate { slot, role: description.role, band: walk.band, widest: walk.widest, fires });
        Some(walk.ends_at.map_or(length, |offset| length.min(offset)))
    }

    /// Lets `root_within` move each crossing within its uncertainty, but not past another mark or out of the segment.
    pub fn refine(&mut self, length: f64, mut root_within: impl FnMut(usize, [f64; 2]) -> Option<f64>) {
        for index in 0..self.marks.len() {
            let Mark { offset, watch, uncertainty, approach: Some(Approach::Clear), .. } = self.marks[index] else {
                continue;
            };
            let earliest = self.marks[..index].last().map_or(0.0, |mark| mark.offset).max(offset - uncertainty);
            let latest = self.marks.get(index + 1).map_or(length, |mark| mark.offset).min(offset + uncertainty);
            if earliest < latest {
                self.marks[index].offset = root_within(watch, [earliest, latest]).unwrap_or(offset);
            }
        }
    }

    /// Brings the sides up to an offset at which the segment is left. `passed` marks have taken effect.
    #[inline]
    pub fn commit(&self, segment: &Segment, offset: f64, passed: usize, sides: &mut [Side]) {
        if !self.candidates.is_empty() {
            self.commit_candidates(segment, offset, passed, sides);
        }
    }

    #[inline(never)]
    fn commit_candidates(&self, segment: &Segment, offset: f64, passed: usize, sides: &mut [Side]) {
        let mut buffer = [0.0; MAX_TERMS];
        for mark in &self.marks[..passed] {
            let side = &mut sides[mark.watch];
            side.stance = mark.stance;
            if mark.stance.is_clear || mark.approach.is_some() {
                side.arrival_rate = mark.rate;
            }
        }
        for &Candidate { slot: Slot { watch, bundle, lane }, role, band, widest, fires } in &self.candidates {
            let coefficients = segment.polynomial(&segment.layout.watches[bundle], lane, &mut buffer);
            let value = polynomial::value(coefficients, offset);
            let width = if value.abs() > widest { 0.0 } else { band.own_width(coefficients, offset) };
            let side = &mut sides[watch];
            let crosses_here = |mark: &&Mark| {
                mark.watch == watch
                    && mark.approach.is_some()
                    && mark.approach != Some(Approach::Jumped)
                    && (mark.offset - offset).abs() <= 4.0 * mark.uncertainty
            };
            side.slack = match if fires { self.marks.iter().find(crosses_here) } else { None } {
                Some(mark) if mark.approach == Some(Approach::Clear) => width.max(value.abs()),
                Some(_) => width.max(value.abs()).max(band.slack),
                None if value.abs() <= width + band.slack => width.max(band.slack),
                None => {
                    // It may be partway through a piece whose mark lies at the end. A crossing that fires, but has
                    // been put off, is left for the next segment to find.
                    let sign = value.signum() as i8;
                    let is_put_off =
                        |mark: &Mark| mark.watch == watch && mark.approach.is_some() && mark.offset <= offset;
                    let is_pending = || {
                        fires && self.marks[passed..].iter().chain(&self.marks[self.deferred.clone()]).any(is_put_off)
                    };
                    let is_sinking = sign == side.stance.sign && side.stance.is_rebounding;
                    let is_due = sign != side.stance.sign
                        && role.wants(sign, segment.scale)
                        && (side.stance.is_clear || !matches!(role, Role::Event(..)));
                    if !is_sinking && !is_due && !is_pending() {
                        (side.stance, side.arrival_rate) = (Stance { sign, is_clear: true, is_rebounding: false }, 0.0);
                    }
                    0.0
                }
            };
        }
    }

    /// The watches that may have been near zero in the last segment.
    pub fn candidates(&self) -> impl Iterator<Item = usize> {
        self.candidates.iter().map(|candidate| candidate.slot.watch)
    }

    /// Takes back the effect of the crossings in a range of marks, which the next segment will then find again.
    pub fn defer(&mut self, range: std::ops::Range<usize>, sides: &[Side]) {
        self.deferred = range.clone();
        for index in range {
            let Mark { watch, approach: Some(_), .. } = self.marks[index] else { continue };
            let earlier = self.marks[..index].iter().rfind(|mark| mark.watch == watch);
            self.marks[index].stance = earlier.map_or(sides[watch].stance, |mark| mark.stance);
            self.marks[index].rate = sides[watch].arrival_rate;
        }
    }
}

fn band(segment: &Segment, situation: &Situation<'_>, watch: usize, role: Role, rounding: f64) -> Band {
    // A gap or a switch that acts on an error of the method only corrects it, but an event would be invented.
    let (drift, wobble) =
        if matches!(role, Role::Event(..)) { (situation.drift(), segment.wobble) } else { (1.0, 0.0) };
    Band {
        at_start: ROUNDING_MARGIN * drift * rounding + NEGLIGIBLE,
        slack: situation.sides[watch].slack,
        per_offset: segment.fit_errors.get(watch).copied().unwrap_or(0.0) + wobble * (rounding + NEGLIGIBLE),
        relative: segment.relative_error.max(0.5 * ROUNDING_MARGIN * f64::EPSILON),
    }
}
