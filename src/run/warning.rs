//! Warnings: a run that obeys the rules, but probably not its author's intent, says so.

use std::fmt;

use serde::Serialize;

use super::integrator::{Integrable, Integrator};
use crate::error::name_list;
use crate::events::Oddity;
use crate::model::{Method, Settings};
use crate::sensitivity::Loss;

/// What a [`Warning`] is about, for programs that act on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// One of an event's listed times is the start of the run, where it fires only with `at_start`.
    TimerAtStart,
    /// Another event's assignment carried an event's function across zero, which is no crossing.
    JumpedOver,
    /// An event brought its own function to a halt on zero, and the motion then went on through.
    PassedThrough,
    /// An event's function cannot change sign, by its form.
    NeverChangesSign,
    /// The tolerance is below what the method can reach, and counts as that.
    ToleranceTooTight,
    /// A derivative that was asked for does not exist, and is NaN.
    NotDifferentiable,
    /// Collisions between bodies would have gone on without end, and were [regularised](crate::BodyIntegrator::regularised).
    InelasticCollapse,
}

/// Something that is probably not what the model's author meant.
#[derive(Clone, Debug, PartialEq)]
pub struct Warning {
    kind: WarningKind,
    name: String,
    time: f64,
    message: String,
}

impl Warning {
    pub(crate) fn new(kind: WarningKind, name: &str, time: f64, message: String) -> Self {
        Self { kind, name: name.to_owned(), time, message }
    }

    /// The class of the warning.
    pub fn kind(&self) -> WarningKind {
        self.kind
    }

    /// The name of the event, the switch, the state or the setting.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// When it first happened. For a fault in the model as written, the start of the run.
    pub fn time(&self) -> f64 {
        self.time
    }
}

/// Says what happened, and what to write instead.
impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl<D: Integrable> Integrator<D> {
    /// The warnings since the start, in order of time, and each kind once for each name. A sound model gets none.
    ///
    /// ```
    /// use carom::{Event, Model, WarningKind};
    ///
    /// let mut model = Model::new();
    /// let x = model.state("x", 1.0);
    /// model.rate(x, -x);
    /// model.add("dose", Event::at([0.0, 8.0]).set(x, x + 1.0));
    ///
    /// let mut run = model.compile()?;
    /// run.run(10.0)?;
    /// assert_eq!(run.warnings()[0].kind(), WarningKind::TimerAtStart);
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn warnings(&self) -> Vec<Warning> {
        let (system, run) = (&self.engine.system, &self.engine.run);
        let findings = Findings {
            events: &system.names().events,
            settings: system.settings(),
            method: system.first_method(),
            start: run.start.rounded(),
            one_signed: system.one_signed_events(),
            missed_at_start: run.timers.missed_at_start().collect(),
            oddities: &run.oddities,
        };
        let mut warnings = Vec::new();
        let mut warn = |kind: WarningKind, name: &str, time: f64, message: String| {
            warnings.push(Warning::new(kind, name, time, message));
        };
        for Loss { time, name, message } in self.tracker.iter().flat_map(|tracker| tracker.losses()) {
            warn(WarningKind::NotDifferentiable, &name, time, message);
        }
        let derivatives = self.tracker.as_ref().map(|_| self.sensitivity());
        for (name, derivatives) in self.output_names().iter().filter_map(|name| Some((name, derivatives.as_ref()?))) {
            let exists = |column: usize| derivatives.jacobian().column(column).iter().all(|it| it.is_finite());
            let inputs = derivatives
                .inputs()
                .enumerate()
                .filter(|&(column, by)| exists(column) && derivatives.output(name, by).is_nan());
            if let inputs @ [_, ..] = &Vec::from_iter(inputs.map(|it| it.1))[..] {
                let (time, inputs) = (self.time(), name_list(inputs.iter().copied()));
                let message = format!(
                    "at t = {time:?}: the output `{name}` has no derivative by {inputs}, since it has a kink or a jump just here"
                );
                warn(WarningKind::NotDifferentiable, name, time, message);
            }
        }
        findings.warnings(warnings)
    }
}

/// What a run of a model and one of bodies have in common to warn of. Events are given by their indices.
pub(crate) struct Findings<'a> {
    pub events: &'a [String],
    pub settings: &'a Settings,
    pub method: Method,
    pub start: f64,
    pub one_signed: Vec<usize>,
    pub missed_at_start: Vec<usize>,
    pub oddities: &'a [(f64, usize, Oddity)],
}

impl Findings<'_> {
    /// Puts them into words, and in order of time with some `others`.
    pub fn warnings(self, others: Vec<Warning>) -> Vec<Warning> {
        let Self { events, settings, method, start, one_signed, missed_at_start, oddities } = self;
        let mut warnings = Vec::new();
        let mut warn = |kind: WarningKind, name: &str, time: f64, message: String| {
            warnings.push(Warning::new(kind, name, time, message));
        };
        let (asked, tightest) = (settings.tolerance_for(method), method.tightest_tolerance());
        if asked < tightest {
            let message = format!(
                "{method:?} cannot reach a tolerance of {asked:e}, and runs at {tightest:.1e}; ask for {:.0e} or more, \
                 or leave the tolerance out",
                1.3 * tightest
            );
            warn(WarningKind::ToleranceTooTight, "tolerance", start, message);
        }
        for name in one_signed.into_iter().map(|event| &events[event]) {
            let message = format!(
                "the function of `{name}` can never change sign, so the event never fires; write a difference that \
                 passes through zero, such as `x - limit`, or a condition, with `becomes`"
            );
            warn(WarningKind::NeverChangesSign, name, start, message);
        }
        for name in missed_at_start.into_iter().map(|event| &events[event]) {
            let message = format!(
                "`{name}` is listed at t = {start:?}, which is the start, and does not fire there; to have it \
                 fire, add `at_start`"
            );
            warn(WarningKind::TimerAtStart, name, start, message);
        }
        for &(time, event, oddity) in oddities {
            let name = &events[event];
            let (kind, what) = match oddity {
                Oddity::JumpedOver { by } => (
                    WarningKind::JumpedOver,
                    format!(
                        "`{}` carried the function of `{name}` across zero. A jump is no crossing, so `{name}` did not \
                         fire; to catch jumps too, write it as a condition, with `becomes`",
                        events[by]
                    ),
                ),
                Oddity::PassedThrough => (
                    WarningKind::PassedThrough,
                    format!(
                        "`{name}` had brought its function to a halt on zero, and the motion went on through; to have a \
                         body rest there, write a surface in place of the event"
                    ),
                ),
            };
            warn(kind, name, time, format!("at t = {time:?}: {what}"));
        }
        warnings.extend(others);
        warnings.sort_by(|a, b| (a.time - start).abs().total_cmp(&(b.time - start).abs()));
        warnings
    }
}
