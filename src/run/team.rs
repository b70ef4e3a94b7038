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
use crate::numeric::{Batch, Cpu};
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

/// A run that awaits a step.
struct Member<Input> {
    place: usize,
    input: Input,
    until: f64,
    step: AwaitedStep,
    /// Whether its lane has the start of that step already, as after a quiet one.
    is_in_lane: bool,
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
                Ok((until, Progress::Awaits(step))) => {
                    return Some(Member { place, input, until, step, is_in_lane: false });
                }
                Ok((_, Progress::Ended(outcome))) => Ok(outcome),
                Err(error) => Err(error),
            };
            finished = Some((place, finish(integrator, input, ending)));
        };
        let mut members = Vec::from_iter(self.integrators.iter_mut().map(|integrator| refill(integrator, None)));
        let mut modes: Modes = std::array::from_fn(|seat| mode_of(self.integrators.get(seat), members.get(seat)));
        let (seats, mut leader) = (members.len(), 0);
        // Each seat leads in its turn, so that no mode is left waiting for the members in others to end.
        while let Some(first) = (leader..seats).chain(0..leader).find(|&seat| !modes[seat].is_null()) {
            let (mode, in_round) = (modes[first], modes.map(|mode| mode == modes[first]));
            leader = first + 1;
            let is_shared = in_round.iter().filter(|&&is_in| is_in).count() >= FEWEST_IN_A_ROUND;
            let spread = self.integrators[first].compiled().spread().filter(|it| is_shared && seats <= it.lanes());
            let mut lanes = spread.map(|spread| memory_for(spread, &mut self.lanes, &mut members));
            if let Some(lanes) = &mut lanes {
                for (seat, member) in members.iter().enumerate().filter(|&(seat, _)| modes[seat] == mode) {
                    if let Some(Member { step, is_in_lane: false, .. }) = member {
                        self.integrators[seat].engine.enter_lane(step, lanes, seat);
                    }
                }
                members[first].iter().for_each(|member| member.step.expand(lanes));
            }
            for (seat, (integrator, occupant)) in self.integrators.iter_mut().zip(&mut members).enumerate() {
                let Some(member) = occupant.as_mut().filter(|_| in_round[seat]) else { continue };
                let Some(progress) = integrator.take_step(member, lanes.as_deref_mut(), seat) else { continue };
                let ending = match progress {
                    Ok(Progress::Awaits(step)) => {
                        (member.step, member.is_in_lane) = (step, false);
                        None
                    }
                    Ok(Progress::Ended(outcome)) => Some(Ok(outcome)),
                    Err(error) => Some(Err(error)),
                };
                if let Some((ending, member)) = ending.and_then(|ending| Some((ending, occupant.take()?))) {
                    let result = finish(integrator, member.input, ending);
                    *occupant = refill(integrator, Some((member.place, result)));
                }
                modes[seat] = mode_of(Some(integrator), Some(occupant));
            }
        }
    }
}

/// For each seat, an address that stands for the mode of its member. Null if it has none.
type Modes = [*const Spread; Batch::POINTS];

fn mode_of<Input>(integrator: Option<&Integrator>, member: Option<&Option<Member<Input>>>) -> *const Spread {
    let occupied = integrator.filter(|_| member.is_some_and(Option::is_some));
    occupied.and_then(|integrator| integrator.compiled().spread()).map_or(std::ptr::null(), Arc::as_ptr)
}

fn memory_for<'a, Input>(
    spread: &Arc<Spread>,
    known: &'a mut Vec<Lanes>,
    members: &mut [Option<Member<Input>>],
) -> &'a mut Lanes {
    let place = known.iter().position(|lanes| Arc::ptr_eq(&lanes.spread, spread)).unwrap_or_else(|| {
        known.truncate(MOST_MODES - 1);
        members.iter_mut().flatten().for_each(|member| member.is_in_lane = false);
        known.push(Lanes::new(Arc::clone(spread)));
        known.len() - 1
    });
    &mut known[place]
}

/// [`run_observed`](Integrator::run_observed), in pieces.
impl Integrator {
    fn begin(&mut self, until: f64, observer: &mut impl Observer) -> Result<Progress> {
        self.check_max_step(until, true)?;
        self.pending_end.take().transpose()?;
        self.resume(until)?;
        self.go_on(None, until, observer)
    }

    /// Takes an awaited step, from the series in its lane or else alone, and goes on to the next. None if the member
    /// stays in its lane, after a quiet step.
    #[inline(always)]
    fn take_step(
        &mut self,
        member: &mut Member<impl Observer>,
        lanes: Option<&mut Lanes>,
        lane: usize,
    ) -> Option<Result<Progress>> {
        let (may_be_quiet, Member { input: observer, until, step, .. }) = (self.allows_quiet_step(), &mut *member);
        let pause = match lanes.map(|lanes| self.engine.step_in_lane(step, lanes, lane, may_be_quiet)) {
            Some(Some(from_time)) => match self.report_step(from_time, observer) {
                Ok(None) => {
                    member.is_in_lane = true;
                    return check_budget(self, member.until).err().map(Err);
                }
                pause => pause,
            },
            Some(None) => self.tick_fully(*until, observer),
            None => self.step_alone(*until, observer),
        };
        Some(pause.and_then(|pause| self.go_on(pause, *until, observer)))
    }

    #[inline(never)]
    fn step_alone(&mut self, until: f64, observer: &mut impl Observer) -> Result<Option<Pause<Fired>>> {
        self.tick(until, observer)
    }

    #[inline(never)]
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
                Some(_) => self.step_alone(until, observer)?,
                None => self.tick_fully(until, observer)?,
            };
        }
    }
}
