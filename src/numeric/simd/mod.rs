//! Four floats at a time, on whatever the CPU offers.
//!
//! A hot loop is written once, as a [`Kernel`] that is generic over a [`Vector`], and [`Cpu::run`] picks the
//! instantiation. A plain `cargo build` therefore gets AVX2 where it exists and runs everywhere else.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod cpu;
mod vector;

pub(crate) use cpu::Cpu;
pub(crate) use vector::{Kernel, LANES, Pack, Vector};
