//! Expressions of params whose values the file itself needs, such as the end time.

use crate::error::Result;
use crate::expr::{Expr, Graph, Id, Imported, Leaf, Program, Registers};

/// Ready to be evaluated again whenever a param changes.
#[derive(Clone, Debug)]
pub(super) struct Constants(Program);

impl Constants {
    /// The expressions hold no state and no time.
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Self {
        let input = |leaf: Leaf| -> Result<usize> {
            match leaf {
                Leaf::Param(param) => Ok(param.index),
                _ => unreachable!("the scope admits only params to a constant"),
            }
        };
        let (mut graph, mut seen) = (Graph::new(), Imported::default());
        let roots: Vec<Id> = exprs.into_iter().flat_map(|expr| graph.import(expr, &mut seen, input)).collect();
        Self(Program::new(&graph, &roots))
    }

    pub fn values(&self, params: &[f64]) -> Vec<f64> {
        self.0.run(params, &mut Registers::default()).outputs().collect()
    }

    pub fn reads(&self, param: usize) -> bool {
        self.0.inputs().any(|input| input == param)
    }

    pub fn evaluate(expr: &Expr, params: &[f64]) -> f64 {
        Self::new([expr]).values(params)[0]
    }
}
