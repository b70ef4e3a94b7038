//! Which contacts rest, how they grip, and which switches slide.

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct ModeKey {
    /// Indices of surfaces, in order.
    pub resting: Vec<usize>,
    /// The rough ones among them that do not slip, in order.
    pub gripping: Vec<(usize, Grip)>,
    /// Indices of switches, in order.
    pub sliding: Vec<usize>,
    pub ties: Vec<Tie>,
}

/// What friction does at a resting contact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Grip {
    /// It is at its limit, and opposes the slip.
    Slips,
    /// It is whatever keeps the slip at zero.
    Sticks,
    /// Other contacts keep the slip at zero, as one foot of a table does for the other. How they share the friction is
    /// then not determined, and this one gives none, or else all that it can.
    IsHeld,
}

impl Grip {
    /// From the value of its slot.
    pub fn of(value: f64) -> Self {
        [Self::Slips, Self::Sticks, Self::IsHeld][(value as usize).min(2)]
    }
}

/// A switch that coincides with another, and so is on the same side as that, or on the opposite.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tie {
    pub switch: usize,
    pub leader: usize,
    pub is_opposite: bool,
}

impl ModeKey {
    /// Whether nothing rests or slides, and so nothing grips or is tied.
    #[inline]
    pub fn is_free(&self) -> bool {
        self.resting.is_empty() && self.sliding.is_empty()
    }

    pub fn grip(&self, surface: usize) -> Grip {
        self.gripping.binary_search_by_key(&surface, |it| it.0).map_or(Grip::Slips, |place| self.gripping[place].1)
    }

    /// The same as `==`, which calls `memcmp`. That costs more than these short lists do, and runs at every jump.
    #[inline]
    pub fn is(&self, other: &Self) -> bool {
        let Self { resting, gripping, sliding, ties } = self;
        resting.iter().eq(&other.resting)
            && gripping.iter().eq(&other.gripping)
            && sliding.iter().eq(&other.sliding)
            && ties.iter().eq(&other.ties)
    }
}
