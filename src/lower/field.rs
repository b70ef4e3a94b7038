//! A mode as a method sees it.

use super::equations::Equations;
use super::mode::{Mode, Nonlinear};
use super::pairs::PairSpace;
use crate::expr::{Dependents, Evaluation, Program, Registers};
use crate::numeric::{Batch, Enclosure, Segment};
use crate::step::{Bounds, Expansion, Field, Jacobian, Quantity, SeriesField, StiffField};

/// The equations of one mode, with the params and latches of a step's start.
pub(crate) struct ModeField<'a> {
    pub equations: &'a Equations,
    pub mode: &'a Mode,
    pub start: &'a [f64],
    pub buffers: &'a mut FieldBuffers,
}

/// What a field keeps from one step to the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct FieldBuffers {
    /// Whether the constants in the segment's rows are those of this mode and this run.
    pub has_constants: bool,
    /// What they were computed from. After a jump they are computed again only if that has changed.
    constant_inputs: Vec<f64>,
    point: Vec<f64>,
    registers: Registers,
    batches: Vec<Batch>,
    pair: PairSpace,
}

impl<'a> ModeField<'a> {
    /// Puts the values at a time and a state into the buffer for a point.
    fn move_to(&mut self, time: f64, state: &[f64]) {
        let (point, slots) = (&mut self.buffers.point, self.equations.slots);
        self.start.clone_into(point);
        point[slots.states()].copy_from_slice(state);
        point[slots.time()] = time;
    }

    fn run(&mut self, program: &'a Program, time: f64, state: &[f64]) -> Evaluation<'_> {
        self.move_to(time, state);
        let FieldBuffers { point, registers, pair, .. } = &mut *self.buffers;
        self.equations.pairs.as_ref().inspect(|pairs| pairs.add_up(point, pair));
        program.run(point, registers)
    }

    #[inline]
    fn dependents(&self) -> &'a Dependents {
        self.mode.dependents.get_or_init(|| Dependents::new(&self.mode.rates, self.equations.state_count()))
    }

    /// The rates read the sums of the pair forces as exact. This finds how far a state's rate, just evaluated, moves
    /// with the last digits of its own body.
    fn rounding_of_pair_forces(&mut self, state: usize, rate: f64) -> f64 {
        let Some(pairs) = self.equations.pairs.as_ref().filter(|pairs| state < pairs.sums().start) else { return 0.0 };
        let (FieldBuffers { point, registers, pair, .. }, width) = (&mut *self.buffers, pairs.pair.width());
        point[state - state % width..][..width].iter_mut().for_each(|value| *value *= 1.0 + f64::EPSILON);
        pairs.add_up(point, pair);
        Some((self.mode.rates.run(point, registers).output(state) - rate).abs())
            .filter(|it| it.is_finite())
            .unwrap_or(0.0)
    }
}

impl Field for ModeField<'_> {
    fn state_count(&self) -> usize {
        self.equations.state_count()
    }

    fn watch_count(&self) -> usize {
        self.equations.watched.len() + self.equations.pair_watch_count()
    }

    fn rates(&mut self, time: f64, state: &[f64], rates: &mut [f64]) {
        let evaluation = self.run(&self.mode.rates, time, state);
        rates.iter_mut().zip(evaluation.outputs()).for_each(|(rate, value)| *rate = value);
        self.equations.pairs.as_ref().inspect(|pairs| rates[pairs.sums()].fill(0.0));
    }

    fn watches(&mut self, time: f64, state: &[f64], watches: &mut [f64]) {
        let evaluation = self.run(&self.mode.watches, time, state);
        watches.iter_mut().zip(evaluation.outputs()).for_each(|(watch, value)| *watch = value);
        let FieldBuffers { point, pair, .. } = &mut *self.buffers;
        self.equations.pairs.as_ref().inspect(|pairs| pairs.write_watches(point, watches, pair));
    }

    fn can_hide_features(&self) -> bool {
        !self.mode.nonlinear.places.is_empty()
    }

    fn mark_enclosed_states(&self, is_read: &mut [bool]) {
        let (inputs, count) = (self.mode.nonlinear.program.inputs(), is_read.len());
        is_read.fill(self.equations.pairs.is_some());
        inputs.filter(|&input| input < count).for_each(|state| is_read[state] = true);
    }

    fn enclose(&mut self, bounds: &mut Bounds) {
        bounds.inputs.extend(self.start[bounds.inputs.len()..].iter().map(|&value| Enclosure::constant(value)));
        self.equations.pairs.as_ref().inspect(|pairs| pairs.enclose(bounds, &mut self.buffers.pair));
        let Nonlinear { places, program } = &self.mode.nonlinear;
        for (&place, output) in places.iter().zip(program.enclose(&bounds.inputs, &mut bounds.registers)) {
            bounds.hidden[place] = output.hidden;
        }
    }

    fn rounding(&mut self, quantity: Quantity, time: f64, state: &[f64]) -> f64 {
        match quantity {
            Quantity::State(index) => {
                let mut evaluation = self.run(&self.mode.rates, time, state);
                let (rate, rounding) = (evaluation.output(index), evaluation.rounding(index));
                rounding + self.rounding_of_pair_forces(index, rate)
            }
            Quantity::Watch(watch) => {
                self.move_to(time, state);
                let FieldBuffers { point, registers, pair, .. } = &mut *self.buffers;
                if let Some(pairs) = self.equations.pairs.as_ref().filter(|pairs| watch < pairs.first_watch) {
                    pairs.add_up(point, pair);
                }
                self.mode.watch_rounding(self.equations, watch, point, registers, pair)
            }
        }
    }
}

/// Bodies, whose pair forces these leave out, take no implicit steps.
impl StiffField for ModeField<'_> {
    #[inline(always)]
    fn set_times(&mut self, times: &Batch) {
        let input =
            |slot: usize| if slot == self.equations.slots.time() { *times } else { Batch::splat(self.start[slot]) };
        self.dependents().prepare(&self.mode.rates, input, &mut self.buffers.batches);
    }

    #[inline(always)]
    fn rates_at_points(&mut self, _times: &Batch, states: &[Batch], rates: &mut [Batch]) {
        self.dependents().run(&self.mode.rates, states, &mut self.buffers.batches, rates);
    }

    fn linearise(&mut self, time: f64, state: &[f64], _sizes: &[f64], jacobian: &mut Jacobian) {
        let gradients = self.mode.jacobian(state.len());
        let mut evaluation = self.run(&self.mode.rates, time, state);
        jacobian.clear();
        jacobian.rates.extend(evaluation.outputs());
        jacobian.places.extend_from_slice(gradients.places());
        gradients.evaluate(&mut evaluation, &mut jacobian.slopes, &mut jacobian.roundings);
    }
}

impl<'a> SeriesField<'a> for ModeField<'a> {
    #[inline]
    fn has_series(&self) -> bool {
        self.mode.series.is_some()
    }

    #[inline]
    fn expansion(&self) -> &'a Expansion {
        &self.mode.series.as_ref().expect("the method has asked whether there is a series").expansion
    }

    #[inline]
    fn load_constants(&mut self, segment: &mut Segment, follows_jump: bool) {
        let (Some(code), buffers) = (&self.mode.series, &mut *self.buffers) else { return };
        let inputs = || code.constants.inputs().map(|input| self.start[input]);
        let have_changed = || self.equations.pairs.is_some() || !inputs().eq(buffers.constant_inputs.iter().copied());
        if code.expansion.occupy(segment) || !buffers.has_constants || follows_jump && have_changed() {
            buffers.constant_inputs.clear();
            buffers.constant_inputs.extend(inputs());
            buffers.has_constants = true;
            let constants = code.constants.run(self.start, &mut buffers.registers);
            let cells = code.constant_cells.iter().zip(constants.outputs());
            cells.for_each(|(cell, value)| cell.write(&mut segment.rows, value));
            if let (Some(pairs), Some(pair_loop)) = (&self.equations.pairs, code.expansion.tape.pairs()) {
                pairs.write_constants(pair_loop, self.start, &mut segment.rows, &mut buffers.pair);
            }
        }
    }
}
