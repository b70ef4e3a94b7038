//! Checkpoints: where a run is, apart from the system that it runs.
//!
//! The open segment is not stored. A step depends only on what [`Progress`] holds, so proposing it again gives the
//! same bits, and the format need not know any method's working data.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Integrable, Integrator};
use crate::error::{Error, ErrorKind, Result, name_list};
use crate::events::Progress;
use crate::model::{Method, Names, Settings};
use crate::store::{self, Stored};

/// Sampled rates may differ by this share, as they do with another maths library.
const SAMPLE_TOLERANCE: f64 = 1e-9;

/// The state of a run: time, states, params, the side of each event, branches, contacts, timers and counts.
///
/// It holds neither the model nor what was recorded. [`Integrator::restore`] takes it up on an integrator of the same
/// model, and on the same machine the run then goes on bit for bit as it would have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    names: Names,
    /// In hexadecimal, since many readers of JSON round large integers.
    fingerprint: String,
    /// None where one was not finite.
    sampled_rates: Vec<Option<f64>>,
    stepping: Stepping,
    progress: Progress,
    verdict: Option<Verdict>,
}

/// The settings that shape the steps.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Stepping {
    method: Method,
    tolerance: f64,
    max_step: Option<f64>,
}

/// How the latest hit ends the run, if that is yet to be reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Stopped(usize),
    Failed(String),
}

impl Checkpoint {
    /// The time at which it was taken.
    pub fn time(&self) -> f64 {
        self.progress.time.rounded()
    }

    /// Writes it as versioned JSON. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        store::save(self, path.as_ref())
    }

    /// Reads a checkpoint that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        store::load(path.as_ref())
    }
}

impl Stored for Checkpoint {
    const FORMAT: &'static str = "carom checkpoint";
    const VERSION: u32 = 1;
}

impl Stepping {
    fn of(settings: &Settings) -> Self {
        let method = settings.method.unwrap_or(Method::Taylor);
        let max_step = settings.max_step.filter(|step| step.is_finite());
        Self { method, tolerance: settings.tolerance_for(method), max_step }
    }

    fn describe(self) -> String {
        let limit = self.max_step.map_or(String::new(), |step| format!(" and max_step {step:?}"));
        format!("{:?} at tolerance {:e}{limit}", self.method, self.tolerance)
    }
}

impl<D: Integrable> Integrator<D> {
    /// Saves where the run is. It can be taken at any time between runs, or between hits that are pulled.
    ///
    /// ```
    /// # use carom::{Event, Model};
    /// # let mut model = Model::new();
    /// # let x = model.state("x", 1.0);
    /// # model.rate(x, -x);
    /// let mut first = model.compile()?;
    /// first.run(1.0)?;
    /// let mut second = model.compile()?;
    /// second.restore(&first.checkpoint())?;
    ///
    /// first.run(2.0)?;
    /// second.run(2.0)?;
    /// assert_eq!(first.state(), second.state());
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn checkpoint(&self) -> Checkpoint {
        let (dynamics, progress) = (&self.engine.dynamics, &self.engine.motion.progress);
        Checkpoint {
            names: Names::clone(dynamics.names()),
            fingerprint: format!("{:016x}", dynamics.fingerprint()),
            sampled_rates: self.sample_rates(&progress.values),
            stepping: Stepping::of(dynamics.settings()),
            progress: progress.clone(),
            verdict: self.verdict.as_ref().map(|verdict| match verdict {
                Ok(event) => Verdict::Stopped(event.index),
                Err(error) => Verdict::Failed(error.to_string()),
            }),
        }
    }

    /// Goes to a checkpoint, and takes its params. What was recorded is cleared, and the budget is renewed.
    ///
    /// One from another model or other settings is an error of kind [`Format`](ErrorKind::Format), as is a damaged
    /// one. The integrator then stays as it was.
    pub fn restore(&mut self, checkpoint: &Checkpoint) -> Result<()> {
        let refuse = |why: String| Error::new(ErrorKind::Format, format!("the checkpoint {why}"));
        self.check_belongs(checkpoint).map_err(refuse)?;
        let restored = self.engine.restore(checkpoint.progress.clone());
        restored.map_err(|cause| refuse(format!("cannot be taken up: {cause}")).caused_by(cause))?;
        self.begin_anew();
        self.verdict = checkpoint.verdict.as_ref().map(|verdict| match verdict {
            Verdict::Stopped(event) => Ok(self.engine.dynamics.names().event_id(*event)),
            Verdict::Failed(message) => Err(Error::invalid(message)),
        });
        Ok(())
    }

    fn sample_rates(&self, values: &[f64]) -> Vec<Option<f64>> {
        self.engine.dynamics.sample_rates(values).into_iter().map(|rate| rate.is_finite().then_some(rate)).collect()
    }

    /// Fails with the end of a sentence whose subject is the checkpoint.
    fn check_belongs(&self, checkpoint: &Checkpoint) -> Result<(), String> {
        let dynamics = &self.engine.dynamics;
        let (theirs, ours) = (&checkpoint.names, &**dynamics.names());
        compare_names("states", &theirs.states, &ours.states)?;
        compare_names("params", &theirs.params, &ours.params)?;
        compare_names("events", &theirs.events, &ours.events)?;
        if u64::from_str_radix(&checkpoint.fingerprint, 16) != Ok(dynamics.fingerprint()) {
            return Err("is from another model: the names are the same, but the rates or the events differ".to_owned());
        }
        compare_names("switches", &theirs.switches, &ours.switches)?;
        let stepping = Stepping::of(dynamics.settings());
        if checkpoint.stepping != stepping {
            let (theirs, ours) = (checkpoint.stepping.describe(), stepping.describe());
            return Err(format!("was made with other settings: {theirs}, not {ours}"));
        }
        if matches!(checkpoint.verdict, Some(Verdict::Stopped(event)) if event >= ours.events.len()) {
            return Err("is damaged: its stopping event is out of range".to_owned());
        }
        if let Some(part) = self.engine.misfit(&checkpoint.progress) {
            return Err(format!("is damaged: its {part} cannot belong to this model"));
        }
        match first_difference(&checkpoint.sampled_rates, &self.sample_rates(&checkpoint.progress.values)) {
            Some(state) => Err(format!("is from another model: the rate of `{}` differs", ours.states[state])),
            None => Ok(()),
        }
    }
}

fn compare_names(what: &str, theirs: &[String], ours: &[String]) -> Result<(), String> {
    let common = theirs.iter().zip(ours).take_while(|(a, b)| a == b).count();
    let rest = |names: &[String]| match &names[common..] {
        [] => "nothing".to_owned(),
        rest => name_list(rest.iter().map(String::as_str)),
    };
    match theirs == ours {
        true => Ok(()),
        false => Err(format!(
            "is from another model: among its {what} it has {} where this has {}",
            rest(theirs),
            rest(ours)
        )),
    }
}

fn first_difference(theirs: &[Option<f64>], ours: &[Option<f64>]) -> Option<usize> {
    let largest = ours.iter().flatten().fold(0.0, |largest, rate| rate.abs().max(largest));
    theirs.iter().zip(ours).position(|pair| match pair {
        (Some(a), Some(b)) => (a - b).abs() > SAMPLE_TOLERANCE * b.abs() + 16.0 * f64::EPSILON * largest,
        (a, b) => a != b,
    })
}
