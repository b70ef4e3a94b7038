//! Splits an expression into numbers, names and symbols.

use super::source::{Fault, Loaded};
use super::spelling::{continues_name, is_minus, quoted, starts_name};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(f64),
    Name(&'a str),
    /// In its plain spelling, whichever was typed.
    Symbol(&'static str),
    End,
}

/// Each spelling of a symbol, and its plain one. A longer spelling comes before any that it starts with.
const SYMBOLS: [(&str, &str); 22] = [
    ("(", "("),
    (")", ")"),
    ("+", "+"),
    ("**", "^"),
    ("*", "*"),
    ("^", "^"),
    ("/", "/"),
    (",", ","),
    ("<=", "<="),
    ("<", "<"),
    (">=", ">="),
    (">", ">"),
    ("==", "=="),
    ("!=", "!="),
    ("×", "*"),
    ("·", "*"),
    ("⋅", "*"),
    ("∗", "*"),
    ("÷", "/"),
    ("≤", "<="),
    ("≥", ">="),
    ("≠", "!="),
];

pub(super) struct Lexer<'a> {
    text: &'a str,
    /// Where the latest token starts and ends.
    pub start: usize,
    end: usize,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, start: 0, end: 0 }
    }

    /// The latest token, as it was typed.
    pub fn typed(&self) -> &'a str {
        &self.text[self.start..self.end]
    }

    /// Whether the latest token is followed by `(`.
    pub fn is_at_call(&self) -> bool {
        self.text[self.end..].trim_start().starts_with('(')
    }

    /// Whether the latest token is followed by `(` and then `t`, as in `x(t - 1)`.
    pub fn is_at_call_with_time(&self) -> bool {
        let mut ahead = Self { ..*self };
        [Token::Symbol("("), Token::Name("t")].into_iter().all(|token| ahead.next_token().is_ok_and(|it| it == token))
    }

    pub fn next_token(&mut self) -> Loaded<Token<'a>> {
        let rest = self.text[self.end..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{200b}');
        self.start = self.text.len() - rest.len();
        let (token, length) = match rest.chars().next() {
            None => (Token::End, 0),
            Some(c) if is_minus(c) => (Token::Symbol("-"), c.len_utf8()),
            Some(c) if starts_name(c) => {
                let length = rest.find(|c| !continues_name(c)).unwrap_or(rest.len());
                (Token::Name(&rest[..length]), length)
            }
            Some('0'..='9' | '.') => {
                let length = number_length(rest);
                (Token::Number(number(&rest[..length]).map_err(|why| Fault::new(self.start, why))?), length)
            }
            Some(c) => match SYMBOLS.iter().find(|(spelling, _)| rest.starts_with(spelling)) {
                Some((spelling, plain)) => (Token::Symbol(plain), spelling.len()),
                None => return Err(Fault::new(self.start, stray(c))),
            },
        };
        self.end = self.start + length;
        Ok(token)
    }
}

/// Takes every digit and point, so that `1.2.3` is one bad number and not two good ones.
fn number_length(text: &str) -> usize {
    let is_digit = |c: char| c.is_ascii_digit();
    let after_mantissa = text.trim_start_matches(|c| is_digit(c) || c == '.' || c == '_');
    let exponent = after_mantissa
        .strip_prefix(['e', 'E'])
        .map(|signed| signed.strip_prefix(|c| c == '+' || is_minus(c)).unwrap_or(signed))
        .filter(|digits| digits.starts_with(is_digit));
    text.len() - exponent.map_or(after_mantissa, |digits| digits.trim_start_matches(is_digit)).len()
}

fn number(text: &str) -> Result<f64, String> {
    match text.parse().or_else(|_| text.replace(is_minus, "-").replace('_', "").parse::<f64>()) {
        Ok(value) if value.is_finite() => Ok(value),
        Ok(_) => Err(format!("{} is too large for a 64-bit number", quoted(text))),
        Err(_) => Err(format!("{} is not a number", quoted(text))),
    }
}

fn stray(c: char) -> String {
    let advice = match c {
        '=' => "; compare with `==`, `!=`, `<=` or `>=`",
        '&' => "; write `and`",
        '|' => "; write `or`, or `abs(x)`",
        '!' | '~' => "; write `not`, or `!=` to compare",
        '?' => "; write `if(condition, a, b)`",
        '[' | ']' | '{' | '}' => "; there are no lists or indices here, and only parentheses group",
        '%' => "; for a remainder, write `a - b*floor(a/b)`, and for a percentage, `x/100`",
        '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' | '⁻' => "; write a power as `x^2`",
        '√' => "; write `sqrt(x)`",
        '°' => "; angles are in radians, so multiply by `pi/180`",
        _ => "",
    };
    format!("`{}` cannot stand in an expression{advice}", c.escape_debug())
}
