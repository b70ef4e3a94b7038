//! All that a [quiet step](crate::step::quiet) needs from its series, in one pass: the length, whether the last terms can
//! be trusted, the sides that the watches keep, and the states at the end.
//!
//! The lanes hold either the packed series of one run, or [one run each](super::spread).

use std::sync::Arc;

use super::expansion::Expansion;
use super::nodes::{divergent, near_zero};
use super::step_size::{Limits, WIDEST_LOG_LENGTH, least_of, limits};
use crate::numeric::{Batch, Bundle, LANES, Lanewise, LanewiseKernel, Layout, Pack, kept_signs, lanes_of, values_at};
use crate::tape::SCALES;

#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// In units of offset. NaN where the step needs a closer look.
    lengths: Batch,
    /// The base-2 logarithms of the lengths that the series alone allow.
    log_lengths: Batch,
    signs: Results,
    ends: Results,
    /// What those are laid out for.
    layout: Arc<Layout>,
}

/// A number for each watch, or for each state.
#[derive(Clone, Debug, Default)]
struct Results {
    /// One for each bundle.
    rows: Vec<Batch>,
    /// Each watch or state, and which float of the rows it has in the run of lane 0.
    places: Vec<(u32, u32)>,
}

impl Results {
    #[cold]
    fn lay_out(&mut self, bundles: &[Bundle]) {
        self.rows.resize(bundles.len(), Batch::default());
        self.places.clear();
        for (index, bundle) in bundles.iter().enumerate() {
            self.places
                .extend(bundle.lanes().map(|(lane, member)| (member as u32, (index * Batch::POINTS + lane) as u32)));
        }
    }

    #[inline(always)]
    fn of_run(&self, lane: usize) -> impl Iterator<Item = (usize, f64)> {
        let floats: &[f64] = bytemuck::cast_slice(&self.rows);
        self.places.iter().map(move |&(member, place)| (member as usize, floats[place as usize + lane]))
    }
}

/// A run that has all lanes counts as that of lane 0.
impl Survey {
    /// The watches are followed for `overshoot` times the length of the step.
    #[inline(always)]
    pub fn make<const IS_SPREAD: bool>(
        &mut self,
        expansion: &Expansion,
        rows: &[Pack],
        limits: &Limits,
        overshoot: f64,
    ) {
        if !Arc::ptr_eq(&self.layout, &expansion.layout) {
            self.layout = Arc::clone(&expansion.layout);
            self.signs.lay_out(&self.layout.watches);
            self.ends.lay_out(&self.layout.states);
        }
        expansion.tape.cpu().run_lanewise(Look::<IS_SPREAD> { survey: self, expansion, rows, limits, overshoot });
    }

    #[inline(always)]
    pub fn length(&self, lane: usize) -> f64 {
        self.lengths.0[lane % Batch::POINTS]
    }

    /// For [`Segment::expanded`](crate::numeric::Segment::expanded).
    #[inline]
    pub fn log_length(&self, lane: usize) -> f64 {
        if self.length(lane).is_nan() { f64::NAN } else { self.log_lengths.0[lane] }
    }

    /// Each watch, and a number with the sign that it is sure to keep, or else 0 or NaN.
    #[inline(always)]
    pub fn kept_signs(&self, lane: usize) -> impl Iterator<Item = (usize, f64)> {
        self.signs.of_run(lane)
    }

    /// Each state that moves, and its value at the end.
    #[inline(always)]
    pub fn ends(&self, lane: usize) -> impl Iterator<Item = (usize, f64)> {
        self.ends.of_run(lane)
    }
}

struct Look<'a, const IS_SPREAD: bool> {
    survey: &'a mut Survey,
    expansion: &'a Expansion,
    rows: &'a [Pack],
    limits: &'a Limits,
    overshoot: f64,
}

impl<const IS_SPREAD: bool> LanewiseKernel for Look<'_, IS_SPREAD> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanewise>(self) {
        let Self { survey, expansion, limits: &Limits { accuracy, max_step }, .. } = self;
        let (rows, zero): (&[V::Row], V) = (bytemuck::cast_slice(self.rows), V::splat(0.0));
        // `doubts` stays zero in a lane that gives no reason for a closer look.
        let [log_lengths, flat] = limits::<V, false>(rows, &expansion.controls, accuracy);
        let mut doubts = flat.abs();
        let log_lengths = if IS_SPREAD { log_lengths } else { V::splat(least_of(lanes_of(&mut log_lengths.pack()))) };
        survey.log_lengths.store(log_lengths);
        // The difference is positive only if the logarithm is a number, and in range.
        doubts = (V::splat(WIDEST_LOG_LENGTH) - log_lengths.abs()).max(zero).if_zero(V::splat(1.0), doubts);
        let natural = log_lengths.rough_exp2();
        let lengths = (V::splat(max_step) / V::load(&rows[SCALES]).abs()).min(natural);
        for (bundle, ends) in expansion.layout.states.iter().zip(&mut survey.ends.rows) {
            let values = values_at(bundle.rows(rows), lengths);
            ends.store(values);
            doubts = values.mul_add(zero, doubts);
        }
        for (bundle, signs) in expansion.layout.watches.iter().zip(&mut survey.signs.rows) {
            signs.store(kept_signs(bundle.rows(rows), lengths * V::splat(self.overshoot)));
        }
        for bundle in &expansion.polynomials {
            doubts = (V::load(&rows[bundle.first_row]) + V::load(&rows[bundle.first_row + bundle.degree]))
                .mul_add(zero, doubts);
        }
        if !expansion.nodes.is_empty() {
            let (nodes, order) = (&expansion.nodes[..], expansion.order - 1);
            doubts =
                doubts + divergent(rows, nodes, order, lengths).abs() + near_zero(rows, nodes, order, lengths).abs();
        }
        if !IS_SPREAD {
            doubts = V::splat(lanes_of(&mut doubts.pack())[..LANES].iter().sum());
        }
        survey.lengths.store(doubts.if_zero(lengths, V::splat(f64::NAN)));
    }
}
