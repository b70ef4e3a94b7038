//! The derivatives of a run, to and from a checkpoint.

use super::schema::{Delay, Derivatives, Missing, Numbers};
use crate::model::Names;
use crate::sensitivity::{Loss, Snapshot, Tracker};

pub(super) fn save(tracker: &Tracker, names: &Names) -> Derivatives {
    let Snapshot { states, peaks, jump, hit, due, delays, has_unknown_schedule, has_moved, losses } =
        tracker.snapshot();
    let numbers = |list: Vec<f64>| -> Numbers { list.into_iter().map(|it| it.is_finite().then_some(it)).collect() };
    Derivatives {
        inputs: tracker.inputs().iter().map(|&slot| names.of_slot(slot).to_owned()).collect(),
        states: states.into_iter().map(numbers).collect(),
        peaks: peaks.into_iter().map(numbers).collect(),
        jump: jump.map(numbers),
        hit: hit.map(numbers),
        due: due.into_iter().map(|(event, shifts)| (event, numbers(shifts))).collect(),
        delays: delays.into_iter().map(|(event, end, shifts)| Delay { event, end, shifts: numbers(shifts) }).collect(),
        has_unknown_schedule,
        has_moved,
        warnings: losses.into_iter().map(|Loss { time, name, message }| Missing { time, name, message }).collect(),
    }
}

/// Picks out the derivatives that a tracker carries. Fails with the end of a sentence about the checkpoint.
pub(super) fn restore(saved: Option<&Derivatives>, tracker: &Tracker, names: &Names) -> Result<Snapshot, String> {
    let column = |&slot: &usize| {
        let name = names.of_slot(slot);
        let place = saved.and_then(|saved| saved.inputs.iter().position(|input| input == name));
        place.ok_or_else(|| format!("has no derivatives by `{name}`, which this run is differentiated by"))
    };
    let columns = tracker.inputs().iter().map(column).collect::<Result<Vec<_>, _>>()?;
    saved.and_then(|saved| snapshot(saved, &columns, names)).ok_or_else(|| "has damaged derivatives".to_owned())
}

fn snapshot(saved: &Derivatives, columns: &[usize], names: &Names) -> Option<Snapshot> {
    let numbers = |list: &Numbers| -> Option<Vec<f64>> {
        columns.iter().map(|&column| Some(list.get(column)?.unwrap_or(f64::NAN))).collect()
    };
    let rows = |rows: &[Numbers]| -> Option<Vec<_>> {
        (rows.len() == names.states.len()).then(|| rows.iter().map(numbers).collect())?
    };
    let optional = |list: &Option<Numbers>| list.as_ref().map_or(Some(None), |list| numbers(list).map(Some));
    let loss = |Missing { time, name, message }: Missing| Loss { time, name, message };
    Some(Snapshot {
        states: rows(&saved.states)?,
        peaks: rows(&saved.peaks)?,
        jump: optional(&saved.jump)?,
        hit: optional(&saved.hit)?,
        due: saved
            .due
            .iter()
            .map(|(event, shifts)| names.events.get(*event).and(Some((*event, numbers(shifts)?))))
            .collect::<Option<_>>()?,
        delays: saved.delays.iter().map(|it| Some((it.event, it.end, numbers(&it.shifts)?))).collect::<Option<_>>()?,
        has_unknown_schedule: saved.has_unknown_schedule,
        has_moved: saved.has_moved,
        losses: saved.warnings.iter().cloned().map(loss).collect(),
    })
}
