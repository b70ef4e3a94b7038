//! Whether rounding explains the defects of many quantities at one point.
//!
//! The rounding error of one quantity costs an evaluation of the whole field, so asking for each would take quadratic time.
//! Shaking the last digits of all the states shows some of the rounding error of every quantity at once.

use super::field::{Field, Quantity};

/// So many quantities are worked out singly before shaking begins, and so many shakes are tried before that is done again.
/// One shake can cancel by chance in any quantity, but hardly this many.
const TRIES: u32 = 8;

#[derive(Default)]
pub(super) struct Noise {
    asked: u32,
    shakes: u32,
    /// The most that each result has moved.
    moved: Vec<f64>,
}

impl Noise {
    /// Whether the rounding error of a quantity is at least some level, at a point where the field gives these `results`.
    pub fn reaches(
        &mut self,
        level: f64,
        quantity: Quantity,
        field: &mut impl Field,
        (time, state): (f64, &[f64]),
        results: &[f64],
    ) -> bool {
        self.asked += 1;
        while self.asked > TRIES {
            if self.moved.get(quantity.place(state.len())).is_some_and(|&moved| moved >= level) {
                return true;
            } else if self.shakes == TRIES {
                break;
            }
            self.shake(field, time, state, results);
        }
        let rounding = field.rounding(quantity, time, state);
        rounding >= level || rounding.is_nan()
    }

    fn shake(&mut self, field: &mut impl Field, time: f64, state: &[f64], results: &[f64]) {
        /// The golden ratio in 64 bits. The top bit of its product with a square has no pattern that a lattice could share.
        const SCRAMBLER: u64 = 0x9E37_79B9_7F4A_7C15;
        self.shakes += 1;
        let first = u64::from(self.shakes) * state.len() as u64;
        let nudge = |(&value, number): (&f64, u64)| match number.wrapping_pow(2).wrapping_mul(SCRAMBLER) >> 63 {
            _ if value == 0.0 => value,
            0 => value.next_up(),
            _ => value.next_down(),
        };
        let mut shaken = results.to_vec();
        field.evaluate(time, &Vec::from_iter(state.iter().zip(first..).map(nudge)), &mut shaken);
        self.moved.resize(results.len(), 0.0);
        for (moved, (result, shaken)) in self.moved.iter_mut().zip(results.iter().zip(shaken)) {
            *moved = moved.max(Some((shaken - result).abs()).filter(|it| it.is_finite()).unwrap_or(0.0));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STATES: usize = 100;

    /// Each rate is its own state times 1e6, but the last is constant.
    #[derive(Default)]
    struct Steep {
        evaluations: usize,
    }

    impl Field for Steep {
        fn state_count(&self) -> usize {
            STATES
        }

        fn watch_count(&self) -> usize {
            0
        }

        fn rates(&mut self, _: f64, state: &[f64], rates: &mut [f64]) {
            self.evaluations += 1;
            rates.iter_mut().zip(state).for_each(|(rate, value)| *rate = 1e6 * value);
            rates[STATES - 1] = 1.0;
        }

        fn watches(&mut self, _: f64, _: &[f64], _: &mut [f64]) {}

        fn rounding(&mut self, quantity: Quantity, _: f64, state: &[f64]) -> f64 {
            self.evaluations += 1;
            let index = quantity.place(STATES);
            if index == STATES - 1 { 0.0 } else { 1e6 * state[index] * f64::EPSILON }
        }
    }

    /// The states whose rates have so much noise, and the evaluations that it took to tell.
    fn noisy(level: f64) -> (Vec<usize>, usize) {
        let (mut field, mut noise, state, mut results) =
            (Steep::default(), Noise::default(), [1.5; STATES], Vec::new());
        Steep::default().evaluate(0.0, &state, &mut results);
        let reaches =
            |&index: &usize| noise.reaches(level, Quantity::State(index), &mut field, (0.0, &state), &results);
        ((0..STATES).filter(reaches).collect(), field.evaluations)
    }

    #[test]
    fn a_few_evaluations_show_the_noise_of_many_rates() {
        // A last digit of 1.5e6 is 2.3e-10.
        let (states, evaluations) = noisy(1e-10);
        assert_eq!(states, Vec::from_iter(0..STATES - 1));
        assert!(evaluations <= 2 * TRIES as usize + 1, "{evaluations}");
    }

    #[test]
    fn a_level_above_the_noise_is_reached_by_none() {
        assert!(noisy(1e-9).0.is_empty());
    }
}
