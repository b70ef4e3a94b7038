//! `carom run`: one integration, timed, and its report.

use std::time::{Duration, Instant};

use carom::{Integrator, Outcome};
use clap::Args;

use crate::ending::Ending;
use crate::options::{Options, count};
use crate::outputs::{Files, Outputs};
use crate::summary::Tallies;
use crate::watch::{self, Clock};
use crate::{Result, Status, json, print, signals, summary, warn};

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
        integrator.check_until(until)?;
        let mut files = self.outputs.open(&self.options.file, &mut integrator, self.json)?;
        signals::catch();
        let (from, clock, mut tallies) = (integrator.time(), Clock::default(), Tallies::default());
        clock.set(from);
        let progress = || Some(((clock.get() - from) / (until - from), format!("t = {:.4e}", clock.get())));
        let ended = watch::with_progress(progress, || {
            let started = Instant::now();
            let ending = Ending(integrate(&mut integrator, until, &clock, &mut files, &mut tallies)?);
            let time = started.elapsed();
            Some((ending, time.min(self.shortest_repeat(&integrator, until, &clock))))
        });
        let Some((ending, integrate_time)) = ended else { return Ok(Status::Success) };
        signals::heed();

        integrator.warnings().iter().for_each(warn);
        let report = Report { name: file.name(), integrator: &integrator, ending, compile_time, integrate_time };
        let print_report =
            || {
                print(|out| {
                    if self.json {
                        json::write(out, &report, self.brief)
                    } else {
                        summary::write(out, &report, tallies)
                    }
                })
            };
        // Files first, so that they are whole by the time a reader of the report looks for them.
        let saving = match files.is_empty() {
            true => print_report().map(|()| Status::Success),
            false => signals::unless_stopped(|| files.finish(&file, &integrator, until), print_report),
        };
        Ok(report.ending.status().max(saving?))
    }

    /// The shortest time of the further integrations.
    fn shortest_repeat(&self, first: &Integrator, until: f64, clock: &Clock) -> Duration {
        let (mut copy, mut shortest) = (None, Duration::MAX);
        for _ in (1..self.repeat).take_while(|_| !signals::is_pending()) {
            let integrator = copy.get_or_insert_with(|| first.clone());
            let (is_reset, started) = (integrator.reset().is_ok(), Instant::now());
            if is_reset
                && watch::run(integrator, until, clock, false).is_some_and(|it| Ending(it).status() == Status::Success)
            {
                shortest = shortest.min(started.elapsed());
            }
        }
        shortest
    }
}

/// None if nobody reads the output any more.
fn integrate(
    run: &mut Integrator,
    until: f64,
    clock: &Clock,
    files: &mut Files,
    tallies: &mut Tallies,
) -> Option<carom::Result<Outcome>> {
    while !files.is_unread() {
        files.begin_stage(run);
        if let Some(outcome) = watch::run(run, until, clock, files.needs_stages()) {
            return Some(outcome);
        } else if !files.keeps_records {
            files.take_records(run);
            tallies.add(run.log());
            run.clear_records();
        }
    }
    None
}
