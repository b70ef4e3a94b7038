//! Mechanisms: coordinates that share inertia.

use crate::expr::{Expr, Var};

/// Coordinates with a mass matrix, as the joints of an arm have. They need no [`rate`](crate::Model::rate).
///
/// Each position's rate is its velocity, and `mass * velocity' = force + contact forces`. A [`Surface`](crate::Surface) on
/// any of them uses this matrix, for impacts and for rest. The run fails if it is not symmetric and positive definite.
///
/// ```
/// use carom::math::cos;
/// use carom::{Mechanism, Model};
///
/// // A pendulum on a cart that rolls freely.
/// let mut model = Model::new();
/// let [x, angle, v, spin] = model.states([("x", 0.0), ("angle", 1.0), ("v", 0.0), ("spin", 0.0)]);
/// let kinetic = v * v + v * spin * cos(angle) + 0.5 * spin * spin;
/// model.mechanism(Mechanism::with_kinetic([x, angle], [v, spin], kinetic).potential(-cos(angle)));
///
/// let mut cart = model.compile()?;
/// cart.run(10.0)?;
/// assert!((2.0 * cart[x] + cart[angle].sin() - 1f64.sin()).abs() < 1e-14); // The centre of mass stays.
/// # Ok::<(), carom::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a mechanism does nothing until it is added to a model"]
pub struct Mechanism {
    pub(crate) position: Vec<Var>,
    pub(crate) velocity: Vec<Var>,
    pub(crate) inertia: Inertia,
    pub(crate) potential: Expr,
    pub(crate) force: Option<Vec<Expr>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Inertia {
    Mass(Vec<Vec<Expr>>),
    Kinetic(Expr),
}

impl Mechanism {
    fn new(position: impl IntoIterator<Item = Var>, velocity: impl IntoIterator<Item = Var>, inertia: Inertia) -> Self {
        let (position, velocity) = (position.into_iter().collect(), velocity.into_iter().collect());
        Self { position, velocity, inertia, potential: 0.into(), force: None }
    }

    /// From the rows of the mass matrix, which may depend on the positions. The [`force`](Self::force) must then include
    /// the terms in velocity squared.
    pub fn with_mass(
        position: impl IntoIterator<Item = Var>,
        velocity: impl IntoIterator<Item = Var>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl Into<Expr>>>,
    ) -> Self {
        let rows = rows.into_iter().map(|row| row.into_iter().map(Into::into).collect());
        Self::new(position, velocity, Inertia::Mass(rows.collect()))
    }

    /// From the kinetic energy, which must be quadratic in the velocities. carom derives Lagrange's equations.
    pub fn with_kinetic(
        position: impl IntoIterator<Item = Var>,
        velocity: impl IntoIterator<Item = Var>,
        energy: impl Into<Expr>,
    ) -> Self {
        Self::new(position, velocity, Inertia::Kinetic(energy.into()))
    }

    /// Adds a potential energy, which must not depend on the velocities.
    pub fn potential(mut self, energy: impl Into<Expr>) -> Self {
        self.potential += energy;
        self
    }

    /// The generalised force on each coordinate, beyond what follows from the energies.
    pub fn force<T: Into<Expr>>(mut self, forces: impl IntoIterator<Item = T>) -> Self {
        self.force = Some(forces.into_iter().map(Into::into).collect());
        self
    }
}
