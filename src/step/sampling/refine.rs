//! Brent's method, to move a root of a fitted polynomial onto the root of the function itself.
//!
//! See Brent, "Algorithms for Minimization without Derivatives" (1973), chapter 4.

use roots::{Convergency, find_root_brent};

/// The bracket is narrow and the function all but straight. Further iterations would only bisect rounding error.
const MOST_ITERATIONS: usize = 4;

/// Stops at a relative precision. The crate's own rule has one absolute epsilon, and offsets can be of any size.
struct ToRounding;

impl Convergency<f64> for ToRounding {
    fn is_root_found(&mut self, value: f64) -> bool {
        value == 0.0
    }

    fn is_converged(&mut self, a: f64, b: f64) -> bool {
        (a - b).abs() <= 2.0 * f64::EPSILON * a.abs().max(b.abs())
    }

    fn is_iteration_limit_reached(&mut self, iterations: usize) -> bool {
        iterations >= MOST_ITERATIONS
    }
}

/// The place nearest to a root of `function`, if that changes sign over the bracket.
pub(super) fn root_within(bracket: [f64; 2], mut function: impl FnMut(f64) -> f64) -> Option<f64> {
    let mut known = bracket.map(|place| (place, function(place)));
    // The solver multiplies values to compare their signs, which would underflow or overflow in extreme units.
    let size = known[0].1.abs().max(known[1].1.abs());
    let is_bracketed = (known[0].1 / size) * (known[1].1 / size) < 0.0;
    if !is_bracketed {
        return None;
    }
    // It also evaluates the ends again at each iteration, and returns a point that may not be its best. So the latest
    // of each sign is remembered here, and so is the best.
    let mut best = known[usize::from(known[1].1.abs() < known[0].1.abs())];
    let normalised = |place: f64| {
        if let Some(&(_, value)) = known.iter().find(|end| end.0 == place) {
            return value / size;
        }
        let value = function(place);
        known[usize::from((value > 0.0) == (known[1].1 > 0.0))] = (place, value);
        best = if value.abs() < best.1.abs() { (place, value) } else { best };
        value / size
    };
    find_root_brent(bracket[0], bracket[1], normalised, &mut ToRounding).ok();
    Some(best.0)
}

#[cfg(test)]
mod tests {
    use std::f64::consts::FRAC_PI_4;

    use super::*;

    #[test]
    fn finds_a_root_to_rounding_in_any_units() {
        for unit in [1e-200, 1.0, 1e200] {
            let root = root_within([FRAC_PI_4 - 1e-5, FRAC_PI_4 + 2e-6], |x| unit * (x.tan() - 1.0)).unwrap();
            assert!((root - FRAC_PI_4).abs() <= f64::EPSILON, "{root} in units of {unit:e}");
        }
    }

    #[test]
    fn gives_nothing_without_a_change_of_sign() {
        assert_eq!(root_within([1.0, 2.0], |x| x), None);
    }
}
