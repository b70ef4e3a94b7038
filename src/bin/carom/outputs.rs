//! The files that a run writes. Each is tried, however the run ended and whether or not another could be written.

use std::path::{Path, PathBuf};

use carom::{Integrator, ModelFile, Trajectory};
use clap::Args;

use crate::options::{count, positive};
use crate::{Result, Status, complain, note};

/// More is surely a slip, and would fill the disk.
const MOST_ROWS: f64 = 1e9;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct Outputs {
    /// Draw the run as .png, .svg or animated .gif; the file's [plot] table adjusts the figure
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,

    /// Write t, the states and the outputs as CSV, on a grid that ends at the end or stop point
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,

    /// The number of rows in the grid
    #[arg(long, value_name = "N", value_parser = count, default_value = "1001", requires = "csv")]
    samples: u64,

    /// The time between rows of the grid, in place of --samples
    #[arg(long, value_name = "TIME", value_parser = positive, requires = "csv", conflicts_with = "samples")]
    every: Option<f64>,

    /// Write each event, with the state before and after it, as CSV
    #[arg(long, value_name = "FILE")]
    events_csv: Option<PathBuf>,
}

impl Outputs {
    pub fn need_trajectory(&self) -> bool {
        self.plot.is_some() || self.csv.is_some()
    }

    /// Refuses before the run what would otherwise be found out after it.
    pub fn check(&self, model: &Path) -> Result<()> {
        let mut taken = vec![model.canonicalize().unwrap_or_default()];
        for path in [&self.plot, &self.csv, &self.events_csv].into_iter().flatten() {
            let refuse = |why: &str| Err(format!("cannot write {}: {why}", path.display()).into());
            let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
            if place.is_dir() {
                return refuse("it is a folder");
            } else if !place.parent().is_some_and(Path::is_dir) {
                return refuse("its folder does not exist");
            } else if taken.contains(&place) {
                return refuse("it is also the model file or another output");
            } else if Some(path) == self.plot.as_ref() && !["png", "svg", "gif"].iter().any(|known| ending == *known) {
                return refuse("the name of a figure must end in .png, .svg or .gif");
            }
            taken.push(place);
        }
        Ok(())
    }

    pub fn save(&self, file: &ModelFile, integrator: &Integrator) -> Status {
        let attempt = |path: &Option<PathBuf>, save: &dyn Fn(&Path) -> Result<()>| {
            let Some(path) = path else { return Status::Success };
            save(path).map_or_else(complain, |()| {
                note(format_args!("wrote {}", path.display()));
                Status::Success
            })
        };
        attempt(&self.events_csv, &|path| Ok(integrator.log().save_csv(path)?))
            .max(attempt(&self.csv, &|path| self.save_grid(integrator.trajectory(), path)))
            .max(attempt(&self.plot, &|path| Ok(file.plot(integrator.trajectory()).save(path)?)))
    }

    fn save_grid(&self, trajectory: &Trajectory, path: &Path) -> Result<()> {
        let (start, end) = trajectory.span().unwrap_or_default();
        let rows = self.every.map_or(self.samples as f64, |step| (end - start).abs() / step);
        if rows > MOST_ROWS {
            return Err(format!("cannot write {}: {rows:.1e} rows are more than {MOST_ROWS:e}", path.display()).into());
        }
        Ok(match self.every {
            Some(step) => trajectory.save_csv(path, trajectory.every(step)?),
            None => trajectory.save_csv(path, trajectory.grid(rows as usize)),
        }?)
    }
}
