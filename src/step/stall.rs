//! Why a method cannot step.

use super::field::Quantity;

/// Why a method cannot step, and what is to blame.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stall {
    /// It is NaN or infinite here, or its rate is.
    Undefined(Quantity),
    /// It has a value here, but is not smooth.
    NotSmooth(Quantity),
    /// It has shrunk the step to this length in time, which makes no progress.
    Collapsed(Quantity, f64),
    /// It grows without bound.
    Unbounded(Quantity),
    /// It has a pole, or its rate has one with no integral.
    Pole(Quantity),
    /// Its rate has a pole with an integral, of which too much lies closer to the pole than floats can resolve.
    TooSteep(Quantity),
}

impl Stall {
    /// The end of a sentence whose subject is the quantity at fault.
    pub(crate) fn explain(self) -> (Quantity, &'static str) {
        match self {
            Self::Undefined(quantity @ Quantity::State(_)) => (quantity, "has a rate that is NaN or infinite"),
            Self::Undefined(quantity) => (quantity, "is NaN or infinite"),
            Self::Unbounded(quantity) => (quantity, "blows up"),
            Self::Pole(quantity @ Quantity::State(_)) => (quantity, "is singular: its rate blows up at a pole"),
            Self::Pole(quantity) => (quantity, "is singular: it blows up at a pole"),
            Self::TooSteep(quantity) => (
                quantity,
                "has a rate with a pole, and too much of its integral lies within rounding error of that; shift the \
                 time or the state so that the pole is at zero, where floats are finer",
            ),
            Self::NotSmooth(quantity) => (quantity, "is singular, and no step can leave this point"),
            Self::Collapsed(quantity, _) => (quantity, "blows up or is singular, and has shrunk the step to nothing"),
        }
    }
}
