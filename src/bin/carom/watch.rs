//! Watching a run: its pauses, and the progress bar.
//!
//! Signals and the bar live on other threads, so all that a step pays for them is one atomic load and one store.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use carom::{Integrator, Observer, Outcome, Step};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::signals;

/// The steps of a *stage*, after which what has been recorded can be written and forgotten. A pause changes no digit.
const STEPS_PER_STAGE: u64 = 256;

/// Work that is over within one tick shows no bar.
const TICK: Duration = Duration::from_millis(250);

const BAR_LENGTH: u64 = 10_000;

pub fn pass_on_signal(step: &mut Step) {
    if signals::is_pending() {
        step.interrupt();
    }
}

/// The time that a run has reached, for another thread to read.
#[derive(Default)]
pub struct Clock(AtomicU64);

impl Clock {
    pub fn set(&self, time: f64) {
        self.0.store(time.to_bits(), Relaxed);
    }

    pub fn get(&self) -> f64 {
        f64::from_bits(self.0.load(Relaxed))
    }
}

struct Watcher<'a> {
    clock: &'a Clock,
    steps_left: u64,
}

impl Observer for Watcher<'_> {
    fn step(&mut self, step: &mut Step) -> carom::Result<()> {
        self.clock.set(step.time());
        self.steps_left -= 1;
        if self.steps_left == 0 || signals::is_pending() {
            step.interrupt();
        }
        Ok(())
    }
}

/// Runs to the end, or if it `is_staged` through one stage. None if there is more to come.
pub fn run(integrator: &mut Integrator, until: f64, clock: &Clock, is_staged: bool) -> Option<carom::Result<Outcome>> {
    let mut watcher = Watcher { clock, steps_left: if is_staged { STEPS_PER_STAGE } else { u64::MAX } };
    let outcome = integrator.run_observed(until, &mut watcher);
    (!matches!(outcome, Ok(Outcome::Interrupted)) || signals::is_pending()).then_some(outcome)
}

/// Does the work. Meanwhile `poll` is called at each tick, and may give the share done and a caption for the bar,
/// which appears only if stderr is a terminal.
pub fn with_progress<T>(poll: impl Fn() -> Option<(f64, String)> + Send, work: impl FnOnce() -> T) -> T {
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let bar = new_bar();
            while finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if let Some((share, caption)) = poll() {
                    bar.set_message(caption);
                    bar.set_position((share * BAR_LENGTH as f64) as u64);
                }
            }
        });
        let _hangs_up_when_done = working;
        work()
    })
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}%  {msg}, {eta} left");
    ProgressBar::new(BAR_LENGTH)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_finish(ProgressFinish::AndClear)
}
