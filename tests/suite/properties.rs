//! Seeded properties of a ball in a box with a random wavy floor.

use carom::math::{sign, sin};
use carom::{Budget, Event, Expr, Integrator, Method, Model, Outcome, Settings, Surface};

use crate::support::{BACKENDS, draws};

const GRAVITY: f64 = 9.8;

#[derive(Clone, Copy, Debug)]
struct Scene {
    /// Amplitude, wavenumber and phase.
    waves: [[f64; 3]; 2],
    level: f64,
    restitution: f64,
    start: [f64; 4],
    /// Dry friction in `x`.
    friction: f64,
    /// Factors on time, on the coordinate `x`, and on every gap and event function.
    units: [f64; 3],
}

impl Scene {
    fn draw(random: &mut fastrand::Rng) -> Self {
        let restitution =
            [0.0, 1.0, random.f64(), random.f64(), random.f64(), 1.0 - 0.1 * random.f64()][random.usize(..6)];
        let level = if random.bool() { 0.0 } else { random.f64() };
        Self {
            waves: [(); 2].map(|()| [0.15 * random.f64(), 12.0 * random.f64(), 6.0 * random.f64()]),
            level,
            restitution,
            start: [1.8 * random.f64() - 0.9, level + 0.35 + random.f64(), 4.0 * random.f64() - 2.0, 0.0],
            friction: 0.0,
            units: [1.0; 3],
        }
    }

    fn floor(&self, x: f64) -> f64 {
        self.level + self.waves.iter().map(|[a, k, phase]| a * (k * x + phase).sin()).sum::<f64>()
    }

    fn add_to(&self, model: &mut Model, tag: &str) {
        let [time, length, size] = self.units;
        let units = [length, 1.0, length / time, 1.0 / time];
        let [x, y, vx, vy] =
            [0, 1, 2, 3].map(|i| model.state(["x", "y", "vx", "vy"][i].to_owned() + tag, self.start[i] * units[i]));
        model.rate(x, vx);
        model.rate(y, vy);
        model.rate(vx, -self.friction * length / time / time * sign(vx));
        model.rate(vy, -GRAVITY / time / time);
        let floor = self.level + self.waves.iter().map(|&[a, k, phase]| a * sin(k / length * x + phase)).sum::<Expr>();
        for (name, gap) in [("floor", y - floor), ("left", 1.0 + x / length), ("right", 1.0 - x / length)] {
            let surface = Surface::new(size * gap, [x, y], [vx, vy]).mass([length.powi(-2), 1.0]);
            model.add(name.to_owned() + tag, surface.restitution(self.restitution));
        }
        model.add("middle".to_owned() + tag, Event::crossing(size * x));
        model.add("clock".to_owned() + tag, Event::every(0.3 * time));
    }

    fn integrator(&self, tags: &[&str], seed: u64) -> Integrator {
        self.integrator_with(tags, Settings::new().backend(BACKENDS[seed as usize % 3]))
    }

    fn integrator_with(&self, tags: &[&str], settings: Settings) -> Integrator {
        let mut model = Model::new();
        tags.iter().for_each(|tag| self.add_to(&mut model, tag));
        let mut integrator = model.compile_with(settings).unwrap();
        integrator.set_budget(Budget::new().steps(1_000_000));
        integrator.record_events();
        integrator
    }
}

fn for_each_scene(check: impl Fn(Scene, u64, &mut fastrand::Rng)) {
    for seed in 0..draws() {
        let mut random = fastrand::Rng::with_seed(seed);
        check(Scene::draw(&mut random), seed, &mut random);
    }
}

#[track_caller]
fn finish(integrator: &mut Integrator, until: f64, seed: u64) {
    let outcome = integrator.run(until);
    assert!(matches!(outcome, Ok(Outcome::Finished)), "seed {seed}: {outcome:?} with {integrator:?}");
}

fn firings(integrator: &Integrator) -> Vec<(String, f64)> {
    integrator.log().iter().map(|firing| (firing.name().to_owned(), firing.time())).collect()
}

/// The ball may stray behind a surface by `accuracy`, and gain a hundred times that in energy.
fn assert_stays_inside(scene: Scene, seed: u64, mut ball: Integrator, until: f64, accuracy: f64) {
    ball.record();
    finish(&mut ball, until, seed);
    let mut least_energy = f64::INFINITY;
    for sample in ball.trajectory().grid(2000) {
        let [x, y, vx, vy] = sample.state[..] else { unreachable!() };
        assert!(y - scene.floor(x) > -accuracy && x.abs() < 1.0 + accuracy, "seed {seed}: outside at {sample:?}");
        let energy = 0.5 * (vx * vx + vy * vy) + GRAVITY * y;
        let gain = energy - least_energy;
        assert!(gain < 100.0 * accuracy, "seed {seed}: gained {gain:e} at {sample:?}");
        least_energy = least_energy.min(energy);
    }
}

#[test]
fn a_ball_stays_inside_gains_no_energy_and_reaches_the_end() {
    for_each_scene(|scene, seed, _| assert_stays_inside(scene, seed, scene.integrator(&[""], seed), 10.0, 1e-13));
}

#[test]
fn a_ball_stays_inside_with_runge_kutta_too() {
    for_each_scene(|scene, seed, _| {
        let (method, tolerance) =
            [(Method::Dop853, 1e-12), (Method::Dopri5, 1e-9), (Method::Dop853, 1e-6)][seed as usize % 3];
        let ball = scene.integrator_with(&[""], Settings::new().method(method).tolerance(tolerance));
        assert_stays_inside(scene, seed, ball, 5.0, 100.0 * tolerance);
    });
}

#[test]
fn a_split_run_logs_the_same_events() {
    for_each_scene(|scene, seed, random| {
        let scene = Scene { friction: if random.bool() { 0.0 } else { random.f64() }, ..scene };
        let (mut whole, mut split) = (scene.integrator(&[""], seed), scene.integrator(&[""], seed));
        finish(&mut whole, 2.0, seed);
        let events = firings(&whole);
        let mut stops: Vec<f64> = (0..5).map(|_| 2.0 * random.f64()).collect();
        stops.extend((0..3).map(|_| events[random.usize(..events.len())].1));
        stops.sort_by(f64::total_cmp);
        stops.into_iter().chain([2.0]).for_each(|stop| finish(&mut split, stop, seed));
        assert!(firings(&split) == events, "seed {seed}");
        assert_eq!(split.state(), whole.state(), "seed {seed}");
    });
}

/// Compares the first dozen firings, beyond which chaos may part two runs that differ by rounding.
#[test]
fn units_change_no_count() {
    for_each_scene(|scene, seed, random| {
        let scene = Scene { restitution: 0.5 + 0.5 * scene.restitution, ..scene };
        let units = [(); 3].map(|()| 10f64.powf(40.0 * random.f64() - 20.0));
        let (mut plain, mut scaled) = (scene.integrator(&[""], seed), Scene { units, ..scene }.integrator(&[""], seed));
        finish(&mut plain, 2.0, seed);
        finish(&mut scaled, 2.0 * units[0], seed);
        let [plain, scaled] = [plain, scaled].map(|run| firings(&run).into_iter().take(12).collect::<Vec<_>>());
        assert_eq!(plain.len(), scaled.len(), "seed {seed}");
        for (a, b) in plain.iter().zip(&scaled) {
            assert!(a.0 == b.0 && (a.1 - b.1 / units[0]).abs() < 1e-7, "seed {seed}: {a:?} became {b:?} in {units:?}");
        }
    });
}

#[test]
fn identical_copies_behave_identically() {
    for_each_scene(|scene, seed, random| {
        let scene = Scene { friction: if random.bool() { 0.0 } else { random.f64() }, ..scene };
        let mut twins = scene.integrator(&["1", "2"], seed);
        finish(&mut twins, 4.0, seed);
        assert_eq!(twins.state()[..4], twins.state()[4..], "seed {seed}");
        for name in ["floor", "left", "right", "middle"] {
            twins.log().assert_fired(&*format!("{name}1"), twins.log().times(&*format!("{name}2")), 0.0);
        }
    });
}
