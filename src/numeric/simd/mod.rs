//! Several floats at a time, on whatever the CPU offers.
//!
//! A hot loop is written once, as a [`Kernel`] that is generic over a [`Vector`] of four, and [`Cpu::run`] picks the
//! instantiation. A plain `cargo build` therefore gets AVX2 or NEON where they exist, and runs everywhere else. A
//! [`LanewiseKernel`] can also run on the eight lanes of AVX-512.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod batch;
mod cpu;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod intrinsics;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(test)]
mod tests;
mod vector;

pub(crate) use batch::Batch;
pub(crate) use cpu::Cpu;
pub(crate) use vector::{Kernel, LANES, Lanewise, LanewiseKernel, Pack, Vector, lanes_of};
