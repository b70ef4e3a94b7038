//! The equations, as a method sees them.

use crate::numeric::{Bundle, Segment};

/// A state or a watch, by its index.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Quantity {
    State(usize),
    Watch(usize),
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
