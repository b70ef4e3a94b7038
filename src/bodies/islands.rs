//! Many runs of one compiled model, which take turns in one engine.

use std::ops::Range;

use super::Point;
use super::path::Path;
use crate::error::Result;
use crate::events::{Engine, NEVER, Run};
use crate::hybrid::Compiled;
use crate::numeric::Time;
use crate::run::Description;

#[derive(Clone, Debug)]
pub(super) struct Islands {
    engine: Engine<Compiled>,
    /// The island whose run is in the engine. Its place among the `runs` holds a blank.
    resident: usize,
    runs: Vec<Run>,
    /// The number of bodies on each island: one, or all.
    population: usize,
    /// The number of states of each body.
    width: usize,
}

impl Islands {
    /// `states` are those of every body in turn.
    pub fn new(system: Compiled, states: &[f64], width: usize, population: usize) -> Result<Self> {
        let (values, start_time) = (system.blank_values(), system.settings().start_time);
        let mut engine = Engine::new(system, values, start_time)?;
        let (blank, count) = (std::mem::take(&mut engine.run), states.len() / (width * population));
        let mut runs = Vec::with_capacity(count);
        for states in states.chunks(width * population) {
            engine.run = blank.clone();
            states.iter().enumerate().for_each(|(index, &value)| engine.run.set_state(index, value));
            engine.aim(NEVER)?;
            runs.push(std::mem::take(&mut engine.run));
        }
        engine.workspace = (count > 1).then(Box::default);
        engine.exchange(&mut runs[0]);
        Ok(Self { engine, resident: 0, runs, population, width })
    }

    pub fn count(&self) -> usize {
        self.runs.len()
    }

    #[inline]
    pub fn island_of(&self, body: usize) -> usize {
        if self.population == 1 { body } else { 0 }
    }

    #[inline]
    pub fn bodies_on(&self, island: usize) -> Range<usize> {
        island * self.population..(island + 1) * self.population
    }

    /// The index among its island's values of a body's first state.
    #[inline]
    fn first_state(&self, body: usize) -> usize {
        if self.population == 1 { 0 } else { body * self.width }
    }

    /// The body that has a state of this name, on an island of many.
    pub fn body_with_state(&self, name: &str) -> Option<usize> {
        let states = &self.engine.system.names().states[..self.population * self.width];
        Some(states.iter().position(|state| state == name)? / self.width)
    }

    #[inline]
    pub fn engine(&mut self, island: usize) -> &mut Engine<Compiled> {
        if island != self.resident {
            self.engine.exchange(&mut self.runs[island]);
            self.runs.swap(island, self.resident);
            self.resident = island;
        }
        &mut self.engine
    }

    /// Where the run of an island that is not in the engine is kept.
    #[inline]
    pub fn stored(&self, island: usize) -> &Run {
        &self.runs[island]
    }

    /// A body's states, as of the time that its island has reached.
    #[inline]
    pub fn states(&self, body: usize) -> &[f64] {
        &self.run(self.island_of(body)).values.state()[self.first_state(body)..][..self.width]
    }

    #[inline]
    pub fn run(&self, island: usize) -> &Run {
        if island == self.resident { &self.engine.run } else { &self.runs[island] }
    }

    /// Sets some of a body's states, from the one at `slot`.
    #[inline]
    pub fn assign(&mut self, body: usize, slot: usize, values: &[f64]) {
        let first = self.first_state(body) + slot;
        let run = &mut self.engine(self.island_of(body)).run;
        values.iter().zip(first..).for_each(|(&value, state)| run.set_state(state, value));
    }

    /// Every island must be at the present time.
    pub fn assign_param(&mut self, param: usize, value: f64) -> Result<()> {
        (0..self.count()).try_for_each(|island| {
            let engine = self.engine(island);
            engine.run.set_param(param, value);
            engine.refresh_timers()
        })
    }

    /// Reads the paths of the bodies on the island that took the last turn, and now waits until `end`.
    #[inline]
    pub fn read_paths<const D: usize>(&self, end: Time, paths: &mut [Path<D>]) {
        let (run, segment) = (&self.engine.run, self.engine.run.segment());
        for (path, states) in paths.iter_mut().zip(run.anchor.state().chunks(self.width)) {
            path.origin = run.open.map_or(run.time, |open| open.origin);
            (path.scale, path.end) = (segment.scale, end);
            path.terms.clear();
            path.terms.push(Point::from_column_slice(&states[..D]));
        }
        for bundle in &segment.layout.states {
            for (lane, state) in bundle.lanes() {
                let (body, axis) =
                    if state < self.width { (0, state) } else { (state / self.width, state % self.width) };
                let Some(path) = paths.get_mut(body).filter(|_| axis < D) else { continue };
                let rows = bundle.rows(&segment.rows);
                let length = rows.iter().rposition(|row| row.0[lane] != 0.0).map_or(0, |degree| degree + 1);
                path.terms.resize(path.terms.len().max(length), Point::zeros());
                path.terms.iter_mut().zip(rows).for_each(|(term, row)| term[axis] = row.0[lane]);
            }
        }
    }
}
