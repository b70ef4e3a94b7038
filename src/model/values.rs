//! Everything that an expression can read, in the one order that all compiled code agrees on.
//!
//! ```text
//! | states | time | params | mode: latches, and flags for slides and contacts |
//! ```

use std::ops::{Deref, Range};

/// Where each kind of value lies. An index is called a *slot*, and is also the number of an input of the graph.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Slots {
    state_count: u32,
    param_count: u32,
}

/// The slot of a value that belongs to the mode: a latch, or a flag that is 0 or 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ModeSlot(pub usize);

impl Slots {
    pub fn new(state_count: usize, param_count: usize) -> Self {
        Self { state_count: state_count as u32, param_count: param_count as u32 }
    }

    #[inline]
    pub fn states(self) -> Range<usize> {
        0..self.time()
    }

    #[inline]
    pub fn time(self) -> usize {
        self.state_count as usize
    }

    #[inline]
    pub fn param(self, index: usize) -> usize {
        self.time() + 1 + index
    }

    #[inline]
    pub fn params(self) -> Range<usize> {
        self.param(0)..self.first_of_mode()
    }

    #[inline]
    pub fn first_of_mode(self) -> usize {
        self.param(self.param_count as usize)
    }
}

/// The values themselves. They dereference to the slice that programs read.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Values {
    slots: Slots,
    all: Box<[f64]>,
}

impl Values {
    /// All zero but the params.
    pub fn new(state_count: usize, params: &[f64], mode_count: usize) -> Self {
        let slots = Slots::new(state_count, params.len());
        let mut all = vec![0.0; slots.first_of_mode() + mode_count];
        all[slots.params()].copy_from_slice(params);
        Self { slots, all: all.into() }
    }

    #[inline]
    pub fn state(&self) -> &[f64] {
        &self.all[self.slots.states()]
    }

    #[inline]
    pub fn state_mut(&mut self) -> &mut [f64] {
        &mut self.all[self.slots.states()]
    }

    #[inline]
    pub fn time(&self) -> f64 {
        self.all[self.slots.time()]
    }

    #[inline]
    pub fn set_time(&mut self, time: f64) {
        self.all[self.slots.time()] = time;
    }

    #[inline]
    pub fn params(&self) -> &[f64] {
        &self.all[self.slots.params()]
    }

    pub fn params_mut(&mut self) -> &mut [f64] {
        &mut self.all[self.slots.params()]
    }

    pub fn mode(&self) -> &[f64] {
        &self.all[self.slots.first_of_mode()..]
    }

    pub fn mode_mut(&mut self) -> &mut [f64] {
        &mut self.all[self.slots.first_of_mode()..]
    }

    /// For code that knows the [`Slots`] by itself.
    pub fn all_mut(&mut self) -> &mut [f64] {
        &mut self.all
    }

    #[inline]
    pub fn of(&self, slot: ModeSlot) -> f64 {
        self.all[slot.0]
    }

    #[inline]
    pub fn is_set(&self, flag: ModeSlot) -> bool {
        self.of(flag) != 0.0
    }

    #[inline]
    pub fn set(&mut self, slot: ModeSlot, value: impl Into<f64>) {
        self.all[slot.0] = value.into();
    }
}

impl Deref for Values {
    type Target = [f64];

    #[inline]
    fn deref(&self) -> &[f64] {
        &self.all
    }
}

/// Written out because a derived `clone_from` would allocate.
impl Clone for Values {
    fn clone(&self) -> Self {
        Self { slots: self.slots, all: self.all.clone() }
    }

    #[inline]
    fn clone_from(&mut self, source: &Self) {
        self.slots = source.slots;
        self.all.clone_from(&source.all);
    }
}
