//! The figures of a trajectory: paths, phase portraits, sections and time series.

use std::sync::Arc;

use super::axis::Extent;
use super::curve::{Coordinate, Curve};
use super::scene::{Axes, Mark, Panel, Quantity, Scene, Solid, clock, uneven_shares};
use super::shape::{Color, GREY, HUES, Look, Symbol, hue};
use crate::error::{Error, Result};
use crate::record::{EventFunctions, Firing, Trajectory};

/// The most states that each get a panel of their own.
pub(super) const MOST_SEPARATE: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// One curve for each pair of states.
    Plane {
        tracks: Vec<[usize; 2]>,
        axes: Axes,
    },
    Section {
        event: usize,
        states: [usize; 2],
    },
    Series {
        states: Vec<usize>,
    },
}

/// An event whose function is drawn as a solid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Boundary {
    pub event: usize,
    /// The sign of the function inside the solid.
    pub inside: f64,
}

#[derive(Clone)]
pub(super) struct Motion<'a> {
    pub trajectory: &'a Trajectory,
    pub kind: Kind,
    pub boundaries: Vec<Boundary>,
    pub style: Style,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Style {
    pub look: Look,
    /// Whether a time series has one panel for all.
    pub is_together: bool,
    pub logs: [bool; 2],
    /// If it is one of several runs in the same frames, the hues that those before it have used.
    pub hues_before: Option<usize>,
}

impl<'a> Motion<'a> {
    pub fn scene(&self) -> Result<Scene<'a>> {
        match self.kind {
            Kind::Section { states, .. } if states.iter().all(|&it| it < self.trajectory.state_names().len()) => {
                self.trajectory.log().check_kept()?
            }
            _ => self.trajectory.check_kept()?,
        }
        let mut panels = match &self.kind {
            Kind::Plane { tracks, axes } => vec![self.plane(tracks, *axes)],
            Kind::Section { event, states } => vec![self.section(*event, *states)],
            Kind::Series { states } => self.series(states)?,
        };
        for &boundary in &self.boundaries {
            self.add_boundary(boundary, &mut panels)?;
        }
        let (start, end) = self.trajectory.span().unwrap_or_default();
        let mut scene = Scene::new(panels.into_iter().map(|(panel, _)| panel).collect(), (start, end));
        if scene.panels.iter().any(|panel| panel.do_solids_move) {
            scene.caption = format!("boundaries as at {}", clock(end, end - start));
        }
        scene.note_failure(&self.style.look.label, self.trajectory.failure.as_ref());
        Ok(scene)
    }

    fn name(&self, state: usize) -> &'a str {
        self.trajectory.names().column(state)
    }

    /// The states just before a firing, and then the outputs. Those are NaN where the motion was not recorded.
    fn columns_before(&self, firing: Firing<'_>) -> Vec<f64> {
        let (state, time, count) = (firing.state_before(), firing.time(), self.trajectory.output_names().len());
        let outputs =
            self.trajectory.piece_before(time).map_or(vec![f64::NAN; count], |piece| piece.outputs(state, time));
        [state, &outputs].concat()
    }

    fn quantity(&self, axis: usize, states: impl Iterator<Item = usize> + Clone) -> Quantity {
        let mut names: Vec<&str> = states.clone().take(4).map(|state| self.name(state)).collect();
        if names.len() > 3 {
            names.splice(2.., ["…"]);
        }
        let values = states.flat_map(|state| Coordinate::State(state).samples(self.trajectory.pieces()));
        Quantity::of(&names.join(", "), self.style.logs[axis], values)
    }

    fn panel(&self, quantities: [Quantity; 2], axes: Axes) -> Panel<'a> {
        let mut panel = Panel::new(quantities, axes);
        panel.hues_used = self.style.hues_before.unwrap_or(0);
        panel
    }

    /// One of several runs has its markers in its own colour.
    fn marker_color(&self) -> Option<Color> {
        self.style.hues_before.map(|before| self.style.look.color.unwrap_or(hue(before)))
    }

    fn plane(&self, tracks: &[[usize; 2]], axes: Axes) -> Plotted<'a> {
        let quantities = [0, 1].map(|axis| self.quantity(axis, tracks.iter().map(move |track| track[axis])));
        let mut panel = self.panel(quantities, axes);
        let names = tracks.iter().map(|&[x, y]| format!("{}, {}", self.name(x), self.name(y)));
        let tracks: Vec<_> = tracks.iter().map(|track| track.map(Coordinate::State)).collect();
        self.add_curves(&mut panel, &tracks, names, tracks.len());
        self.mark_events(&mut panel, &tracks, usize::MAX);
        (panel, tracks)
    }

    fn section(&self, event: usize, states: [usize; 2]) -> Plotted<'a> {
        let mut panel =
            self.panel([0, 1].map(|axis| Quantity::of(self.name(states[axis]), self.style.logs[axis], [])), Axes::Free);
        let firings = self.trajectory.log().iter().filter(|firing| firing.event().index == event);
        let marks: Vec<Mark> = firings
            .map(|hit| (hit.time(), self.columns_before(hit)))
            .map(|(time, columns)| Mark { time: Some(time), values: states.map(|state| columns[state]) })
            .collect();
        let (name, crowd) = (&self.trajectory.names().events[event], marks.len());
        if marks.is_empty() {
            panel.excuse = format!("{name} never fired");
        }
        let Look { label, color, marker_radius } = &self.style.look;
        let symbol = panel.new_marker(if label.is_empty() { name } else { label }, self.marker_color().or(*color));
        panel.mark(symbol, marks, crowd, *marker_radius);
        panel.hues_used += 1;
        (panel, vec![states.map(Coordinate::State)])
    }

    fn series(&self, states: &[usize]) -> Result<Vec<Plotted<'a>>> {
        /// More markers of one event than this would hide a time series.
        const MOST_MARKED: usize = 200;
        // Just enough margin that the frame cannot hide a blow-up or a jump at either end.
        let time = Quantity {
            margin: 0.012,
            ..Quantity::of("t", self.style.logs[0], Coordinate::Time.samples(self.trajectory.pieces()))
        };
        let panel = |(index, group): (usize, Vec<usize>)| {
            let mut panel = self.panel([time.clone(), self.quantity(1, group.iter().copied())], Axes::Free);
            let tracks: Vec<_> = group.iter().map(|&state| [Coordinate::Time, Coordinate::State(state)]).collect();
            self.add_curves(&mut panel, &tracks, group.iter().map(|&state| self.name(state).to_owned()), states.len());
            if states.len() <= MOST_SEPARATE {
                self.mark_events(&mut panel, &tracks, MOST_MARKED);
                if index > 0 {
                    panel.legend.clear();
                }
            }
            (panel, tracks)
        };
        Ok(self.groups(states)?.into_iter().enumerate().map(panel).collect())
    }

    /// The states of each panel. States share one only if there are many, and none is flattened by the others.
    fn groups(&self, states: &[usize]) -> Result<Vec<Vec<usize>>> {
        const MOST_PANELS: usize = 12;
        const LEAST_SHARE: f64 = 0.1;
        if self.style.is_together {
            return Ok(Vec::from_iter((!states.is_empty()).then(|| states.to_vec())));
        } else if states.len() <= MOST_SEPARATE {
            return Ok(states.iter().map(|&state| vec![state]).collect());
        }
        // With each group, its extent and the least half-width in it. A constant cannot be flattened.
        let mut groups: Vec<(Vec<usize>, Extent, f64)> = Vec::new();
        for &state in states {
            let own = Coordinate::State(state).extent(self.trajectory.pieces());
            let half = if own.half() > 0.0 { own.half() } else { f64::INFINITY };
            match groups.iter_mut().find(|(_, all, least)| least.min(half) >= LEAST_SHARE * all.union(own).half()) {
                Some((members, all, least)) => {
                    members.push(state);
                    (*all, *least) = (all.union(own), least.min(half));
                }
                None => groups.push((vec![state], own, half)),
            }
        }
        match groups.len() {
            ..=MOST_PANELS => Ok(groups.into_iter().map(|(members, ..)| members).collect()),
            panels => Err(Error::invalid(format!(
                "these {} states differ so much in size that they need {panels} panels, and a figure holds \
                 {MOST_PANELS}; plot fewer at a time",
                states.len()
            ))),
        }
    }

    fn add_curves(&self, panel: &mut Panel<'a>, tracks: &[Track], names: impl Iterator<Item = String>, crowd: usize) {
        let Look { label, color, .. } = &self.style.look;
        for (&track, name) in tracks.iter().zip(names) {
            let color = panel.new_hue(*color);
            panel.layers.push(Box::new(Curve::new(self.trajectory.pieces(), track, color, crowd)));
            let name = match (label.is_empty(), tracks.len()) {
                (false, 1) => label.clone(),
                (false, _) => format!("{label}: {name}"),
                (true, 1) => String::new(),
                (true, _) => name,
            };
            // Where colours repeat, a legend would name the wrong curve.
            panel.name(Symbol::Line(color), if tracks.len() <= HUES.len() { &name } else { "" });
        }
    }

    /// Marks the state just before each firing of the events that fired at `most` so often. Of several curves, those that
    /// the event reads are marked.
    fn mark_events(&self, panel: &mut Panel<'a>, tracks: &[Track], most: usize) {
        /// An event that has this many times the markers of another, and more than a few, does not make those smaller.
        const FAR_MORE: [usize; 2] = [10, 200];
        let (log, names) = (self.trajectory.log(), &self.trajectory.names().events);
        let marked_tracks = |event: usize| -> Vec<Track> {
            let read = self.trajectory.functions.as_ref().map_or(Vec::new(), |functions| functions.states(event));
            tracks
                .iter()
                .copied()
                .filter(|&track| tracks.len() == 1 || self.style.is_together || reads(&read, track))
                .collect()
        };
        let mut events: Vec<_> = (0..names.len()).map(|event| (marked_tracks(event), Vec::new())).collect();
        for firing in log.iter() {
            let (time, (tracks, marks)) = (firing.time(), &mut events[firing.event().index]);
            let columns = self.columns_before(firing);
            let values = tracks.iter().map(|track| track.map(|coordinate| coordinate.of(time, &columns)));
            marks.extend(values.map(|values| Mark { time: Some(time), values }));
        }
        let mut shown = Vec::new();
        for (event, (tracks, marks)) in events.into_iter().enumerate() {
            if (1..=most.saturating_mul(tracks.len())).contains(&marks.len()) {
                let symbol = match self.marker_color() {
                    None => panel.new_marker(&names[event], None),
                    Some(color) => {
                        panel.name(Symbol::Marker(event, GREY), &names[event]);
                        Symbol::Marker(event, color)
                    }
                };
                shown.push((symbol, marks));
            }
        }
        let counts = Vec::from_iter(shown.iter().map(|(_, marks)| marks.len()));
        let crowd =
            |own: usize| counts.iter().filter(|&&count| count <= (FAR_MORE[0] * own).max(FAR_MORE[1])).sum::<usize>();
        // The rare ones go on top.
        shown.sort_by_key(|(_, marks)| std::cmp::Reverse(crowd(marks.len())));
        for (symbol, marks) in shown {
            let crowd = crowd(marks.len());
            panel.mark(symbol, marks, crowd, self.style.look.marker_radius);
        }
    }

    fn add_boundary(&self, boundary: Boundary, panels: &mut [Plotted<'a>]) -> Result<()> {
        let name = &self.trajectory.names().events[boundary.event];
        let refuse = |why: &str| Error::invalid(format!("`{name}` cannot be drawn as a boundary: {why}")).about(name);
        let Some((_, end)) = self.trajectory.span() else { return Ok(()) };
        let functions = (self.trajectory.functions.as_ref())
            .ok_or_else(|| refuse("this trajectory does not hold the model's functions; use `region` instead"))?;
        let state = self.trajectory.at(end).unwrap_or_default();
        functions.value(boundary.event, end, &state).ok_or_else(|| refuse("it is a timer"))?;
        let read = functions.states(boundary.event);
        let mut is_drawn = false;
        for (panel, tracks) in panels {
            let Some(&track) = tracks.iter().find(|&&track| reads(&read, track)) else { continue };
            let gap = Gap { trajectory: self.trajectory, functions: functions.clone(), boundary, track };
            panel.do_solids_move |= gap.moves(panel.quantities.each_ref().map(|quantity| quantity.extent));
            panel.solids.push(gap.solid());
            is_drawn = true;
        }
        is_drawn.then_some(()).ok_or_else(|| refuse("it depends on none of the plotted states"))
    }
}

type Track = [Coordinate; 2];

/// A panel, and what runs along the axes for each of its curves.
type Plotted<'a> = (Panel<'a>, Vec<Track>);

fn reads(states: &[usize], track: Track) -> bool {
    states.iter().any(|&state| track.contains(&Coordinate::State(state)))
}

/// An event function over a panel. The states that are not on its axes follow the run.
#[derive(Clone)]
struct Gap<'a> {
    trajectory: &'a Trajectory,
    functions: Arc<dyn EventFunctions>,
    boundary: Boundary,
    track: Track,
}

impl<'a> Gap<'a> {
    /// The function at one time, unless time is an axis. It is positive in the solid, and NaN outside the run.
    fn at(self, time: f64) -> impl FnMut([f64; 2]) -> f64 + 'a {
        let mut current = (time, self.trajectory.at(time));
        move |values| {
            if self.track[0] == Coordinate::Time {
                let (start, end) = self.trajectory.span().unwrap_or_default();
                let time = values[0].max(start.min(end)).min(start.max(end));
                current = (time, self.trajectory.at(time));
            }
            let (time, Some(state)) = &mut current else { return f64::NAN };
            for (coordinate, value) in self.track.into_iter().zip(values) {
                if let Coordinate::State(index) = coordinate
                    && index < state.len()
                {
                    state[index] = value;
                }
            }
            self.functions.value(self.boundary.event, *time, state).map_or(f64::NAN, |gap| gap * self.boundary.inside)
        }
    }

    fn solid(self) -> Solid<'a> {
        Box::new(move |moment| {
            let mut depth = self.clone().at(moment.time);
            Box::new(move |values| depth(values) > 0.0)
        })
    }

    /// Whether the function differs from time to time at a few fixed places.
    fn moves(&self, extents: [Extent; 2]) -> bool {
        let (start, end) = self.trajectory.span().unwrap_or_default();
        let probe = |time: f64| {
            let mut depth = self.clone().at(time);
            [0.1, 0.47, 0.9].map(|share| depth(extents.map(|it| (1.0 - share) * it.low + share * it.high)).to_bits())
        };
        let last = probe(end);
        uneven_shares(32).any(|share| probe(start + share * (end - start)) != last)
    }
}
