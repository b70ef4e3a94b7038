//! Runs a case, and holds the results to its claims.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use carom::{Budget, Error, ErrorKind, Integrator, Method, ModelFile, Outcome};

use crate::case::{Case, Claim, Ending};
use crate::model::Units;
use crate::random::Random;

/// Each with its name on the command line, and its default tolerance.
const METHODS: [(Method, &str, f64); 4] = [
    (Method::Auto, "auto", f64::EPSILON),
    (Method::Dop853, "dop853", 1e-12),
    (Method::Dopri5, "dopri5", 1e-12),
    (Method::Radau, "radau", 1e-12),
];
const TOLERANCES: [Option<f64>; 3] = [None, Some(1e-9), Some(1e-4)];

/// The tolerance bounds an estimate of one step's error. The errors of some tens of steps add up, and an estimate can
/// be a few times too low.
const TAYLOR_TOLERANCES_ALLOWED: f64 = 100.0;
/// An embedded pair's estimate is a difference, which now and then nearly cancels. On smooth models, about one run in
/// a thousand is off by 50 tolerances, so a hundred thousand runs need more room.
const RUNGE_KUTTA_TOLERANCES_ALLOWED: f64 = 1000.0;
/// However loose the tolerance, a relative error beyond this is a wrong answer.
const LARGEST_ERROR_ALLOWED: f64 = 0.03;
/// Rounding in thousands of steps, and in the closed form itself.
const ROUNDINGS_ALLOWED: f64 = 2000.0;
/// A time far from 0 is coarse, and a rate or an event can be no more exact than the time that it reads.
const TIME_ROUNDINGS_ALLOWED: f64 = 100.0;
/// A bounce as low as rounding lasts for its square root, and the bounces after it are not seen.
const ZENO_RESOLUTION: f64 = 1e-6;

/// Some ten times what the longest sound run takes.
const MOST_STEPS: u64 = 100_000;
const MOST_TIME: Duration = Duration::from_secs(30);
const SAMPLES: usize = 50;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Right,
    Refused,
    Hung,
    Wrong,
    Panicked,
}

#[derive(Clone)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    /// The largest error, as a share of the one allowed.
    pub strain: f64,
    /// The flags of `carom run`, and the file.
    pub reproduction: String,
}

/// The worst of three runs, which between them use three of the methods and every tolerance.
pub fn judge(case: &Case, random: &mut Random) -> Judgement {
    let mut methods = METHODS;
    methods.rotate_left(random.whole(0, 3) as usize);
    let mut reference = None;
    let judgements = methods.into_iter().zip(TOLERANCES).map(|(method, tolerance)| {
        Trial::new(case, Units::draw(random, &case.model), method, tolerance).judge(&mut reference)
    });
    judgements.max_by(|a, b| a.verdict.cmp(&b.verdict).then(a.strain.total_cmp(&b.strain))).unwrap()
}

/// The end of the first run that was not refused, which later runs must agree with.
struct Reference {
    state: Vec<f64>,
    accuracy: f64,
    reproduction: String,
}

struct Trial<'a> {
    case: &'a Case,
    units: Units,
    method: Method,
    tolerance: Option<f64>,
    text: String,
    flags: String,
    /// The error allowed in a quantity of scale 1.
    accuracy: f64,
    strain: f64,
}

type Checked<T = ()> = Result<T, (Verdict, String)>;

impl<'a> Trial<'a> {
    fn new(case: &'a Case, units: Units, (method, name, default): (Method, &str, f64), tolerance: Option<f64>) -> Self {
        let roundings = case.sharpness * (ROUNDINGS_ALLOWED + TIME_ROUNDINGS_ALLOWED * units.shift());
        let tolerances =
            if method == Method::Auto { TAYLOR_TOLERANCES_ALLOWED } else { RUNGE_KUTTA_TOLERANCES_ALLOWED };
        let accuracy =
            (tolerances * tolerance.unwrap_or(default)).min(LARGEST_ERROR_ALLOWED) + roundings * f64::EPSILON;
        let flags = format!("--method {name}{}", tolerance.map_or(String::new(), |it| format!(" --tolerance {it:e}")));
        Self { case, text: case.model.text(&units), units, method, tolerance, flags, accuracy, strain: 0.0 }
    }

    fn reproduction(&self) -> String {
        format!("# {}\n{}", self.flags, self.text)
    }

    fn judge(mut self, reference: &mut Option<Reference>) -> Judgement {
        let checked = self.run().and_then(|(integrator, outcome)| {
            self.check_ending(&integrator, &outcome)?;
            self.case.claims.iter().try_for_each(|claim| self.check(claim, &integrator, reference))
        });
        let (verdict, reason) = checked.err().unwrap_or((Verdict::Right, String::new()));
        Judgement { verdict, reason, strain: self.strain, reproduction: self.reproduction() }
    }

    fn run(&self) -> Checked<(Integrator, Outcome)> {
        let run = || -> Result<_, Error> {
            let file = ModelFile::parse(&self.text)?;
            let settings = file.settings()?.method(self.method);
            let mut integrator = file.compile_with(self.tolerance.map_or(settings, |it| settings.tolerance(it)))?;
            integrator.set_budget(Budget::new().steps(MOST_STEPS).events(MOST_STEPS).wall_clock(MOST_TIME));
            integrator.record();
            let outcome = integrator.run(file.until()?)?;
            Ok((integrator, outcome))
        };
        match catch_unwind(AssertUnwindSafe(run)) {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(error)) if error.kind() == ErrorKind::Budget => Err((Verdict::Hung, error.to_string())),
            Ok(Err(error)) => Err((Verdict::Refused, format!("{:?}: {error}", error.kind()))),
            Err(panic) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                Err((Verdict::Panicked, message.or(panic.downcast_ref().copied()).unwrap_or_default().to_owned()))
            }
        }
    }

    fn check_ending(&mut self, integrator: &Integrator, outcome: &Outcome) -> Checked {
        let reached = self.units.natural_time(integrator.time());
        let (time, allowed) = match (&self.case.ending, outcome) {
            (Ending::Finished, Outcome::Finished) => (self.case.model.end, self.accuracy),
            (&Ending::Stopped { time, scale }, Outcome::Stopped(_)) => (time, scale * self.accuracy),
            (&Ending::Zeno { time, scale }, Outcome::Zeno(_)) => (time, scale * (self.accuracy + ZENO_RESOLUTION)),
            (_, Outcome::Zeno(_)) => {
                return Err((Verdict::Refused, format!("Zeno where none is due, at s = {reached}")));
            }
            _ => return Err((Verdict::Wrong, format!("the run should not have {outcome} at s = {reached}"))),
        };
        self.compare(|| "the time of the end".to_owned(), reached, time, allowed)
    }

    fn check(&mut self, claim: &Claim, integrator: &Integrator, reference: &mut Option<Reference>) -> Checked {
        let (model, end_state) = (&self.case.model, self.units.natural_state(integrator.state()));
        match claim {
            Claim::EndsWith { state, value, scale } => self.compare(
                || format!("`{state}`"),
                end_state[model.state_index(state)],
                *value,
                scale * self.accuracy,
            ),
            Claim::Fires { event, times, scale } => {
                let fired: Vec<f64> =
                    integrator.log().times(*event).iter().map(|&t| self.units.natural_time(t)).collect();
                if fired.len() != times.len() {
                    return Err((Verdict::Wrong, format!("`{event}` fired at s = {fired:.4?}, not at {times:.4?}")));
                }
                fired.iter().zip(times).try_for_each(|(&got, &want)| {
                    self.compare(|| format!("a time of `{event}`"), got, want, scale * self.accuracy)
                })
            }
            Claim::Keeps { what, defect, scale } => integrator.trajectory().grid(SAMPLES).try_for_each(|sample| {
                let s = self.units.natural_time(sample.time);
                let defect = defect(s, &self.units.natural_state(&sample.state));
                self.compare(|| format!("at s = {s:.4}, the defect in {what}"), defect, 0.0, scale * self.accuracy)
            }),
            Claim::RunsAgree { scale } => {
                let Reference { state, accuracy, reproduction } = reference.get_or_insert_with(|| Reference {
                    state: end_state.clone(),
                    accuracy: self.accuracy,
                    reproduction: self.reproduction(),
                });
                let allowed = scale * (self.accuracy + *accuracy);
                (0..state.len())
                    .try_for_each(|i| {
                        self.compare(|| format!("`{}`", model.state_name(i)), end_state[i], state[i], allowed)
                    })
                    .map_err(|(verdict, reason)| (verdict, format!("{reason}, going by this run:\n{reproduction}")))
            }
        }
    }

    fn compare(&mut self, what: impl Fn() -> String, got: f64, want: f64, allowed: f64) -> Checked {
        let error = (got - want).abs();
        self.strain = self.strain.max(error / allowed);
        if error <= allowed {
            return Ok(());
        }
        Err((
            Verdict::Wrong,
            format!("{} is {got:?}, not {want:?}: off by {error:.1e} of {allowed:.1e} allowed", what()),
        ))
    }
}

#[test]
fn each_verdict_is_given_where_it_is_due() {
    use crate::model::{Model, Trigger};

    let case = |rate: &str| {
        let mut model = Model::until(2.0);
        model.state("x", 1.0, rate);
        model.event("half", Trigger::Crossing("s - 0.5".to_owned()));
        Case::new(model)
    };
    for (case, verdict) in [
        (case("1").ends_with("x", 3.0, 3.0).fires("half", vec![0.5], 1.0), Verdict::Right),
        (case("1").ends_with("x", 3.000001, 3.0), Verdict::Wrong),
        (case("1").fires("half", vec![0.5, 1.5], 1.0), Verdict::Wrong),
        (case("1").keeps("x", 1.0, |_, state| state[0] - 1.0), Verdict::Wrong),
        (Case { ending: Ending::Stopped { time: 2.0, scale: 1.0 }, ..case("1") }, Verdict::Wrong),
        (case("log(-x)"), Verdict::Refused),
        (case("cos(1e7*s)"), Verdict::Hung),
    ] {
        let judgement = judge(&case, &mut Random::new(0));
        assert_eq!(judgement.verdict, verdict, "{}", judgement.reason);
    }
}
