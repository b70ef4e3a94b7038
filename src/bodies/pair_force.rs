//! A force within many pairs of bodies, compiled once as a model of two.

use std::sync::Arc;

use crate::error::Result;
use crate::events::Watch;
use crate::hybrid::Compiled;
use crate::lower::{Equations, Pair};
use crate::model::{Backend, Method, Model, Settings};
use crate::step::Taylor;
use crate::tape::Partners;

/// From this many bodies on, products are nearly all the cost of a step and events cut many steps short. An order that
/// is lower by a seventh is then faster.
const LARGE_GROUP: usize = 64;

#[derive(Debug)]
pub(super) struct PairForce {
    of_two: Equations,
    pair: Pair,
    settings: Settings,
}

impl PairForce {
    /// `model` has the states of two bodies, with any rates that keep the positions and velocities moving. Its events
    /// are the components of the force on the first.
    pub fn new(model: &Model, settings: Settings, body_count: usize) -> Result<Self> {
        let (of_two, usual) = (Equations::new(model)?, Taylor::new(&settings).order());
        let pair = of_two.as_pair(if body_count < LARGE_GROUP { usual } else { usual - usual / 7 });
        // Generated code could not be interleaved with the loop over the pairs.
        let backend = if settings.backend == Backend::Native { Backend::Simd } else { settings.backend };
        // Radau would need the Jacobian of the pair forces.
        Ok(Self { of_two, pair, settings: settings.backend(backend).method(Method::Taylor) })
    }

    pub fn bytes_per_pair(&self) -> usize {
        /// A side, a description, and a share of a bundle.
        const PER_WATCH: usize = 96 + size_of::<Watch>();
        /// The values, the anchor, a transition, and a copy to evaluate at.
        const PER_FLAG: usize = 4 * size_of::<f64>();
        let of_switches = PER_WATCH * self.pair.guard_count() + PER_FLAG * self.pair.flag_count;
        self.pair.code.bytes_per_pair() + size_of::<Partners>() + of_switches
    }

    /// `model` has the states of each body, and then the sums of the force on each. The rate of a sum is never used,
    /// but must depend on itself and on the time, so that both have whole series.
    pub fn compile(self, model: &Model, body_count: usize, pairs: Arc<[Partners]>) -> Result<Compiled> {
        let mut equations = Equations::new(model)?;
        equations.couple(self.pair, body_count, pairs);
        Ok(Compiled::of(model, equations, Some(self.of_two), self.settings))
    }
}
