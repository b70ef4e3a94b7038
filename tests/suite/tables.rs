//! Tables, from lists and from CSV files.

use std::path::Path;

use carom::math::{sin, time};
use carom::{
    Bodies, Body, ErrorKind, Interpolation, Method, Model, ModelFile, Outcome, Outside, Settings, Table, Table2,
};

use crate::support::both_methods::{assert_ends_with, assert_fails_with, assert_finishes, for_each_run};
use crate::support::{assert_close, draws};

const INTERPOLATIONS: [Interpolation; 4] =
    [Interpolation::Linear, Interpolation::Hold, Interpolation::Spline, Interpolation::Pchip];

#[test]
fn cubics_agree_with_scipy() {
    let (x, y) = ([0.0, 1.0, 1.5, 4.0, 4.25, 7.0], [2.0, 1.9, 5.0, 5.0, -1.0, 0.5]);
    // `CubicSpline(x, y, bc_type="natural")` and `PchipInterpolator(x, y)`, in SciPy.
    let spline = [
        2.0999999999999988,
        1.4361760790885323,
        2.879402782900655,
        15.066029959053758,
        2.628636769789441,
        -10.300370296726953,
        11.300370296726939,
    ];
    let pchip = [
        2.7000000000000006,
        1.9343,
        2.991199999999999,
        5.0,
        2.8880000000000123,
        -0.6134485349361383,
        2.8035311795642373,
    ];
    for (interpolation, want) in [(Interpolation::Spline, spline), (Interpolation::Pchip, pchip)] {
        let table = Table::new("f", &x, &y, interpolation, Outside::Extend).unwrap();
        [-1.0, 0.3, 1.2, 3.0, 4.1, 6.0, 8.0]
            .into_iter()
            .zip(want)
            .for_each(|(at, want)| assert_close(table.value(at), want, 1e-12));
    }
}

#[test]
fn each_choice_for_the_outside_gives_its_values() {
    let values = |interpolation, outside| {
        let table = Table::new("f", &[1.0, 2.0, 4.0], &[10.0, 20.0, 16.0], interpolation, outside).unwrap();
        format!("{:?}", [0.0, 1.0, 2.0, 3.0, 4.0, 5.5].map(|x| table.value(x)))
    };
    assert_eq!(values(Interpolation::Linear, Outside::Hold), "[10.0, 10.0, 20.0, 18.0, 16.0, 16.0]");
    assert_eq!(values(Interpolation::Linear, Outside::Extend), "[0.0, 10.0, 20.0, 18.0, 16.0, 13.0]");
    assert_eq!(values(Interpolation::Linear, Outside::Repeat), "[18.0, 10.0, 20.0, 18.0, 10.0, 19.0]");
    assert_eq!(values(Interpolation::Linear, Outside::Error), "[NaN, 10.0, 20.0, 18.0, 16.0, NaN]");
    assert_eq!(values(Interpolation::Hold, Outside::Extend), "[10.0, 10.0, 20.0, 20.0, 16.0, 16.0]");

    let grid = |outside| {
        Table2::new("g", &[0.0, 2.0], &[0.0, 1.0, 3.0], &[[0.0, 1.0, 3.0], [2.0, 5.0, 11.0]], outside).unwrap()
    };
    let plane = |x: f64, y: f64| x + y + x * y;
    assert_eq!(
        [grid(Outside::Hold).value(1.0, 2.0), grid(Outside::Hold).value(-1.0, 9.0)],
        [plane(1.0, 2.0), plane(0.0, 3.0)]
    );
    assert_eq!(
        [grid(Outside::Extend).value(3.0, -1.0), grid(Outside::Repeat).value(3.0, -1.0)],
        [plane(3.0, -1.0), plane(1.0, 2.0)]
    );
}

/// The integral of `f(x) x'` depends only on where `x` ends, however it goes back and forth over the knots. Gauss's rule
/// with two points gives it exactly for each cubic piece.
#[test]
fn the_work_along_any_path_through_a_random_table_is_its_integral() {
    for seed in 0..draws() {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut x = vec![random.f64() - 1.5];
        (0..random.usize(1..9)).for_each(|_| x.push(x[x.len() - 1] + 10f64.powf(-3.0 * random.f64().powi(3)) * 0.5));
        let y: Vec<f64> = x.iter().map(|_| f64::from(random.i8(-3..4))).collect();
        let outside = [Outside::Hold, Outside::Extend, Outside::Repeat][random.usize(..3)];
        let table = Table::new("f", &x, &y, INTERPOLATIONS[random.usize(..4)], outside).unwrap();
        let (until, period) = (20.0 * random.f64(), x[x.len() - 1] - x[0]);
        let (start, end) = (if random.bool() { x[1] } else { 0.0 }, 2.0 * until.sin());

        let mut model = Model::new();
        let [position, work] = model.states([("x", start), ("work", 0.0)]);
        let speed = 2.0 * sin(time() + std::f64::consts::FRAC_PI_2);
        model.rate(work, table.at(position) * &speed);
        model.rate(position, speed);
        let method = [Method::Taylor, Method::Dop853, Method::Dopri5, Method::Radau][seed as usize % 4];
        let mut run = model.compile_with(Settings::new().method(method)).unwrap();
        run.record_events();
        run.run(until).unwrap_or_else(|error| panic!("seed {seed}: {error}"));

        let cycles = if outside == Outside::Repeat { (8.0 / period) as i32 + 1 } else { 0 };
        let mut cuts: Vec<f64> =
            (-cycles..=cycles).flat_map(|it| x.iter().map(move |x| x + f64::from(it) * period)).collect();
        let [low, high] = [start + end.min(0.0), start + end.max(0.0)];
        cuts.retain(|cut| (low..high).contains(cut));
        cuts.extend([low, high]);
        cuts.sort_by(f64::total_cmp);
        let area = |ends: &[f64]| {
            let (middle, half) = (0.5 * (ends[0] + ends[1]), 0.5 * (ends[1] - ends[0]));
            half * (table.value(middle - half / 3f64.sqrt()) + table.value(middle + half / 3f64.sqrt()))
        };
        let want = end.signum() * cuts.windows(2).map(area).sum::<f64>();
        let size =
            [start - 2.0, start + 2.0].into_iter().chain(cuts).fold(1.0, |most, x| table.value(x).abs().max(most));
        assert!((run[work] - want).abs() < 1e-8 * size, "seed {seed}: {} for {want}", run[work]);
        assert_eq!(run.log().changes().count(), 0);
    }
}

#[test]
fn a_steep_piece_is_not_measured_against_its_continuation() {
    let text = "tables.f = { x = [0, 1, 1.001, 2], y = [-2, -2, 3, 3], interpolation = 'pchip' }\nstate.s = 0\nrates.s = 'f(t) + sin(t)'";
    for method in [Method::Dop853, Method::Dopri5, Method::Radau] {
        let mut run = ModelFile::parse(text).unwrap().compile_with(Settings::new().method(method)).unwrap();
        run.run(2.0).unwrap();
        assert_close(run["s"], -2.0 + 0.0005 + 2.997 + 1.0 - 2f64.cos(), 1e-11);
    }
}

#[test]
fn a_jump_of_the_argument_finds_its_piece() {
    let text = "tables.f = { x = [0, 1, 2, 3, 4, 5], y = [0, 10, 20, 30, 40, 50], interpolation = 'hold' }
    state = { x = 0.5, sum = 0 }\nrates = { x = -0.25, sum = 'f(x)' }\nrun.until = 4
    event = [{ name = 'a', at = 1, set.x = 4 }, { name = 'b', at = 2, set.x = 2 }, { name = 'c', at = 3, set.x = 9 }]";
    assert_ends_with(text, &[("sum", 30.0 + 10.0 + 50.0)], 1e-13);
}

#[test]
fn a_sample_at_a_knot_takes_the_new_value_though_rounding_puts_it_early() {
    let text = "tables.f = { x = [0, 0.9, 1.8], y = [0, 1, 100], interpolation = 'hold' }\nstate.sum = 0\nrates.sum = 0
    run.until = 1.9\nevent = [{ name = 'sample', every = 0.3, set.sum = 'sum + f(t)' }]";
    assert_ends_with(text, &[("sum", 103.0)], 0.0);
}

#[test]
fn a_table_may_be_a_root_a_gap_and_an_event_function() {
    let table = "tables.f = { x = [0, 1, 2, 3], y = [1, 0, 0, 1] }\n";
    assert_ends_with(&format!("{table}state.s = 0\nrates.s = 'sqrt(f(t))'\nrun.until = 3"), &[("s", 4.0 / 3.0)], 1e-11);
    let wall =
        "state = { x = 1.25, y = 0.25, vx = 1, vy = 0 }\nrates = { x = 'vx', y = 'vy', vx = 0, vy = 0 }\nrun.until = 2
    surface = [{ name = 'ground', gap = 'y - f(x)', position = ['x', 'y'], velocity = ['vx', 'vy'] }]";
    assert_ends_with(&format!("{table}{wall}"), &[("x", 2.25), ("y", 1.25)], 1e-14);
    let events = "state.s = 0\nrates.s = 0\nrun.until = 4
    event = [{ name = 'flat', becomes = 'f(t) <= 0' }, { name = 'rises', becomes = 'f(t) > 0' }, { name = 'below', becomes = 'f(t) < 0' }]";
    assert_finishes(&format!("{table}{events}"), |run, _| {
        [("flat", &[1.0][..]), ("rises", &[2.0]), ("below", &[])]
            .into_iter()
            .for_each(|(event, times)| run.log().assert_fired(event, times.iter().copied(), 1e-14));
    });
}

#[test]
fn leaving_the_range_fails_wherever_the_table_is_read_and_reaching_its_end_does_not() {
    let model = |rest: &str| format!("tables.f = {{ x = [0, 2], y = [1, 3], outside = 'error' }}\nstate.s = 0\n{rest}");
    for rest in [
        "rates.s = 'f(t)'",
        "rates.s = 'if(f(t) > 9, 1, 0)'",
        "rates.s = 'f(floor(t))'",
        "rates.s = 'f(7)'",
        "rates.s = 1\noutputs.o = 'f(s)'",
        "rates.s = 1\nevent = [{ name = 'e', zero = 'f(t)' }]",
        "rates.s = 1\nevent = [{ name = 'e', becomes = 'f(t) > 9' }]",
        "rates.s = 0\nevent = [{ name = 'e', at = 3, set.s = 'f(t)' }]",
        "rates.s = 0\nevent = [{ name = 'e', at = 3, if = 'f(t) > 0' }]",
    ] {
        assert_fails_with(&model(&format!("run.until = 4\n{rest}")), ErrorKind::Singular, &["table `f`", "0.0 to 2.0"]);
    }
    for (rest, want) in [
        ("'f(t)'\nrun.until = 2", 4.0),
        ("'f(min(t, 2))'\nrun.until = 3", 7.0),
        ("'if(t < 2, f(t), 0)'\nrun.until = 3", 4.0),
    ] {
        assert_ends_with(&model(&format!("rates.s = {rest}")), &[("s", want)], 1e-14);
    }
    let stops = model("rates.s = 'f(t)'\nrun.until = 3\nevent = [{ name = 'end', zero = 't - 2', stop = true }]");
    for_each_run(&stops, |_, outcome, _| assert!(matches!(outcome, Ok(Outcome::Stopped(_))), "{outcome:?}"));
}

#[test]
fn a_pair_force_can_be_a_table() {
    let push = Table::new("push", &[0.0, 0.5, 1.0], &[8.0, 4.0, 0.0], Interpolation::Linear, Outside::Hold).unwrap();
    let mut bodies = Bodies::<2>::new();
    bodies.pair_force(|a, b| {
        let apart = a.position() - b.position();
        &apart * (push.at(apart.norm()) / apart.norm())
    });
    bodies.add(Body::at([0.0, 0.0]));
    bodies.add(Body::at([0.25, 0.0]));
    let mut run = bodies.compile().unwrap();
    run.run(2.0).unwrap();
    // The spring held 8 * 0.75^2 / 2, which the two now share.
    assert_close(run.velocity(1)[0], 1.5, 1e-13);
}

#[test]
fn a_checkpoint_knows_the_data_of_a_table() {
    let with = |y: &str| {
        let text = format!("tables.f = {{ x = [0, 1], y = {y} }}\nstate.s = 0\nrates.s = 'f(t)'");
        ModelFile::parse(&text).unwrap().compile().unwrap()
    };
    let saved = with("[1, 2]").checkpoint();
    assert!(with("[1.0, 2.0]").restore(&saved).is_ok());
    for other in ["[1, 2.000001]", "[1, 2], outside = 'extend'"] {
        assert_eq!(with(other).restore(&saved).unwrap_err().kind(), ErrorKind::Format);
    }
}

#[test]
fn bad_tables_are_refused_with_the_cause() {
    for (table, call, words) in [
        ("x = [0, 2, 1], y = [1, 2, 3]", "f(t)", "`x` must increase, but its number 3 is 1.0, after 2.0"),
        ("x = [0, 1], y = [1, 2, 3]", "f(t)", "`y` has 3 numbers, but `x` has 2"),
        ("x = [0], y = [1]", "f(t)", "at least two"),
        ("x = [0, 1], y = [1, 'k']", "f(t)", "`k` is not a number"),
        ("x = [0, 1e-320], y = [0, 1]", "f(t)", "overflows"),
        ("x = 'a', y = 'b'", "f(t)", "unless the table has a `file`"),
        ("x = [0, 1], y = [0, 1], z = [[1, 2], [3]]", "f(t, t)", "row 2 of `z` has 1 numbers"),
        ("x = [0, 1], y = [0, 1], z = [[1, 2], [3, 4]], interpolation = 'spline'", "f(t, t)", "always linear"),
        ("x = [0, 1], y = [0, 1], z = [[1, 2], [3, 4]]", "f(t)", "takes 2 arguments"),
        ("x = [0, 1], y = [0, 1], outside = 'clamp'", "f(t)", "unknown outside"),
        ("x = [0, 1], y = [0, 1]", "f", "is a function"),
        ("file = 'absent.csv', x = 'a', y = 'b'", "f(t)", "cannot read absent.csv"),
    ] {
        let error =
            ModelFile::parse(&format!("tables.f = {{ {table} }}\nstate.s = 0\nrates.s = '{call}'")).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

fn read(bytes: &[u8]) -> Result<[f64; 3], String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.csv");
    std::fs::write(&path, bytes).unwrap();
    let table = Table::from_csv("f", Path::new(&path), ["time", "wind_speed"], Interpolation::Linear, Outside::Hold);
    table.map(|table| [0.0, 1.5, 2000.0].map(|x| table.value(x))).map_err(|error| error.to_string())
}

#[test]
fn a_csv_file_is_read_as_people_save_it() {
    let clean = "time,wind_speed\n0,-1.25\n1.5,1234.5\n2000,3\n";
    let utf16: Vec<u8> =
        format!("\u{feff}{}", clean.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(&utf16), Ok([-1.25, 1234.5, 3.0]));
    for text in [
        clean,
        "\u{feff}time,wind_speed\r\n0,-1.25\r\n1.5,1234.5\r\n2000,3",
        "time,wind_speed\r0,-1.25\r1.5,1234.5\r2000,3\r",
        "sep=;\ntime;wind_speed\n0;-1,25\n1,5;1.234,5\n2.000;3\n",
        "time;wind_speed\n0;-1.25\n1.5;1234.5\n2000;3\n",
        "Wind, by the hour\nlogged in May;;\n\nnote, Wind Speed , TIME\n,−1.25,0\n\n,,\n\"a, b\",\"1,234.5\",1.5\nc, 3e0 ,2000,\n",
        "time,wind_speed,other\n0,\"-1,25\",1\n\"1,5\",\"1 234,5\",2\n2000,3,3\n,,4\n",
    ] {
        assert_eq!(read(text.as_bytes()), Ok([-1.25, 1234.5, 3.0]), "{text}");
    }
}

#[test]
fn a_faulty_or_ambiguous_csv_file_is_refused_with_its_row() {
    for (text, words) in [
        ("time,wind_speed\n0,1\n\n1,calm\n", "row 4: `calm` under `wind_speed` is not a number"),
        ("time,wind_speed\n0,1\n1,\n2,3\n", "row 3: the cell under `wind_speed` is empty"),
        ("time,wind_speed,note\n0,1\n,,lost\n2,3\n", "row 3: the cell under `time` is empty"),
        ("time,wind_speed\r\n0,1\r\n2,1\r\n1,1\r\n", "row 4: `time` must increase, but 1 comes after 2"),
        ("time,wind_speed\n0,1\n1,5,2,5\n", "row 3: there are 4 cells"),
        ("time;wind_speed\n0;1\n1.500;2\n", "row 3: `1.500` could mean 1.5 or 1500"),
        ("time\twind_speed\n0\t1\n1,500\t2\n", "row 3: `1,500` could mean 1500 or 1.5"),
        ("time;wind_speed\n0;1,5\n1;2.5\n", "row 3: `2.5` under `wind_speed` has another decimal mark"),
        ("time,Wind Speed,WIND_SPEED\n0,1,2\n1,1,2\n", "row 1: more than one column is named `wind_speed`"),
        ("time,wind_speed,note\n0,1,a\n1,1,\"b\n2,1,c\n", "row 3: a quote is opened and never closed"),
        ("time,speed\n0,1\n1,2\n", "this one has `time` and `speed`"),
        ("time,wind_speed\n0,nan\n", "row 2: `nan`"),
        ("time,wind_speed\n", "at least two"),
        ("", "the file is empty"),
    ] {
        let error = read(text.as_bytes()).unwrap_err();
        assert!(error.contains("data.csv") && error.contains(words), "{error}");
    }
}
