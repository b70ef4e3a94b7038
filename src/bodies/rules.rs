//! What happens above the islands, and its numbers for one set of params.

use super::blueprint::Blueprint;
use super::body::Role;
use crate::error::{Error, Result};
use crate::events::{Schedule, Timer};
use crate::expr::{Expr, Graph, Imported, Leaf, Program, Registers};
use crate::model::{Direction, Names, ParamKey};

#[derive(Clone, Debug)]
pub(super) enum Trigger {
    /// With its restitution.
    Collision(Expr),
    Distance(Expr, Option<Direction>),
    At(Vec<Expr>),
    Every(Expr),
    /// The islands hold a body to its cap, but collisions have to know it too.
    Cap(Expr),
}

/// Something that two bodies do at a distance from each other.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PairRule {
    Collision { event: usize, restitution: f64 },
    Distance { event: usize, distance: f64, direction: Option<Direction> },
    Cutoff(f64),
}

impl PairRule {
    /// The distance at which it acts between bodies whose radii add up to `radii`.
    #[inline]
    pub fn distance(self, radii: f64) -> f64 {
        match self {
            Self::Collision { .. } => radii,
            Self::Distance { distance, .. } | Self::Cutoff(distance) => distance,
        }
    }

    #[inline]
    pub fn acts_between(self, a: Role, b: Role) -> bool {
        match self {
            Self::Collision { .. } | Self::Distance { .. } => !(a.is_fixed && b.is_fixed),
            Self::Cutoff(_) => a.interacts_with(b),
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Rules {
    pub pairs: Vec<PairRule>,
    pub timers: Vec<Timer>,
    /// The event of each speed cap.
    pub caps: Vec<usize>,
    pub top_speed: f64,
}

impl Rules {
    pub fn new<const D: usize>(blueprint: &Blueprint<D>, params: &[f64]) -> Result<Self> {
        let Blueprint { bodies, names, periodic, .. } = blueprint;
        Names::check_finite("the param", &names.params, params)?;
        let mut rules = Self { pairs: Vec::new(), timers: Vec::new(), caps: Vec::new(), top_speed: f64::INFINITY };
        for &(event, ref trigger) in &bodies.triggers {
            let name = &names.events[event];
            let refuse =
                |what: &str, fault: String| Error::invalid(format!("the {what} of `{name}` {fault}")).about(name);
            let number = |expr: &Expr, what: &str| {
                constant(expr, names, params).map_err(|cause| refuse(what, format!("cannot be used: {cause}")))
            };
            let positive = |expr: &Expr, what: &str| match number(expr, what)? {
                value if value > 0.0 && value.is_finite() => Ok(value),
                value => Err(refuse(what, format!("must be positive and finite, but is {value:?}"))),
            };
            match trigger {
                Trigger::Collision(_) if rules.has_collisions() => {
                    return Err(refuse("collisions", "repeat others that were added before".to_owned()));
                }
                Trigger::Collision(restitution) => match number(restitution, "restitution")? {
                    restitution @ 0.0..=1.0 => rules.pairs.push(PairRule::Collision { event, restitution }),
                    other => return Err(refuse("restitution", format!("must lie from 0 to 1, but is {other:?}"))),
                },
                &Trigger::Distance(ref distance, direction) => {
                    let distance = positive(distance, "distance")?;
                    periodic.map_or(Ok(()), |it| it.check_reach(distance, || format!("the distance of `{name}`")))?;
                    rules.pairs.push(PairRule::Distance { event, distance, direction });
                }
                Trigger::At(times) => {
                    let times = times.iter().map(|time| number(time, "times")).collect::<Result<_>>()?;
                    rules.timers.push(Timer { event, schedule: Schedule::at(times, name)?, at_start: false });
                }
                Trigger::Every(period) => {
                    let schedule = Schedule::every(number(period, "period")?, 0.0, name)?;
                    rules.timers.push(Timer { event, schedule, at_start: false });
                }
                Trigger::Cap(speed) => {
                    rules.top_speed = rules.top_speed.min(positive(speed, "speed")?);
                    rules.caps.push(event);
                }
            }
        }
        if let Some(cutoff) = &bodies.cutoff {
            let refuse = |fault: String| Error::invalid(format!("the cutoff {fault}"));
            let cutoff = constant(cutoff, names, params).map_err(|cause| refuse(format!("cannot be used: {cause}")))?;
            if !(cutoff > 0.0 && cutoff.is_finite()) {
                return Err(refuse(format!("must be positive and finite, but is {cutoff:?}")));
            }
            periodic.map_or(Ok(()), |it| it.check_reach(cutoff, || "the cutoff".to_owned()))?;
            rules.pairs.push(PairRule::Cutoff(cutoff));
        }
        Ok(rules)
    }

    /// Its place among the rules for pairs, and its length.
    pub fn cutoff(&self) -> Option<(usize, f64)> {
        let Some(&PairRule::Cutoff(length)) = self.pairs.last() else { return None };
        Some((self.pairs.len() - 1, length))
    }

    pub fn has_collisions(&self) -> bool {
        self.pairs.iter().any(|rule| matches!(rule, PairRule::Collision { .. }))
    }
}

/// The value of an expression of params.
pub(super) fn constant(expr: &Expr, names: &Names, params: &[f64]) -> Result<f64> {
    let mut graph = Graph::new();
    let root = graph.import(expr, &mut Imported::default(), |leaf| match leaf {
        Leaf::Param(param) => param.param_index(names),
        _ => Err(Error::invalid("it may depend on params, but not on a body or on time")),
    })?;
    Ok(Program::new(&graph, &[root]).run(params, &mut Registers::default()).output(0))
}
