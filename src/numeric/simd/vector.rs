//! The operations on several floats at once, and their portable form.

use std::ops::{Add, Div, Mul, Sub};

use bytemuck::{Pod, Zeroable};

/// The floats in a 256-bit AVX2 register.
pub(crate) const LANES: usize = 4;

/// Four floats in memory. It is also the portable [`Vector`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(32))]
pub struct Pack(pub [f64; LANES]);

/// Arithmetic in which no lane sees another. Where multiply-adds are fused, every width gives the same digits.
pub(crate) trait Lanewise:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Its form in memory: one [`Pack`], or two.
    type Row: Pod;
    /// Whether [`mul_add`](Self::mul_add) rounds only once.
    const IS_FUSED: bool = true;

    fn load(row: &Self::Row) -> Self;
    /// A vector of eight has these twice.
    fn from_lanes(lanes: [f64; LANES]) -> Self;
    fn pack(self) -> Self::Row;
    /// `self * factor + addend`, fused where the CPU can.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    /// `other` where either is NaN.
    fn min(self, other: Self) -> Self;
    /// `other` where either is NaN.
    fn max(self, other: Self) -> Self;
    /// `then` where the sign bit of `self` is set, else `otherwise`.
    fn if_negative(self, then: Self, otherwise: Self) -> Self;
    fn if_zero(self, then: Self, otherwise: Self) -> Self;
    /// `log2(|self|)`, at most 0.09 too low, read from the bits. Zero gives -1023.
    fn rough_log2(self) -> Self;
    /// Shifts the bits left by [`LOG_SHIFT`].
    fn shifted_left(self) -> Self;

    /// `2^self`, at most 0.6% too low, without a library call. `self` must be within ±1000. Nothing is fused, so every CPU agrees.
    ///
    /// Undoing [`rough_log2`](Self::rough_log2) gives `2^e (1 + f)` for `e + f`. A parabola bends that line toward `2^f`.
    #[inline(always)]
    fn rough_exp2(self) -> Self {
        /// Adding this leaves no bits for a fraction.
        const ROUNDER: f64 = 1.5 / f64::EPSILON;
        /// The parabola meets `2^f` at 0, 1/2 and 1, and is then lowered to stay below it.
        const BEND: f64 = 0.3431;
        const LOWERING: f64 = 0.0044;
        let from_whole = (self - ((self + Self::splat(ROUNDER)) - Self::splat(ROUNDER))).abs();
        let bend = (from_whole * Self::splat(BEND)) * (Self::splat(1.0) - from_whole);
        (self + Self::splat(LOG_OFFSET - LOWERING) - bend).shifted_left()
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self::from_lanes([value; LANES])
    }
}

/// Four floats.
pub(crate) trait Vector: Lanewise<Row = Pack> {
    fn transpose(rows: [Self; LANES]) -> [Self; LANES];
}

/// The lanes of a row.
#[inline(always)]
pub(crate) fn lanes_of<Row: Pod>(row: &mut Row) -> &mut [f64] {
    bytemuck::cast_slice_mut(std::slice::from_mut(row))
}

/// A computation over vectors. Mark `run` and all that it calls `#[inline(always)]`: only code inlined into
/// [`Cpu::run`](super::Cpu::run) is compiled for the wider instructions.
pub(crate) trait Kernel {
    type Output;

    fn run<V: Vector>(self) -> Self::Output;
}

/// A [`Kernel`] for vectors of any width. It gets its memory as packs, and casts those to rows.
pub(crate) trait LanewiseKernel {
    type Output;

    fn run<V: Lanewise>(self) -> Self::Output;
}

impl Pack {
    #[inline(always)]
    fn from_fn(lane: impl Fn(usize) -> f64) -> Self {
        Self([lane(0), lane(1), lane(2), lane(3)])
    }
}

macro_rules! lanewise_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Pack {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|i| self.0[i].$method(other.0[i]))
            }
        }
    )*};
}

lanewise_operators!(Add add, Sub sub, Mul mul, Div div);

impl Vector for Pack {
    #[inline(always)]
    fn transpose(rows: [Self; LANES]) -> [Self; LANES] {
        std::array::from_fn(|column| Self::from_fn(|row| rows[row].0[column]))
    }
}

impl Lanewise for Pack {
    type Row = Self;
    const IS_FUSED: bool = false;

    #[inline(always)]
    fn load(pack: &Pack) -> Self {
        *pack
    }

    #[inline(always)]
    fn from_lanes(lanes: [f64; LANES]) -> Self {
        Self(lanes)
    }

    #[inline(always)]
    fn pack(self) -> Pack {
        self
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        // Where the CPU cannot fuse, `f64::mul_add` is a slow library call.
        self * factor + addend
    }

    #[inline(always)]
    fn sqrt(self) -> Self {
        Self::from_fn(|i| self.0[i].sqrt())
    }

    #[inline(always)]
    fn abs(self) -> Self {
        Self::from_fn(|i| self.0[i].abs())
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        Self::from_fn(|i| if self.0[i] < other.0[i] { self.0[i] } else { other.0[i] })
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self::from_fn(|i| if self.0[i] > other.0[i] { self.0[i] } else { other.0[i] })
    }

    #[inline(always)]
    fn if_negative(self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|i| if self.0[i].is_sign_negative() { then.0[i] } else { otherwise.0[i] })
    }

    #[inline(always)]
    fn if_zero(self, then: Self, otherwise: Self) -> Self {
        Self::from_fn(|i| if self.0[i] == 0.0 { then.0[i] } else { otherwise.0[i] })
    }

    #[inline(always)]
    fn rough_log2(self) -> Self {
        Self::from_fn(|i| f64::from_bits(self.0[i].abs().to_bits() >> LOG_SHIFT | LOG_FRAME.to_bits()) - LOG_OFFSET)
    }

    #[inline(always)]
    fn shifted_left(self) -> Self {
        Self::from_fn(|i| f64::from_bits(self.0[i].to_bits() << LOG_SHIFT))
    }
}

// The bits of a positive float `2^e (1 + f)`, read as a fixed-point number, are `e + 1023 + f`. That is its logarithm
// plus 1023, if `f` may stand for `log2(1 + f)`. AVX2 cannot convert a 64-bit integer to a float, so `rough_log2`
// shifts those bits into the mantissa of a power of two, and then subtracts that power.

/// Moves the 11 bits of the exponent, and the sign's, to the top of the mantissa.
pub(super) const LOG_SHIFT: i32 = 12;
/// `2^LOG_SHIFT`: in the mantissa of this float, the lowest bit of the shifted exponent is worth 1.
pub(super) const LOG_FRAME: f64 = 4096.0;
/// Takes off the frame and the bias of the exponent.
pub(super) const LOG_OFFSET: f64 = LOG_FRAME + 1023.0;
