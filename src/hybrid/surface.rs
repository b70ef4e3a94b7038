//! A surface at a point: its gap and its slip, and their rows among the constraints.

use super::context::{Buffers, Context};
use crate::constraint::{ConstraintSet, Floats, Row};
use crate::error::{Error, Result};
use crate::events::{ROUNDING_MARGIN, Side};
use crate::expr::{Evaluation, Registers};
use crate::lower::{Equations, Friction, LEAST_FRICTION};
use crate::model::Values;
use crate::numeric::SPEED_RESOLUTION;

/// The place of the masses in a surface's material.
const FIRST_MASS: usize = 2;

pub(super) struct Touch<'a> {
    pub gap: f64,
    /// How far from its true value rounding may have put the gap.
    pub gap_error: f64,
    pub restitution: f64,
    pub friction: f64,
    /// Its residual is the rate of the gap, its gradient the normal, and its direction that of an impulse.
    pub row: &'a Row<f64>,
    pub rate_error: f64,
    /// The change of that rate from a unit impulse: one over the mass that the surface feels.
    pub mobility: f64,
}

impl Touch<'_> {
    pub fn is_closed(&self, side: &Side) -> bool {
        self.gap <= 2.0 * (side.carried_error + self.gap_error)
    }

    /// The [approach](crate::events::Impact::approach). It is 0 within rounding, and negative for a body that leaves.
    pub fn approach(&self, way: f64) -> f64 {
        if self.row.residual.abs() > self.rate_error { -way * self.row.residual / self.mobility.sqrt() } else { 0.0 }
    }

    /// The size of the normal.
    pub fn slope(&self) -> f64 {
        self.row.gradient.iter().map(|entry| entry.1.abs()).sum()
    }

    /// How far rounding may have put the body off, as a distance. Only a closed gap says anything of that.
    pub fn position_error(&self, side: &Side) -> f64 {
        let error = if self.is_closed(side) { self.gap_error.max(side.coarsest_error) / self.slope() } else { 0.0 };
        if error.is_finite() { error } else { 0.0 }
    }

    /// Impulses and contact forces divide by the mobility, which has the square of the normal in it.
    pub fn check_normal(&self, name: &str) -> Result<()> {
        let size = self.slope();
        if size == 0.0 || !size.is_finite() || self.mobility.is_normal() {
            return Ok(());
        }
        let message =
            format!("the gap of `{name}` has a slope of {size:.0e}, whose square is out of range; rescale it");
        Err(Error::invalid(message).about(name))
    }
}

pub(super) fn touch<'a>(cx: &'a mut Context<'_>, index: usize, values: &Values) -> Result<Touch<'a>> {
    let (surface, Buffers { registers, row, .. }) = (&cx.equations.surfaces[index], &mut *cx.buffers);
    let mut evaluation = surface.program.run(values, registers);
    let (gap, gap_error) = (evaluation.output(0), ROUNDING_MARGIN * evaluation.differentiate(0));
    let slope = |input: usize| evaluation.gradient().find(|entry| entry.0 == input).map_or(0.0, |entry| entry.1);
    row.gradient.clear();
    row.gradient.extend(surface.velocity.iter().copied().zip(surface.coordinates.iter().map(|&state| slope(state))));
    let own_rate = slope(cx.equations.slots.time());
    let terms = || row.gradient.iter().map(|&(velocity, normal)| normal * values[velocity]).chain([own_rate]);
    let rate_error;
    (row.residual, rate_error) = match surface.is_limit {
        true => (gap, gap_error),
        false => (terms().sum(), SPEED_RESOLUTION * terms().map(f64::abs).sum::<f64>()),
    };
    let material = material(cx.equations, index, values, registers)?;
    let entries = material.outputs().skip(FIRST_MASS + surface.velocity.len());
    surface.inverse_mass.multiply(&mut Floats, entries, &row.gradient, &mut row.direction);
    let mobility = row.gradient.iter().zip(&row.direction).map(|(normal, component)| normal.1 * component.1).sum();
    Ok(Touch {
        gap,
        gap_error,
        restitution: material.output(0),
        friction: material.output(1).max(0.0),
        row,
        rate_error,
        mobility,
    })
}

/// Evaluates a surface's [material](crate::lower::SurfaceRule::material), and checks it.
#[inline]
pub(super) fn material<'a>(
    equations: &'a Equations,
    index: usize,
    values: &Values,
    registers: &'a mut Registers,
) -> Result<Evaluation<'a>> {
    let surface = &equations.surfaces[index];
    let material = surface.material.run(values, registers);
    let mut masses = (0..surface.velocity.len()).map(|place| material.output(FIRST_MASS + place));
    let friction = material.output(1);
    let fault = match (masses.find(|&mass| !(mass > 0.0 && mass.is_finite())), material.output(0)) {
        (Some(mass), _) => format!("a mass of {mass:?}, which must be positive and finite"),
        (None, 0.0..=1.0) if (LEAST_FRICTION..f64::INFINITY).contains(&friction) => return Ok(material),
        (None, 0.0..=1.0) => format!("a friction of {friction:?}, which must be finite and not negative"),
        (None, restitution) => format!("a restitution of {restitution:?}, outside 0 to 1"),
    };
    let name = equations.watch_name(index);
    Err(Error::invalid(format!("the surface `{name}` has {fault}")).about(name))
}

/// The other resting contacts that share a velocity with some surfaces, directly or through each other, in order.
pub(super) fn linked_contacts(equations: &Equations, surfaces: &[usize], values: &Values) -> Vec<usize> {
    let mut linked: Vec<usize> = Vec::new();
    for place in 0.. {
        let Some(&from) = surfaces.get(place).or_else(|| linked.get(place - surfaces.len())) else { break };
        for &other in equations.surfaces[from].velocity.iter().flat_map(|&state| &equations.pushers[state]) {
            if values.is_set(equations.surfaces[other].resting)
                && !surfaces.contains(&other)
                && !linked.contains(&other)
            {
                linked.push(other);
            }
        }
    }
    linked.sort_unstable();
    linked
}

/// The rows for the normal speeds on some surfaces, and whether all of those are zero to rounding.
pub(super) fn normal_speeds(
    cx: &mut Context<'_>,
    surfaces: &[usize],
    values: &Values,
) -> Result<(ConstraintSet<f64>, bool)> {
    let (mut rows, mut are_zero) = (Vec::new(), true);
    for &index in surfaces {
        let touch = touch(cx, index, values)?;
        are_zero &= touch.row.residual.abs() <= touch.rate_error;
        rows.push(touch.row.clone());
    }
    Ok((ConstraintSet { rows }, are_zero))
}

/// The slip of a rough surface, as a row whose residual it is, and its rounding error.
pub(super) fn tangent(
    cx: &mut Context<'_>,
    index: usize,
    friction: &Friction,
    values: &Values,
    row: &mut Row<f64>,
) -> Result<f64> {
    let (surface, registers) = (&cx.equations.surfaces[index], &mut cx.buffers.registers);
    let mut slip = friction.program.run(values, registers);
    let error = SPEED_RESOLUTION / f64::EPSILON * slip.differentiate(0);
    let slope = |input: usize| slip.gradient().find(|entry| entry.0 == input).map_or(0.0, |entry| entry.1);
    row.residual = slip.output(0);
    row.gradient.clear();
    row.gradient.extend(surface.velocity.iter().map(|&state| (state, slope(state))));
    let material = material(cx.equations, index, values, registers)?;
    surface.inverse_mass.multiply(
        &mut Floats,
        material.outputs().skip(FIRST_MASS + surface.velocity.len()),
        &row.gradient,
        &mut row.direction,
    );
    Ok(error)
}
