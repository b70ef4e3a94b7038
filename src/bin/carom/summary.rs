//! The report for people: one screen, however large the model.

use std::collections::HashMap;
use std::io::{self, Write};

use carom::{ChangeKind, EventLog};

use crate::run::Report;

const ROWS_SHOWN: usize = 12;

pub fn write(out: &mut dyn Write, report: &Report, mut tallies: Tallies) -> io::Result<()> {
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
    tallies.add(integrator.log());
    table(out, "events", tallies.events.rows())?;
    table(out, "changes", tallies.changes.rows())?;

    let steps = counted(integrator.steps(), "step");
    writeln!(out, "\n{steps} in {:.1?}, after {:.1?} to compile", report.integrate_time, report.compile_time)
}

/// `1 step`, `2 steps`.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// What the logs of a run's stages have held.
#[derive(Default)]
pub struct Tallies {
    events: Tally,
    changes: Tally,
}

impl Tallies {
    pub fn add(&mut self, log: &EventLog) {
        log.iter().for_each(|firing| self.events.add(firing.name(), firing.time()));
        log.changes().for_each(|it| self.changes.add(&format!("{}: {}", it.name(), describe(it.kind())), it.time()));
    }
}

/// For each thing: its place in the order of first appearance, how often it happened, and its first and last time.
#[derive(Default)]
struct Tally(HashMap<String, (usize, u64, [f64; 2])>);

impl Tally {
    fn add(&mut self, label: &str, time: f64) {
        match self.0.get_mut(label) {
            Some((_, count, [_, last])) => (*count, *last) = (*count + 1, time),
            None => drop(self.0.insert(label.to_owned(), (self.0.len(), 1, [time; 2]))),
        }
    }

    fn rows(self) -> Vec<(String, String)> {
        let mut entries = Vec::from_iter(self.0);
        entries.sort_unstable_by_key(|(_, (place, ..))| *place);
        let row = |(label, (_, count, [first, last])): (String, (usize, u64, [f64; 2]))| match count {
            1 => (label, format!("once, at t = {first:?}")),
            _ => (label, format!("{count} times, from t = {first:?} to {last:?}")),
        };
        entries.into_iter().map(row).collect()
    }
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
