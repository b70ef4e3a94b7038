//! The integrator of bodies, and what can be read and set at its present time.

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use nalgebra::SVector;
use rustc_hash::FxHashMap;

use super::blueprint::{Blueprint, of_body};
use super::collision::History;
use super::crowd::Crowd;
use super::islands::{Islands, Place};
use super::leases::{Lease, Leases, Profile, Reach};
use super::path::Path;
use super::periodic;
use super::plan::Plan;
use super::queue::Queue;
use super::roster::Roster;
use super::rules::Rules;
use super::{Body, BodyLog, Point, Tracks};
use crate::error::{Error, Result};
use crate::events::{Due, Oddity, Timers};
use crate::expr::Var;
use crate::model::{EventId, EventKey, Names, ParamKey, StateKey, known};
use crate::numeric::Time;
use crate::record::{ChangeKind, Firings};
use crate::run::Meter;

/// Runs [`Bodies`](super::Bodies) forward in time, in as many stages as you like. After an error it still holds the last
/// good time and state, and everything recorded up to them.
///
/// A body is given by its index. Reading a body, variable, param or event that the group does not have panics, like an
/// index out of range, and so does reading a body that has been removed. A jump made by a setter fires no event. Without
/// a pair force, an edit to one body costs no pass over the others.
#[derive(Clone)]
pub struct BodyIntegrator<const D: usize> {
    pub(super) blueprint: Arc<Blueprint<D>>,
    pub(super) params: Vec<f64>,
    pub(super) rules: Rules,
    pub(super) now: Time,
    /// The time as reported, which at the end of a run is the very time asked for.
    pub(super) time: f64,
    pub(super) roster: Roster,
    pub(super) islands: Islands,
    /// Whether the islands are those of other bodies or other pairs. All are then awake.
    pub(super) has_stale_plan: bool,
    /// Whether the island has yet to be told which pairs are within the cutoff.
    pub(super) has_stale_links: bool,
    pub(super) paths: Vec<Path<D>>,
    /// None until there is a rule for pairs, a periodic box or a query for neighbours.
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
    pub(super) before: Before,
    pub(super) regularised: u64,
    /// The time, the event and the bodies of the first collision that was regularised.
    pub(super) first_collapse: Option<(f64, usize, [usize; 2])>,
    /// Those of all islands, by the group's events.
    pub(super) oddities: Vec<(f64, usize, Oddity)>,
    pub(super) tracks: Tracks<D>,
    pub(super) log: BodyLog,
    pub(super) meter: Meter,
}

/// The bodies that the latest hit has changed, with their states just before it.
#[derive(Clone, Debug, Default)]
pub(super) struct Before {
    bodies: Vec<usize>,
    states: Vec<f64>,
}

impl Before {
    #[inline]
    pub fn clear(&mut self) {
        self.bodies.clear();
        self.states.clear();
    }

    #[inline]
    pub fn note(&mut self, body: usize, states: &[f64]) {
        self.bodies.push(body);
        self.states.extend_from_slice(states);
    }

    fn states(&self, body: usize) -> Option<&[f64]> {
        let place = self.bodies.iter().position(|&other| other == body)?;
        self.states.chunks(self.states.len() / self.bodies.len()).nth(place)
    }
}

impl<const D: usize> BodyIntegrator<D> {
    /// At the start of a run.
    pub(super) fn new(blueprint: Arc<Blueprint<D>>, params: Vec<f64>) -> Result<Self> {
        let (mut roster, mut places, start) = (Roster::default(), Vec::new(), Time::new(blueprint.settings.start_time));
        blueprint.check_memory(blueprint.bodies.bodies.len(), 0)?;
        for body in &blueprint.bodies.bodies {
            let id = roster.next_id(body.id.as_deref())?;
            places.push(Place::Held(blueprint.states_of(body, &id)?));
            roster.push(id, body.role);
        }
        let mut group = Self::without_runs(blueprint, params, roster, Plan::default(), places, start)?;
        group.timers.aim(start, 1.0);
        group.paths = group.indices().map(|body| group.present_path(body)).collect();
        group.place_all();
        group.largest(&[]).map_or(Ok(()), |body| group.check_size(group.id(body), group.radius(body), &[body]))?;
        let islands = group.new_islands(group.islands.places.clone())?;
        group.take_islands(islands);
        Ok(group)
    }

    /// With no runs, paths or crowd yet, and nothing due.
    pub(super) fn without_runs(
        blueprint: Arc<Blueprint<D>>,
        params: Vec<f64>,
        roster: Roster,
        plan: Plan,
        places: Vec<Place>,
        now: Time,
    ) -> Result<Self> {
        let (rules, count) = (Rules::new(&blueprint, &params)?, roster.len());
        Ok(Self {
            islands: Islands::new(&blueprint, plan, &roster, places, &params)?,
            has_stale_plan: false,
            has_stale_links: false,
            params,
            now,
            time: now.rounded(),
            roster,
            paths: Vec::new(),
            crowd: None,
            histories: vec![History::default(); count],
            queue: Queue::new(count),
            timers: Timers::new(rules.timers.clone(), Time::new(blueprint.settings.start_time)),
            due: Vec::new(),
            awake: VecDeque::new(),
            is_awake: vec![false; count],
            unsurveyed: Vec::new(),
            placed: Vec::new(),
            counts: vec![0; blueprint.names.events.len()],
            changes: FxHashMap::default(),
            steps: 0,
            before: Before::default(),
            regularised: 0,
            first_collapse: None,
            oddities: Vec::new(),
            log: BodyLog(Firings::new(Arc::clone(&blueprint.names))),
            meter: Meter::default(),
            tracks: Tracks::new(Arc::clone(&blueprint)),
            blueprint,
            rules,
        })
    }

    /// The present time.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The index of every body that the run has had. If some may have been removed, use [`present`](Self::present).
    pub fn indices(&self) -> std::ops::Range<usize> {
        0..self.roster.len()
    }

    /// The index of every body that has not been removed, in order.
    pub fn present(&self) -> impl Iterator<Item = usize> + Clone {
        self.roster.present()
    }

    /// Whether there is such a body, and it has not been removed.
    pub fn contains(&self, body: usize) -> bool {
        self.islands.states(body).is_some()
    }

    /// The id of a body, also of one that has been removed.
    pub fn id(&self, body: usize) -> &str {
        self.roster.id(body)
    }

    /// The index of the body with an id. That of a body which has been removed is an error.
    pub fn index_of(&self, id: &str) -> Result<usize> {
        self.roster.index_of(id)
    }

    /// The position of a body's centre.
    #[track_caller]
    pub fn position(&self, body: usize) -> SVector<f64, D> {
        self.derivative(body, 0)
    }

    /// The way from the centre of one body to that of another, or in a periodic box to its nearest image.
    #[track_caller]
    pub fn offset(&self, from: usize, to: usize) -> SVector<f64, D> {
        periodic::offset(self.blueprint.periodic.as_ref(), self.position(from), self.position(to))
    }

    /// The velocity of a body.
    #[track_caller]
    pub fn velocity(&self, body: usize) -> SVector<f64, D> {
        self.derivative(body, 1)
    }

    /// At a hit, the velocity that one of its bodies had just before it, also if that has since been removed.
    /// Otherwise the same as [`velocity`](Self::velocity).
    #[track_caller]
    pub fn velocity_before(&self, body: usize) -> SVector<f64, D> {
        match self.before.states(body) {
            Some(states) => Point::from_column_slice(&states[D..2 * D]),
            None => self.velocity(body),
        }
    }

    /// The mass of a body.
    #[track_caller]
    pub fn mass(&self, body: usize) -> f64 {
        self.states(body)[Body::<D>::MASS]
    }

    /// The radius of a body.
    #[track_caller]
    pub fn radius(&self, body: usize) -> f64 {
        self.states(body)[Body::<D>::RADIUS]
    }

    /// A body's value of a variable.
    #[track_caller]
    pub fn get(&self, body: usize, variable: Var) -> f64 {
        self.states(body)[known(variable.state_index(&self.blueprint.names))]
    }

    /// At a hit, the value that a body's variable had just before it. Otherwise the same as [`get`](Self::get).
    #[track_caller]
    pub fn get_before(&self, body: usize, variable: Var) -> f64 {
        match self.before.states(body) {
            Some(states) => states[known(variable.state_index(&self.blueprint.names))],
            None => self.get(body, variable),
        }
    }

    /// The value of a param.
    #[track_caller]
    pub fn param(&self, param: impl ParamKey) -> f64 {
        self.params[known(param.param_index(&self.blueprint.names))]
    }

    /// The other bodies whose centres are at most `distance` from this one's, in the order of their indices. Only the
    /// first call passes over all bodies.
    #[track_caller]
    pub fn neighbours(&mut self, body: usize, distance: f64) -> Vec<usize> {
        known(self.roster.checked(body));
        if self.crowd.is_none() {
            self.gather_crowd();
        }
        self.crowd.as_mut().map_or_else(Vec::new, |crowd| crowd.neighbours(body, distance, &self.paths, self.now))
    }

    /// Moves a body. If it then overlaps another or is behind a wall, the run fails when it goes on.
    pub fn set_position(&mut self, body: usize, position: impl Into<SVector<f64, D>>) -> Result<()> {
        self.edit(body, 0, self.blueprint.wrap(position.into()).as_slice())?;
        self.follow_jump(body);
        self.placed.push(body);
        Ok(())
    }

    /// Changes the velocity of a body. If it is then past a speed cap, the run fails when it goes on.
    pub fn set_velocity(&mut self, body: usize, velocity: impl Into<SVector<f64, D>>) -> Result<()> {
        if self.roster.role(self.roster.checked(body)?).is_fixed {
            let id = self.id(body);
            return Err(Error::invalid(format!("the body `{id}` is fixed, and has no velocity to set")).about(id));
        }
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
        let rules = Rules::new(&self.blueprint, &params)?;
        self.timers.check(&rules.timers, self.now, &self.blueprint.names.events)?;
        self.wake_all()?;
        if let Err(error) = self.islands.assign_param(index, value) {
            return self.islands.assign_param(index, self.params[index]).and(Err(error));
        }
        self.params = params;
        self.tracks.note_params(self.time, &self.params);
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
    #[track_caller]
    pub(super) fn states(&self, body: usize) -> &[f64] {
        match self.islands.states(body) {
            Some(states) => states,
            None => unreachable!("the body {} has no states", known(self.roster.checked(body))),
        }
    }

    pub(super) fn profile(&self, body: usize) -> Profile {
        Profile {
            radius: self.islands.states(body).map_or(0.0, |it| it[Body::<D>::RADIUS]),
            role: self.roster.role(body),
        }
    }

    #[inline]
    #[track_caller]
    fn derivative(&self, body: usize, order: usize) -> Point<D> {
        match self.islands.island_of(body) {
            Some(island) if !self.is_awake[island] => self.paths[body].derivative(order, self.now),
            _ => Point::from_column_slice(&self.states(body)[order * D..][..D]),
        }
    }

    /// For a body that is awake, or on no island.
    pub(super) fn present_path(&self, body: usize) -> Path<D> {
        let Some(states) = self.islands.states(body) else { return Path::still(self.now, Point::zeros()) };
        let [position, velocity] = [0, D].map(|first| Point::from_column_slice(&states[first..][..D]));
        if self.roster.role(body).is_fixed {
            Path::still(self.now, position)
        } else {
            Path::instant(self.now, position, velocity)
        }
    }

    /// Takes in that such a body is somewhere else.
    pub(super) fn follow_jump(&mut self, body: usize) {
        self.paths[body] = self.present_path(body);
        self.follow_path(body);
        self.outdate_links();
    }

    fn edit(&mut self, body: usize, slot: usize, values: &[f64]) -> Result<()> {
        let (id, names) = (self.id(self.roster.checked(body)?), &self.blueprint.names.states[slot..]);
        Names::check_finite("the value of", names, values).map_err(|error| of_body(error, id))?;
        self.wake_body(body)?;
        self.islands.assign(body, slot, values);
        self.histories[body] = History::default();
        Ok(())
    }

    /// Treats every body as just put where it is.
    pub(super) fn place_all(&mut self) {
        self.placed = self.present().collect();
        if !self.rules.pairs.is_empty() || self.blueprint.periodic.is_some() {
            self.gather_crowd();
        }
    }

    fn gather_crowd(&mut self) {
        let lease = |body: usize| Lease::new(self.profile(body), self.paths[body].position(self.now), 0.0, self.now, 0);
        let mut crowd = self.crowd_with(0.0, self.indices().map(lease));
        crowd.fit_leash(&self.paths, self.now);
        (self.crowd, self.unsurveyed) = (Some(crowd), self.present().collect());
    }

    pub(super) fn crowd_with(&self, leash: f64, leases: impl Iterator<Item = Lease<D>>) -> Crowd<D> {
        let leases = leases.zip(self.indices().map(|body| self.contains(body))).collect();
        let leases = Leases::new(Reach::of(&self.rules.pairs), self.blueprint.periodic, leash, leases);
        Crowd::new(&self.rules.pairs, leases, self.roster.len())
    }
}

impl<const D: usize> fmt::Debug for BodyIntegrator<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BodyIntegrator")
            .field("time", &self.time)
            .field("bodies", &self.roster.present_count)
            .finish_non_exhaustive()
    }
}
