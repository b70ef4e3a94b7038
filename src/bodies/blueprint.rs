//! A description of bodies that has been checked, with its settings.

use std::sync::Arc;

use super::pair_force::PairForce;
use super::periodic::PeriodicBox;
use super::plan::Plan;
use super::roster::Roster;
use super::rules::Trigger;
use super::scenery::Scenery;
use super::{Bodies, Body, Point};
use crate::error::{Error, Result};
use crate::hybrid::Compiled;
use crate::model::{Fingerprint, Method, Names, Settings, StateKey};
use crate::run::Identity;
use crate::tape::Partners;

/// Bytes that a body takes in all, and for each rule of its own: about what was measured, rounded up.
const BYTES_PER_BODY: f64 = 6144.0;
const BYTES_PER_RULE: f64 = 1024.0;

/// What never changes during a run.
#[derive(Debug)]
pub(super) struct Blueprint<const D: usize> {
    pub bodies: Bodies<D>,
    pub names: Arc<Names>,
    pub settings: Settings,
    pub periodic: Option<PeriodicBox<D>>,
    pub scenery: Scenery<D>,
    bytes_per_pair: usize,
}

impl<const D: usize> Blueprint<D> {
    pub fn new(bodies: &Bodies<D>, settings: Settings) -> Result<Self> {
        bodies.names.check_unique()?;
        settings.check()?;
        let fault = if bodies.bodies.is_empty() {
            "there are no bodies"
        } else if settings.method.is_some_and(|method| method.first(Method::Taylor) != Method::Taylor) {
            "bodies are integrated by the methods `auto` and `taylor` only"
        } else if bodies.cutoff.is_some() && bodies.pair_force.is_none() {
            "there is a cutoff, but no pair force"
        } else if bodies.periodic.is_some() && bodies.pair_force.is_some() && bodies.cutoff.is_none() {
            "in a periodic box the pair force needs a `cutoff`, or it would act between endless images"
        } else {
            let pair_force = bodies.pair_model().map(|model| PairForce::new(&model, settings, bodies.bodies.len()));
            return Ok(Self {
                bytes_per_pair: pair_force.transpose()?.map_or(0, |force| force.bytes_per_pair()),
                periodic: bodies.periodic.map(PeriodicBox::new).transpose()?,
                scenery: Scenery::new(bodies)?,
                names: Arc::new(bodies.names.clone()),
                bodies: bodies.clone(),
                settings,
            });
        };
        Err(Error::invalid(fault))
    }

    /// The number of states of each body.
    #[inline]
    pub fn width(&self) -> usize {
        self.bodies.defaults.len()
    }

    pub fn check_memory(&self, count: usize, pairs: usize) -> Result<()> {
        let each = BYTES_PER_BODY + BYTES_PER_RULE * self.bodies.own_rules.len() as f64;
        let bytes = count as f64 * each + pairs as f64 * self.bytes_per_pair as f64;
        if bytes <= self.bodies.memory_limit as f64 {
            return Ok(());
        }
        let [needed, limit] = [bytes, self.bodies.memory_limit as f64].map(|bytes| bytes / f64::from(1 << 20));
        Err(Error::invalid(format!(
            "{count} bodies need about {needed:.1} MiB, but the limit is {limit:.1} MiB; `Bodies::memory_limit` raises it"
        )))
    }

    /// Checks a body by itself, and gives its states.
    pub fn states_of(&self, body: &Body<D>, id: &str) -> Result<Box<[f64]>> {
        body.check(id)?;
        let (mut states, position) = (Box::<[f64]>::from(&self.bodies.defaults[..]), self.wrap(body.position));
        let given = position.iter().chain(&body.velocity).chain([&body.mass, &body.radius]);
        states.iter_mut().zip(given).for_each(|(state, &value)| *state = value);
        let mut set_variables = || {
            for &(variable, value) in &body.variables {
                states[variable.state_index(&self.names)?] = value;
            }
            Names::check_finite("the initial value of", &self.names.states, &states)
        };
        set_variables().map_err(|error| of_body(error, id))?;
        Ok(states)
    }

    /// One that is not finite stays so, to be refused.
    pub fn wrap(&self, position: Point<D>) -> Point<D> {
        self.periodic.filter(|_| position.iter().all(|it| it.is_finite())).map_or(position, |it| it.wrap(position))
    }

    /// The system of the islands of a plan.
    pub fn compile(&self, plan: &Plan, roster: &Roster) -> Result<Compiled> {
        let (seats, moving) = (plan.moving_seats() + plan.fixed.len(), plan.moving_seats());
        let is_named = |seat: usize| !plan.is_apart() || seat > 0;
        let prefix = |seat: usize| {
            if is_named(seat) { format!("{}: ", roster.id(plan.body_in(0, seat))) } else { String::new() }
        };
        let prefixes = Vec::from_iter((0..seats).map(prefix));
        // A body on an island of its own has the pairs of a test particle.
        let exerts = |seat: usize| is_named(seat) && roster.role(plan.body_in(0, seat)).exerts;
        let receiver = |seat: u32, other: u32| {
            if (seat as usize) < moving && exerts(other as usize) { seat } else { seats as u32 }
        };
        let pairs =
            plan.pairs.iter().map(|&bodies @ [a, b]| Partners { bodies, receivers: [receiver(a, b), receiver(b, a)] });
        match self.bodies.pair_model().filter(|_| plan.is_looped(self.bodies.cutoff.is_some())) {
            Some(of_two) => {
                let model = self.bodies.looped_model(&prefixes, moving);
                PairForce::new(&of_two, self.settings, seats)?.compile(&model, seats, pairs.collect())
            }
            None => Compiled::new(&self.bodies.written_model(&prefixes, moving, pairs), self.settings),
        }
    }

    /// It covers all that acts on the bodies, and not the bodies themselves.
    pub fn identity(&self) -> Identity {
        let Bodies { cutoff, periodic, triggers, .. } = &self.bodies;
        let triggers = triggers.iter().map(|(event, trigger)| {
            let own = match trigger {
                Trigger::Collision(restitution) => Fingerprint::of_list("collision", [restitution]),
                Trigger::Distance(distance, direction) => {
                    Fingerprint::of_list("distance", [distance]).parts([Fingerprint::of_crossing(*direction)])
                }
                Trigger::At(times) => Fingerprint::of_list("at", times),
                Trigger::Every(period) => Fingerprint::of_list("every", [period]),
                Trigger::Cap(speed) => Fingerprint::of_list("cap", [speed]),
            };
            own.words([*event as u64])
        });
        let fingerprint = self.bodies.lone_model().fingerprint().parts(triggers).parts([
            self.bodies.pair_model().map_or(Fingerprint::of("no pairs"), |it| it.fingerprint()),
            Fingerprint::of_list("cutoff", cutoff),
            Fingerprint::of("periodic").words(periodic.iter().flatten().flatten().map(|end| end.to_bits())),
        ]);
        Identity::new(&self.names, &self.settings, Method::Taylor, fingerprint.0)
    }
}

/// An error as that of one body.
pub(super) fn of_body(error: Error, id: &str) -> Error {
    error.reworded(|message| format!("for the body `{id}`, {message}")).about(id)
}
