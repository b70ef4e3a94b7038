//! The equations of motion along switches, and the checks that they have one solution.

use rustc_hash::FxHashMap;

use super::constrain::{Constraint, Constraints, constrain};
use super::equations::Equations;
use super::mode_key::{ModeKey, Tie};
use super::switches::Switch;
use crate::expr::{Graph, Id, Lookup, Node, Operation, Program};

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

/// A slide takes the branches on both its sides.
pub(super) fn on_either_side(equations: &Equations, graph: &mut Graph, condition: Id, key: &ModeKey) -> Id {
    let sliding = &key.sliding[..];
    if sliding.is_empty() || condition == Id::ONE {
        return condition;
    }
    let settled = with_equalities_on_zero(equations, graph, &[condition], key)[0];
    let conditions = with_ties(equations, graph, &[condition, settled], key);
    let sides = sliding.chunks(1).chain([&[], sliding]);
    let cases: Vec<Id> =
        sides.flat_map(|positive| on_sides(equations, graph, &conditions, sliding, positive)).collect();
    cases.into_iter().fold(Id::ZERO, |either, holds| graph.select(holds, Id::ONE, either))
}

/// The switches that slide, and those that are tied to them.
fn on_slides<'a>(equations: &'a Equations, key: &'a ModeKey) -> impl Iterator<Item = &'a Switch> {
    key.sliding.iter().chain(key.ties.iter().map(|tie| &tie.switch)).map(|&index| &equations.switches[index])
}

/// The roots with each `==` seeing a function that slides as exactly zero, and not as either side.
fn with_equalities_on_zero(equations: &Equations, graph: &mut Graph, roots: &[Id], key: &ModeKey) -> Vec<Id> {
    let is_latch = |input: usize| on_slides(equations, key).any(|switch| switch.latch.0 == input);
    graph.rewrite(roots, |graph, node| {
        let Node::Apply(Operation::Equal, [a, b, _]) = node else { return None };
        let sides = graph.substitute(&[a, b], |input| is_latch(input).then_some(Id::ZERO));
        Some(graph.apply(Operation::Equal, &sides))
    })
}

/// Does that to the equations of a mode. The exception is a rate that keeps the motion on the slide and would lose its
/// jump, as `if(v == 0, 0, sign(v))` would.
pub(super) fn settle_equalities(
    equations: &Equations,
    graph: &mut Graph,
    key: &ModeKey,
    rates: &mut [Id],
    watches: &mut [Id],
) {
    let settled = with_equalities_on_zero(equations, graph, &[&*rates, &*watches].concat(), key);
    let read: Vec<usize> = on_slides(equations, key).flat_map(|switch| graph.inputs_of(switch.function)).collect();
    let is_latch = |input: usize| on_slides(equations, key).any(|switch| switch.latch.0 == input);
    for (state, (rate, &new)) in rates.iter_mut().zip(&settled).enumerate() {
        if new != *rate && (!read.contains(&state) || graph.inputs_of(new).any(is_latch)) {
            *rate = new;
        }
    }
    watches.copy_from_slice(&settled[rates.len()..]);
}

/// The roots with the latch of each tied switch replaced by that of its leader.
pub(super) fn with_ties(equations: &Equations, graph: &mut Graph, roots: &[Id], key: &ModeKey) -> Vec<Id> {
    let replacement = |tie: &Tie| {
        let side = graph.input(equations.switches[tie.leader].latch.0);
        (equations.switches[tie.switch].latch.0, if tie.is_opposite { graph.neg(side) } else { side })
    };
    let sides: FxHashMap<usize, Id> = key.ties.iter().map(replacement).collect();
    graph.substitute(roots, |input| sides.get(&input).copied())
}

/// The roots with the `positive` ones among the sliding switches on that side, and the rest on the other.
fn on_sides(equations: &Equations, graph: &mut Graph, roots: &[Id], sliding: &[usize], positive: &[usize]) -> Vec<Id> {
    let minus_one = graph.number(-1.0);
    let side = |index: &usize| {
        (equations.switches[*index].latch.0, if positive.contains(index) { Id::ONE } else { minus_one })
    };
    let sides: FxHashMap<usize, Id> = sliding.iter().map(side).collect();
    graph.substitute(roots, |input| sides.get(&input).copied())
}

/// Filippov's motion: everything is a mixture of its values on the two sides, with one weight for each switch.
pub(super) fn slide(
    equations: &Equations,
    graph: &mut Graph,
    sliding: &[usize],
    rates: &mut [Id],
    watches: &mut [Id],
    all: &mut Constraints,
) -> Vec<Slide> {
    let roots = [&*rates, &*watches].concat();
    let base = on_sides(equations, graph, &roots, sliding, &[]);
    let mut constraints = Vec::new();
    let mut watch_jumps: Vec<Vec<(usize, Id)>> = Vec::new();
    for &index in sliding {
        let other = on_sides(equations, graph, &roots, sliding, &[index]);
        let changed = (0..roots.len()).filter(|&root| other[root] != base[root]);
        let (direction, jumps) =
            changed.map(|root| (root, graph.sub(other[root], base[root]))).partition(|jump| jump.0 < rates.len());
        let function = on_sides(equations, graph, &[equations.switches[index].function], sliding, &[])[0];
        let moving = graph
            .inputs_of(function)
            .filter(|&input| input == equations.slots.time() || rates.get(input).is_some_and(|&rate| rate != Id::ZERO));
        all.held.push(
            Some(Vec::from_iter(moving)).filter(|held| !held.contains(&equations.slots.time())).unwrap_or_default(),
        );
        constraints.push(Constraint { surface: None, function, direction });
        watch_jumps.push(jumps);
    }
    let (base_rates, base_watches) = base.split_at(rates.len());
    rates.copy_from_slice(base_rates);
    watches.copy_from_slice(base_watches);
    let solution = constrain(graph, rates, &constraints, all);
    for (jumps, &weight) in watch_jumps.into_iter().zip(&solution.multipliers) {
        for (root, jump) in jumps {
            watches[root - rates.len()] = graph.add_product(watches[root - rates.len()], weight, jump);
        }
    }
    let describe = |(place, constraint): (usize, Constraint)| {
        let weight = solution.multipliers[place];
        let complement = graph.sub(Id::ONE, weight);
        watches[equations.switch_watch(sliding[place])] = graph.mul(weight, complement);
        let (pushed, push): (Vec<usize>, Vec<Id>) = constraint.direction.into_iter().unzip();
        Slide {
            balance: Program::differentiable(graph, &[weight, solution.pivots[place]]),
            pushed,
            push: Program::new(graph, &push),
        }
    };
    constraints.into_iter().enumerate().map(describe).collect()
}

pub(super) fn jumping_switches(equations: &Equations, graph: &mut Graph, key: &ModeKey) -> Vec<(usize, Program)> {
    let jumping = equations.switches.iter().enumerate().filter(|(_, switch)| switch.jumps && !key.sliding.is_empty());
    let sides = |(index, switch): (usize, &Switch)| {
        let mut side = match &switch.knots {
            Some(knots) => {
                let table = graph.add_table(&knots.table);
                graph.apply(Operation::Table(Lookup::Piece), &[table, knots.argument])
            }
            None if switch.centre.is_some() => graph.apply(Operation::Floor, &[switch.function]),
            None => graph.apply(Operation::Sign, &[switch.function]),
        };
        let active = on_either_side(equations, graph, switch.active, key);
        side = graph.select(active, side, Id::ZERO);
        let side = with_ties(equations, graph, &[side], key);
        let positives = key.sliding.chunks(1).chain([&[][..]]);
        let sides: Vec<Id> =
            positives.map(|positive| on_sides(equations, graph, &side, &key.sliding, positive)[0]).collect();
        (index, Program::new(graph, &sides))
    };
    jumping.map(sides).collect()
}

pub(super) fn interactions(
    equations: &Equations,
    graph: &mut Graph,
    sliding: &[usize],
    rates: &[Id],
) -> Vec<Interaction> {
    let mut interactions = Vec::new();
    for &rate in rates.iter().filter(|_| sliding.len() > 1) {
        let inputs: Vec<usize> = graph.inputs_of(rate).collect();
        let used: Vec<usize> =
            sliding.iter().copied().filter(|&index| inputs.contains(&equations.switches[index].latch.0)).collect();
        for (place, &a) in used.iter().enumerate() {
            for &b in &used[place + 1..] {
                let [both, first, second, neither] = [&[a, b][..], &[a], &[b], &[]]
                    .map(|positive| on_sides(equations, graph, &[rate], &used, positive)[0]);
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
