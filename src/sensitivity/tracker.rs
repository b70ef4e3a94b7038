//! The derivatives of one run: how they begin, how they are read and edited, and how they are lost.

use std::collections::VecDeque;
use std::sync::Arc;

use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::coast::Pace;
use super::flow::Flow;
use super::instant::{Change, Instant, Jump};
use super::programs::{Formula, Programs};
use super::tangent::Tangent;
use crate::error::name_list;
use crate::hybrid::Compiled;
use crate::lower::Equations;
use crate::model::Values;
use crate::record::Sensitivity;

#[derive(Clone, Debug)]
pub(crate) struct Tracker {
    pub(super) programs: Programs,
    pub(super) tangent: Tangent,
    /// None before the first step, and once every column is lost.
    pub(super) flow: Option<Box<Flow>>,
    pub(super) pace: Pace,
    pub(super) instant: Instant,
    /// For each event, the end of each of its delays, in order, with its shifts.
    pub(super) delays: FxHashMap<usize, VecDeque<(f64, Vec<f64>)>>,
    /// Whether an event has been scheduled for a time that may depend on the inputs.
    pub(super) has_unknown_schedule: bool,
    /// The watches that graze zero here.
    pub(super) grazing: Vec<usize>,
    /// The tangent before each of the last two steps, while those are dwindling toward a singular point.
    pub(super) approach: Vec<Tangent>,
    /// Whether the run has crossed that point.
    pub(super) has_bridged: bool,
    /// Those of the latest hit.
    pub(super) last_shifts: Vec<f64>,
    /// Whether the rates have yet to be looked at away from the last instant.
    pub(super) has_new_rates: bool,
    /// Whether the base of a root or of a fractional power in the rates is on zero here.
    pub(super) has_base_on_zero: bool,
    pub(super) has_moved: bool,
    pub(super) is_lost: Vec<bool>,
    pub(super) losses: Vec<Loss>,
    pub(super) gap: Option<Gap>,
    /// The times and the columns at which the shifts that hits have been given have turned out not to exist.
    pub retractions: Vec<(f64, usize)>,
    /// The flow's steps.
    pub steps: u64,
    /// The number of a step of the run, and the effort that the flow has spent since that.
    pub(super) effort: (u64, u32),
}

/// Some columns that have no derivative just here, though they may have one further on.
#[derive(Clone, Debug)]
pub(super) struct Gap {
    pub columns: Vec<usize>,
    /// Whether the time has none either. What comes before a stop may change when the run ends.
    pub is_at_stop: bool,
    pub loss: Loss,
}

/// A derivative that does not exist.
#[derive(Clone, Debug)]
pub(crate) struct Loss {
    pub time: f64,
    /// That of the event, the surface, the switch or the state to blame.
    pub name: String,
    pub message: String,
}

impl Tracker {
    /// For a run that is at its start. The `inputs` are slots.
    pub fn new(system: &Compiled, inputs: Arc<[usize]>, values: &Values) -> Self {
        Self::with(Programs::new(system), inputs, values)
    }

    fn with(mut programs: Programs, inputs: Arc<[usize]>, values: &Values) -> Self {
        let (instant, is_lost) = (Instant::new(inputs.len()), vec![false; inputs.len()]);
        let tangent = Tangent::new(inputs, values.clone(), programs.system.mode_of(values));
        let (flow, delays, grazing, losses, gap, retractions, steps, effort) = Default::default();
        let (has_unknown_schedule, has_moved) = (false, false);
        Self {
            programs,
            tangent,
            flow,
            pace: Pace::Watchful,
            instant,
            delays,
            has_unknown_schedule,
            grazing,
            approach: Vec::new(),
            last_shifts: vec![0.0; is_lost.len()],
            has_new_rates: false,
            has_base_on_zero: false,
            has_bridged: false,
            has_moved,
            is_lost,
            losses,
            gap,
            retractions,
            steps,
            effort,
        }
    }

    /// Begins anew at some values, and keeps what has been compiled.
    pub fn restarted(self, values: &Values) -> Self {
        Self::with(self.programs, self.tangent.inputs, values)
    }

    pub fn inputs(&self) -> &Arc<[usize]> {
        &self.tangent.inputs
    }

    pub(super) fn equations(&self) -> Arc<Equations> {
        Arc::clone(&self.programs.system.equations)
    }

    /// Before the run, takes the derivatives of some initial values: from the model's expression where that `is_written`
    /// for the state, and as of a number where it is not. A state for which it is None keeps its own.
    pub fn initialise(&mut self, values: &Values, is_written: impl Fn(usize) -> Option<bool>) {
        self.tangent.values_mut().clone_from(values);
        let written = self.tangent.derivatives(&self.programs.get(Formula::InitialState));
        for (state, is_written) in (0..written.nrows()).filter_map(|state| Some((state, is_written(state)?))) {
            let inputs = Arc::clone(self.inputs());
            let of_params = |column: usize| if is_written { written[(state, column)] } else { 0.0 };
            let total = |(column, &input): (usize, &usize)| of_params(column) + f64::from(input == state);
            self.tangent.set_total(state, inputs.iter().enumerate().map(total));
        }
    }

    /// The derivatives of the time of the latest hit.
    pub fn shifts(&self) -> impl Iterator<Item = f64> {
        let shifts = self.instant.timings[self.instant.frame].shifts.iter().zip(&self.is_lost);
        let is_still = self.instant.frame == 0 && self.instant.jumps.is_empty();
        shifts.map(move |(&shift, &is_lost)| if is_lost && !is_still || !shift.is_finite() { f64::NAN } else { shift })
    }

    /// Without the outputs.
    pub fn sensitivity(&self) -> Sensitivity {
        let (mut tangent, mut time) = (self.tangent.clone(), Vec::from_iter(self.shifts()));
        tangent.retime(time.iter().copied());
        let has_gap = |column: usize| self.gap.as_ref().is_some_and(|gap| gap.columns.contains(&column));
        self.gap.iter().filter(|gap| gap.is_at_stop).flat_map(|gap| &gap.columns).for_each(|&it| time[it] = f64::NAN);
        let states = DMatrix::from_fn(tangent.carried.len(), time.len(), |state, column| {
            Some(tangent.total(state, column))
                .filter(|total| (total + time[column]).is_finite() && !has_gap(column))
                .unwrap_or(f64::NAN)
        });
        Sensitivity::new(&self.programs.system.equations.names, self.inputs(), time, states)
    }

    /// In order of time, and once for each name.
    pub fn losses(&self) -> impl Iterator<Item = Loss> {
        let mut edited = self.instant.jumps.iter().any(|it| matches!(it.change, Change::Edit(_))).then(|| self.clone());
        edited.iter_mut().for_each(Self::conclude_edits);
        let Self { losses, gap, .. } = edited.as_ref().unwrap_or(self);
        let gap = gap.iter().map(|gap| &gap.loss).filter(|gap| losses.iter().all(|loss| loss.name != gap.name));
        Vec::from_iter(losses.iter().chain(gap).cloned()).into_iter()
    }

    /// A state is set from outside. Its derivatives are unknown until they are [given](Self::give).
    pub fn edit_state(&mut self, state: usize, value: f64) {
        self.jump(self.instant.frame, Change::Edit(state));
        self.tangent.values_mut().state_mut()[state] = value;
    }

    /// Takes the total derivatives of a state.
    pub fn give(&mut self, state: usize, totals: &[f64]) {
        self.jump(self.instant.frame, Change::Edit(state));
        let shifts = Vec::from_iter(self.shifts());
        self.tangent.set_total(state, totals.iter().zip(shifts).map(|(total, shift)| total + 0.0 * shift));
        self.blank_lost_columns();
    }

    /// A param is set during the run.
    pub fn edit_param(&mut self, values: &Values, name: &str) {
        self.tangent.values_mut().clone_from(values);
        let cause = format!("the param `{name}` was set during the run; make it a state with the rate 0");
        self.lose(|_| true, name, &cause);
    }

    /// An event is scheduled during the run.
    pub fn edit_schedule(&mut self) {
        self.has_unknown_schedule = true;
    }

    /// Loses the columns in which an edit has left a state without a derivative, or in which an initial value has none.
    pub fn conclude_edits(&mut self) {
        if self.has_moved && self.instant.origin.is_none() {
            return;
        }
        let (states, is_lost) = (&self.tangent.states, &self.is_lost);
        let is_unknown = |state: &usize| states.row(*state).iter().zip(is_lost).any(|it| !it.0.is_finite() && !it.1);
        let Some(state) = (0..states.nrows()).find(is_unknown) else { return };
        let name = &self.equations().names.states[state];
        let cause = match self.instant.jumps.is_empty() {
            true => format!("the initial value of `{name}` has a kink, a jump or an infinite slope"),
            false => format!("`{name}` was set, and its new derivatives were not given with `set_sensitivity`"),
        };
        self.lose_undefined(name, &cause);
    }

    /// Passes the tangent through a jump, at a timing.
    pub(super) fn jump(&mut self, timing: usize, change: Change) {
        let Self { instant, tangent, programs, .. } = self;
        instant.jumps.push(Jump { timing, change });
        if !change.slots(programs).is_empty() {
            instant.origin.get_or_insert_with(|| tangent.clone().into());
            instant.cause = timing;
            instant.timings[timing].acts |= !matches!(change, Change::Mode { .. });
            tangent.retime(instant.timings[timing].shifts.iter().copied());
            change.make(tangent, programs);
            self.blank_lost_columns();
        }
    }

    /// Words the lack of a derivative in some columns.
    pub(super) fn describe(&self, columns: &[usize], how_long: &str, name: &str, cause: &str) -> Loss {
        let (names, time) = (&self.programs.system.equations.names, self.tangent.values.time());
        let inputs = name_list(columns.iter().map(|&column| names.of_slot(self.inputs()[column])));
        let message = format!("at t = {time:?}: there is no derivative by {inputs} {how_long}: {cause}");
        Loss { time, name: name.to_owned(), message }
    }

    /// The columns that are not lost, and of which something holds.
    pub(super) fn columns(&self, holds: impl Fn(usize) -> bool) -> Vec<usize> {
        (0..self.is_lost.len()).filter(|&column| !self.is_lost[column] && holds(column)).collect()
    }

    pub(super) fn warn(&mut self, columns: &[usize], how_long: &str, name: &str, cause: &str) {
        if !columns.is_empty() && self.losses.iter().all(|loss| loss.name != name) {
            self.losses.push(self.describe(columns, how_long, name, cause));
        }
    }

    /// Gives up the columns of which something holds, for good.
    pub(super) fn lose(&mut self, holds: impl Fn(usize) -> bool, name: &str, cause: &str) {
        let columns = self.columns(holds);
        // There is one warning for each name, which must tell of every input that is lost.
        match self.losses.iter().position(|loss| loss.name == name).filter(|_| !columns.is_empty()) {
            Some(place) => {
                let Loss { message, .. } = self.describe(&columns, "from here on", name, cause);
                self.losses[place].message += &format!("; and {message}");
            }
            None => self.warn(&columns, "from here on", name, cause),
        }
        columns.into_iter().for_each(|column| self.is_lost[column] = true);
        self.blank_lost_columns();
    }

    /// Not even a state that is set to a number gets back a derivative, since it might not have been set.
    fn blank_lost_columns(&mut self) {
        let columns = self.tangent.states.column_iter_mut().zip(&self.is_lost);
        columns.filter(|it| *it.1).for_each(|(mut column, _)| column.fill(f64::NAN));
    }

    /// Gives up those that are not finite.
    pub(super) fn lose_undefined(&mut self, name: &str, cause: &str) {
        let columns = self.columns(|column| !is_finite(&self.tangent.states, column));
        self.lose(|column| columns.contains(&column), name, cause);
    }
}

pub(super) fn is_finite(matrix: &DMatrix<f64>, column: usize) -> bool {
    matrix.column(column).iter().all(|entry| entry.is_finite())
}
