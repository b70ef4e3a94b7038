//! Expressions as the compiler sees them: one graph in which equal subexpressions are one node.
//!
//! A node's operands always precede it, so a loop over ids replaces recursion, however deep the expression.
//! Simplification never reorders a sum or a product: the rounding that the user wrote is the rounding that runs.
//!
//! Equal nodes are found by hashing them as they are made, which compilers call value numbering or hash consing.

use std::collections::BinaryHeap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::operation::Operation;
use super::piecewise::Piecewise;
use super::tree::{Expr, Leaf, Tree};
use crate::error::Result;
use crate::numeric::Function;

/// Whole powers up to this are multiplied out, because the series of a product is still right where the base is zero,
/// and the recurrence of a general power divides by the base. By repeated squaring they take at most 18 products. A
/// higher power of any base beyond 2 overflows.
const LARGEST_EXPANDED_POWER: f64 = 1024.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(u32);

impl Id {
    pub const ZERO: Self = Self(0);
    pub const ONE: Self = Self(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// The bits of an `f64`.
    Number(u64),
    /// An entry of the slice of inputs.
    Input(u32),
    /// Operands past the operation's arity are [`Id::ZERO`].
    Apply(Operation, [Id; 3]),
}

impl Node {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Apply(operation, operands) => &operands[..operation.arity()],
            _ => &[],
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Graph {
    nodes: Vec<Node>,
    ids: FxHashMap<Node, Id>,
    tables: Vec<Arc<Piecewise>>,
}

/// The trees that [`Graph::import`] has met. Holding them keeps their addresses from being reused.
#[derive(Default)]
pub(crate) struct Imported(FxHashMap<*const Tree, (Id, Expr)>);

impl Graph {
    pub fn new() -> Self {
        let mut graph = Self { nodes: Vec::new(), ids: FxHashMap::default(), tables: Vec::new() };
        graph.number(0.0);
        graph.number(1.0);
        graph
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The nodes made since there were `count`.
    pub fn nodes_from(&self, count: usize) -> impl Iterator<Item = (Id, Node)> {
        (count as u32..).map(Id).zip(self.nodes[count..].iter().copied())
    }

    pub fn node(&self, id: Id) -> Node {
        self.nodes[id.index()]
    }

    fn intern(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Id(self.nodes.len() as u32 - 1)
        })
    }

    pub fn number(&mut self, value: f64) -> Id {
        // Adding zero turns -0 into 0, so that there is one zero to compare with.
        self.intern(Node::Number((value + 0.0).to_bits()))
    }

    pub fn input(&mut self, index: usize) -> Id {
        self.intern(Node::Input(index as u32))
    }

    /// The number by which look-ups know a table.
    pub fn add_table(&mut self, table: &Arc<Piecewise>) -> Id {
        let place = self.tables.iter().position(|known| Arc::ptr_eq(known, table)).unwrap_or_else(|| {
            self.tables.push(Arc::clone(table));
            self.tables.len() - 1
        });
        self.number(place as f64)
    }

    /// The table that the first operand of a look-up stands for.
    pub fn table(&self, id: Id) -> &Arc<Piecewise> {
        &self.tables[self.value(id).unwrap_or_default() as usize]
    }

    pub fn tables(&self) -> &[Arc<Piecewise>] {
        &self.tables
    }

    pub fn value(&self, id: Id) -> Option<f64> {
        match self.node(id) {
            Node::Number(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn apply(&mut self, operation: Operation, arguments: &[Id]) -> Id {
        let mut operands = [Id::ZERO; 3];
        operands[..arguments.len()].copy_from_slice(arguments);
        if let [Some(a), Some(b), Some(c)] = operands.map(|id| self.value(id)) {
            // A look-up outside its table stays, so that an error can name it.
            match operation.apply([a, b, c], &self.tables) {
                value if value.is_nan() && matches!(operation, Operation::Table(_)) => {}
                value => return self.number(value),
            }
        }
        // A number goes first, and `b + a` reuses an existing `a + b`. Otherwise the operands keep the order in which
        // they were written. Sorting them by id could make two copies of one system round differently.
        if matches!(operation, Operation::Add | Operation::Mul) {
            let [a, b, _] = operands;
            let has_twin = || self.ids.contains_key(&Node::Apply(operation, [b, a, Id::ZERO]));
            if self.value(b).is_some() || self.value(a).is_none() && has_twin() {
                operands.swap(0, 1);
            }
        }
        self.simplify(operation, operands).unwrap_or_else(|| self.intern(Node::Apply(operation, operands)))
    }

    fn simplify(&mut self, operation: Operation, operands: [Id; 3]) -> Option<Id> {
        use Operation::*;
        Some(match (operation, operands) {
            (Add, [Id::ZERO, a, _]) | (Sub, [a, Id::ZERO, _]) | (Mul, [Id::ONE, a, _]) | (Div, [a, Id::ONE, _]) => a,
            (Mul | Div, [Id::ZERO, ..]) => Id::ZERO,
            (Sub, [a, b, _]) if a == b => Id::ZERO,
            (Sub, [Id::ZERO, a, _]) => self.neg(a),
            (Neg, [a, ..]) => match self.node(a) {
                Node::Apply(Neg, [inner, ..]) => inner,
                _ => return None,
            },
            (Pow, [base, exponent, _]) => match self.value(exponent)? {
                0.5 => self.call(Function::Sqrt, base),
                n if n.fract() == 0.0 && n.abs() <= LARGEST_EXPANDED_POWER => self.whole_power(base, n as i32),
                _ => return None,
            },
            (Select, [Id::ONE, a, _] | [Id::ZERO, _, a]) => a,
            (Select, [_, a, b]) if a == b => a,
            _ => return None,
        })
    }

    fn whole_power(&mut self, base: Id, exponent: i32) -> Id {
        if exponent == 0 {
            return Id::ONE;
        }
        if exponent < 0 {
            let reciprocal = self.whole_power(base, -exponent);
            return self.div(Id::ONE, reciprocal);
        }
        let root = self.whole_power(base, exponent / 2);
        let even = self.mul(root, root);
        if exponent % 2 == 1 { self.mul(even, base) } else { even }
    }

    pub fn add(&mut self, a: Id, b: Id) -> Id {
        self.apply(Operation::Add, &[a, b])
    }

    pub fn sub(&mut self, a: Id, b: Id) -> Id {
        self.apply(Operation::Sub, &[a, b])
    }

    pub fn mul(&mut self, a: Id, b: Id) -> Id {
        self.apply(Operation::Mul, &[a, b])
    }

    pub fn div(&mut self, a: Id, b: Id) -> Id {
        self.apply(Operation::Div, &[a, b])
    }

    pub fn neg(&mut self, a: Id) -> Id {
        self.apply(Operation::Neg, &[a])
    }

    pub fn call(&mut self, function: Function, a: Id) -> Id {
        self.apply(Operation::Call(function), &[a])
    }

    pub fn select(&mut self, condition: Id, then: Id, otherwise: Id) -> Id {
        self.apply(Operation::Select, &[condition, then, otherwise])
    }

    /// `sum + a * b`.
    pub fn add_product(&mut self, sum: Id, a: Id, b: Id) -> Id {
        let product = self.mul(a, b);
        self.add(sum, product)
    }

    /// Adds a user's expression. `input` gives the input that stands for each leaf other than a number.
    pub fn import(
        &mut self,
        expr: &Expr,
        seen: &mut Imported,
        mut input: impl FnMut(Leaf) -> Result<usize>,
    ) -> Result<Id> {
        if let Tree::Leaf(Leaf::Number(value)) = expr.tree() {
            return Ok(self.number(*value));
        }
        let (mut results, mut to_visit) = (Vec::<Id>::with_capacity(16), Vec::with_capacity(16));
        to_visit.push((expr, false));
        while let Some((expr, operands_done)) = to_visit.pop() {
            let address: *const Tree = expr.tree();
            let id = match expr.tree() {
                Tree::Leaf(Leaf::Number(value)) => self.number(*value),
                Tree::Leaf(leaf) => self.input(input(*leaf)?),
                Tree::Table(table) => self.add_table(table),
                Tree::Branch(operation, operands) if operands_done => {
                    let first = results.len() - operands.len();
                    let id = self.apply(*operation, &results[first..]);
                    results.truncate(first);
                    if expr.is_shared() {
                        seen.0.insert(address, (id, expr.clone()));
                    }
                    id
                }
                Tree::Branch(_, operands) => match seen.0.get(&address) {
                    Some(&(id, _)) => id,
                    None => {
                        to_visit.push((expr, true));
                        to_visit.extend(operands.iter().rev().map(|operand| (operand, false)));
                        continue;
                    }
                },
            };
            results.push(id);
        }
        Ok(results[0])
    }

    /// The *cone* of some roots: every node that they depend on, themselves included, with operands before their users.
    pub fn cone(&self, roots: &[Id]) -> Vec<Id> {
        /// With this many roots for each thousand nodes, one pass over the whole graph is quicker than a search with a
        /// heap. Both give the same result.
        const MANY: usize = 10;
        let mut cone: Vec<Id> = Vec::with_capacity(16);
        if 1000 * roots.len() >= MANY * self.nodes.len() {
            let mut is_needed = vec![false; self.nodes.len()];
            roots.iter().for_each(|root| is_needed[root.index()] = true);
            for (index, node) in self.nodes.iter().enumerate().rev() {
                if is_needed[index] {
                    node.operands().iter().for_each(|operand| is_needed[operand.index()] = true);
                    cone.push(Id(index as u32));
                }
            }
        } else {
            // The heap gives the highest id first, so a node that was pushed several times comes out in one run.
            let mut frontier = BinaryHeap::with_capacity(16);
            frontier.extend(roots);
            while let Some(id) = frontier.pop() {
                if cone.last() != Some(&id) {
                    self.node(id).operands().iter().for_each(|&operand| frontier.push(operand));
                    cone.push(id);
                }
            }
        }
        cone.reverse();
        cone
    }

    /// The inputs that an expression depends on.
    pub fn inputs_of(&self, root: Id) -> impl Iterator<Item = usize> {
        self.cone(&[root]).into_iter().filter_map(|id| match self.node(id) {
            Node::Input(index) => Some(index as usize),
            _ => None,
        })
    }

    /// Builds the roots again, operands first. `replace` sees each node with its new operands, and may give a
    /// node to stand for it.
    pub fn rewrite(&mut self, roots: &[Id], mut replace: impl FnMut(&mut Self, Node) -> Option<Id>) -> Vec<Id> {
        let mut changed: FxHashMap<Id, Id> = FxHashMap::default();
        for id in self.cone(roots) {
            let original = self.node(id);
            let node = match original {
                Node::Apply(operation, operands) => {
                    Node::Apply(operation, operands.map(|operand| *changed.get(&operand).unwrap_or(&operand)))
                }
                leaf => leaf,
            };
            match (replace(self, node), node) {
                (Some(new), _) => changed.insert(id, new),
                (None, Node::Apply(operation, operands)) if node != original => {
                    changed.insert(id, self.apply(operation, &operands))
                }
                (None, _) => None,
            };
        }
        roots.iter().map(|root| *changed.get(root).unwrap_or(root)).collect()
    }

    /// The roots with some inputs replaced.
    pub fn substitute(&mut self, roots: &[Id], replacement: impl Fn(usize) -> Option<Id>) -> Vec<Id> {
        self.rewrite(roots, |_, node| match node {
            Node::Input(index) => replacement(index as usize),
            _ => None,
        })
    }
}
