//! The model's programs in a form that can be differentiated, each made when it is first needed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::expr::Program;
use crate::hybrid::Compiled;
use crate::lower::{ModeKey, Regime, Test, Variational};

/// A run that visits more modes than this compiles some of them again, so that memory stays bounded.
const MOST_MODES_KEPT: usize = 64;

/// Most are by the index of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Formula {
    InitialState,
    /// Those of all `becomes` events.
    Conditions,
    Assignments(usize),
    Condition(usize),
    Stop(usize),
    Delay(usize),
    Cooldown(usize),
    Timer(usize),
    Bounce {
        surface: usize,
        regime: Regime,
        is_backward: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Programs {
    /// A copy of the run's, which shares its modes.
    pub system: Compiled,
    formulas: FxHashMap<Formula, Arc<Program>>,
    modes: FxHashMap<(ModeKey, [Vec<usize>; 2]), Arc<Variational>>,
}

impl Programs {
    pub fn new(system: &Compiled) -> Self {
        Self { system: system.clone(), formulas: FxHashMap::default(), modes: FxHashMap::default() }
    }

    /// One that the model does not have has no outputs.
    pub fn get(&mut self, formula: Formula) -> Arc<Program> {
        let equations = &self.system.equations;
        let of_test = |test: &Option<Box<Test>>| test.as_ref().map(|test| test.plain.with_slopes());
        let make = || match formula {
            Formula::InitialState => Some(equations.initial_state.with_slopes()),
            Formula::Conditions => Some(equations.conditions.with_slopes()),
            Formula::Assignments(event) => Some(equations.rules[event].assignments.with_slopes()),
            Formula::Condition(event) => of_test(&equations.rules[event].condition),
            Formula::Stop(event) => of_test(&equations.rules[event].stop),
            Formula::Delay(event) => equations.rules[event].delay.as_deref().map(Program::with_slopes),
            Formula::Cooldown(event) => equations.rules[event].cooldown.as_deref().map(Program::with_slopes),
            Formula::Timer(timer) => Some(equations.timers[timer].program.with_slopes()),
            Formula::Bounce { surface, regime, is_backward } => Some(equations.bounce(surface, regime, is_backward)),
        };
        Arc::clone(self.formulas.entry(formula).or_insert_with(|| make().unwrap_or_default().into()))
    }

    /// See [`Variational::new`].
    pub fn variational(&mut self, key: &ModeKey, inputs: Vec<usize>, on_zero: Vec<usize>) -> Arc<Variational> {
        if self.modes.len() >= MOST_MODES_KEPT {
            self.modes.clear();
        }
        let Self { system, modes, .. } = self;
        let has_series = !key.resting.iter().any(|&index| system.equations.surfaces[index].has_switching_mass);
        let make = |(key, [inputs, on_zero]): &(ModeKey, [Vec<usize>; 2])| {
            Variational::new(&system.equations, key, inputs, on_zero, system.target().filter(|_| has_series)).into()
        };
        Arc::clone(modes.entry((key.clone(), [inputs, on_zero])).or_insert_with_key(make))
    }
}
