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
