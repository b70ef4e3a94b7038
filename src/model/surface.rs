//! Surfaces: one-sided contacts.

use crate::expr::{Condition, Expr, Var};

/// A one-sided contact whose gap stays at or above zero, to rounding.
///
/// An impact reverses the velocity along the gap's gradient, relative to the surface, and scales it by the
/// restitution. When bounces accumulate, the body rests on the surface, slides or sticks, and leaves it when
/// the contact force would have to pull.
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
    pub(crate) friction: Option<Expr>,
    pub(crate) slip: Option<Expr>,
    pub(crate) assignments: Vec<(Var, Expr)>,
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
            friction: None,
            slip: None,
            assignments: Vec::new(),
        }
    }

    /// The share of the normal speed that an impact returns, from 0 to 1. A backward run inverts it.
    pub fn restitution(mut self, restitution: impl Into<Expr>) -> Self {
        self.restitution = restitution.into();
        self
    }

    /// The mass of each coordinate, 1 unless given. With it, one surface can be the contact between two bodies.
    ///
    /// It is only right for coordinates that are independent, such as those of free bodies. Coordinates that share inertia,
    /// such as the angles of a double pendulum, need a [`Mechanism`](crate::Mechanism).
    pub fn mass<T: Into<Expr>>(mut self, masses: impl IntoIterator<Item = T>) -> Self {
        self.mass = Some(masses.into_iter().map(Into::into).collect());
        self
    }

    /// Coulomb's coefficient, in impacts and in contact.
    ///
    /// Friction holds the [`slip`](Self::slip) at zero while that takes at most this times the normal force or impulse.
    /// Otherwise it has that size, and opposes the slip. Where that has no unique answer, the run fails.
    pub fn friction(mut self, coefficient: impl Into<Expr>) -> Self {
        self.friction = Some(coefficient.into());
        self
    }

    /// The sliding speed at the contact, such as `vx + r * spin`: linear in the velocities, plus any term without them.
    /// The gap must then be a true distance.
    ///
    /// For two positions outside a mechanism, and a gap that does not read the time, the default is the speed along the surface.
    pub fn slip(mut self, speed: impl Into<Expr>) -> Self {
        self.slip = Some(speed.into());
        self
    }

    /// Assigns to a state at each impact. Every right side sees the state after the bounce.
    pub fn set(mut self, state: Var, value: impl Into<Expr>) -> Self {
        self.assignments.push((state, value.into()));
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
