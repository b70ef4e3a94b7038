//! Figures, drawn with plotters.
//!
//! A figure passes one way through four stages:
//!
//! 1. A subject (`motion`, `swarm`, `heat_map`, `data`) is `compose`d into a `scene`: panels of layers, in the units of the data.
//! 2. `layout` gives each panel a frame and two `axis` ranges on a page.
//! 3. The layers turn into `shape`s, clipped and bounded in number (`curve`, `pen`, `region`). A still is the last
//!    moment of an animation, so both come from the same code.
//! 4. plotters draws the shapes (`svg`, `bitmap`, `animation`).

mod animation;
mod auto;
mod axis;
mod bitmap;
mod bodies;
mod camera;
mod compose;
mod curve;
mod data;
mod discs;
mod figure;
mod geometry;
mod heat_map;
mod layout;
mod motion;
mod pen;
mod region;
mod scene;
mod shape;
mod svg;
mod swarm;
#[cfg(test)]
mod tests;
mod text;

use std::fmt;
use std::path::Path;

use plotters::style::RGBColor;

use self::axis::Extent;
use self::data::Data;
use self::figure::Figure;
use self::heat_map::HeatMap;
use self::motion::{Boundary, Kind, Motion, Style};
use self::scene::Axes;
use self::shape::Look;
use self::swarm::Swarm;
use crate::error::{Error, Result};
use crate::model::{EventKey, StateKey};
use crate::record::Trajectory;
use crate::store;

/// A figure of runs or of plain numbers, to be saved as PNG, SVG or animated GIF.
///
/// The lines of a run are sampled from the dense output and pass through every event. Jumps are dashed, and events are
/// marked and named in a legend. The name of an output serves wherever a state does. A mistake, such as an unknown name, is
/// reported by [`save`](Self::save).
///
/// ```no_run
/// # fn draw(trajectory: &carom::Trajectory) -> carom::Result<()> {
/// carom::Plot::path(trajectory, "x", "y").boundary("ramp").title("Wavy ramp").save("ramp.svg")
/// # }
/// ```
#[must_use = "a plot does nothing until it is saved"]
pub struct Plot<'a> {
    /// Or the first mistake.
    subject: Result<Subject<'a>>,
    regions: Vec<Box<dyn Fn(f64, f64) -> f64 + 'a>>,
    additions: Vec<Addition<'a>>,
    /// The plots to the right.
    neighbours: Vec<Self>,
    title: String,
    labels: [String; 2],
    ranges: [Option<Extent>; 2],
    logs: [bool; 2],
    size: Option<[u32; 2]>,
    window: Option<(f64, f64)>,
    frames: Option<usize>,
}

enum Subject<'a> {
    Nothing,
    Motion(Motion<'a>),
    Swarm(Swarm<'a>),
    HeatMap(HeatMap),
}

/// What is drawn into the frames of the subject.
enum Addition<'a> {
    Data(Data),
    Run(Motion<'a>),
}

impl Default for Plot<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a> Plot<'a> {
    /// An empty frame, for a [`line`](Self::line) or [`points`](Self::points).
    ///
    /// ```no_run
    /// let errors = [(0.1, 1e-3), (0.01, 1e-7), (0.001, 1e-11)];
    /// carom::Plot::new().line("RK4", &errors).marker_size(5.0).log_x().log_y().labels("step", "error").save("order.svg")?;
    /// # Ok::<(), carom::Error>(())
    /// ```
    pub fn new() -> Self {
        Self::with(Ok(Subject::Nothing))
    }

    fn with(subject: Result<Subject<'a>>) -> Self {
        let (regions, additions, neighbours, title, labels, ranges, logs, size, window, frames) = Default::default();
        Self { subject, regions, additions, neighbours, title, labels, ranges, logs, size, window, frames }
    }

    fn of(trajectory: &'a Trajectory, kind: Result<Kind>) -> Self {
        Self::with(
            kind.map(|kind| {
                Subject::Motion(Motion { trajectory, kind, boundaries: Vec::new(), style: Style::default() })
            }),
        )
    }

    /// Many bodies, or an error for [`save`](Self::save) to report.
    pub(crate) fn swarm(swarm: Result<Swarm<'a>>) -> Self {
        Self::with(swarm.map(Subject::Swarm))
    }

    /// Values on a grid, as colours, with a labelled colour bar. `x` and `y` are the centres of the cells, and there is a
    /// value for each cell, with `x` changing fastest. NaN is grey.
    pub fn heat_map(label: impl Into<String>, x: &[f64], y: &[f64], values: &[f64]) -> Self {
        Self::with(HeatMap::new(&label.into(), [x.to_vec(), y.to_vec()], values.to_vec()).map(Subject::HeatMap))
    }

    /// The path in the plane of two states, with equal axes.
    pub fn path(trajectory: &'a Trajectory, x: impl StateKey, y: impl StateKey) -> Self {
        Self::of(trajectory, pair(trajectory, x, y).map(|xy| Kind::Plane { tracks: vec![xy], axes: Axes::Equal }))
    }

    /// One state against another. Unlike in a [`path`](Self::path), each axis has its own scale.
    pub fn phase(trajectory: &'a Trajectory, x: impl StateKey, v: impl StateKey) -> Self {
        Self::of(trajectory, pair(trajectory, x, v).map(|xv| Kind::Plane { tracks: vec![xv], axes: Axes::Free }))
    }

    /// A Poincaré section: two states just before each firing of an event.
    pub fn section(trajectory: &'a Trajectory, event: impl EventKey, x: impl StateKey, y: impl StateKey) -> Self {
        let kind = |event| Ok(Kind::Section { event, states: pair(trajectory, x, y)? });
        Self::of(trajectory, event.event_index(trajectory.names()).and_then(kind))
    }

    /// States against time. Up to six get a panel each; of more, those of similar size share one.
    pub fn series(trajectory: &'a Trajectory, states: impl IntoIterator<Item = impl StateKey>) -> Self {
        let states = states.into_iter().map(|state| state.column_index(trajectory.names()));
        Self::of(trajectory, states.collect::<Result<_>>().map(|states| Kind::Series { states }))
    }

    /// Whichever of the other figures suits the run, with its walls filled. The choice may improve between versions.
    pub fn auto(trajectory: &'a Trajectory) -> Self {
        Self::with(Ok(Subject::Motion(auto::choose(trajectory))))
    }

    /// Fills where the gap of a surface, or the function of an event, is negative.
    ///
    /// A boundary that moves is shown as it ends in a still, and moves in an animation. A loaded trajectory, and that
    /// of a closure system, does not hold the functions: use [`region`](Self::region) there.
    pub fn boundary(mut self, event: impl EventKey) -> Self {
        self.subject = self.subject.and_then(|subject| match subject {
            Subject::Motion(mut motion) => {
                let event = event.event_index(motion.trajectory.names())?;
                motion.boundaries.retain(|boundary| boundary.event != event);
                motion.boundaries.push(Boundary { event, inside: -1.0 });
                Ok(Subject::Motion(motion))
            }
            _ => Err(Error::invalid("only the plot of a trajectory has boundaries; for other shapes, use `region`")),
        });
        self
    }

    /// Fills where `gap`, a function of the values on the two axes, is negative. Of several panels, in the first.
    pub fn region(mut self, gap: impl Fn(f64, f64) -> f64 + 'a) -> Self {
        self.regions.push(Box::new(gap));
        self
    }

    /// Marks points, and names them in the legend unless the label is empty. Of several panels, in the first.
    pub fn points(self, label: impl Into<String>, points: &[impl Into<[f64; 2]> + Copy]) -> Self {
        self.with_data(label.into(), points.iter().map(|&point| point.into()).collect(), false)
    }

    /// Like [`points`](Self::points), but joins them by a line. One that is not finite leaves a gap.
    pub fn line(self, label: impl Into<String>, points: &[impl Into<[f64; 2]> + Copy]) -> Self {
        self.with_data(label.into(), points.iter().map(|&point| point.into()).collect(), true)
    }

    fn with_data(mut self, label: String, points: Vec<[f64; 2]>, is_line: bool) -> Self {
        self.additions.push(Addition::Data(Data { points, is_line, look: Look { label, ..Look::default() } }));
        self
    }

    /// Draws the run of another plot into the same frames, in the next colour. Both must be plots of trajectories, with as
    /// many panels. Title, labels and ranges are those of this one.
    ///
    /// ```no_run
    /// # use carom::{Plot, Trajectory};
    /// # fn draw(soft: &Trajectory, hard: &Trajectory) -> carom::Result<()> {
    /// Plot::series(soft, ["y"]).label("e = 0.5").overlay(Plot::series(hard, ["y"]).label("e = 0.9")).save("both.png")
    /// # }
    /// ```
    pub fn overlay(mut self, other: Self) -> Self {
        match (&self.subject, other.subject) {
            (Ok(Subject::Motion(_)), Ok(Subject::Motion(motion))) => self.additions.push(Addition::Run(motion)),
            (Err(_), _) => {}
            (_, Err(error)) => self.subject = Err(error),
            _ => {
                self.subject =
                    Err(Error::invalid("only plots of trajectories can be overlaid; add numbers by `line` or `points`"))
            }
        }
        self.additions.extend(other.additions);
        self.regions.extend(other.regions);
        self
    }

    /// Puts another plot to the right of this one. Each keeps its own title and axes. What is set afterwards applies to
    /// the first, except [`size`](Self::size), which is that of the whole.
    pub fn beside(mut self, mut other: Self) -> Self {
        let further = std::mem::take(&mut other.neighbours);
        self.neighbours.extend([other].into_iter().chain(further));
        self
    }

    /// Puts all the states and outputs of a [`series`](Self::series) into one frame, with a legend.
    pub fn together(mut self) -> Self {
        match &mut self.subject {
            Ok(Subject::Motion(Motion { kind: Kind::Series { .. }, style, .. })) => style.is_together = true,
            Ok(_) => self.subject = Err(Error::invalid("only the states of a time series can be put `together`")),
            Err(_) => {}
        }
        self
    }

    /// Names in the legend the run, line or points that came last.
    pub fn label(self, label: impl Into<String>) -> Self {
        self.restyle(|look| look.label = label.into())
    }

    /// Colours the run, the bodies, the line or the points that came last: red, green and blue.
    pub fn color(self, [red, green, blue]: [u8; 3]) -> Self {
        self.restyle(|look| look.color = Some(RGBColor(red, green, blue)))
    }

    /// Sets the width of the markers of what came last, from 0.5 to 40, where a label is 14 high. A line then gets markers.
    /// Without it they are 5.6 wide, and smaller in a crowd.
    pub fn marker_size(self, size: f64) -> Self {
        self.restyle(|look| look.marker_radius = Some(0.5 * size))
    }

    fn restyle(mut self, change: impl FnOnce(&mut Look)) -> Self {
        match (self.additions.last_mut(), &mut self.subject) {
            (Some(Addition::Data(Data { look, .. })), _) | (None, Ok(Subject::Swarm(Swarm { look, .. }))) => {
                change(look)
            }
            (Some(Addition::Run(motion)), _) | (None, Ok(Subject::Motion(motion))) => change(&mut motion.style.look),
            (None, Ok(_)) => {
                self.subject = Err(Error::invalid(
                    "a label, a colour or a marker size follows the run, line or points that it is for",
                ))
            }
            (None, Err(_)) => {}
        }
        self
    }

    /// Makes the horizontal axis logarithmic. Values that are not positive are left out, and a caption tells of negative ones.
    pub fn log_x(mut self) -> Self {
        self.logs[0] = true;
        self
    }

    /// The same for the vertical axis, in every panel.
    pub fn log_y(mut self) -> Self {
        self.logs[1] = true;
        self
    }

    /// Has a GIF show only this part of the run.
    pub fn time_span(mut self, from: f64, to: f64) -> Self {
        self.window = Some((from, to));
        self
    }

    /// Sets the number of frames of a GIF, from 2 to 10,000. Twenty are shown in a second.
    pub fn frames(mut self, count: usize) -> Self {
        self.frames = Some(count);
        self
    }

    /// Sets the title.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = title.into();
        self
    }

    /// Labels the axes. An empty label leaves the name of the state.
    pub fn labels(mut self, x: impl Into<String>, y: impl Into<String>) -> Self {
        self.labels = [x.into(), y.into()];
        self
    }

    /// Sets the ends of the horizontal axis.
    pub fn x_range(mut self, low: f64, high: f64) -> Self {
        self.ranges[0] = Some(Extent { low, high });
        self
    }

    /// Sets the ends of the vertical axis, in every panel.
    pub fn y_range(mut self, low: f64, high: f64) -> Self {
        self.ranges[1] = Some(Extent { low, high });
        self
    }

    /// Sets the size in pixels, each from 100 to 8000. Text and lines grow with it.
    pub fn size(mut self, width: u32, height: u32) -> Self {
        self.size = Some([width, height]);
        self
    }

    /// Writes the figure in the format that the file's name ends in: `.png`, `.svg`, or `.gif` to animate the run.
    ///
    /// A failed write leaves an earlier file whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let (write, zoom): (fn(&mut Figure, &mut dyn std::io::Write) -> _, _) = match ending.as_str() {
            "png" => (bitmap::write_png, 2.5),
            "svg" => (svg::write, 1.25),
            "gif" => (animation::write_gif, 1.25),
            _ => {
                let path = path.display();
                return Err(Error::invalid(format!("cannot draw {path}: its name must end in .png, .svg or .gif")));
            }
        };
        // Drawing comes first, so that a process that is ended meanwhile leaves nothing half written.
        let mut bytes = Vec::new();
        write(&mut self.figure(ending == "gif", zoom)?, &mut bytes)
            .map_err(|cause| store::io_error("draw", path, cause))?;
        store::write_atomically(path, |out| out.write_all(&bytes))
    }
}

fn pair(trajectory: &Trajectory, x: impl StateKey, y: impl StateKey) -> Result<[usize; 2]> {
    Ok([x.column_index(trajectory.names())?, y.column_index(trajectory.names())?])
}

impl fmt::Debug for Plot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plot").field("title", &self.title).finish_non_exhaustive()
    }
}
