//! `carom sweep`: an ensemble over a grid, streamed as CSV.
//!
//! Members format their own rows, in parallel. Only whole rows enter the output's buffer, so only whole rows leave
//! it, however the process ends.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use carom::{Hit, Integrator, ModelFile, Observer, Outcome, Settings, Step, Warning};
use clap::Args;

use crate::chart::{Chart, Style};
use crate::ending::Ending;
use crate::options::{Options, count, number};
use crate::rows::{Findings, Rows};
use crate::summary::counted;
use crate::vary::{self, Axis, Shard};
use crate::{Result, Status, is_closed_pipe, note, outputs, printed, signals, warn, watch};

#[derive(Args)]
pub struct Sweep {
    /// Give a param or an initial value COUNT evenly spaced values; may be repeated, and the last changes fastest
    #[arg(long, value_name = "NAME=FROM:TO:COUNT", required = true, num_args = 1)]
    vary: Vec<Axis>,

    /// Run only the Kth of N consecutive slices, for K from 1
    #[arg(long, value_name = "K/N", default_value = "1/1")]
    shard: Shard,

    /// Use at most this many cores [default: all]
    #[arg(long, value_name = "N", value_parser = count)]
    threads: Option<u64>,

    #[command(flatten)]
    options: Options,

    /// Write a row for each firing of this event or surface, in place of one for each member
    #[arg(long, value_name = "NAME", conflicts_with = "sensitivity", help_heading = "Output")]
    at_event: Option<String>,

    /// Leave out the first N of those firings in each member
    #[arg(long, value_name = "N", value_parser = count_or_zero, default_value = "0", requires = "at_event", help_heading = "Output")]
    skip: u64,

    /// Draw a curve for one --vary, a heat map for two, or with --at-event a bifurcation diagram, as .png or .svg
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    plot: Option<PathBuf>,

    #[command(flatten)]
    style: Style,
}

/// What every member starts from.
struct Base {
    file: ModelFile,
    settings: Settings,
    integrator: Integrator,
}

fn count_or_zero(text: &str) -> std::result::Result<u64, String> {
    if number(text)? == 0.0 { Ok(0) } else { count(text) }
}

/// A member while it runs.
struct Input<'a> {
    findings: Findings,
    rows: Rows<'a>,
    outputs: &'a [String],
}

impl Observer for Input<'_> {
    fn hit(&mut self, hit: &mut Hit<'_>) -> carom::Result<()> {
        self.rows.note(hit, self.outputs, &mut self.findings);
        Ok(())
    }

    fn step(&mut self, step: &mut Step) -> carom::Result<()> {
        watch::pass_on_signal(step);
        Ok(())
    }
}

/// What came of one member.
struct Member {
    number: u64,
    status: Status,
    text: io::Result<Vec<u8>>,
    numbers: Vec<Vec<f64>>,
    warnings: Vec<Warning>,
}

impl Sweep {
    pub fn execute(&self) -> Result<Status> {
        let members = self.shard.members(vary::size(&self.vary).ok_or("a sweep may have at most 2^64 members")?);
        let base = self.prepare()?;
        let rows = self.rows(&base.integrator)?;
        outputs::check(&self.options.file, self.plot.as_deref(), &[])?;
        let chart = |path| Chart::new(path, &self.style, &self.vary, rows, &base.integrator);
        let mut chart = self.plot.as_deref().map(chart).transpose()?;
        if let Some(threads) = self.threads {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            rayon::ThreadPoolBuilder::new().num_threads(cores.min(threads as usize)).build_global()?;
        }
        signals::catch();

        let out = Mutex::new(BufWriter::new(io::stdout()));
        let out = || out.lock().unwrap_or_else(PoisonError::into_inner);
        let (total, written, mut failed) = (members.end - members.start, AtomicU64::new(0), 0);
        let poll = || {
            // An error comes up again at the next write.
            let _ = out().flush();
            let written = written.load(Relaxed);
            (!io::stdout().is_terminal()).then(|| (written as f64 / total as f64, format!("{written} of {total}")))
        };
        // The figure is still wanted when nobody reads the rows any more.
        let has_figure = chart.is_some();
        let write = |text: &[u8]| match out().write_all(text) {
            Err(error) if has_figure && is_closed_pipe(&error) => Ok(()),
            result => result,
        };
        let (mut warned, mut without_rows) = (HashSet::new(), 0);
        let sink = |member: Member| match member {
            Member { status: Status::Interrupted, .. } => Err(io::ErrorKind::Interrupted.into()),
            Member { number, status, text, numbers, warnings } => {
                warnings.iter().filter(|it| warned.insert((it.kind(), it.name().to_owned()))).for_each(warn);
                failed += u64::from(status == Status::Failed);
                without_rows += u64::from(status == Status::Success && numbers.is_empty());
                written.fetch_add(1, Relaxed);
                chart.iter_mut().for_each(|chart| chart.add(number, &numbers));
                write(&text?)
            }
        };
        printed(write(&rows.header(&self.vary, &base.integrator)?))?;
        let outputs = base.integrator.output_names();
        let input =
            |number: u64| Input { findings: Findings::new(number, vary::values(&self.vary, number)), rows, outputs };
        let inputs = members.take_while(|_| !signals::is_pending()).map(input);
        let start = |integrator: &mut Integrator, Input { findings, .. }: &mut Input| {
            self.start(&base, &findings.values, integrator).inspect(|_| findings.has_run = true)
        };
        let result = watch::with_progress(poll, || base.integrator.batch_streamed(inputs, start, finish, sink));

        if signals::is_pending() {
            printed(out().flush())?;
            note(format_args!("interrupted after {} of {}", written.into_inner(), counted(total, "member")));
            return Ok(Status::Interrupted);
        }
        printed(result.and_then(|()| out().flush()))?;
        if failed > 0 {
            note(format_args!("{failed} of {} failed; see the column `error`", counted(total, "member")));
        }
        if let (Rows::Firings { event, skip }, 1..) = (rows, without_rows) {
            let members = format!("{without_rows} of {}", counted(total, "member"));
            note(format_args!(
                "warning: in {members} `{event}` fired at most {skip} times, which gives no row; lower --skip or raise --until"
            ));
        }
        let drawn =
            chart.map(|chart| signals::unless_stopped(|| chart.save(base.file.name().unwrap_or_default()), || Ok(())));
        Ok(drawn.unwrap_or(Ok(Status::Success))?.max(if failed > 0 { Status::Failed } else { Status::Success }))
    }

    fn rows(&self, integrator: &Integrator) -> Result<Rows<'_>> {
        let Some(name) = &self.at_event else { return Ok(Rows::Ends) };
        if integrator.events().all(|event| integrator.event_name(event) != name) {
            let names =
                Vec::from_iter(integrator.events().take(8).map(|it| format!("`{}`", integrator.event_name(it))));
            let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
            return Err(format!("no event or surface is named `{name}`; the model has {known}").into());
        }
        Ok(Rows::Firings { event: name, skip: self.skip })
    }

    fn prepare(&self) -> Result<Base> {
        let mut file = self.options.read()?;
        for (index, Axis { name, .. }) in self.vary.iter().enumerate() {
            if self.vary[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(format!("`{name}` is varied twice").into());
            }
            // Unties a param from those that it is an expression of, so that it can change without compiling.
            file.set(name, file.get(name)?)?;
        }
        let integrator = self.options.compile(&file)?;
        integrator.check_until(self.options.until(&file)?)?;
        Ok(Base { settings: self.options.settings(&file)?, integrator, file })
    }

    /// Readies the integrator for a member, and gives the member's end time.
    fn start(&self, base: &Base, values: &[f64], integrator: &mut Integrator) -> carom::Result<f64> {
        let varied = || self.vary.iter().map(|axis| &axis.name).zip(values.iter().copied());
        let mut file = base.file.clone();
        varied().try_for_each(|(name, value)| file.set(name, value))?;
        if self.options.settings(&file)? == base.settings {
            let (states, params): (Vec<_>, Vec<_>) =
                varied().partition(|(name, _)| integrator.state_names().contains(name));
            params.into_iter().try_for_each(|(name, value)| integrator.set_param(name.as_str(), value))?;
            integrator.reset()?;
            states.into_iter().try_for_each(|(name, value)| integrator.set(name.as_str(), value))?;
        } else {
            *integrator = self.options.compile(&file)?;
        }
        self.options.until(&file).and_then(|until| integrator.check_until(until).map(|()| until))
    }
}

fn finish(integrator: &Integrator, Input { findings, rows, .. }: Input, result: carom::Result<Outcome>) -> Member {
    let (number, ending) = (findings.number, Ending(result));
    let (text, numbers) = rows.of_member(integrator, findings, &ending);
    Member { number, status: ending.status(), text, numbers, warnings: integrator.warnings() }
}
