//! The members of a batch that one thread runs side by side.
//!
//! Each member is a whole integrator, with the engine of any other run. It goes on alone until it needs the series of a step.
//! In each *round*, those that wait in one mode have their series expanded together. A quiet step then ends in its lane; for
//! any other, the member takes its series home. A member that ends gives its seat to the next input.

use std::sync::Arc;

use super::driver::{Pause, check_budget};
use super::integrator::Integrator;
use super::observer::Observer;
use super::outcome::Outcome;
use super::queue::Queue;
use crate::error::Result;
use crate::events::{AwaitedStep, Fired};
use crate::numeric::Cpu;
use crate::step::{Lanes, Spread};

/// A round costs about as much as this many steps alone, so fewer members do not share one.
const FEWEST_IN_A_ROUND: usize = 3;

/// The modes whose memory is kept. Past it, that of the newest is replaced.
const MOST_MODES: usize = 8;

pub(super) struct Team {
    /// One for each seat, whose index is its lane.
    integrators: Vec<Integrator>,
    lanes: Vec<Lanes>,
}

/// A run in progress.
struct Member<Input> {
    place: usize,
    input: Input,
    until: f64,
}

/// Where a member has got to.
enum Progress {
    Awaits(AwaitedStep),
    Ended(Outcome),
}

impl Team {
    /// It has no more seats than its share of the members, so as to leave the rest to other threads.
    pub fn new(original: &Integrator, share: usize) -> Self {
        let cpu = original.compiled().target().map_or(Cpu::Portable, |target| target.cpu.widest());
        Self { integrators: vec![original.clone(); cpu.lanes().min(share)], lanes: Vec::new() }
    }

    pub fn work<Input: Observer, T>(
        &mut self,
        queue: &dyn Queue<Input, T>,
        start: &dyn Fn(&mut Integrator, &mut Input) -> Result<f64>,
        finish: &dyn Fn(&Integrator, Input, Result<Outcome>) -> T,
    ) {
        // Hands in a result, and takes inputs until one of them awaits a step.
        let refill = |integrator: &mut Integrator, mut finished: Option<(usize, T)>| loop {
            let (place, mut input) = queue.exchange(finished)?;
            let begun =
                start(integrator, &mut input).and_then(|until| Ok((until, integrator.begin(until, &mut input)?)));
            let ending = match begun {
                Ok((until, Progress::Awaits(step))) => return Some((Member { place, input, until }, step)),
                Ok((_, Progress::Ended(outcome))) => Ok(outcome),
                Err(error) => Err(error),
            };
            finished = Some((place, finish(integrator, input, ending)));
        };
        let mut seats = Vec::from_iter(self.integrators.iter_mut().map(|integrator| refill(integrator, None)));
        // Each mode gets its turn, so that no member is left waiting for others to end.
        let mut leader = 0;
        while let Some(first) = (leader..seats.len()).chain(0..leader).find(|&seat| seats[seat].is_some()) {
            let spread = self.integrators[first].compiled().spread();
            let shares_mode = |seat: usize| {
                seats[seat].is_some()
                    && self.integrators[seat].compiled().spread().map(Arc::as_ptr) == spread.map(Arc::as_ptr)
            };
            let group = (0..seats.len()).fold(0_u32, |group, seat| group | u32::from(shares_mode(seat)) << seat);
            let in_group = |seat: &usize| group >> seat & 1 == 1;
            leader = (first + 1) % seats.len();

            let shared = spread
                .filter(|spread| group.count_ones() as usize >= FEWEST_IN_A_ROUND && seats.len() <= spread.lanes());
            let mut lanes = shared.map(|spread| memory_for(spread, &mut self.lanes));
            if let (Some(lanes), Some((_, step))) = (&mut lanes, &seats[first]) {
                for seat in (0..seats.len()).filter(in_group) {
                    seats[seat].iter().for_each(|(_, step)| self.integrators[seat].engine.load_lane(step, lanes, seat));
                }
                step.expand(lanes);
            }
            for seat in (0..seats.len()).filter(in_group) {
                let (integrator, Some((member, step))) = (&mut self.integrators[seat], &mut seats[seat]) else {
                    continue;
                };
                let ending = match integrator.take_step(step, lanes.as_deref().map(|lanes| (lanes, seat)), member) {
                    Ok(Progress::Awaits(next)) => {
                        *step = next;
                        continue;
                    }
                    Ok(Progress::Ended(outcome)) => Ok(outcome),
                    Err(error) => Err(error),
                };
                let finished =
                    seats[seat].take().map(|(member, _)| (member.place, finish(integrator, member.input, ending)));
                seats[seat] = refill(integrator, finished);
            }
        }
    }
}

fn memory_for<'a>(spread: &Arc<Spread>, known: &'a mut Vec<Lanes>) -> &'a mut Lanes {
    let place = known.iter().position(|lanes| Arc::ptr_eq(&lanes.spread, spread)).unwrap_or_else(|| {
        known.truncate(MOST_MODES - 1);
        known.push(Lanes::new(Arc::clone(spread)));
        known.len() - 1
    });
    &mut known[place]
}

/// [`run_observed`](Integrator::run_observed), in pieces.
impl Integrator {
    fn begin(&mut self, until: f64, observer: &mut impl Observer) -> Result<Progress> {
        self.pending_end.take().transpose()?;
        self.resume(until)?;
        self.go_on(None, until, observer)
    }

    /// Takes an awaited step, from the series in a lane or else alone, and goes on to the next.
    #[inline(always)]
    fn take_step(
        &mut self,
        step: &AwaitedStep,
        lane: Option<(&Lanes, usize)>,
        member: &mut Member<impl Observer>,
    ) -> Result<Progress> {
        let Member { input: observer, until, .. } = member;
        let may_be_quiet = self.allows_quiet_step();
        let pause = match lane.map(|(lanes, lane)| self.engine.step_in_lane(step, lanes, lane, may_be_quiet)) {
            Some(Some(from_time)) => self.report_step(from_time, observer),
            Some(None) => self.tick_fully(*until, observer),
            None => self.tick(*until, observer),
        };
        self.go_on(pause?, *until, observer)
    }

    #[inline(always)]
    fn go_on(&mut self, mut pause: Option<Pause<Fired>>, until: f64, observer: &mut impl Observer) -> Result<Progress> {
        loop {
            pause.iter().for_each(|pause| self.meter.note(pause));
            let outcome = match pause {
                None => None,
                Some(Pause::Ended(outcome)) => Some(outcome),
                Some(Pause::Fired(fired)) => self.call_back(fired, observer).and_then(|()| self.resume(until))?,
            };
            if let Some(outcome) = outcome {
                return Ok(Progress::Ended(outcome));
            }
            check_budget(self, until)?;
            self.review(until)?;
            // Derivatives take most of the time, in steps of their own.
            pause = match self.tracker.is_none().then(|| self.engine.await_step(until)).flatten() {
                Some(step) if self.compiled().spread().is_some() => return Ok(Progress::Awaits(step)),
                Some(_) => self.tick(until, observer)?,
                None => self.tick_fully(until, observer)?,
            };
        }
    }
}
