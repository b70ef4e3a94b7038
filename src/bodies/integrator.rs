//! Runs a group of bodies, and hands its events to callbacks.

use std::ops::{Deref, DerefMut};
use std::time::Instant;

use super::schedule::Tick;
use super::{Bodies, Group, Tracks};
use crate::error::{Error, ErrorKind, Result};
use crate::events::NEVER;
use crate::model::{Budget, Direction, EventId, EventKey, Settings, known};
use crate::run::{CallbackResult, Outcome};

impl<const D: usize> Bodies<D> {
    /// Checks the bodies and makes an integrator for them, with the default settings.
    ///
    /// Where they are is checked as the run begins, so that they can still be moved and params set.
    pub fn compile(&self) -> Result<BodyIntegrator<D>> {
        self.compile_with(Settings::default())
    }

    /// Checks the bodies and makes an integrator for them. The method must be Taylor's.
    pub fn compile_with(&self, settings: Settings) -> Result<BodyIntegrator<D>> {
        let (blueprint, islands) = self.build(settings)?;
        let group = Group::new(blueprint, islands, self.param_values.clone())?;
        Ok(BodyIntegrator { group, log: None, allowance: Allowance::default() })
    }
}

/// Runs bodies forward in time, in as many stages as you like. It dereferences to their [`Group`].
///
/// After an error it still holds the last good time and state, and everything recorded up to them.
#[derive(Clone, Debug)]
pub struct BodyIntegrator<const D: usize> {
    group: Group<D>,
    log: Option<Vec<BodyFiring>>,
    allowance: Allowance,
}

impl<const D: usize> BodyIntegrator<D> {
    /// Runs to a later time, unless an event stops it first.
    pub fn run(&mut self, until: f64) -> Result<Outcome> {
        self.run_with(until, |_| ())
    }

    /// Like [`run`](Self::run), with a callback for each event, impact and collision. It returns nothing, or a `Result`.
    pub fn run_with<R: CallbackResult>(
        &mut self,
        until: f64,
        mut callback: impl FnMut(&mut BodyHit<'_, D>) -> R,
    ) -> Result<Outcome> {
        if !(self.time()..NEVER).contains(&until) {
            let now = self.time();
            return Err(Error::invalid(format!("bodies run forward to a finite time, not from {now:?} to {until:?}")));
        }
        loop {
            self.allowance.check(self.group.steps).map_err(|error| error.at(self.time()))?;
            match self.group.advance(until)? {
                Tick::Busy => {}
                Tick::Ended(outcome) => return Ok(outcome),
                Tick::Fired { firing, stops } => {
                    self.allowance.events += 1;
                    self.log.iter_mut().for_each(|log| log.push(firing));
                    let mut hit = BodyHit { firing, group: &mut self.group, stops };
                    callback(&mut hit).into_result().map_err(|error| error.at(firing.time))?;
                    if hit.stops {
                        return Ok(Outcome::Stopped(firing.event));
                    }
                }
            }
        }
    }

    /// Limits the work from now on.
    pub fn set_budget(&mut self, budget: Budget) {
        self.allowance = Allowance { budget, steps_before: self.group.steps, ..Allowance::default() };
    }

    /// Keeps the [`tracks`](Self::tracks) and the [`log`](Self::log) from now on. It changes no result.
    pub fn record(&mut self) {
        self.record_events();
        self.group.tracks.begin(self.group.time, &self.group.paths);
    }

    /// Keeps the [`log`](Self::log) from now on, which takes far less memory than tracks.
    pub fn record_events(&mut self) {
        self.log.get_or_insert_default();
    }

    /// The motion since [`record`](Self::record) was called.
    pub fn tracks(&self) -> &Tracks<D> {
        &self.group.tracks
    }

    /// The events since [`record`](Self::record) or [`record_events`](Self::record_events) was called, in order.
    pub fn log(&self) -> &[BodyFiring] {
        self.log.as_deref().unwrap_or_default()
    }
}

/// A budget, and how much of it is spent.
#[derive(Clone, Debug, Default)]
struct Allowance {
    budget: Budget,
    steps_before: u64,
    events: u64,
    started: Option<Instant>,
}

impl Allowance {
    #[inline]
    fn check(&mut self, steps: u64) -> Result<()> {
        let spent = match self.budget {
            Budget { steps: Some(most), .. } if steps - self.steps_before > most => format!("{most} steps"),
            Budget { events: Some(most), .. } if self.events > most => format!("{most} events"),
            Budget { wall_clock: Some(most), .. }
                if self.started.get_or_insert_with(Instant::now).elapsed() >= most =>
            {
                format!("{most:?}")
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Budget, format!("the budget of {spent} ran out")))
    }
}

/// One firing of an event among bodies, or one impact or collision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BodyFiring {
    event: EventId,
    time: f64,
    direction: Option<Direction>,
    bodies: [usize; 2],
    body_count: usize,
}

impl BodyFiring {
    pub(super) fn new(event: EventId, time: f64, direction: Option<Direction>, bodies: &[usize]) -> Self {
        let mut firing = Self { event, time, direction, bodies: [0; 2], body_count: bodies.len() };
        firing.bodies[..bodies.len()].copy_from_slice(bodies);
        firing
    }

    /// The event or surface.
    pub fn event(&self) -> EventId {
        self.event
    }

    /// The time of the firing.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The way that the function, gap or distance crossed. A timer has none.
    pub fn direction(&self) -> Option<Direction> {
        self.direction
    }

    /// The body, or the two in the order of their indices. A timer of the whole group has none.
    pub fn bodies(&self) -> &[usize] {
        &self.bodies[..self.body_count]
    }
}

/// An event among bodies that has just fired, with its bounce or assignments made. It dereferences to the [`Group`],
/// to read and change any body.
#[derive(Debug)]
pub struct BodyHit<'a, const D: usize> {
    firing: BodyFiring,
    group: &'a mut Group<D>,
    stops: bool,
}

impl<const D: usize> BodyHit<'_, D> {
    /// What fired, as the log has it.
    pub fn firing(&self) -> BodyFiring {
        self.firing
    }

    /// Whether it is this event or surface.
    #[track_caller]
    pub fn is(&self, event: impl EventKey) -> bool {
        known(event.event_index(&self.group.blueprint.names)) == self.firing.event.index
    }

    /// The body, or the two in the order of their indices. A timer of the whole group has none.
    pub fn bodies(&self) -> &[usize] {
        self.firing.bodies()
    }

    /// Ends the run here, with [`Outcome::Stopped`]. Other events of this instant fire when it is resumed.
    pub fn stop(&mut self) {
        self.stops = true;
    }
}

macro_rules! dereference_to_group {
    ($($holder:ty),*) => {$(
        impl<const D: usize> Deref for $holder {
            type Target = Group<D>;

            fn deref(&self) -> &Group<D> {
                &self.group
            }
        }

        impl<const D: usize> DerefMut for $holder {
            fn deref_mut(&mut self) -> &mut Group<D> {
                &mut self.group
            }
        }
    )*};
}

dereference_to_group!(BodyIntegrator<D>, BodyHit<'_, D>);
