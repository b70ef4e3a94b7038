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
    /// If so, those two are of the base-10 logarithm.
    pub is_log: bool,
}

/// Labelled places along an axis.
#[derive(Debug, Default)]
pub(super) struct Ticks {
    /// The fraction of the way along, and the label. A minor tick has an empty one.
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
            return Self { center: 0.0, half: 0.0, is_log: false };
        }
        let center = extent.low.midpoint(extent.high);
        Self { center, half: (extent.high - center).max(center - extent.low), is_log: false }
    }

    /// The same for a logarithmic axis, over positive values.
    pub fn log_over(extent: Extent) -> Self {
        Self { is_log: true, ..Self::over(Extent::of([extent.low, extent.high].map(f64::log10))) }
    }

    pub fn with_half(self, half: f64) -> Self {
        Self { half: half.min(f64::MAX), ..self }
    }

    /// Gives a constant some room.
    pub fn opened(self) -> Self {
        let half = [self.half, 0.1 * self.center.abs()].into_iter().find(|&half| half > 0.0).unwrap_or(1.0);
        self.with_half(half.max(Self::LEAST_HALF))
    }

    /// 0 at the low end and 1 at the high end. NaN for a value that a logarithmic axis does not have.
    pub fn fraction(self, value: f64) -> f64 {
        let value = match self.is_log {
            true if value > 0.0 => value.log10(),
            true => f64::NAN,
            false => value,
        };
        0.5 + 0.5 * ((value - self.center) / self.half)
    }

    pub fn value(self, fraction: f64) -> f64 {
        let value = self.center + (2.0 * fraction - 1.0) * self.half;
        if self.is_log { libm::exp10(value) } else { value }
    }

    /// Ticks that cut the axis into about `parts`, and always at least two of them.
    pub fn ticks(self, parts: f64) -> Ticks {
        if self.is_log { self.log_ticks(parts.max(3.2)) } else { self.linear_ticks(parts) }
    }

    fn log_ticks(self, parts: f64) -> Ticks {
        /// The most decades that get minor ticks, and labels at 2 and 5 too. With fewer than the last, those would be too few.
        const DECADES: [f64; 3] = [7.0, 2.2, 0.8];
        let decades = 2.0 * self.half;
        if decades < DECADES[2] {
            let linear = Self::over(Extent::of([0.0, 1.0].map(|end| self.value(end)))).opened();
            let Ticks { marks, note } = linear.linear_ticks(parts);
            return Ticks {
                marks: marks.into_iter().map(|(at, label)| (self.fraction(linear.value(at)), label)).collect(),
                note,
            };
        }
        let (digit, power) = round_step((decades / (1.2 * parts)).max(1.0));
        let stride = (digit * ten_to(power)) as i32;
        let mut marks = Vec::new();
        for exponent in
            (self.center - self.half).floor().max(-323.0) as i32..=(self.center + self.half).min(308.0) as i32
        {
            for digit in 1..if decades <= DECADES[0] { 10 } else { 2 } {
                let value: f64 = format!("{digit}e{exponent}").parse().unwrap_or(f64::NAN);
                let label = match digit {
                    1 | 2 | 5 if decades <= DECADES[1] => number(value),
                    1 if exponent % stride == 0 => power_of_ten(exponent),
                    _ if decades > 4.0 * DECADES[0] => continue,
                    _ => String::new(),
                };
                marks.extend(Some((self.fraction(value), label)).filter(|(at, _)| (-1e-9..=1.0 + 1e-9).contains(at)));
            }
        }
        Ticks { marks, note: String::new() }
    }

    fn linear_ticks(self, parts: f64) -> Ticks {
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
    fn a_logarithmic_axis_has_decades_or_else_round_numbers() {
        for (low, high, labels) in
            [(1e-16, 1e-8, "10⁻¹⁶ 10⁻¹⁴ 10⁻¹² 10⁻¹⁰ 10⁻⁸"), (0.1, 6.0, "0.1 0.2 0.5 1 2 5"), (1.9, 5.1, "2 3 4 5")]
        {
            let mut marks = Axis::log_over(Extent { low, high }).ticks(4.0).marks;
            marks.retain(|(_, label)| !label.is_empty());
            assert_eq!(Vec::from_iter(marks.into_iter().map(|(_, label)| label)).join(" "), labels);
        }
        let axis = Axis::log_over(Extent { low: 1.0, high: 1e4 });
        assert!(axis.fraction(10.0) == 0.25 && axis.value(0.5) == 100.0 && axis.fraction(0.0).is_nan());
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
