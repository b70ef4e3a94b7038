//! The equations of motion for one set of resting contacts and sliding switches.
//!
//! The watches keep their places from mode to mode: surfaces, event functions, switches, and last the range of each
//! `floor`. A resting surface's place holds its contact force, and a sliding switch's the range of its weight.

use rustc_hash::FxHashMap;

use super::constrain::{Constraint, along_motion, constrain, pinned};
use super::emit::{self, Target};
use super::switches::{Switch, on_zero_of, zero_multiples};
use super::system::System;
use crate::expr::{Graph, Id, Operation, Program};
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

#[derive(Debug)]
pub(crate) struct Slide {
    /// The weight of the positive side, then the switch's pivot: negative where both sides push toward it.
    pub balance: Program,
    /// The states whose rates the switch changes, and by how much.
    pub pushed: Vec<usize>,
    pub push: Program,
}

/// Two sliding switches that a rate depends on. The motion is unique only while their effects on it add up.
#[derive(Debug)]
pub(crate) struct Interaction {
    pub switches: [usize; 2],
    /// How far they are from adding up.
    pub excess: Program,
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

/// A slide takes the branches on both its sides.
fn on_either_side(system: &System, graph: &mut Graph, condition: Id, key: &ModeKey) -> Id {
    let sliding = &key.sliding[..];
    if sliding.is_empty() || condition == Id::ONE {
        return condition;
    }
    let condition = with_ties(system, graph, &[condition], key);
    sliding.chunks(1).chain([&[], sliding]).fold(Id::ZERO, |either, positive| {
        let holds = on_sides(system, graph, &condition, sliding, positive)[0];
        graph.select(holds, Id::ONE, either)
    })
}

/// For each contact and slide so far, the states that it restricts.
type Held = Vec<Vec<usize>>;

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

/// The roots with the latch of each tied switch replaced by that of its leader.
fn with_ties(system: &System, graph: &mut Graph, roots: &[Id], key: &ModeKey) -> Vec<Id> {
    let replacement = |tie: &Tie| {
        let side = graph.input(system.switches[tie.leader].latch);
        (system.switches[tie.switch].latch, if tie.is_opposite { graph.neg(side) } else { side })
    };
    let sides: FxHashMap<usize, Id> = key.ties.iter().map(replacement).collect();
    graph.substitute(roots, |input| sides.get(&input).copied())
}

/// The roots with the `positive` ones among the sliding switches on that side, and the rest on the other.
fn on_sides(system: &System, graph: &mut Graph, roots: &[Id], sliding: &[usize], positive: &[usize]) -> Vec<Id> {
    let minus_one = graph.number(-1.0);
    let side =
        |index: &usize| (system.switches[*index].latch, if positive.contains(index) { Id::ONE } else { minus_one });
    let sides: FxHashMap<usize, Id> = sliding.iter().map(side).collect();
    graph.substitute(roots, |input| sides.get(&input).copied())
}

/// Filippov's motion: everything is a mixture of its values on the two sides, with one weight for each switch.
fn slide(
    system: &System,
    graph: &mut Graph,
    sliding: &[usize],
    rates: &mut [Id],
    watches: &mut [Id],
    held: &mut Held,
) -> Vec<Slide> {
    let roots = [&*rates, &*watches].concat();
    let base = on_sides(system, graph, &roots, sliding, &[]);
    let mut constraints = Vec::new();
    let mut watch_jumps: Vec<Vec<(usize, Id)>> = Vec::new();
    for &index in sliding {
        let other = on_sides(system, graph, &roots, sliding, &[index]);
        let changed = (0..roots.len()).filter(|&root| other[root] != base[root]);
        let (direction, jumps) =
            changed.map(|root| (root, graph.sub(other[root], base[root]))).partition(|jump| jump.0 < rates.len());
        let function = on_sides(system, graph, &[system.switches[index].function], sliding, &[])[0];
        let moving = graph
            .inputs_of(function)
            .filter(|&input| input == system.time_index() || rates.get(input).is_some_and(|&rate| rate != Id::ZERO));
        held.push(Some(Vec::from_iter(moving)).filter(|held| !held.contains(&system.time_index())).unwrap_or_default());
        constraints.push(Constraint { function, direction });
        watch_jumps.push(jumps);
    }
    let (base_rates, base_watches) = base.split_at(rates.len());
    rates.copy_from_slice(base_rates);
    watches.copy_from_slice(base_watches);
    let solution = constrain(graph, rates, &constraints);
    pinned(held).into_iter().for_each(|state| rates[state] = Id::ZERO);
    for (jumps, &weight) in watch_jumps.into_iter().zip(&solution.strengths) {
        for (root, jump) in jumps {
            watches[root - rates.len()] = graph.add_product(watches[root - rates.len()], weight, jump);
        }
    }
    let describe = |(place, constraint): (usize, Constraint)| {
        let weight = solution.strengths[place];
        let complement = graph.sub(Id::ONE, weight);
        watches[system.switch_watch(sliding[place])] = graph.mul(weight, complement);
        let (pushed, push): (Vec<usize>, Vec<Id>) = constraint.direction.into_iter().unzip();
        Slide {
            balance: Program::differentiable(graph, &[weight, solution.pivots[place]]),
            pushed,
            push: Program::new(graph, &push),
        }
    };
    constraints.into_iter().enumerate().map(describe).collect()
}

fn straddlers(system: &System, graph: &mut Graph, key: &ModeKey) -> Vec<(usize, Program)> {
    let jumping = system.switches.iter().enumerate().filter(|(_, switch)| switch.jumps && !key.sliding.is_empty());
    let sides = |(index, switch): (usize, &Switch)| {
        let mut side =
            graph.apply(if switch.centre.is_some() { Operation::Floor } else { Operation::Sign }, &[switch.function]);
        let active = on_either_side(system, graph, switch.active, key);
        side = graph.select(active, side, Id::ZERO);
        let side = with_ties(system, graph, &[side], key);
        let positives = key.sliding.chunks(1).chain([&[][..]]);
        let sides: Vec<Id> =
            positives.map(|positive| on_sides(system, graph, &side, &key.sliding, positive)[0]).collect();
        (index, Program::new(graph, &sides))
    };
    jumping.map(sides).collect()
}

fn interactions(system: &System, graph: &mut Graph, sliding: &[usize], rates: &[Id]) -> Vec<Interaction> {
    let mut interactions = Vec::new();
    for &rate in rates.iter().filter(|_| sliding.len() > 1) {
        let inputs: Vec<usize> = graph.inputs_of(rate).collect();
        let used: Vec<usize> =
            sliding.iter().copied().filter(|&index| inputs.contains(&system.switches[index].latch)).collect();
        for (place, &a) in used.iter().enumerate() {
            for &b in &used[place + 1..] {
                let [both, first, second, neither] =
                    [&[a, b][..], &[a], &[b], &[]].map(|positive| on_sides(system, graph, &[rate], &used, positive)[0]);
                let (with_b, without_b) = (graph.sub(both, second), graph.sub(first, neither));
                let excess = graph.sub(with_b, without_b);
                // The four values are outputs too, to scale the rounding error of constants that were folded.
                let excess = Program::differentiable(graph, &[excess, both, first, second, neither]);
                interactions.push(Interaction { switches: [a, b], excess });
            }
        }
    }
    interactions
}
