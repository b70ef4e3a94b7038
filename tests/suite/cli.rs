//! The `carom` command, run as a user runs it.

use std::fs;

use serde_json::{Value, json};

use crate::command::{BALL, Folder, OSCILLATOR, assert_column, column};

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
        ("sweep model.toml --vary e=0:1:2 --at-event wall", "the model has `"),
        ("sweep model.toml --vary e=0:1:2 --plot a.png --plot-column z", "no column `z`"),
        ("sweep model.toml --vary e=0:1:2 --vary y=1:2:2 --vary v=0:1:2 --plot a.png", "a heat map for two"),
        ("sweep model.toml --vary e=0:1:2 --vary y=1:2:2 --at-event floor --plot a.png", "exactly one --vary"),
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
fn a_sweep_at_an_event_has_a_row_for_each_later_firing() {
    let folder = Folder::with(BALL);
    let sweep = folder.carom("sweep model.toml --vary e=0.5:1:2 --until 2.6 --at-event floor --skip 1 --plot a.svg");
    assert_eq!(sweep.status, 0, "{}", sweep.err);
    // With e = 1/2 it lands at 1, 2 and 2.5. With e = 1 it lands at 1 and 3.
    assert_eq!(
        (column(&sweep.out, "member"), column(&sweep.out, "firing").join(" ")),
        (vec!["0".into(); 2], "2 3".into())
    );
    assert_column(&sweep.out, "t", &[2.0, 2.5]);
    assert_column(&sweep.out, "before_v", &[-1.0, -0.5]);
    assert_column(&sweep.out, "after_v", &[0.5, 0.25]);
    assert!(sweep.err.contains("in 1 of 2 members `floor` fired at most 1 times"), "{}", sweep.err);
    let figure = folder.read("a.svg");
    assert!(figure.contains("v before floor") && figure.matches("<circle").count() == 2, "{figure}");
}

#[test]
fn a_sweep_draws_a_curve_for_one_axis_and_a_heat_map_for_two() {
    let folder = Folder::with(BALL);
    let sweep = "sweep model.toml --vary e=0.5:1:6";
    assert_eq!(folder.carom(&format!("{sweep} --plot curve.svg --plot-column v")).out, folder.carom(sweep).out);
    let curve = folder.read("curve.svg");
    assert!(curve.contains("final v") && curve.matches("<circle").count() == 6 && !curve.contains("<image"));
    assert_eq!(folder.carom(&format!("{sweep} --vary root=1:2:3 --plot map.svg")).status, 0);
    assert!(["final y", "root", "<image"].iter().all(|part| folder.read("map.svg").contains(part)));
    folder.carom(&format!("{sweep} --plot own.svg --title Drop --x-label bounce --y-label height --y-range -70:70"));
    assert!(["Drop", "bounce", "height", "−60"].iter().all(|part| folder.read("own.svg").contains(part)));
}

#[test]
fn a_series_can_share_one_frame_and_a_resting_force_starts_without_a_jump() {
    let folder =
        Folder::with(&format!("{BALL}outputs.push = 'force(floor)'\nplot = {{ y = ['push', 'y'], together = true }}"));
    assert_eq!(folder.carom("run model.toml --set y=0 --plot a.svg").status, 0);
    assert!(folder.read("a.svg").contains("push, y"));
    let mut run = carom::ModelFile::load(folder.0.path().join("model.toml")).unwrap().compile().unwrap();
    run.set("y", 0.0).unwrap();
    run.record();
    run.run(1.0).unwrap();
    run.trajectory().assert_within("push", 2.0..=2.0);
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
