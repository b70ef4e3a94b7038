//! Watches, and how they cross zero.

use super::side::Recoil;
use crate::model::Direction;

/// A function whose zeros the engine finds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watch {
    pub role: Role,
    /// Whether a crossing is placed where the function is clear of zero on the far side, and not on zero itself.
    pub is_late: bool,
    /// Whether a crossing is likely to change the motion, so that the search need not look past it.
    pub ends_step: bool,
    /// Whether it is a switch that a condition reads. As for an event's function, it then matters how a jump left it.
    pub is_threshold: bool,
    /// Whether it is a switch within a gap.
    pub is_kink: bool,
}

impl Watch {
    /// One that is crossed on zero, and ends the step.
    pub const fn new(role: Role) -> Self {
        Self { role, is_late: false, ends_step: true, is_threshold: false, is_kink: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Fires an event, given by its index, in one direction or both.
    Event(usize, Option<Direction>),
    /// The gap of a surface, which must not turn negative.
    Gap,
    /// The function of a switch, whose side picks a branch of the equations.
    Switch,
    /// Positive for as long as the mode holds, like a contact force.
    Invariant,
    /// The distance between two bodies, less that at which they meet.
    Separation,
}

impl Role {
    /// Whether a crossing to the side `sign` matters, in a run whose direction in time has the sign of `way`.
    pub(super) fn wants(self, sign: i8, way: f64) -> bool {
        match self {
            Self::Event(_, Some(direction)) => (direction == Direction::Rising) == (f64::from(sign) * way > 0.0),
            Self::Gap => sign < 0,
            Self::Event(_, None) | Self::Switch | Self::Invariant | Self::Separation => true,
        }
    }

    pub(super) fn is_event(self) -> bool {
        matches!(self, Self::Event(..))
    }

    /// Whether a crossing changes the equations and leaves the state as it is.
    pub(super) fn changes_mode(self) -> bool {
        matches!(self, Self::Switch | Self::Invariant)
    }
}

/// How a watch came to be on the far side of zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Approach {
    /// From outside the band of rounding error.
    Clear,
    /// Straight from the zero that the segment started on.
    Immediate,
    /// With too little speed to tell from rounding, or after a hop too small to leave the band.
    Sinking,
    /// A jump had put it there when the segment started.
    Jumped,
    /// No crossing, though suspect: an event's function leaves zero for a side on which it fires, after a jump had
    /// stopped it there or put it there. Or a threshold leaves for the side that a jump had kept it from.
    Escaped(Recoil),
}

/// A watch that goes to the side `sign`. For a switch that may be 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    pub watch: usize,
    pub sign: i8,
    pub approach: Approach,
}
