//! All that a [quiet step](crate::step::quiet) needs from its series, in one pass: the length, whether the last terms can
//! be trusted, the sides that the watches keep, and the states at the end.
//!
//! The lanes hold either the packed series of one run, or [one run each](super::spread).

use super::expansion::Expansion;
use super::method::WIDEST_LOG_LENGTH;
use super::nodes::{divergent, near_zero};
use super::step_size::{Accuracy, least_of, limits};
use crate::numeric::{
    Batch, Bundle, LANES, Lanewise, LanewiseKernel, Layout, Pack, kept_signs, lanes_of, rough_exp2, values_at,
};
use crate::tape::SCALES;

/// What the settings ask of every step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(super) accuracy: Accuracy,
    pub(super) max_step: f64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    /// In units of offset. NaN where the step needs a closer look.
    lengths: Batch,
    /// For each bundle of watches, and for each bundle of states.
    signs: Vec<Batch>,
    ends: Vec<Batch>,
}

/// What a survey has found for one run.
#[derive(Clone, Copy)]
pub(crate) struct Finding<'a> {
    survey: &'a Survey,
    layout: &'a Layout,
    /// The run's own lane, or none if it has them all.
    lane: Option<usize>,
}

impl Survey {
    /// The watches are followed for `overshoot` times the length of the step.
    #[inline]
    pub fn make<const IS_SPREAD: bool>(
        &mut self,
        expansion: &Expansion,
        rows: &[Pack],
        limits: Limits,
        overshoot: f64,
    ) {
        self.signs.resize(expansion.layout.watches.len(), Batch::default());
        self.ends.resize(expansion.layout.states.len(), Batch::default());
        expansion.tape.cpu().run_lanewise(Look::<IS_SPREAD> { survey: self, expansion, rows, limits, overshoot });
    }

    #[inline]
    pub fn finding<'a>(&'a self, layout: &'a Layout, lane: Option<usize>) -> Finding<'a> {
        Finding { survey: self, layout, lane }
    }
}

impl Finding<'_> {
    #[inline]
    pub fn length(&self) -> f64 {
        self.survey.lengths.0[self.lane.unwrap_or(0) % Batch::POINTS]
    }

    /// Whether a test holds of each watch, and a number with the sign that it is sure to keep, if any.
    #[inline(always)]
    pub fn all_watches(&self, test: impl FnMut(usize, f64) -> bool) -> bool {
        self.all(&self.layout.watches, &self.survey.signs, test)
    }

    #[inline(always)]
    pub fn write_end(&self, state: &mut [f64]) {
        self.all(&self.layout.states, &self.survey.ends, |index, value| {
            state[index] = value;
            true
        });
    }

    #[inline(always)]
    fn all(&self, bundles: &[Bundle], results: &[Batch], mut test: impl FnMut(usize, f64) -> bool) -> bool {
        bundles.iter().zip(results).all(|(bundle, results)| match self.lane {
            Some(lane) => bundle.members[0].is_none_or(|member| test(member as usize, results.0[lane % Batch::POINTS])),
            None => bundle.lanes().all(|(lane, member)| test(member, results.0[lane])),
        })
    }
}

struct Look<'a, const IS_SPREAD: bool> {
    survey: &'a mut Survey,
    expansion: &'a Expansion,
    rows: &'a [Pack],
    limits: Limits,
    overshoot: f64,
}

impl<const IS_SPREAD: bool> LanewiseKernel for Look<'_, IS_SPREAD> {
    type Output = ();

    #[inline(always)]
    fn run<V: Lanewise>(self) {
        let Self { survey, expansion, limits: Limits { accuracy, max_step }, .. } = self;
        let (rows, zero): (&[V::Row], V) = (bytemuck::cast_slice(self.rows), V::splat(0.0));
        // `doubts` stays zero in a lane that gives no reason for a closer look.
        let [log_lengths, flat] = limits::<V, false>(rows, &expansion.controls, accuracy);
        let (mut doubts, mut log_lengths) = (flat.abs(), log_lengths.pack());
        let length = |log: f64| if log.abs() <= WIDEST_LOG_LENGTH { rough_exp2(log) } else { f64::NAN };
        let natural = if IS_SPREAD {
            lanes_of(&mut log_lengths).iter_mut().for_each(|log| *log = length(*log));
            V::load(&log_lengths)
        } else {
            V::splat(length(least_of(lanes_of(&mut log_lengths))))
        };
        let lengths = (V::splat(max_step) / V::load(&rows[SCALES]).abs()).min(natural);
        for (bundle, ends) in expansion.layout.states.iter().zip(&mut survey.ends) {
            let values = values_at(bundle.rows(rows), lengths);
            ends.store(values);
            doubts = values.mul_add(zero, doubts);
        }
        for (bundle, signs) in expansion.layout.watches.iter().zip(&mut survey.signs) {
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
