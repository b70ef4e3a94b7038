//! Which parts of an expression are in use, given the branches taken.

use rustc_hash::FxHashMap;

use crate::expr::{Graph, Id, Node, Operation};

/// For each node that the roots use, the condition under which they do. `functions` links a latch to its function.
pub(in crate::lower) fn activities(
    graph: &mut Graph,
    roots: &[(Id, Id)],
    functions: &FxHashMap<Id, Id>,
) -> FxHashMap<Id, Id> {
    let all: Vec<Id> = roots.iter().map(|root| root.0).chain(functions.values().copied()).collect();
    let mut active: FxHashMap<Id, Id> = FxHashMap::default();
    fn add_use(graph: &mut Graph, active: &mut FxHashMap<Id, Id>, id: Id, condition: Id) {
        let either = active.entry(id).or_insert(condition);
        if *either != condition {
            *either = graph.select(condition, Id::ONE, *either);
        }
    }
    for &(root, condition) in roots {
        add_use(graph, &mut active, root, condition);
    }
    for id in graph.cone(&all).into_iter().rev() {
        let Some(&condition) = active.get(&id) else { continue };
        let node = graph.node(id);
        if let Node::Apply(Operation::Select, [test, then, otherwise]) = node {
            let fails = graph.select(test, Id::ZERO, Id::ONE);
            for (operand, taken) in [(test, Id::ONE), (then, test), (otherwise, fails)] {
                let both = if taken == Id::ONE { condition } else { graph.select(condition, taken, Id::ZERO) };
                add_use(graph, &mut active, operand, both);
            }
        } else {
            for &operand in node.operands().iter().chain(functions.get(&id)) {
                add_use(graph, &mut active, operand, condition);
            }
        }
    }
    active
}
