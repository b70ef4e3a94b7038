//! `carom run`: one integration, timed, and its report.

use std::time::{Duration, Instant};

use carom::Integrator;
use clap::Args;

use crate::ending::Ending;
use crate::options::{Options, count};
use crate::outputs::Outputs;
use crate::watch::{self, Clock};
use crate::{Result, Status, json, print, summary, warn};

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    options: Options,

    /// Print the result as one JSON object
    #[arg(long, help_heading = "Output")]
    json: bool,

    /// Leave each event's states and impulse out of the JSON
    #[arg(long, help_heading = "Output")]
    brief: bool,

    /// Integrate N times from the same start, and report the shortest time
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    repeat: u64,

    #[command(flatten)]
    outputs: Outputs,
}

pub struct Report<'a> {
    pub name: Option<&'a str>,
    pub integrator: &'a Integrator,
    pub ending: Ending,
    pub compile_time: Duration,
    pub integrate_time: Duration,
}

impl Run {
    pub fn execute(&self) -> Result<Status> {
        let started = Instant::now();
        let file = self.options.read()?;
        let mut integrator = self.options.compile(&file)?;
        let compile_time = started.elapsed();

        let until = self.options.until(&file)?;
        self.outputs.check(&self.options.file)?;
        if self.outputs.need_trajectory() {
            integrator.record();
        } else {
            integrator.record_events();
        }
        watch::catch_interrupts();
        let (from, clock) = (integrator.time(), Clock::default());
        clock.set(from);
        let progress = || Some(((clock.get() - from) / (until - from), format!("t = {:.4e}", clock.get())));
        let (ending, integrate_time) = watch::with_progress(progress, || self.fastest(&mut integrator, until, &clock))?;

        integrator.warnings().iter().for_each(warn);
        // Files first, so that they are whole by the time a reader of the report looks for them.
        let saving = self.outputs.save(&file, &integrator);
        let report = Report { name: file.name(), integrator: &integrator, ending, compile_time, integrate_time };
        print(|out| if self.json { json::write(out, &report, self.brief) } else { summary::write(out, &report) })?;
        Ok(report.ending.status().max(saving))
    }

    /// The last integration's ending, and the shortest time that a whole one took.
    fn fastest(&self, integrator: &mut Integrator, until: f64, mut clock: &Clock) -> Result<(Ending, Duration)> {
        let mut integrate = |integrator: &mut Integrator| {
            let started = Instant::now();
            (Ending(integrator.run_observed(until, &mut clock)), started.elapsed())
        };
        let (mut ending, mut shortest) = integrate(integrator);
        for _ in (1..self.repeat).take_while(|_| !watch::is_interrupted()) {
            integrator.reset()?;
            let (latest, time) = integrate(integrator);
            if latest.status() == Status::Success {
                shortest = shortest.min(time);
            }
            ending = latest;
        }
        Ok((ending, shortest))
    }
}
