//! Names as people type them: which spellings are the same name, and what a wrong one may have meant.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use crate::error::name_list;

/// No name that a person typed is longer, and comparing two long ones takes quadratic time.
const LONGEST_COMPARED: usize = 64;

pub(super) fn starts_name(c: char) -> bool {
    c == '_' || c.is_alphabetic()
}

/// Superscripts are left out, so that `x²` is never mistaken for a name.
pub(super) fn continues_name(c: char) -> bool {
    starts_name(c) || c.is_ascii_digit() || (!c.is_ascii() && (('₀'..='₉').contains(&c) || is_combining_mark(c)))
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(starts_name) && text.chars().all(continues_name)
}

pub(super) fn check_name(name: &str) -> Result<(), String> {
    let rule = "start with a letter, and go on with letters, digits and `_`";
    if is_name(name) { Ok(()) } else { Err(format!("{} cannot be a name; {rule}", quoted(name))) }
}

/// The hyphen, and what typesetting makes of it.
pub(super) fn is_minus(c: char) -> bool {
    matches!(c, '-' | '\u{2212}' | '\u{2010}'..='\u{2013}')
}

/// The name with each accent joined to its letter, as it appears in output.
pub(super) fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { name.nfc().collect() }
}

/// One spelling for names that look alike. A keyboard's micro sign is not the Greek mu, but nobody can tell.
pub(super) fn canonical(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { composed(name).replace('\u{b5}', "\u{3bc}").into() }
}

/// A user's text as it stands in a message: in backticks, on one line, and short.
pub(super) fn quoted(text: &str) -> String {
    let shown: String = text.chars().take(LONGEST_COMPARED).map(|c| if c.is_control() { ' ' } else { c }).collect();
    let cut = if text.chars().nth(LONGEST_COMPARED).is_some() { "..." } else { "" };
    format!("`{shown}{cut}`")
}

/// The end of a message about an unknown word: the nearest candidate if one is near, or else all of them.
pub(super) fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().filter(|name| name.len() <= LONGEST_COMPARED).collect();
    let word: String = word.chars().take(LONGEST_COMPARED).nfkc().flat_map(char::to_lowercase).collect();
    let length = word.chars().count();
    let nearest = candidates
        .iter()
        .map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance < length && distance <= length.div_ceil(3))
        .min_by_key(|&(distance, name)| (distance, name.chars().count().abs_diff(length)));
    match nearest {
        Some((_, name)) => format!("; did you mean `{name}`?"),
        None if candidates.is_empty() => String::new(),
        None => format!("; the choices are {}", name_list(candidates)),
    }
}

/// Advice for text that is split at a comma between two digits.
pub(super) fn decimal_comma_advice(before: &str, after: &str) -> Option<String> {
    let is_digit = |c: char| c.is_ascii_digit();
    let whole = &before[before.trim_end_matches(is_digit).len()..];
    let fraction = &after[..after.len() - after.trim_start_matches(is_digit).len()];
    let ends_a_name = before.trim_end_matches(is_digit).ends_with(starts_name);
    (!whole.is_empty() && !fraction.is_empty() && !ends_a_name).then(|| {
        let [typed, meant] = [',', '.'].map(|mark| quoted(&format!("{whole}{mark}{fraction}")));
        format!("{typed} has a comma; write a decimal point, as in {meant}, and no thousands separator")
    })
}
