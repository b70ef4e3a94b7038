//! Ctrl-C and the progress bar.
//!
//! Both live on other threads, so all that a step pays for them is one atomic load and one store.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use carom::{Observer, Step};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::Status;

/// Work that is over within one tick shows no bar.
const TICK: Duration = Duration::from_millis(250);

const BAR_LENGTH: u64 = 10_000;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, Ctrl-C ends runs at their next step. A second one ends the process.
pub fn catch_interrupts() {
    // Without the handler, Ctrl-C still ends the process, so failing to set it is no reason to stop.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Relaxed) {
            std::process::exit(Status::Interrupted as i32);
        }
    });
}

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

pub fn pass_on_interrupt(step: &mut Step) {
    if is_interrupted() {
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

impl Observer for &Clock {
    fn step(&mut self, step: &mut Step) -> carom::Result<()> {
        self.set(step.time());
        pass_on_interrupt(step);
        Ok(())
    }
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
