//! Numbers as spreadsheets write them, with a decimal point or a decimal comma, and with or without grouped thousands.
//!
//! `1,234` can mean two things, so the decimal mark is a property of the whole file, which its other numbers show.

use super::spelling::is_minus;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DecimalMark {
    Point,
    Comma,
}

impl DecimalMark {
    pub const BOTH: [Self; 2] = [Self::Point, Self::Comma];

    /// A finite number, if the text is one with this mark.
    pub fn read(self, text: &str) -> Option<f64> {
        let (mark, other) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = text.strip_prefix(|c: char| is_minus(c) || c == '+').unwrap_or(text);
        let (whole, rest) = unsigned.split_at(unsigned.find([mark, 'e', 'E']).unwrap_or(unsigned.len()));
        let mut groups = whole.split([other, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’']);
        let first = groups.next()?;
        let may_lead = (1..=3).contains(&first.len()) && !first.starts_with('0');
        let mut plain = first.to_owned();
        for group in groups {
            plain.push_str(Some(group).filter(|group| may_lead && group.len() == 3)?);
        }
        if !plain.bytes().all(|byte| byte.is_ascii_digit()) || rest.contains(other) {
            return None;
        }
        plain.extend(rest.chars().map(|c| {
            if c == mark {
                '.'
            } else if is_minus(c) {
                '-'
            } else {
                c
            }
        }));
        let size = plain.parse::<f64>().ok().filter(|size| size.is_finite())?;
        Some(if text.starts_with(is_minus) { -size } else { size })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_readings() {
        for (text, readings) in [
            ("12", [Some(12.0), Some(12.0)]),
            ("−.5", [Some(-0.5), None]),
            ("+1,5E−1", [None, Some(0.15)]),
            ("1,234", [Some(1234.0), Some(1.234)]),
            ("0,234", [None, Some(0.234)]),
            ("1.234.567,5", [None, Some(1234567.5)]),
            ("1\u{202f}234.5", [Some(1234.5), None]),
            ("1,23,4", [None, None]),
            ("1 2", [None, None]),
            ("--1", [None, None]),
            ("5%", [None, None]),
            ("nan", [None, None]),
            ("1e999", [None, None]),
            ("", [None, None]),
        ] {
            assert_eq!(DecimalMark::BOTH.map(|mark| mark.read(text)), readings, "{text}");
        }
    }
}
