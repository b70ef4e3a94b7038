//! An event's `if` and `stop`, in which a function that is known to be on zero is exactly zero.
//!
//! At its own root, `y` is 1e-17 to one side or the other, and `y <= 0` would be a toss of a coin. So is a gap in
//! contact, and a switch's function during a slide.

use rustc_hash::{FxHashMap, FxHashSet};

use super::switches::{NormalForm, normal_form};
use crate::expr::{Graph, Id, Node, Operation, Program};

/// A product is not taken apart further than this, since one that shares its factors can have exponentially many.
const MOST_FACTORS: usize = 64;

/// A condition that is not always the same.
#[derive(Debug)]
pub(crate) struct Test {
    /// With the event's own function on zero.
    pub plain: Program,
    /// Also with whatever the mode holds on zero, if it reads any. It is for when nothing has been set since the last step.
    pub in_mode: Option<Program>,
}

/// Functions that are on zero, each for as long as a condition holds.
#[derive(Default)]
pub(super) struct OnZero {
    functions: FxHashMap<NormalForm, Id>,
    /// For a `floor` or a table whose argument is then on the edge of a stair: the condition, and the stair's number.
    pub stairs: FxHashMap<Id, [Id; 2]>,
}

impl OnZero {
    /// `is_fixed` says which inputs keep their values. A factor that is made of those does not move the zero.
    pub fn add(&mut self, graph: &mut Graph, mut function: Id, when: Id, is_fixed: impl Fn(usize) -> bool) {
        loop {
            let either = self.functions.entry(normal_form(graph, function).0).or_insert(Id::ZERO);
            *either = graph.select(when, Id::ONE, *either);
            let is_constant = |id: Id| graph.inputs_of(id).all(&is_fixed);
            function = match graph.node(function) {
                Node::Apply(Operation::Mul, [a, b, _]) if is_constant(a) => b,
                Node::Apply(Operation::Mul | Operation::Div, [a, b, _]) if is_constant(b) => a,
                _ => return,
            };
        }
    }

    /// The expression with every multiple of those functions replaced by zero, and so every comparison of two sides
    /// that differ by one.
    pub fn rewrite(&self, graph: &mut Graph, root: Id) -> Id {
        use Operation::*;
        // Nodes are matched as they were written, since their operands may have been replaced already.
        let mut written = graph.cone(&[root]).into_iter();
        graph.rewrite(&[root], |graph, node| {
            let original = written.next()?;
            if let (Some(&[when, stair]), Node::Apply(operation, operands)) = (self.stairs.get(&original), node) {
                let otherwise = graph.apply(operation, &operands);
                return Some(graph.select(when, stair, otherwise));
            }
            let (function, on_zero) = match graph.node(original) {
                Node::Number(_) => return None,
                Node::Apply(operation @ (Less | AtMost | Equal), [a, b, _]) => {
                    (graph.sub(a, b), graph.apply(operation, &[Id::ZERO; 2]))
                }
                _ => (original, Id::ZERO),
            };
            let when = *self.functions.get(&normal_form(graph, function).0)?;
            let otherwise =
                if let Node::Apply(operation, operands) = node { graph.apply(operation, &operands) } else { original };
            Some(graph.select(when, on_zero, otherwise))
        })[0]
    }
}

/// A test for when a `becomes` condition has just turned true, in which each part of that conjunction is true too.
pub(super) fn given(graph: &mut Graph, test: Id, condition: Id) -> Id {
    let (mut known, mut to_visit) = (FxHashSet::default(), vec![condition]);
    while let Some(part) = to_visit.pop() {
        if let (true, Node::Apply(Operation::Select, [a, b, Id::ZERO])) = (known.insert(part), graph.node(part)) {
            to_visit.extend([a, b]);
        }
    }
    let mut written = graph.cone(&[test]).into_iter();
    graph.rewrite(&[test], |graph, _| {
        written.next().filter(|id| known.contains(id) && graph.value(*id).is_none()).map(|_| Id::ONE)
    })[0]
}

/// A surface's condition for a body that rests on it, whose gap has this `rate`.
///
/// Such a body would sink at once if it were let go. So the condition holds if it does at a rate of zero, or at one just
/// below, as `v < 0` does on a one-way platform. That decides every comparison of a factor of the rate with zero.
pub(super) fn at_rest(graph: &mut Graph, condition: Id, rate: Id, velocities: &[usize]) -> Id {
    use Operation::*;
    let factors = factors(graph, rate, velocities);
    let [still, sinking] = [0.0, -1.0].map(|rate: f64| {
        graph.rewrite(&[condition], |graph, node| {
            let Node::Apply(operation @ (Less | AtMost | Equal), [a, b, _]) = node else { return None };
            let difference = graph.sub(a, b);
            let (form, leading) = normal_form(graph, difference);
            let factor = factors.iter().find(|factor| factor.form == form)?;
            // Only its sign matters, so the difference is multiplied by the cofactor, and not divided.
            let share = graph.number(rate * leading / factor.leading);
            let difference = graph.mul(share, factor.cofactor);
            Some(graph.apply(operation, &[difference, Id::ZERO]))
        })[0]
    });
    if still == sinking { still } else { graph.select(still, Id::ONE, sinking) }
}

/// A factor of a product: a number times a normal form.
struct Factor {
    form: NormalForm,
    leading: f64,
    /// What it is multiplied by to give the product, or something of the same sign.
    cofactor: Id,
}

/// The rate of a gap itself, and then its factors.
fn factors(graph: &mut Graph, rate: Id, velocities: &[usize]) -> Vec<Factor> {
    let (mut parts, mut factors) = (vec![(rate, Id::ONE)], Vec::new());
    // The rate is linear in each velocity. So one without which it vanishes is a factor, however it is written.
    for &velocity in velocities {
        if graph.substitute(&[rate], |input| (input == velocity).then_some(Id::ZERO))[0] == Id::ZERO {
            parts.push((graph.input(velocity), graph.partial(rate, velocity)));
        }
    }
    while let Some(&(part, cofactor)) = parts.get(factors.len()).filter(|_| factors.len() < MOST_FACTORS) {
        let (form, leading) = normal_form(graph, part);
        factors.push(Factor { form, leading, cofactor });
        match graph.node(part) {
            Node::Apply(Operation::Mul, [a, b, _]) => {
                parts.extend([(a, graph.mul(cofactor, b)), (b, graph.mul(cofactor, a))]);
            }
            Node::Apply(Operation::Div, [a, b, _]) => parts.push((a, graph.mul(cofactor, b))),
            Node::Apply(Operation::Neg, [a, ..]) => parts.push((a, graph.neg(cofactor))),
            _ => {}
        }
    }
    factors
}

impl Test {
    /// None if the condition is the constant `usual`.
    pub(super) fn new(graph: &mut Graph, condition: Id, usual: Id, held: &OnZero) -> Option<Box<Self>> {
        (condition != usual).then(|| {
            let in_mode = Some(held.rewrite(graph, condition)).filter(|&in_mode| in_mode != condition);
            Box::new(Self {
                plain: Program::new(graph, &[condition]),
                in_mode: in_mode.map(|id| Program::new(graph, &[id])),
            })
        })
    }
}
