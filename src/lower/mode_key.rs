//! Which contacts rest and which switches slide.

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModeKey {
    /// Indices of surfaces, in order.
    pub resting: Vec<usize>,
    /// Indices of switches, in order.
    pub sliding: Vec<usize>,
    pub ties: Vec<Tie>,
}

/// A switch that coincides with another, and so is on the same side as that, or on the opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tie {
    pub switch: usize,
    pub leader: usize,
    pub is_opposite: bool,
}

impl ModeKey {
    /// The same as `==`, which calls `memcmp`. That costs more than these short lists do, and runs at every jump.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        let Self { resting, sliding, ties } = self;
        resting.iter().eq(&other.resting) && sliding.iter().eq(&other.sliding) && ties.iter().eq(&other.ties)
    }
}
