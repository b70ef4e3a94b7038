//! Reads `[tables.NAME]`.

use std::path::Path;

use rustc_hash::FxHashMap;

use super::constants::Constants;
use super::entry::{Entry, fields, table_or_empty};
use super::scope::Scope;
use super::source::{Fault, Loaded};
use super::spelling::{canonical, check_name, composed, quoted};
use crate::model::{Interpolation, Outside, Table, Table2};

const INTERPOLATIONS: [(&str, Interpolation); 4] = [
    ("linear", Interpolation::Linear),
    ("hold", Interpolation::Hold),
    ("spline", Interpolation::Spline),
    ("pchip", Interpolation::Pchip),
];

const OUTSIDES: [(&str, Outside); 4] =
    [("hold", Outside::Hold), ("extend", Outside::Extend), ("repeat", Outside::Repeat), ("error", Outside::Error)];

#[derive(Clone, Debug)]
pub(super) enum AnyTable {
    One(Table),
    Two(Table2),
}

/// By the [`canonical`] spelling of their names. A table is called, so it may share its name with a value.
pub(super) type Tables = FxHashMap<String, AnyTable>;

/// Files are looked for in `folder`.
pub(super) fn read(section: Option<Entry>, folder: &Path) -> Loaded<Tables> {
    let mut tables = Tables::default();
    for entry in table_or_empty(section)? {
        check_name(entry.key()).map_err(|message| entry.key_fault(message))?;
        if tables.insert(canonical(entry.key()).into_owned(), table(entry, folder)?).is_some() {
            return Err(entry.key_fault(format!("the table {} is declared twice", quoted(entry.key()))));
        }
    }
    Ok(tables)
}

fn table(entry: Entry, folder: &Path) -> Loaded<AnyTable> {
    let (name, keywords) = (composed(entry.key()), ["x", "y", "z", "file", "interpolation", "outside"]);
    let [x, y, z, file, method, outside] = fields(entry.table()?, &format!("in [tables.{name}]"), keywords)?;
    let (Some(x), Some(y)) = (x, y) else { return Err(entry.key_fault("a table needs `x` and `y`")) };
    let interpolation = method.map(|entry| entry.choice(INTERPOLATIONS)).transpose()?.unwrap_or_default();
    let outside = outside.map(|entry| entry.choice(OUTSIDES)).transpose()?.unwrap_or_default();
    let table = match (file, z, method.filter(|_| interpolation != Interpolation::Linear)) {
        (None, None, _) => Table::new(&*name, &numbers(x)?, &numbers(y)?, interpolation, outside).map(AnyTable::One),
        (Some(file), None, _) => {
            let column = |entry| Entry::text(entry).map_err(|_| entry.mismatch("the name of a column of the `file`"));
            let (path, columns) = (folder.join(file.text()?), [column(x)?, column(y)?]);
            Table::from_csv(&*name, path, columns, interpolation, outside).map(AnyTable::One)
        }
        (None, Some(z), None) => {
            let rows: Vec<Vec<f64>> = z.items().map(numbers).collect::<Loaded<_>>()?;
            Table2::new(&*name, &numbers(x)?, &numbers(y)?, &rows, outside).map(AnyTable::Two)
        }
        (None, Some(_), Some(method)) => return Err(method.fault("a table with `z` is always linear in each argument")),
        (Some(_), Some(z), _) => {
            return Err(z.key_fault("a table with `z` takes its numbers from lists, not from a `file`"));
        }
    };
    table.map_err(|error| Fault { offset: file.unwrap_or(entry).offset(), error })
}

/// An item may be arithmetic in quotes, such as `"pi/2"`.
fn numbers(list: Entry) -> Loaded<Vec<f64>> {
    if list.value().as_array().is_none() {
        return Err(list.mismatch("a list of numbers, unless the table has a `file`"));
    }
    let number = |item: Entry| match item.text() {
        Err(_) => item.literal(),
        Ok(text) => Scope::default().constant(item).map(|expr| Constants::evaluate(&expr, &[])).map_err(|_| {
            item.fault(format!("{} is not a number; to use a param, scale the table's argument or value", quoted(text)))
        }),
    };
    list.items().map(number).collect()
}
