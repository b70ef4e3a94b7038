//! Expressions, in three stages: the tree that users build, the graph that the compiler works on, and the program
//! that evaluates part of a graph at a point.

mod batch;
mod derivative;
mod display;
mod enclose;
mod forward;
mod gradients;
mod graph;
pub mod math;
mod operation;
mod operators;
mod piecewise;
mod program;
mod symbolic;
mod tree;

pub(crate) use batch::Dependents;
pub(crate) use gradients::Gradients;
pub(crate) use graph::{Graph, Id, Imported, Node};
pub(crate) use operation::{Lookup, Operation};
pub(crate) use piecewise::Piecewise;
pub(crate) use program::{Evaluation, Program, Registers};
pub use tree::{Condition, Expr, Param, Var};
pub(crate) use tree::{Leaf, Stamp, Tree};
