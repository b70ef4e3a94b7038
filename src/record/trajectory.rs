//! The recorded motion: the polynomials of every step.

mod bound;
mod stored;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use self::stored::StoredTrajectory;
use super::formulas::Readout;
use super::log::EventLog;
use super::sensitivity::Sensitivity;
use crate::destination::csv_text;
use crate::error::{Error, Result};
use crate::model::{Names, known};
use crate::numeric::{Segment, Time, polynomial};
use crate::store;

/// The motion of a run, which can be evaluated at any time to the accuracy of the run itself.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "StoredTrajectory<'_>")]
pub struct Trajectory {
    pub(crate) log: EventLog,
    /// In the order of the run. A jump ends a piece, and the first and last may have no length.
    pieces: Vec<Piece>,
    /// In the same order. Empty unless the run is differentiated.
    pub(crate) tangents: Vec<TangentPiece>,
    pub(crate) functions: Option<Arc<dyn EventFunctions>>,
    /// The error that ended the latest run, for figures to show.
    pub(crate) failure: Option<Error>,
}

/// A model's event functions, kept so that figures can draw them.
#[cfg_attr(not(feature = "plot"), expect(dead_code, reason = "only figures call it"))]
pub(crate) trait EventFunctions: fmt::Debug + Send + Sync {
    /// The value of an event's function or a surface's gap; none for a timer.
    fn value(&self, event: usize, time: f64, state: &[f64]) -> Option<f64>;

    /// The states that it depends on.
    fn states(&self, event: usize) -> Vec<usize>;

    /// The position and velocity states of a surface; none for an event.
    fn coordinates(&self, event: usize) -> Option<(&[usize], &[usize])>;
}

/// A stretch of smooth motion: a polynomial in `(t - origin) / scale` for each state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub origin: Time,
    pub scale: f64,
    /// The part of the polynomials that the run went through.
    pub span: [f64; 2],
    /// The times at the ends of the span, as the run reported them.
    pub times: [f64; 2],
    /// The same number for each state, state after state.
    pub coefficients: Vec<f64>,
    pub terms: usize,
    /// None if the model has no outputs.
    #[serde(skip)]
    pub readout: Option<Arc<Readout>>,
}

/// The derivatives over a stretch of smooth motion.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TangentPiece {
    /// The places of the inputs by which there are any.
    pub columns: Vec<usize>,
    /// Those of every state, by each of these in turn.
    pub piece: Piece,
}

impl Piece {
    /// Part of a segment, for its states from the `first` on. Their `values` serve for those that are constant.
    pub fn of(segment: &Segment, origin: Time, span: [f64; 2], times: [f64; 2], first: usize, values: &[f64]) -> Self {
        let terms = segment.layout.states.iter().map(|bundle| bundle.degree + 1).max().unwrap_or(1);
        let mut coefficients = vec![0.0; terms * values.len()];
        coefficients.chunks_mut(terms).zip(values).for_each(|(polynomial, &value)| polynomial[0] = value);
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes().filter(|&(_, state)| (first..first + values.len()).contains(&state)) {
                let polynomial = coefficients[(state - first) * terms..].iter_mut();
                polynomial.zip(bundle.rows(&segment.rows)).for_each(|(coefficient, row)| *coefficient = row.0[lane]);
            }
        }
        Self { origin, scale: segment.scale, span, times, coefficients, terms, readout: None }
    }

    /// A piece of no length.
    pub fn point(time: Time, state: &[f64], readout: Option<Arc<Readout>>) -> Self {
        let times = [time.rounded(); 2];
        Self { origin: time, scale: 1.0, span: [0.0; 2], times, coefficients: state.to_vec(), terms: 1, readout }
    }

    /// The time at a fraction of the way through.
    pub fn time_at(&self, fraction: f64) -> f64 {
        (1.0 - fraction) * self.times[0] + fraction * self.times[1]
    }

    /// A state or, numbered on from those, an output at a fraction of the way through. Unlike a time, a fraction resolves
    /// the shortest piece.
    pub fn value_at(&self, column: usize, fraction: f64) -> f64 {
        let offset = (1.0 - fraction) * self.span[0] + fraction * self.span[1];
        match self.coefficients.chunks(self.terms).nth(column) {
            Some(coefficients) => polynomial::value(coefficients, offset),
            None => {
                let state = self.state_at_offset(offset);
                self.outputs(&state, self.time_at(fraction))[column - state.len()]
            }
        }
    }

    pub fn outputs(&self, state: &[f64], time: f64) -> Vec<f64> {
        self.readout.as_ref().map_or(Vec::new(), |readout| readout.values(state, time))
    }

    fn state_at_time(&self, time: f64) -> Vec<f64> {
        let offset = match self.times.iter().position(|&end| end == time) {
            Some(end) => self.span[end],
            None => Time::new(time).since(self.origin) / self.scale,
        };
        self.state_at_offset(offset)
    }

    fn state_at_offset(&self, offset: f64) -> Vec<f64> {
        self.coefficients.chunks(self.terms).map(|coefficients| polynomial::value(coefficients, offset)).collect()
    }
}

/// The state at one time.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sample {
    /// The time.
    pub time: f64,
    /// The states, in the order of their declaration.
    pub state: Vec<f64>,
    /// The outputs, likewise.
    pub outputs: Vec<f64>,
}

impl Trajectory {
    pub(crate) fn new(names: Arc<Names>) -> Self {
        Self { log: EventLog::new(names), pieces: Vec::new(), tangents: Vec::new(), functions: None, failure: None }
    }

    #[cfg(feature = "plot")]
    pub(crate) fn names(&self) -> &Names {
        &self.log.firings.names
    }

    #[cfg(feature = "plot")]
    pub(crate) fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    pub(crate) fn pieces_mut(&mut self) -> &mut Vec<Piece> {
        &mut self.pieces
    }

    pub(crate) fn check_kept(&self) -> Result<()> {
        recorded(self.span()).map(drop)
    }

    /// The events and impacts along the way.
    pub fn log(&self) -> &EventLog {
        &self.log
    }

    /// The names of the states, in the order of their values.
    pub fn state_names(&self) -> &[String] {
        self.log.state_names()
    }

    /// The names of the outputs, in the order of their values.
    pub fn output_names(&self) -> &[String] {
        &self.log.firings.names.outputs
    }

    /// The first and the last time, or none if nothing was recorded.
    pub fn span(&self) -> Option<(f64, f64)> {
        Some((self.pieces.first()?.times[0], self.pieces.last()?.times[1]))
    }

    /// The state at a time; at a jump, the state after it. None outside the [`span`](Self::span).
    pub fn at(&self, time: f64) -> Option<Vec<f64>> {
        Some(self.piece_at(time)?.state_at_time(time))
    }

    /// Like [`at`](Self::at), but at a jump, the state before it.
    pub fn before(&self, time: f64) -> Option<Vec<f64>> {
        Some(self.piece_before(time)?.state_at_time(time))
    }

    /// An output at a time; at a jump, its value after it. None outside the [`span`](Self::span).
    ///
    /// # Panics
    /// If the system has no such output.
    #[track_caller]
    pub fn output(&self, name: &str, time: f64) -> Option<f64> {
        let index = known(self.log.firings.names.output_index(name));
        Some(self.sample(time)?.outputs[index])
    }

    /// The derivatives at a time that is held still; at a jump, those just after it. None outside the
    /// [`span`](Self::span), and unless the run is [differentiated](crate::Integrator::differentiate_by).
    pub fn sensitivity(&self, time: f64) -> Option<Sensitivity> {
        let (way, motion, inputs) = (self.way_through(time)?, self.piece_at(time)?, &self.log.inputs);
        let begun = &self.tangents[..self.tangents.partition_point(|it| way * it.piece.times[0] <= way * time)];
        let (TangentPiece { columns, piece }, state) = (begun.last()?, motion.state_at_time(time));
        let mut jacobian = DMatrix::from_element(state.len(), inputs.len(), f64::NAN);
        for (&column, derivatives) in columns.iter().zip(piece.state_at_time(time).chunks(state.len())) {
            jacobian.column_mut(column).copy_from_slice(derivatives);
        }
        let sensitivity = Sensitivity::new(&self.log.firings.names, inputs, vec![0.0; inputs.len()], jacobian);
        Some(sensitivity.with_outputs(motion.readout.as_deref(), &state, time))
    }

    fn piece_at(&self, time: f64) -> Option<&Piece> {
        let way = self.way_through(time)?;
        self.pieces[..self.pieces.partition_point(|piece| way * piece.times[0] <= way * time)].last()
    }

    pub(crate) fn piece_before(&self, time: f64) -> Option<&Piece> {
        let way = self.way_through(time)?;
        self.pieces.get(self.pieces.partition_point(|piece| way * piece.times[1] < way * time))
    }

    /// 1 for a forward run and -1 for a backward one, if it includes `time`.
    fn way_through(&self, time: f64) -> Option<f64> {
        let (start, end) = self.span()?;
        (start.min(end)..=start.max(end)).contains(&time).then_some(if end < start { -1.0 } else { 1.0 })
    }

    /// The states at `count` evenly spaced times. The last is the end or stop point.
    pub fn grid(&self, count: usize) -> impl Iterator<Item = Sample> {
        let (start, end) = self.span().unwrap_or_default();
        let count = if start == end { count.min(1) } else { count };
        let inner = (1..count).map(move |next| start + (end - start) * (next - 1) as f64 / (count - 1) as f64);
        self.samples(inner.chain((count > 0).then_some(end)))
    }

    /// The states at `start`, `start + step`, and so on, and last at the end or stop point.
    pub fn every(&self, step: f64) -> Result<impl Iterator<Item = Sample>> {
        Ok(self.samples(times_every(self.span().unwrap_or_default(), step)?))
    }

    fn samples(&self, times: impl Iterator<Item = f64>) -> impl Iterator<Item = Sample> {
        times.filter_map(|time| self.sample(time))
    }

    /// The states and the outputs at a time; at a jump, after it. None outside the [`span`](Self::span).
    pub fn sample(&self, time: f64) -> Option<Sample> {
        let piece = self.piece_at(time)?;
        let state = piece.state_at_time(time);
        Some(Sample { time, outputs: piece.outputs(&state, time), state })
    }

    /// Writes samples, such as a [`grid`](Self::grid), as CSV with the columns `t`, the states and the outputs.
    pub fn save_csv(&self, path: impl AsRef<Path>, samples: impl IntoIterator<Item = Sample>) -> Result<()> {
        self.check_kept()?;
        store::write_csv(path.as_ref(), |csv| {
            let names = self.state_names().iter().chain(self.output_names()).map(|name| csv_text(name));
            csv.write_record(["t".to_owned()].into_iter().chain(names))?;
            samples.into_iter().try_for_each(|sample| csv.serialize((sample.time, sample.state, sample.outputs)))
        })
    }

    /// Writes the trajectory and its log as versioned JSON. A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.check_kept()?;
        store::save(self, path.as_ref())
    }

    /// Reads a trajectory that [`save`](Self::save) wrote. It holds the motion, the log, the outputs and any
    /// derivatives, but not the model.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        store::load(path.as_ref())
    }
}

/// The span of a motion that is about to be saved or drawn.
pub(crate) fn recorded(span: Option<(f64, f64)>) -> Result<(f64, f64)> {
    span.ok_or_else(|| Error::invalid("no motion was recorded: call `record` before the run"))
}

/// The start of a span, each `step` from there, and the end.
pub(crate) fn times_every((start, end): (f64, f64), step: f64) -> Result<impl Iterator<Item = f64> + Clone> {
    if !(step > 0.0 && step.is_finite()) {
        return Err(Error::invalid(format!("the step of a grid must be positive and finite, but is {step:?}")));
    }
    // A grid point that only rounding separates from the end would repeat it.
    let count = ((end - start).abs() / step * (1.0 - 4.0 * f64::EPSILON)).ceil() as u64;
    Ok((0..count).map(move |index| start + step.copysign(end - start) * index as f64).chain([end]))
}
