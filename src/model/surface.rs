//! Surfaces: one-sided contacts.

use crate::expr::{Condition, Expr, Var};

/// A one-sided contact whose gap stays at or above zero, to rounding.
///
/// An impact reverses the velocity along the gap's gradient, relative to the surface, and scales it by the
/// restitution. When bounces accumulate, the body rests on the surface, slides along it without friction, and leaves
/// it when the contact force would have to pull.
#[derive(Clone, Debug)]
#[must_use = "a surface does nothing until it is added to a model"]
pub struct Surface {
    pub(crate) gap: Expr,
    /// None for a limit on the velocities themselves, such as a speed cap. Reaching one is never an impact.
    pub(crate) position: Option<Vec<Var>>,
    pub(crate) velocity: Vec<Var>,
    pub(crate) mass: Option<Vec<Expr>>,
    pub(crate) restitution: Expr,
    pub(crate) condition: Condition,
    pub(crate) stop: Condition,
}

impl Surface {
    /// An elastic surface. `gap` is an expression of the `position` states, discrete states, params and time. The
    /// rate of each position must be its `velocity`.
    pub fn new(
        gap: impl Into<Expr>,
        position: impl IntoIterator<Item = Var>,
        velocity: impl IntoIterator<Item = Var>,
    ) -> Self {
        Self {
            gap: gap.into(),
            position: Some(position.into_iter().collect()),
            velocity: velocity.into_iter().collect(),
            mass: None,
            restitution: 1.into(),
            condition: true.into(),
            stop: false.into(),
        }
    }

    /// The share of the normal speed that an impact returns, from 0 to 1. A backward run inverts it.
    pub fn restitution(mut self, restitution: impl Into<Expr>) -> Self {
        self.restitution = restitution.into();
        self
    }

    /// The mass of each coordinate, 1 unless given. With it, one surface can be the contact between two bodies.
    pub fn mass<T: Into<Expr>>(mut self, masses: impl IntoIterator<Item = T>) -> Self {
        self.mass = Some(masses.into_iter().map(Into::into).collect());
        self
    }

    /// Lets the body pass unless the condition holds. A resting body drops off when it ceases to hold.
    pub fn when(mut self, condition: impl Into<Condition>) -> Self {
        self.condition = self.condition & condition.into();
        self
    }

    /// Ends the run at an impact, before the bounce.
    pub fn stop(self) -> Self {
        self.stop_if(true)
    }

    /// Ends the run at an impact, before the bounce, if the condition holds then.
    pub fn stop_if(mut self, condition: impl Into<Condition>) -> Self {
        self.stop = self.stop | condition.into();
        self
    }
}
