//! Ctrl-C and SIGTERM.
//!
//! A signal asks the work in hand to stop: a run at its next step, and a write at once. The report is still printed. The
//! process then ends by that very signal, which is how a shell knows to leave a loop.

use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::{Result, Status, note};

/// The number of the last signal, or 0.
static RECEIVED: AtomicI32 = AtomicI32::new(0);
static IS_PENDING: AtomicBool = AtomicBool::new(false);

/// From now on, signals are caught. Without a handler they still end the process, so failing to set one is no error.
#[cfg(unix)]
pub fn catch() {
    use std::time::Instant;
    /// `timeout` and others signal a process and then its group. Two signals this close are one request.
    const ECHO: Duration = Duration::from_millis(100);
    let Ok(mut signals) =
        signal_hook::iterator::Signals::new([signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM])
    else {
        return;
    };
    thread::spawn(move || {
        let mut last: Option<Instant> = None;
        for signal in signals.forever() {
            if last.replace(Instant::now()).is_none_or(|last| last.elapsed() > ECHO) {
                receive(signal);
            }
        }
    });
}

#[cfg(not(unix))]
pub fn catch() {
    const SIGINT: i32 = 2;
    let _ = ctrlc::set_handler(|| receive(SIGINT));
}

/// One that comes before the last has been heeded ends the process.
fn receive(signal: i32) {
    RECEIVED.store(signal, Relaxed);
    if IS_PENDING.swap(true, Relaxed) {
        end_if_received();
    }
}

pub fn is_pending() -> bool {
    IS_PENDING.load(Relaxed)
}

/// The work that a signal was for has stopped, and what follows may go on until the next.
pub fn heed() {
    IS_PENDING.store(false, Relaxed);
}

/// Saves files, and then reports. A signal meanwhile cuts the saving short, and ends the process after the report.
pub fn unless_stopped(save: impl FnOnce() -> Status + Send, report: impl FnOnce() -> Result<()>) -> Result<Status> {
    /// How often to look for a signal, and how long a write then gets to clean up. A figure, or a full pipe, cannot.
    const PATIENCE: Duration = Duration::from_millis(50);
    let (done, saved) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || done.send(save()));
        loop {
            match (is_pending(), saved.recv_timeout(PATIENCE)) {
                (_, Ok(status)) => return report().map(|()| status),
                (false, Err(RecvTimeoutError::Timeout)) => {}
                _ => break,
            }
        }
        note("the files were not all written");
        let reported = report();
        end_if_received();
        reported.map(|()| Status::Unusable)
    })
}

pub fn end_if_received() {
    if let signal @ 1.. = RECEIVED.load(Relaxed) {
        #[cfg(unix)]
        let _ = signal_hook::low_level::emulate_default_handler(signal);
        std::process::exit(128 + signal);
    }
}
