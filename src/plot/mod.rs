//! Figures, drawn with plotters.
//!
//! A figure passes one way through four stages:
//!
//! 1. A subject (`motion`, `swarm`) becomes a `scene`: panels of layers, in the units of the data.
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
mod curve;
mod discs;
mod figure;
mod geometry;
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

use self::axis::Extent;
use self::figure::Figure;
use self::layout::Headings;
use self::motion::{Boundary, Kind, Motion};
use self::scene::{Axes, Mark, Scene};
use self::swarm::Swarm;
use crate::error::{Error, Result};
use crate::model::{EventKey, StateKey};
use crate::record::Trajectory;
use crate::store;

/// A figure of a run, to be saved as PNG, SVG or animated GIF.
///
/// Lines are sampled from the dense output and pass through every event. Jumps are dashed, and events are marked and
/// named in a legend. The name of an output serves wherever a state does. A mistake, such as an unknown name, is reported by [`save`](Self::save).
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
    points: Vec<(String, Vec<[f64; 2]>)>,
    title: String,
    labels: [String; 2],
    ranges: [Option<Extent>; 2],
    size: Option<[u32; 2]>,
}

enum Subject<'a> {
    Motion(Motion<'a>),
    Swarm(Swarm<'a>),
}

impl<'a> Plot<'a> {
    fn new(subject: Result<Subject<'a>>) -> Self {
        let (title, labels) = Default::default();
        Self { subject, regions: Vec::new(), points: Vec::new(), title, labels, ranges: [None; 2], size: None }
    }

    fn of(trajectory: &'a Trajectory, kind: Result<Kind>) -> Self {
        Self::new(kind.map(|kind| Subject::Motion(Motion { trajectory, kind, boundaries: Vec::new() })))
    }

    /// Many bodies, or an error for [`save`](Self::save) to report.
    pub(crate) fn swarm(swarm: Result<Swarm<'a>>) -> Self {
        Self::new(swarm.map(Subject::Swarm))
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
        Self::new(Ok(Subject::Motion(auto::choose(trajectory))))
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
            Subject::Swarm(_) => {
                Err(Error::invalid("a plot of bodies draws its surfaces by itself; for other shapes, use `region`"))
            }
        });
        self
    }

    /// Fills where `gap`, a function of the values on the two axes, is negative. Of several panels, in the first.
    pub fn region(mut self, gap: impl Fn(f64, f64) -> f64 + 'a) -> Self {
        self.regions.push(Box::new(gap));
        self
    }

    /// Marks points, and names them in the legend unless the label is empty. Of several panels, in the first.
    pub fn points(mut self, label: impl Into<String>, points: &[impl Into<[f64; 2]> + Copy]) -> Self {
        self.points.push((label.into(), points.iter().map(|&point| point.into()).collect()));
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
        let mut figure = self.figure(ending == "gif", zoom)?;
        store::write_atomically(path, |out| write(&mut figure, out))
    }

    fn figure(&self, is_animated: bool, zoom: f64) -> Result<Figure<'_>> {
        self.check()?;
        let mut scene = match self.subject.as_ref().map_err(Error::clone)? {
            Subject::Motion(motion) => motion.scene()?,
            Subject::Swarm(swarm) if swarm.dimension == 3 && self.regions.len() + self.points.len() > 0 => {
                return Err(Error::invalid("regions and points lie in a plane, but these bodies move in space"));
            }
            Subject::Swarm(swarm) => swarm.scene(self.ranges, &self.labels, is_animated),
        };
        self.annotate(&mut scene)?;
        let side = if scene.panels.len() > 1 { &self.labels[1] } else { "" };
        let headings = Headings { title: &self.title, side, has_caption: is_animated || !scene.caption.is_empty() };
        Ok(Figure::new(scene, &headings, self.size, zoom))
    }

    fn check(&self) -> Result<()> {
        for (name, range) in ["x", "y"].into_iter().zip(self.ranges) {
            if let Some(Extent { low, high }) = range
                && !(low < high && low.is_finite() && high.is_finite())
            {
                let fault = format!("the {name} range of a plot must be finite and rise, but is {low:?} to {high:?}");
                return Err(Error::invalid(fault));
            }
        }
        match self.size {
            Some([width, height]) if width.min(height) < 100 || width.max(height) > 8000 => Err(Error::invalid(
                format!("each side of a plot must have 100 to 8000 pixels, but its size is {width} by {height}"),
            )),
            _ => Ok(()),
        }
    }

    /// Adds the user's regions, points, labels and ranges.
    fn annotate<'s>(&'s self, scene: &mut Scene<'s>) -> Result<()> {
        let labelled_axes = if scene.panels.len() > 1 { 1 } else { 2 };
        let first = scene.panels.first_mut().ok_or_else(|| Error::invalid("a time series needs at least one state"))?;
        for gap in &self.regions {
            first.solids.push(Box::new(move |_| Box::new(move |[x, y]| gap(x, y) < 0.0)));
        }
        for (label, points) in &self.points {
            let symbol = first.new_marker(label);
            first.mark(symbol, points.iter().map(|&values| Mark { time: None, values }).collect(), points.len());
        }
        let shared = first.quantities[0].extent;
        for panel in &mut scene.panels {
            panel.quantities[0].extent = shared;
            for (axis, quantity) in panel.quantities.iter_mut().enumerate() {
                if axis < labelled_axes && !self.labels[axis].is_empty() {
                    quantity.label.clone_from(&self.labels[axis]);
                }
                if let Some(range) =
                    self.ranges[axis].filter(|_| panel.axes != Axes::Hidden && !quantity.extent.is_empty())
                {
                    (quantity.extent, quantity.margin) = (range, 0.0);
                }
            }
        }
        Ok(())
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
