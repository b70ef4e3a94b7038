//! Numerical building blocks that know nothing of models or methods.

mod function;
pub(crate) mod polynomial;
mod time;

pub(crate) use function::Function;
pub(crate) use time::{Time, ulp};
