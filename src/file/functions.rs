//! The functions that an expression can call.

use super::parser::Value;
use super::source::{Fault, Loaded};
use super::spelling::{decimal_comma_advice, quoted, suggestion};
use super::tables::AnyTable;
use crate::expr::{Expr, math};

#[derive(Clone, Copy)]
enum Function<'a> {
    Unary(fn(Expr) -> Expr),
    Binary(fn(Expr, Expr) -> Expr),
    Clamp,
    If,
    Table(&'a AnyTable),
}

use Function::{Binary, Clamp, If, Table, Unary};

const FUNCTIONS: [(&str, Function); 34] = [
    ("sqrt", Unary(math::sqrt)),
    ("cbrt", Unary(math::cbrt)),
    ("exp", Unary(math::exp)),
    ("expm1", Unary(math::expm1)),
    ("exprel", Unary(math::exprel)),
    ("log", Unary(math::log)),
    ("log1p", Unary(math::log1p)),
    ("log2", Unary(math::log2)),
    ("log10", Unary(math::log10)),
    ("hypot", Binary(math::hypot)),
    ("sin", Unary(math::sin)),
    ("cos", Unary(math::cos)),
    ("tan", Unary(math::tan)),
    ("asin", Unary(math::asin)),
    ("acos", Unary(math::acos)),
    ("atan", Unary(math::atan)),
    ("atan2", Binary(math::atan2)),
    ("sinh", Unary(math::sinh)),
    ("cosh", Unary(math::cosh)),
    ("tanh", Unary(math::tanh)),
    ("asinh", Unary(math::asinh)),
    ("acosh", Unary(math::acosh)),
    ("atanh", Unary(math::atanh)),
    ("erf", Unary(math::erf)),
    ("abs", Unary(math::abs)),
    ("sign", Unary(math::sign)),
    ("floor", Unary(math::floor)),
    ("ceil", Unary(math::ceil)),
    ("round", Unary(math::round)),
    ("mod", Binary(math::modulo)),
    ("min", Binary(math::min)),
    ("max", Binary(math::max)),
    ("clamp", Clamp),
    ("if", If),
];

/// What to write for functions known from elsewhere, where the nearest name would be the wrong advice.
const EQUIVALENTS: [(&str, &str); 18] = [
    ("ln", "log(x)"),
    ("pow", "x^y"),
    ("erfc", "1 - erf(x)"),
    ("exp2", "2^x"),
    ("trunc", "sign(x)*floor(abs(x))"),
    ("cot", "1/tan(x)"),
    ("sec", "1/cos(x)"),
    ("csc", "1/sin(x)"),
    ("acot", "atan(1/x)"),
    ("coth", "1/tanh(x)"),
    ("sech", "1/cosh(x)"),
    ("csch", "1/sinh(x)"),
    ("sind", "sin(x*pi/180)"),
    ("cosd", "cos(x*pi/180)"),
    ("tand", "tan(x*pi/180)"),
    ("sinc", "if(x == 0, 1, sin(x)/x)"),
    ("step", "if(x > 0, 1, 0)"),
    ("heaviside", "if(x > 0, 1, 0)"),
];

fn find<T: Copy>(list: &[(&str, T)], word: &str) -> Option<T> {
    list.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|&(_, item)| item)
}

pub(super) fn exists(word: &str) -> bool {
    find(&FUNCTIONS, word).is_some()
}

pub(super) fn unknown<'a>(word: &str, tables: impl Iterator<Item = &'a String>) -> String {
    let advice = match find(&EQUIVALENTS, word) {
        Some(equivalent) => format!("; write `{equivalent}`"),
        None => suggestion(word, tables.map(String::as_str).chain(FUNCTIONS.map(|(name, _)| name))),
    };
    format!("unknown function {}{advice}", quoted(word))
}

/// Each argument comes with its offset in `text`. A `table` of that name wins over a built-in function.
pub(super) fn call(
    word: &str,
    table: Option<&AnyTable>,
    start: usize,
    arguments: Vec<(Value, usize)>,
    text: &str,
) -> Loaded<Expr> {
    let function = table.map(Table).or_else(|| find(&FUNCTIONS, word));
    let function = function.ok_or_else(|| Fault::new(start, unknown(word, [].into_iter())))?;
    let number = |(value, offset): &(Value, usize)| value.clone().number(*offset);
    let expected = match (function, &arguments[..]) {
        (Unary(function), [x]) => return Ok(function(number(x)?)),
        (Binary(function), [a, b]) => return Ok(function(number(a)?, number(b)?)),
        (Clamp, [x, low, high]) => return Ok(math::clamp(number(x)?, number(low)?, number(high)?)),
        (If, [(test, offset), a, b]) => return Ok(math::if_else(test.clone().truth(*offset)?, number(a)?, number(b)?)),
        (Table(AnyTable::One(table)), [x]) => return Ok(table.at(number(x)?)),
        (Table(AnyTable::Two(table)), [x, y]) => return Ok(table.at(number(x)?, number(y)?)),
        (Unary(_) | Table(AnyTable::One(_)), _) => 1,
        (Binary(_) | Table(AnyTable::Two(_)), _) => 2,
        (Clamp | If, _) => 3,
    };
    let advice = arguments
        .iter()
        .filter(|_| arguments.len() > expected)
        .find_map(|&(_, offset)| decimal_comma_advice(text[..offset].strip_suffix(',')?, &text[offset..]))
        .map_or(String::new(), |advice| format!(": {advice}"));
    let plural = if expected == 1 { "" } else { "s" };
    Err(Fault::new(start, format!("`{word}` takes {expected} argument{plural}, not {}{advice}", arguments.len())))
}
