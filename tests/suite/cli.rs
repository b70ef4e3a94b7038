//! The `carom` command, run as a user runs it.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// Lands at `sqrt(height)`, with twice that speed.
const BALL: &str = r#"
name = "Ball"
params = { e = 0.5, root = 1, height = "root^2" }
state = { y = "height", v = 0 }
rates = { y = "v", v = -2 }
surface = [{ name = "floor", gap = "y", position = ["y"], velocity = ["v"], restitution = "e" }]
event = [{ name = "bell", at = [0.25] }]
run = { until = "1.5*root" }
"#;

const OSCILLATOR: &str = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-x' }\nrun.until = 1e15";

/// A folder that holds `model.toml`.
struct Folder(TempDir);

struct Finished {
    status: i32,
    out: String,
    err: String,
}

impl Folder {
    fn with(model: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("model.toml"), model).unwrap();
        Self(folder)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_carom"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn carom(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap_or(-1), out, err }
    }
}

impl Finished {
    #[track_caller]
    fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }
}

/// Fails unless every row is whole.
fn column(csv: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let index = reader.headers().unwrap().iter().position(|header| header == name).expect(name);
    reader.records().map(|row| row.unwrap()[index].to_owned()).collect()
}

#[track_caller]
fn assert_column(csv: &str, name: &str, expected: &[f64]) {
    let actual: Vec<f64> = column(csv, name).iter().map(|cell| cell.parse().unwrap()).collect();
    let are_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14);
    assert!(are_close && actual.len() == expected.len(), "{name}: {actual:?}, expected {expected:?}");
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-11, "{value}, expected {expected}");
}

#[test]
fn json_gives_the_whole_run() {
    let folder = Folder::with(BALL);
    let run = folder.carom("run model.toml --json --repeat 3").json(0);
    assert_eq!((&run["outcome"], &run["t"]), (&json!("finished"), &json!(1.5)));
    assert_near(&run["state"]["y"], 0.25);
    let [bell, floor] = &run["events"].as_array().unwrap()[..] else { panic!("{run}") };
    assert_eq!((&bell["name"], &bell["t"], bell.get("direction")), (&json!("bell"), &json!(0.25), None));
    assert_eq!(floor["direction"], "falling");
    assert_near(&floor["before"]["v"], -2.0);
    assert_near(&floor["after"]["v"], 1.0);
    assert!(["steps", "compile_seconds", "integrate_seconds"].iter().all(|key| run["stats"][key].as_f64() > Some(0.0)));

    let brief = folder.carom("run model.toml --json --brief").json(0);
    assert_eq!(brief["events"][0], json!({"name": "bell", "t": 0.25}));
}

#[test]
fn outputs_follow_the_states_in_every_report() {
    let folder = Folder::with(&format!("{BALL}\noutputs.energy = 'v^2/2 + 2*y'\nplot.y = ['energy']"));
    let run = folder.carom("run model.toml --json --csv grid.csv --samples 2 --plot figure.svg");
    assert_near(&serde_json::from_str::<Value>(&run.out).unwrap()["outputs"]["energy"], 0.5);
    assert_column(&fs::read_to_string(folder.0.path().join("grid.csv")).unwrap(), "energy", &[2.0, 0.5]);
    assert!(fs::read_to_string(folder.0.path().join("figure.svg")).unwrap().contains("energy"));
    assert!(folder.carom("run model.toml").out.contains("outputs\n  energy"));
    assert_column(&folder.carom("sweep model.toml --vary e=0.5:1:2").out, "final_energy", &[0.5, 2.0]);
}

#[test]
fn options_override_the_file() {
    let folder = Folder::with(BALL);
    for method in ["taylor", "dop853", "dopri5"] {
        let run =
            folder.carom(&format!("run model.toml --json --set root=2 --tolerance 1e-13 --method {method}")).json(0);
        assert_eq!(run["t"], 3.0);
        assert_near(&run["state"]["y"], 1.0);
    }
    assert_near(&folder.carom("run model.toml --json --set v=-1 --until -1e0").json(0)["state"]["v"], 1.0);
}

#[test]
fn each_outcome_has_its_keys_and_its_status() {
    let resting = Folder::with(BALL).carom("run model.toml --json --until 5").json(0);
    assert_eq!(
        (&resting["changes"][0]["kind"], &resting["changes"][0]["name"]),
        (&json!("contact_began"), &json!("floor"))
    );

    let stopped = Folder::with(&BALL.replace("at =", "stop = true, at =")).carom("run model.toml --json").json(0);
    assert_eq!((&stopped["outcome"], &stopped["stopped_by"]), (&json!("stopped"), &json!("bell")));

    let plain = "state = { y = 1, v = 0 }\nrates = { y = 'v', v = -2 }\n\
                 event = [{ name = 'hop', zero = 'y', direction = 'falling', set.v = '-v/2' }]";
    let zeno = Folder::with(plain).carom("run model.toml --json --until 5").json(0);
    assert_eq!((&zeno["outcome"], &zeno["zeno_events"]), (&json!("zeno"), &json!(["hop"])));

    let buried = Folder::with(BALL).carom("run model.toml --json --set y=-1").json(1);
    assert_eq!((&buried["outcome"], &buried["state"]["y"]), (&json!("failed"), &json!(-1.0)));
    assert!(buried["error"].as_str().unwrap().contains("`floor`"), "{buried}");
}

#[test]
fn running_out_of_budget_is_a_failure_that_keeps_the_output() {
    let folder = Folder::with(&format!("{OSCILLATOR}\nevent = [{{ name = 'node', zero = 'x' }}]"));
    for budget in ["--max-steps 1e2", "--max-events 5", "--max-seconds 0.01"] {
        let run = folder.carom(&format!("run model.toml --json --brief --csv x.csv {budget}")).json(1);
        assert_eq!(run["outcome"], "failed");
        let times = column(&folder.read("x.csv"), "t");
        assert_eq!((times.len(), times[1000].parse().ok()), (1001, run["t"].as_f64()));
    }
}

#[test]
fn the_summary_is_short_and_names_what_happened() {
    let run = Folder::with(BALL).carom("run model.toml --until 5");
    assert!(run.out.starts_with("Ball: finished at t = 5.0\n"), "{}", run.out);
    assert!(run.out.contains("once, at t = 0.25") && run.out.contains("floor: contact began"), "{}", run.out);
    assert!(run.out.lines().count() < 20);
}

#[test]
fn files_hold_the_run_and_names_stay_text() {
    let folder = Folder::with(&format!("{}plot.title = 'a < b'", BALL.replace("\"bell\"", "'=1,\"<'")));
    let run = folder.carom("run model.toml --csv grid.csv --every 0.4 --events-csv log.csv --plot figure.svg");
    assert_eq!(run.status, 0, "{}", run.err);
    assert!(folder.read("grid.csv").starts_with("t,y,v\n"));
    assert_column(&folder.read("grid.csv"), "t", &[0.0, 0.4, 0.8, 1.2, 1.5]);
    assert_column(&folder.read("grid.csv"), "y", &[1.0, 0.84, 0.36, 0.16, 0.25]);
    assert_eq!(column(&folder.read("log.csv"), "event"), ["'=1,\"<", "floor"]);
    assert!(folder.read("figure.svg").contains("a &lt; b"));
}

#[test]
fn unusable_input_gives_status_2_and_the_cause() {
    let folder = Folder::with(BALL);
    fs::write(folder.0.path().join("typo.toml"), BALL.replace("restitution", "restitutoin")).unwrap();
    for (arguments, cause) in [
        ("run typo.toml --json", "typo.toml:6: unknown key `restitutoin`"),
        ("check typo.toml", "did you mean `restitution`?"),
        ("run absent.toml", "cannot read absent.toml"),
        ("run model.toml --set rot=1", "did you mean `root`?"),
        ("run model.toml --set e=0,5", "decimal point"),
        ("run model.toml --set e=0.5,g=1", "repeat the option"),
        ("run model.toml --set e=0.5,0.7", "not a finite number"),
        ("run model.toml --set e=2", "model.toml:6: "),
        ("run model.toml --until nan", "not a finite number"),
        ("run model.toml --tolerance -1", "tolerance"),
        ("run model.toml --repeat 0", "whole number"),
        ("run model.toml --plot figure.jpg", ".png, .svg or .gif"),
        ("run model.toml --csv nowhere/grid.csv", "folder does not exist"),
        ("run model.toml --csv ./model.toml", "the model file"),
        ("sweep model.toml --vary e=0:1", "NAME=FROM:TO:COUNT"),
        ("sweep model.toml --vary rot=0:1:2", "did you mean `root`?"),
        ("sweep model.toml --vary e=0:1:2 --vary e=0:1:3", "twice"),
        ("sweep model.toml --vary e=0:1:2 --shard 0/2", "from 1 to N"),
    ] {
        let run = folder.carom(arguments);
        assert!(run.status == 2 && run.out.is_empty() && run.err.contains(cause), "{arguments}: {}", run.err);
    }
    assert!(Folder::with("state.x = 0\nrates.x = 1").carom("run model.toml").err.contains("`until`"));
}

#[test]
fn the_shipped_models_and_the_one_in_the_help_run_and_draw() {
    let help = Folder::with("").carom("--help").out;
    let in_help = &help[help.find("  [params]").unwrap()..help.find("Exit status").unwrap()];
    let shipped = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/models")).unwrap();
    for model in shipped.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap()).chain([in_help.to_owned()]) {
        let folder = Folder::with(&model);
        assert!(folder.carom("check model.toml").out.starts_with("model.toml: ok"), "{model}");
        let run = folder.carom("run model.toml --plot figure.svg");
        assert!(run.status == 0 && folder.read("figure.svg").contains("<svg"), "{model}\n{}{}", run.out, run.err);
    }
}

#[test]
fn a_sweep_varies_params_and_what_follows_from_them() {
    let folder = Folder::with(BALL);
    let rows = folder.carom("sweep model.toml --vary root=1:2:2 --vary e=0.5:1:2").out;
    assert_column(&rows, "initial_root", &[1.0, 1.0, 2.0, 2.0]);
    assert_column(&rows, "t", &[1.5, 1.5, 3.0, 3.0]);
    assert_column(&rows, "final_y", &[0.25, 0.75, 1.0, 3.0]);
    assert_column(&rows, "count_floor", &[1.0; 4]);
    assert_column(&folder.carom("sweep model.toml --vary height=4:5:2").out, "final_y", &[1.75, 2.75]);

    let late = Folder::with("params.start = 0\nstate.x = 0\nrates.x = 1\nrun = { from = 'start', until = 5 }");
    assert_column(&late.carom("sweep model.toml --vary start=0:2:3").out, "final_x", &[5.0, 4.0, 3.0]);
}

#[test]
fn a_failed_member_keeps_its_row_and_the_others() {
    let folder = Folder::with(BALL);
    for vary in ["y=-1:3:3", "e=1.5:0.5:3"] {
        let sweep = folder.carom(&format!("sweep model.toml --vary {vary}"));
        assert_eq!(
            (sweep.status, column(&sweep.out, "outcome")),
            (1, ["failed", "finished", "finished"].map(String::from).into())
        );
        assert!(column(&sweep.out, "error")[0].contains("`floor`"), "{}", sweep.out);
    }
}

#[test]
fn shards_together_equal_the_whole() {
    let folder = Folder::with(BALL);
    let sweep =
        |more: &str| folder.carom(&format!("sweep model.toml --until 9 --vary e=0:1:11 --vary y=1:2:5 {more}")).out;
    let whole = sweep("--threads 1");
    let (header, rows) = whole.split_once('\n').unwrap();
    let shards = (1..=4).map(|shard| sweep(&format!("--shard {shard}/4")).replace(&format!("{header}\n"), ""));
    assert_eq!((rows.lines().count(), shards.collect::<String>().as_str()), (55, rows));
}

#[test]
fn a_closed_pipe_ends_the_work_quietly() {
    let folder = Folder::with(&BALL.replace("at = [0.25]", "every = 1e-4"));
    for arguments in ["run model.toml --json", "sweep model.toml --until 1e-3 --vary e=0:1:1e12"] {
        let mut child = folder.command(arguments).spawn().unwrap();
        drop(child.stdout.take());
        let run = Finished::from(child.wait_with_output().unwrap());
        assert_eq!((run.status, run.err.as_str()), (0, ""), "{arguments}");
    }
}

#[cfg(unix)]
fn interrupt(child: &std::process::Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
fn an_interrupted_run_keeps_its_output() {
    let folder = Folder::with(OSCILLATOR);
    let child = folder.command("run model.toml --json --csv x.csv --max-seconds 20").spawn().unwrap();
    // The thread that waits for the signal starts only after the handler is in place.
    while fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 3 {
        std::thread::yield_now();
    }
    interrupt(&child);
    let run = Finished::from(child.wait_with_output().unwrap()).json(130);
    let time = run["t"].as_f64().unwrap();
    assert_eq!(run["outcome"], "interrupted");
    assert!((run["state"]["x"].as_f64().unwrap() - time.cos()).abs() < 1e-8, "{run}");
    assert_eq!(column(&folder.read("x.csv"), "t").last().unwrap().parse(), Ok(time));
}

#[test]
#[cfg(unix)]
fn an_interrupted_sweep_leaves_whole_rows() {
    let folder = Folder::with(BALL);
    let mut child = folder.command("sweep model.toml --vary e=0.5:1:1e12").spawn().unwrap();
    let mut out = BufReader::new(child.stdout.take().unwrap());
    out.fill_buf().unwrap();
    interrupt(&child);
    let rows = std::io::read_to_string(out).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(rows.ends_with('\n'));
    assert!(column(&rows, "member").iter().enumerate().all(|(index, member)| member.parse() == Ok(index)));
}

#[test]
fn derivatives_are_in_the_json_the_summary_and_a_sweep() {
    let folder = Folder::with(BALL);
    let json: Value =
        serde_json::from_str(&folder.carom("run model.toml --sensitivity e,height --json --brief").out).unwrap();
    assert_eq!(json["sensitivity"]["e"], json!({ "t": 0.0, "state": { "y": 1.0, "v": 2.0 }, "outputs": {} }));
    assert_eq!(json["events"][1]["sensitivity"], json!({ "e": 0.0, "height": 0.5 }));
    assert!(folder.carom("run model.toml --sensitivity e").out.contains("derivatives by e\n  y  1.0\n  v  2.0"));
    let sweep = folder.carom("sweep model.toml --vary e=0.5:0.5:1 --sensitivity e").out;
    assert!(
        sweep.contains(",d(t)/d(e),d(final_y)/d(e),d(final_v)/d(e),error\n") && sweep.ends_with(",0.0,1.0,2.0,\n"),
        "{sweep}"
    );

    let at_bounce = folder.carom("run model.toml --sensitivity height --until 1 --json");
    let json: Value = serde_json::from_str(&at_bounce.out).unwrap();
    assert_eq!((at_bounce.status, &json["sensitivity"]["height"]["state"]["v"]), (0, &Value::Null));
    assert_eq!(json["warnings"][0]["kind"], "not_differentiable");
    let unknown = folder.carom("run model.toml --sensitivity hieght");
    assert!(unknown.status == 2 && unknown.err.contains("`height`"), "{}", unknown.err);
}
