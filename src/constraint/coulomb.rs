//! Newton's law of impact with Coulomb's friction, at one contact.

use super::row::Row;

/// A row that others account for to within this share of its square adds no constraint of its own. That leaves four
/// digits of the remainder, and limits the ratio of masses in contact to its inverse.
pub(crate) const DEPENDENT: f64 = 1e-12;

/// The impulses along a `normal` and a `tangent`, whose residuals are the rate of the gap and the slip, that `raise` the
/// former by so much. None if no impulses obey the laws.
///
/// Among the impulses that do so, the slip that remains grows with the friction. So the friction is that which stops the
/// slip, or else the nearest to it that lies within the cone.
pub(crate) fn impulses(normal: &Row<f64>, tangent: &Row<f64>, raise: f64, coefficient: f64) -> Option<[f64; 2]> {
    let (mobility, coupling, own) =
        (normal.response_to(normal), normal.response_to(tangent), tangent.response_to(tangent));
    let (slip_without, response) =
        (tangent.residual + coupling * raise / mobility, own - coupling * coupling / mobility);
    if response > DEPENDENT * own {
        let friction = -slip_without / response;
        let push = (raise - coupling * friction) / mobility;
        if friction.abs() <= coefficient * push {
            return Some([push, friction]);
        }
    } else if slip_without.abs() <= DEPENDENT * tangent.residual.abs() {
        // The body can move only one way, and the bounce alone stops the slip.
        return Some([raise / mobility, 0.0]);
    }
    let ratio = -coefficient * slip_without.signum();
    let push = raise / (mobility + ratio * coupling);
    (push >= 0.0 && push.is_finite()).then_some([push, ratio * push])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_impacts_obey_both_laws() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut row = |residual: f64| {
                let gradient: Vec<_> = (0..3).map(|state| (state, 2.0 * random.f64() - 1.0)).collect();
                let direction = gradient.iter().map(|&(state, slope)| (state, slope / (1.0 + state as f64))).collect();
                Row { residual, gradient, direction }
            };
            let (normal, tangent) = (row(-1.0), row(0.7));
            let coefficient = 3.0 * random.f64();
            let [push, friction] = impulses(&normal, &tangent, 1.5, coefficient).unwrap();
            let [rate, slip] = [&normal, &tangent]
                .map(|row| row.residual + push * row.response_to(&normal) + friction * row.response_to(&tangent));
            let (spare, error) = (coefficient * push - friction.abs(), 1e-13 * (1.0 + push));
            assert!((rate - 0.5).abs() < error && spare > -error);
            assert!(slip.abs() < error || spare < error && slip * friction < 0.0);
        }
    }
}
