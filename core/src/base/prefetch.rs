//! A hint to the processor. Waiting for memory takes as long as parsing a datagram.

/// Has the processor start to fetch the value, and does not wait for it.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

        use fearless_simd::{Level, kernel};

        const CACHE_LINE: usize = 64;

        kernel!(
            #[inline(always)]
            fn line(sse: Sse2, address: *const i8) {
                _mm_prefetch::<_MM_HINT_T0>(address);
            }
        );
        if let Some(sse) = Level::baseline().as_sse2() {
            for at in 0..size_of_val(value).div_ceil(CACHE_LINE) {
                line(sse, std::ptr::from_ref(value).cast::<i8>().wrapping_add(at * CACHE_LINE));
            }
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
