//! The walls and the surfaces, as functions of a body that is on no island: one that is to be added, or a point of a figure.

#![cfg_attr(not(feature = "plot"), expect(dead_code, reason = "only figures read some of it"))]

use super::rules::constant;
use super::{Bodies, ExprVector, Point};
use crate::error::{Error, ErrorKind, Result};
use crate::events::ROUNDING_MARGIN;
use crate::expr::{Program, Registers};
use crate::lower::Equations;

#[derive(Debug)]
pub(super) struct Scenery<const D: usize> {
    /// The corners of the first walls if they stand still, or else of a periodic box that is closed.
    pub bounds: Option<[Point<D>; 2]>,
    pub gaps: Vec<Gap>,
}

#[derive(Debug)]
pub(super) struct Gap {
    name: String,
    /// It reads the states of a body, the time and the params.
    pub program: Program,
    /// Whether it is a solid in space, and not one of the bounds.
    pub is_drawn: bool,
}

impl<const D: usize> Scenery<D> {
    pub fn new(bodies: &Bodies<D>) -> Result<Self> {
        let corner = |corner: &ExprVector<D>| {
            let components = corner.0.iter().map(|it| constant(it, &bodies.names, &bodies.param_values).ok());
            Some(Point::<D>::from_vec(components.collect::<Option<_>>()?))
                .filter(|it| it.iter().all(|end| end.is_finite()))
        };
        let walls =
            bodies.bounds.as_ref().and_then(|(event, [low, high])| Some((*event, [corner(low)?, corner(high)?])));
        let Equations { mut graph, surfaces, rules, .. } = Equations::new(&bodies.lone_model())?;
        let gaps = surfaces.iter().map(|surface| {
            let rule = &bodies.own_rules[surface.event];
            Gap {
                name: rule.name.clone(),
                program: Program::differentiable(&mut graph, &[rules[surface.event].function.unwrap_or(surface.gap)]),
                is_drawn: !surface.is_limit && walls.is_none_or(|(event, _)| event != rule.event),
            }
        });
        let closed = bodies.periodic.filter(|[low, _]| low.iter().all(|end| end.is_finite()));
        Ok(Self { gaps: gaps.collect(), bounds: walls.map(|(_, corners)| corners).or(closed) })
    }

    /// Fails if a body would be behind a surface, or past a speed cap.
    pub fn check(&self, id: &str, states: &[f64], time: f64, params: &[f64]) -> Result<()> {
        let (values, registers) = ([states, &[time], params].concat(), &mut Registers::default());
        for Gap { name, program, .. } in &self.gaps {
            let mut evaluation = program.run(&values, registers);
            let gap = evaluation.output(0);
            if gap < 0.0 && gap < -ROUNDING_MARGIN * evaluation.differentiate(0) {
                let message = format!("the body `{id}` would be behind the surface `{name}`, with a gap of {gap:?}");
                return Err(Error::new(ErrorKind::Penetration, message).about(id));
            }
        }
        Ok(())
    }
}
