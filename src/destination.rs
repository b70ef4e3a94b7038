//! Where output goes, and how text goes into CSV. The command compiles this file too, so both follow the same rules.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use atomic_write_file::AtomicWriteFile;

/// A file that is replaced only once the new one is whole, or a stream that is written as it comes.
pub(crate) struct Destination {
    out: BufWriter<File>,
    /// It vanishes unless it is committed, on Linux even if the process is killed.
    draft: Option<AtomicWriteFile>,
}

impl Destination {
    pub fn open(path: &Path) -> io::Result<Self> {
        let stream = |file: File| Self { out: BufWriter::new(file), draft: None };
        if let Ok(metadata) = fs::metadata(path) {
            if let Some(file) = standard_output(&metadata) {
                return Ok(stream(file));
            } else if !metadata.is_file() || path.starts_with("/dev/fd") || path.starts_with("/dev/stderr") {
                return File::options().append(true).open(path).map(stream);
            } else if metadata.permissions().readonly() {
                return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it is read-only"));
            }
            // Replacing a file takes no right to write to it.
            File::options().write(true).open(path)?;
        }
        let draft = AtomicWriteFile::open(fs::canonicalize(path).as_deref().unwrap_or(path))?;
        Ok(Self { out: BufWriter::new(draft.as_file().try_clone()?), draft: Some(draft) })
    }

    pub fn commit(self) -> io::Result<()> {
        self.out.into_inner()?;
        self.draft.map_or(Ok(()), AtomicWriteFile::commit)
    }
}

impl Write for Destination {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Standard output, if it is this file. Writing through it keeps its place in the file, as after `>>`.
#[cfg(unix)]
pub(crate) fn standard_output(file: &Metadata) -> Option<File> {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned().ok()?);
    stdout.metadata().is_ok_and(|own| (own.dev(), own.ino()) == (file.dev(), file.ino())).then_some(stdout)
}

#[cfg(not(unix))]
pub(crate) fn standard_output(_: &Metadata) -> Option<File> {
    None
}

/// Writes rows of CSV. All their text must pass through [`csv_text`].
pub(crate) fn write_csv(
    out: &mut dyn Write,
    rows: impl FnOnce(&mut csv::Writer<&mut dyn Write>) -> csv::Result<()>,
) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).buffer_capacity(1024).from_writer(out);
    rows(&mut writer).map_err(|error| match error.kind() {
        csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
        _ => io::Error::other(error),
    })?;
    writer.flush()
}

/// Text as a cell that a spreadsheet shows as it is, and does not run as a formula.
pub(crate) fn csv_text(text: &str) -> String {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if is_formula || text.starts_with(['\t', '\r', '\n']) { format!("'{text}") } else { text.to_owned() }
}
