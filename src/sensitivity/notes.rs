//! Reads the engine's journal: the timing of each trigger, and the jumps that they set off.

use super::instant::{Change, Jump, agree};
use super::programs::Formula;
use super::tracker::{Tracker, is_finite};
use crate::events::{Approach, Crossing, Journal, Note, Role, RunState, Trigger, coincide};
use crate::lower::{Regime, Watched};
use crate::model::Values;
use crate::numeric::{SPEED_RESOLUTION, Time};
use crate::record::Impulse;

impl Tracker {
    pub(super) fn read(&mut self, journal: &mut Journal, run: &RunState) {
        for (note, after) in journal.drain() {
            match note {
                Note::Crossed(crossing) => self.crossed(crossing),
                Note::Triggered { event, trigger, may_fire, has_just_cooled } => {
                    let timing = self.triggered(event, trigger, may_fire, run);
                    has_just_cooled.then(|| self.check_cooldown(event, timing));
                }
                Note::Fired { event, stops } => self.fired(event, stops, run),
                Note::Struck { surface, impulse } => self.struck(surface, impulse, run),
                Note::Changed { watch } => self.changed(watch, after),
            }
            after.inspect(|after| self.tangent.values_mut().clone_from(after));
        }
    }

    /// A watch that the motion has brought to zero has a timing of its own. Any other crossing follows from a jump.
    fn crossed(&mut self, Crossing { watch, approach, .. }: Crossing) {
        let (equations, values) = (self.equations(), &self.tangent.values);
        let was_on_zero =
            equations.switch_of(watch).is_some_and(|it| !values.is_set(it.latch) && !values.is_set(it.sliding));
        let mode = self.tangent.mode.clone();
        let Some(program) = mode.mode.watch_program(&equations, watch) else { return };
        // A switch may also be sent back so soon after a jump that it has not left the band.
        let is_sent_back = approach == Approach::Immediate
            && mode.watches[watch].role == Role::Switch
            && self.has_moved
            && self.instant.origin.is_none();
        if approach != Approach::Clear && !is_sent_back || was_on_zero || self.instant.sinking.contains(&watch) {
            // The last of some dying bounces are lost in rounding, and their times have converged.
            if matches!(mode.watches[watch].role, Role::Event(..) | Role::Gap) && self.instant.timings.len() == 1 {
                self.instant.cause = self.instant.add(self.last_shifts.clone(), None);
            }
            if mode.watches[watch].role == Role::Gap && approach == Approach::Sinking && self.instant.origin.is_none() {
                self.instant.sinking.push(watch);
            }
            return;
        }
        let function = self.tangent.vary(program);
        let mut shifts = match self.shifts_in_the_limit(program, function.rate) {
            Some(shifts) => shifts,
            // At a multiple root the function has no slope to show what moves it.
            None if function.rate == 0.0 => {
                let is_moved = |column: usize| program.inputs().any(|slot| self.tangent.total(slot, column) != 0.0);
                (0..self.is_lost.len()).map(|column| if is_moved(column) { f64::NAN } else { 0.0 }).collect()
            }
            None if self.grazing.contains(&watch) => {
                function.changes.iter().map(|&it| if it == 0.0 { 0.0 } else { f64::NAN }).collect()
            }
            None => self.tangent.shifts_of_zero(&function),
        };
        if !self.columns(|column| !shifts[column].is_finite()).is_empty() && self.acts(watch) {
            self.lose_at_graze(watch, |column| !shifts[column].is_finite());
        }
        self.check_own_kinks(watch, program, &mut shifts);
        let timing = self.instant.add(shifts, Some((watch, function.value.abs() + function.error)));
        if mode.watches[watch].role == Role::Gap {
            let event = equations.surfaces[watch].event;
            self.instant.due.push((event, timing));
            self.instant.timings[timing].acts = true;
            if equations.rules[event].condition.is_some() {
                self.check_test(Formula::Condition(event), event, timing);
            }
        }
    }

    fn triggered(&mut self, event: usize, trigger: Trigger, may_fire: bool, run: &RunState) -> usize {
        let timing = match trigger {
            Trigger::Zero(watch) => self.instant.timing_of_watch(watch).unwrap_or(self.instant.cause),
            Trigger::Timer(timer) => self.time_timer(timer, run),
            Trigger::Scheduled if self.has_unknown_schedule => {
                self.instant.add(vec![f64::NAN; self.is_lost.len()], None)
            }
            Trigger::Scheduled => 0,
            Trigger::Condition { by_assignment: true } => self.instant.cause,
            Trigger::Condition { by_assignment: false } => {
                self.check_conditions();
                self.time_condition(event, run)
            }
        };
        let equations = self.equations();
        let (rule, acts) = (&equations.rules[event], self.event_acts(event));
        if rule.condition.is_some() && acts {
            self.check_test(Formula::Condition(event), event, timing);
        }
        if may_fire && rule.delay.is_some() {
            self.instant.jumps.extend(acts.then_some(Jump { timing, change: Change::Decide(event) }));
            self.begin_delay(event, timing, run);
        } else if may_fire {
            self.instant.due.push((event, timing));
            self.instant.timings[timing].acts |= acts;
        }
        timing
    }

    /// Loses the columns that move a timer which is due at the very start, and so decide whether it fires there.
    pub(super) fn check_timers_at_start(&mut self, run: &RunState) {
        let equations = self.equations();
        for timer in run.timers.due_at_start() {
            let (event, timing) = (equations.timers[timer].event, self.time_timer(timer, run));
            let (name, shifts) = (&equations.names.events[event], self.instant.timings[timing].shifts.clone());
            let acts = self.event_acts(event);
            self.lose(|column| acts && shifts[column] != 0.0, name, &format!("`{name}` is due just at the start"));
        }
    }

    fn time_timer(&mut self, timer: usize, run: &RunState) -> usize {
        let program = self.programs.get(Formula::Timer(timer));
        if program.inputs().next().is_none() {
            return 0;
        }
        let (rates, now) = (self.tangent.derivatives(&program), run.time);
        let numbers = Vec::from_iter(program.run(&self.tangent.values, &mut self.tangent.registers).outputs());
        let shifts = match (self.equations().timers[timer].is_periodic, &numbers[..]) {
            (true, &[period, offset]) => {
                let number = ((now.since(run.start) - offset) / period).round();
                rates.column_iter().map(|rates| number * rates[0] + rates[1]).collect()
            }
            _ => {
                let distance = |place: &usize| (numbers[*place] - now.rounded()).abs();
                let least = (0..numbers.len()).map(|place| distance(&place)).fold(f64::INFINITY, f64::min);
                let due = || (0..numbers.len()).filter(|place| distance(place) == least);
                rates.column_iter().map(|rates| common(due().map(|place| rates[place]))).collect()
            }
        };
        self.instant.add(shifts, None)
    }

    /// The timing of the switches of a condition that have crossed here, or else that of the latest jump.
    fn time_condition(&mut self, event: usize, run: &RunState) -> usize {
        let equations = self.equations();
        let is_read = |watch: usize| match equations.watched[watch] {
            Watched::Switch(index) | Watched::Range(index) => equations.switches[index].triggers.contains(&event),
            _ => false,
        };
        let timings = &self.instant.timings;
        match Vec::from_iter((0..timings.len()).filter(|&it| timings[it].crossing.is_some_and(|it| is_read(it.0))))[..]
        {
            [] => self.time_departure(event, run),
            [only] => only,
            ref several => {
                let shift = |column: usize| common(several.iter().map(|&it| timings[it].shifts[column]));
                self.instant.add((0..self.is_lost.len()).map(shift).collect(), None)
            }
        }
    }

    /// The total derivatives of a formula at a timing, which leaves the tangent as it is.
    fn derivatives_at(&mut self, formula: Formula, timing: usize) -> nalgebra::DMatrix<f64> {
        let mut tangent = self.tangent.clone();
        tangent.retime(self.instant.timings[timing].shifts.iter().copied());
        tangent.derivatives(&self.programs.get(formula))
    }

    /// Loses the columns that would tip an event's condition the other way.
    fn check_test(&mut self, test: Formula, event: usize, timing: usize) {
        let (rates, equations) = (self.derivatives_at(test, timing), self.equations());
        let name = &equations.names.events[event];
        self.lose(|column| !is_finite(&rates, column), name, &format!("a condition of `{name}` is just on its edge"));
    }

    /// The same for the `becomes` conditions, as far as they compare values that change only by jumps.
    pub(super) fn check_conditions(&mut self) {
        let equations = self.equations();
        if equations.condition_events.is_empty() {
            return;
        }
        let rates = self.tangent.derivatives(&self.programs.get(Formula::Conditions));
        for (rates, &event) in rates.row_iter().zip(&equations.condition_events) {
            let name = &equations.names.events[event];
            if self.event_acts(event) && rates.iter().any(|rate| !rate.is_finite()) {
                let cause = format!("the condition of `{name}` is just on its edge");
                self.lose(|column| !rates[column].is_finite(), name, &cause);
            }
        }
    }

    /// Loses the columns that could move an event back into the cooldown that has just ended.
    fn check_cooldown(&mut self, event: usize, timing: usize) {
        let (rates, equations) = (self.derivatives_at(Formula::Cooldown(event), timing), self.equations());
        let (name, shifts, acts) =
            (&equations.names.events[event], self.instant.timings[timing].shifts.clone(), self.event_acts(event));
        let is_moved =
            |column: usize| acts && (shifts[column] != 0.0 || rates.column(column).iter().any(|&it| it != 0.0));
        self.lose(is_moved, name, &format!("`{name}` is due just as its cooldown ends"));
    }

    fn begin_delay(&mut self, event: usize, timing: usize, run: &RunState) {
        let (program, rates) =
            (self.programs.get(Formula::Delay(event)), self.derivatives_at(Formula::Delay(event), timing));
        let delay = program.run(&self.tangent.values, &mut self.tangent.registers).output(0);
        let shifts = self.instant.timings[timing].shifts.iter().zip(&rates).map(|(shift, rate)| shift + run.way * rate);
        let (end, queue) = (run.time.rounded_after(run.way * delay), self.delays.entry(event).or_default());
        queue.insert(queue.partition_point(|other| run.way * other.0 <= run.way * end), (end, shifts.collect()));
    }

    /// The timing of a delay that ends now. Any that has ended earlier was dropped by a stop.
    fn end_delay(&mut self, event: usize, run: &RunState) -> Option<usize> {
        let queue = self.delays.get_mut(&event)?;
        let is_past = |end: f64| run.way * run.time.since(Time::new(end)) > 0.0 && !coincide(Time::new(end), run.time);
        queue.drain(..queue.partition_point(|delay| is_past(delay.0)).min(queue.len().checked_sub(1)?));
        Some(self.instant.add(queue.pop_front()?.1, None))
    }

    fn fired(&mut self, event: usize, stops: bool, run: &RunState) {
        let timing = self.end_delay(event, run).or_else(|| self.instant.timing_of_event(event));
        self.hit(event, timing.unwrap_or(self.instant.cause));
        match stops {
            true => self.instant.jumps.push(Jump { timing: self.instant.frame, change: Change::Decide(event) }),
            false => self.assign(event),
        }
    }

    fn struck(&mut self, surface: usize, impulse: Option<Impulse>, run: &RunState) {
        let equations = self.equations();
        let rule = &equations.surfaces[surface];
        // A gap that was closed already may yet open as the inputs change, and then has a timing of its own.
        let timing = self.instant.timing_of_event(rule.event).unwrap_or_else(|| {
            let gap = self.tangent.vary(&rule.program);
            let is_apart = !self.tangent.values.is_set(rule.resting) && !self.columns(|it| gap.is_moved[it]).is_empty();
            let crossing = Some((surface, gap.value.abs() + gap.error));
            let timing = if is_apart {
                self.instant.add(self.tangent.shifts_of_zero(&gap), crossing)
            } else {
                self.instant.cause
            };
            self.instant.due.push((rule.event, timing));
            timing
        });
        self.hit(rule.event, timing);
        let Some(Impulse { normal, friction }) = impulse else { return };
        let limit = normal * rule.material.run(&self.tangent.values, &mut self.tangent.registers).output(1);
        let regime = match rule.friction {
            Some(_) if friction.abs() >= limit * (1.0 - SPEED_RESOLUTION) => Regime::Slips(friction.signum() as i8),
            // With one coordinate, the bounce alone has stopped the slip.
            Some(_) if rule.velocity.len() > 1 => Regime::Sticks,
            _ => Regime::Smooth,
        };
        self.jump(timing, Change::Bounce { surface, regime, is_backward: run.way < 0.0 });
        self.assign(rule.event);
    }

    /// An event or an impact is about to be reported, at a timing.
    fn hit(&mut self, event: usize, timing: usize) {
        let equations = self.equations();
        self.instant.frame = timing;
        self.last_shifts.clone_from(&self.instant.timings[timing].shifts);
        if equations.rules[event].stop.is_some() {
            self.check_test(Formula::Stop(event), event, timing);
        }
        let columns = self.columns(|column| !self.instant.timings[timing].shifts[column].is_finite());
        if !columns.is_empty() {
            let name = &equations.names.events[event];
            let cause = match self.has_unknown_schedule && self.instant.timings[timing].crossing.is_none() {
                true => format!(
                    "`{name}` was scheduled during the run, for a time whose derivatives are not known; use `after`"
                ),
                false => format!("the time of `{name}` has none, since it only grazes zero or is set off by a tie"),
            };
            match self.event_acts(event) {
                true => self.lose(|column| columns.contains(&column), name, &cause),
                false => self.warn(&columns, "here", name, &cause),
            }
        }
    }

    fn assign(&mut self, event: usize) {
        self.jump(self.instant.frame, Change::Assign(event));
        if self.instant.origin.is_some() {
            let name = &self.equations().names.events[event];
            self.lose_undefined(name, &format!("what `{name}` does has a kink, a jump or an infinite slope here"));
            self.check_conditions();
        }
    }

    fn changed(&mut self, watch: Option<usize>, after: Option<&Values>) {
        let own = watch.and_then(|watch| self.instant.timing_of_watch(watch));
        self.instant.cause = own.unwrap_or(self.instant.cause);
        let Some(after) = after.filter(|after| after.mode() != self.tangent.values.mode()) else { return };
        for slot in after.len() - after.mode().len()..after.len() {
            if after[slot] != self.tangent.values[slot] {
                self.jump(self.instant.cause, Change::Mode { slot, value: after[slot], follows: own.is_none() });
            }
        }
        self.tangent.mode = self.programs.system.mode_of(after);
    }
}

/// The one shift that several triggers have, or NaN if they part.
fn common(mut shifts: impl Iterator<Item = f64>) -> f64 {
    let first = shifts.next().unwrap_or(f64::NAN);
    if shifts.all(|shift| agree(shift, first)) { first } else { f64::NAN }
}
