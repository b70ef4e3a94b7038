//! The derivative of a user's expression, as another expression. It is taken in a graph, which simplifies it.

use rustc_hash::FxHashMap;

use super::graph::{Graph, Id, Imported, Node};
use super::operation::Operation;
use super::tree::{Expr, Leaf, Tree};
use crate::error::{Error, Result};

impl Expr {
    /// The partial derivative by a state, a param or the [`time`](crate::math::time). Anything else is an error.
    ///
    /// A switching function or a table has the derivative of the branch that is taken, so a jump adds nothing.
    ///
    /// ```
    /// use carom::{Model, math::cos};
    ///
    /// let mut model = Model::new();
    /// let [angle, spin] = model.states([("angle", 1.0), ("spin", 0.0)]);
    /// let potential = 1.0 - cos(angle);
    /// model.rate(angle, spin);
    /// model.rate(spin, -potential.derivative(angle)?);
    /// model.output("energy", 0.5 * spin * spin + potential);
    ///
    /// let mut pendulum = model.compile()?;
    /// pendulum.run(10.0)?;
    /// assert!((pendulum.output("energy") - (1.0 - 1f64.cos())).abs() < 1e-14);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn derivative(&self, by: impl Into<Expr>) -> Result<Expr> {
        let &Tree::Leaf(by @ (Leaf::Var(_) | Leaf::Param(_) | Leaf::Time)) = by.into().tree() else {
            return Err(Error::invalid("a derivative is taken by a state, a param or the time, and by nothing else"));
        };
        let (mut graph, mut leaves, mut places) = (Graph::new(), Vec::new(), FxHashMap::default());
        let root = graph.import(self, &mut Imported::default(), |leaf| {
            let key = match leaf {
                Leaf::Var(var) => Some((var.stamp, var.index)),
                Leaf::Param(param) => Some((param.stamp, param.index)),
                Leaf::Time | Leaf::Number(_) => None,
                Leaf::Force(..) => return Err(Error::invalid("a contact force has no symbolic derivative")),
            };
            Ok(*places.entry(key).or_insert_with(|| {
                leaves.push(leaf);
                leaves.len() - 1
            }))
        })?;
        let slope = graph.derivative(&[root], |input| if leaves[input] == by { Id::ONE } else { Id::ZERO })[0];
        Ok(export(&graph, slope, &leaves))
    }
}

/// A node as a tree, with a leaf for each input.
fn export(graph: &Graph, root: Id, leaves: &[Leaf]) -> Expr {
    let mut trees: FxHashMap<Id, Expr> = FxHashMap::default();
    for id in graph.cone(&[root]) {
        let tree = match graph.node(id) {
            Node::Number(bits) => f64::from_bits(bits).into(),
            Node::Input(input) => Expr::leaf(leaves[input as usize]),
            node @ Node::Apply(operation, [first, ..]) => {
                let mut operands: Vec<Expr> = node.operands().iter().map(|operand| trees[operand].clone()).collect();
                if let Operation::Table(_) = operation {
                    operands[0] = Expr::table(graph.table(first).clone());
                }
                Expr::apply(operation, operands)
            }
        };
        trees.insert(id, tree);
    }
    trees[&root].clone()
}
