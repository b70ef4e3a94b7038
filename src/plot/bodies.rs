//! Figures of the tracks of bodies.

use nalgebra::SVector;

use super::swarm::{Position, Surfaces, Swarm, SwarmMark};
use super::{Plot, Subject};
use crate::bodies::Tracks;
use crate::error::Error;
use crate::record::recorded;

impl<'a> Plot<'a> {
    /// Bodies with their trails, walls and surfaces, in a plane or in projected space. A still shows them at the end.
    ///
    /// A surface is filled where a body of no size, with the default variables, would be behind it. In space its outline is.
    pub fn bodies<const D: usize>(tracks: &'a Tracks<D>) -> Self {
        let last_radius =
            |body: usize| tracks.lifetime(body).and_then(|(_, end)| tracks.radius(body, end)).unwrap_or(0.0);
        Self::swarm(recorded(tracks.span()).map(|span| Swarm {
            dimension: D,
            radii: (0..tracks.ids().len()).map(last_radius).collect(),
            radius: Box::new(|body, time| tracks.radius(body, time).unwrap_or(0.0)),
            surfaces: tracks.do_surfaces_move().map(|_| tracks as &dyn Surfaces),
            span,
            position: Box::new(move |body, time| {
                tracks.position(body, time.clamp(span.0, span.1)).map_or([f64::NAN; 3], in_space)
            }),
            breaks: Some(Box::new(|body, from, to| tracks.breaks(body, from, to))),
            bounds: tracks.bounds().map(|corners| corners.map(in_space)),
            marks: Vec::new(),
            look: Default::default(),
            failure: tracks.failure.as_ref(),
        }))
    }

    /// Adds to a plot of [`bodies`](Self::bodies) a star whose position is a function of time, such as an attractor.
    pub fn moving_point<const D: usize>(
        self,
        label: impl Into<String>,
        position: impl Fn(f64) -> SVector<f64, D> + 'a,
    ) -> Self {
        let position = Box::new(move |time| in_space(position(time)));
        self.with_mark(D, SwarmMark::Moving { label: label.into(), position })
    }

    /// Adds to a plot of [`bodies`](Self::bodies) points that each appear at a time and stay, such as impacts.
    pub fn timed_points<const D: usize>(
        self,
        label: impl Into<String>,
        points: impl IntoIterator<Item = (f64, SVector<f64, D>)>,
    ) -> Self {
        let mut points: Vec<_> = points.into_iter().map(|(time, point)| (time, in_space(point))).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.with_mark(D, SwarmMark::Points { label: label.into(), points })
    }

    fn with_mark(mut self, dimension: usize, mark: SwarmMark<'a>) -> Self {
        self.subject = self.subject.and_then(|subject| match subject {
            Subject::Swarm(mut swarm) if swarm.dimension == dimension => {
                swarm.marks.push(mark);
                Ok(Subject::Swarm(swarm))
            }
            _ => {
                Err(Error::invalid(format!("moving and timed points need a plot of bodies in {dimension} dimensions")))
            }
        });
        self
    }
}

impl<const D: usize> Surfaces for Tracks<D> {
    fn do_move(&self) -> bool {
        self.do_surfaces_move() == Some(true)
    }

    fn at(&self, time: f64) -> Box<dyn FnMut(Position) -> bool + '_> {
        let mut is_solid = self.solid_at(time);
        Box::new(move |position| is_solid(&position))
    }
}

fn in_space<const D: usize>(point: SVector<f64, D>) -> Position {
    std::array::from_fn(|axis| point.get(axis).copied().unwrap_or(0.0))
}
