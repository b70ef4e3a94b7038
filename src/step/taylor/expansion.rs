//! What the compiler hands to the Taylor method.

use std::sync::Arc;

use super::nodes::Node;
use super::step_size::Control;
use crate::numeric::{Bundle, Layout, Segment};
use crate::step::field::Field;
use crate::tape::{Cell, Tape};

/// Equations whose Taylor series have been compiled.
pub(crate) trait SeriesField<'a>: Field {
    /// Without, neither of the others may be called.
    fn has_series(&self) -> bool;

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
    /// The nonlinear operations, whose series must converge too.
    pub nodes: Vec<Node>,
    /// Whether any of them is a fractional power that can reach zero.
    pub has_vanishing_powers: bool,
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

    /// Computes the series from some values, in a segment that it occupies. The scale is negative in a backward run.
    #[inline]
    pub fn expand(&self, values: &[f64], scale: f64, segment: &mut Segment) {
        segment.scale = scale;
        Tape::set_scale(&mut segment.rows, scale);
        segment.write_seeds(&self.seeds, values);
        self.tape.expand(&mut segment.rows);
    }
}
