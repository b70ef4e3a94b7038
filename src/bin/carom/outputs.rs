//! The files that a run writes. Each is tried, however the run ended and whether or not another could be written.

use std::error::Error as _;
use std::io;
use std::path::{Path, PathBuf};

use carom::{Integrator, ModelFile};
use clap::Args;

use crate::destination::{Destination, standard_output};
use crate::grid::{Grid, MOST_ROWS, Spacing};
use crate::options::{count, positive};
use crate::{Result, Status, complain, is_closed_pipe, note};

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

/// Refuses before the work what would otherwise be found out after it.
pub fn check(model: &Path, figure: Option<&Path>, tables: &[Option<&Path>]) -> Result<()> {
    let mut taken = vec![model.canonicalize().unwrap_or_default()];
    for &path in [figure].iter().chain(tables).flatten() {
        let place = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
        if place.is_dir() {
            return Err(refusal(path, "it is a folder"));
        } else if !place.parent().is_some_and(Path::is_dir) {
            return Err(refusal(path, "its folder does not exist"));
        } else if taken.contains(&place) {
            return Err(refusal(path, "it is also the model file or another output"));
        } else if Some(path) == figure && !["png", "svg", "gif"].iter().any(|known| ending == *known) {
            return Err(refusal(path, "the name of a figure must end in .png, .svg or .gif"));
        }
        taken.push(place);
    }
    // Opening a pipe just to try it would end its reader.
    let file = figure.filter(|path| path.is_file() || !path.exists());
    file.map_or(Ok(()), |path| Destination::open(path).map(drop).map_err(|cause| refusal(path, cause)))
}

fn refusal(path: &Path, why: impl std::fmt::Display) -> Box<dyn std::error::Error + Send + Sync> {
    format!("cannot write {}: {why}", path.display()).into()
}

/// Says how a write went.
fn report(path: &Path, result: io::Result<()>) -> Status {
    match result {
        Ok(()) => note(format_args!("wrote {}", path.display())),
        Err(error) if is_closed_pipe(&error) => {}
        Err(error) if error.kind() == io::ErrorKind::Interrupted => {
            note(format_args!("did not finish {}", path.display()))
        }
        Err(error) => return complain(refusal(path, error)),
    }
    Status::Success
}

pub fn save_figure(figure: &carom::Plot, path: &Path) -> Status {
    let Err(error) = figure.save(path) else { return report(path, Ok(())) };
    match error.source().and_then(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) if is_closed_pipe(cause) => Status::Success,
        _ => complain(error),
    }
}

/// A table that is being written, or the first error in that.
struct Table<'a> {
    path: &'a Path,
    out: io::Result<Destination>,
}

impl<'a> Table<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        Ok(Self { path, out: Ok(Destination::open(path).map_err(|cause| refusal(path, cause))?) })
    }

    fn write(&mut self, write: impl FnOnce(&mut Destination) -> io::Result<()>) {
        if let Ok(Err(error)) = self.out.as_mut().map(write) {
            self.out = Err(error);
        }
    }

    fn is_closed_output(&self) -> bool {
        self.out.as_ref().is_err_and(is_closed_pipe)
            && self.path.metadata().is_ok_and(|metadata| standard_output(&metadata).is_some())
    }

    fn commit(self) -> Status {
        report(self.path, self.out.and_then(Destination::commit))
    }
}

/// The files of one run, from before it begins.
pub struct Files<'a> {
    plot: Option<&'a Path>,
    grid: Option<(Grid, Table<'a>)>,
    /// The run at its start, if the grid is to be written afterwards.
    replay: Option<Integrator>,
    events: Option<Table<'a>>,
    has_events_header: bool,
    /// Whether the run keeps all that it records, and forgets nothing between stages.
    pub keeps_records: bool,
}

impl Outputs {
    /// Opens the files, and has the run record what they need.
    pub fn open(&self, model: &Path, run: &mut Integrator, needs_whole_log: bool) -> Result<Files<'_>> {
        let [plot, csv, events] = [&self.plot, &self.csv, &self.events_csv].map(Option::as_deref);
        check(model, plot, &[csv, events])?;
        if let Some(path) = csv.filter(|_| self.samples as f64 > MOST_ROWS) {
            return Err(refusal(path, format!("{:.1e} rows are more than {MOST_ROWS:e}", self.samples as f64)));
        }
        let (spacing, keeps_records) =
            (self.every.map_or(Spacing::Samples(self.samples), Spacing::Every), needs_whole_log || plot.is_some());
        let is_live = self.every.is_some() && !keeps_records;
        let replay = csv.filter(|_| !is_live).map(|_| run.clone());
        if plot.is_some() || is_live {
            run.record()
        } else {
            run.record_events()
        }
        let grid = csv.map(Table::open).transpose()?.map(|table| (Grid::new(spacing, run.time()), table));
        Ok(Files {
            plot,
            grid,
            replay,
            events: events.map(Table::open).transpose()?,
            has_events_header: false,
            keeps_records,
        })
    }
}

impl Files<'_> {
    pub fn is_empty(&self) -> bool {
        self.plot.is_none() && self.grid.is_none() && self.events.is_none()
    }

    pub fn needs_stages(&self) -> bool {
        !self.keeps_records || self.replay.is_some()
    }

    /// Whether all that is asked for goes to standard output, and nobody reads that any more.
    pub fn is_unread(&self) -> bool {
        let mut tables = self.grid.iter().map(|it| &it.1).chain(&self.events);
        !self.is_empty() && self.plot.is_none() && tables.all(Table::is_closed_output)
    }

    pub fn begin_stage(&mut self, run: &Integrator) {
        if let (Some((grid, _)), Some(_)) = (&mut self.grid, &self.replay) {
            grid.leave_checkpoint(run);
        }
    }

    /// Writes what a run has recorded, before it forgets that.
    pub fn take_records(&mut self, run: &Integrator) {
        let with_header = !std::mem::replace(&mut self.has_events_header, true);
        self.events.iter_mut().for_each(|table| table.write(|out| run.log().write_csv(out, with_header)));
        if let (Some((grid, table)), None) = (&mut self.grid, &self.replay) {
            table.write(|out| grid.write_stage(run, run.time(), out));
        }
    }

    /// Writes the rest, for a run that has ended.
    pub fn finish(mut self, file: &ModelFile, run: &Integrator, until: f64) -> Status {
        self.take_records(run);
        let of_events = self.events.map_or(Status::Success, Table::commit);
        let of_grid = self.grid.map_or(Status::Success, |(mut grid, mut table)| {
            table.write(|out| grid.finish(run, until, self.replay, out));
            table.commit()
        });
        of_events
            .max(of_grid)
            .max(self.plot.map_or(Status::Success, |path| save_figure(&file.plot(run.trajectory()), path)))
    }
}
