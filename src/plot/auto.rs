//! Chooses a figure for a trajectory.
//!
//! A position is a state whose rate is another state, which the recorded polynomials reveal for any kind of system.
//! Two positions that span a plane make a path; an event that often fires and changes nothing makes a section; and
//! anything else is a time series. An event is a wall if it acts, and the motion stays on one side of it.

use super::axis::Extent;
use super::curve::Coordinate;
use super::motion::{Boundary, Kind, MOST_SEPARATE, Motion};
use super::scene::Axes;
use crate::numeric::polynomial::{self, MAX_TERMS};
use crate::record::{Piece, Trajectory};

pub(super) fn choose(trajectory: &Trajectory) -> Motion<'_> {
    let survey = Survey::new(trajectory);
    let kind = survey.section().or_else(|| survey.plane()).unwrap_or_else(|| survey.series());
    let boundaries = match &kind {
        // Bodies mostly share their walls, so those of one will do.
        Kind::Plane { tracks, .. } => {
            tracks.iter().map(|track| survey.walls_on(track)).find(|walls| !walls.is_empty()).unwrap_or_default()
        }
        Kind::Series { states } => states.iter().flat_map(|&state| survey.walls_on(&[state])).collect(),
        Kind::Section { .. } => Vec::new(),
    };
    Motion { trajectory, kind, boundaries, style: Default::default() }
}

struct Survey<'a> {
    trajectory: &'a Trajectory,
    /// Spread over the run.
    pieces: Vec<&'a Piece>,
    extents: Vec<Extent>,
    /// How often each event fired.
    counts: Vec<usize>,
    /// Whether each event changed the state or ended the run.
    has_acted: Vec<bool>,
    /// Each position that changes, with its velocity.
    positions: Vec<[usize; 2]>,
    walls: Vec<Boundary>,
}

impl<'a> Survey<'a> {
    fn new(trajectory: &'a Trajectory) -> Self {
        let (all, names) = (trajectory.pieces(), trajectory.names());
        // An odd stride does not keep step with motion that alternates.
        let pieces: Vec<&Piece> = all.iter().step_by((all.len() / 200) | 1).chain(all.last()).collect();
        let (mut counts, mut has_acted) = (vec![0; names.events.len()], vec![false; names.events.len()]);
        let end = trajectory.span().map(|(_, end)| end);
        for firing in trajectory.log().iter() {
            counts[firing.event().index] += 1;
            has_acted[firing.event().index] |=
                firing.state_before() != firing.state_after() || Some(firing.time()) == end;
        }
        let extents = (0..names.states.len()).map(|state| Coordinate::State(state).extent(&pieces)).collect();
        let mut survey =
            Self { trajectory, pieces, extents, counts, has_acted, positions: Vec::new(), walls: Vec::new() };
        // The search for velocities is quadratic in the number of states.
        let candidates = survey.moving().filter(|_| names.states.len() <= 5000);
        survey.positions = candidates.filter_map(|state| Some([state, survey.velocity_of(state)?])).collect();
        survey.walls = (0..names.events.len()).filter_map(|event| survey.wall(event)).collect();
        survey
    }

    fn moving(&self) -> impl Iterator<Item = usize> {
        (0..self.extents.len()).filter(|&state| self.extents[state].half() > 0.0)
    }

    fn states_of(&self, event: usize) -> Vec<usize> {
        self.trajectory.functions.as_ref().map_or(Vec::new(), |functions| functions.states(event))
    }

    /// The walls that depend on some of these states, and on no other that changes.
    fn walls_on(&self, states: &[usize]) -> Vec<Boundary> {
        let is_on = |wall: &Boundary| {
            let mut read = self.states_of(wall.event);
            read.retain(|&state| self.extents[state].half() > 0.0);
            !read.is_empty() && read.iter().all(|state| states.contains(state))
        };
        self.walls.iter().copied().filter(is_on).collect()
    }

    fn velocity_of(&self, position: usize) -> Option<usize> {
        let is_rate_on = |piece: &Piece, velocity: usize| {
            let mut buffer = [0.0; MAX_TERMS];
            let slopes =
                polynomial::derivative(&piece.coefficients[position * piece.terms..][..piece.terms], &mut buffer);
            let rate = polynomial::value(slopes, piece.span[0].midpoint(piece.span[1])) / piece.scale;
            let Extent { low, high } = self.extents[velocity];
            (rate - piece.value_at(velocity, 0.5)).abs() < 1e-3 * low.abs().max(high.abs())
        };
        let smooth = self.pieces.iter().filter(|piece| piece.span[0] != piece.span[1] && piece.terms <= MAX_TERMS);
        let is_rate = |&state: &usize| state != position && smooth.clone().all(|piece| is_rate_on(piece, state));
        (0..self.extents.len()).find(is_rate)
    }

    /// A surface, or an event that acted and was never passed.
    fn wall(&self, event: usize) -> Option<Boundary> {
        let functions = self.trajectory.functions.as_ref()?;
        let value = |piece: &Piece, fraction: f64| {
            let state: Vec<f64> = (0..self.extents.len()).map(|state| piece.value_at(state, fraction)).collect();
            functions.value(event, piece.time_at(fraction), &state)
        };
        let is_surface = functions.coordinates(event).is_some();
        if functions.states(event).len() > 4 || !(is_surface || self.has_acted[event]) {
            return None;
        }
        let values = self.pieces.iter().flat_map(|piece| [0.0, 0.3, 0.7, 1.0].map(|fraction| value(piece, fraction)));
        let extent = Extent::of(values.flatten());
        let rounding = 1e-6 * extent.half();
        match (extent.low >= -rounding, extent.high <= rounding) {
            (true, false) => Some(Boundary { event, inside: -1.0 }),
            (false, true) => Some(Boundary { event, inside: 1.0 }),
            _ => is_surface.then_some(Boundary { event, inside: -1.0 }),
        }
    }

    /// With two degrees of freedom, an event on one position gives a section in the other and its velocity.
    fn section(&self) -> Option<Kind> {
        const LEAST_POINTS: usize = 100;
        let &[first, second] = &self.positions[..] else { return None };
        (0..self.trajectory.names().events.len()).find_map(|event| {
            let read = self.states_of(event);
            let (_, states) = [(first, second), (second, first)].into_iter().find(|(cut, _)| read == [cut[0]])?;

            let mut firings = self.trajectory.log().iter().filter(|firing| firing.event().index == event);
            let is_section =
                self.counts[event] >= LEAST_POINTS && firings.all(|it| it.state_before() == it.state_after());
            is_section.then_some(Kind::Section { event, states })
        })
    }

    fn plane(&self) -> Option<Kind> {
        /// With equal axes, a path flatter than this is a line.
        const FLATTEST: f64 = 25.0;
        let names = self.trajectory.state_names();
        let positions: Vec<usize> = self.positions.iter().map(|&[position, _]| position).collect();
        let partner = |&x: &usize| {
            let named = |up: char| positions.iter().find(|&&y| is_renamed(&names[x], &names[y], up));
            Some([x, *named('y').or_else(|| named('z'))?])
        };
        let mut tracks: Vec<[usize; 2]> = positions.iter().filter_map(partner).collect();
        if let (&[], &[x, y]) = (&tracks[..], &positions[..]) {
            // Names such as `x1` and `x2` are two bodies on a line.
            let stem = |state: usize| names[state].trim_end_matches(char::is_numeric);
            let joins = |wall: &Boundary| [x, y].iter().all(|state| self.states_of(wall.event).contains(state));
            tracks.extend((stem(x) != stem(y) && self.walls.iter().any(joins)).then_some([x, y]));
        }
        let [width, height] = [0, 1].map(|axis| {
            tracks.iter().fold(Extent::EMPTY, |extent, track| extent.union(self.extents[track[axis]])).half()
        });
        let axes = if width.max(height) / width.min(height) < FLATTEST { Axes::Equal } else { Axes::Free };
        (!tracks.is_empty()).then_some(Kind::Plane { tracks, axes })
    }

    /// Prefers the states that change, and among too many of those the positions. Outputs take any room that is left.
    fn series(&self) -> Kind {
        let pieces = self.trajectory.pieces();
        let all = 0..self.extents.len();
        let changes =
            |&state: &usize| self.extents[state].half() > 0.0 || Coordinate::State(state).extent(pieces).half() > 0.0;
        let mut states: Vec<usize> = all.clone().filter(changes).collect();
        if states.is_empty() {
            states = all.collect();
        } else if states.len() > 4 && self.positions.len() > 1 {
            states = self.positions.iter().map(|&[position, _]| position).collect();
        }
        states.extend((self.extents.len()..).take(self.trajectory.output_names().len()));
        states.truncate(MOST_SEPARATE);
        Kind::Series { states }
    }
}

/// Whether `other` is `name` with one `x` replaced by `letter`, in either case.
fn is_renamed(name: &str, other: &str, letter: char) -> bool {
    let mut differences = name.chars().zip(other.chars()).filter(|(a, b)| a != b);
    let first = differences.next().map(|(a, b)| (a.to_ascii_lowercase(), b.to_ascii_lowercase()));
    name.len() == other.len() && first == Some(('x', letter)) && differences.next().is_none()
}
