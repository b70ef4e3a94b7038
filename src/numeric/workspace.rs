//! Memory for Taylor steps that many runs share.
//!
//! A tape needs rows for every intermediate series, but a run needs to keep only those of its states and watches. With
//! one run for each of many bodies, each step is therefore computed here, and only those rows are copied out.

use std::sync::Arc;

use super::segment::{Bundle, Layout, Segment};

/// The most layouts that are remembered, which bounds both the memory and the linear search among them. Past it, a new
/// layout replaces the newest. That changes no result: a forgotten layout is only worked out again.
const MOST_LAYOUTS: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Workspace {
    /// Where steps are proposed.
    pub segment: Segment,
    /// Each layout met so far, and its compact form, which has no unused rows between the polynomials.
    layouts: Vec<(Arc<Layout>, Arc<Layout>)>,
}

impl Workspace {
    /// Copies the polynomials of the Taylor step just proposed, in their compact layout.
    #[inline]
    pub fn copy_to(&mut self, copy: &mut Segment) {
        let source = &self.segment;
        let known = self.layouts.iter().position(|known| Arc::ptr_eq(&known.0, &source.layout));
        let place = known.unwrap_or_else(|| {
            self.layouts.truncate(MOST_LAYOUTS - 1);
            self.layouts.push((Arc::clone(&source.layout), Arc::new(compact(&source.layout))));
            self.layouts.len() - 1
        });
        let layout = &self.layouts[place].1;
        if !Arc::ptr_eq(&copy.layout, layout) {
            copy.layout = Arc::clone(layout);
            copy.rows = Vec::with_capacity(layout.row_count());
        }
        copy.rows.clear();
        for bundle in source.layout.states.iter().chain(&source.layout.watches) {
            copy.rows.extend_from_slice(bundle.rows(&source.rows));
        }
        (copy.cpu, copy.scale, copy.length) = (source.cpu, source.scale, source.length);
        if source.is_sampled || copy.is_sampled {
            copy.errors.of_fits.clone_from(&source.errors.of_fits);
            copy.end.clone_from(&source.end);
        }
        (copy.is_sampled, copy.errors.truncation) = (source.is_sampled, source.errors.truncation);
    }
}

fn compact(layout: &Layout) -> Layout {
    let mut next_row = 0;
    let mut moved = |bundle: &Bundle| {
        let first_row = next_row;
        next_row += bundle.degree + 1;
        Bundle { first_row, ..*bundle }
    };
    Layout {
        states: layout.states.iter().map(&mut moved).collect(),
        watches: layout.watches.iter().map(moved).collect(),
    }
}
