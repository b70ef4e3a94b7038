//! What the engine remembers of each watch. This memory is why a root that has fired is not found again.

use super::repeats::Repeats;

/// Where a watch is, relative to the band of rounding error around zero.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct SignState {
    /// The side that it is on, or has just crossed to. 0 if it has been on zero from the first.
    pub sign: i8,
    /// Whether it has been outside the band since it got to that side.
    pub is_clear: bool,
    pub recoil: Recoil,
}

/// What a jump has done to an event's function that has yet to leave the band. It says what leaving will mean.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Recoil {
    #[default]
    None,
    /// It had just crossed, and was sent back.
    Reversed,
    /// It had just crossed, and was stopped.
    Halted,
    /// It was put on zero.
    Placed,
    /// A threshold that was sent back, and has crossed back.
    Rebounding,
}

impl SignState {
    pub fn clear(sign: i8) -> Self {
        Self { sign, is_clear: true, recoil: Recoil::None }
    }

    /// On zero, and about to leave to one side.
    pub fn leaving(sign: i8) -> Self {
        Self { sign, is_clear: false, recoil: Recoil::None }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Side {
    pub state: SignState,
    /// Error from earlier steps and transitions. It widens the band for as long as the watch stays within it, and is
    /// otherwise 0. A value of 1e-17 looks exact by itself, but is noise if it is what remains of a fall from 1.
    pub carried_error: f64,
    /// The greatest rounding error that it has had at a crossing. The states keep that, whatever the band forgets.
    pub coarsest_error: f64,
    /// The rate at which it last crossed zero, until it is clear again; 0 if it only grazed.
    pub arrival_rate: f64,
    pub repeats: Repeats,
}

impl Side {
    /// Whether a step leaves it as it is, given the sign that the watch is sure to keep in that step, or else 0 or NaN.
    #[inline(always)]
    pub(super) fn is_kept(&self, kept_sign: f64) -> bool {
        (kept_sign * f64::from(self.state.sign) > 0.0) & self.state.is_clear & (self.carried_error == 0.0)
    }

    /// Whether the watch may be within rounding of zero.
    pub fn is_near_zero(&self) -> bool {
        self.carried_error > 0.0 || !self.state.is_clear
    }
}
