//! The equations of motion for one set of resting contacts and sliding switches.
//!
//! The watches keep their places from mode to mode: surfaces, event functions, switches, grips, and last the range of each
//! `floor` and table. A resting surface's place holds its contact force, and a sliding switch's the range of its weight.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::contacts::{Grips, rest};
use super::emit::{self, SeriesCode, Target};
use super::equations::{Equations, Watched};
use super::mode_key::ModeKey;
use super::pairs::PairSpace;
use super::slide::{
    Interaction, Slide, interactions, jumping_switches, on_either_side, settle_equalities, slide, with_ties,
};
use super::switches::{replace_multiples, zero_multiples};
use crate::expr::{Dependents, Gradients, Graph, Id, Program, Registers};
use crate::numeric::TINY;
use crate::record::Formulas;

/// A `floor` moves on to the next whole number when its argument is this far from the last: well past the
/// halfway point, so that it does not go back and forth, and well short of the next switch.
pub(crate) const FLOOR_RANGE: f64 = 0.75;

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
    pub jacobian: OnceLock<Gradients>,
    /// Likewise, what in the rates depends on the states.
    pub dependents: OnceLock<Dependents>,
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
        let mut watches: Vec<Id> =
            equations.watched.iter().map(|&watched| watch(equations, graph, watched, &key)).collect();
        let (mut rates, mut held) = (equations.rates.clone(), Vec::new());
        // What is left of such a gap, slip or event function is the method's drift, which must fire nothing.
        let slips = key.gripping.iter().filter_map(|&(index, _)| Some(equations.friction(index)?.0.slip));
        let gaps = key.resting.iter().map(|&index| equations.surfaces[index].gap).chain(slips);
        let (first_switch, sliding) =
            (equations.switch_watch(0), key.sliding.iter().map(|&it| &equations.switches[it]));
        zero_multiples(graph, &mut watches[..first_switch], gaps.clone().chain(sliding.clone().map(|it| it.function)));
        let mut functions: Vec<Id> = equations.switches.iter().map(|switch| switch.function).collect();
        zero_multiples(graph, &mut functions, gaps);
        let held_switches: Vec<usize> = (0..functions.len()).filter(|&index| functions[index] == Id::ZERO).collect();
        held_switches.iter().for_each(|&index| watches[first_switch + index] = Id::ZERO);
        if !key.sliding.is_empty() {
            settle_equalities(equations, graph, &key, &mut rates, &mut watches);
        }
        // A slide evaluates both branches. Where `h` is rounding error, `sqrt(h)` may have no value, and on zero `h/abs(h)`
        // has none, so each side takes its limit.
        for switch in sliding.filter(|switch| switch.guards_singularity) {
            let own = [switch.function, graph.input(switch.latch.0)];
            for [function, side] in switch.whole.into_iter().chain([own]) {
                let tiny = graph.number(TINY);
                let just_off = graph.mul(tiny, side);
                rates = replace_multiples(graph, &rates, function, just_off);
                watches = replace_multiples(graph, &watches, function, just_off);
            }
        }
        let mut grips = Grips::default();
        if !key.resting.is_empty() {
            let [sticking, slipping] = rest(equations, graph, &key, &mut rates, &mut watches, &mut held).map(|list| {
                let (surfaces, values): (Vec<usize>, Vec<Id>) = list.into_iter().unzip();
                (surfaces, Program::new(graph, &values))
            });
            grips = Grips { sticking, slipping };
        }
        if !key.ties.is_empty() {
            (rates, watches) = (with_ties(equations, graph, &rates, &key), with_ties(equations, graph, &watches, &key));
        }
        let interactions = interactions(equations, graph, &key.sliding, &rates);
        let slides = if key.sliding.is_empty() {
            Vec::new()
        } else {
            slide(equations, graph, &key.sliding, &mut rates, &mut watches, &mut held)
        };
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
            jumping_switches: jumping_switches(equations, graph, &key),
            key,
            held_switches,
            slides,
            interactions,
        }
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
    Some(((!roots.is_empty()).then(|| Formulas::new(graph, &roots, renumber).into())?, slots))
}

/// What is watched, before contact forces and weights take their places.
pub(super) fn watch(equations: &Equations, graph: &mut Graph, watched: Watched, key: &ModeKey) -> Id {
    let function = equations.function(watched);
    // An inactive switch may be undefined, so its watch is then a constant on the side where it is expected.
    let (index, when_active, otherwise) = match watched {
        Watched::Surface(_) | Watched::Crossing(_) => return function,
        Watched::Grip(_) => return Id::ONE,
        Watched::Switch(index) if key.ties.iter().any(|tie| tie.switch == index) => (index, function, Id::ZERO),
        Watched::Switch(index) => (index, function, graph.input(equations.switches[index].latch.0)),
        Watched::Range(index) => {
            let of_floor = || {
                let range = graph.number(FLOOR_RANGE);
                let (above, below) = (graph.sub(range, function), graph.add(range, function));
                graph.mul(above, below)
            };
            (index, equations.switches[index].knots.as_ref().map_or_else(of_floor, |knots| knots.range), Id::ONE)
        }
    };
    let active = on_either_side(equations, graph, equations.switches[index].active, key);
    graph.select(active, when_active, otherwise)
}
