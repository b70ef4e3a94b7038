//! The rows of a sweep: one for the end of each member, or one for each firing of an event.

use std::io;

use carom::{Hit, Integrator};
use serde::Serialize;

use crate::destination::{csv_text, write_csv};
use crate::ending::Ending;
use crate::vary::Axis;

#[derive(Clone, Copy)]
pub enum Rows<'a> {
    Ends,
    /// Without the first few.
    Firings {
        event: &'a str,
        skip: u64,
    },
}

/// What a member has come to.
#[derive(Default)]
pub struct Findings {
    pub number: u64,
    pub values: Vec<f64>,
    /// Whether those values were accepted.
    pub has_run: bool,
    /// How often the event has fired, and the [numbers](Rows::numeric_columns) of each firing that is kept.
    fired: u64,
    firings: Vec<Vec<f64>>,
}

impl Findings {
    pub fn new(number: u64, values: Vec<f64>) -> Self {
        Self { number, values, ..Self::default() }
    }
}

impl Rows<'_> {
    /// The columns that a figure can show, beginning with `t` and the states. The prefixes keep them apart, whatever the
    /// model calls things.
    pub fn numeric_columns(self, run: &Integrator) -> Vec<String> {
        let (states, outputs) = (run.state_names().iter(), run.output_names().iter());
        let named = match self {
            Self::Ends => {
                let counts = run.events().map(|event| format!("count_{}", run.event_name(event)));
                Vec::from_iter(states.chain(outputs).map(|name| format!("final_{name}")).chain(counts))
            }
            Self::Firings { .. } => {
                let after = states.clone().chain(outputs).map(|name| format!("after_{name}"));
                states.map(|name| format!("before_{name}")).chain(after).collect()
            }
        };
        [vec!["t".to_owned()], named].concat()
    }

    pub fn header(self, axes: &[Axis], run: &Integrator) -> io::Result<Vec<u8>> {
        let (varied, numeric) =
            (Vec::from_iter(axes.iter().map(|it| format!("initial_{}", it.name))), self.numeric_columns(run));
        if let Self::Firings { .. } = self {
            return as_csv([("member", varied, "firing", numeric, "error")]);
        }
        let (sensitivity, moving) = (run.sensitivity(), &numeric[..numeric.len() - run.events().len()]);
        let by_each =
            sensitivity.inputs().flat_map(|by| moving.iter().map(move |column| format!("d({column})/d({by})")));
        as_csv([("member", varied, "outcome", "stopped_by", &numeric, Vec::from_iter(by_each), "error")])
    }

    pub fn note(self, hit: &Hit<'_>, outputs: &[String], findings: &mut Findings) {
        let Self::Firings { event, skip } = self else { return };
        findings.fired += u64::from(hit.name() == event);
        if hit.name() == event && findings.fired > skip {
            let before = (0..hit.state().len()).map(|state| hit.before(state));
            let after = hit.state().iter().copied().chain(outputs.iter().map(|name| hit.output(name)));
            findings.firings.push([hit.time()].into_iter().chain(before).chain(after).collect());
        }
    }

    /// The rows of a member that has ended, and the numbers of each that a figure can show.
    pub fn of_member(
        self,
        run: &Integrator,
        findings: Findings,
        ending: &Ending,
    ) -> (io::Result<Vec<u8>>, Vec<Vec<f64>>) {
        let Findings { number, values, has_run, firings, .. } = findings;
        let error = ending.error().map(|error| csv_text(error.lines().next().unwrap_or_default()));
        if let Self::Firings { skip, .. } = self {
            let row = |(firing, numbers): (u64, &Vec<f64>)| {
                (number, &values, Some(firing), Vec::from_iter(numbers.iter().copied().map(Some)), None)
            };
            let failure =
                error.map(|error| (number, &values, None, vec![None; self.numeric_columns(run).len()], Some(error)));
            return (as_csv((skip + 1..).zip(&firings).map(row).chain(failure)), firings);
        }
        let finals = Vec::from_iter([run.time()].into_iter().chain(run.state().iter().copied()).chain(run.outputs()));
        let counts = Vec::from_iter(run.events().map(|event| run.count(event)));
        let row = (
            (number, values, ending.word(), ending.stopped_by(run).map(csv_text)),
            Vec::from_iter(finals.iter().map(|value| has_run.then_some(value))),
            Vec::from_iter(counts.iter().map(|count| has_run.then_some(count))),
            Vec::from_iter(derivatives(run).into_iter().map(|it| (has_run && !it.is_nan()).then_some(it))),
            &error,
        );
        let numbers =
            error.is_none().then(|| finals.iter().copied().chain(counts.iter().map(|&count| count as f64)).collect());
        (as_csv([row]), Vec::from_iter(numbers))
    }
}

/// By each input in turn, those of the time, the states and the outputs.
fn derivatives(run: &Integrator) -> Vec<f64> {
    let (sensitivity, mut all) = (run.sensitivity(), Vec::new());
    for (by, states) in sensitivity.inputs().zip(sensitivity.jacobian().column_iter()) {
        let outputs = run.output_names().iter().map(|name| sensitivity.output(name, by));
        all.extend([sensitivity.time(by)].into_iter().chain(states.iter().copied()).chain(outputs));
    }
    all
}

fn as_csv(rows: impl IntoIterator<Item = impl Serialize>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_csv(&mut bytes, |csv| rows.into_iter().try_for_each(|row| csv.serialize(row))).map(|()| bytes)
}
