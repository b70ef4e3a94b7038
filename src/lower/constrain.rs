//! Equations of motion that keep some functions constant.
//!
//! Resting contact and sliding are the same problem. Each constraint may push the state along a direction of its own,
//! and the strengths of the pushes solve a linear system that makes every constraint's derivative zero. The system is
//! solved symbolically, so that the strengths are expressions with Taylor series like any other.

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::{Graph, Id, Operation};

/// A sum this small beside its terms is rounding error.
const CANCELLED: f64 = 32.0 * f64::EPSILON;

pub(super) struct Constraint {
    pub function: Id,
    /// What a push of unit strength adds to the rate of each state.
    pub direction: Vec<(usize, Id)>,
}

/// For each contact and slide so far, the states that it restricts, or none if it depends on time.
pub(super) type Held = Vec<Vec<usize>>;

pub(super) struct Solution {
    pub strengths: Vec<Id>,
    /// The pivots of the elimination. With one constraint, how fast a unit push changes its function.
    pub pivots: Vec<Id>,
}

/// The derivative in time of a function of the states and the time, whose input follows theirs.
pub(super) fn along_motion(graph: &mut Graph, function: Id, rates: &[Id]) -> Id {
    let rate = |input: usize| *rates.get(input).unwrap_or(if input == rates.len() { &Id::ONE } else { &Id::ZERO });
    graph.derivative(&[function], rate)[0]
}

/// Adds the pushes to the rates.
pub(super) fn constrain(graph: &mut Graph, rates: &mut [Id], constraints: &[Constraint]) -> Solution {
    let mut pushers: Vec<Vec<(usize, Id)>> = vec![Vec::new(); rates.len()];
    for (index, constraint) in constraints.iter().enumerate() {
        constraint.direction.iter().for_each(|&(state, amount)| pushers[state].push((index, amount)));
    }
    let mut equations = Vec::new();

    for constraint in constraints {
        let mut coefficients: BTreeMap<usize, Id> = BTreeMap::new();
        let is_pushed = |&input: &usize| pushers.get(input).is_some_and(|pushers| !pushers.is_empty());
        for state in Vec::from_iter(graph.inputs_of(constraint.function).filter(is_pushed)) {
            let slope = graph.partial(constraint.function, state);
            for &(pusher, amount) in &pushers[state] {
                let coefficient = coefficients.entry(pusher).or_insert(Id::ZERO);
                *coefficient = graph.add_product(*coefficient, slope, amount);
            }
        }

        let drift = along_motion(graph, constraint.function, rates);
        equations.push(Equation { coefficients, right_side: graph.neg(drift) });
    }
    let solution = eliminate(graph, equations);

    let moving_inputs: Vec<bool> =
        rates.iter().zip(&pushers).map(|(&r, p)| r != Id::ZERO || !p.is_empty()).chain([true]).collect();
    for (rate, pushers) in rates.iter_mut().zip(&pushers).filter(|(_, pushers)| !pushers.is_empty()) {
        let mut terms = vec![*rate];
        terms.extend(pushers.iter().map(|&(pusher, amount)| graph.mul(solution.strengths[pusher], amount)));
        *rate = terms.iter().fold(Id::ZERO, |sum, &term| graph.add(sum, term));
        if !graph.inputs_of(*rate).any(|input| moving_inputs.get(input) == Some(&true)) {
            *rate = flush_to_zero(graph, *rate, &terms);
        }
    }
    solution
}

/// The states that as many constraints hold exactly still. Their rates would otherwise be rounding error, which a
/// long step adds up.
pub(super) fn pinned(held: &Held) -> BTreeSet<usize> {
    let mut pinned: BTreeSet<usize> = BTreeSet::new();
    let mut left = held.clone();
    while let Some(place) = left.iter().position(|held| held.len() == 1) {
        let state = left.swap_remove(place)[0];
        pinned.insert(state);
        left.iter_mut().for_each(|held| held.retain(|&other| other != state));
    }
    while let Some(first) = left.pop() {
        let (mut states, mut count) = (BTreeSet::from_iter(first), 1);
        while let Some(place) = left.iter().position(|held| held.iter().any(|state| states.contains(state))) {
            states.extend(left.swap_remove(place));
            count += 1;
        }
        if states.len() == count {
            pinned.append(&mut states);
        }
    }
    pinned
}

/// Constant forces that balance to rounding must balance exactly, or one long step would add the error up.
fn flush_to_zero(graph: &mut Graph, sum: Id, terms: &[Id]) -> Id {
    let threshold = graph.number(CANCELLED);
    let rounding = terms.iter().fold(Id::ZERO, |total, &term| {
        let size = graph.apply(Operation::Abs, &[term]);
        graph.add_product(total, threshold, size)
    });
    let size = graph.apply(Operation::Abs, &[sum]);
    let is_rounding = graph.apply(Operation::AtMost, &[size, rounding]);
    graph.select(is_rounding, Id::ZERO, sum)
}

struct Equation {
    coefficients: BTreeMap<usize, Id>,
    right_side: Id,
}

/// Sparse Gaussian elimination. It needs no pivoting: a mode is only entered where no principal minor vanishes.
fn eliminate(graph: &mut Graph, mut equations: Vec<Equation>) -> Solution {
    let mut pivots = Vec::new();
    for index in 0..equations.len() {
        let (done, rest) = equations.split_at_mut(index + 1);
        let leader = &mut done[index];
        let pivot = leader.coefficients.remove(&index).unwrap_or(Id::ZERO);
        pivots.push(pivot);
        for equation in rest {
            let Some(coefficient) = equation.coefficients.remove(&index) else { continue };
            let ratio = graph.div(coefficient, pivot);
            let factor = graph.neg(ratio);
            for (&column, &entry) in &leader.coefficients {
                let target = equation.coefficients.entry(column).or_insert(Id::ZERO);
                *target = graph.add_product(*target, factor, entry);
            }
            equation.right_side = graph.add_product(equation.right_side, factor, leader.right_side);
        }
    }
    let mut strengths = vec![Id::ZERO; equations.len()];
    for (index, equation) in equations.iter().enumerate().rev() {
        let entries = equation.coefficients.iter();
        let known = entries.fold(Id::ZERO, |sum, (&column, &entry)| graph.add_product(sum, entry, strengths[column]));
        let remainder = graph.sub(equation.right_side, known);
        strengths[index] = graph.div(remainder, pivots[index]);
    }
    Solution { strengths, pivots }
}
