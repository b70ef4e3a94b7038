//! `carom sweep`: an ensemble over a grid, streamed as CSV.
//!
//! Members format their own rows, in parallel. Only whole rows enter the output's buffer, so only whole rows leave
//! it, however the process ends.

use std::collections::HashSet;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use carom::{Integrator, ModelFile, Observer, Outcome, Settings, Step, Warning};
use clap::Args;
use serde::Serialize;

use crate::ending::Ending;
use crate::options::{Options, count};
use crate::summary::counted;
use crate::vary::{self, Axis, Shard};
use crate::watch;
use crate::{Result, Status, note, printed, warn};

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
}

/// What every member starts from.
struct Base {
    file: ModelFile,
    settings: Settings,
    integrator: Integrator,
}

/// What a member starts from.
struct Input {
    number: u64,
    values: Vec<f64>,
    /// Whether those values were accepted.
    has_run: bool,
}

impl Observer for Input {
    fn step(&mut self, step: &mut Step) -> carom::Result<()> {
        watch::pass_on_interrupt(step);
        Ok(())
    }
}

/// What came of one member.
struct Member {
    status: Status,
    row: io::Result<Vec<u8>>,
    warnings: Vec<Warning>,
}

impl Sweep {
    pub fn execute(&self) -> Result<Status> {
        let members = self.shard.members(vary::size(&self.vary).ok_or("a sweep may have at most 2^64 members")?);
        let base = self.prepare()?;
        if let Some(threads) = self.threads {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            rayon::ThreadPoolBuilder::new().num_threads(cores.min(threads as usize)).build_global()?;
        }
        watch::catch_interrupts();

        let out = Mutex::new(BufWriter::new(io::stdout()));
        let out = || out.lock().unwrap_or_else(PoisonError::into_inner);
        let (total, written, mut failed) = (members.end - members.start, AtomicU64::new(0), 0);
        let poll = || {
            // An error comes up again at the next write.
            let _ = out().flush();
            let written = written.load(Relaxed);
            (!io::stdout().is_terminal()).then(|| (written as f64 / total as f64, format!("{written} of {total}")))
        };
        let mut warned = HashSet::new();
        let sink = |row: Member| match row {
            Member { status: Status::Interrupted, .. } => Err(io::ErrorKind::Interrupted.into()),
            Member { status, row, warnings } => {
                warnings.iter().filter(|it| warned.insert((it.kind(), it.name().to_owned()))).for_each(warn);
                failed += u64::from(status == Status::Failed);
                written.fetch_add(1, Relaxed);
                out().write_all(&row?)
            }
        };
        printed(out().write_all(&csv_row(self.header(&base.integrator))?))?;
        let input = |number: u64| Input { number, values: vary::values(&self.vary, number), has_run: false };
        let inputs = members.take_while(|_| !watch::is_interrupted()).map(input);
        let start = |integrator: &mut Integrator, input: &mut Input| {
            self.start(&base, &input.values, integrator).inspect(|_| input.has_run = true)
        };
        let result = watch::with_progress(poll, || base.integrator.batch_streamed(inputs, start, finish, sink));

        if watch::is_interrupted() {
            printed(out().flush())?;
            note(format_args!("interrupted after {} of {}", written.into_inner(), counted(total, "member")));
            return Ok(Status::Interrupted);
        }
        printed(result.and_then(|()| out().flush()))?;
        if failed > 0 {
            note(format_args!("{failed} of {} failed; see the column `error`", counted(total, "member")));
            return Ok(Status::Failed);
        }
        Ok(Status::Success)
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
        self.options.until(&file)?;
        Ok(Base { settings: self.options.settings(&file)?, integrator: self.options.compile(&file)?, file })
    }

    /// The prefixes keep the columns apart, whatever the model calls things.
    fn header(&self, integrator: &Integrator) -> impl Serialize {
        let varied = Vec::from_iter(self.vary.iter().map(|axis| format!("initial_{}", axis.name)));
        let names = integrator.state_names().iter().chain(integrator.output_names());
        let states = Vec::from_iter(names.map(|name| format!("final_{name}")));
        let counts = Vec::from_iter(integrator.events().map(|event| format!("count_{}", integrator.event_name(event))));
        let (sensitivity, columns) = (integrator.sensitivity(), [&["t".to_owned()], &states[..]].concat());
        let by_each =
            sensitivity.inputs().flat_map(|by| columns.iter().map(move |column| format!("d({column})/d({by})")));
        ("member", varied, "outcome", "stopped_by", "t", states.clone(), counts, Vec::from_iter(by_each), "error")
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
        self.options.until(&file)
    }
}

fn finish(integrator: &Integrator, Input { number, values, has_run }: Input, result: carom::Result<Outcome>) -> Member {
    let ending = Ending(result);
    let stopped_by = ending.stopped_by(integrator).map(as_text);
    let time = has_run.then(|| integrator.time());
    let finals = integrator.state().iter().copied().chain(integrator.outputs());
    let state = Vec::from_iter(finals.map(|value| has_run.then_some(value)));
    let counts = Vec::from_iter(integrator.events().map(|event| has_run.then(|| integrator.count(event))));
    let derivatives =
        Vec::from_iter(derivatives(integrator).into_iter().map(|it| (has_run && !it.is_nan()).then_some(it)));
    let error = ending.error().map(|error| as_text(error.lines().next().unwrap_or_default()));
    let row = csv_row((number, values, ending.word(), stopped_by, time, state, counts, derivatives, error));
    Member { status: ending.status(), row, warnings: integrator.warnings() }
}

/// By each input in turn, those of the time, the states and the outputs.
fn derivatives(integrator: &Integrator) -> Vec<f64> {
    let (sensitivity, mut all) = (integrator.sensitivity(), Vec::new());
    for (by, states) in sensitivity.inputs().zip(sensitivity.jacobian().column_iter()) {
        let outputs = integrator.output_names().iter().map(|name| sensitivity.output(name, by));
        all.extend([sensitivity.time(by)].into_iter().chain(states.iter().copied()).chain(outputs));
    }
    all
}

fn csv_row(row: impl Serialize) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new().has_headers(false).buffer_capacity(256).from_writer(Vec::new());
    writer.serialize(row)?;
    writer.into_inner().map_err(csv::IntoInnerError::into_error)
}

/// Keeps a spreadsheet from running the cell as a formula.
fn as_text(text: &str) -> String {
    if text.starts_with(|c: char| c.is_alphanumeric() || "_`".contains(c)) { text.into() } else { format!("'{text}") }
}
