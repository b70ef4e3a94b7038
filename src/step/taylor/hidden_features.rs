//! Limits on a step that the last terms of its series cannot see: a fractional power that runs through zero, a
//! function that is saturated, and terms that lie wholly past the order.

use super::expansion::{Expansion, Saturation};
use super::step_size::{Control, FractionalPower};
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{Bundle, Kernel, LANES, NEGLIGIBLE, Pack, Segment, Vector, clearance};
use crate::step::field::{Field, Quantity, quantities};
use crate::step::stepper::Start;

/// Shortens a step until no fractional power can reach zero within it.
pub(super) struct StayOffZero<'a> {
    pub rows: &'a [Pack],
    pub controls: &'a [Control],
    pub length: f64,
}

impl Kernel for StayOffZero<'_> {
    /// The length, which is 0 if a power is leaving zero now, and what shortened it.
    type Output = (f64, Option<Quantity>);

    #[inline(always)]
    fn run<V: Vector>(self) -> Self::Output {
        let (mut length, mut culprit) = (self.length, None);
        for control in self.controls {
            let Some(FractionalPower { base_row, can_vanish: true }) = control.power else { continue };
            let series = &self.rows[control.row..=control.row + control.order];
            let mut clear = clearance::<V>(series, length).pack();
            for lane in (0..LANES).filter(|&lane| self.rows[control.mask].0[lane] < 0.0) {
                if series[0].0[lane] == 0.0 {
                    if self.rows[base_row..=base_row + control.order].iter().any(|row| row.0[lane] != 0.0) {
                        return (0.0, control.quantities[lane]);
                    }
                    continue;
                }
                while clear.0[lane] <= 0.0 && length > 0.0 {
                    (length, culprit) = (0.5 * length, control.quantities[lane]);
                    clear = clearance::<V>(series, length).pack();
                }
            }
        }
        (length, culprit)
    }
}

/// Shortens a step until no saturated argument can lose more than a third of its size within it. The function then
/// comes into view over several steps.
pub(super) struct StaySaturated<'a> {
    pub rows: &'a [Pack],
    pub saturations: &'a [Saturation],
    pub length: f64,
}

impl Kernel for StaySaturated<'_> {
    type Output = f64;

    #[inline(always)]
    fn run<V: Vector>(self) -> f64 {
        /// An argument with a pole, as in a branch that is not taken, must not stop the run.
        const SHORTEST: f64 = 1e-12;
        let mut length = self.length;
        for saturation in self.saturations {
            let argument = &self.rows[saturation.row..=saturation.row + saturation.degree];
            for (lane, size) in argument[0].0.map(f64::abs).into_iter().enumerate() {
                while size > saturation.thresholds[lane]
                    && length > SHORTEST * self.length
                    && clearance::<V>(argument, length).pack().0[lane] < size * (2.0 / 3.0)
                {
                    length *= 0.5;
                }
            }
        }
        length
    }
}

/// Compares series with the equations themselves.
#[derive(Clone, Debug, Default)]
pub(super) struct Sampler {
    state: Vec<f64>,
    pub rates: Vec<f64>,
    pub watches: Vec<f64>,
}

impl Sampler {
    /// Evaluates the rates and the watches at an offset along the segment.
    pub fn sample(&mut self, field: &mut impl Field, start: &Start<'_>, segment: &Segment, offset: f64) {
        self.state.clear();
        self.state.extend_from_slice(&start.values[..field.state_count()]);
        self.rates.resize(field.state_count(), 0.0);
        self.watches.resize(field.watch_count(), 0.0);
        if offset > 0.0 {
            segment.write_state(offset, &mut self.state);
        }
        let time = start.time.plus(offset * segment.scale).rounded();
        field.rates(time, &self.state, &mut self.rates);
        field.watches(time, &self.state, &mut self.watches);
    }

    /// A series that ends in zeros may be a polynomial, or may only look like one, as `t^30` does at 0. This
    /// compares such series, or all where there are high powers, with the equations themselves, and returns one that fails.
    pub fn departs_from_series(
        &mut self,
        expansion: &Expansion,
        field: &mut impl Field,
        start: &Start<'_>,
        segment: &Segment,
        tolerance: f64,
    ) -> Option<Quantity> {
        /// An irrational share of the step, which no periodic function is likely to hide from.
        const SAMPLED_AT: f64 = 0.988_731_577_215_665;
        let offset = SAMPLED_AT * segment.length;
        if offset * segment.scale.abs() < NEGLIGIBLE {
            return None;
        }
        self.sample(field, start, segment, offset);
        let time = start.time.plus(offset * segment.scale).rounded();
        let (mut buffer, mut slopes) = ([0.0; MAX_TERMS], [0.0; MAX_TERMS]);
        let departs = |&(quantity, bundle, lane): &(Quantity, &Bundle, usize)| {
            let series = segment.polynomial(bundle, lane, &mut buffer);
            if bundle.degree < expansion.order || series.len() >= expansion.order && !expansion.has_high_powers {
                return false;
            }
            let (error, duration) = match quantity {
                Quantity::State(index) => {
                    let slope = polynomial::value(polynomial::derivative(series, &mut slopes), offset);
                    ((self.rates[index] * segment.scale - slope) * offset, offset * segment.scale.abs())
                }
                Quantity::Watch(index) => (self.watches[index] - polynomial::value(series, offset), 1.0),
            };
            let allowed = 32.0 * tolerance * polynomial::magnitude(series, offset) + NEGLIGIBLE;
            // NaN is no departure: it comes from a branch past its switch, where an event will end the step anyway.
            error.abs() > allowed
                && error.abs() > allowed + 16.0 * duration * field.rounding(quantity, time, &self.state)
        };
        quantities(segment).find(departs).map(|(quantity, ..)| quantity)
    }
}
