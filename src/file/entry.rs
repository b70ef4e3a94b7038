//! Typed access to a TOML document, with faults that name the key and point at its value.

use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::source::{Fault, Loaded};
use super::spelling::{quoted, suggestion};

/// A key and its value, or one item of the key's list.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    key: &'a Spanned<DeString<'a>>,
    value: &'a Spanned<DeValue<'a>>,
    /// The whole file.
    document: &'a str,
}

/// The entries of a table, in file order.
pub(super) fn entries<'a>(table: &'a DeTable<'a>, document: &'a str) -> impl Iterator<Item = Entry<'a>> {
    table.iter().map(move |(key, value)| Entry { key, value, document })
}

/// Sorts entries by keyword, in any letter case. Any other key is a fault.
pub(super) fn fields<'a, const N: usize>(
    entries: impl Iterator<Item = Entry<'a>>,
    place: &str,
    keywords: [&str; N],
) -> Loaded<[Option<Entry<'a>>; N]> {
    let mut fields = [None; N];
    for entry in entries {
        let Some(index) = keywords.iter().position(|keyword| entry.is(keyword)) else {
            let advice = suggestion(entry.key(), keywords);
            return Err(entry.key_fault(format!("unknown key {} {place}{advice}", quoted(entry.key()))));
        };
        if fields[index].replace(entry).is_some() {
            return Err(entry.key_fault(format!("`{}` is given twice", keywords[index])));
        }
    }
    Ok(fields)
}

impl<'a> Entry<'a> {
    pub fn key(self) -> &'a str {
        self.key.get_ref()
    }

    pub fn is(self, keyword: &str) -> bool {
        self.key().eq_ignore_ascii_case(keyword)
    }

    pub fn value(self) -> &'a DeValue<'a> {
        self.value.get_ref()
    }

    pub fn offset(self) -> usize {
        self.value.span().start
    }

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault::new(self.offset(), message)
    }

    pub fn key_fault(self, message: impl Into<String>) -> Fault {
        Fault::new(self.key.span().start, message)
    }

    /// Moves a fault from an offset in this entry's text to the same place in the file.
    pub fn relocate(self, text: &str, fault: Fault) -> Fault {
        // Escapes make the text differ from what was typed, and then the opening quote has to do.
        let within = self.document[self.value.span()].find(text).map_or(0, |start| start + fault.offset);
        Fault { offset: self.offset() + within, ..fault }
    }

    pub fn mismatch(self, expected: &str) -> Fault {
        let found = match self.value() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "true or false",
            DeValue::Datetime(_) => "a date or time",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.fault(format!("{} must be {expected}, not {found}", quoted(self.key())))
    }

    pub fn text(self) -> Loaded<&'a str> {
        self.value().as_str().ok_or_else(|| self.mismatch("text in quotes"))
    }

    /// The meaning of a keyword in quotes, in any letter case.
    pub fn choice<T: Copy, const N: usize>(self, choices: [(&str, T); N]) -> Loaded<T> {
        let word = self.text()?.trim();
        choices.iter().find(|(keyword, _)| keyword.eq_ignore_ascii_case(word)).map(|choice| choice.1).ok_or_else(|| {
            let advice = suggestion(word, choices.map(|(keyword, _)| keyword));
            self.fault(format!("unknown {} {}{advice}", self.key().to_lowercase(), quoted(word)))
        })
    }

    pub fn flag(self) -> Loaded<bool> {
        let in_quotes = |_| self.choice([("true", true), ("false", false)]).ok();
        self.value()
            .as_bool()
            .or_else(|| self.text().ok().and_then(in_quotes))
            .ok_or_else(|| self.mismatch("true or false"))
    }

    /// A number without quotes.
    pub fn literal(self) -> Loaded<f64> {
        let value = match self.value() {
            DeValue::Integer(whole) if whole.radix() != 10 => {
                u128::from_str_radix(whole.as_str(), whole.radix()).ok().map(|whole| whole as f64)
            }
            DeValue::Integer(whole) => whole.as_str().parse().ok(),
            DeValue::Float(float) => float.as_str().parse().ok(),
            _ => return Err(self.mismatch("a number or an expression in quotes")),
        };
        value.filter(|value| value.is_finite()).ok_or_else(|| {
            let typed = quoted(&self.document[self.value.span()]);
            self.fault(format!("{} must be a finite number, but is {typed}", quoted(self.key())))
        })
    }

    pub fn table(self) -> Loaded<impl Iterator<Item = Entry<'a>>> {
        self.value().as_table().map(|table| entries(table, self.document)).ok_or_else(|| self.mismatch("a table"))
    }

    /// The items of a list. Any other value counts as a list of one.
    pub fn items(self) -> impl ExactSizeIterator<Item = Entry<'a>> {
        let items = self.value().as_array().map_or(std::slice::from_ref(self.value), |list| list.as_ref());
        items.iter().map(move |value| Self { value, ..self })
    }
}

/// The entries of a table that may be absent.
pub(super) fn table_or_empty(table: Option<Entry<'_>>) -> Loaded<impl Iterator<Item = Entry<'_>>> {
    Ok(table.map(Entry::table).transpose()?.into_iter().flatten())
}
