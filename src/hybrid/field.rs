//! A compiled model evaluated at a point.

use crate::expr::{Evaluation, Program, Registers};
use crate::lower::{Mode, PairSpace, System, Watched};
use crate::numeric::Segment;
use crate::record::EventFunctions;
use crate::step::{Expansion, Field, Quantity, SeriesField};

/// The equations of one mode, with the params and latches of a step's start.
pub(super) struct ModeField<'a> {
    pub system: &'a System,
    pub mode: &'a Mode,
    pub watched: &'a [Watched],
    pub start: &'a [f64],
    pub inputs: &'a mut Vec<f64>,
    pub registers: &'a mut Registers,
    pub pair_space: &'a mut PairSpace,
    pub has_constants: &'a mut bool,
    pub constant_inputs: &'a mut Vec<f64>,
}

impl<'a> ModeField<'a> {
    fn load(&mut self, time: f64, state: &[f64]) {
        self.inputs.clear();
        self.inputs.extend_from_slice(state);
        self.inputs.push(time);
        self.inputs.extend_from_slice(&self.start[state.len() + 1..]);
    }

    fn run(&mut self, program: &'a Program, time: f64, state: &[f64]) -> Evaluation<'_> {
        self.load(time, state);
        if let Some(pairs) = &self.system.pairs {
            pairs.add_up(self.inputs, self.pair_space);
        }
        program.run(self.inputs, self.registers)
    }
}

/// The differentiable program of a watch in a mode.
pub(super) fn watch_program<'a>(system: &'a System, mode: &'a Mode, watch: usize, watched: Watched) -> &'a Program {
    mode.changed_watches.get(&watch).unwrap_or_else(|| system.usual_program(watched))
}

impl Field for ModeField<'_> {
    fn state_count(&self) -> usize {
        self.system.state_count()
    }

    fn watch_count(&self) -> usize {
        self.watched.len() + self.system.pair_watch_count()
    }

    fn rates(&mut self, time: f64, state: &[f64], rates: &mut [f64]) {
        let evaluation = self.run(&self.mode.rates, time, state);
        rates.iter_mut().zip(evaluation.outputs()).for_each(|(rate, value)| *rate = value);
        self.system.pairs.as_ref().inspect(|pairs| rates[pairs.sums()].fill(0.0));
    }

    fn watches(&mut self, time: f64, state: &[f64], watches: &mut [f64]) {
        let evaluation = self.run(&self.mode.watches, time, state);
        watches.iter_mut().zip(evaluation.outputs()).for_each(|(watch, value)| *watch = value);
        self.system.pairs.as_ref().inspect(|pairs| pairs.write_watches(self.inputs, watches, self.pair_space));
    }

    fn rounding(&mut self, quantity: Quantity, time: f64, state: &[f64]) -> f64 {
        if let (Some(pairs), Quantity::Watch(watch)) = (&self.system.pairs, quantity) {
            self.load(time, state);
            if let Some(rounding) = pairs.rounding(watch, self.inputs, self.pair_space) {
                return rounding;
            }
        }
        let (program, output) = match quantity {
            Quantity::State(index) => (&self.mode.rates, index),
            Quantity::Watch(index) => (watch_program(self.system, self.mode, index, self.watched[index]), 0),
        };
        self.run(program, time, state).differentiate(output)
    }
}

impl<'a> SeriesField<'a> for ModeField<'a> {
    #[inline]
    fn expansion(&self) -> &'a Expansion {
        &self.mode.series.as_ref().expect("every mode is compiled for the method").expansion
    }

    #[inline]
    fn load_constants(&mut self, segment: &mut Segment) {
        if let Some(code) = &self.mode.series
            && code.expansion.occupy(segment) | !std::mem::replace(self.has_constants, true)
        {
            self.constant_inputs.clear();
            self.constant_inputs.extend(code.constants.inputs().map(|input| self.start[input]));
            let constants = code.constants.run(self.start, self.registers);
            let cells = code.constant_cells.iter().zip(constants.outputs());
            cells.for_each(|(cell, value)| cell.write(&mut segment.rows, value));
            if let (Some(pairs), Some(pair_loop)) = (&self.system.pairs, code.expansion.tape.pairs()) {
                pairs.write_constants(pair_loop, self.start, &mut segment.rows, self.pair_space);
            }
        }
    }
}

/// The event functions with the params as they were when recording began.
#[derive(Debug)]

pub(super) struct FrozenFunctions {
    pub system: std::sync::Arc<System>,
    pub values: Vec<f64>,
    /// Built on first use, for each event.
    pub programs: Vec<std::sync::OnceLock<Program>>,
}

impl EventFunctions for FrozenFunctions {
    fn value(&self, event: usize, time: f64, state: &[f64]) -> Option<f64> {
        let function = self.system.rules.get(event)?.function?;
        let program = self.programs[event].get_or_init(|| Program::new(&self.system.graph, &[function]));
        let inputs = [state, &[time], &self.values[state.len() + 1..]].concat();
        Some(program.run(&inputs, &mut Registers::default()).output(0))
    }

    fn states(&self, event: usize) -> Vec<usize> {
        let inputs = self.system.rules[event].function.into_iter().flat_map(|id| self.system.graph.inputs_of(id));
        inputs.filter(|&input| input < self.system.state_count()).collect()
    }

    fn coordinates(&self, event: usize) -> Option<(&[usize], &[usize])> {
        let surface = self.system.surfaces.iter().find(|surface| surface.event == event)?;
        Some((&surface.coordinates, &surface.velocity))
    }
}
