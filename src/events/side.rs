//! What the engine remembers of each watch. This memory is why a root that has fired is not found again.

use super::repeats::Repeats;

/// Where a watch is, relative to the band of rounding error around zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SignState {
    /// The side that it is on, or has just crossed to. 0 if it has been on zero from the first.
    pub sign: i8,
    /// Whether it has been outside the band since it got to that side.
    pub is_clear: bool,
    /// Whether the event that it fired sent it back, and it has yet to leave the band.
    pub is_rebounding: bool,
}

impl SignState {
    pub fn clear(sign: i8) -> Self {
        Self { sign, is_clear: true, is_rebounding: false }
    }

    /// On zero, and about to leave to one side.
    pub fn leaving(sign: i8) -> Self {
        Self { sign, is_clear: false, is_rebounding: false }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Side {
    pub state: SignState,
    /// Error from earlier steps and transitions. It widens the band for as long as the watch stays within it, and is
    /// otherwise 0. A value of 1e-17 looks exact by itself, but is noise if it is what remains of a fall from 1.
    pub carried_error: f64,
    /// The rate at which it last crossed zero, until it is clear again; 0 if it only grazed.
    pub arrival_rate: f64,
    pub repeats: Repeats,
}

impl Side {
    /// Whether the watch may be within rounding of zero.
    pub fn is_near_zero(&self) -> bool {
        self.carried_error > 0.0 || !self.state.is_clear
    }
}
