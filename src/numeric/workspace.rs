//! Working rows that many runs share, so that the segment of each holds its polynomials and nothing else.

use std::sync::Arc;

use super::segment::{Bundle, Layout, Segment};

/// Layouts are forgotten past this many, so that memory stays bounded.
const MOST_LAYOUTS: usize = 64;

#[derive(Clone, Debug, Default)]
pub(crate) struct Workspace {
    /// Where steps are proposed.
    pub segment: Segment,
    /// Each layout met, with the same bundles moved together.
    layouts: Vec<(Arc<Layout>, Arc<Layout>)>,
}

impl Workspace {
    /// Copies the Taylor step just proposed.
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
        copy.relative_error = source.relative_error;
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
