//! An account of why a run jumps, for whatever has to follow it from outside the engine, as its derivatives do.

use super::run::Run;
use super::watch::Crossing;
use crate::model::Values;
use crate::record::Impulse;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Note {
    /// A watch is crossing. All that cross together are noted before any of them acts.
    Crossed(Crossing),
    /// An event is due. It fires, or its delay begins, if it `may_fire`.
    Triggered {
        event: usize,
        trigger: Trigger,
        may_fire: bool,
        has_just_cooled: bool,
    },
    Fired {
        event: usize,
        stops: bool,
    },
    /// With no impulse if the surface stops the run before the bounce.
    Struck {
        surface: usize,
        impulse: Option<Impulse>,
    },
    /// A guard's crossing has changed the mode. Without a watch, the mode has followed a jump, or drift has been removed.
    Changed {
        watch: Option<usize>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Trigger {
    /// The crossing of this watch.
    Zero(usize),
    Timer(usize),
    Scheduled,
    /// A condition that has turned true, by an assignment or else by a change of mode.
    Condition {
        by_assignment: bool,
    },
}

/// What reads the journal as the run goes.
pub(crate) trait Follower {
    /// The run is about to move to the offset `goal`. Gives the one to pause at, which changes nothing of the run.
    fn reach(&mut self, run: &Run, journal: &mut Journal, goal: f64) -> f64;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Journal {
    /// Each with whether it has changed the values.
    notes: Vec<(Note, bool)>,
    /// The values after each that has. Those past `used` are buffers.
    values: Vec<Values>,
    used: usize,
}

impl Journal {
    #[inline(never)]
    pub(super) fn write(&mut self, note: Note, after: Option<&Values>) {
        self.notes.push((note, after.is_some()));
        if let Some(after) = after {
            match self.values.get_mut(self.used) {
                Some(buffer) => buffer.clone_from(after),
                None => self.values.push(after.clone()),
            }
            self.used += 1;
        }
    }

    /// Empties it. Each note comes with the values after it, if it has changed them.
    pub fn drain(&mut self) -> impl Iterator<Item = (Note, Option<&Values>)> {
        let mut values = self.values[..std::mem::take(&mut self.used)].iter();
        self.notes.drain(..).map(move |(note, has_values)| (note, if has_values { values.next() } else { None }))
    }
}

/// Writes a note that changes no value, if a journal is kept.
#[inline]
pub(super) fn note(journal: &mut Option<Box<Journal>>, note: Note) {
    if let Some(journal) = journal {
        journal.write(note, None);
    }
}
