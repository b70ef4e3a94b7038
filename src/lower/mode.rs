//! The equations of motion for one set of resting contacts and sliding switches.
//!
//! The watches keep their places from mode to mode: surfaces, event functions, switches, and last the range of each
//! `floor`. A resting surface's place holds its contact force, and a sliding switch's the range of its weight.

use rustc_hash::FxHashMap;

use super::constrain::{Constraint, Held, along_motion, constrain, pinned};
use super::emit::{self, Target};
use super::slide::{Interaction, Slide, interactions, on_either_side, slide, straddlers, with_ties};
use super::switches::{on_zero_of, zero_multiples};
use super::system::System;
use crate::expr::{Graph, Id, Program};
use crate::step::Expansion;
use crate::tape::Cell;

/// A `floor` moves on to the next whole number when its argument is this far from the last.
const FLOOR_RANGE: f64 = 0.75;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModeKey {
    /// Indices of surfaces, in order.
    pub resting: Vec<usize>,
    /// Indices of switches, in order.
    pub sliding: Vec<usize>,
    pub ties: Vec<Tie>,
}

/// A switch that coincides with another, and so is on the same side as that, or on the opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tie {
    pub switch: usize,
    pub leader: usize,
    pub is_opposite: bool,
}

/// What a watch belongs to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Watched {
    Surface(usize),
    Crossing(usize),
    Switch(usize),
    /// The range of the `floor` that is this switch.
    Range(usize),
}

impl System {
    pub fn watched(&self) -> impl Iterator<Item = Watched> {
        let floors = (0..self.switches.len()).filter(|&index| self.switches[index].centre.is_some());
        (0..self.surfaces.len())
            .map(Watched::Surface)
            .chain((0..self.crossings.len()).map(Watched::Crossing))
            .chain((0..self.switches.len()).map(Watched::Switch))
            .chain(floors.map(Watched::Range))
    }

    pub fn switch_watch(&self, switch: usize) -> usize {
        self.surfaces.len() + self.crossings.len() + switch
    }

    /// The gap, the event function or the switch's function.
    fn function(&self, watched: Watched) -> Id {
        match watched {
            Watched::Surface(index) => self.surfaces[index].gap,
            Watched::Crossing(index) => self.crossings[index].function,
            Watched::Switch(index) | Watched::Range(index) => self.switches[index].function,
        }
    }

    /// The program for that function.
    pub fn usual_program(&self, watched: Watched) -> &Program {
        match watched {
            Watched::Surface(index) => &self.surfaces[index].program,
            Watched::Crossing(index) => &self.crossings[index].program,
            Watched::Switch(index) | Watched::Range(index) => &self.switches[index].program,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Mode {
    pub key: ModeKey,
    pub rates: Program,
    pub watches: Program,
    /// Differentiable programs for the watches that are not simply their function.
    pub changed_watches: FxHashMap<usize, Program>,
    /// One for each sliding switch.
    pub slides: Vec<Slide>,
    pub interactions: Vec<Interaction>,
    /// Switches whose functions jump at a slide, each with its sign on the sides of the slides. These must agree.
    pub straddlers: Vec<(usize, Program)>,
    /// None for Runge-Kutta.
    pub series: Option<SeriesCode>,
}

#[derive(Debug)]
pub(crate) struct SeriesCode {
    pub expansion: Expansion,
    /// The constants that depend on params, discrete states or latches, and where they go.
    pub constants: Program,
    pub constant_cells: Vec<Cell>,
}

impl Mode {
    pub fn new(system: &System, key: ModeKey, target: Option<Target>) -> Self {
        let graph = &mut system.graph.clone();
        let mut watches: Vec<Id> = system.watched().map(|watched| watch(system, graph, watched, &key)).collect();
        let (mut rates, mut held) = (system.rates.clone(), Vec::new());
        // What is left of such a gap or event function is the method's drift, which must fire nothing.
        let gaps = key.resting.iter().map(|&index| system.surfaces[index].gap);
        let on_zero = gaps.chain(key.sliding.iter().map(|&index| system.switches[index].function));
        zero_multiples(graph, &mut watches[..system.switch_watch(0)], on_zero);
        // A slide evaluates both branches, and `sqrt(h)` has neither a value nor a series where `h` is rounding error.
        for switch in key.sliding.iter().map(|&index| &system.switches[index]).filter(|it| it.guards_singularity) {
            rates = on_zero_of(graph, &rates, switch.function);
            watches = on_zero_of(graph, &watches, switch.function);
        }
        if !key.resting.is_empty() {
            rest(system, graph, &key.resting, &mut rates, &mut watches, &mut held);
        }
        if !key.ties.is_empty() {
            (rates, watches) = (with_ties(system, graph, &rates, &key), with_ties(system, graph, &watches, &key));
        }
        let interactions = interactions(system, graph, &key.sliding, &rates);
        let slides = if key.sliding.is_empty() {
            Vec::new()
        } else {
            slide(system, graph, &key.sliding, &mut rates, &mut watches, &mut held)
        };
        let usual: Vec<Id> = system.watched().map(|watched| system.function(watched)).collect();
        let changed = (0..watches.len()).filter(|&index| watches[index] != usual[index]);
        Self {
            changed_watches: changed
                .map(|index| (index, Program::differentiable(graph, &watches[index..=index])))
                .collect(),
            rates: Program::differentiable(graph, &rates),
            watches: Program::new(graph, &watches),
            series: target.map(|target| emit::compile(graph, &rates, &watches, system.pairs.as_deref(), target)),
            straddlers: straddlers(system, graph, &key),
            key,
            slides,
            interactions,
        }
    }
}

/// What is watched, before contact forces and weights take their places.
pub(super) fn watch(system: &System, graph: &mut Graph, watched: Watched, key: &ModeKey) -> Id {
    let function = system.function(watched);
    // An inactive switch may be undefined, so its watch is then a constant on the side where it is expected.
    let (index, when_active, otherwise) = match watched {
        Watched::Surface(_) | Watched::Crossing(_) => return function,
        Watched::Switch(index) if key.ties.iter().any(|tie| tie.switch == index) => (index, function, Id::ZERO),
        Watched::Switch(index) => (index, function, graph.input(system.switches[index].latch)),
        Watched::Range(index) => {
            let range = graph.number(FLOOR_RANGE);
            let (above, below) = (graph.sub(range, function), graph.add(range, function));
            (index, graph.mul(above, below), Id::ONE)
        }
    };
    let active = on_either_side(system, graph, system.switches[index].active, key);
    graph.select(active, when_active, otherwise)
}

/// Adds the contact forces, which keep the rate of each gap at zero.
fn rest(system: &System, graph: &mut Graph, resting: &[usize], rates: &mut [Id], watches: &mut [Id], held: &mut Held) {
    let constraint = |&index: &usize| {
        let surface = &system.surfaces[index];
        let function = if surface.is_limit { surface.gap } else { along_motion(graph, surface.gap, &system.rates) };
        let direction = (0..surface.velocity.len()).filter_map(|i| {
            let normal = graph.partial(surface.gap, surface.coordinates[i]);
            (normal != Id::ZERO).then(|| (surface.velocity[i], graph.div(normal, surface.mass[i])))
        });
        let direction: Vec<(usize, Id)> = direction.collect();
        let moves = graph.inputs_of(surface.gap).any(|input| input == system.time_index());
        held.push(if moves { Vec::new() } else { direction.iter().map(|entry| entry.0).collect() });
        Constraint { function, direction }
    };
    let constraints: Vec<Constraint> = resting.iter().map(constraint).collect();
    for (&index, force) in resting.iter().zip(constrain(graph, rates, &constraints).strengths) {
        watches[index] = force;
    }
    pinned(held).into_iter().for_each(|state| rates[state] = Id::ZERO);
}
