//! The equations, as a method sees them.

use crate::numeric::{Bundle, Enclosure, Segment};

/// A state or a watch, by its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    State(usize),
    Watch(usize),
}

impl Quantity {
    /// Its place in a list of the states followed by the watches.
    pub(super) fn place(self, state_count: usize) -> usize {
        match self {
            Self::State(index) => index,
            Self::Watch(index) => state_count + index,
        }
    }

    /// The quantity at a [place](Self::place).
    pub(super) fn at(place: usize, state_count: usize) -> Self {
        place.checked_sub(state_count).map_or(Self::State(place), Self::Watch)
    }
}

/// The question and the answer of [`Field::enclose`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Bounds {
    /// The states and then the time, over a stretch of motion. The field may add its other values.
    pub inputs: Vec<Enclosure>,
    /// For each rate and then each watch, how far it may stray there from what samples show.
    pub hidden: Vec<f64>,
    /// Working space.
    pub registers: Vec<Enclosure>,
}

/// Every moving state and every watch of a segment, with the bundle and the lane that hold its polynomial.
pub(super) fn quantities(segment: &Segment) -> impl Iterator<Item = (Quantity, &Bundle, usize)> {
    let layout = &segment.layout;
    let lists = [(&layout.states, Quantity::State as fn(usize) -> Quantity), (&layout.watches, Quantity::Watch)];
    lists.into_iter().flat_map(|(bundles, quantity)| {
        bundles.iter().flat_map(move |bundle| bundle.lanes().map(move |(lane, index)| (quantity(index), bundle, lane)))
    })
}

/// A vector field and its watches, evaluated at a point, with the params and the mode held as they are.
pub(crate) trait Field {
    fn state_count(&self) -> usize;
    fn watch_count(&self) -> usize;
    fn rates(&mut self, time: f64, state: &[f64], rates: &mut [f64]);
    fn watches(&mut self, time: f64, state: &[f64], watches: &mut [f64]);
    /// The rounding error of a state's rate or of a watch.
    fn rounding(&mut self, quantity: Quantity, time: f64, state: &[f64]) -> f64;

    /// Whether the functions may jump anywhere. A model's jump only at its switches, where steps end.
    fn is_opaque(&self) -> bool {
        false
    }

    /// Whether [`enclose`](Self::enclose) can ever find anything. It cannot in opaque or nearly linear equations.
    fn can_hide_features(&self) -> bool {
        false
    }

    /// Says for each state whether [`enclose`](Self::enclose) reads its bounds.
    fn mark_enclosed_states(&self, _is_read: &mut [bool]) {}

    /// Fills in what may be hidden while the states and the time move within their bounds.
    fn enclose(&mut self, _bounds: &mut Bounds) {}

    /// The rates and then the watches.
    fn evaluate(&mut self, time: f64, state: &[f64], results: &mut Vec<f64>) {
        results.resize(state.len() + self.watch_count(), 0.0);
        let (rates, watches) = results.split_at_mut(state.len());
        self.rates(time, state, rates);
        self.watches(time, state, watches);
    }

    /// A state's rate or a watch. `buffer` must have room for all the rates, and for all the watches.
    fn value(&mut self, quantity: Quantity, time: f64, state: &[f64], buffer: &mut [f64]) -> f64 {
        let (states, watches) = (self.state_count(), self.watch_count());
        match quantity {
            Quantity::State(_) => self.rates(time, state, &mut buffer[..states]),
            Quantity::Watch(_) => self.watches(time, state, &mut buffer[..watches]),
        }
        let (Quantity::State(index) | Quantity::Watch(index)) = quantity;
        buffer[index]
    }
}
