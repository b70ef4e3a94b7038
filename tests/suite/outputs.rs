//! Outputs, the functions beyond the elementary ones, and symbolic derivatives.

use std::path::{Path, PathBuf};

use carom::math::{self, time};
use carom::{Expr, Integrator, Interpolation, Model, ModelFile, Outside, Table, Trajectory};
use serde_json::{Value, json};

use crate::support::assert_close;
use crate::support::both_methods::{assert_ends_with, assert_finishes};

/// `x` is `t` until it is reset at 1. A callback doubles the gain there.
const GAUGE: &str = "params.gain = 3\nstate.x = 0\nrates.x = 1\ndefine.square = 'x^2'
tables.scale = { x = [0, 1, 2], y = [0, 10, 40] }
outputs = { reading = 'gain*scaled + t', scaled = 'scale(x)', square = 'square' }
event = [{ name = 'reset', at = 1, set.x = 0.5 }]";

fn gauge() -> Integrator {
    let mut run = ModelFile::parse(GAUGE).unwrap().compile().unwrap();
    run.record();
    run.run_with(2.0, |hit| {
        assert_eq!(hit.output("reading"), 16.0);
        hit.set_param("gain", 6.0);
    })
    .unwrap();
    run
}

fn frozen() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/trajectory-v2.json")
}

#[test]
fn outputs_are_read_at_a_hit_at_the_end_and_along_a_saved_trajectory() {
    let (run, folder) = (gauge(), tempfile::tempdir().unwrap());
    assert_eq!(
        (run.output_names().join(" "), run.outputs()),
        ("reading scaled square".into(), vec![152.0, 25.0, 2.25])
    );
    let path = folder.path().join("run.json");
    run.trajectory().save(&path).unwrap();
    for trajectory in [run.trajectory().clone(), Trajectory::load(&path).unwrap(), Trajectory::load(frozen()).unwrap()]
    {
        let readings = [0.0, 0.5, 1.0, 1.75, 3.0].map(|time| trajectory.output("reading", time));
        assert_eq!(readings, [Some(0.0), Some(15.5), Some(31.0), Some(106.75), None]);
        trajectory.save_csv(&path, trajectory.grid(2)).unwrap();
        let want = "t,x,reading,scaled,square\n0.0,0.0,0.0,0.0,0.0\n2.0,1.5,152.0,25.0,2.25\n";
        assert_eq!(std::fs::read_to_string(&path).unwrap(), want);
    }
}

#[test]
#[ignore = "writes the frozen sample"]
fn write_the_sample() {
    gauge().trajectory().save(frozen()).unwrap();
}

#[test]
fn damaged_outputs_in_a_saved_trajectory_are_refused() {
    let saved = serde_json::to_value(gauge().trajectory()).unwrap();
    for (pointer, damage) in [
        ("/outputs/names", json!(["one"])),
        ("/outputs/stretches", json!([])),
        ("/outputs/stretches/0/pieces", json!(99)),
        ("/outputs/stretches/0/stages/0/1", json!([])),
        ("/outputs/stretches/0/stages/0/0", json!(7)),
        ("/outputs/formulas/0/terms/0", json!({ "apply": ["Add", [5, 6]] })),
        ("/outputs/formulas/0/tables/0/knots", json!([])),
    ] {
        let mut damaged: Value = saved.clone();
        *damaged.pointer_mut(pointer).unwrap() = damage;
        assert!(serde_json::from_value::<Trajectory>(damaged).is_err(), "{pointer}");
    }
}

#[test]
fn outputs_change_no_step() {
    let model = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-x' }\n";
    let [plain, reporting] = [model, &format!("{model}outputs.fast = 'floor(1e3*x) + sin(1e4*t)'")].map(|text| {
        let mut run = ModelFile::parse(text).unwrap().compile().unwrap();
        run.run(10.0).unwrap();
        (run.steps(), run["x"])
    });
    assert_eq!(plain, reporting);
}

#[test]
fn an_output_sees_a_slide_as_exactly_on_its_switch() {
    let text = "state.x = 0\nrates.x = 'cos(t)/3 - sign(x - sin(t)/7 - 0.1)'\nrun.until = 9
    outputs.on_target = 'if(x - sin(t)/7 - 0.1 == 0, 1, 0)'";
    assert_finishes(text, |run, _| {
        assert_eq!(run.output("on_target"), 1.0);
        assert!(run.trajectory().grid(200).all(|it| it.outputs[0] == f64::from(it.time > 0.085)));
    });
}

#[test]
fn only_outputs_read_outputs_and_their_names_are_their_own() {
    for (rest, words) in [
        ("rates.x = 'o'\noutputs.o = '2*x'", "only other outputs may read"),
        ("rates.x = 1\ndefine.d = 'o'\noutputs.o = 'd'", "only other outputs may read"),
        ("rates.x = 1\noutputs = { a = 'b', b = 'a' }", "in a cycle"),
        ("rates.x = 1\noutputs.x = '2*x'", "declared twice"),
        ("rates.x = 1\noutputs.o = 'x > 1'", "not a condition"),
        ("rates = { x = 1, o = 1 }\noutputs.o = 'x'", "is an output, not a state"),
    ] {
        let error = ModelFile::parse(&format!("state.x = 0\n{rest}")).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[cfg(feature = "plot")]
#[test]
fn an_output_is_drawn_like_a_state() {
    use carom::Plot;
    let (run, folder) = (gauge(), tempfile::tempdir().unwrap());
    let (trajectory, path) = (run.trajectory(), folder.path().join("figure.svg"));
    for plot in [
        Plot::auto(trajectory),
        Plot::series(trajectory, ["reading"]),
        Plot::phase(trajectory, "x", "reading"),
        Plot::section(trajectory, "reset", "reading", "x"),
    ] {
        plot.save(&path).unwrap();
        assert!(std::fs::read_to_string(&path).unwrap().contains("reading"));
    }
}

#[test]
fn functions_have_their_exact_values() {
    for (formula, want) in [
        ("log10(1000) + log2(0.125)", 0.0),
        ("log1p(1e-20) + expm1(1e-20)", 2e-20),
        ("hypot(3e200, 4e200)/5e200", 1.0),
        ("exprel(0) + exprel(-800)", 1.00125),
        ("exprel(1e-9)", 1.0000000005),
        ("exprel(0.49)", 0.49f64.exp_m1() / 0.49),
        ("round(2.5) + 10*round(-2.5) + 100*round(0.49999999999999994)", -27.0),
        ("ceil(-1.5) + 10*ceil(2)", 19.0),
        ("mod(-1, 3) + 10*mod(1, -3)", -18.0),
    ] {
        let run =
            ModelFile::parse(&format!("state.x = 0\nrates.x = 0\noutputs.o = '{formula}'")).unwrap().compile().unwrap();
        assert_close(run.output("o"), want, 4e-16 * want.abs());
    }
}

#[test]
fn functions_are_integrated_through_their_switches_and_through_zero() {
    // The integral of `exprel` from -2 to 3 is the sum of `(3^k - (-2)^k) / (k k!)`.
    let factorial = |k: i32| (1..=k).map(f64::from).product::<f64>();
    let of_exprel: f64 = (1..40).map(|k| (3f64.powi(k) - (-2f64).powi(k)) / (f64::from(k) * factorial(k))).sum();
    for (rate, want) in [
        ("exprel(t)", of_exprel),
        ("exprel(0*t) + exprel(min(t + 2, 0))", 10.0),
        ("round(t)", 2.5),
        ("round(min(t, -1.5)) + 10*round(max(t, 2.5))", 140.0),
        ("ceil(t)", 5.0),
        ("mod(t, -2)", -5.5),
        ("hypot(t, 0*t) + hypot(3*t, 4*t)", 39.0),
        ("expm1(t) + log1p(t + 2)", 3f64.exp() - (-2f64).exp() - 10.0 + 6.0 * 6f64.ln()),
        ("log2(t + 3)*log(2) - log10(t + 3)*log(10) + 1", 5.0),
    ] {
        println!("{rate}");
        assert_ends_with(
            &format!("state.s = 0\nrates.s = '{rate}'\nrun = {{ from = -2, until = 3 }}"),
            &[("s", want)],
            2e-13,
        );
    }
}

#[test]
fn symbolic_derivatives_match_those_taken_by_hand() {
    let mut model = Model::new();
    let (x, k) = (model.state("x", 0.3), model.param("k", 2.0));
    model.rate(x, 0.0);
    let ramp = Table::new("ramp", &[0.0, 1.0], &[1.0, 6.0], Interpolation::Linear, Outside::Hold).unwrap();
    let cases: [(Expr, Expr, f64); 7] = [
        (math::sin(k * x), x.into(), 2.0 * 0.6f64.cos()),
        (x.pow(k), k.into(), 0.09 * 0.3f64.ln()),
        (k * time() + x, time(), 2.0),
        (math::hypot(x, 0.4) + math::min(k, x) + math::floor(x), x.into(), 1.6),
        (math::exprel(x - 0.3), x.into(), 0.5),
        (ramp.at(k * x), x.into(), 10.0),
        (x.powi(3).derivative(x).unwrap(), x.into(), 1.8),
    ];
    for (index, (expr, by, _)) in cases.iter().enumerate() {
        model.output(index.to_string(), expr.derivative(by).unwrap());
    }
    let got = model.compile().unwrap().outputs();
    got.into_iter().zip(&cases).for_each(|(got, case)| assert_close(got, case.2, 1e-15));
    assert!(math::sin(x).derivative(2.0 * x).is_err());
}
