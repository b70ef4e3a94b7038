//! One body: as numbers, and as a placeholder in expressions.
//!
//! A body's states are its position, its velocity, its mass, its radius and then the variables. Only the first two move.

use std::array;

use nalgebra::SVector;

use super::{ExprVector, Point};
use crate::error::{Error, Result};
use crate::expr::{Expr, Stamp, Var};

/// A body as it starts. Unless set, it is at rest, with mass 1 and radius 0, and its id is its index, with a prime if that is taken.
#[derive(Clone, Debug)]
#[must_use = "a body does nothing until it is added"]
pub struct Body<const D: usize> {
    pub(super) position: Point<D>,
    pub(super) velocity: Point<D>,
    pub(super) mass: f64,
    pub(super) radius: f64,
    pub(super) role: Role,
    pub(super) id: Option<String>,
    pub(super) variables: Vec<(Var, f64)>,
}

impl<const D: usize> Body<D> {
    pub(super) const MASS: usize = 2 * D;
    pub(super) const RADIUS: usize = 2 * D + 1;

    /// A body at a position, given as an array or a nalgebra vector.
    pub fn at(position: impl Into<SVector<f64, D>>) -> Self {
        let (position, velocity) = (position.into(), Point::zeros());
        Self {
            position,
            velocity,
            mass: 1.0,
            radius: 0.0,
            role: Role { is_fixed: false, exerts: true },
            id: None,
            variables: Vec::new(),
        }
    }

    /// Sets the velocity.
    pub fn velocity(self, velocity: impl Into<SVector<f64, D>>) -> Self {
        Self { velocity: velocity.into(), ..self }
    }

    /// Sets the mass, which must be positive.
    pub fn mass(self, mass: f64) -> Self {
        Self { mass, ..self }
    }

    /// Sets the radius, at which walls and collisions act.
    pub fn radius(self, radius: f64) -> Self {
        Self { radius, ..self }
    }

    /// Holds it in place. Others bounce off it as off a wall, and feel its pair force. No force, surface or event of its
    /// own acts on it, so it may reach into a wall or into another fixed body.
    pub fn fixed(self) -> Self {
        Self { role: Role { is_fixed: true, ..self.role }, ..self }
    }

    /// Makes it feel the pair force of the others, and exert none. Its mass still counts in that force, and in collisions.
    pub fn test_particle(self) -> Self {
        Self { role: Role { exerts: false, ..self.role }, ..self }
    }

    /// Sets the name that errors and exports use. No two bodies may share one.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Gives a [variable](super::Bodies::variable) another initial value in this body.
    pub fn with(mut self, variable: Var, value: f64) -> Self {
        self.variables.push((variable, value));
        self
    }

    pub(super) fn check(&self, id: &str) -> Result<()> {
        let fault = if !(self.mass > 0.0 && self.mass.is_finite()) {
            format!("a mass of {:?}, which must be positive and finite", self.mass)
        } else if !(self.radius >= 0.0 && self.radius.is_finite()) {
            format!("a radius of {:?}, which must be finite and not negative", self.radius)
        } else if self.role.is_fixed && self.velocity != Point::<D>::zeros() {
            "a velocity, but is fixed".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!("the body `{id}` has {fault}")).about(id))
    }
}

/// How a body takes part in the forces.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Role {
    pub is_fixed: bool,
    /// False for a test particle.
    pub exerts: bool,
}

impl Role {
    #[inline]
    pub fn feels(self, other: Self) -> bool {
        !self.is_fixed && other.exerts
    }

    /// Whether a pair force acts either way.
    #[inline]
    pub fn interacts_with(self, other: Self) -> bool {
        self.feels(other) || other.feels(self)
    }
}

/// Stands for each body in turn, in the closures that define forces, surfaces and events.
#[derive(Clone, Copy, Debug)]
pub struct AnyBody<const D: usize> {
    /// Marks the states that every body has.
    pub(super) stamp: Stamp,
    /// The index of its first state.
    pub(super) first: usize,
}

impl<const D: usize> AnyBody<D> {
    /// The position of the centre.
    pub fn position(self) -> ExprVector<D> {
        self.position_states().into()
    }

    /// The velocity.
    pub fn velocity(self) -> ExprVector<D> {
        self.velocity_states().into()
    }

    /// The mass.
    pub fn mass(self) -> Expr {
        self.state(Body::<D>::MASS).into()
    }

    /// The radius.
    pub fn radius(self) -> Expr {
        self.state(Body::<D>::RADIUS).into()
    }

    /// This body's value of a [variable](super::Bodies::variable).
    pub fn get(self, variable: Var) -> Expr {
        self.own(variable).into()
    }

    pub(super) fn position_states(self) -> [Var; D] {
        array::from_fn(|axis| self.state(axis))
    }

    pub(super) fn velocity_states(self) -> [Var; D] {
        array::from_fn(|axis| self.state(D + axis))
    }

    pub(super) fn state(self, slot: usize) -> Var {
        Var { stamp: self.stamp, index: self.first + slot }
    }

    /// This body's counterpart of a state of the first. It keeps its stamp, so a foreign one is refused later.
    pub(super) fn own(self, state: Var) -> Var {
        Var { index: self.first + state.index, ..state }
    }
}
