//! The command's allocator: mimalloc, through its plain entry points where those will do.
//!
//! The `mimalloc` crate uses only the aligned ones. Their checks add 2 to 6% to the instructions of a large plan or
//! `validate`.

use std::alloc::{GlobalAlloc, Layout};

use libmimalloc_sys::{
    mi_free, mi_malloc, mi_malloc_aligned, mi_realloc, mi_realloc_aligned, mi_zalloc, mi_zalloc_aligned,
};

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

struct Allocator;

/// However mimalloc is configured, each block is aligned to a word.
fn is_plain(layout: Layout) -> bool {
    layout.align() <= align_of::<usize>()
}

// SAFETY: Each call returns null or a block of at least the size asked for, aligned as `is_plain` says or as it was
// told. mimalloc is thread-safe and never unwinds. Callers promise that a pointer came from here, with its layout, and
// blocks of both kinds are freed alike.
#[expect(unsafe_code, reason = "an allocator cannot be written without it")]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let size = layout.size();
        unsafe { if is_plain(layout) { mi_malloc(size) } else { mi_malloc_aligned(size, layout.align()) } }.cast()
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let size = layout.size();
        unsafe { if is_plain(layout) { mi_zalloc(size) } else { mi_zalloc_aligned(size, layout.align()) } }.cast()
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (block, align) = (block.cast(), layout.align());
        unsafe { if is_plain(layout) { mi_realloc(block, size) } else { mi_realloc_aligned(block, size, align) } }
            .cast()
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { mi_free(block.cast()) }
    }
}

#[cfg(test)]
mod tests {
    /// Grows vectors of `T` through many sizes, and keeps them all so that they take different places in a page.
    fn stays_aligned_and_whole<T: Copy + PartialEq + std::fmt::Debug>(item: T) {
        let mut vectors: Vec<_> = (1..200).map(|length| vec![item; length]).collect();
        for vector in &mut vectors {
            assert!(vector.as_ptr().is_aligned());
            vector.reserve_exact(vector.len() + 1);
            assert!(vector.as_ptr().is_aligned() && vector.iter().all(|it| *it == item));
        }
    }

    #[test]
    fn blocks_have_the_alignment_of_their_types() {
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[repr(align(256))]
        struct Wide(u8);

        for number in [0_u8, 7] {
            stays_aligned_and_whole(number);
            stays_aligned_and_whole(u64::from(number));
            stays_aligned_and_whole(u128::from(number));
            stays_aligned_and_whole(Wide(number));
        }
    }
}
