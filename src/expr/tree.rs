//! Expressions as users build them: shared, immutable trees.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;

use super::operation::Operation;
use super::piecewise::Piecewise;

/// Marks one declaration. A handle carries it, and fits just the models that hold that declaration: the one it was
/// made in, and the clones taken from it afterwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Stamp(u64);

impl Stamp {
    /// Marks the handles that come from loaded data, whose model is gone. No model has it, since theirs count from 1.
    pub const STORED: Self = Self(0);

    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A state of a [`Model`](crate::Model). It can stand in any expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Var {
    pub(crate) stamp: Stamp,
    pub(crate) index: usize,
}

impl Var {
    /// The state's place in a state slice: states are numbered as they are declared.
    pub fn index(self) -> usize {
        self.index
    }
}

/// A named constant that can change without compiling again. It can stand in any expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Param {
    pub(crate) stamp: Stamp,
    pub(crate) index: usize,
}

/// An expression of states, params and [`time`](crate::math::time), built with ordinary operators and the functions
/// in [`math`](crate::math). Cloning is cheap, and operators also take references.
#[derive(Clone)]
#[must_use]
pub struct Expr(Arc<Tree>);

pub(crate) enum Tree {
    Leaf(Leaf),
    /// The first operand of a look-up.
    Table(Arc<Piecewise>),
    Branch(Operation, Vec<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Leaf {
    Number(f64),
    Time,
    Var(Var),
    Param(Param),
    /// The contact force of a surface, by the stamp and the index of its event.
    Force(Stamp, usize),
}

impl Expr {
    pub(crate) fn leaf(leaf: Leaf) -> Self {
        Self(Arc::new(Tree::Leaf(leaf)))
    }

    pub(crate) fn table(table: Arc<Piecewise>) -> Self {
        Self(Arc::new(Tree::Table(table)))
    }

    pub(crate) fn apply(operation: Operation, arguments: impl Into<Vec<Expr>>) -> Self {
        Self(Arc::new(Tree::Branch(operation, arguments.into())))
    }

    pub(crate) fn tree(&self) -> &Tree {
        &self.0
    }

    /// Whether another expression may hold this same tree.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// The same expression of other states, or of what stands for them.
    pub(crate) fn renamed<T: Into<Self>>(&self, rename: impl Fn(Var) -> T) -> Self {
        let mut done: FxHashMap<*const Tree, Self> = FxHashMap::default();
        let mut to_visit = vec![(self, false)];
        while let Some((expr, operands_done)) = to_visit.pop() {
            let renamed = match expr.tree() {
                Tree::Leaf(Leaf::Var(var)) => rename(*var).into(),
                Tree::Leaf(_) | Tree::Table(_) => expr.clone(),
                Tree::Branch(operation, operands) if operands_done => {
                    let operands = operands.iter().map(|operand| done[&Arc::as_ptr(&operand.0)].clone());
                    Self(Arc::new(Tree::Branch(*operation, operands.collect())))
                }
                Tree::Branch(..) if done.contains_key(&Arc::as_ptr(&expr.0)) => continue,
                Tree::Branch(_, operands) => {
                    to_visit.push((expr, true));
                    to_visit.extend(operands.iter().map(|operand| (operand, false)));
                    continue;
                }
            };
            done.insert(Arc::as_ptr(&expr.0), renamed);
        }
        done[&Arc::as_ptr(&self.0)].clone()
    }
}

/// Unlinks the tree in a loop: a long sum would overflow the stack if it were dropped recursively.
impl Drop for Tree {
    fn drop(&mut self) {
        let Self::Branch(_, arguments) = self else { return };
        let mut orphans = std::mem::take(arguments);
        while let Some(orphan) = orphans.pop() {
            if let Some(Self::Branch(_, arguments)) = &mut Arc::into_inner(orphan.0) {
                orphans.append(arguments);
            }
        }
    }
}

/// Shows the top of the tree only, which may be very deep.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tree() {
            Tree::Leaf(leaf) => leaf.fmt(f),
            Tree::Table(table) => f.write_str(&table.name),
            Tree::Branch(operation, _) => write!(f, "{operation:?}(..)"),
        }
    }
}

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        Self::leaf(Leaf::Number(value))
    }
}

impl From<i32> for Expr {
    fn from(value: i32) -> Self {
        f64::from(value).into()
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        Self::leaf(Leaf::Var(var))
    }
}

impl From<Param> for Expr {
    fn from(param: Param) -> Self {
        Self::leaf(Leaf::Param(param))
    }
}

impl From<&Var> for Expr {
    fn from(var: &Var) -> Self {
        (*var).into()
    }
}

impl From<&Param> for Expr {
    fn from(param: &Param) -> Self {
        (*param).into()
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

/// A true-or-false expression. Comparisons such as [`Expr::less_than`] make one; `&`, `|` and `!` combine them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Condition(pub(crate) Expr);

impl From<bool> for Condition {
    fn from(value: bool) -> Self {
        Self(i32::from(value).into())
    }
}

impl From<&Condition> for Condition {
    fn from(condition: &Condition) -> Self {
        condition.clone()
    }
}
