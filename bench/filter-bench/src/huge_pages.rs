//! Gives the peers huge pages too, so that they are timed at their best.

use std::alloc::{GlobalAlloc, Layout, System};

const HUGE_PAGE: usize = 2 << 20;

struct HugePages;

#[global_allocator]
static ALLOCATOR: HugePages = HugePages;

fn widened(layout: Layout) -> Layout {
    if layout.size() < HUGE_PAGE { layout } else { layout.align_to(HUGE_PAGE).unwrap_or(layout) }
}

// SAFETY: this is the system's allocator, given the same wider layout to allocate and to free.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise; the advice covers only the new block and changes no contents.
        unsafe {
            let memory = System.alloc(widened(layout));
            #[cfg(target_os = "linux")]
            if layout.size() >= HUGE_PAGE {
                libc::madvise(memory.cast(), layout.size(), libc::MADV_HUGEPAGE);
            }
            memory
        }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, widened(layout)) }
    }
}
