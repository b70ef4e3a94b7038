//! Cubics through points, with a slope at each that makes the pieces join smoothly.
//!
//! Every function takes at least two points, with `x` increasing.

/// The width and the slope of each chord.
fn chords(x: &[f64], y: &[f64]) -> (Vec<f64>, Vec<f64>) {
    x.windows(2).zip(y.windows(2)).map(|(x, y)| (x[1] - x[0], (y[1] - y[0]) / (x[1] - x[0]))).unzip()
}

/// The slopes of the spline whose curvature is continuous, and zero at both ends.
///
/// They solve a tridiagonal system whose diagonal dominates, so it needs no pivoting: de Boor, "A Practical Guide to
/// Splines" (1978), chapter 4.
pub(crate) fn natural_slopes(x: &[f64], y: &[f64]) -> Vec<f64> {
    let (widths, chords) = chords(x, y);
    // After elimination, each slope is its entry here less its `coupling` times the next slope.
    let (mut slopes, mut couplings) = (vec![1.5 * chords[0]], vec![0.5]);
    for point in 1..x.len() {
        let (left, right, mean) = match widths.get(point) {
            Some(&after) => {
                let left = after / (widths[point - 1] + after);
                (left, 1.0 - left, left * chords[point - 1] + (1.0 - left) * chords[point])
            }
            None => (1.0, 0.0, chords[point - 1]),
        };
        let pivot = 2.0 - left * couplings[point - 1];
        slopes.push((3.0 * mean - left * slopes[point - 1]) / pivot);
        couplings.push(right / pivot);
    }
    (0..widths.len()).rev().for_each(|point| slopes[point] -= couplings[point] * slopes[point + 1]);
    slopes
}

/// Slopes with which the curve rises and falls only where the points do: Fritsch and Butland, SIAM Journal on Scientific
/// and Statistical Computing 5 (1984), with the ends of Moler, "Numerical Computing with MATLAB" (2004), section 3.6.
pub(crate) fn monotone_slopes(x: &[f64], y: &[f64]) -> Vec<f64> {
    let (widths, chords) = chords(x, y);
    if let [only] = chords[..] {
        return vec![only; 2];
    }
    let agree = |a: f64, b: f64| a != 0.0 && b != 0.0 && a.signum() == b.signum();
    let at_end = |near: usize, far: usize| {
        let of_parabola = chords[near] + (chords[near] - chords[far]) * widths[near] / (widths[near] + widths[far]);
        let most = 3.0 * chords[near].abs();
        if agree(of_parabola, chords[near]) { of_parabola.clamp(-most, most) } else { 0.0 }
    };
    let between = |(widths, chords): (&[f64], &[f64])| {
        let [before, after] = [widths[0] + 2.0 * widths[1], 2.0 * widths[0] + widths[1]];
        if agree(chords[0], chords[1]) { (before + after) / (before / chords[0] + after / chords[1]) } else { 0.0 }
    };
    let (inner, last) = (widths.windows(2).zip(chords.windows(2)).map(between), chords.len() - 1);
    [at_end(0, 1)].into_iter().chain(inner).chain([at_end(last, last - 1)]).collect()
}

/// The cubic with these values and slopes at two points, in powers of the distance from the first. Its last
/// coefficient is NaN if that has underflowed.
pub(crate) fn hermite(x: [f64; 2], y: [f64; 2], slopes: [f64; 2]) -> [f64; 4] {
    let (width, chord) = (x[1] - x[0], (y[1] - y[0]) / (x[1] - x[0]));
    let [first, second] = slopes.map(|slope| (slope - chord) / width);
    let (cubic, is_parabola) =
        ((first + second) / width, slopes[0] - chord == chord - slopes[1] || first == -second && first != 0.0);
    [y[0], slopes[0], -2.0 * first - second, if cubic.is_normal() || is_parabola { cubic } else { f64::NAN }]
}
