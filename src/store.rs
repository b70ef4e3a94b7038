//! Files that outlive a run: atomic writes, and the versioned JSON envelope around stored data.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::destination::{self, Destination};
use crate::error::{Error, ErrorKind, Result};

/// A failure leaves an earlier file whole.
pub(crate) fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let written = Destination::open(path).and_then(|mut out| write(&mut out).and_then(|()| out.commit()));
    written.map_err(|cause| io_error("write", path, cause))
}

pub(crate) fn io_error(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot {verb} {}: {cause}", path.display())).caused_by(cause)
}

/// Data with a file format of its own.
pub(crate) trait Stored: Serialize + DeserializeOwned {
    /// What the file holds, in words.
    const FORMAT: &'static str;
    /// Raised, with a migration, whenever the layout changes.
    const VERSION: u32;
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: String,
    version: u32,
    data: T,
}

pub(crate) fn save<T: Stored>(data: &T, path: &Path) -> Result<()> {
    let envelope = Envelope { format: T::FORMAT.to_owned(), version: T::VERSION, data };
    write_atomically(path, |out| Ok(serde_json::to_writer(out, &envelope)?))
}

pub(crate) fn load<T: Stored>(path: &Path) -> Result<T> {
    let bytes = fs::read(path).map_err(|cause| io_error("read", path, cause))?;
    let refuse = |why: String| Error::new(ErrorKind::Format, format!("{} {why}", path.display()));
    let ends_within_number =
        || serde_json::from_slice::<IgnoredAny>(&[&bytes[..], b"0"].concat()).is_err_and(|cause| cause.is_eof());
    let unreadable = |cause: serde_json::Error| match cause.is_eof() || ends_within_number() {
        true => refuse("is truncated".to_owned()),
        false => refuse(format!("is not a valid {}: {cause}", T::FORMAT)),
    };
    let header: Envelope<IgnoredAny> = serde_json::from_slice(&bytes).map_err(unreadable)?;
    if header.format != T::FORMAT {
        return Err(refuse(format!("holds a {}, not a {}", header.format, T::FORMAT)));
    }
    if header.version > T::VERSION {
        let (found, known) = (header.version, T::VERSION);
        return Err(refuse(format!("has format version {found}, newer than version {known}, which this carom reads")));
    }
    Ok(serde_json::from_slice::<Envelope<T>>(&bytes).map_err(unreadable)?.data)
}

pub(crate) fn write_csv(
    path: &Path,
    rows: impl FnOnce(&mut csv::Writer<&mut dyn Write>) -> csv::Result<()>,
) -> Result<()> {
    write_atomically(path, |out| destination::write_csv(out, rows))
}
