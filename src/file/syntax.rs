//! TOML as people type it.
//!
//! A clean file goes straight to the TOML parser. One that it refuses is mended, where the meaning is beyond doubt,
//! and tried again: `θ = −.5` becomes `"θ" = "−.5"`. Mending keeps every line where it was.

use toml::de::{DeTable, DeValue};
use toml_parser::lexer::TokenKind;

use super::source::{Fault, Loaded, Source};
use super::spelling::{decimal_comma_advice, is_minus, is_name, quoted};

pub(super) fn parse(source: &Source) -> Loaded<DeTable<'_>> {
    DeTable::parse(&source.text).map(toml::Spanned::into_inner).map_err(|error| explain(source, &error))
}

/// The text with its typing mended, if any needs it.
pub(super) fn mended(text: &str) -> Option<String> {
    let tokens = toml_parser::Source::new(text).lex().into_vec();
    let is_bare = |kind| matches!(kind, TokenKind::Atom | TokenKind::Dot);
    let mut mended = String::with_capacity(text.len());
    for run in tokens.chunk_by(|a, b| is_bare(a.kind()) && is_bare(b.kind())) {
        let (start, end) = (run[0].span().start(), run[run.len() - 1].span().end());
        let typed = &text[start..end];
        match run[0].kind() {
            kind if is_bare(kind) => mend_words(typed, text[end..].trim_start().starts_with('='), &mut mended),
            TokenKind::Newline if typed == "\r" => mended.push('\n'),
            _ => mended.push_str(typed),
        }
    }
    (mended != text).then_some(mended)
}

/// Mends unquoted text, in which no-break spaces may stand between the words.
fn mend_words(typed: &str, is_key: bool, mended: &mut String) {
    for (index, word) in typed.split(|c: char| c.is_whitespace() || c == '\u{200b}').enumerate() {
        if index > 0 {
            mended.push(' ');
        }
        if is_key && !word.is_ascii() && word.split('.').all(is_name) {
            mended.push_str(&format!("\"{}\"", word.replace('.', "\".\"")));
        } else if !is_key && ["true", "false"].iter().any(|truth| word.eq_ignore_ascii_case(truth)) {
            mended.push_str(&word.to_lowercase());
        } else if !is_key && is_loose_number(word) {
            mended.push_str(&format!("\"{word}\""));
        } else {
            mended.push_str(word);
        }
    }
}

/// A number that TOML refuses. Not one with a leading zero, which may be the end of `[1,05]`.
fn is_loose_number(word: &str) -> bool {
    let has_leading_zero = matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
    !has_leading_zero && word.replace(is_minus, "-").parse::<f64>().is_ok() && DeValue::parse(word).is_err()
}

/// Puts the likely cause in place of the parser's own message, where the line shows one.
fn explain(source: &Source, error: &toml::de::Error) -> Fault {
    let span = error.span().unwrap_or_default();
    let (head, tail) = source.line_around(span.start);
    let comma = match tail.strip_prefix(',') {
        Some(after) => decimal_comma_advice(head, after),
        None => {
            head.rsplit_once(',').and_then(|(before, after)| decimal_comma_advice(before, &format!("{after}{tail}")))
        }
    };
    let line = format!("{head}{tail}");
    let value = line.split_once('=').map(|(_, value)| value.split('#').next().unwrap_or("").trim());
    let message = match (comma, value) {
        _ if error.message().contains("duplicate") => {
            format!("{} is given twice", quoted(source.text.get(span.clone()).unwrap_or("this key")))
        }
        (Some(advice), _) => advice,
        _ if line.trim_start().starts_with("```") => "a Markdown fence is not TOML; delete this line".to_owned(),
        _ if line.contains(['“', '”', '„', '‘', '’']) => {
            "curly quotes are not TOML; write straight ones".to_owned()
        }
        (_, Some("")) => "a value is missing after `=`".to_owned(),
        (_, Some(value)) if head.contains('=') && !value.contains(['"', '\'', '[', '{', '=']) => {
            explain_bare_value(value)
        }
        _ => format!("this is not valid TOML: {}", error.message()),
    };
    Fault::new(span.start, message)
}

/// Advises quotes only where they would be enough.
fn explain_bare_value(value: &str) -> String {
    if value.contains(';') || value.contains("//") {
        "nothing follows a value on its line but a comment, which starts with `#`".to_owned()
    } else if value.contains(',') && !value.contains('(') {
        r#"a list needs brackets, as in `[1, 2]` or `["x", "y"]`"#.to_owned()
    } else if value.split_once(' ').is_some_and(|(first, rest)| {
        first.parse::<f64>().is_ok() && rest.trim_start().starts_with(char::is_alphanumeric)
    }) {
        "a number is written without spaces and without a unit".to_owned()
    } else {
        format!("text and expressions need quotes: {}", quoted(&format!("\"{value}\"")))
    }
}
