//! Model files: what they mean, what is forgiven, and where errors point.

use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_3, FRAC_PI_4, FRAC_PI_6, LN_2, PI};

use carom::{ErrorKind, ModelFile, Outcome, Settings};

/// Lands at t = 1 with speed 2, leaves with speed 1, and is at its apex of 0.25 at t = 1.5.
const BALL: &str = r#"[params]
gravity = 2
e = 0.5
[state]
height = 1
speed = 0
[rates]
height = "speed"
speed = "-gravity"
[[event]]
name = "ground"
zero = "height"
direction = "falling"
stop = false
set = { speed = "-e*speed" }
[run]
until = 1.5
"#;

fn edited(edits: &[(&str, &str)]) -> String {
    edits.iter().fold(BALL.to_owned(), |text, (old, new)| {
        assert!(text.contains(old), "the model has no {old}");
        text.replace(old, new)
    })
}

fn final_state(file: &ModelFile) -> Vec<f64> {
    let mut integrator = file.compile().unwrap();
    integrator.run(file.until().unwrap()).unwrap();
    integrator.state().to_vec()
}

fn read_bytes(bytes: &[u8]) -> carom::Result<ModelFile> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ball.toml");
    std::fs::write(&path, bytes).unwrap();
    ModelFile::load(path)
}

fn value(expression: &str) -> f64 {
    let text = format!("params = {{ two = 2, it = '{expression}' }}\nstate = {{ x = 0 }}");
    ModelFile::parse(&text).and_then(|file| file.get("it")).unwrap()
}

#[track_caller]
fn assert_refused(text: &str, line: usize, cause: &str) {
    let message = ModelFile::parse(text).and_then(|file| file.compile()).expect_err("it was accepted").to_string();
    assert!(message.starts_with(&format!("line {line}: ")) && message.contains(cause), "{line}, {cause}:\n{message}");
    assert!(message.len() < 600, "{message}");
}

#[test]
fn operators_bind_as_in_mathematics() {
    for (expression, expected) in [
        ("1 + 2*3", 7.0),
        ("(1 + 2)*3", 9.0),
        ("8 - 4 - 2", 2.0),
        ("8/4/2", 1.0),
        ("2^3^2", 512.0),
        ("2**3**2", 512.0),
        ("-two^2", -4.0),
        ("2^-1*3", 1.5),
        ("3*-two^2", -12.0),
        ("- -+1", 1.0),
        (".5 + 2. + 1_000 + 2.5e-1 + 1E+1", 1012.75),
        ("6 ÷ 2 × 3·two − 1e−1", 17.9),
        ("if(1 < 2 or 1 > 2 and 1 == 2, 1, 0)", 1.0),
        ("if(not 1 > 2 and 2 <= 1, 1, 0)", 0.0),
        ("if(two >= 2 and two ≤ 2 and two != 3 and true, 1, sqrt(-1))", 1.0),
    ] {
        assert_eq!(value(expression), expected, "{expression}");
    }
}

#[test]
fn every_function_has_its_name() {
    for (expression, expected) in [
        ("sqrt(9)", 3.0),
        ("cbrt(-8)", -2.0),
        ("exp(1)", E),
        ("log(2)", LN_2),
        ("sin(pi/6)", 0.5),
        ("cos(π/3)", 0.5),
        ("TAN(PI/4)", 1.0),
        ("asin(0.5)", FRAC_PI_6),
        ("acos(0.5)", FRAC_PI_3),
        ("atan(1)", FRAC_PI_4),
        ("atan2(1, 0)", FRAC_PI_2),
        ("sinh(log(2))", 0.75),
        ("cosh(log(2))", 1.25),
        ("tanh(log(2))", 0.6),
        ("asinh(0.75)", LN_2),
        ("acosh(1.25)", LN_2),
        ("atanh(0.6)", LN_2),
        ("erf(1)", 0.842_700_792_949_714_9),
        ("abs(-pi)", PI),
        ("sign(-3) + sign(0)", -1.0),
        ("floor(-1.5)", -2.0),
        ("min(1, 2) + 10*max(1, 2)", 21.0),
        ("clamp(5, 1, 3) + 10*clamp(0, 1, 3)", 13.0),
    ] {
        assert!((value(expression) - expected).abs() < 1e-15, "{expression}");
    }
}

#[test]
fn a_declared_name_wins_over_a_built_in_one() {
    let file = ModelFile::parse("params = { pi = 3, sin = 2, or = 1, a = 'pi*sin + or + sin(0)' }\nstate.x = 0");
    assert_eq!(file.unwrap().get("a").unwrap(), 7.0);
}

#[test]
fn files_as_people_type_them_give_the_same_run() {
    let clean = final_state(&ModelFile::parse(BALL).unwrap());
    assert!((clean[0] - 0.25).abs() < 1e-15 && clean[1].abs() < 1e-15, "{clean:?}");
    let forms: &[&[(&str, &str)]] = &[
        &[("[params]", "\u{feff}[params]")],
        &[("\n", "\r\n")],
        &[(" = ", "\u{a0}=\u{a0}")],
        &[("= 2", "= \"2\""), ("0.5", "' 0.5 '"), ("1.5", "\"1.5\"")],
        &[("-gravity", "-2."), ("-e*", "-.5*")],
        &[("0.5", ".5"), ("= 2", "= 2.")],
        &[("speed", "θ"), ("height", "höhe"), ("gravity", "γ₀")],
        &[("gravity =", "e\u{301}lan ="), ("-gravity", "-élan")],
        &[("e = 0.5", "\u{b5} = 0.5"), ("-e*", "-\u{3bc}*")],
        &[("-", "−")],
        &[("= 2", "= −2"), ("-gravity", "gravity")],
        &[
            ("falling", "Falling"),
            ("false", "FALSE"),
            ("[state]", "[State]"),
            ("[[event]]", "[[EVENT]]"),
            ("until", "Until"),
        ],
        &[("false", "\"NOT (t > 0 AND Abs(e) < PI)\"")],
        &[("[[event]]", "[event]"), ("[params]", "version = 1\n[params]")],
    ];
    for edits in forms {
        assert_eq!(final_state(&ModelFile::parse(&edited(edits)).unwrap()), clean, "{edits:?}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{BALL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(final_state(&read_bytes(&utf16).unwrap()), clean);
}

#[test]
fn generated_sums_and_chains_may_be_long() {
    const TERMS: usize = 50_000;
    let sum = vec!["k*t"; TERMS].join(" + ");
    let chain: String = (0..TERMS).map(|link| format!("d{link} = 'd{} + k'\n", link + 1)).collect();
    let text = format!(
        "params.k = 1\nstate = {{ x = 0, y = 0 }}\nrates = {{ x = '{sum}', y = 'd0' }}\nrun.until = 2\n\
         [define]\n{chain}d{TERMS} = 0"
    );
    assert_eq!(final_state(&ModelFile::parse(&text).unwrap()), [2.0 * TERMS as f64; 2]);
}

#[test]
fn mistakes_in_expressions_are_pointed_out() {
    for (expression, cause) in [
        ("-gravty", "unknown name `gravty`; did you mean `gravity`?"),
        ("-Gravity", "did you mean `gravity`?"),
        ("ｇｒａｖｉｔｙ", "did you mean `gravity`?"),
        ("T", "did you mean `t`?"),
        ("sqr(2)", "unknown function `sqr`; did you mean `sqrt`?"),
        ("ln(2)", "write `log(x)`"),
        ("sin", "is a function"),
        ("e(1 + t)", "not a function"),
        ("atan2(1)", "takes 2 arguments, not 1"),
        ("-9,8", "`9.8`"),
        ("sin(0,5)", "`0.5`"),
        ("2 gravity", "operator is missing"),
        ("2e", "operator is missing"),
        ("(1 + 2", "never closed"),
        ("1 + 2)", "closes nothing"),
        ("1 +", "ends too soon"),
        ("1 + * 2", "before `*`"),
        (" ", "empty"),
        ("1.2.3", "not a number"),
        ("1e999", "too large"),
        ("NaN", "not a finite number"),
        ("t²", "x^2"),
        ("t > 1", "not a condition"),
        ("if(t, 1, 2)", "expected a condition"),
        ("if(t = 1, 1, 2)", "`==`"),
        ("if(0 < t < 1, 1, 2)", "do not chain"),
    ] {
        assert_refused(&edited(&[("-gravity", expression)]), 9, cause);
    }
    assert_refused(&edited(&[("\"-gravity\"", "'''\n1 +\n2 + oops'''")]), 11, "`oops`");
}

#[test]
fn mistakes_in_tables_are_pointed_out() {
    let timer = "zero = \"height\"\ndirection = \"falling\"";
    for (old, new, line, cause) in [
        ("[params]", "```toml\n[params]", 1, "Markdown"),
        ("[rates]", "[rate]", 7, "did you mean `rates`?"),
        ("[[event]]", "[[events]]", 10, "did you mean `event`?"),
        ("direction", "driection", 13, "did you mean `direction`?"),
        ("until", "end", 17, "`from`, `until`, `tolerance`, `absolute_tolerance` and `max_step`"),
        ("until = 1.5", "until = 1.5\nUntil = 2", 18, "given twice"),
        ("e = 0.5", "e = 0.5\ne = 1", 4, "`e` is given twice"),
        ("e = 0.5", "e = 0.5\nspeed = 1", 7, "declared twice"),
        ("e = 0.5", "t = 0.5", 3, "`t` is the time"),
        ("e = 0.5", "e-max = 0.5", 3, "cannot be a name"),
        ("falling", "faling", 13, "did you mean `falling`?"),
        ("speed = \"-gravity\"", "sped = 0", 9, "did you mean `speed`?"),
        ("speed = \"-gravity\"", "", 6, "`speed`"),
        ("{ speed", "{ e", 15, "is a param"),
        ("name = \"ground\"", "", 10, "needs a `name`"),
        (timer, "", 10, "needs `zero`, `becomes`, `at` or `every`"),
        ("stop = false", "every = 1", 14, "only one of"),
        ("zero = \"height\"", "at = [1]", 13, "no `direction`"),
        (timer, "every = 0", 12, "positive"),
        ("stop = false", "stop = 1", 14, "expected a condition"),
        ("[run]", "[[event]]\nname = 'ground'\nat = 1\n[run]", 17, "already named"),
        ("[run]", "[define]\na = 'b + 1'\nb = 'c'\nc = 'a'\n[run]", 17, "`a`, `b` and `c` depend on each other"),
        ("e = 0.5", "e = '2*e'", 3, "depends on itself"),
        ("e = 0.5", "e = 'speed'", 3, "not on states"),
        ("height = 1", "height = 't'", 5, "not on states or `t`"),
        ("height = 1", "height = nan", 5, "finite"),
        ("height = 1", "height = 'log(-e)'", 5, "`height`"),
        ("e = 0.5", "e = '1/0'", 3, "finite"),
        ("e = 0.5", "e = '1/(gravity - 2)'", 3, "finite"),
        ("e = 0.5", "e = [1]", 3, "not a list"),
        ("e = 0.5", "e = 0,5", 3, "`0.5`"),
        ("\"-e*speed\"", "0,5", 15, "`0.5`"),
        ("e = 0.5", "e =", 3, "missing"),
        ("\"-gravity\"", "-gravity*2", 9, "need quotes"),
        ("\"ground\"", "“ground”", 11, "curly quotes"),
        ("until = 1.5", "until = inf", 17, "finite"),
        ("until = 1.5", "tolerance = -1e-9", 17, "tolerance"),
        ("until = 1.5", "max_step = 0", 17, "positive"),
        ("until = 1.5", "[plot]\ny = ['hieght']", 18, "did you mean `height`?"),
        ("until = 1.5", "[plot]\nboundaries = ['grund']", 18, "did you mean `ground`?"),
        ("until = 1.5", "[plot]\nkind = 'path'", 18, "one state as `x`"),
        ("until = 1.5", "[plot]\nx_range = [1, 0]", 18, "[low, high]"),
    ] {
        assert_refused(&edited(&[(old, new)]), line, cause);
    }
}

#[test]
fn mistakes_in_surfaces_point_at_their_key() {
    let surface = "[[surface]]\nname = 'floor'\ngap = 'height'\nposition = ['height']\nvelocity = ['speed']\n";
    let with = |old: &str, new: &str| format!("{BALL}{}", format!("{surface}#").replace(old, new));
    assert_refused(&with("#", "restitution = 1.5"), 23, "restitution");
    assert_refused(&with("#", "mass = [-1]"), 23, "mass");
    assert_refused(&with("['speed']", "['height']"), 22, "velocity");
    assert_refused(&with("['speed']", "['sped']"), 22, "did you mean `speed`?");
    assert_refused(&with("gap = 'height'", ""), 18, "needs a `gap`");
}

#[test]
fn unusable_files_are_refused_by_cause() {
    assert_refused("", 1, "empty");
    assert_refused("# nothing yet\n", 1, "empty");
    assert_refused("name = 'x'", 1, "no states");
    let latin1 = read_bytes(b"[state]\nh\xf6he = 1").unwrap_err().to_string();
    assert!(latin1.contains("ball.toml:2: ") && latin1.contains("UTF-8"), "{latin1}");
    assert_eq!(ModelFile::load("no/such/model.toml").unwrap_err().kind(), ErrorKind::Io);

    let newer = ModelFile::parse(&format!("novelty = 1\nversion = 2\n{BALL}")).unwrap_err();
    assert_eq!(newer.kind(), ErrorKind::Format);
    assert!(newer.to_string().contains("version 2 is newer"), "{newer}");
}

#[test]
fn size_and_nesting_have_limits() {
    let nested = |depth: usize| format!("{}1{}", "abs(".repeat(depth), ")".repeat(depth));
    assert_eq!(value(&nested(256)), 1.0);
    for expression in
        [nested(257), "(".repeat(100_000), "-".repeat(100_000), "2^".repeat(100_000), "not ".repeat(100_000)]
    {
        assert_refused(&edited(&[("-gravity", &expression)]), 9, "at most 256 deep");
    }
    assert_refused(&format!("a = {}", "[".repeat(100_000)), 1, "TOML");
    assert!(ModelFile::parse(&"#".repeat((16 << 20) + 1)).unwrap_err().to_string().contains("at most 16 MiB"));
}

#[test]
fn what_depends_on_a_param_follows_it() {
    let text = "params = { rate = '2*base', base = '1/2' }\nstate = { x = 'rate', y = 0 }\n\
                rates = { x = 'rate', y = 0 }\nrun = { from = 'base', until = '4*base', max_step = 'rate' }";
    let mut file = ModelFile::parse(text).unwrap();
    let mut integrator = file.compile().unwrap();
    integrator.set_param("base", 2.0).unwrap();
    assert_eq!(integrator["x"], 4.0);

    file.set("base", 1.0).unwrap();
    file.set("y", 7.0).unwrap();
    assert_eq!(file.settings().unwrap(), Settings::new().start_time(1.0).max_step(2.0));
    assert_eq!(final_state(&file), [8.0, 7.0]);
    file.set("rate", 10.0).unwrap();
    assert_eq!(final_state(&file), [40.0, 7.0]);

    file.set("rate", -1.0).unwrap();
    assert!(file.settings().unwrap_err().to_string().starts_with("line 4: max_step"));
    assert!(file.set("bsae", 1.0).unwrap_err().to_string().contains("did you mean `base`?"));
    assert!(file.set("base", f64::NAN).unwrap_err().to_string().contains("`base` cannot be set to NaN"));
}

#[test]
fn version_1_files_keep_their_meaning() {
    let file = ModelFile::parse(include_str!("../formats/model-v1.toml")).unwrap();
    assert_eq!(file.name(), Some("Every key"));
    let mut integrator = file.compile().unwrap();
    integrator.record_events();
    assert!(matches!(integrator.run(file.until().unwrap()).unwrap(), Outcome::Stopped(_)));
    let log = integrator.log();
    log.assert_fired("floor", [1.0, 2.0, 2.5], 1e-14);
    log.assert_fired("apex", [1.5], 1e-14);
    log.assert_fired("tick", [0.75, 1.5, 2.25], 0.0);
    log.assert_fired("alarm", [0.125, 0.5], 0.0);
    assert_eq!(integrator.state()[2..], [3.0, 20.0]);
}
