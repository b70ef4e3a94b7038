//! Coordinates that share inertia, and what a contact reports.

use carom::math::{cos, sin};
use carom::{Backend, ErrorKind, EventLog, Expr, Mechanism, Model, ModelFile, Outcome, Surface, Trajectory, Var};

use crate::cases::faults;
use crate::support::both_methods::{assert_ends_with, assert_fails_with, assert_finishes};
use crate::support::{assert_close, draws};

#[test]
fn the_mechanics_cases_pass_by_every_method() {
    for (backend, flags, slack) in [
        (Backend::Native, &["--method", "taylor"][..], 1.0),
        (Backend::Portable, &[], 1.0),
        (Backend::Native, &["--method", "dop853"], 1e1),
        (Backend::Native, &["--method", "dopri5"], 1e1),
        (Backend::Native, &["--method", "radau"], 1e1),
    ] {
        let faults = faults("mechanics", backend, flags, slack);
        assert!(faults.is_empty(), "{backend:?} {flags:?}:\n{}", faults.join("\n"));
    }
}

/// Point masses on rods, between two elastic walls that each of them can strike.
struct Chain {
    /// The mass, length, angle and spin of each link.
    links: Vec<[f64; 4]>,
    /// How far beyond the outermost mass each wall stands at the start.
    room: f64,
}

impl Chain {
    fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..=4);
        let mut between = |low: f64, high: f64| low + (high - low) * random.f64();
        let links = (0..count).map(|_| [between(0.5, 2.0), between(0.5, 1.5), between(-1.5, 1.5), between(-3.0, 3.0)]);
        Self { links: links.collect(), room: between(0.02, 0.3) }
    }

    /// In angles from the vertical or, if they are `relative`, from the link before.
    fn model(&self, relative: bool) -> Model {
        let mut model = Model::new();
        let mut declare = |name: &str, part: usize| -> Vec<Var> {
            let earlier = |link: usize| if relative && link > 0 { self.links[link - 1][part] } else { 0.0 };
            (0..self.links.len())
                .map(|link| model.state(format!("{name}{link}"), self.links[link][part] - earlier(link)))
                .collect()
        };
        let (angles, spins) = (declare("angle", 2), declare("spin", 3));
        let [mut x, mut y, mut vx, mut vy, mut kinetic, mut potential] = [0; 6].map(Expr::from);
        let (mut places, mut place, mut walls) = (Vec::new(), 0.0, [0.0_f64; 2]);
        for (link, &[mass, length, start, _]) in self.links.iter().enumerate() {
            let first = if relative { 0 } else { link };
            let [angle, spin]: [Expr; 2] = [&angles, &spins].map(|list| list[first..=link].iter().sum());
            (x, y) = (x + length * sin(&angle), y - length * cos(&angle));
            (vx, vy) = (vx + length * cos(&angle) * &spin, vy + length * sin(&angle) * &spin);
            kinetic += 0.5 * mass * (vx.powi(2) + vy.powi(2));
            potential += 9.8 * mass * (&y + 6.0);
            place += length * start.sin();
            walls = [walls[0].min(place), walls[1].max(place)];
            places.push(x.clone());
        }
        model.mechanism(Mechanism::with_kinetic(angles.clone(), spins.clone(), &kinetic).potential(&potential));
        for (link, x) in places.iter().enumerate() {
            for (side, gap) in [("left", x - walls[0] + self.room), ("right", walls[1] + self.room - x)] {
                model
                    .add(format!("{side}{link}"), Surface::new(gap, angles[..=link].to_vec(), spins[..=link].to_vec()));
            }
        }
        model.output("energy", kinetic + potential);
        model
    }
}

#[test]
fn a_random_chain_between_elastic_walls_keeps_its_energy() {
    let mut impacts = 0;
    for seed in 0..draws() {
        let mut run = Chain::random(seed).model(false).compile().unwrap();
        let energy = run.output("energy");
        let outcome = run.run_with(3.0, |hit| {
            impacts += 1;
            assert_close(hit.output("energy") / energy, 1.0, 1e-11);
        });
        assert_eq!(outcome.unwrap(), Outcome::Finished, "seed {seed}");
        assert_close(run.output("energy") / energy, 1.0, 1e-11);
    }
    assert!(impacts > 2 * draws());
}

/// Chaos parts the two in the end, so only the first few impacts are compared.
#[test]
fn a_random_chain_has_the_same_impacts_in_two_sets_of_coordinates() {
    let mut compared = 0;
    for seed in 0..draws() {
        let [absolute, relative] = [false, true].map(|relative| {
            let mut run = Chain::random(seed).model(relative).compile().unwrap();
            run.record_events();
            run.run(1.0).unwrap();
            Vec::from_iter(
                run.log().iter().take(5).map(|it| (it.name().to_owned(), it.time(), it.impulse().unwrap().normal)),
            )
        });
        assert_eq!(absolute.len(), relative.len(), "seed {seed}");
        for (one, other) in absolute.iter().zip(&relative) {
            assert!(
                one.0 == other.0 && (one.1 - other.1).abs() < 1e-10 && (one.2 - other.2).abs() < 1e-8,
                "seed {seed}"
            );
            compared += 1;
        }
    }
    assert!(compared > draws());
}

#[test]
fn the_energies_may_read_the_time_and_a_driven_state() {
    // A bead on a rod that turns at a unit rate flies out as cosh(t). A mass that grows as 1 + t keeps its momentum.
    let bead = "state = { r = 1, v = 0, w = 1 }\nrates.w = 0\nrun.until = 2
    mechanism = [{ position = 'r', velocity = 'v', kinetic = '(v^2 + (w*r)^2)/2' }]";
    assert_ends_with(bead, &[("r", 2f64.cosh())], 1e-14);
    for mass in ["(1 + t)", "m"] {
        let text = format!(
            "state = {{ x = 0, v = 1, m = 1 }}\nrates.m = 1\nrun.until = 2\nmechanism = [{{ position = 'x', velocity = 'v', kinetic = '{mass}*v^2/2' }}]"
        );
        assert_ends_with(&text, &[("x", 3f64.ln())], 1e-14);
    }
}

#[test]
fn a_surface_can_join_two_mechanisms() {
    let text = "state = { a = 0, b = 1, u = 1, v = 0 }\nrun.until = 2
    mechanism = [{ position = 'a', velocity = 'u', mass = 3 }, { position = 'b', velocity = 'v', kinetic = 'v^2/2' }]
    surface = [{ name = 'buffer', gap = 'b - a', position = ['a', 'b'], velocity = ['u', 'v'] }]";
    assert_ends_with(text, &[("u", 0.5), ("v", 1.5)], 1e-15);
}

fn pair(mechanism: &str, rest: &str) -> String {
    format!(
        "state = {{ x = 0, y = 1, u = 1, v = 0 }}\nrun.until = 2\nmechanism = [{{ position = ['x', 'y'], velocity = ['u', 'v'], {mechanism} }}]\n{rest}"
    )
}

#[test]
fn a_mass_matrix_that_goes_bad_fails_the_run_there() {
    for (mass, words) in [
        ("[[1, 't'], ['t', 1]], force = ['-x', 0]", ["not positive definite", "`y`"]),
        ("[['1 - t', 0], [0, 1]]", ["not positive definite", "`x` no inertia"]),
        ("[[2, 'max(t - 1, 0)'], [0, 2]]", ["not symmetric", "(2, 1)"]),
    ] {
        assert_fails_with(&pair(&format!("mass = {mass}"), ""), ErrorKind::Invalid, &words);
    }
    assert_finishes(&pair("mass = [[2, 'cos(x - y)'], ['cos(y - x)', 2]]", ""), |run, _| {
        assert_close(run["x"], 2.0, 1e-14)
    });
}

#[test]
fn bad_mechanisms_and_surfaces_are_refused_at_their_line() {
    let unit = "mass = [[1, 0], [0, 1]]";
    let surface = |keys: &str| format!("surface = [{{ name = 's', {keys} }}]");
    let both = |keys: &str| surface(&format!("gap = 'y', position = ['x', 'y'], velocity = ['u', 'v'], {keys}"));
    for (text, line, words) in [
        (pair("mass = [[2, 1], [0, 2]]", ""), 3, "not symmetric"),
        (pair("mass = [[1, 2], [2, 1]]", ""), 3, "not positive definite"),
        (pair("kinetic = '(u + v)^2'", ""), 3, "not positive definite"),
        (pair("mass = [1, 1]", ""), 3, "2 rows of 2 entries"),
        (pair("kinetic = 'u^4 + v^2'", ""), 3, "quadratic"),
        (pair("kinetic = 'u^2 + v^2', potential = 'u'", ""), 3, "depends on a velocity"),
        (pair("kinetic = 'u^2 + v^2', force = [1]", ""), 3, "needs one force, but the list has 1"),
        (pair("potential = 'x'", ""), 3, "needs a `mass` or a `kinetic`"),
        (pair(unit, "rates.x = 'u'"), 3, "`x` belongs to a mechanism"),
        (pair(&format!("{unit} }}, {{ position = 'y', velocity = 'v', mass = 1"), ""), 3, "`y` is listed twice"),
        (pair(unit, &both("mass = [1, 1]")), 4, "must not have a `mass`"),
        (pair(unit, &surface("gap = 'y - x', position = 'y', velocity = 'v'")), 4, "reads `x`"),
        (pair(unit, &both("friction = 0.5")), 4, "needs a `slip`"),
        (pair(unit, &both("friction = -0.5, slip = 'u'")), 4, "friction of -0.5"),
        (pair(unit, &both("friction = 0.5, slip = 'u^2'")), 4, "not linear"),
        (pair(unit, &both("friction = 0.5, slip = 'abs(u)'")), 4, "not linear"),
        (pair(unit, &both("friction = 0.5, slip = 'x'")), 4, "none of its velocities"),
        (pair(unit, &both("if = 'force(s) > 0'")), 4, "only an output"),
        (pair(unit, "outputs.n = 'force(s)'"), 4, "no surface is named `s`"),
    ] {
        let error = ModelFile::parse(&text).and_then(|file| file.compile()).unwrap_err().to_string();
        assert!(error.starts_with(&format!("line {line}:")) && error.contains(words), "{error}");
    }
}

/// A block of mass 2 lands dead at t = 1, at a speed of 2, and slides on for a while. From t = 2.5 it is lifted.
const LANDING: &str = "state = { x = 0, y = 1, vx = 1.5, vy = 0, landed = 0 }
rates = { x = 'vx', y = 'vy', vx = 0, vy = 'if(t < 2.5, -2, 1)', landed = 0 }\nrun.until = 4\noutputs.floor = 'force(floor)'
[[surface]]\nname = 'floor'\ngap = 'y'\nposition = ['x', 'y']\nvelocity = ['vx', 'vy']\nmass = [2, 2]\nrestitution = 0
friction = 0.25\nset.landed = 'vx + vy'";

#[test]
fn a_contact_reports_its_impulse_its_force_and_its_grip() {
    let (folder, frozen) =
        (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/log-v2.json"));
    assert_finishes(LANDING, |run, slack| {
        assert_close(run["landed"], 1.0, 1e-15 * slack);
        for log in [run.log(), &EventLog::load(frozen).unwrap()] {
            let impulse = log.iter().next().unwrap().impulse().unwrap();
            assert_close(impulse.normal, 4.0, 1e-14 * slack);
            assert_close(impulse.friction, -1.0, 1e-14 * slack);
            let changes =
                log.changes().filter(|it| it.name() == "floor").map(|it| format!("{:?} {:.3}", it.kind(), it.time()));
            assert_eq!(Vec::from_iter(changes).join(", "), "ContactBegan 1.000, SlipBegan 1.000, ContactEnded 2.500");
        }
        let path = folder.path().join("run");
        run.trajectory().save(&path).unwrap();
        for trajectory in [run.trajectory(), &Trajectory::load(&path).unwrap()] {
            assert_eq!([0.5, 2.0, 3.5].map(|time| trajectory.output("floor", time).unwrap()), [0.0, 4.0, 0.0]);
        }
        run.log().save_csv(&path).unwrap();
        assert!(std::fs::read_to_string(&path).unwrap().contains("landed_after,normal_impulse,friction_impulse\n"));
    });
}

#[test]
#[ignore = "writes the frozen sample"]
fn write_the_sample() {
    let mut run = ModelFile::parse(LANDING).unwrap().compile().unwrap();
    run.record_events();
    run.run(4.0).unwrap();
    run.log().save(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/log-v2.json")).unwrap();
}

#[test]
fn only_an_output_may_read_a_force_and_only_a_surface_has_one() {
    let mut model = Model::new();
    let [y, v] = model.states([("y", 0.0), ("v", 0.0)]);
    model.mechanism(Mechanism::with_mass([y], [v], [[3.0]]).force([-6.0]));
    let (floor, bell) =
        (model.add("floor", Surface::new(2.0 * y, [y], [v])), model.add("bell", carom::Event::at([1.0])));
    let (mut reads_event, mut reads_in_event) = (model.clone(), model.clone());
    model.output("load", floor.force());
    let mut run = model.compile().unwrap();
    run.run_with(2.0, |hit| assert_eq!((hit.output("load"), hit.impulse()), (3.0, None))).unwrap();
    run.reset().unwrap();
    assert_eq!(run.output("load"), 0.0);

    reads_event.output("load", bell.force());
    assert!(reads_event.compile().unwrap_err().to_string().contains("it is no surface"));
    reads_in_event.add("overload", carom::Event::rising(floor.force() - 1.0));
    assert!(reads_in_event.compile().unwrap_err().to_string().contains("only outputs"));
}

#[test]
fn the_log_of_a_smooth_point_mass_has_no_columns_for_impulses() {
    let text = "state = { y = 1, v = 0 }\nrates = { y = 'v', v = -2 }\nrun.until = 1.5
        surface = [{ name = 'floor', gap = 'y', position = ['y'], velocity = ['v'], restitution = 0.5 }]";
    assert_finishes(text, |run, _| {
        let mut csv = Vec::new();
        run.log().write_csv(&mut csv, true).unwrap();
        assert!(csv.starts_with(b"t,event,direction,y_before,v_before,y_after,v_after\n"), "{csv:?}");
    });
}
