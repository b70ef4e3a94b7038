//! The report for people: one screen, however large the model.

use std::collections::HashMap;
use std::io::{self, Write};

use carom::ChangeKind;

use crate::run::Report;

const ROWS_SHOWN: usize = 12;

pub fn write(out: &mut dyn Write, report: &Report) -> io::Result<()> {
    let Report { integrator, ending, .. } = report;
    if let Some(name) = report.name {
        write!(out, "{}: ", printable(name))?;
    }
    let (word, time) = (ending.word(), integrator.time());
    match (&ending.0, ending.stopped_by(integrator), ending.zeno_events()) {
        (Err(error), ..) if error.time().is_some() => writeln!(out, "{word} {error}"),
        (Err(error), ..) => writeln!(out, "{word} at t = {time:?}: {error}"),
        (_, Some(event), _) => writeln!(out, "{word} by `{}` at t = {time:?}", printable(event)),
        (.., Some(events)) => {
            writeln!(out, "{word} at t = {time:?}, where `{}` fired without end", printable(&events.join("`, `")))
        }
        _ => writeln!(out, "{word} at t = {time:?}"),
    }?;

    let row = |(name, value): (&String, &f64)| (name.clone(), format!("{value:?}"));
    table(out, "state", integrator.state_names().iter().zip(integrator.state()).map(row).collect())?;
    table(out, "outputs", integrator.output_names().iter().zip(&integrator.outputs()).map(row).collect())?;
    let sensitivity = integrator.sensitivity();
    for (by, column) in sensitivity.inputs().zip(sensitivity.jacobian().column_iter()) {
        let time = Some(("t", sensitivity.time(by))).filter(|it| it.1 != 0.0);
        let states = integrator.state_names().iter().map(String::as_str).zip(column.iter().copied());
        let outputs = integrator.output_names().iter().map(|name| (&**name, sensitivity.output(name, by)));
        let text = |value: f64| if value.is_nan() { "none".to_owned() } else { format!("{value:?}") };
        let rows = time.into_iter().chain(states).chain(outputs).map(|(name, value)| (name.to_owned(), text(value)));
        table(out, &format!("derivatives by {}", printable(by)), rows.collect())?;
    }
    let log = integrator.log();
    table(out, "events", tally(log.iter().map(|firing| (firing.name(), firing.time())), str::to_owned))?;
    let changes = log.changes().map(|change| ((change.name(), change.kind()), change.time()));
    table(out, "changes", tally(changes, |(name, kind)| format!("{name}: {}", describe(kind))))?;

    let steps = counted(integrator.steps(), "step");
    writeln!(out, "\n{steps} in {:.1?}, after {:.1?} to compile", report.integrate_time, report.compile_time)
}

/// `1 step`, `2 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// How often and when each thing happened, in the order of first appearance.
fn tally<K: Copy + Eq + std::hash::Hash>(
    happenings: impl Iterator<Item = (K, f64)>,
    label: impl Fn(K) -> String,
) -> Vec<(String, String)> {
    let (mut places, mut tallies) = (HashMap::new(), Vec::new());
    for (key, time) in happenings {
        let place = *places.entry(key).or_insert(tallies.len());
        match tallies.get_mut(place) {
            Some((_, count, _, last)) => (*count, *last) = (*count + 1, time),
            None => tallies.push((key, 1_u64, time, time)),
        }
    }
    let row = |(key, count, first, last)| match count {
        1 => (label(key), format!("once, at t = {first:?}")),
        _ => (label(key), format!("{count} times, from t = {first:?} to {last:?}")),
    };
    tallies.into_iter().map(row).collect()
}

fn describe(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::SlidingBegan => "sliding began",
        ChangeKind::SlidingEnded => "sliding ended",
        ChangeKind::ContactBegan => "contact began",
        ChangeKind::ContactEnded => "contact ended",
        ChangeKind::StickBegan => "stick began",
        ChangeKind::SlipBegan => "slip began",
        _ => "switched",
    }
}

fn table(out: &mut dyn Write, heading: &str, rows: Vec<(String, String)>) -> io::Result<()> {
    let (shown, hidden) = rows.split_at(rows.len().min(ROWS_SHOWN));
    let Some(longest) = shown.iter().map(|(label, _)| label.chars().count()).max() else { return Ok(()) };
    let width = longest.min(40);
    writeln!(out, "\n{heading}")?;
    for (label, text) in shown {
        writeln!(out, "  {:width$}  {text}", printable(label))?;
    }
    if !hidden.is_empty() {
        writeln!(out, "  and {} more; --json gives all", hidden.len())?;
    }
    Ok(())
}

/// Keeps a name from steering the terminal.
fn printable(name: &str) -> String {
    name.replace(char::is_control, " ")
}
