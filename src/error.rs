//! The one error type of the crate.

use std::fmt;
use std::sync::Arc;

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that act on it. People should read the [`Error`]'s message.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model, setting or argument cannot be used as given.
    Invalid,
    /// A state, rate or event function blew up or became undefined.
    Singular,
    /// The problem is too stiff for an explicit method to reach the end.
    Stiff,
    /// A body is behind a surface.
    Penetration,
    /// Sliding or contact has no unique answer.
    Ambiguous,
    /// The run used up its [`Budget`](crate::Budget). It can be continued.
    Budget,
    /// A callback failed. Its own error is the [`source`](std::error::Error::source).
    Callback,
    /// Stored data is damaged, too new, or from another model.
    Format,
    /// A file could not be read or written.
    Io,
}

/// An error that names its cause. After one, an integrator still holds its last good state and its events.
#[derive(Clone)]
pub struct Error(Box<Details>);

// An error never changes once it is shared, so a panic cannot leave it half written. Types that keep one stay unwind safe.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    subject: Option<String>,
    time: Option<f64>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), subject: None, time: None, source: None }))
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn about(mut self, subject: &str) -> Self {
        self.0.subject = Some(subject.to_owned());
        self
    }

    pub(crate) fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.message = reword(&self.0.message);
        self
    }

    pub(crate) fn at(mut self, time: f64) -> Self {
        self.0.time = Some(time);
        self
    }

    pub(crate) fn caused_by(mut self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.0.source = Some(Arc::from(source.into()));
        self
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The name of the state, param, event or surface at fault, if there is a single one.
    pub fn subject(&self) -> Option<&str> {
        self.0.subject.as_deref()
    }

    /// The time at which a run failed.
    pub fn time(&self) -> Option<f64> {
        self.0.time
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(time) = self.0.time {
            write!(f, "at t = {time:?}: ")?;
        }
        f.write_str(&self.0.message)
    }
}

/// Shows the message, because that is what `unwrap` and a failing `main` print.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

/// Names as they stand in a message: `` `a`, `b` and `c` ``.
pub(crate) fn name_list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const SHOWN: usize = 8;
    let mut quoted: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if quoted.len() > SHOWN + 1 {
        let hidden = quoted.split_off(SHOWN).len();
        quoted.push(format!("{hidden} more"));
    }
    match quoted.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => quoted.concat(),
    }
}
