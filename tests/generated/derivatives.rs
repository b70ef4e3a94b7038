//! The derivatives of seeded hybrid models, against differences of plain runs.
//!
//! Central differences over four step sizes are extrapolated twice. Where those two results agree, the derivative must
//! agree with them. It may be missing only with a warning, and seldom where both one-sided differences agree too.

use carom::{Budget, Integrator, Method, ModelFile, Outcome, Settings, WarningKind};
use rayon::iter::{IntoParallelIterator, ParallelIterator};

use crate::random::Random;
use crate::{QUICK_DRAWS, setting};

const PARAMS: [&str; 3] = ["p", "q", "r"];
const METHODS: [Method; 4] = [Method::Auto, Method::Dop853, Method::Radau, Method::Dopri5];

/// The largest step of the differences. Every input is of order 1.
const STEP: f64 = 1e-4;
/// The differences must agree with themselves to this, and a derivative with them to a hundred times this.
const AGREEMENT: f64 = 1e-7;
const MOST_MISSING_SHARE: f64 = 0.01;
/// Of each event, this many firings are compared. The last of some dying bounces are lost in rounding.
const FIRINGS: usize = 3;

struct Writer(Random);

impl Writer {
    /// Fills in a template: `«low high»` is a number, which half of the time a param of about 1 multiplies.
    fn fill(&mut self, template: &str) -> String {
        let Some((before, rest)) = template.split_once('«') else { return template.to_owned() };
        let (range, after) = rest.split_once('»').unwrap();
        let [low, high] = [0, 1].map(|end| range.split(' ').nth(end).unwrap().parse().unwrap());
        let (number, param) = (self.0.between(low, high), self.0.pick(&PARAMS));
        let value = if self.0.chance(0.5) { format!("({number}*{param})") } else { format!("({number})") };
        format!("{before}{value}{}", self.fill(after))
    }

    fn one(&mut self, templates: &[&str]) -> String {
        let template = self.0.pick(templates);
        self.fill(template)
    }

    fn some(&mut self, share: f64, templates: &[&str]) -> String {
        let chosen = Vec::from_iter(templates.iter().filter(|_| self.0.chance(share)).copied());
        self.fill(&chosen.concat())
    }

    /// A body in a plane, with a scalar `z` and a discrete `u` that push it and that it pushes.
    fn model(&mut self) -> String {
        let along = self.some(
            0.18,
            &[
                " - «0.5 4»*x",
                " - «0.1 0.6»*vx",
                " - «0.1 0.4»*vx*abs(vx)",
                " + «1 4»*sin(«1 4»*t)",
                " - «0.5 2»*sign(vx)",
                " + if(x < «-0.3 0.6», «0.5 2», «-2 -0.5»)",
                " - «5 20»*max(x - «0 0.5», 0)^1.5",
                " + «0.5 2»*u",
                " + «0.5 2»*z",
                " + ramp(«0.5 1.5»*t)",
                " - «0.2 0.5»*floor(«1 2»*x)",
            ],
        );
        let up = self
            .some(0.2, &[" - «0.1 0.8»*vy", " + «2 9»*sin(«2 5»*t)", " + «0.3 1»*vx*z", " + if(t > «1 2», «2 8», 0)"]);
        let scalar = self.one(&[
            "«0.5 1»*sin(«1 3»*t) - «0.3 0.9»*sign(z - «-0.2 0.2»)",
            "«0.5 2»*(u - z) + x",
            "min(vx, «0.2 1») - «0.5 2»*z",
            "stairs(z + «0.2 0.6»*t) - z",
            "«500 3000»*(sin(x) - z)",
            "if(z > «0.2 0.6»*cos(t), «-1 -0.3», «0.3 1»)",
        ]);
        let mut text = self.fill(
            "params = { p = 1.01, q = 0.97, r = '0.5 + 0.52*q' }
            state = { x = '«-0.5 0.5»', y = '«0.5 1.2»', vx = '«-1.5 1.5»', vy = '«-1 1»', z = '«-0.8 0.8»', u = '«-1 1»' }
            tables.ramp = { x = [0.1, 0.8, 1.5, 2.6], y = [0, 1.3, -0.7, 0.4] }
            tables.stairs = { x = [-1, 0.2, 0.7, 1.4], y = [0.9, 0.5, -0.4, 0.3], interpolation = 'hold' }\n",
        );
        text += &format!("run.until = {}\nrates.u = 0\nrates.z = '{scalar}'\n", self.0.between(1.0, 3.5));
        let (force, is_mechanism) = ([format!("0{along}"), self.fill("-«4 10»") + &up], self.0.chance(0.25));
        text += &match is_mechanism {
            true => self.fill(&format!(
                "[[mechanism]]\nposition = ['x', 'y']\nvelocity = ['vx', 'vy']\nforce = {force:?}
                kinetic = '«0.5 1»*vx^2 + «0.5 1»*vy^2 + «-0.5 0.5»*cos(x)*vx*vy'\n"
            )),
            false => format!("rates.x = 'vx'\nrates.y = 'vy'\nrates.vx = '{}'\nrates.vy = '{}'\n", force[0], force[1]),
        };
        text += &self.surfaces(is_mechanism);
        text + &self.some(0.15, &[
            "[[event]]\nname = 'sample'\nevery = '«0.2 0.7»'\noffset = '«0 0.2»'\nset.u = '«-1 1»*x + «0.2 0.5»*u'\n",
            "[[event]]\nname = 'kick'\nat = ['«0.3 1»', '«1.2 2.5»']\nset = { vy = 'vy + «1 3»', vx = '«0.5 1»*vx' }\n",
            "[[event]]\nname = 'mark'\nzero = 'x - «-0.5 0.5»*cos(t)'\n",
            "[[event]]\nname = 'turn'\nzero = 'x - «0.7 1.2»'\ndirection = 'rising'\nset = { vx = '-«0.5 0.9»*vx', u = 'y' }\n",
            "[[event]]\nname = 'late'\nzero = 'z - «-0.3 0.3»*sin(t) - 0.1'\nafter = '«0.1 0.4» + 0.1*x^2'\nset.u = 'u + «0.2 1»*t'\n",
            "[[event]]\nname = 'both'\nbecomes = 'x > «-0.3 0.3» and t > «0.3 1.5»'\nset.z = '«0.3 0.8»*z + 0.5'\n",
            "[[event]]\nname = 'high'\nbecomes = 'u > «0.2 0.8»'\nafter = '«0 0.3»'\nset.vx = 'vx - «0.3 1»'\n",
            "[[event]]\nname = 'far'\nzero = 'x^2 - «1.5 3»'\nstop = true\n",
        ])
    }

    fn surfaces(&mut self, is_mechanism: bool) -> String {
        let mass = if is_mechanism { String::new() } else { self.some(0.4, &["mass = ['«1 2»', '«1 2»']\n"]) };
        let mut text = String::new();
        let floors = [
            "y",
            "y - «-0.3 0.3»*x",
            "y - «0.1 0.5»*x^2",
            "y - «0.03 0.1»*sin(«2 5»*x)",
            "y - «0.05 0.2»*sin(«2 6»*t)",
        ];
        let walls = ["x + «0.6 1»", "«1.5 2.2» - sqrt(x^2 + y^2)", "«0.7 1» - x + «0 0.3»*y"];
        for (name, share, gaps, slip) in [("floor", 0.85, &floors[..], "vx"), ("wall", 0.3, &walls[..], "vy")] {
            if self.0.chance(share) {
                let (gap, restitution) = (self.one(gaps), self.one(&["0", "«0.1 0.5»", "«0.4 0.8»", "1"]));
                text += &format!(
                    "[[surface]]\nname = '{name}'\ngap = '{gap}'\nrestitution = '{restitution}'\n{mass}\
                    position = ['x', 'y']\nvelocity = ['vx', 'vy']\n"
                );
                if !gap.contains("sqrt") {
                    text += &self.some(0.4, &[&format!("friction = '«0.05 0.6»'\nslip = '{slip} - «0 0.3»'\n")]);
                }
                // Where bounces die out, what this adds up to would depend on how many of them can be resolved.
                text += &self.some(0.3, &["set.z = 'z + «0.05 0.2»*vy'\n"][..usize::from(restitution == "1")]);
            }
        }
        let load = if text.contains("'floor'") { "load = 'force(floor)'\n" } else { "" };
        text + &self.fill("[outputs]\nenergy = '«0.5 1»*(vx^2 + vy^2) + y*z + t*u'\n") + load
    }
}

/// The numbers that are compared, by name: of the run itself, or its derivatives `by` an input.
fn numbers(run: &Integrator, by: Option<&str>) -> Vec<(String, f64)> {
    let derivatives = run.sensitivity();
    let mut all = vec![("t".to_owned(), by.map_or(run.time(), |by| derivatives.time(by)))];
    all.extend(run.state_names().iter().map(|it| (it.clone(), by.map_or(run[it], |by| derivatives.state(it, by)))));
    all.extend(
        run.output_names().iter().map(|it| (it.clone(), by.map_or(run.output(it), |by| derivatives.output(it, by)))),
    );
    for event in run.events() {
        for (number, firing) in run.log().iter().filter(|firing| firing.event() == event).take(FIRINGS).enumerate() {
            all.push((
                format!("{}[{number}]", firing.name()),
                by.map_or(firing.time(), |by| firing.time_sensitivity(by)),
            ));
        }
    }
    all
}

fn run(file: &ModelFile, method: Method) -> Option<Integrator> {
    finish(file.compile_with(Settings::new().method(method)).unwrap(), file)
}

fn finish(mut run: Integrator, file: &ModelFile) -> Option<Integrator> {
    run.record_events();
    run.set_budget(Budget::new().steps(1_000_000));
    matches!(run.run(file.until().unwrap()), Ok(Outcome::Finished | Outcome::Stopped(_))).then_some(run)
}

#[derive(Default)]
struct Tally {
    models: u64,
    compared: u64,
    missing: Vec<String>,
    faults: Vec<String>,
}

fn try_seed(seed: u64) -> Tally {
    let (mut writer, mut tally) = (Writer(Random::new(seed)), Tally::default());
    let (text, method) = (writer.model(), METHODS[seed as usize % METHODS.len()]);
    let inputs = ["p", "q", "r", writer.0.pick(&["x", "y", "vx", "vy", "z", "u"])];
    let (file, flags) =
        (ModelFile::parse(&text).unwrap(), format!("--method {method:?} --sensitivity {}", inputs.join(",")));
    let describe = |what: String| format!("seed {seed}, {flags}: {what}\n{text}");
    let mut differentiated = file.clone();
    differentiated.differentiate_by(inputs).unwrap();
    let Some(plain) = finish(differentiated.model().compile_with(Settings::new().method(method)).unwrap(), &file)
    else {
        return tally;
    };
    let Some(exact) = run(&differentiated, method).filter(|it| numbers(it, None) == numbers(&plain, None)) else {
        tally.faults.push(describe("the run itself is another".to_owned()));
        return tally;
    };
    tally.models = 1;
    let warning = exact.warnings().into_iter().find(|it| it.kind() == WarningKind::NotDifferentiable);
    for by in inputs {
        let at = |step: f64| {
            let mut file = file.clone();
            file.set(by, file.get(by).unwrap() + step).unwrap();
            run(&file, Method::Auto).map_or(Vec::new(), |run| numbers(&run, None))
        };
        let steps = [1.0, 0.5, 0.25, 0.125].map(|share| share * STEP);
        let (middle, sides) = (at(0.0), steps.map(|step| [at(step), at(-step)]));
        for (name, got) in numbers(&exact, Some(by)) {
            let find = |list: &[(String, f64)]| list.iter().find(|it| it.0 == name).map_or(f64::NAN, |it| it.1);
            let central = [0, 1, 2, 3].map(|it| (find(&sides[it][0]) - find(&sides[it][1])) / (2.0 * steps[it]));
            let [coarse, fine] = [0, 2].map(|it| (4.0 * central[it + 1] - central[it]) / 3.0);
            let bound = AGREEMENT * (1.0 + fine.abs());
            let kink = (find(&sides[3][0]) + find(&sides[3][1]) - 2.0 * find(&middle)) / steps[3];
            if (coarse - fine).abs() <= bound {
                tally.compared += 1;
                match &warning {
                    _ if (got - fine).abs() <= 100.0 * bound => {}
                    Some(_) if got.is_nan() && kink.abs() > 1e4 * bound => {}
                    Some(warning) if got.is_nan() => tally.missing = vec![describe(warning.to_string())],
                    _ => tally.faults = vec![describe(format!("d {name} / d {by} is {got:?}, not {fine:?}"))],
                }
            }
        }
    }
    tally
}

#[test]
fn derivatives_agree_with_differences() {
    let first = setting("CAROM_SEED", 0);
    let tallies: Vec<Tally> =
        (first..first + setting("CAROM_DRAWS", QUICK_DRAWS)).into_par_iter().map(try_seed).collect();
    let (models, compared) = tallies.iter().fold((0, 0), |sum, it| (sum.0 + it.models, sum.1 + it.compared));
    let missing = Vec::from_iter(tallies.iter().flat_map(|it| &it.missing));
    let faults = Vec::from_iter(tallies.iter().flat_map(|it| &it.faults));
    missing.iter().for_each(|it| println!("MISSING {it}"));
    faults.iter().for_each(|it| println!("WRONG {it}"));
    println!(
        "{models} models ran, {compared} derivatives compared: {} models wrong, {} lack one",
        faults.len(),
        missing.len()
    );
    assert!(faults.is_empty() && missing.len() as f64 <= MOST_MISSING_SHARE * models as f64);
    assert!(10 * models >= 9 * tallies.len() as u64 && compared > 20 * models, "too little was compared");
}
