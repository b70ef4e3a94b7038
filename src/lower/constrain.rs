//! Equations of motion that keep some functions constant.
//!
//! Resting contact and sliding are the same problem. Each constraint may push the state along a direction of its own,
//! and the strengths of the pushes solve a linear system that makes every constraint's derivative zero. The system is
//! solved symbolically, so that the strengths are expressions with Taylor series like any other.

use std::collections::{BTreeMap, BTreeSet};

use crate::constraint::{ConstraintSet, Row, Solution};
use crate::expr::{Graph, Id, Operation};

/// A sum of forces is rounding error if it is this small beside its terms, each of which has come through a solve.
const CANCELLED: f64 = 32.0 * f64::EPSILON;

#[derive(Clone)]
pub(super) struct Constraint {
    /// The surface, if this is the row of its normal.
    pub surface: Option<usize>,
    pub function: Id,
    /// What a push of unit strength adds to the rate of each state.
    pub direction: Vec<(usize, Id)>,
}

/// For each contact and slide so far, the states that it restricts, or none if it depends on time.
type Held = Vec<Vec<usize>>;

/// The constraints of a mode so far.
#[derive(Default)]
pub(super) struct Constraints {
    pub held: Held,
    /// Those that were solved together: the contacts, and then the slides.
    pub groups: Vec<Vec<Constraint>>,
    /// Whether forces that balance are left as their sum, which has the right derivative, and not [flushed](flush_to_zero).
    pub keeps_sums: bool,
}

/// The derivative in time of a function of the states and the time, whose input follows theirs.
pub(super) fn along_motion(graph: &mut Graph, function: Id, rates: &[Id]) -> Id {
    let rate = |input: usize| *rates.get(input).unwrap_or(if input == rates.len() { &Id::ONE } else { &Id::ZERO });
    graph.derivative(&[function], rate)[0]
}

/// Adds the pushes to the rates, and the constraints to `all`.
pub(super) fn constrain(
    graph: &mut Graph,
    rates: &mut [Id],
    constraints: &[Constraint],
    all: &mut Constraints,
) -> Solution<Id> {
    let mut is_pushed = vec![false; rates.len()];
    constraints.iter().flat_map(|constraint| &constraint.direction).for_each(|&(state, _)| is_pushed[state] = true);
    let row = |&Constraint { function, ref direction, .. }: &Constraint| {
        let pushed = Vec::from_iter(graph.inputs_of(function).filter(|&input| is_pushed.get(input) == Some(&true)));
        let gradient = pushed.into_iter().map(|state| (state, graph.partial(function, state))).collect();
        Row { residual: along_motion(graph, function, rates), gradient, direction: direction.clone() }
    };
    let set = ConstraintSet { rows: constraints.iter().map(row).collect() };
    let (solution, pushes) = (set.solve(graph), set.pushes());

    let moving_inputs: Vec<bool> =
        rates.iter().zip(&is_pushed).map(|(&rate, &is_pushed)| rate != Id::ZERO || is_pushed).chain([true]).collect();
    for (state, rate) in rates.iter_mut().enumerate().filter(|&(state, _)| is_pushed[state]) {
        let mut terms = vec![*rate];
        terms.extend(pushes[&state].iter().map(|&(row, component)| graph.mul(solution.multipliers[row], component)));
        *rate = terms.iter().fold(Id::ZERO, |sum, &term| graph.add(sum, term));
        if !all.keeps_sums && !graph.inputs_of(*rate).any(|input| moving_inputs.get(input) == Some(&true)) {
            *rate = flush_to_zero(graph, *rate, &terms);
        }
    }
    pinned(&all.held).into_iter().for_each(|state| rates[state] = Id::ZERO);
    all.groups.push(constraints.to_vec());
    solution
}

/// The states that as many constraints hold exactly still. Their rates would otherwise be rounding error, which a
/// long step adds up.
///
/// Each constraint is matched with a state of its own. A state that is left over can move, and so can the state matched
/// with any constraint that it is in, and so on. The rest cannot (Dulmage and Mendelsohn, 1958).
pub(super) fn pinned(held: &Held) -> BTreeSet<usize> {
    let mut matched: BTreeMap<usize, usize> = BTreeMap::new();
    for constraint in 0..held.len() {
        find_state(held, constraint, &mut matched, &mut BTreeSet::new());
    }
    let mut pinned: BTreeSet<usize> = matched.keys().copied().collect();
    loop {
        let is_loose = |state: &usize| held[matched[state]].iter().any(|other| !pinned.contains(other));
        let Some(state) = pinned.iter().copied().find(is_loose) else { return pinned };
        pinned.remove(&state);
    }
}

/// Matches a constraint with a state, moving others on to make room if it must. Returns whether it could.
fn find_state(
    held: &Held,
    constraint: usize,
    matched: &mut BTreeMap<usize, usize>,
    tried: &mut BTreeSet<usize>,
) -> bool {
    let states = || held[constraint].iter().copied();
    let state = states().find(|state| !matched.contains_key(state));
    let state =
        state.or_else(|| states().find(|&it| tried.insert(it) && find_state(held, matched[&it], matched, tried)));
    matched.extend(state.map(|state| (state, constraint)));
    state.is_some()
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
