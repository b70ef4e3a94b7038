//! The derivatives of the values of a run, and the linear maps that act on them.
//!
//! Between instants they are taken at a time that is held still. A jump acts on the *total* derivatives, which follow its
//! moving time: `states + carried * shift`, where `carried` begins as the rates before it. Afterwards the rates that then
//! hold are taken off again, over the same shift. Keeping the two terms apart leaves exactly alone a state whose rate
//! does not change.

use std::sync::Arc;

use nalgebra::DMatrix;

use crate::constraint::{ConstraintSet, Row};
use crate::events::ROUNDING_MARGIN;
use crate::expr::{Program, Registers};
use crate::hybrid::WatchedMode;
use crate::lower::Rows;
use crate::model::Values;
use crate::numeric::sum_unless_cancelled;

/// A derivative counts as zero below this share of the largest that its terms have been. A state that comes to rest
/// tangentially keeps the square root of the method's error.
pub(super) const NOISE: f64 = 1e-6;

#[derive(Clone, Debug)]
pub(super) struct Tangent {
    /// The slot that each column is the derivative by.
    pub inputs: Arc<[usize]>,
    pub values: Values,
    pub mode: Arc<WatchedMode>,
    /// A row for each state. A column that is lost is NaN.
    pub states: DMatrix<f64>,
    /// The largest size that each has had.
    pub peaks: DMatrix<f64>,
    /// The derivatives of the time of the jumps in hand. All 0 between instants.
    pub shifts: Vec<f64>,
    pub carried: Vec<f64>,
    /// What the true rates exceed those of the equations by. Stiff equations magnify a state's error, and the slope of
    /// the step does not.
    pub bias: Vec<f64>,
    /// Those of the equations, if they are known for these values.
    rates: Vec<f64>,
    last_defined: Vec<f64>,
    pub registers: Registers,
}

/// A function near the present values.
pub(super) struct Variation {
    pub value: f64,
    /// How far rounding may have put that off.
    pub error: f64,
    /// Its rate along the motion.
    pub rate: f64,
    /// Its total derivative in each column.
    pub changes: Vec<f64>,
    /// For each column, whether that is more than noise.
    pub is_moved: Vec<bool>,
}

impl Tangent {
    /// All zero.
    pub fn new(inputs: Arc<[usize]>, values: Values, mode: Arc<WatchedMode>) -> Self {
        let (zeros, states) = (vec![0.0; values.state().len()], DMatrix::zeros(values.state().len(), inputs.len()));
        let (shifts, peaks, rates, registers) =
            (vec![0.0; inputs.len()], states.clone(), Vec::new(), Registers::default());
        Self {
            inputs,
            values,
            mode,
            states,
            peaks,
            shifts,
            carried: zeros.clone(),
            bias: zeros,
            rates,
            last_defined: Vec::new(),
            registers,
        }
    }

    /// A copy with one column.
    pub fn only(&self, column: usize) -> Self {
        let [states, peaks] = [&self.states, &self.peaks].map(|matrix| matrix.columns(column, 1).into());
        Self { inputs: [self.inputs[column]].into(), states, peaks, shifts: vec![self.shifts[column]], ..self.clone() }
    }

    pub fn values_mut(&mut self) -> &mut Values {
        self.rates.clear();
        &mut self.values
    }

    pub fn rates(&mut self) -> &[f64] {
        if self.rates.is_empty() {
            self.rates.extend(self.mode.mode.rates.run(&self.values, &mut self.registers).outputs());
            if !self.rates.iter().all(|rate| rate.is_finite()) {
                self.fill_in_limits();
            }
        }
        &self.rates
    }

    /// Gives a rate that is 0/0 its limit, as that of a gate in Hodgkin and Huxley's neuron has at one voltage.
    #[cold]
    fn fill_in_limits(&mut self) {
        let [below, above] = [1.0 - NOISE, 1.0 + NOISE].map(|factor| {
            let mut near = self.values.clone();
            near.state_mut().iter_mut().for_each(|value| *value *= factor);
            Vec::from_iter(self.mode.mode.rates.run(&near, &mut self.registers).outputs())
        });
        for ((rate, below), above) in self.rates.iter_mut().zip(below).zip(above) {
            if !rate.is_finite() && (above - below).abs() <= NOISE.sqrt() * above.abs() {
                *rate = 0.5 * (below + above);
            }
        }
    }

    pub fn note_peaks(&mut self) {
        let entries = self.peaks.as_mut_slice().iter_mut().zip(self.states.as_slice());
        entries.for_each(|(peak, entry)| *peak = if entry.abs() > *peak { entry.abs() } else { *peak });
    }

    /// Whether any output of a program is zero.
    pub fn has_zero(&mut self, program: &Program) -> bool {
        program.output_count() > 0 && program.run(&self.values, &mut self.registers).outputs().any(|it| it == 0.0)
    }

    pub fn has_undefined_rate(&mut self) -> bool {
        !self.mode.mode.rates.run(&self.values, &mut self.registers).outputs().all(f64::is_finite)
    }

    /// At the far end of a bridge, a rate that is undefined is taken to be as it last was at the start of one.
    pub fn bridge_rates(&mut self, start: &Values) {
        self.rates();
        self.last_defined.resize(self.rates.len(), f64::NAN);
        let at_start = self.mode.mode.rates.run(start, &mut self.registers);
        for ((rate, last), at_start) in self.rates.iter_mut().zip(&mut self.last_defined).zip(at_start.outputs()) {
            *last = if at_start.is_finite() { at_start } else { *last };
            *rate = if rate.is_finite() { *rate } else { *last };
        }
    }

    /// The total derivative of the value in a slot.
    pub fn total(&self, slot: usize, column: usize) -> f64 {
        match (self.carried.get(slot), self.shifts[column]) {
            (Some(_), 0.0) => self.states[(slot, column)],
            (Some(rate), shift) => sum_unless_cancelled(self.states[(slot, column)], (rate + self.bias[slot]) * shift),
            (None, shift) if slot == self.carried.len() => shift,
            (None, _) => f64::from(slot == self.inputs[column]),
        }
    }

    /// Gives a state these total derivatives.
    pub fn set_total(&mut self, state: usize, totals: impl IntoIterator<Item = f64>) {
        self.states.row_mut(state).iter_mut().zip(totals).for_each(|(entry, total)| *entry = total);
        (self.carried[state], self.bias[state]) = (0.0, 0.0);
    }

    /// Ends the jumps in hand, and begins others whose time has these shifts. A shift that does not exist counts as 0.
    pub fn retime(&mut self, shifts: impl Iterator<Item = f64> + Clone) {
        let shifts = shifts.map(|shift| if shift.is_finite() { shift } else { 0.0 });
        if shifts.clone().eq(self.shifts.iter().copied()) {
            return;
        }
        self.rates();
        for ((mut column, old), new) in self.states.column_iter_mut().zip(&mut self.shifts).zip(shifts) {
            for (entry, (carried, rate)) in column.iter_mut().zip(self.carried.iter().zip(&self.rates)) {
                *entry = if *old == 0.0 { *entry } else { sum_unless_cancelled(*entry, (carried - rate) * *old) };
            }
            *old = new;
        }
        self.carried.clone_from(&self.rates);
    }

    /// Holds the time still again.
    pub fn close(&mut self) {
        self.retime(std::iter::repeat_n(0.0, self.shifts.len()));
    }

    /// The total derivatives of a program's outputs: a row for each, and a column for each input.
    pub fn derivatives(&mut self, program: &Program) -> DMatrix<f64> {
        let mut registers = std::mem::take(&mut self.registers);
        let (mut evaluation, mut all) = (program.run(&self.values, &mut registers), Vec::new());
        for column in 0..self.inputs.len() {
            all.extend(evaluation.push_forward(|slot| self.total(slot, column)));
        }
        self.registers = registers;
        DMatrix::from_vec(program.output_count(), self.inputs.len(), all)
    }

    /// Assigns the outputs of a program to some states.
    pub fn assign(&mut self, states: &[usize], program: &Program) {
        let totals = self.derivatives(program);
        let results = Vec::from_iter(program.run(&self.values, &mut self.registers).outputs());
        for ((&state, totals), value) in states.iter().zip(totals.row_iter()).zip(results) {
            self.set_total(state, totals.iter().copied());
            self.values_mut().state_mut()[state] = value;
        }
    }

    /// How the first output of a program varies.
    pub fn vary(&mut self, program: &Program) -> Variation {
        self.rates();
        let (mut registers, time) = (std::mem::take(&mut self.registers), self.rates.len());
        let mut evaluation = program.run(&self.values, &mut registers);
        let change = |column: usize| evaluation.push_forward(|slot| self.total(slot, column)).next().unwrap_or(0.0);
        let changes = Vec::from_iter((0..self.inputs.len()).map(change));
        let (value, error) = (evaluation.output(0), ROUNDING_MARGIN * evaluation.differentiate(0));
        let slopes = || evaluation.gradient().filter(|&(_, slope)| slope != 0.0);
        let speed = |slot: usize| self.rates.get(slot).map_or(f64::from(slot == time), |rate| rate + self.bias[slot]);
        let rate = slopes().filter(|it| it.0 <= time).map(|(slot, slope)| slope * speed(slot)).sum();
        let is_moved = |(column, change): (usize, &f64)| {
            let size =
                |slot: usize| self.total(slot, column).abs().max(*self.peaks.get((slot, column)).unwrap_or(&0.0));
            !change.is_finite() || change.abs() > NOISE * slopes().map(|it| it.1.abs() * size(it.0)).sum::<f64>()
        };
        let is_moved = changes.iter().enumerate().map(is_moved).collect();
        self.registers = registers;
        Variation { value, error, rate, changes, is_moved }
    }

    /// The shifts of the time at which such a function is zero.
    pub fn shifts_of_zero(&self, function: &Variation) -> Vec<f64> {
        let shift = |(shift, &change): (&f64, &f64)| shift - if change == 0.0 { 0.0 } else { change / function.rate };
        self.shifts.iter().zip(&function.changes).map(shift).collect()
    }

    /// Takes away what leads off some constraints, along the directions in which they push.
    pub fn project(&mut self, rows: &Rows) {
        let residuals = self.derivatives(&rows.functions);
        let components = Vec::from_iter(rows.directions.run(&self.values, &mut self.registers).outputs());
        let (mut functions, mut components) =
            (rows.functions.run(&self.values, &mut self.registers), components.iter());
        let row = |(index, pushed): (usize, &Vec<usize>)| {
            functions.differentiate(index);
            let gradient = functions.gradient().filter(|&(slot, slope)| slot < self.carried.len() && slope != 0.0);
            let direction = pushed.iter().copied().zip(components.by_ref().copied()).collect();
            Row { residual: 0.0, gradient: gradient.collect(), direction }
        };
        let mut set = ConstraintSet { rows: rows.pushed.iter().enumerate().map(row).collect() };
        for (mut column, residuals) in self.states.column_iter_mut().zip(residuals.column_iter()) {
            set.rows.iter_mut().zip(&residuals).for_each(|(row, &residual)| row.residual = residual);
            match residuals.iter().all(|residual| residual.is_finite()) {
                true => set.enforce(column.as_mut_slice()),
                false => column.fill(f64::NAN),
            }
        }
    }
}
