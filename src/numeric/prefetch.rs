//! A hint that memory will soon be used, for work on more bodies than the caches hold.

#![allow(unsafe_code, reason = "the hint is an intrinsic, though it cannot fault and changes nothing")]

/// The bytes that one hint loads, on x86-64 processors.
const CACHE_LINE: usize = 64;

/// Begins to load a value or a slice, or the place where an empty slice would grow.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<i8>();
    for line in 0..(start.addr() % CACHE_LINE + size_of_val(value).max(1)).div_ceil(CACHE_LINE) {
        hint(start.wrapping_add(line * CACHE_LINE));
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn hint(address: *const i8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 processor has the instruction, and it accepts any address.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address) }
}

#[cfg(not(target_arch = "x86_64"))]
fn hint(_address: *const i8) {}
