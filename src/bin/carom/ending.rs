//! How a run ended, in the words that JSON and CSV share.

use carom::{Integrator, Outcome};

use crate::Status;

pub struct Ending(pub carom::Result<Outcome>);

impl Ending {
    pub fn word(&self) -> &'static str {
        match &self.0 {
            Ok(Outcome::Finished) => "finished",
            Ok(Outcome::Stopped(_)) => "stopped",
            Ok(Outcome::Zeno(_)) => "zeno",
            Ok(_) => "interrupted",
            Err(_) => "failed",
        }
    }

    pub fn status(&self) -> Status {
        match &self.0 {
            Ok(Outcome::Finished | Outcome::Stopped(_) | Outcome::Zeno(_)) => Status::Success,
            Ok(_) => Status::Interrupted,
            Err(_) => Status::Failed,
        }
    }

    pub fn stopped_by<'a>(&self, integrator: &'a Integrator) -> Option<&'a str> {
        match self.0 {
            Ok(Outcome::Stopped(event)) => Some(integrator.event_name(event)),
            _ => None,
        }
    }

    /// The events that accumulate.
    pub fn zeno_events(&self) -> Option<&[String]> {
        match &self.0 {
            Ok(Outcome::Zeno(zeno)) => Some(zeno.names()),
            _ => None,
        }
    }

    pub fn error(&self) -> Option<String> {
        self.0.as_ref().err().map(ToString::to_string)
    }
}
