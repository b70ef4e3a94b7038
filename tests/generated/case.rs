//! A model, and what is known about its solution.
//!
//! Each claim has a *scale*: the error that a relative error of 1 in the states would make in the quantity. It is the
//! size of those states times the conditioning of the model, and the error allowed is proportional to it.

use crate::model::Model;

pub struct Case {
    pub model: Model,
    pub ending: Ending,
    pub claims: Vec<Claim>,
    /// How much more than usual the model magnifies rounding, as a narrow pulse does that of time.
    pub sharpness: f64,
}

pub enum Ending {
    Finished,
    Stopped { time: f64, scale: f64 },
    Zeno { time: f64, scale: f64 },
}

/// A function of the natural time and states.
pub type Defect = Box<dyn Fn(f64, &[f64]) -> f64>;

pub enum Claim {
    EndsWith {
        state: String,
        value: f64,
        scale: f64,
    },
    /// At these times and at no others.
    Fires {
        event: &'static str,
        times: Vec<f64>,
        scale: f64,
    },
    /// The defect is zero all along the trajectory.
    Keeps {
        what: &'static str,
        defect: Defect,
        scale: f64,
    },
    /// All runs end in the same state, whatever their methods and units.
    RunsAgree {
        scale: f64,
    },
}

impl Case {
    pub fn new(model: Model) -> Self {
        Self { model, ending: Ending::Finished, claims: Vec::new(), sharpness: 1.0 }
    }

    pub fn claim(mut self, claim: Claim) -> Self {
        self.claims.push(claim);
        self
    }

    pub fn ends_with(self, state: &str, value: f64, scale: f64) -> Self {
        self.claim(Claim::EndsWith { state: state.to_owned(), value, scale })
    }

    pub fn fires(self, event: &'static str, times: Vec<f64>, scale: f64) -> Self {
        self.claim(Claim::Fires { event, times, scale })
    }

    pub fn keeps(self, what: &'static str, scale: f64, defect: impl Fn(f64, &[f64]) -> f64 + 'static) -> Self {
        self.claim(Claim::Keeps { what, defect: Box::new(defect), scale })
    }
}
