//! Two columns of numbers from a CSV file, as people save it.
//!
//! The header is the first row that names both columns, and the delimiter is the one that shows it. All above it is a title.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use csv::{Reader, ReaderBuilder, StringRecord};

use super::numerals::DecimalMark;
use super::spelling::{canonical, quoted};
use crate::error::{Error, Result, name_list};
use crate::model::{Interpolation, MOST_TABLE_VALUES, Outside, Table};
use crate::store::io_error;

/// Room for the largest table, with a few other columns.
const LARGEST_FILE: u64 = 512 << 20;

/// The notes of a data logger can fill a page or two above the header.
const MOST_TITLE_ROWS: usize = 1000;

const DELIMITERS: [u8; 4] = *b",;\t|";

impl Table {
    /// Reads `x` and `y` from the columns with these names in a CSV file of up to 512 MiB (feature `file`).
    ///
    /// The file may have a title above its header, empty rows, semicolons or tabs, and decimal commas. A cell that is no
    /// number, or that could mean two, is an error that gives its row.
    pub fn from_csv(
        name: impl Into<String>,
        path: impl AsRef<Path>,
        columns: [&str; 2],
        interpolation: Interpolation,
        outside: Outside,
    ) -> Result<Self> {
        let name: &str = &name.into();
        let path = path.as_ref();
        let refuse = |place: String, why: &str| Error::invalid(format!("{}{place}: {why}", path.display())).about(name);
        let bytes = read_bytes(path).map_err(|cause| io_error("read", path, cause))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        let [x, y] = read_columns(&text, columns).map_err(|Flaw { offset, why }| {
            refuse(offset.map_or(String::new(), |offset| format!(", row {}", row_at(&text, offset))), &why)
        })?;
        Self::new(name, &x, &y, interpolation, outside).map_err(|error| refuse(String::new(), &error.to_string()))
    }
}

fn read_bytes(path: &Path) -> std::io::Result<Vec<u8>> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > LARGEST_FILE
        || file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE
    {
        return Err(std::io::Error::other(format!("a table's file may be at most {} MiB long", LARGEST_FILE >> 20)));
    }
    Ok(bytes)
}

/// What is wrong, and where the reader stood before that row.
struct Flaw {
    offset: Option<usize>,
    why: String,
}

type Checked<T> = std::result::Result<T, Flaw>;

impl Flaw {
    fn at(row: &StringRecord, why: String) -> Self {
        Self { offset: row.position().map(|position| position.byte() as usize), why }
    }
}

/// The number of the line on which the next row after an offset begins.
fn row_at(text: &str, offset: usize) -> usize {
    let head = &text[..text.len() - text[offset..].trim_start_matches(['\r', '\n']).len()];
    1 + head.matches('\n').count().max(head.matches('\r').count())
}

struct Header {
    delimiter: u8,
    row: StringRecord,
    places: [usize; 2],
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text.as_bytes())
}

/// A cell without the spaces around it, and without the quotes that a space in front has hidden from the reader.
fn cell(row: &StringRecord, place: usize) -> &str {
    let text = row.get(place).unwrap_or("").trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
    text.strip_prefix('"').and_then(|text| text.strip_suffix('"')).unwrap_or(text)
}

/// The number of cells up to the last that holds anything.
fn width(row: &StringRecord) -> usize {
    (0..row.len()).rfind(|&place| !cell(row, place).is_empty()).map_or(0, |last| last + 1)
}

/// The columns that a name could mean: those spelled just so, or else those that differ in letter case and spacing.
fn places_of(name: &str, row: &StringRecord) -> Vec<usize> {
    let loosely =
        |name: &str| canonical(name).to_lowercase().replace(|c: char| c.is_whitespace() || "_-#".contains(c), "");
    let exact = Vec::from_iter((0..row.len()).filter(|&place| cell(row, place) == name));
    let name = loosely(name);
    if exact.is_empty() { (0..row.len()).filter(|&place| loosely(cell(row, place)) == name).collect() } else { exact }
}

fn find_header(text: &str, names: [&str; 2]) -> Checked<Header> {
    let rows = DELIMITERS.into_iter().flat_map(|delimiter| {
        reader(text, delimiter).into_records().flatten().take(MOST_TITLE_ROWS).map(move |row| (delimiter, row))
    });
    // For the error: the first row that has the most of the names, and the most cells.
    let mut nearest = ((0, 0), StringRecord::new());
    for (delimiter, row) in rows {
        let places = names.map(|name| places_of(name, &row));
        let found = places.iter().filter(|places| !places.is_empty()).count();
        if let [&[x], &[y]] = places.each_ref().map(Vec::as_slice) {
            if x == y && names[0] != names[1] {
                return Err(Flaw::at(&row, format!("{} are one and the same column", name_list(names))));
            }
            return Ok(Header { delimiter, row, places: [x, y] });
        } else if found == 2 {
            let name = quoted(names[usize::from(places[0].len() == 1)]);
            return Err(Flaw::at(&row, format!("more than one column is named {name}; rename one")));
        } else if (found, width(&row)) > nearest.0 {
            nearest = ((found, width(&row)), row);
        }
    }
    let cells = Vec::from_iter((0..nearest.0.1).map(|place| quoted(cell(&nearest.1, place))));
    let wanted = name_list(names);
    Err(match cells.is_empty() {
        true => Flaw { offset: None, why: format!("the file is empty, and should have the columns {wanted}") },
        false => {
            let cells = name_list(cells.iter().map(|cell| cell.trim_matches('`')));
            Flaw::at(&nearest.1, format!("no row is a header with the columns {wanted}; this one has {cells}"))
        }
    })
}

/// Calls `visit` for each row of data, and checks that its cells line up with the header's.
fn for_each_row(text: &str, header: &Header, mut visit: impl FnMut(&StringRecord) -> Checked<()>) -> Checked<()> {
    let (mut rows, mut row, mut count) = (reader(text, header.delimiter), StringRecord::new(), 0);
    // Columns may end before others do, so a row without either number is a fault only if more follow.
    let mut first_gap: Option<StringRecord> = None;
    while rows.read_record(&mut row).unwrap_or(false) {
        let span = row.position().map_or(0, |it| it.byte() as usize)..rows.position().byte() as usize;
        if header.row.position().is_some_and(|it| span.start <= it.byte() as usize) || width(&row) == 0 {
            continue;
        } else if row.as_slice().contains(['\n', '\r']) && text[span].matches('"').count() % 2 == 1 {
            return Err(Flaw::at(&row, "a quote is opened and never closed".to_owned()));
        } else if width(&row) > header.row.len() {
            let (cells, columns) = (width(&row), header.row.len());
            let advice = if header.delimiter == b',' { "; with decimal commas, separate the cells by `;`" } else { "" };
            return Err(Flaw::at(&row, format!("there are {cells} cells, but the header has {columns}{advice}")));
        } else if header.places.iter().all(|&place| cell(&row, place).is_empty()) {
            first_gap.get_or_insert_with(|| row.clone());
            continue;
        }
        count += 1;
        if count > MOST_TABLE_VALUES {
            return Err(Flaw::at(&row, format!("a table may have at most {MOST_TABLE_VALUES} rows")));
        }
        visit(first_gap.as_ref().unwrap_or(&row))?;
    }
    Ok(())
}

/// The mark of the first number that has just one reading. If none has, the usual one, where the delimiter has one.
fn decimal_mark(text: &str, header: &Header) -> Checked<DecimalMark> {
    let (mut shown, mut doubt) = (None, None);
    for_each_row(text, header, |row| {
        if shown.is_some() {
            return Ok(());
        }
        for text in header.places.map(|place| cell(row, place)) {
            let is_usual = text.contains(',') == (header.delimiter == b';');
            match DecimalMark::BOTH.map(|mark| mark.read(text)) {
                [Some(_), None] => shown = shown.or(Some(DecimalMark::Point)),
                [None, Some(_)] => shown = shown.or(Some(DecimalMark::Comma)),
                [Some(a), Some(b)] if a != b && !is_usual && doubt.is_none() => {
                    let advice =
                        "write the numbers without a thousands separator, or one with another count of decimals";
                    doubt = Some(Flaw::at(row, format!("{} could mean {a} or {b}; {advice}", quoted(text))));
                }
                _ => {}
            }
        }
        Ok(())
    })?;
    let usual = if header.delimiter == b';' { DecimalMark::Comma } else { DecimalMark::Point };
    shown.map_or_else(|| doubt.map_or(Ok(usual), Err), Ok)
}

fn read_columns(text: &str, names: [&str; 2]) -> Checked<[Vec<f64>; 2]> {
    let header = find_header(text, names)?;
    let (mark, mut columns) = (decimal_mark(text, &header)?, [Vec::new(), Vec::new()]);
    for_each_row(text, &header, |row| {
        for ((column, name), place) in columns.iter_mut().zip(names).zip(header.places) {
            let text = cell(row, place);
            column.push(mark.read(text).ok_or_else(|| Flaw::at(row, why_no_number(text, name)))?);
        }
        match columns[0][..] {
            [.., earlier, later] if earlier >= later => {
                Err(Flaw::at(row, format!("{} must increase, but {later} comes after {earlier}", quoted(names[0]))))
            }
            _ => Ok(()),
        }
    })?;
    Ok(columns)
}

fn why_no_number(text: &str, column: &str) -> String {
    let (shown, column) = (quoted(text), quoted(column));
    if text.is_empty() {
        format!("the cell under {column} is empty")
    } else if DecimalMark::BOTH.iter().any(|mark| mark.read(text).is_some()) {
        format!("{shown} under {column} has another decimal mark than the numbers before it")
    } else {
        format!("{shown} under {column} is not a number")
    }
}
