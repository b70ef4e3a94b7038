//! Axes: the range of values that one shows, and its ticks.
//!
//! An axis is a centre and a half-width, because two ends can express neither a width of 1e-20 around 1 nor, without
//! overflow, one of 3e308. Ticks are whole multiples of a round step. A common offset and power of ten move into a
//! note, so that labels stay short and distinct at any scale.

/// The least and the greatest of some finite values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Extent {
    pub low: f64,
    pub high: f64,
}

impl Extent {
    pub const EMPTY: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values.into_iter().filter(|value| value.is_finite());
        finite.fold(Self::EMPTY, |extent, value| extent.union(Self { low: value, high: value }))
    }

    pub fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    /// Half the width, which cannot overflow.
    pub fn half(self) -> f64 {
        (0.5 * self.high - 0.5 * self.low).max(0.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub center: f64,
    pub half: f64,
}

/// Labelled places along an axis.
#[derive(Debug, Default)]
pub(super) struct Ticks {
    /// The fraction of the way along, and the label.
    pub marks: Vec<(f64, String)>,
    /// What turns a label into a value, such as `×10⁻¹⁵ + 1`; often empty.
    pub note: String,
}

impl Axis {
    /// The narrowest axis whose tick step is still a normal float.
    const LEAST_HALF: f64 = 1e-305;

    /// Exactly the extent. That of a constant has no width until it is [`opened`](Self::opened).
    pub fn over(extent: Extent) -> Self {
        if extent.is_empty() {
            return Self { center: 0.0, half: 0.0 };
        }
        let center = extent.low.midpoint(extent.high);
        Self { center, half: (extent.high - center).max(center - extent.low) }
    }

    pub fn with_half(self, half: f64) -> Self {
        Self { half: half.min(f64::MAX), ..self }
    }

    /// Gives a constant some room.
    pub fn opened(self) -> Self {
        let half = [self.half, 0.1 * self.center.abs()].into_iter().find(|&half| half > 0.0).unwrap_or(1.0);
        self.with_half(half.max(Self::LEAST_HALF))
    }

    /// 0 at the low end and 1 at the high end.
    pub fn fraction(self, value: f64) -> f64 {
        0.5 + 0.5 * ((value - self.center) / self.half)
    }

    pub fn value(self, fraction: f64) -> f64 {
        self.center + (2.0 * fraction - 1.0) * self.half
    }

    /// Ticks that cut the axis into about `parts`, and always at least two of them.
    pub fn ticks(self, parts: f64) -> Ticks {
        let offset = self.offset();
        let shifted = Self { center: self.center - offset, ..self };
        let (digit, power) = round_step(self.half / (0.5 * parts.max(3.2)));
        let step = digit * ten_to(power);
        let (middle, reach) = (shifted.center / step, self.half / step * (1.0 + 1e-9));
        let (first, last) = ((middle - reach).ceil() as i64, (middle + reach).floor() as i64);
        let exponent = match power + (first.abs().max(last.abs()) as f64 * digit).log10().floor() as i32 {
            -3..=4 => 0,
            exponent => exponent,
        };
        let decimals = (exponent - power).max(0) as usize;
        let mark = |multiple: i64| {
            let label = format!("{:.decimals$}", multiple as f64 * digit * ten_to(power - exponent));
            (0.5 + 0.5 * (multiple as f64 - middle) * (step / self.half), label.replace('-', "−"))
        };
        let factor = (exponent != 0).then(|| format!("×{}", power_of_ten(exponent)));
        let sign = if offset < 0.0 { '−' } else { '+' };
        let shift = (offset != 0.0).then(|| format!("{sign} {}", number(offset.abs())));
        let note = factor.into_iter().chain(shift).collect::<Vec<_>>().join(" ");
        Ticks { marks: (first..=last).map(mark).collect(), note }
    }

    /// The shortest decimal on the axis, if labels would otherwise share many leading digits.
    fn offset(self) -> f64 {
        if self.center.abs() / self.half < 2e3 { 0.0 } else { shortest_within(self.center, self.half) }
    }
}

/// The nearest of 1, 2 and 5 times a power of ten.
fn round_step(step: f64) -> (f64, i32) {
    let power = step.log10().floor() as i32;
    match step / ten_to(power) {
        ..1.42 => (1.0, power),
        ..3.17 => (2.0, power),
        ..7.08 => (5.0, power),
        _ => (1.0, power + 1),
    }
}

fn ten_to(power: i32) -> f64 {
    libm::exp10(f64::from(power))
}

/// The number of fewest digits that is within `tolerance` of `value`.
pub(super) fn shortest_within(value: f64, tolerance: f64) -> f64 {
    let mut roundings = (0..17).filter_map(|decimals| format!("{value:.decimals$e}").parse::<f64>().ok());
    roundings.find(|rounded| (rounded - value).abs() <= tolerance).unwrap_or(value)
}

/// A number in full, as it would be typeset.
pub(super) fn number(value: f64) -> String {
    let scientific = format!("{value:e}");
    let parts = scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse().ok()?)));
    let text = match parts {
        None | Some((_, -4..=6)) => value.to_string(),
        Some(("1", exponent)) => power_of_ten(exponent),
        Some((digits, exponent)) => format!("{digits}×{}", power_of_ten(exponent)),
    };
    text.replace('-', "−")
}

fn power_of_ten(exponent: i32) -> String {
    const RAISED: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
    let raise = |symbol: char| symbol.to_digit(10).map_or('⁻', |digit| RAISED[digit as usize]);
    "10".chars().chain(exponent.to_string().chars().map(raise)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(low: f64, high: f64) -> (String, String) {
        let Ticks { marks, note } = Axis::over(Extent { low, high }).opened().ticks(4.0);
        (marks.into_iter().map(|(_, label)| label).collect::<Vec<_>>().join(" "), note)
    }

    #[test]
    fn labels_and_note_give_the_values() {
        for (low, high, labels, note) in [
            (-1.0, 1.0, "−1.0 −0.5 0.0 0.5 1.0", ""),
            (5.0, 5.0, "4.6 4.8 5.0 5.2 5.4", ""),
            (0.0, 4e-15, "0 1 2 3 4", "×10⁻¹⁵"),
            (1.0 - 1.1e-15, 1.0 + 1.1e-15, "−1.0 −0.5 0.0 0.5 1.0", "×10⁻¹⁵ + 1"),
            (-5e6 - 40.0, -5e6, "−40 −30 −20 −10 0", "− 5000000"),
            (0.0, 4e300, "0 1 2 3 4", "×10³⁰⁰"),
            (f64::MIN, f64::MAX, "−1 0 1", "×10³⁰⁸"),
        ] {
            assert_eq!(ticks(low, high), (labels.to_owned(), note.to_owned()));
        }
    }

    #[test]
    fn every_range_gets_a_few_distinct_short_labels() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let low = f64::from_bits(random.u64(..f64::MAX.to_bits()));
            let high = (low + low * ten_to(random.i32(-18..3)) * random.f64()).min(f64::MAX);
            let marks = Axis::over(Extent { low, high }).opened().ticks(8.0 * random.f64()).marks;
            assert!((2..=14).contains(&marks.len()), "{low:e} to {high:e}: {marks:?}");
            assert!(marks.windows(2).all(|pair| pair[0].0 < pair[1].0 && pair[0].1 != pair[1].1), "{marks:?}");
            assert!(marks.iter().all(|(at, label)| (-1e-6..1.000001).contains(at) && label.chars().count() <= 9));
        }
    }
}
