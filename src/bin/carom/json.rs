//! The report as JSON. It is streamed from the log, which may hold millions of events.

use std::io::{self, Write};

use carom::{ChangeKind, Direction, Impulse, WarningKind};
use serde::{Serialize, Serializer};

use crate::run::Report;

#[derive(Serialize)]
struct Json<'a, Events, Changes> {
    outcome: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    stopped_by: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    zeno_events: Option<&'a [String]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    t: f64,
    state: State<'a>,
    outputs: State<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitivity: Option<Map<'a, Derivatives<'a>>>,
    events: Events,
    changes: Changes,
    warnings: Vec<Warning<'a>>,
    stats: Stats,
}

#[derive(Serialize)]
struct Event<'a> {
    name: &'a str,
    t: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    direction: Option<Direction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    impulse: Option<Impulse>,
    #[serde(skip_serializing_if = "Option::is_none")]
    before: Option<State<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    after: Option<State<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitivity: Option<Map<'a, f64>>,
}

/// By one input. JSON has null for NaN.
#[derive(Serialize)]
struct Derivatives<'a> {
    t: f64,
    state: Map<'a, f64>,
    outputs: Map<'a, f64>,
}

/// An object with its keys in order.
struct Map<'a, T>(&'a [String], Vec<T>);

impl<'a, T> Map<'a, T> {
    fn of(keys: &'a [String], value: impl FnMut(&'a String) -> T) -> Self {
        Self(keys, keys.iter().map(value).collect())
    }
}

impl<T: Serialize> Serialize for Map<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(&self.1))
    }
}

#[derive(Serialize)]
struct Change<'a> {
    kind: ChangeKind,
    name: &'a str,
    t: f64,
}

#[derive(Serialize)]
struct Warning<'a> {
    kind: WarningKind,
    name: &'a str,
    t: f64,
    message: String,
}

#[derive(Serialize)]
struct Stats {
    steps: u64,
    compile_seconds: f64,
    integrate_seconds: f64,
}

/// An object with the states, or the outputs, in the model's order.
struct State<'a>(&'a [String], &'a [f64]);

impl Serialize for State<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

/// An array whose items are made as they are written.
struct Streamed<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for Streamed<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

pub fn write(out: &mut dyn Write, report: &Report, is_brief: bool) -> io::Result<()> {
    let Report { integrator, ending, .. } = report;
    let (names, log, warnings) = (integrator.state_names(), integrator.log(), integrator.warnings());
    let (outputs, sensitivity) = (integrator.outputs(), integrator.sensitivity());
    let inputs = &Vec::from_iter(sensitivity.inputs().map(str::to_owned));
    let mut columns = sensitivity.jacobian().column_iter();
    let derivatives = |by: &String| Derivatives {
        t: sensitivity.time(by),
        state: Map(names, columns.next().iter().flatten().copied().collect()),
        outputs: Map::of(integrator.output_names(), |name| sensitivity.output(name, by)),
    };
    let json = Json {
        outcome: ending.word(),
        stopped_by: ending.stopped_by(integrator),
        zeno_events: ending.zeno_events(),
        error: ending.error(),
        t: integrator.time(),
        state: State(names, integrator.state()),
        outputs: State(integrator.output_names(), &outputs),
        sensitivity: (!inputs.is_empty()).then(|| Map::of(inputs, derivatives)),
        events: Streamed(|| {
            log.iter().map(|firing| Event {
                name: firing.name(),
                t: firing.time(),
                direction: firing.direction(),
                impulse: firing.impulse().filter(|_| !is_brief),
                before: (!is_brief).then(|| State(names, firing.state_before())),
                after: (!is_brief).then(|| State(names, firing.state_after())),
                sensitivity: (!inputs.is_empty()).then(|| Map::of(inputs, |by| firing.time_sensitivity(by))),
            })
        }),
        changes: Streamed(|| log.changes().map(|c| Change { kind: c.kind(), name: c.name(), t: c.time() })),
        warnings: warnings
            .iter()
            .map(|it| Warning { kind: it.kind(), name: it.name(), t: it.time(), message: it.to_string() })
            .collect(),
        stats: Stats {
            steps: integrator.steps(),
            compile_seconds: report.compile_time.as_secs_f64(),
            integrate_seconds: report.integrate_time.as_secs_f64(),
        },
    };
    serde_json::to_writer(&mut *out, &json)?;
    writeln!(out)
}
