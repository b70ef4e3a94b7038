//! The programs and the tape of one mode.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::constrain::Constraints;
use super::contacts::Grips;
use super::emit::{self, SeriesCode, Target};
use super::equations::Equations;
use super::mode_key::ModeKey;
use super::motion::Motion;
use super::pairs::PairSpace;
use super::slide::{Interaction, Slide, jumping_switches};
use crate::expr::{Dependents, Gradients, Graph, Id, Program, Registers};
use crate::record::{Constant, Formulas};
use crate::step::Spread;

#[derive(Debug)]
pub(crate) struct Mode {
    pub key: ModeKey,
    pub rates: Program,
    pub watches: Program,
    /// Differentiable programs for the watches that are not simply their function.
    pub changed_watches: FxHashMap<usize, Program>,
    /// The switches whose functions are gaps in contact or slips that stick, and so exactly zero.
    pub held_switches: Vec<usize>,
    /// One for each sliding switch.
    pub slides: Vec<Slide>,
    pub interactions: Vec<Interaction>,
    /// Switches whose functions jump at a slide, each with its sign on the sides of the slides. These must agree.
    pub jumping_switches: Vec<(usize, Program)>,
    pub grips: Grips,
    /// The [forces that outputs read](Equations::forces_read), and the slot of each constant of those formulas.
    pub forces: Option<(Arc<Formulas>, Vec<usize>)>,
    pub nonlinear: Nonlinear,
    /// None for a method that samples the equations.
    pub series: Option<SeriesCode>,
    /// The rows of the Jacobian of the rates, found when an implicit step first needs them.
    jacobian: OnceLock<Gradients>,
    /// Likewise, what in the rates depends on the states.
    pub dependents: OnceLock<Dependents>,
    /// The series for many runs at once, made when a batch first needs them.
    spread: OnceLock<Option<Arc<Spread>>>,
}

/// The rates and the watches that are nonlinear enough to hide a pulse or a pole from a method.
#[derive(Debug)]
pub(crate) struct Nonlinear {
    /// In a list of all the rates followed by all the watches.
    pub places: Vec<usize>,
    pub program: Program,
}

impl Mode {
    pub fn new(equations: &Equations, key: ModeKey, target: Option<Target>) -> Self {
        let graph = &mut equations.graph.clone();
        let Motion { rates, watches, held_switches, grips, slides, interactions } =
            Motion::new(equations, graph, &key, &mut Constraints::default());
        let usual: Vec<Id> = equations.watched.iter().map(|&watched| equations.function(watched)).collect();
        let changed = (0..watches.len()).filter(|&index| watches[index] != usual[index]);
        let is_moving =
            |input: usize| rates.get(input).map_or(input == equations.slots.time(), |&rate| rate != Id::ZERO);
        let target = target.filter(|_| !key.resting.iter().any(|&index| equations.surfaces[index].has_switching_mass));
        let all = [&rates[..], &watches].concat();
        let places =
            if equations.pairs.is_some() { (0..all.len()).collect() } else { graph.able_to_hide(&all, is_moving) };
        Self {
            nonlinear: Nonlinear {
                program: Program::new(graph, &Vec::from_iter(places.iter().map(|&place| all[place]))),
                places,
            },
            changed_watches: changed
                .map(|index| (index, Program::differentiable(graph, &watches[index..=index])))
                .collect(),
            grips,
            forces: forces(equations, graph, &key, &watches),
            rates: Program::differentiable(graph, &rates),
            watches: Program::new(graph, &watches),
            series: target.map(|target| emit::compile(graph, &rates, &watches, equations.pairs.as_deref(), target)),
            jacobian: OnceLock::new(),
            dependents: OnceLock::new(),
            spread: OnceLock::new(),
            jumping_switches: jumping_switches(equations, graph, &key),
            key,
            held_switches,
            slides,
            interactions,
        }
    }

    /// Whether a rate or a watch is nonlinear enough for that.
    pub fn can_be_singular(&self) -> bool {
        !self.nonlinear.places.is_empty()
    }

    #[inline]
    pub fn spread(&self) -> Option<&Arc<Spread>> {
        let packed = &self.series.as_ref()?.expansion;
        self.spread.get_or_init(|| Spread::new(packed, packed.tape.cpu().widest()).map(Arc::new)).as_ref()
    }

    /// The time follows the states.
    pub fn jacobian(&self, state_count: usize) -> &Gradients {
        self.jacobian.get_or_init(|| Gradients::new(&self.rates, state_count, state_count))
    }

    /// The differentiable program of a watch, unless that belongs to a pair of bodies.
    #[inline]
    pub fn watch_program<'a>(&'a self, equations: &'a Equations, watch: usize) -> Option<&'a Program> {
        self.changed_watches
            .get(&watch)
            .or_else(|| (watch < equations.watched.len()).then(|| equations.usual_program(watch)))
    }

    /// How far its own rounding can move a watch.
    #[inline]
    pub fn watch_rounding(
        &self,
        equations: &Equations,
        watch: usize,
        values: &[f64],
        registers: &mut Registers,
        space: &mut PairSpace,
    ) -> f64 {
        match self.watch_program(equations, watch) {
            Some(program) => program.run(values, registers).differentiate(0),
            None => equations.pairs.as_ref().and_then(|pairs| pairs.rounding(watch, values, space)).unwrap_or(0.0),
        }
    }
}

fn forces(equations: &Equations, graph: &Graph, key: &ModeKey, watches: &[Id]) -> Option<(Arc<Formulas>, Vec<usize>)> {
    let force = |surface: &usize| if key.resting.contains(surface) { watches[*surface] } else { Id::ZERO };
    let (roots, time, mut slots) =
        (Vec::from_iter(equations.forces_read.iter().map(force)), equations.slots.time(), Vec::new());
    let renumber = |slot: usize| {
        slots.extend((slot > time).then_some(slot));
        if slot > time { time + slots.len() } else { slot }
    };
    let formulas = (!roots.is_empty()).then(|| Formulas::new(graph, &roots, renumber))?;
    let constants = slots.iter().map(|&slot| Constant::at(slot, equations.slots)).collect();
    Some((formulas.with_constants(constants).into(), slots))
}
