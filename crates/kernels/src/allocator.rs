//! The memory allocator that programs which train should use.

/// A training step frees and takes back hundreds of megabytes. The system's allocator returns them to
/// the kernel each time, and clearing them again costs a fifth of the step.
pub use mimalloc::MiMalloc as Allocator;

/// Has the [`Allocator`] keep freed memory for a minute, which is many steps even of a large model.
pub fn keep_freed_memory() {
    /// `mi_option_purge_delay` in `mimalloc.h`, which the bindings leave out.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: it stores one integer in the allocator's table of options.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, 60_000) }
}
