//! What the compiler hands to the Taylor method.

use std::sync::Arc;

use super::step_size::Control;
use crate::numeric::{Bundle, LANES, Layout, Segment};
use crate::step::field::Field;
use crate::tape::{Cell, Tape};

/// Equations whose Taylor series have been compiled.
pub(crate) trait SeriesField<'a>: Field {
    fn expansion(&self) -> &'a Expansion;

    /// Has the expansion [occupy](Expansion::occupy) a segment, and writes the constants of this step into its rows.
    fn load_constants(&mut self, segment: &mut Segment, follows_jump: bool);
}

/// A compiled tape, and what its rows mean.
#[derive(Debug)]
pub(crate) struct Expansion {
    pub tape: Tape,
    pub layout: Arc<Layout>,
    pub order: usize,
    pub row_count: usize,
    /// Cells that never change.
    pub literals: Vec<(Cell, f64)>,
    /// Each series that starts from an entry of the values.
    pub seeds: Vec<Bundle>,
    /// The series that are not known to be polynomials.
    pub controls: Vec<Control>,
    /// The states and watches that are.
    pub polynomials: Vec<Bundle>,
    pub has_vanishing_powers: bool,
    /// Whether some power is so high that, near zero, all of it may lie past the last term.
    pub has_high_powers: bool,
    pub saturations: Vec<Saturation>,
}

/// The arguments of four functions that level off, such as `exp` and `tanh`. Far out, such a function shows nothing
/// of the pulse or the step that it makes when its argument comes near zero.
#[derive(Clone, Debug)]
pub(crate) struct Saturation {
    pub row: usize,
    pub degree: usize,
    /// In each lane, the size of argument beyond which the function is flat to about 1e-6.
    pub thresholds: [f64; LANES],
}

impl Expansion {
    /// Readies a segment's rows for this tape. Returns whether they were in other use, and so have lost the constants.
    #[inline]
    pub fn occupy(&self, segment: &mut Segment) -> bool {
        let is_new = segment.adopt(&self.layout, self.row_count);
        if is_new {
            Tape::initialise(&mut segment.rows);
            self.tape.pairs().inspect(|pairs| pairs.initialise(&mut segment.rows));
            self.literals.iter().for_each(|&(cell, value)| cell.write(&mut segment.rows, value));
            segment.cpu = self.tape.cpu();
        }
        is_new
    }
}
