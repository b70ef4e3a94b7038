//! From what a [`Plot`] has been told to its scenes.

use super::axis::Extent;
use super::figure::{Figure, Titled};
use super::motion::{Motion, Style};
use super::scene::{Axes, Panel, Quantity, Scene};
use super::shape::Look;
use super::{Addition, Plot, Subject};
use crate::error::{Error, Result};

/// More would not be legible on any page.
const MOST_SIDE_BY_SIDE: usize = 6;

impl Plot<'_> {
    pub(super) fn figure(&self, is_animated: bool, zoom: f64) -> Result<Figure<'_>> {
        if self.neighbours.len() >= MOST_SIDE_BY_SIDE {
            return Err(Error::invalid(format!("at most {MOST_SIDE_BY_SIDE} plots fit side by side")));
        }
        let plots = || [self].into_iter().chain(&self.neighbours);
        let scenes = plots().map(|plot| plot.titled_scene(is_animated)).collect::<Result<_>>()?;
        let own_colors = plots().flat_map(Self::looks).filter_map(|look| look.color).collect();
        Ok(Figure { own_colors, ..Figure::new(scenes, is_animated, self.size, zoom) })
    }

    fn looks(&self) -> impl Iterator<Item = &Look> {
        let own = match &self.subject {
            Ok(Subject::Motion(motion)) => Some(&motion.style.look),
            Ok(Subject::Swarm(swarm)) => Some(&swarm.look),
            _ => None,
        };
        own.into_iter().chain(self.additions.iter().map(|addition| match addition {
            Addition::Data(data) => &data.look,
            Addition::Run(motion) => &motion.style.look,
        }))
    }

    fn titled_scene(&self, is_animated: bool) -> Result<Titled<'_>> {
        self.check()?;
        let still = |panel| Scene::new(vec![panel], (0.0, 0.0));
        let mut scene = match self.subject.as_ref().map_err(Error::clone)? {
            Subject::Nothing => still(Panel::new(self.logs.map(|is_log| Quantity::of("", is_log, [])), Axes::Free)),
            Subject::HeatMap(map) => still(map.panel(self.logs)),
            Subject::Motion(motion) => self.runs(motion)?,
            Subject::Swarm(_) if self.logs != [false; 2] => {
                return Err(Error::invalid("bodies have no logarithmic axes"));
            }
            Subject::Swarm(swarm) if swarm.dimension == 3 && self.regions.len() + self.additions.len() > 0 => {
                return Err(Error::invalid("regions and points lie in a plane, but these bodies move in space"));
            }
            Subject::Swarm(swarm) => swarm.scene(self.ranges, &self.labels, is_animated),
        };
        self.annotate(&mut scene)?;
        self.animate(&mut scene)?;
        let side = if scene.panels.len() > 1 { &self.labels[1] } else { "" };
        Ok((scene, [&self.title, side]))
    }

    /// The first run, and those that are drawn over it.
    fn runs<'s>(&'s self, first: &'s Motion<'s>) -> Result<Scene<'s>> {
        let others = Vec::from_iter(
            self.additions.iter().filter_map(|it| if let Addition::Run(run) = it { Some(run) } else { None }),
        );
        let scene_of = |run: &Motion<'s>, number: usize, hues_before: usize| {
            let mut style = Style { logs: self.logs, ..run.style.clone() };
            if !others.is_empty() {
                (style.hues_before, style.is_together) =
                    (Some(hues_before), style.is_together || first.style.is_together);
                style.look.label += &if style.look.label.is_empty() { format!("run {number}") } else { String::new() };
            }
            Motion { style, ..run.clone() }.scene()
        };
        let mut scene = scene_of(first, 1, 0)?;
        for (run, number) in others.iter().zip(2..) {
            let more = scene_of(run, number, scene.panels.iter().map(|panel| panel.hues_used).max().unwrap_or(0))?;
            let (own, theirs) = (scene.panels.len(), more.panels.len());
            if own != theirs {
                return Err(Error::invalid(format!("a plot with {theirs} panels cannot be drawn over one with {own}")));
            }
            scene.overlay(more);
        }
        Ok(scene)
    }

    fn check(&self) -> Result<()> {
        for ((name, range), is_log) in ["x", "y"].into_iter().zip(self.ranges).zip(self.logs) {
            let Some(Extent { low, high }) = range else { continue };
            if !(low < high && low.is_finite() && high.is_finite()) || is_log && low <= 0.0 {
                let needs = if is_log { "positive, finite" } else { "finite" };
                return Err(Error::invalid(format!(
                    "the {name} range of a plot must be {needs} and rise, but is {low:?} to {high:?}"
                )));
            }
        }
        if let Some(size) =
            self.looks().filter_map(|it| Some(2.0 * it.marker_radius?)).find(|it| !(0.5..=40.0).contains(it))
        {
            return Err(Error::invalid(format!("the size of a marker must lie from 0.5 to 40, but is {size:?}")));
        }
        match self.size {
            Some([width, height]) if width.min(height) < 100 || width.max(height) > 8000 => Err(Error::invalid(
                format!("each side of a plot must have 100 to 8000 pixels, but its size is {width} by {height}"),
            )),
            _ => Ok(()),
        }
    }

    /// Adds the user's regions, lines, points, labels and ranges.
    fn annotate<'s>(&'s self, scene: &mut Scene<'s>) -> Result<()> {
        let labelled_axes = if scene.panels.len() > 1 { 1 } else { 2 };
        let first = scene.panels.first_mut().ok_or_else(|| Error::invalid("a time series needs at least one state"))?;
        for gap in &self.regions {
            first.solids.push(Box::new(move |_| Box::new(move |[x, y]| gap(x, y) < 0.0)));
        }
        for addition in &self.additions {
            if let Addition::Data(data) = addition {
                data.add_to(first, matches!(self.subject, Ok(Subject::Nothing)));
            }
        }
        let (shared, mut has_negatives) = (first.quantities[0].extent, false);
        for panel in &mut scene.panels {
            panel.quantities[0].extent = shared;
            for (axis, quantity) in panel.quantities.iter_mut().enumerate() {
                has_negatives |= quantity.has_negatives;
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
        if has_negatives {
            scene.caption += if scene.caption.is_empty() { "" } else { "; " };
            scene.caption += "negative values are left out";
        }
        Ok(())
    }

    fn animate(&self, scene: &mut Scene<'_>) -> Result<()> {
        scene.frames = self.frames.unwrap_or(scene.frames);
        if !(2..=10_000).contains(&scene.frames) {
            return Err(Error::invalid(format!("an animation must have 2 to 10000 frames, not {}", scene.frames)));
        }
        let (Some((from, to)), (start, end)) = (self.window, scene.span) else { return Ok(()) };
        let way = if end < start { -1.0 } else { 1.0 };
        if !(way * start <= way * from && way * from < way * to && way * to <= way * end) {
            return Err(Error::invalid(format!(
                "the time span {from:?} to {to:?} is no part of the run, from {start:?} to {end:?}"
            )));
        }
        scene.window = (from, to);
        Ok(())
    }
}
