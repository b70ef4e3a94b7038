//! Runs the `carom` command as a user does.

use std::fs;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

/// Lands at `sqrt(height)`, with twice that speed.
pub const BALL: &str = r#"
name = "Ball"
params = { e = 0.5, root = 1, height = "root^2" }
state = { y = "height", v = 0 }
rates = { y = "v", v = -2 }
surface = [{ name = "floor", gap = "y", position = ["y"], velocity = ["v"], restitution = "e" }]
event = [{ name = "bell", at = [0.25] }]
run = { until = "1.5*root" }
"#;

pub const OSCILLATOR: &str = "state = { x = 1, v = 0 }\nrates = { x = 'v', v = '-x' }\nrun.until = 1e15";

/// A folder that holds `model.toml`.
pub struct Folder(pub TempDir);

pub struct Finished {
    /// Or -1, if a signal ended it.
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn with(model: &str) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join("model.toml"), model).unwrap();
        Self(folder)
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_carom"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn carom(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    pub fn read(&self, name: &str) -> String {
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
    pub fn json(&self, status: i32) -> Value {
        assert_eq!(self.status, status, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }
}

/// Fails unless every row is whole.
pub fn column(csv: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let index = reader.headers().unwrap().iter().position(|header| header == name).expect(name);
    reader.records().map(|row| row.unwrap()[index].to_owned()).collect()
}

#[track_caller]
pub fn assert_column(csv: &str, name: &str, expected: &[f64]) {
    let actual: Vec<f64> = column(csv, name).iter().map(|cell| cell.parse().unwrap()).collect();
    let are_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-14);
    assert!(are_close && actual.len() == expected.len(), "{name}: {actual:?}, expected {expected:?}");
}
