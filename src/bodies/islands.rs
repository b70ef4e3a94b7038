//! Many runs of one compiled model, which take turns in one engine.
//!
//! Where bodies move apart, an island has the index of its body. Where they move together, there is only island 0.

use std::sync::Arc;

use super::Point;
use super::blueprint::Blueprint;
use super::path::Path;
use super::periodic::PeriodicBox;
use super::plan::Plan;
use super::roster::Roster;
use crate::error::Result;
use crate::events::{Engine, NEVER, Run, Turn};
use crate::hybrid::Compiled;
use crate::numeric::Time;
use crate::run::{Description, ProgressMonitor};

#[derive(Clone, Debug)]
pub(super) struct Islands {
    pub plan: Arc<Plan>,
    /// One for each body.
    pub places: Vec<Place>,
    pub monitors: Vec<ProgressMonitor>,
    engine: Engine<Compiled>,
    /// The island whose run is in the engine.
    resident: usize,
    /// The other runs, in no order. One that leaves the engine takes the place of the next, which saves moving it twice.
    parked: Vec<Run>,
    /// For each island but the resident, the place of its run among those.
    berths: Vec<u32>,
    /// The number of states of each body.
    width: usize,
}

/// Where the states of a body are kept.
#[derive(Clone, Debug)]
pub(super) enum Place {
    Seated {
        island: u32,
        seat: u32,
    },
    /// Those of a fixed body, or of one that waits for a new plan.
    Held(Box<[f64]>),
    Removed,
}

impl Islands {
    /// No island has a run yet.
    pub fn new<const D: usize>(
        blueprint: &Blueprint<D>,
        plan: Plan,
        roster: &Roster,
        places: Vec<Place>,
        params: &[f64],
    ) -> Result<Self> {
        let system = blueprint.compile(&plan, roster)?;
        let mut values = system.blank_values();
        values.params_mut().copy_from_slice(params);
        let mut engine = Engine::new(system, values, blueprint.settings.start_time)?;
        engine.workspace = plan.is_apart().then(Box::default);
        let count = if plan.is_apart() { roster.len() } else { 1 };
        Ok(Self {
            plan: Arc::new(plan),
            places,
            monitors: vec![ProgressMonitor::default(); count],
            engine,
            resident: 0,
            parked: vec![Run::default(); count],
            berths: (0..count as u32).collect(),
            width: blueprint.width(),
        })
    }

    /// Makes room for the island of one more body, and holds its states until that is launched.
    pub fn hold(&mut self, states: Box<[f64]>) {
        self.places.push(Place::Held(states));
        if self.plan.is_apart() {
            self.berths.push(self.parked.len() as u32);
            self.parked.push(Run::default());
            self.monitors.push(ProgressMonitor::default());
        }
    }

    /// Gives the engine a run for an island that is yet to begin.
    pub fn reset(&mut self, island: usize, params: &[f64]) -> Result<&mut Engine<Compiled>> {
        if island != self.resident {
            let berth = self.make_resident(island);
            self.parked[berth] = std::mem::take(&mut self.engine.run);
        }
        let (mut values, start_time) = (self.engine.system.blank_values(), self.engine.system.settings().start_time);
        values.params_mut().copy_from_slice(params);
        self.engine.reset(values, start_time)?;
        Ok(&mut self.engine)
    }

    /// Begins the run of an island from the states that are held, and seats its moving bodies.
    pub fn launch(&mut self, island: usize, params: &[f64], now: Time) -> Result<()> {
        self.reset(island, params)?.run.join_at(now);
        for seat in 0..self.plan.moving_seats() + self.plan.fixed.len() {
            if let Place::Held(states) = &self.places[self.plan.body_in(island, seat)] {
                (seat * self.width..).zip(states).for_each(|(state, &value)| self.engine.run.set_state(state, value));
            }
        }
        self.engine.aim(NEVER)?;
        self.seat(island);
        Ok(())
    }

    /// Leaves the states of an island's moving bodies to its run.
    pub fn seat(&mut self, island: usize) {
        for seat in 0..self.plan.moving_seats() {
            let place = &mut self.places[self.plan.body_in(island, seat)];
            if !matches!(place, Place::Removed) {
                *place = Place::Seated { island: island as u32, seat: seat as u32 };
            }
        }
    }

    /// A body that shares an island stays in that model until there is a new plan.
    pub fn remove(&mut self, body: usize) {
        if self.plan.is_apart() {
            *self.run_mut(body) = Run::default();
        }
        self.places[body] = Place::Removed;
    }

    /// The islands that have runs.
    pub fn all(&self) -> Vec<usize> {
        match self.plan.is_apart() {
            true => (0..self.places.len()).filter_map(|body| self.island_of(body)).collect(),
            false => vec![0],
        }
    }

    #[inline]
    pub fn island_of(&self, body: usize) -> Option<usize> {
        if let Some(&Place::Seated { island, .. }) = self.places.get(body) { Some(island as usize) } else { None }
    }

    /// The body that has a state of this name.
    pub fn body_with_state(&self, island: usize, name: &str) -> Option<usize> {
        let states = &self.engine.system.names().states[..self.plan.moving_seats() * self.width];
        Some(self.plan.body_in(island, states.iter().position(|state| state == name)? / self.width))
    }

    pub fn system(&self) -> &Compiled {
        &self.engine.system
    }

    #[inline]
    pub fn engine(&mut self, island: usize) -> &mut Engine<Compiled> {
        if island != self.resident {
            let berth = self.make_resident(island);
            self.engine.exchange(&mut self.parked[berth]);
        }
        &mut self.engine
    }

    /// Returns the island's berth, which passes to the last resident.
    #[inline]
    fn make_resident(&mut self, island: usize) -> usize {
        let berth = self.berths[island];
        self.berths[std::mem::replace(&mut self.resident, island)] = berth;
        berth as usize
    }

    // These three are not generic, so the engine is compiled once here, and not again in each program that has bodies.

    pub fn take_turn(&mut self, island: usize) -> Result<Turn> {
        self.engine(island).take_turn()
    }

    /// Moves an island that waits to its stop.
    pub fn advance(&mut self, island: usize) -> Result<()> {
        self.engine(island).advance(NEVER, None).map(drop)
    }

    pub fn interrupt_at(&mut self, island: usize, time: Time) -> Result<()> {
        self.engine(island).interrupt_at(time)
    }

    /// The island that took the last turn, with its engine and its monitor.
    pub fn resident(&mut self) -> (usize, &mut Engine<Compiled>, &mut ProgressMonitor) {
        (self.resident, &mut self.engine, &mut self.monitors[self.resident])
    }

    #[inline]
    pub fn run(&self, island: usize) -> &Run {
        if island == self.resident { &self.engine.run } else { &self.parked[self.berths[island] as usize] }
    }

    #[inline]
    fn run_mut(&mut self, island: usize) -> &mut Run {
        if island == self.resident { &mut self.engine.run } else { &mut self.parked[self.berths[island] as usize] }
    }

    /// A body's states, as of the time that its island has reached. None if there is no such body.
    #[inline]
    pub fn states(&self, body: usize) -> Option<&[f64]> {
        match *self.places.get(body)? {
            Place::Seated { island, seat } => {
                Some(&self.run(island as usize).values[seat as usize * self.width..][..self.width])
            }
            Place::Held(ref states) => Some(states),
            Place::Removed => None,
        }
    }

    /// Sets some of a body's states, from the one at `slot`. Each island that has it must be at the present time.
    #[inline]
    pub fn assign(&mut self, body: usize, slot: usize, values: &[f64]) {
        match self.places[body] {
            Place::Seated { island, seat } => self.assign_seat(island as usize, seat as usize, slot, values),
            Place::Held(ref mut states) => {
                states[slot..][..values.len()].copy_from_slice(values);
                if let Some(seat) = self.plan.fixed_seat(body) {
                    self.all().into_iter().for_each(|island| self.assign_seat(island, seat, slot, values));
                }
            }
            Place::Removed => {}
        }
    }

    #[inline]
    fn assign_seat(&mut self, island: usize, seat: usize, slot: usize, values: &[f64]) {
        let (first, run) = (seat * self.width + slot, self.run_mut(island));
        values.iter().zip(first..).for_each(|(&value, state)| run.set_state(state, value));
    }

    /// Every island must be at the present time.
    pub fn assign_param(&mut self, param: usize, value: f64) -> Result<()> {
        self.all().into_iter().try_for_each(|island| {
            let engine = self.engine(island);
            engine.run.set_param(param, value);
            engine.refresh_timers()
        })
    }

    /// Tells each listed pair whether it `is_within` the cutoff, and its shift. Returns how many are within.
    pub fn link_pairs<const D: usize>(
        &mut self,
        is_within: impl Fn([usize; 2]) -> bool,
        periodic: Option<&PeriodicBox<D>>,
    ) -> usize {
        let (Engine { system, run, .. }, mut count) = (&mut self.engine, 0);
        let Some(pairs) = &system.equations.pairs else { return 0 };
        for (pair, seats) in self.plan.pairs.iter().enumerate() {
            let [a, b] =
                seats.map(|seat| Point::<D>::from_column_slice(&run.values[seat as usize * self.width..][..D]));
            let is_within = is_within(seats.map(|seat| self.plan.body_in(0, seat as usize)));
            let (mut params, slots) = ([f64::from(is_within); 4], pairs.own_params(pair));
            periodic.inspect(|periodic| params[1..=D].copy_from_slice(periodic.nearest_shift(b - a).as_slice()));
            run.set_mode(slots.start, &params[..slots.len()]);
            count += usize::from(is_within);
        }
        count
    }

    /// Reads the paths of the bodies on the island that took the last turn, and now waits until `end`.
    #[inline]
    pub fn read_paths<const D: usize>(&self, end: Time, paths: &mut [Path<D>]) {
        let (run, segment, seats) = (&self.engine.run, self.engine.run.segment(), self.plan.moving_seats());
        for seat in 0..seats {
            let path = &mut paths[self.plan.body_in(self.resident, seat)];
            path.origin = run.open.map_or(run.time, |open| open.origin);
            (path.scale, path.end) = (segment.scale, end);
            path.terms.clear();
            path.terms.push(Point::from_column_slice(&run.anchor[seat * self.width..][..D]));
        }
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let (seat, axis) =
                    if state < self.width { (0, state) } else { (state / self.width, state % self.width) };
                if axis < D && seat < seats {
                    let (path, rows) = (&mut paths[self.plan.body_in(self.resident, seat)], bundle.rows(&segment.rows));
                    let length = rows.iter().rposition(|row| row.0[lane] != 0.0).map_or(0, |degree| degree + 1);
                    path.terms.resize(path.terms.len().max(length), Point::zeros());
                    path.terms.iter_mut().zip(rows).for_each(|(term, row)| term[axis] = row.0[lane]);
                }
            }
        }
    }
}
