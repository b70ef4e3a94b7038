//! How the time of a run grows with the rows of a table, and with the number of timers or events. Reading and compiling count.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use carom::ModelFile;

/// Ten times the size may take this many times as long.
const MOST_GROWTH: f64 = 15.0;
const ROUNDS: usize = 7;

/// Writes a model file of some size, and returns the value that its state `x` ends with.
type Writer = fn(&Path, usize) -> Result<f64, Box<dyn Error>>;

/// `x` is the area under a table, which the trapezoid rule gives exactly.
fn table(path: &Path, rows: usize) -> Result<f64, Box<dyn Error>> {
    let height = |row: usize| ((row * row) % 17) as f64;
    let mut csv = "t,height\n".to_owned();
    (0..rows).try_for_each(|row| writeln!(csv, "{row},{}", height(row)))?;
    std::fs::write(path.with_file_name("log.csv"), csv)?;
    let table = "tables.log = { file = 'log.csv', x = 't', y = 'height' }";
    std::fs::write(path, format!("{table}\nstate.x = 0\nrates.x = 'log(t)'\nrun.until = {}", rows - 1))?;
    Ok((1..rows).map(|row| 0.5 * (height(row - 1) + height(row))).sum())
}

/// `x` counts the firings. Each timer has its own offset, and fires ten times.
fn timers(path: &Path, count: usize) -> Result<f64, Box<dyn Error>> {
    let mut text = "state.x = 0\nrates.x = 0\nrun.until = 10\n".to_owned();
    for timer in 0..count {
        let offset = (timer as f64 + 0.5) / count as f64;
        writeln!(text, "[[event]]\nname = 'e{timer}'\nevery = 1\noffset = {offset}\nset.x = 'x + 1'")?;
    }
    std::fs::write(path, text)?;
    Ok(10.0 * count as f64)
}

/// `x` counts the firings. Each event has its own level, which a sine rises through ten times.
fn events(path: &Path, count: usize) -> Result<f64, Box<dyn Error>> {
    let mut text =
        "state = { x = 0, s = 0, c = 1 }\nrates = { x = 0, s = 'c', c = '-s' }\nrun.until = '20 * pi'\n".to_owned();
    for event in 0..count {
        let level = (event as f64 + 0.5) / count as f64;
        writeln!(text, "[[event]]\nname = 'e{event}'\nzero = 's - {level}'\ndirection = 'rising'\nset.x = 'x + 1'")?;
    }
    std::fs::write(path, text)?;
    Ok(10.0 * count as f64)
}

/// The least seconds of several rounds.
fn measure(write: Writer, size: usize) -> Result<f64, Box<dyn Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("model.toml");
    let (want, mut seconds) = (write(&path, size)?, f64::INFINITY);
    for _ in 0..ROUNDS {
        let start = Instant::now();
        let file = ModelFile::load(&path)?;
        let mut run = file.compile()?;
        run.run(file.until()?)?;
        seconds = seconds.min(start.elapsed().as_secs_f64());
        assert!((run["x"] / want - 1.0).abs() < 1e-9, "x is {}, not {want}", run["x"]);
    }
    Ok(seconds)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut is_too_slow = false;
    for (what, write, size) in [("rows", table as Writer, 20_000), ("timers", timers, 1_000), ("events", events, 500)] {
        let (small, large) = (measure(write, size)?, measure(write, 10 * size)?);
        let growth = large / small;
        println!("{size} {what}: {small:.4} s; ten times as many: {large:.4} s, or {growth:.1} times as long");
        is_too_slow |= growth > MOST_GROWTH;
    }
    Ok(ExitCode::from(u8::from(is_too_slow)))
}
