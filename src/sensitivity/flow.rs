//! Steps the variational equations, by the run's method.
//!
//! These steps are apart from the run's own, which therefore stay as they are without derivatives, even where those
//! blow up. Each starts from the run's state, so that a chaotic run and its derivatives cannot drift apart.

use std::sync::Arc;

use super::singular::has_dwindled;
use super::tangent::Tangent;
use crate::events::{Run, RunState};
use crate::lower::{FieldBuffers, ModeField, Variational};
use crate::model::{Method, Settings};
use crate::numeric::{Segment, Time};
use crate::record::{Piece, TangentPiece};
use crate::step::{ModelStepper, Quantity, Start, StepHistory, Stepper};

/// The last three digits of a derivative are not worth a fifth of the time.
const TIGHTEST_TOLERANCE: f64 = 1e-13;

/// Two runs of a stiff problem agree to about this many times the tolerance.
const OWN_ERROR: f64 = 100.0;

#[derive(Clone, Debug)]
pub(super) struct Flow {
    /// The columns that it carries, which are those that are not lost.
    pub columns: Vec<usize>,
    pub code: Arc<Variational>,
    stepper: ModelStepper,
    /// For a method that is left to choose, the one for as long as the run is stiff. Its own steps would often not see
    /// that in the derivatives, whose fast parts are noise.
    stiff_stepper: Option<Box<ModelStepper>>,
    is_stiff: bool,
    settings: Settings,
    buffers: FieldBuffers,
    history: StepHistory,
    segment: Segment,
    /// Where the open step begins. There is none after a jump.
    origin: Option<Time>,
    /// The offsets of the latest stretch that the run has gone through.
    span: [f64; 2],
    /// As [`Variational`] lays them out.
    values: Vec<f64>,
    peaks: Vec<f64>,
}

impl Flow {
    pub fn new(columns: Vec<usize>, code: Arc<Variational>, settings: &Settings) -> Self {
        // The absolute tolerance is in the units of the states, and not of their derivatives.
        let (method, settings) = (settings.method.unwrap_or(Method::Auto), settings.absolute_tolerance(0.0));
        let settings = settings.tolerance(settings.tolerance_for(method).max(TIGHTEST_TOLERANCE));
        let stepper = ModelStepper::new(method, &settings, [code.equations.state_count(), 0]);
        let (buffers, history, segment, values, peaks) = Default::default();
        Self {
            columns,
            code,
            stepper,
            stiff_stepper: None,
            is_stiff: false,
            settings,
            buffers,
            history,
            segment,
            origin: None,
            span: [0.0; 2],
            values,
            peaks,
        }
    }

    /// Drops the open step, and goes on under these equations.
    pub fn restart(&mut self, code: Arc<Variational>) {
        (self.code, self.origin) = (code, None);
        self.peaks.clear();
    }

    /// Moves a tangent to the end of the open step, and drops that.
    pub fn abandon(&mut self, tangent: &mut Tangent) {
        self.read(None, tangent);
        self.origin = None;
    }

    pub fn is_bridging(&self) -> bool {
        self.history.bridges > 0
    }

    /// Follows the run between its explicit method and Radau.
    fn choose_method(&mut self, run: &RunState) {
        let is_stiff = run.history.implicit_steps > 0 && self.settings.method == Some(Method::Auto);
        if std::mem::replace(&mut self.is_stiff, is_stiff) != is_stiff {
            (self.history, self.origin) = (StepHistory::default(), None);
        }
        if is_stiff && self.stiff_stepper.is_none() {
            let counts = [self.code.equations.state_count(), 0];
            self.stiff_stepper = Some(ModelStepper::new(Method::Radau, &self.settings, counts).into());
        }
    }

    /// Whether its own states, at the end of an implicit step, are as good as those of the run. The difference would then
    /// only set off a fast transient in the derivatives, at every step.
    fn keeps_own_states(&self, state: &[f64]) -> bool {
        let margin = OWN_ERROR * self.settings.tolerance_for(Method::Radau);
        let is_close =
            |((own, peak), value): ((&f64, &f64), &f64)| (own - value).abs() <= margin * peak.max(value.abs());
        self.origin.is_some()
            && !self.peaks.is_empty()
            && self.history.implicit_steps > 0
            && self.values.iter().zip(&self.peaks).zip(state).all(is_close)
    }

    /// Where the open step ends, if there is one that goes this `way`.
    pub fn end(&self, way: f64) -> Option<Time> {
        let origin = self.origin.filter(|_| self.segment.scale * way > 0.0)?;
        Some(origin.plus(self.segment.length * self.segment.scale))
    }

    /// Opens a step from a tangent. Fails with the column to blame, if there is one.
    pub fn step(&mut self, tangent: &Tangent, time: Time, run: &Run, room: f64) -> Result<(), Option<usize>> {
        let way = run.way;
        self.choose_method(run);
        let (count, follows_jump) = (tangent.carried.len(), self.end(way).is_none());
        // Beside a singular point, an error that is small for a state is large for its distance from that point.
        let may_be_singular = has_dwindled(run) && self.code.mode.can_be_singular();
        if may_be_singular || !self.keeps_own_states(tangent.values.state()) {
            tangent.values.state().clone_into(&mut self.values);
        }
        self.values.truncate(count);
        self.columns.iter().for_each(|&column| self.values.extend_from_slice(tangent.states.column(column).as_slice()));
        if self.history.needs_peaks() {
            self.peaks.resize(self.values.len(), 0.0);
            self.peaks.iter_mut().zip(&self.values).for_each(|(peak, value)| *peak = peak.max(value.abs()));
        }
        self.values.push(time.rounded());
        self.values.extend_from_slice(&tangent.values[count + 1..]);
        // After a restore, a method that has to guess its first step does best with that of the run.
        if self.history.next == 0.0 && run.segment().is_sampled {
            self.history.next = run.history.proposed;
        }
        self.history.used = self.span[1] * self.segment.scale.abs();
        self.buffers.has_constants &= !follows_jump && self.code.constraints.is_empty();

        let Self { code, values, peaks, buffers, stepper, stiff_stepper, is_stiff, history, segment, .. } = self;
        let stepper = stiff_stepper.as_deref_mut().filter(|_| *is_stiff).unwrap_or(stepper);
        let start =
            Start { time, values, peaks, way, room, follows_jump, follows_own_step: false, needs_interior: true };
        let field = &mut ModeField { equations: &code.equations, mode: &code.mode, start: values, buffers };
        let proposed = stepper.propose(field, &start, history, segment);
        (self.origin, self.span) = (proposed.is_ok().then_some(time), [0.0; 2]);
        proposed.map_err(|stall| match stall.explain().0 {
            Quantity::State(state) if state >= count => Some(self.columns[state / count - 1]),
            _ => None,
        })
    }

    /// Moves a tangent along the open step, to a time or else to the end. Returns whether all of it is finite.
    pub fn read(&mut self, time: Option<Time>, tangent: &mut Tangent) -> bool {
        let (Some(origin), length) = (self.origin, self.segment.length) else { return true };
        let offset = time.map_or(length, |time| (time.since(origin) / self.segment.scale).clamp(0.0, length));
        if offset == self.span[1] {
            return true;
        }
        self.span = [self.span[1], offset];
        let is_finite = self.segment.write_state(offset, &mut self.values);
        let (count, all) = (tangent.carried.len(), tangent.states.as_mut_slice());
        for (place, &column) in self.columns.iter().enumerate() {
            all[column * count..][..count].copy_from_slice(&self.values[(place + 1) * count..][..count]);
        }
        is_finite
    }

    /// The latest stretch, which went between two times, for a model with this many states.
    pub fn piece(&self, times: [f64; 2], count: usize) -> Option<TangentPiece> {
        let values = self.values.get(count..count * (1 + self.columns.len()))?;
        let piece = Piece::of(&self.segment, self.origin?, self.span, times, count, values);
        Some(TangentPiece { columns: self.columns.clone(), piece })
    }
}
