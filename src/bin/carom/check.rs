//! `carom check`: everything that `run` does before its first step.

use std::path::{Path, PathBuf};

use carom::ModelFile;
use clap::Args;

use crate::summary::counted;
use crate::{Result, Status, complain, print, warn};

#[derive(Args)]
pub struct Check {
    /// The model files, in TOML
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

impl Check {
    pub fn execute(&self) -> Result<Status> {
        let statuses = self.files.iter().map(|path| check(path).map_or_else(complain, |()| Status::Success));
        Ok(statuses.max().unwrap_or(Status::Success))
    }
}

fn check(path: &Path) -> Result<()> {
    let file = ModelFile::load(path)?;
    let integrator = file.compile()?;
    integrator.warnings().iter().for_each(warn);
    let states = counted(integrator.state().len() as u64, "state");
    let span = match file.until() {
        Ok(until) => format!("from t = {:?} to {until:?}", integrator.time()),
        Err(_) => "no end time, so it needs --until".to_owned(),
    };
    print(|out| writeln!(out, "{}: ok; {states}, {span}", path.display()))
}
