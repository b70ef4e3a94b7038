//! Follows the engine: reads its journal, ends each instant, and keeps the flow abreast of the run.

use std::sync::Arc;

use super::flow::Flow;
use super::pause::Pause;
use super::tracker::Tracker;
use crate::error::Result;
use crate::events::{Advance, Follower, Journal, Role, Run, coincide};
use crate::lower::Variational;
use crate::model::Method;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::numeric::{SPEED_RESOLUTION, Time};
use crate::record::{Piece, TangentPiece};

/// Derivatives that need this many steps within one of the run's are given up. At an equilibrium they can need many.
const MOST_EFFORT: u32 = 1_000_000;

/// A step across a singular point counts as this many, since such points are isolated.
const EFFORT_AT_SINGULAR_POINT: u32 = 1000;

/// A graze is told from a miss to this many times the tolerance, since errors add up, but to no less than nine digits.
const GRAZE_ERROR: [f64; 2] = [256.0, 1e-9];

/// Offsets that are within this share of each other are the same place.
const SAME_OFFSET: f64 = 4.0 * f64::EPSILON;

impl Follower for Tracker {
    fn reach(&mut self, run: &Run, journal: &mut Journal, goal: f64) -> f64 {
        self.read(journal, run);
        if self.is_sliver(run, goal) { goal } else { self.prepare_move(run, goal) }
    }
}

impl Tracker {
    /// Takes in what the engine has done, with this for its follower, on its way to the time `until`.
    pub fn catch_up(&mut self, advance: &Result<Advance>, run: &Run, journal: &mut Journal, until: f64) {
        self.read(journal, run);
        match advance {
            // The instant outlasts a sliver.
            Ok(Advance::Moved { .. }) if self.instant.origin.is_some() => {
                self.tangent.values_mut().clone_from(&run.values);
                self.note_hops(run);
            }
            Ok(Advance::Moved { .. }) => {
                self.follow(run);
                self.note_calm(run);
            }
            Ok(Advance::Changed(_)) => {}
            Ok(Advance::Fired(fired)) => self.pause(run, if fired.stops { Pause::Stop { until } } else { Pause::Hit }),
            Ok(Advance::Zeno) => {
                if self.instant.timings.len() == 1 {
                    self.instant.add(self.last_shifts.clone(), None);
                }
                self.instant.frame = self.instant.timings.len() - 1;
                self.pause(run, Pause::Stop { until });
            }
            Ok(Advance::Reached) | Err(_) => {
                self.instant.frame = 0;
                self.pause(run, Pause::End);
            }
        }
    }

    /// Whether a move is only the rounding error between two jumps of one instant.
    fn is_sliver(&self, run: &Run, goal: f64) -> bool {
        let (Some(open), Some(_)) = (&run.open, &self.instant.origin) else { return false };
        let duration = (goal - open.offset) * run.segment().scale;
        duration.abs() <= SPEED_RESOLUTION * run.history.proposed && coincide(run.time.plus(duration), run.time)
    }

    /// The equations of the present mode, for the columns that are not lost.
    pub(super) fn code(&mut self) -> Arc<Variational> {
        self.code_with(Vec::new())
    }

    /// The same with [some bases on zero](Variational::on_zero).
    fn code_with(&mut self, on_zero: Vec<usize>) -> Arc<Variational> {
        let inputs = self.columns(|_| true).into_iter().map(|column| self.inputs()[column]).collect();
        self.programs.variational(&self.tangent.mode.mode.key, inputs, on_zero)
    }

    /// Takes the tangent out of an instant in which something has jumped, or out of the start.
    fn end_instant(&mut self, run: &Run) {
        let (equations, code) = (self.equations(), self.code());
        self.check_placements(run);
        self.check_placed_bodies();
        if self.has_moved {
            self.check_turns(run);
        } else {
            self.check_conditions();
            self.check_timers_at_start(run);
        }
        self.last_shifts.clone_from(&self.instant.timings[self.instant.cause].shifts);
        self.has_new_rates = true;
        self.approach.clear();
        let replayed = self.check_order(&code);
        self.tangent.close();
        code.constraints.iter().for_each(|rows| self.tangent.project(rows));
        replayed.into_iter().for_each(|(column, it)| self.tangent.states.set_column(column, &it.states.column(0)));
        self.lose_undefined("t", "the rates, or the constraints on them, are singular here");
        self.has_base_on_zero = self.tangent.has_zero(&code.bases);
        if !self.has_base_on_zero {
            self.check_rates(&code);
        }
        for &index in
            self.tangent.mode.clone().mode.key.resting.iter().filter(|&&it| equations.surfaces[it].has_switching_mass)
        {
            let name = equations.watch_name(index);
            self.lose(|_| true, name, &format!("a mass of `{name}` has a switch, which is not located during contact"));
        }
        self.flow.iter_mut().for_each(|flow| flow.restart(Arc::clone(&code)));
    }

    /// Has the flow cover the start of a move to an offset. Returns how far it does, up to the first graze.
    fn prepare_move(&mut self, run: &Run, goal: f64) -> f64 {
        let (Some(open), scale) = (run.open, run.segment().scale) else { return goal };
        if self.instant.origin.is_some() || !self.has_moved {
            self.end_instant(run);
        }
        self.instant.clear();
        (self.has_moved, self.gap) = (true, None);
        self.note_approach(run);
        let mut has_stepped = false;
        let reach = loop {
            self.renew_flow();
            let Some(flow) = &self.flow else { return goal };
            match flow.end(run.way).map(|end| end.since(open.origin) / scale) {
                Some(end) if end >= goal * (1.0 - SAME_OFFSET) => break goal,
                Some(end) if end > open.offset * (1.0 + SAME_OFFSET) => break end,
                // Just past the end of a branch, as of `max(x, 0)^1.5`, the run is crossing a sliver that has no rates.
                _ if run.history.bridges > 0 && self.tangent.has_undefined_rate() => return goal,
                // A step too short for the run to resolve is beside a singular point, which is stepped over.
                Some(_) if has_stepped => {
                    self.effort.1 += EFFORT_AT_SINGULAR_POINT;
                    self.flow.iter_mut().for_each(|flow| flow.abandon(&mut self.tangent));
                    return goal.min(open.offset * (1.0 + SPEED_RESOLUTION) + f64::MIN_POSITIVE);
                }
                _ => {
                    let time = flow.end(run.way).unwrap_or(run.time);
                    has_stepped = self.step(run, time);
                }
            }
        };
        let may_act = |watch: usize| match self.tangent.mode.watches[watch].role {
            Role::Event(event, _) => self.event_acts(event),
            _ => true,
        };
        run.grazes(self.graze_error()).first([open.offset, reach], may_act)
    }

    /// Makes the flow carry just the columns that are not lost.
    pub(super) fn renew_flow(&mut self) {
        let count = self.is_lost.iter().filter(|&&is_lost| !is_lost).count();
        if self.flow.as_ref().map_or(0, |flow| flow.columns.len()) != count {
            self.flow = (count > 0)
                .then(|| Flow::new(self.columns(|_| true), self.code(), &self.programs.system.settings).into());
        }
    }

    /// Opens the flow's next step, at the `time` where its last one ends, if it has one. Returns whether it could.
    pub(super) fn step(&mut self, run: &Run, time: Time) -> bool {
        let Some(mut flow) = self.flow.take() else { return false };
        if flow.end(run.way).is_some() {
            flow.read(None, &mut self.tangent);
        }
        flow.code.constraints.iter().for_each(|rows| self.tangent.project(rows));
        let on_zero = self.bases_that_stay_on_zero(&flow.code, run);
        if !on_zero.is_empty() {
            self.flush_noise(&flow.code);
        }
        if !on_zero.iter().eq(&flow.code.on_zero) {
            flow.restart(self.code_with(on_zero));
        }
        let room = run.open.and_then(|open| Some(open.room? - run.way * time.since(open.origin)));
        let room = room.filter(|&room| room > 0.0);
        let stepped = flow.step(&self.tangent, time, run, room.unwrap_or(f64::INFINITY));
        let effort = if flow.is_bridging() { EFFORT_AT_SINGULAR_POINT } else { 1 };
        self.flow = Some(flow);
        self.steps += 1;
        self.effort = (run.steps, effort + if self.effort.0 == run.steps { self.effort.1 } else { 0 });
        if let Err(column) = stepped {
            self.lose(|it| column.is_none_or(|column| column == it), "t", "it blows up, or its equations are singular");
        } else if self.effort.1 > MOST_EFFORT {
            self.lose(
                |_| true,
                "t",
                "its steps get nowhere, since its equations are singular, or stiff for this method",
            );
        }
        stepped.is_ok()
    }

    fn graze_error(&self) -> f64 {
        let settings = &self.programs.system.settings;
        (GRAZE_ERROR[0] * settings.tolerance_for(settings.method.unwrap_or(Method::Auto))).min(GRAZE_ERROR[1])
    }

    /// Brings the tangent up to where the run is.
    pub(super) fn draw_level(&mut self, run: &Run) {
        self.tangent.values_mut().clone_from(&run.values);
        if self.flow.as_mut().is_some_and(|flow| !flow.read(Some(run.time), &mut self.tangent)) {
            self.lose_undefined("t", "it blows up");
        }
        self.tangent.note_peaks();
    }

    /// The same after a move, with a look at all that may spoil a derivative there.
    fn follow(&mut self, run: &Run) {
        self.draw_level(run);
        let (Some(_), Some(open)) = (&self.flow, run.open) else { return };
        self.has_bridged = run.history.bridges > 0;
        if self.has_bridged {
            self.tangent.bridge_rates(&run.anchor);
        }
        self.check_for_hidden_jump(run);
        self.find_bias(run, open.offset);
        self.grazing.clear();
        self.grazing.extend(run.grazes(self.graze_error()).at(open.offset));
        if !self.grazing.is_empty() {
            self.check_grazes();
        }
        if self.tangent.values.mode().contains(&0.0) {
            self.check_resting_switches();
        }
        self.check_resting_events(run);
        let Some(flow) = &self.flow else { return };
        self.has_base_on_zero = self.tangent.has_zero(&flow.code.bases);
        let (code, has_new_rates) = (Arc::clone(&flow.code), std::mem::take(&mut self.has_new_rates));
        if has_new_rates {
            self.note_hops(run);
            self.check_balances(run);
        }
        // A kink in a param may have been hidden by a factor that was zero at the instant.
        let may_have_kink = if self.has_base_on_zero { self.flush_noise(&code) } else { has_new_rates };
        if may_have_kink {
            self.check_rates(&code);
        }
    }

    /// See [`Tangent::bias`](super::tangent::Tangent::bias). A rate has one if its terms dwarf the slopes in the step.
    fn find_bias(&mut self, run: &Run, offset: f64) {
        self.tangent.bias.fill(0.0);
        if run.history.implicit_steps == 0 {
            return;
        }
        let (mode, segment, [buffer, slopes]) = (&self.tangent.mode.mode, run.segment(), &mut [[0.0; MAX_TERMS]; 2]);
        let (mut rates, mut roundings) = (mode.rates.run(&run.values, &mut self.tangent.registers), Vec::new());
        mode.jacobian(run.values.state().len()).evaluate(&mut rates, &mut Vec::new(), &mut roundings);
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let polynomial = segment.polynomial(bundle, lane, buffer);
                if roundings[state] * segment.scale.abs() > SPEED_RESOLUTION * polynomial::magnitude(polynomial, 1.0) {
                    let slope = polynomial::value(polynomial::derivative(polynomial, slopes), offset) / segment.scale;
                    self.tangent.bias[state] = slope - rates.output(state);
                }
            }
        }
    }

    /// The derivatives over the stretch that the run has just moved through, from a time.
    pub fn piece(&self, run: &Run, from_time: f64) -> Option<TangentPiece> {
        let times = [from_time, run.time.rounded()];
        let nothing =
            || TangentPiece { columns: Vec::new(), piece: Piece { times, ..Piece::point(run.time, &[], None) } };
        let piece = || {
            self.flow.as_ref().and_then(|flow| flow.piece(times, self.tangent.carried.len())).unwrap_or_else(nothing)
        };
        self.instant.origin.is_none().then(piece)
    }

    /// The run turns around, and drops its delays.
    pub fn turn(&mut self) {
        self.delays.clear();
    }
}
