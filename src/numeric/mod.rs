//! Numerical building blocks that know nothing of models or methods.

mod enclosure;
mod function;
mod interval;
mod isolate;
pub(crate) mod polynomial;
mod prefetch;
mod rough;
mod segment;
mod simd;
mod sine;
pub(crate) mod spline;
mod time;
mod workspace;

pub(crate) use enclosure::{Enclosure, RESOLVED_FACTORS};
pub(crate) use function::Function;
pub(crate) use isolate::for_each_monotone_piece;
pub(crate) use prefetch::prefetch;
pub(crate) use rough::{rough_exp2, rough_log2};
pub(crate) use segment::{Bundle, Layout, Segment, Truncation, clearance, kept_signs, values_at};
pub(crate) use simd::{Batch, Cpu, Kernel, LANES, Lanewise, LanewiseKernel, Pack, Vector, lanes_of};
pub(crate) use sine::{LARGEST_ANGLE, sine};
pub(crate) use time::{Time, ulp};
pub(crate) use workspace::Workspace;

/// Sizes below this count as zero. The rounding error of a smaller value, 1e-16 of it, would come close to the least
/// normal float, 2e-308, below which arithmetic loses digits and is slow.
pub(crate) const NEGLIGIBLE: f64 = 1e-290;

/// A speed is rounding error unless it is this large beside the speeds that it came from. Those have the errors of a
/// step and of a few impulses, each of several ulps.
pub(crate) const SPEED_RESOLUTION: f64 = 64.0 * f64::EPSILON;

/// A distance from zero that is nothing beside any real value, though its square is still not negligible. A function
/// that is undefined on zero has its one-sided limit there.
pub(crate) const TINY: f64 = 1e-140;

/// `a + b`, or zero in place of what a cancellation leaves of the few roundings in each term.
#[inline]
pub(crate) fn sum_unless_cancelled(a: f64, b: f64) -> f64 {
    if (a + b).abs() < 16.0 * f64::EPSILON * a.abs() { 0.0 } else { a + b }
}
