//! The integrator of bodies, and what can be read and set at its present time.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use nalgebra::SVector;
use rustc_hash::FxHashMap;

use super::blueprint::{Blueprint, of_body};
use super::collision::History;
use super::crowd::Crowd;
use super::islands::Islands;
use super::path::Path;
use super::queue::Queue;
use super::rules::Rules;
use super::{Body, BodyLog, Point, Tracks};
use crate::error::{Error, Result};
use crate::events::{Due, Timers};
use crate::expr::Var;
use crate::model::{EventId, EventKey, Names, ParamKey, StateKey, known};
use crate::numeric::Time;
use crate::record::{ChangeKind, Firings};
use crate::run::Meter;

/// Runs [`Bodies`](super::Bodies) forward in time, in as many stages as you like. After an error it still holds the last
/// good time and state, and everything recorded up to them.
///
/// A body is given by its index. Reading a body, variable, param or event that the group does not have panics, like an
/// index out of range. A jump made by a setter fires no event, and an edit to one body costs no pass over the others.
#[derive(Clone)]
pub struct BodyIntegrator<const D: usize> {
    pub(super) blueprint: Arc<Blueprint<D>>,
    pub(super) params: Vec<f64>,
    pub(super) rules: Rules,
    pub(super) now: Time,
    /// The time as reported, which at the end of a run is the very time asked for.
    pub(super) time: f64,
    pub(super) islands: Islands,
    pub(super) paths: Vec<Path<D>>,
    /// None until there is a rule for pairs or a query for neighbours.
    pub(super) crowd: Option<Crowd<D>>,
    pub(super) histories: Vec<History>,
    pub(super) queue: Queue,
    /// Those of the whole group.
    pub(super) timers: Timers,
    /// A buffer for the timers that share an instant.
    pub(super) due: Vec<(Time, Due)>,
    /// The islands that are at the present time and have yet to say when they next stop.
    pub(super) awake: VecDeque<usize>,
    pub(super) is_awake: Vec<bool>,
    /// The bodies that have to look for their next meeting.
    pub(super) unsurveyed: Vec<usize>,
    /// The bodies that have been put somewhere, and not yet checked against the others.
    pub(super) placed: Vec<usize>,
    pub(super) counts: Vec<u64>,
    pub(super) changes: FxHashMap<ChangeKind, u64>,
    pub(super) steps: u64,
    pub(super) tracks: Tracks<D>,
    pub(super) log: BodyLog,
    pub(super) meter: Meter,
}

impl<const D: usize> BodyIntegrator<D> {
    pub(super) fn new(blueprint: Blueprint<D>, islands: Islands, params: Vec<f64>) -> Result<Self> {
        let rules = Rules::new(&blueprint.triggers, &blueprint.names, &params)?;
        let (count, now, blueprint) = (blueprint.ids.len(), Time::new(blueprint.start_time), Arc::new(blueprint));
        let mut group = Self {
            params,
            now,
            time: now.rounded(),
            paths: Vec::new(),
            crowd: None,
            histories: vec![History::default(); count],
            queue: Queue::new(islands.count() + count),
            timers: Timers::new(rules.timers.clone(), now),
            due: Vec::new(),
            awake: (0..islands.count()).collect(),
            is_awake: vec![true; islands.count()],
            unsurveyed: Vec::new(),
            placed: Vec::new(),
            counts: vec![0; blueprint.names.events.len()],
            changes: FxHashMap::default(),
            steps: 0,
            log: BodyLog(Firings::new(Arc::clone(&blueprint.names))),
            meter: Meter::default(),
            tracks: Tracks::new(Arc::clone(&blueprint)),
            blueprint,
            rules,
            islands,
        };
        group.paths = (0..count).map(|body| group.present_path(body)).collect();
        group.timers.aim(now, 1.0);
        group.place_all();
        Ok(group)
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The index of every body.
    pub fn indices(&self) -> std::ops::Range<usize> {
        0..self.paths.len()
    }

    /// The id of a body.
    pub fn id(&self, body: usize) -> &str {
        &self.blueprint.ids[body]
    }

    /// The position of a body's centre.
    pub fn position(&self, body: usize) -> SVector<f64, D> {
        self.derivative(body, 0)
    }

    /// The velocity of a body.
    pub fn velocity(&self, body: usize) -> SVector<f64, D> {
        self.derivative(body, 1)
    }

    /// The mass of a body.
    pub fn mass(&self, body: usize) -> f64 {
        self.islands.states(body)[Body::<D>::MASS]
    }

    /// The radius of a body.
    pub fn radius(&self, body: usize) -> f64 {
        self.blueprint.radii[body]
    }

    /// A body's value of a variable.
    #[track_caller]
    pub fn get(&self, body: usize, variable: Var) -> f64 {
        self.islands.states(body)[known(variable.state_index(&self.blueprint.names))]
    }

    /// The value of a param.
    #[track_caller]
    pub fn param(&self, param: impl ParamKey) -> f64 {
        self.params[known(param.param_index(&self.blueprint.names))]
    }

    /// The other bodies whose centres are at most `distance` from this one's, in the order of their indices. Only the
    /// first call passes over all bodies.
    pub fn neighbours(&mut self, body: usize, distance: f64) -> Vec<usize> {
        if self.crowd.is_none() {
            self.gather_crowd();
        }
        self.crowd.as_mut().map_or_else(Vec::new, |crowd| crowd.neighbours(body, distance, &self.paths, self.now))
    }

    /// Moves a body. If it then overlaps another or is behind a wall, the run fails when it goes on.
    pub fn set_position(&mut self, body: usize, position: impl Into<SVector<f64, D>>) -> Result<()> {
        self.edit(body, 0, position.into().as_slice())?;
        self.paths[body] = self.present_path(body);
        if let Some(crowd) = &mut self.crowd {
            crowd.renew(body, &self.paths[body], self.now);
        }
        self.placed.push(body);
        Ok(())
    }

    /// Changes the velocity of a body. If it is then past a speed cap, the run fails when it goes on.
    pub fn set_velocity(&mut self, body: usize, velocity: impl Into<SVector<f64, D>>) -> Result<()> {
        self.edit(body, D, velocity.into().as_slice())
    }

    /// Changes a body's value of a variable.
    pub fn set(&mut self, body: usize, variable: Var, value: f64) -> Result<()> {
        self.edit(body, variable.state_index(&self.blueprint.names)?, &[value])
    }

    /// Changes a param, without compiling again. Every body then begins a new step.
    pub fn set_param(&mut self, param: impl ParamKey, value: f64) -> Result<()> {
        let index = param.param_index(&self.blueprint.names)?;
        let mut params = self.params.clone();
        params[index] = value;
        let rules = Rules::new(&self.blueprint.triggers, &self.blueprint.names, &params)?;
        self.timers.check(&rules.timers, self.now, &self.blueprint.names.events)?;
        (0..self.islands.count()).try_for_each(|island| self.wake(island))?;
        if let Err(error) = self.islands.assign_param(index, value) {
            return self.islands.assign_param(index, self.params[index]).and(Err(error));
        }
        self.params = params;
        let old = std::mem::replace(&mut self.rules, rules);
        self.timers.reschedule(self.rules.timers.clone(), self.now);
        if old.pairs != self.rules.pairs {
            self.place_all();
        }
        Ok(())
    }

    /// How often an event has fired, or a surface has been struck, over all bodies since the start.
    #[track_caller]
    pub fn count(&self, event: impl EventKey) -> u64 {
        self.counts[known(event.event_index(&self.blueprint.names))]
    }

    /// How many switches or changes of contact of one kind there have been since the start.
    pub fn change_count(&self, kind: ChangeKind) -> u64 {
        self.changes.get(&kind).copied().unwrap_or(0)
    }

    /// The name of an event or surface.
    #[track_caller]
    pub fn event_name(&self, event: EventId) -> &str {
        &self.blueprint.names.events[known(event.event_index(&self.blueprint.names))]
    }

    /// The number of steps since the start. Without a pair force, each is the step of one body.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    #[inline]
    fn derivative(&self, body: usize, order: usize) -> Point<D> {
        let path = &self.paths[body];
        match self.is_awake[self.islands.island_of(body)] {
            true => Point::from_column_slice(&self.islands.states(body)[order * D..][..D]),
            false => path.derivative(order, self.now),
        }
    }

    /// For a body that is awake.
    pub(super) fn present_path(&self, body: usize) -> Path<D> {
        let (position, velocity) = self.islands.states(body)[..2 * D].split_at(D);
        Path::instant(self.now, Point::from_column_slice(position), Point::from_column_slice(velocity))
    }

    fn edit(&mut self, body: usize, slot: usize, values: &[f64]) -> Result<()> {
        let Blueprint { ids, names, .. } = &*self.blueprint;
        let missing = || Error::invalid(format!("there is no body {body}; the group has {}", ids.len()));
        let id = ids.get(body).ok_or_else(missing)?;
        Names::check_finite("the value of", &names.states[slot..], values).map_err(|error| of_body(error, id))?;
        self.wake(self.islands.island_of(body))?;
        self.islands.assign(body, slot, values);
        self.histories[body] = History::default();
        Ok(())
    }

    /// Treats every body as just put where it is.
    fn place_all(&mut self) {
        self.placed = self.indices().collect();
        if !self.rules.pairs.is_empty() {
            self.gather_crowd();
        }
    }

    fn gather_crowd(&mut self) {
        self.crowd = Some(Crowd::new(&self.rules.pairs, &self.blueprint.radii, &self.paths, self.now));
        self.unsurveyed = self.indices().collect();
    }
}

impl<const D: usize> fmt::Debug for BodyIntegrator<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyIntegrator")
            .field("time", &self.time)
            .field("bodies", &self.paths.len())
            .finish_non_exhaustive()
    }
}
