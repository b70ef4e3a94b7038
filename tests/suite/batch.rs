//! Batches: a member in a lane has the very digits that it has alone, whoever its neighbours are.

use carom::{Budget, ErrorKind, Hit, Integrator, ModelFile, Observer, Outcome, Result};

use crate::support::{BACKENDS, assert_close, digits, on_threads};

/// Its members bounce, slide, come to rest, are kicked off again, and blow up, each in its own time.
const PENDULUM: &str = "
    params.friction = 0.1
    state = { angle = 1, spin = 0, kicks = 0, swell = 0 }
    rates = { angle = 'spin', spin = '-sin(angle) - friction * sign(spin)', kicks = 0, swell = 'swell^2' }
    event = [{ name = 'kick', every = 7, set = { spin = 'spin + 0.5' } },
             { name = 'count', zero = 'spin - 0.3', set = { kicks = 'kicks + 1' } }]
    surface = [{ name = 'wall', gap = 'angle - 0.2', position = ['angle'], velocity = ['spin'], restitution = 0.5 }]";

fn start(pendulum: &mut Integrator, member: u32) -> Result<f64> {
    let mut random = fastrand::Rng::with_seed(member.into());
    pendulum.set_param("friction", 0.5 * random.f64())?;
    pendulum.set("angle", if member % 17 == 5 { f64::NAN } else { 0.2 + 3.0 * random.f64() })?;
    pendulum.set("swell", if member % 11 == 3 { random.f64() } else { 0.0 })?;
    Ok(40.0 * random.f64())
}

struct Member(u32);

impl Observer for Member {}

fn in_batch(original: &Integrator, members: impl Iterator<Item = u32> + Send, threads: usize) -> Vec<String> {
    let mut results = Vec::new();
    let sink = |result| {
        results.push(result);
        Ok::<(), ()>(())
    };
    let finish = |run: &Integrator, _, outcome| digits(run, &outcome);
    on_threads(threads, || original.batch_streamed(members.map(Member), |run, it| start(run, it.0), finish, sink))
        .unwrap();
    results
}

#[test]
fn a_member_does_not_depend_on_its_neighbours_the_threads_or_the_shard() {
    for backend in BACKENDS {
        let file = ModelFile::parse(PENDULUM).unwrap();
        let mut original = file.compile_with(file.settings().unwrap().backend(backend)).unwrap();
        original.record_events();
        let alone = Vec::from_iter((0..100).map(|member| {
            let mut run = original.clone();
            let outcome = start(&mut run, member).and_then(|until| run.run(until));
            digits(&run, &outcome)
        }));
        for kind in ["Finished", "Singular", "Invalid", "\"wall\""] {
            assert!(alone.iter().any(|digits| digits.contains(kind)), "no member has {kind}");
        }
        assert_eq!(in_batch(&original, 0..100, 1), alone, "{backend:?}");
        assert_eq!(in_batch(&original, 0..100, 3), alone, "{backend:?}");
        assert_eq!(in_batch(&original, (0..100).step_by(7), 1), Vec::from_iter(alone.into_iter().step_by(7)));
    }
}

fn oscillator() -> Integrator {
    let text = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-x' }\nevent = [{ name = 'middle', zero = 'x' }]";
    ModelFile::parse(text).unwrap().compile().unwrap()
}

#[test]
fn members_follow_the_closed_form() {
    let start = |run: &mut Integrator, &amplitude: &u32| run.set("x", amplitude.into()).map(|()| 100.0);
    let ends = oscillator().batch(1..50, start, |run, amplitude, _| run["x"] / f64::from(amplitude));
    assert_eq!(ends.len(), 49);
    ends.into_iter().for_each(|end| assert_close(end.unwrap(), 100.0_f64.cos(), 1e-13));
}

#[test]
fn a_callback_edits_and_stops_its_own_member_alone() {
    /// Doubles the speed at each pass, and stops after so many.
    struct Passes(i32, i32);

    impl Observer for Passes {
        fn hit(&mut self, hit: &mut Hit<'_>) -> Result<()> {
            hit.set("v", 2.0 * hit["v"]);
            self.0 += 1;
            if self.0 == self.1 {
                hit.stop();
            }
            Ok(())
        }
    }
    let finish = |run: &Integrator, Passes(_, passes), outcome: Result<Outcome>| {
        assert!(matches!(outcome, Ok(Outcome::Stopped(_))));
        assert_close(run["v"] / (-2.0_f64).powi(passes), 1.0, 1e-13);
        assert_close(run.time(), (f64::from(passes) - 0.5) * std::f64::consts::PI, 1e-13);
    };
    let (members, mut count) = ((1..20).map(|passes| Passes(0, passes)), 0);
    let sink = |()| {
        count += 1;
        Ok::<(), ()>(())
    };
    on_threads(1, || oscillator().batch_streamed(members, |_, _| Ok(1e3), finish, sink)).unwrap();
    assert_eq!(count, 19);
}

#[test]
fn each_member_has_its_own_budget() {
    let start = |run: &mut Integrator, &steps: &u64| {
        run.set_budget(Budget::new().steps(steps));
        Ok(1e3)
    };
    let ends = on_threads(1, || oscillator().batch([5, 10_000, 7, 10_000, 10_000], start, |run, _, _| run.time()));
    let ends = Vec::from_iter(ends.into_iter().map(|end| end.map_err(|error| error.kind())));
    assert_eq!(ends, [Err(ErrorKind::Budget), Ok(1e3), Err(ErrorKind::Budget), Ok(1e3), Ok(1e3)]);
}
