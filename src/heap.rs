//! Tunes glibc's allocator for a short process. Left alone, taking pages from the system costs a tenth of a run.
//!
//! This changes the whole process, so only a command's `main` may switch it on. Elsewhere it does nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const HUGE_PAGE: usize = 2 << 20;

/// What is prepared for each thread. The heap of any but the first cannot hold much more in one piece.
const BLOCK: usize = 30 << 20;

/// What is prepared for the first thread besides, for each byte of input, as one function may be all of it.
const BYTES_PER_INPUT_BYTE: u64 = 160;

/// The most that this comes to.
const MOST_FOR_INPUT: u64 = 1 << 30;

/// An input of this size fills a huge page.
const WORTH_HUGE_PAGES: u64 = 64 << 10;

/// A bit for each of the first workers whose heap is still to be prepared.
static UNPREPARED: AtomicU64 = AtomicU64::new(0);

/// Makes ready to compile an input of this size: memory that is freed is kept, and it comes in huge pages.
pub(crate) fn tune(input_bytes: u64) {
    if input_bytes >= WORTH_HUGE_PAGES {
        system::keep_freed_memory();
        prepare_next(BLOCK + input_bytes.saturating_mul(BYTES_PER_INPUT_BYTE).min(MOST_FOR_INPUT) as usize);
        // The first worker is this thread.
        UNPREPARED.store(!1, Relaxed);
    }
}

/// Prepares the heap of the thread with this index in a pool. The threads of later pools inherit those heaps.
pub(crate) fn prepare_worker(index: usize) {
    let own = 1u64.unbounded_shl(index as u32);
    if UNPREPARED.fetch_and(!own, Relaxed) & own != 0 {
        prepare_next(BLOCK);
    }
}

/// Borrows the memory that this thread will allocate next, to ask for huge pages in it. Only what is used costs any.
fn prepare_next(bytes: usize) {
    let mut block = Vec::<u8>::new();
    if block.try_reserve_exact(bytes).is_ok() {
        let unaligned = block.as_ptr().align_offset(HUGE_PAGE);
        system::prefer_huge_pages(&mut block.spare_capacity_mut()[unaligned..]);
        // What lies before the first huge page is never used.
        block.shrink_to(unaligned);
        std::mem::forget(block);
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod system {
    use std::mem::MaybeUninit;

    pub fn keep_freed_memory() {
        let settings = [(libc::M_MMAP_MAX, 0), (libc::M_TRIM_THRESHOLD, i32::MAX), (libc::M_TOP_PAD, 4 << 20)];
        for (setting, bytes) in settings {
            // SAFETY: `mallopt` takes no pointers, and locks the allocator itself.
            unsafe { libc::mallopt(setting, bytes) };
        }
    }

    pub fn prefer_huge_pages(memory: &mut [MaybeUninit<u8>]) {
        // SAFETY: the memory is ours, and this advice never changes what it holds.
        unsafe { libc::madvise(memory.as_mut_ptr().cast(), memory.len(), libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod system {
    pub fn keep_freed_memory() {}

    pub fn prefer_huge_pages(_: &mut [std::mem::MaybeUninit<u8>]) {}
}
