//! What bodies take along to the islands of a new plan: contacts, sides, cooldowns, timers, delays and conditions.
//!
//! The old runs have nothing left to do at this instant. To the new ones, it is as if the states had just been set.

use rustc_hash::FxHashMap;

use super::islands::Islands;
use super::plan::Plan;
use crate::error::Result;
use crate::events::{Conditions, Due, Events, Review, RunState, Side, Truth};
use crate::lower::Equations;
use crate::model::ModeSlot;
use crate::numeric::Time;

#[derive(Default)]
pub(super) struct Transfer {
    bodies: FxHashMap<usize, BodyMemory>,
    switches: FxHashMap<SwitchName, SwitchMemory>,
}

/// Its events, timers and watches are numbered as if it were alone.
struct BodyMemory {
    anchor: Vec<f64>,
    rests: Vec<bool>,
    gaps: Vec<Side>,
    crossings: Vec<Side>,
    cooling_until: Vec<Option<Time>>,
    counts: Vec<u64>,
    truths: Vec<Truth>,
    due: Vec<(Time, Due)>,
}

/// The values in its slots of the mode, and the sides of its watches.
type SwitchMemory = (Vec<f64>, Vec<Side>);

/// What a switch is known by in any model: the bodies that it reads, its text, and how many like it come before.
type SwitchName = (Vec<usize>, String, usize);

/// Where a model keeps what belongs to each moving body. Every kind of thing is listed seat after seat.
struct Seating<'a> {
    equations: &'a Equations,
    plan: &'a Plan,
    width: usize,
    /// By the seats that they read.
    switches: Vec<SwitchName>,
}

impl<'a> Seating<'a> {
    fn new(equations: &'a Equations, plan: &'a Plan, width: usize) -> Self {
        let (slots, mut seen) = (equations.slots, FxHashMap::default());
        let name = |input: usize| match input.checked_sub(slots.time()) {
            None => format!("state {}", input % width),
            Some(_) if input >= slots.first_of_mode() => "mode".to_owned(),
            Some(place) => format!("input {place}"),
        };
        let switches = equations.switches.iter().map(|switch| {
            let states = equations.graph.inputs_of(switch.written).filter(|input| slots.states().contains(input));
            let mut seats = Vec::from_iter(states.map(|state| state / width));
            seats.sort_unstable();
            seats.dedup();
            let text = equations.graph.describe(switch.function, &name);
            let count: &mut usize = seen.entry((seats.clone(), text.clone())).or_default();
            *count += 1;
            (seats, text, *count)
        });
        Self { equations, plan, width, switches: switches.collect() }
    }

    /// The part that belongs to a seat of some things, which number `count` in all.
    fn share(&self, count: usize, seat: usize) -> std::ops::Range<usize> {
        let each = count / self.plan.moving_seats();
        seat * each..(seat + 1) * each
    }

    fn crossings(&self, seat: usize) -> std::ops::Range<usize> {
        let (first, share) = (self.equations.surfaces.len(), self.share(self.equations.crossings.len(), seat));
        first + share.start..first + share.end
    }

    /// The seat that something due belongs to, and the same as of a body in another.
    fn reseat(&self, due: Due, to: usize) -> (usize, Due) {
        let split = |index: usize, count: usize| {
            let each = self.share(count, 0).len();
            (index / each, to * each + index % each)
        };
        let (events, timers) = (self.equations.rules.len(), self.equations.timers.len());
        match due {
            Due::Timer(timer) => (split(timer, timers).0, Due::Timer(split(timer, timers).1)),
            Due::Scheduled(event) => (split(event, events).0, Due::Scheduled(split(event, events).1)),
            Due::Delayed(event, way) => (split(event, events).0, Due::Delayed(split(event, events).1, way)),
        }
    }

    /// Each switch of an island, with its slots and its watches.
    fn switches_on(&self, island: usize) -> impl Iterator<Item = (SwitchName, Vec<ModeSlot>, Vec<usize>)> {
        self.equations.switches.iter().zip(&self.switches).enumerate().map(
            move |(index, (switch, (seats, text, count)))| {
                let mut bodies = Vec::from_iter(seats.iter().map(|&seat| self.plan.body_in(island, seat)));
                bodies.sort_unstable();
                let range = switch.centre.map(|_| self.equations.range_watch(index));
                let watches = [self.equations.switch_watch(index)].into_iter().chain(range).collect();
                (
                    (bodies, text.clone(), *count),
                    [switch.latch, switch.sliding].into_iter().chain(switch.centre).collect(),
                    watches,
                )
            },
        )
    }

    fn memory(&self, run: &RunState, seat: usize) -> BodyMemory {
        let (surfaces, events) = (self.share(self.equations.surfaces.len(), seat), self.share(run.counts.len(), seat));
        let truths = run.conditions.as_ref().map_or(&[][..], |conditions| &conditions.truths);
        BodyMemory {
            anchor: run.anchor[seat * self.width..][..self.width].to_vec(),
            rests: self.equations.surfaces[surfaces.clone()].iter().map(|it| run.values.is_set(it.resting)).collect(),
            gaps: run.sides[surfaces].to_vec(),
            crossings: run.sides[self.crossings(seat)].to_vec(),
            cooling_until: run.cooling_until[events.clone()].to_vec(),
            counts: run.counts[events].to_vec(),
            truths: truths[self.share(truths.len(), seat)].to_vec(),
            due: Vec::new(),
        }
    }

    fn recall(&self, memory: &BodyMemory, seat: usize, run: &mut RunState, truths: &mut [Truth]) {
        let (surfaces, events) = (self.share(self.equations.surfaces.len(), seat), self.share(run.counts.len(), seat));
        run.anchor.state_mut()[seat * self.width..][..self.width].copy_from_slice(&memory.anchor);
        for (surface, &rests) in self.equations.surfaces[surfaces.clone()].iter().zip(&memory.rests) {
            run.values.set(surface.resting, rests);
        }
        run.sides[surfaces].copy_from_slice(&memory.gaps);
        run.sides[self.crossings(seat)].copy_from_slice(&memory.crossings);
        run.cooling_until[events.clone()].copy_from_slice(&memory.cooling_until);
        run.counts[events].copy_from_slice(&memory.counts);
        let conditions = self.share(truths.len(), seat);
        truths[conditions].copy_from_slice(&memory.truths);
        memory.due.iter().for_each(|&(time, due)| run.timers.book(time, self.reseat(due, seat).1));
    }
}

impl Transfer {
    pub fn out_of(islands: &mut Islands, width: usize) -> Self {
        let (equations, plan, mut transfer) =
            (islands.system().equations.clone(), islands.plan.clone(), Self::default());
        let seating = Seating::new(&equations, &plan, width);
        for island in islands.all() {
            let run = &mut islands.engine(island).run;
            run.close();
            let mut memories = Vec::from_iter((0..plan.moving_seats()).map(|seat| seating.memory(run, seat)));
            for (time, due) in run.timers.booked() {
                let (seat, due) = seating.reseat(due, 0);
                memories[seat].due.push((time, due));
            }
            transfer.bodies.extend((0..).map(|seat| plan.body_in(island, seat)).zip(memories));
            for (name, slots, watches) in seating.switches_on(island) {
                let values = slots.into_iter().map(|slot| run.values.of(slot)).collect();
                transfer.switches.insert(name, (values, watches.into_iter().map(|watch| run.sides[watch]).collect()));
            }
        }
        transfer
    }

    /// The islands have just been launched. A body that had none keeps what it has from that.
    pub fn into_islands(self, islands: &mut Islands, width: usize) -> Result<()> {
        let (equations, plan) = (islands.system().equations.clone(), islands.plan.clone());
        let seating = Seating::new(&equations, &plan, width);
        for island in islands.all() {
            let (engine, memory) = (islands.engine(island), |seat: usize| self.bodies.get(&plan.body_in(island, seat)));
            let mut run =
                RunState { timers: engine.run.timers.for_run(engine.run.start, 1.0), ..RunState::clone(&engine.run) };
            let of_newcomers =
                engine.run.timers.booked().filter(|&(_, due)| memory(seating.reseat(due, 0).0).is_none());
            of_newcomers.for_each(|(time, due)| run.timers.book(time, due));
            run.anchor.clone_from(&run.values);
            // The condition of a newcomer counts as having held, unless it fires at the start.
            let has_held = engine.system.condition_events().iter().map(|&event| !engine.system.fires_at_start(event));
            let mut truths = Vec::from_iter(has_held.map(|now| Truth { now, from_now_on: now }));
            for (seat, memory) in (0..plan.moving_seats()).filter_map(|seat| Some((seat, memory(seat)?))) {
                seating.recall(memory, seat, &mut run, &mut truths);
            }
            for (name, slots, watches) in seating.switches_on(island) {
                let Some((values, sides)) = self.switches.get(&name) else { continue };
                slots.into_iter().zip(values).for_each(|(slot, &value)| run.values.set(slot, value));
                watches.into_iter().zip(sides).for_each(|(watch, &side)| run.sides[watch] = side);
            }
            run.anchor.mode_mut().copy_from_slice(run.values.mode());
            if let Some(conditions) = &mut run.conditions {
                (**conditions, run.review) = (Conditions { truths, ..Conditions::default() }, Review::AtOnce);
            }
            engine.resume(run)?;
        }
        Ok(())
    }
}
