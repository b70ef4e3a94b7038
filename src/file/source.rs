//! The text of a model file, and errors that point into it.
//!
//! While loading, a fault carries only a byte offset. Lines are counted when, and if, it is shown.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::error::{Error, ErrorKind, Result};
use crate::store::io_error;

/// Room for about a million terms, and still refused or loaded within seconds.
const LARGEST_FILE: usize = 16 << 20;

/// How many characters of a line are quoted on each side of a fault.
const EXCERPT_REACH: usize = 60;
const EXCERPT_WIDTH: usize = 5 * EXCERPT_REACH;

/// What is wrong, and where in the text.
#[derive(Debug)]
pub(super) struct Fault {
    pub offset: usize,
    pub error: Error,
}

pub(super) type Loaded<T> = std::result::Result<T, Fault>;

impl Fault {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        Self { offset, error: Error::invalid(message) }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Source {
    path: Option<PathBuf>,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
            .map_err(|cause| io_error("read", path, cause))?;
        Self::decode(Some(path.to_owned()), bytes)
    }

    /// Takes UTF-8, or the UTF-16 with a byte-order mark that Windows tools write.
    pub fn decode(path: Option<PathBuf>, bytes: Vec<u8>) -> Result<Self> {
        let mut source = Self { path, text: String::new() };
        if bytes.len() > LARGEST_FILE {
            return Err(source.refuse(format!("a model file may be at most {} MiB long", LARGEST_FILE >> 20)));
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        source.text = text.into_owned();
        if is_malformed {
            let offset = source.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
            return Err(source.point(Fault::new(offset, "this is not UTF-8; save the file as UTF-8")));
        }
        let marks = source.text.len() - source.text.trim_start_matches('\u{feff}').len();
        source.text.drain(..marks);
        Ok(source)
    }

    /// Where the files that it names are looked for.
    pub fn folder(&self) -> &Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""))
    }

    /// An error about the file as a whole.
    pub fn refuse(&self, message: impl Into<String>) -> Error {
        self.attribute(Error::new(ErrorKind::Invalid, message))
    }

    /// The same error, with the file's name in front.
    pub fn attribute(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.reworded(|message| format!("{}: {message}", path.display())),
            None => error,
        }
    }

    /// The fault as an error that gives the file and the line, and quotes the line.
    pub fn point(&self, Fault { offset, error }: Fault) -> Error {
        let (head, tail) = self.line_around(offset);
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        let place = match &self.path {
            Some(path) => format!("{}:{line}", path.display()),
            None => format!("line {line}"),
        };
        if head.trim().is_empty() && tail.trim().is_empty() {
            return error.reworded(|message| format!("{place}: {message}"));
        }
        let hidden = head.chars().count().saturating_sub(EXCERPT_REACH);
        let printable = |c: char| if c.is_control() { ' ' } else { c };
        let head: String = head.chars().skip(hidden).map(printable).collect();
        let tail: String = tail.chars().take(EXCERPT_REACH).map(printable).collect();
        let (quoted, caret) = (head.clone() + tail.trim_end(), AnnotationKind::Primary.span(head.len()..head.len()));
        let snippet = Snippet::source(&quoted).line_start(line).annotation(caret);
        let excerpt =
            Renderer::plain().term_width(EXCERPT_WIDTH).render(&[Group::with_level(Level::ERROR).element(snippet)]);
        error.reworded(|message| format!("{place}: {message}\n{excerpt}"))
    }

    /// The line that holds an offset, split there.
    pub fn line_around(&self, offset: usize) -> (&str, &str) {
        let boundary = (0..=offset.min(self.text.len())).rfind(|&offset| self.text.is_char_boundary(offset));
        let (before, after) = self.text.split_at(boundary.unwrap_or(0));
        (before.rsplit('\n').next().unwrap_or(""), after.lines().next().unwrap_or(""))
    }
}
