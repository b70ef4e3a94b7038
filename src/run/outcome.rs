//! How a run ends.

use std::fmt;

use crate::error::name_list;
use crate::model::EventId;

/// How a run ended, short of failing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outcome {
    /// It reached the time asked for, exactly.
    Finished,
    /// This event stopped it, by its own rule or through a callback. Running again goes on from there.
    Stopped(EventId),
    /// Events accumulate here, and nothing says what comes after. The run can only go on once something is set.
    Zeno(Zeno),
    /// A step hook [interrupted](crate::Step::interrupt) it. Running again goes on from there.
    Interrupted,
}

/// The events or switches that accumulate.
#[derive(Clone, Debug, PartialEq)]
pub struct Zeno {
    pub(crate) names: Vec<String>,
}

impl Zeno {
    /// Their names.
    pub fn names(&self) -> &[String] {
        &self.names
    }
}

/// An [`EventId`] does not know its name: [`Integrator::describe`](crate::Integrator::describe) adds it.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finished => f.write_str("finished"),
            Self::Stopped(_) => f.write_str("stopped"),
            Self::Zeno(zeno) => {
                write!(f, "ended at the accumulation of {}", name_list(zeno.names.iter().map(String::as_str)))
            }
            Self::Interrupted => f.write_str("interrupted"),
        }
    }
}
