//! A job's rows on their way into its target, compressed if the target's name says so.

use std::fs::File;
use std::io::{self, Write};

use crate::error::{Error, Result};
use crate::input::Compression;
use crate::parallel::map_in_parallel;

/// Pieces are compressed side by side, each as a gzip member or zstd frame of its own.
const PIECE_BYTES: usize = 512 << 10;
const MOST_PIECES: usize = 16;
/// Above this level, compressing takes far longer for a few bytes less.
const GZIP_LEVEL: u32 = 3;

pub(crate) struct Output<'a> {
    file: &'a File,
    compression: Option<Compression>,
    threads: usize,
    /// Never empty once something was written, so that the last piece is empty only if there is no other.
    waiting: Vec<u8>,
}

impl<'a> Output<'a> {
    pub(crate) fn new(file: &'a File, compression: Option<Compression>, threads: usize) -> Self {
        Self { file, compression, threads, waiting: Vec::new() }
    }

    pub(crate) fn finish(mut self) -> Result<()> {
        self.compress_waiting().map_err(Error::Write)
    }

    fn compress_waiting(&mut self) -> io::Result<()> {
        let Some(compression) = self.compression else { return Ok(()) };
        let count = self.waiting.len().div_ceil(PIECE_BYTES).max(1);
        let pieces = map_in_parallel(self.threads, count, |(), index| {
            let rest = &self.waiting[index * PIECE_BYTES..];
            compress(compression, &rest[..rest.len().min(PIECE_BYTES)])
        })?;
        self.waiting.clear();
        pieces.iter().try_for_each(|piece| self.file.write_all(piece))
    }
}

impl Write for Output<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.compression.is_none() || bytes.is_empty() {
            return self.file.write(bytes);
        }
        let full = (4 * self.threads).min(MOST_PIECES) * PIECE_BYTES;
        if self.waiting.len() == full {
            self.compress_waiting()?;
        }
        let count = bytes.len().min(full - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..count]);
        Ok(count)
    }

    /// Only a file that nobody can see yet is compressed, so nothing needs to reach it before the end.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn compress(compression: Compression, piece: &[u8]) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Gzip => {
            let level = flate2::Compression::new(GZIP_LEVEL);
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), level);
            encoder.write_all(piece)?;
            encoder.finish()
        }
        Compression::Zstd => {
            let mut compressor = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
            compressor.include_checksum(true)?;
            compressor.compress(piece)
        }
    }
}
