//! Zeroed memory that goes straight back to the system, on huge pages when there is enough of it.

use std::ops::{Deref, DerefMut, Range};

use memmap2::MmapMut;

use crate::error::{Error, Result};

pub(super) const HUGE_PAGE: usize = 2 << 20;

pub(super) struct Pages {
    map: MmapMut,
    used: Range<usize>,
}

impl Pages {
    pub(super) fn zeroed(bytes: usize) -> Result<Self> {
        let slack = if bytes < HUGE_PAGE { 0 } else { HUGE_PAGE };
        let map = MmapMut::map_anon(bytes + slack).map_err(|cause| {
            Error::Memory(format!("no memory for more keys: {cause}; give a smaller --memory"))
        })?;
        let start = if slack == 0 { 0 } else { map.as_ptr().align_offset(HUGE_PAGE) };
        // Where this is refused the memory is only slower.
        #[cfg(target_os = "linux")]
        if slack > 0 {
            _ = map.advise(memmap2::Advice::HugePage);
        }
        Ok(Self { map, used: start..start + bytes })
    }
}

impl Deref for Pages {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.map[self.used.clone()]
    }
}

impl DerefMut for Pages {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.map[self.used.clone()]
    }
}
