//! The command loses nothing: not to a pipe, a permission, a signal or a long run.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command};

use serde_json::Value;

use crate::command::{BALL, Finished, Folder, OSCILLATOR, assert_column, column};

const SIGNALS: [(&str, i32); 2] = [("INT", 2), ("TERM", 15)];

fn send(signal: &str, child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

/// A number that Linux reports of a process, such as the `wchar` of its `io`.
fn report(child: &Child, file: &str, key: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{}/{file}", child.id())).unwrap();
    text.lines().find_map(|line| line.strip_prefix(key)).unwrap().split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn wait_until(child: &mut Child, is_ready: impl Fn(&Child) -> bool) {
    while !is_ready(child) {
        assert_eq!(child.try_wait().unwrap(), None);
        std::thread::yield_now();
    }
}

fn names_in(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.0.path()).unwrap();
    let mut names = Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn standard_output_is_appended_to() {
    let folder = Folder::with(BALL);
    let log = folder.0.path().join("log");
    fs::write(&log, "earlier\n").unwrap();
    let mut command = folder.command("run model.toml --until 1e-300 --csv /dev/stdout --samples 2");
    assert!(command.stdout(File::options().append(true).open(log).unwrap()).output().unwrap().status.success());
    let text = folder.read("log");
    assert!(text.starts_with("earlier\nt,y,v\n0.0,1.0,0.0\n1e-300,") && text.contains("finished"), "{text}");
}

#[test]
fn a_closed_pipe_ends_the_work_quietly() {
    let busy = BALL.replace("at = [0.25]", "every = 1e-4");
    for (model, arguments) in [
        (&*busy, "run model.toml --json"),
        (&busy, "run model.toml --csv /dev/stdout"),
        (&busy, "run model.toml --events-csv /dev/stdout"),
        (&busy, "sweep model.toml --until 1e-3 --vary e=0:1:1e12"),
        (OSCILLATOR, "run model.toml --until 1e9 --max-seconds 20 --csv /dev/stdout --every 10"),
    ] {
        let folder = Folder::with(model);
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Finished::from(folder.command(arguments).stdout(writer).output().unwrap());
        assert_eq!((run.status, run.err.as_str()), (0, ""), "{arguments}");
    }
}

#[test]
fn a_read_only_file_or_an_unwritable_place_is_refused_before_the_run() {
    let folder = Folder::with(OSCILLATOR);
    let kept = folder.0.path().join("kept.svg");
    fs::write(&kept, "earlier").unwrap();
    fs::set_permissions(&kept, fs::Permissions::from_mode(0o444)).unwrap();
    let commands = ["run model.toml --csv", "run model.toml --events-csv", "run model.toml --plot"];
    for command in commands.into_iter().chain(["sweep model.toml --vary x=0:1:2 --plot"]) {
        for (place, cause) in
            [("kept.svg", "kept.svg: it is read-only"), ("/proc/new.svg", "cannot write /proc/new.svg")]
        {
            // A run would have been reported.
            let run = folder.carom(&format!("{command} {place} --max-steps 9"));
            assert!(run.status == 2 && run.out.is_empty() && run.err.contains(cause), "{command}: {}", run.err);
        }
    }
    assert!(carom::Plot::new().save(&kept).unwrap_err().to_string().contains("read-only"));
    assert_eq!(folder.read("kept.svg"), "earlier");
}

#[test]
fn a_replaced_file_keeps_its_link_and_its_permissions() {
    let folder = Folder::with(BALL);
    let [real, link] = ["real.csv", "link.csv"].map(|name| folder.0.path().join(name));
    fs::write(&real, "earlier").unwrap();
    fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&real, &link).unwrap();
    assert_eq!(folder.carom("run model.toml --csv link.csv --samples 2").status, 0);
    assert_column(&folder.read("real.csv"), "y", &[1.0, 0.25]);
    assert!(link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
}

/// A shell leaves a loop only if the command died of the signal.
#[test]
fn a_signal_ends_a_run_with_its_output_and_then_the_process() {
    for ((name, number), grid) in SIGNALS.into_iter().zip(["--samples 9", "--every 1000"]) {
        let folder = Folder::with(OSCILLATOR);
        let mut child =
            folder.command(&format!("run model.toml --json --csv x.csv {grid} --max-seconds 20")).spawn().unwrap();
        // The thread of the progress bar starts only after the handler is in place.
        wait_until(&mut child, |child| report(child, "status", "Threads") >= 3);
        send(name, &child);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(number));
        let run: Value = serde_json::from_slice(&output.stdout).unwrap();
        let time = run["t"].as_f64().unwrap();
        assert_eq!(run["outcome"], "interrupted");
        assert!((run["state"]["x"].as_f64().unwrap() - time.cos()).abs() < 1e-8, "{run}");
        assert_eq!(column(&folder.read("x.csv"), "t").last().unwrap().parse(), Ok(time));
    }
}

#[test]
fn a_signal_stops_a_write_keeps_the_report_and_leaves_no_draft() {
    for (name, number) in SIGNALS {
        let folder = Folder::with(BALL);
        fs::write(folder.0.path().join("x.csv"), "earlier").unwrap();
        let mut child = folder.command("run model.toml --json --csv x.csv --samples 5e7").spawn().unwrap();
        wait_until(&mut child, |child| report(child, "io", "wchar") > 100_000);
        send(name, &child);
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(number));
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["outcome"], "finished");
        assert_eq!((names_in(&folder).join(" "), folder.read("x.csv")), ("model.toml x.csv".into(), "earlier".into()));
    }
}

#[test]
fn an_interrupted_sweep_leaves_whole_rows() {
    let folder = Folder::with(BALL);
    let mut child = folder.command("sweep model.toml --vary e=0.5:1:1e12").spawn().unwrap();
    let mut out = BufReader::new(child.stdout.take().unwrap());
    out.fill_buf().unwrap();
    send("INT", &child);
    let rows = std::io::read_to_string(out).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(2));
    assert!(rows.ends_with('\n'));
    assert!(column(&rows, "member").iter().enumerate().all(|(index, member)| member.parse() == Ok(index)));
}

#[test]
fn memory_does_not_grow_with_the_run() {
    let folder = Folder::with(&format!("{OSCILLATOR}\nevent = [{{ name = 'cut', zero = 'x' }}]"));
    // The process is held at its rows, which are more than a pipe takes, while its peak is read.
    let peak_kilobytes = |until: f64, grid: &str| {
        let arguments = format!("run model.toml --until {until} --events-csv /dev/null --csv /dev/stdout {grid}");
        let mut child = folder.command(&arguments).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let row = lines.nth(1 + 16_000).unwrap().unwrap();
        let peak = report(&child, "status", "VmHWM");
        let [t, x, _] = Vec::from_iter(row.split(',').map(|cell| cell.parse::<f64>().unwrap()))[..] else { panic!() };
        assert!(t == 0.8 * until && (x - t.cos()).abs() < 1e-9, "{row}");
        assert!(lines.count() > 4000 && child.wait().unwrap().success());
        peak
    };
    // The longer run has some 200,000 steps, whose series would take 100 MB.
    let short = peak_kilobytes(2e4, "--every 1");
    for grid in ["--every 30", "--samples 20001"] {
        assert!(peak_kilobytes(6e5, grid) < short + 8000, "{grid}");
    }
}

#[test]
fn the_last_row_is_the_reported_state() {
    let reset = "state.x = 0\nrates.x = 'cos(x)'\nevent = [{ name = 'reset', every = 0.5, set = { x = '-x' } }]";
    for (model, options) in [(BALL, "--until 1"), (reset, "--until 400"), (OSCILLATOR, "--max-steps 700")] {
        let folder = Folder::with(model);
        for grid in ["--every 0.25", "--samples 7", "--samples 7 --method dop853", "--every 0.5 --plot a.svg"] {
            let run = folder.carom(&format!("run model.toml {options} --json --csv x.csv {grid}"));
            let (report, rows): (Value, _) = (serde_json::from_str(&run.out).unwrap(), folder.read("x.csv"));
            for (name, value) in report["state"].as_object().unwrap().iter().chain([(&"t".into(), &report["t"])]) {
                assert_eq!(
                    column(&rows, name).last().unwrap().parse().ok(),
                    value.as_f64(),
                    "{options} {grid}: {name}"
                );
            }
        }
    }
}

#[test]
fn a_max_step_that_could_never_reach_the_end_is_refused() {
    let folder = Folder::with(BALL);
    for command in ["run model.toml", "sweep model.toml --vary e=0:1:2"] {
        let run = folder.carom(&format!("{command} --max-step 1e-300"));
        assert!(run.status == 2 && run.out.is_empty() && run.err.contains("max_step"), "{}", run.err);
    }
}

#[test]
fn no_table_holds_a_formula() {
    let folder = Folder::with(&BALL.replace("\"bell\", at", "'@SUM(1)', stop = true, at"));
    assert_eq!(folder.carom("run model.toml --events-csv log.csv").status, 0);
    assert_eq!(column(&folder.read("log.csv"), "event"), ["'@SUM(1)"]);
    assert_eq!(column(&folder.carom("sweep model.toml --vary e=1:1:1").out, "stopped_by"), ["'@SUM(1)"]);
}
