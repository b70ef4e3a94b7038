//! The figure of a sweep: a curve, a heat map, or a bifurcation diagram.

use std::path::Path;

use carom::{Integrator, Plot};
use clap::Args;

use crate::options::number;
use crate::outputs::save_figure;
use crate::rows::Rows;
use crate::vary::{self, Axis};
use crate::{Result, Status, complain};

/// The figure's numbers are all that a sweep keeps. This many rows take some hundreds of megabytes.
const MOST_POINTS: u64 = 10_000_000;

/// Unless a column is named, the figure shows the first that varies of this many states, or else the time.
const CANDIDATES: usize = 4;

/// A column is constant if it varies by less than this share of the largest. Such is the state that an event is a zero of.
const CONSTANT: f64 = 1e-9;

/// A curve of so few members shows each.
const MOST_MARKED: usize = 50;

#[derive(Args)]
#[command(next_help_heading = "Figure")]
pub struct Style {
    /// The column, state or output to draw [default: the first state that varies]
    #[arg(long, value_name = "NAME", requires = "plot")]
    plot_column: Option<String>,

    /// The title [default: the model's name]
    #[arg(long, value_name = "TEXT", requires = "plot")]
    title: Option<String>,

    /// The label of the horizontal axis
    #[arg(long, value_name = "TEXT", requires = "plot")]
    x_label: Option<String>,

    /// The label of the vertical axis
    #[arg(long, value_name = "TEXT", requires = "plot")]
    y_label: Option<String>,

    /// The ends of the vertical axis
    #[arg(long, value_name = "LOW:HIGH", value_parser = range, requires = "plot", allow_hyphen_values = true)]
    y_range: Option<[f64; 2]>,
}

fn range(text: &str) -> std::result::Result<[f64; 2], String> {
    let (low, high) = text.split_once(':').ok_or("expected LOW:HIGH, as in 0:1")?;
    Some([number(low)?, number(high)?]).filter(|[low, high]| low < high).ok_or_else(|| "the range must rise".into())
}

pub struct Chart<'a> {
    path: &'a Path,
    style: &'a Style,
    axes: &'a [Axis],
    rows: Rows<'a>,
    /// The columns that it may show, each with its place among the numbers of a row, its name and its values.
    columns: Vec<(usize, String, Vec<f64>)>,
    /// The member of each value.
    members: Vec<u64>,
}

impl<'a> Chart<'a> {
    pub fn new(path: &'a Path, style: &'a Style, axes: &'a [Axis], rows: Rows<'a>, run: &Integrator) -> Result<Self> {
        match (axes.len(), rows) {
            (2.., Rows::Firings { .. }) => return Err("a bifurcation diagram needs exactly one --vary".into()),
            (3.., _) => {
                return Err("--plot draws a curve for one --vary and a heat map for two, but there are more".into());
            }
            _ if vary::size(axes).is_none_or(|size| size > MOST_POINTS) => {
                return Err(format!("--plot can show at most {MOST_POINTS} members").into());
            }
            (2, _) if axes.iter().any(|axis| axis.values().windows(2).any(|pair| pair[0] == pair[1])) => {
                return Err("a heat map needs different values along each --vary".into());
            }
            _ => {}
        }
        let names = rows.numeric_columns(run);
        let places = match style.plot_column.as_deref() {
            None => (1..=run.state().len().min(CANDIDATES)).chain([0]).collect(),
            Some(wanted) => {
                let find = |prefix: &str| names.iter().position(|name| name.strip_prefix(prefix) == Some(wanted));
                let unknown = || format!("there is no column `{wanted}` to plot; there are `{}`", names.join("`, `"));
                vec![["", "final_", "before_", "after_"].into_iter().find_map(find).ok_or_else(unknown)?]
            }
        };
        let columns = places.into_iter().map(|place| (place, names[place].clone(), Vec::new())).collect();
        Ok(Self { path, style, axes, rows, columns, members: Vec::new() })
    }

    pub fn add(&mut self, member: u64, rows: &[Vec<f64>]) {
        for row in rows.iter().take((MOST_POINTS as usize + 1).saturating_sub(self.members.len())) {
            self.members.push(member);
            self.columns.iter_mut().for_each(|(place, _, values)| values.push(row[*place]));
        }
    }

    pub fn save(&self, model_name: &str) -> Status {
        if self.members.len() as u64 > MOST_POINTS {
            return complain(format!(
                "--plot can show at most {MOST_POINTS} firings; raise --skip, or end the runs sooner"
            ));
        }
        let (_, column, values) = self.first_that_varies();
        let name = &match (column.split_once('_'), self.rows) {
            (Some((side, state)), Rows::Firings { event, .. }) => format!("{state} {side} {event}"),
            (Some(("count", event)), _) => format!("firings of {event}"),
            _ => column.replacen('_', " ", 1),
        };
        // A member that has failed, or is in another shard, leaves a gap.
        let by_member = || {
            let mut all = vec![f64::NAN; vary::size(self.axes).unwrap_or(0) as usize];
            self.members.iter().zip(values).for_each(|(&member, &value)| all[member as usize] = value);
            all
        };
        let (first, xs) = (&self.axes[0], self.axes[0].values());
        let figure = match (self.rows, self.axes.get(1)) {
            (Rows::Firings { .. }, _) => {
                let points = Vec::from_iter(
                    self.members.iter().zip(values).map(|(&member, &value)| [xs[member as usize], value]),
                );
                Plot::new().points("", &points)
            }
            (Rows::Ends, None) => {
                let curve = Plot::new().line("", &Vec::from_iter(xs.iter().copied().zip(by_member())));
                if xs.len() <= MOST_MARKED { curve.marker_size(4.5) } else { curve }
            }
            (Rows::Ends, Some(second)) => {
                let (ys, all) = (second.values(), by_member());
                let cells =
                    Vec::from_iter((0..all.len()).map(|cell| all[cell % xs.len() * ys.len() + cell / xs.len()]));
                Plot::heat_map(name, &xs, &ys, &cells)
            }
        };
        let Style { title, x_label, y_label, y_range, .. } = self.style;
        let y_name = self.axes.get(1).map_or(name, |second| &second.name);
        let figure = figure
            .title(title.as_deref().unwrap_or(model_name))
            .labels(x_label.as_ref().unwrap_or(&first.name), y_label.as_ref().unwrap_or(y_name));
        save_figure(&y_range.iter().fold(figure, |figure, &[low, high]| figure.y_range(low, high)), self.path)
    }

    fn first_that_varies(&self) -> &(usize, String, Vec<f64>) {
        let ends = |values: &[f64]| {
            values.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], &it| [low.min(it), high.max(it)])
        };
        let states = self.columns.iter().filter(|column| column.0 > 0);
        let largest = states
            .flat_map(|column| ends(&column.2))
            .filter(|it| it.is_finite())
            .fold(0.0, |most: f64, it| most.max(it.abs()));
        let varies = |column: &&(usize, String, Vec<f64>)| ends(&column.2)[1] - ends(&column.2)[0] > CONSTANT * largest;
        self.columns.iter().find(varies).unwrap_or(&self.columns[0])
    }
}
