//! Bytes that are written once and read back in order. Many tapes share a temporary file.

use std::sync::Arc;

use super::Verdict;
use super::record::{self, Chunk};
use crate::disk::DiskFile;
use crate::error::Result;

pub(super) struct Tape {
    file: Arc<DiskFile>,
    /// The offset and length of each piece that is on disk. None ends inside a record.
    pieces: Vec<(u64, usize)>,
    buffer: Vec<u8>,
    piece_bytes: usize,
    pub(super) keys: u64,
}

impl Tape {
    pub(super) fn new(file: &Arc<DiskFile>, piece_bytes: usize) -> Self {
        Self { file: file.clone(), pieces: Vec::new(), buffer: Vec::new(), piece_bytes, keys: 0 }
    }

    #[inline]
    pub(super) fn push_key(&mut self, key: &[u8]) -> Result<()> {
        self.make_room(record::size(key))?;
        record::append(key, &mut self.buffer);
        self.keys += 1;
        Ok(())
    }

    pub(super) fn push_verdicts(&mut self, verdicts: &[Verdict]) -> Result<()> {
        for piece in verdicts.chunks(self.piece_bytes / 4) {
            self.make_room(piece.len())?;
            self.buffer.extend(piece.iter().map(|verdict| verdict.0));
        }
        Ok(())
    }

    #[inline]
    fn make_room(&mut self, bytes: usize) -> Result<()> {
        if self.buffer.len() + bytes > self.buffer.capacity().min(self.piece_bytes) {
            self.write_buffer()?;
            // It may have grown for one long key.
            self.buffer.shrink_to(self.piece_bytes);
            self.buffer.reserve_exact(self.piece_bytes);
        }
        Ok(())
    }

    fn write_buffer(&mut self) -> Result<()> {
        if !self.buffer.is_empty() {
            self.pieces.push((self.file.append(&self.buffer)?, self.buffer.len()));
            self.buffer.clear();
        }
        Ok(())
    }

    /// Writes out the buffer and frees it. Only what was pushed before this can be read.
    pub(super) fn seal(&mut self) -> Result<()> {
        self.write_buffer()?;
        self.buffer = Vec::new();
        Ok(())
    }

    fn read(&self, piece: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let &(offset, length) = self.pieces.get(piece).ok_or_else(|| self.file.damaged())?;
        bytes.resize(length, 0);
        self.file.read_at(bytes, offset)
    }

    pub(super) fn each_chunk(&self, mut visit: impl FnMut(&mut Chunk) -> Result<()>) -> Result<()> {
        let mut chunk = Chunk::default();
        (0..self.pieces.len()).try_for_each(|piece| {
            self.read(piece, &mut chunk.bytes)?;
            chunk.parse();
            visit(&mut chunk)
        })
    }
}

/// Reads a tape of verdicts.
pub(super) struct Replay {
    tape: Tape,
    next_piece: usize,
    bytes: Vec<u8>,
    at: usize,
}

impl Replay {
    pub(super) fn new(mut tape: Tape) -> Result<Self> {
        tape.seal()?;
        Ok(Self { tape, next_piece: 0, bytes: Vec::new(), at: 0 })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Verdict> {
        if self.at == self.bytes.len() {
            self.tape.read(self.next_piece, &mut self.bytes)?;
            (self.next_piece, self.at) = (self.next_piece + 1, 0);
        }
        self.at += 1;
        Ok(Verdict(self.bytes[self.at - 1]))
    }
}
