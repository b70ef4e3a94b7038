//! What an integrator needs to know of a system, beyond what the event engine does.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::outputs::Outputs;
use crate::error::{Error, Result};
use crate::events::RunState;
use crate::expr::{Program, Registers};
use crate::hybrid::Compiled;
use crate::lower::Equations;
use crate::model::{Method, ModeSlot, Names, Settings, Values};
use crate::record::{EventFunctions, Formulas};

pub(crate) trait Description {
    fn names(&self) -> &Arc<Names>;

    /// With the method filled in.
    fn settings(&self) -> &Settings;

    /// The method with which a run begins, which is never `Auto`.
    fn first_method(&self) -> Method;

    /// The values before a run, of which only the params count.
    fn blank_values(&self) -> Values;

    /// The initial values for the params among some values, whether they are finite or not.
    fn initial_state(&self, values: &Values) -> Vec<f64>;

    /// A hash of the equations and the events that is the same in every process and release.
    fn fingerprint(&self) -> u64;

    /// The rates at some values, for a system whose fingerprint cannot cover them.
    fn sample_rates(&self, _values: &Values) -> Vec<f64> {
        Vec::new()
    }

    fn catalogue(&self) -> Catalogue;

    /// Itself, if it is made of expressions.
    fn as_model(&self) -> Option<&Compiled> {
        None
    }

    fn outputs(&self) -> Option<Outputs> {
        None
    }

    /// The contact forces that those read, in the current mode, with the slots of their constants.
    fn forces(&self) -> Option<&(Arc<Formulas>, Vec<usize>)> {
        None
    }

    /// An error of the engine, or its deeper cause if the system knows one.
    fn explain(&mut self, error: Error, _run: &RunState) -> Error {
        error
    }

    /// The events whose functions cannot change sign, by their form.
    fn one_signed_events(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Whether anything of its own may stop a run.
    fn can_stop(&self) -> bool {
        true
    }

    /// The event functions, for figures to draw.
    fn event_functions(&self, _values: &Values) -> Option<Arc<dyn EventFunctions>> {
        None
    }

    /// Whether a run can leave traces in the system that a reset does not remove.
    fn changes_as_it_runs(&self) -> bool {
        false
    }

    /// The next time on the way to `until` at which the system wants a stretch of motion to end.
    fn next_halt(&self, _now: f64, until: f64) -> f64 {
        until
    }

    /// Whether the system itself asks to pause the run, at the end of a stretch of motion.
    fn interrupts(&mut self, _values: &Values) -> Result<bool> {
        Ok(false)
    }
}

/// Where the compiler has put the watch and the mode of each surface, event function and switch.
#[derive(Default)]
pub(crate) struct Catalogue {
    /// The flag for resting contact. A surface's index is that of its watch.
    pub surfaces: Vec<ModeSlot>,
    pub crossings: Range<usize>,
    pub switches: Vec<SwitchEntry>,
    /// For each rough surface, the slots of its grip, its side and what was logged, and the watch of its grip.
    pub grips: Vec<([ModeSlot; 3], usize)>,
}

pub(crate) struct SwitchEntry {
    pub watch: usize,
    pub latch: ModeSlot,
    pub sliding: ModeSlot,
    /// For a `floor` or a table, its centre and the watch of its range.
    pub floor: Option<(ModeSlot, usize)>,
}

impl Description for Compiled {
    fn names(&self) -> &Arc<Names> {
        &self.equations.names
    }

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn first_method(&self) -> Method {
        self.settings.method.unwrap_or(Method::Auto).first(Method::Taylor)
    }

    fn blank_values(&self) -> Values {
        self.equations.blank_values()
    }

    fn initial_state(&self, values: &Values) -> Vec<f64> {
        self.equations.initial_state.run(values, &mut Registers::default()).outputs().collect()
    }

    fn fingerprint(&self) -> u64 {
        self.model.fingerprint().0
    }

    fn catalogue(&self) -> Catalogue {
        let Equations { surfaces, switches, .. } = &*self.equations;
        let entries = switches.iter().enumerate().map(|(index, switch)| SwitchEntry {
            watch: self.equations.switch_watch(index),
            latch: switch.latch,
            sliding: switch.sliding,
            floor: switch.centre.map(|centre| (centre, self.equations.range_watch(index))),
        });
        let frictions = self.equations.rough_surfaces.iter().filter_map(|&index| self.equations.friction(index));
        Catalogue {
            grips: frictions.map(|(it, watch)| ([it.grip, it.side, it.logged], watch)).collect(),
            surfaces: surfaces.iter().map(|surface| surface.resting).collect(),
            crossings: surfaces.len()..self.equations.switch_watch(0),
            switches: entries.collect(),
        }
    }

    fn as_model(&self) -> Option<&Compiled> {
        Some(self)
    }

    fn outputs(&self) -> Option<Outputs> {
        Outputs::new(&self.equations)
    }

    #[inline]
    fn forces(&self) -> Option<&(Arc<Formulas>, Vec<usize>)> {
        Compiled::forces(self)
    }

    fn explain(&mut self, error: Error, run: &RunState) -> Error {
        Compiled::explain(self, error, run)
    }

    fn one_signed_events(&self) -> Vec<usize> {
        self.equations.one_signed_events()
    }

    fn can_stop(&self) -> bool {
        self.equations.rules.iter().any(|rule| rule.stop.is_some())
    }

    fn event_functions(&self, values: &Values) -> Option<Arc<dyn EventFunctions>> {
        let (equations, values) = (Arc::clone(&self.equations), values.clone());
        let programs = equations.rules.iter().map(|_| OnceLock::new()).collect();
        Some(Arc::new(FrozenFunctions { equations, values, programs }))
    }
}

/// A model's event functions, with the params as they were when recording began.
#[derive(Debug)]
struct FrozenFunctions {
    equations: Arc<Equations>,
    values: Values,
    /// Built on first use, for each event.
    programs: Vec<OnceLock<Program>>,
}

impl EventFunctions for FrozenFunctions {
    fn value(&self, event: usize, time: f64, state: &[f64]) -> Option<f64> {
        let function = self.equations.rules.get(event)?.function?;
        let program = self.programs[event].get_or_init(|| Program::new(&self.equations.graph, &[function]));
        let mut values = self.values.clone();
        values.state_mut().copy_from_slice(state);
        values.set_time(time);
        Some(program.run(&values, &mut Registers::default()).output(0))
    }

    fn states(&self, event: usize) -> Vec<usize> {
        let inputs = self.equations.rules[event].function.into_iter().flat_map(|id| self.equations.graph.inputs_of(id));
        inputs.filter(|input| self.equations.slots.states().contains(input)).collect()
    }

    fn coordinates(&self, event: usize) -> Option<(&[usize], &[usize])> {
        let surface = self.equations.surfaces.iter().find(|surface| surface.event == event)?;
        Some((&surface.coordinates, &surface.velocity))
    }
}
