//! Cutting an input's bytes into blocks, wherever the rows may end.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::input::{Input, read_exact_at, read_some};
use crate::pipeline::Schedule;
use crate::relay::lock;

/// Room before a block's bytes for the start of its first row, which the block before it holds.
pub(super) const HEADROOM: usize = 4096;

pub(super) enum Blocks {
    /// Each thread reads its own blocks, straight into its cache.
    Stored { file: Arc<File>, range: Range<u64>, block_bytes: u64 },
    /// A thread of its own reads ahead into a ring. Each read is a block, so a slow pipe's rows never wait.
    Streamed { ring: Arc<[Mutex<Slot>]>, schedule: Arc<Schedule> },
}

pub(super) struct Slot {
    buffer: Vec<u8>,
    read: io::Result<Extent>,
}

#[derive(Default)]
pub(super) struct Extent {
    /// The block is `buffer[HEADROOM..end]`.
    pub(super) end: usize,
    pub(super) is_last: bool,
    pub(super) bytes_read: u64,
}

impl Blocks {
    pub(super) fn offer(mut bytes: Input, schedule: &Arc<Schedule>) -> io::Result<Self> {
        let block_bytes = schedule.sizes.block_bytes;
        if let Some((file, range)) = bytes.stored.take() {
            let block_bytes = block_bytes as u64;
            schedule
                .offer(range.end.saturating_sub(range.start).div_ceil(block_bytes).max(1), true);
            return Ok(Self::Stored { file, range, block_bytes });
        }
        let empty_slot = |_| Mutex::new(Slot { buffer: Vec::new(), read: Ok(Extent::default()) });
        let ring: Arc<[_]> = (0..schedule.sizes.window).map(empty_slot).collect();
        let blocks = Self::Streamed { ring: ring.clone(), schedule: schedule.clone() };
        let schedule = schedule.clone();
        // Never joined: a scan that stops must not wait for a silent pipe.
        thread::Builder::new()
            .name("read".into())
            .spawn(move || stream(bytes, &ring, &schedule))?;
        Ok(blocks)
    }

    /// The file, if it can be read again and is worth keeping open for that.
    pub(super) fn large_file(&self) -> Option<&Arc<File>> {
        match self {
            Self::Stored { file, range, block_bytes } if range.end / block_bytes >= 256 => {
                Some(file)
            }
            _ => None,
        }
    }

    pub(super) fn read(&self, block: u64, buffer: &mut Vec<u8>) -> io::Result<Extent> {
        match self {
            Self::Stored { file, range, block_bytes } => {
                let start = range.start + block * block_bytes;
                let length = range.end.saturating_sub(start).min(*block_bytes);
                read_exact_at(file, room(buffer, length as usize), start)?;
                let bytes_read = start + length;
                Ok(Extent {
                    end: HEADROOM + length as usize,
                    is_last: bytes_read >= range.end,
                    bytes_read,
                })
            }
            Self::Streamed { ring, schedule } => {
                let mut slot = lock(&ring[schedule.slot(block)]);
                std::mem::swap(buffer, &mut slot.buffer);
                std::mem::replace(&mut slot.read, Ok(Extent::default()))
            }
        }
    }
}

fn stream(bytes: Input, ring: &[Mutex<Slot>], schedule: &Schedule) {
    let consumed = bytes.consumed.clone();
    let mut reader = bytes.into_reader();
    for block in (0..).take_while(|_| schedule.wait_for_room()) {
        let mut slot = lock(&ring[schedule.slot(block)]);
        slot.read = read_some(&mut reader, room(&mut slot.buffer, schedule.sizes.block_bytes)).map(
            |length| Extent {
                end: HEADROOM + length,
                is_last: length == 0,
                bytes_read: consumed.load(Ordering::Relaxed),
            },
        );
        let is_last = slot.read.as_ref().map_or(true, |extent| extent.is_last);
        drop(slot);
        schedule.offer(1, is_last);
        if is_last {
            break;
        }
    }
}

fn room(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < HEADROOM + length {
        *buffer = vec![0; HEADROOM + length];
    }
    &mut buffer[HEADROOM..HEADROOM + length]
}
