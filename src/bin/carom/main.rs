//! The `carom` command: runs, checks and sweeps model files, through the library's public API. Only the rules for writing
//! files are shared, in [`destination`].

mod chart;
mod check;
#[path = "../../destination.rs"]
mod destination;
mod ending;
mod grid;
mod json;
mod options;
mod outputs;
mod rows;
mod run;
mod signals;
mod summary;
mod sweep;
mod vary;
mod watch;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use clap::Parser;

/// Whatever keeps a command from doing its job. A run that fails is a result, not one of these.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const EXAMPLES: &str = r#"Examples:
  carom run ball.toml --plot ball.png
  carom run ball.toml --set e=0.9 --until 5 --json
  carom sweep ball.toml --vary e=0.5:0.9:41 > rows.csv
  carom sweep ball.toml --vary e=0.5:0.9:41 --at-event floor --skip 2 --plot bounces.png

A whole model file:
  [params]
  e = 0.8

  [state]
  y = 1
  v = 0

  [rates]
  y = "v"
  v = -9.8

  [[surface]]
  name = "floor"
  gap = "y"
  position = ["y"]
  velocity = ["v"]
  restitution = "e"

  [run]
  until = 5

Exit status: 0 success, 1 the run failed, 2 the input or an output is unusable, 130 Ctrl-C, 143 SIGTERM."#;

/// Integrates hybrid systems: ODEs with events, impacts, switches and resting contact.
#[derive(Parser)]
#[command(name = "carom", version, after_help = EXAMPLES)]
enum Command {
    /// Integrate a model file and report what happened
    Run(run::Run),
    /// Look for mistakes in model files, without running them
    Check(check::Check),
    /// Run a model file over a grid of values on every core, and print one CSV row for each
    Sweep(sweep::Sweep),
}

/// The exit status. Of several, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Status {
    Success = 0,
    Failed = 1,
    Unusable = 2,
    Interrupted = 130,
}

fn main() -> ExitCode {
    keep_freed_memory();
    let status = match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Check(check) => check.execute(),
        Command::Sweep(sweep) => sweep.execute(),
    };
    let status = status.unwrap_or_else(complain);
    signals::end_if_received();
    ExitCode::from(status as u8)
}

/// Once glibc has seen a large block freed, it keeps smaller ones for reuse instead of handing them back to the system.
/// That saves a quarter of the page faults in loading a large model, and costs nothing elsewhere.
fn keep_freed_memory() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(16 << 20)));
}

fn warn(warning: &carom::Warning) {
    note(format_args!("warning: {warning}"));
}

fn complain(error: impl std::fmt::Display) -> Status {
    note(format_args!("error: {error}"));
    Status::Unusable
}

/// Unlike `eprintln!`, does not panic when nobody listens.
fn note(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    printed(write(&mut out).and_then(|()| out.flush()))
}

/// A reader such as `head` closes its pipe once it has all that it wants, which is no error.
fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

fn printed(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if !is_closed_pipe(&error) => Err(format!("cannot write to standard output: {error}").into()),
        _ => Ok(()),
    }
}
