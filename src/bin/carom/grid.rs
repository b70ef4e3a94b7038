//! The rows of `--csv`, in memory that does not grow with the run.
//!
//! Rows are read from the trajectory of one stage at a time. With `--every`, their times are known, and that can be done as
//! the run goes. With `--samples` they depend on where it ends. The run then leaves checkpoints behind, and afterwards the
//! stages that hold a row are taken again from those, with the same digits.

use std::io::{self, Write};

use carom::{Budget, Checkpoint, Integrator};

use crate::destination::{csv_text, write_csv};
use crate::signals;
use crate::watch::{self, Clock};

/// More is surely a slip, and would fill the disk.
pub const MOST_ROWS: f64 = 1e9;

/// The most checkpoints that are kept, and the most states in all of them: some tens of megabytes. Between the usual 1,001
/// rows, most stages can then be skipped.
const MOST_CHECKPOINTS: usize = 8192;
const MOST_STATES: usize = 1 << 19;

/// These take some hundredths of a second.
const ROWS_AFTER_A_SIGNAL: u64 = 100_000;

#[derive(Clone, Copy)]
pub enum Spacing {
    Every(f64),
    Samples(u64),
}

pub struct Grid {
    spacing: Spacing,
    start: f64,
    /// The rows so far, before the last of all.
    written: u64,
    has_header: bool,
    /// One at the start of every `stride` stages, of which `stages` have begun.
    checkpoints: Vec<Checkpoint>,
    stride: u64,
    stages: u64,
}

impl Grid {
    pub fn new(spacing: Spacing, start: f64) -> Self {
        Self { spacing, start, written: 0, has_header: false, checkpoints: Vec::new(), stride: 1, stages: 0 }
    }

    /// Called before each stage of a run whose rows are to be written afterwards.
    pub fn leave_checkpoint(&mut self, run: &Integrator) {
        if self.stages.is_multiple_of(self.stride) {
            self.checkpoints.push(run.checkpoint());
        }
        self.stages += 1;
        if self.checkpoints.len() > (MOST_STATES / run.state().len()).clamp(2, MOST_CHECKPOINTS) {
            self.checkpoints = std::mem::take(&mut self.checkpoints).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    /// The time of the next row of a run that ends at a time, unless that is the last.
    fn next_time(&self, end: f64) -> io::Result<Option<f64>> {
        let (length, index) = (end - self.start, self.written as f64);
        let (rows, time) = match self.spacing {
            // A row that only rounding separates from the end would repeat it.
            Spacing::Every(step) => {
                ((length.abs() / step * (1.0 - 4.0 * f64::EPSILON)).ceil(), step.copysign(length) * index)
            }
            Spacing::Samples(count) => ((count - 1) as f64, length * index / (count - 1) as f64),
        };
        if rows > MOST_ROWS {
            return Err(io::Error::other(format!("{rows:.1e} rows are more than {MOST_ROWS:e}")));
        }
        Ok((index < rows && length != 0.0).then_some(self.start + time))
    }

    /// Writes the rows that lie in the trajectory of a stage. One at its very end waits for the jumps there.
    pub fn write_stage(&mut self, run: &Integrator, end: f64, out: &mut dyn Write) -> io::Result<()> {
        write_csv(out, |csv| {
            if !std::mem::replace(&mut self.has_header, true) {
                csv.serialize((
                    "t",
                    Vec::from_iter(run.state_names().iter().chain(run.output_names()).map(|it| csv_text(it))),
                ))?;
            }
            let first = self.written;
            let is_passed = |time: &f64| *time != run.time() || *time == end;
            while let Some(sample) =
                self.next_time(end)?.filter(is_passed).and_then(|time| run.trajectory().sample(time))
            {
                // The few rows of a usual stage are finished, so that a signal ends the run and not the file.
                if signals::is_pending() && self.written - first > ROWS_AFTER_A_SIGNAL {
                    return Err(io::Error::from(io::ErrorKind::Interrupted).into());
                }
                csv.serialize((sample.time, sample.state, sample.outputs))?;
                self.written += 1;
            }
            Ok(())
        })
    }

    /// Writes all the rows that are left of a run that has ended. The last is its state as reported.
    pub fn finish(
        &mut self,
        ended: &Integrator,
        until: f64,
        replay: Option<Integrator>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let (end, way) = (ended.time(), (ended.time() - self.start).signum());
        self.write_stage(replay.as_ref().unwrap_or(ended), end, out)?;
        if let Some(mut run) = replay {
            // Only the rows may end it, and no verdict on a run that is slow.
            run.set_budget(Budget::new().steps(u64::MAX / 2));
            run.record();
            while let Some(time) = self.next_time(end)?.filter(|_| !signals::is_pending()) {
                let earlier = &self.checkpoints[..self.checkpoints.partition_point(|it| way * it.time() < way * time)];
                match earlier.last().filter(|checkpoint| way * checkpoint.time() > way * run.time()) {
                    Some(checkpoint) => run.restore(checkpoint).map_err(io::Error::other)?,
                    None => run.clear_records(),
                }
                let has_ended = watch::run(&mut run, until, &Clock::default(), true).is_some();
                self.write_stage(&run, end, out)?;
                if has_ended {
                    break;
                }
            }
        }
        match self.next_time(end)? {
            _ if signals::is_pending() => Err(io::ErrorKind::Interrupted.into()),
            Some(time) => Err(io::Error::other(format!("the run could not be taken again as far as t = {time:?}"))),
            None => write_csv(out, |csv| csv.serialize((end, ended.state(), ended.outputs()))),
        }
    }
}
