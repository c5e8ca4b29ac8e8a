//! An input's bytes: opened, decompressed and decoded, with a look ahead at their start.

use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek};
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Encoding;
use crate::encoding::UTF_8_MARK;

const READ_BYTES: usize = 128 << 10;
#[cfg(target_os = "linux")]
const PIPE_BYTES: usize = 1 << 20;

pub(crate) type Reader = Box<dyn Read + Send>;

pub(crate) fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    pub(crate) fn named_by(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// An open input.
pub(crate) struct Input {
    /// What has been read ahead and not yet skipped.
    pub(crate) head: Vec<u8>,
    /// Whether `head` reaches the end.
    pub(crate) ended: bool,
    reader: Reader,
    /// The same bytes as a range of a file, for as long as they are neither compressed nor decoded.
    pub(crate) stored: Option<(Arc<File>, Range<u64>)>,
    /// How much has been read of the input as it is on disk.
    pub(crate) consumed: Arc<AtomicU64>,
}

impl Input {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = Arc::new(if is_stdin(path) { stdin()? } else { File::open(path)? });
        let metadata = file.metadata()?;
        // At its default 64 KiB, a pipe's writer and reader mostly wait for each other. Other files refuse.
        #[cfg(target_os = "linux")]
        if rustix::pipe::fcntl_getpipe_size(&file).is_ok_and(|size| size < PIPE_BYTES) {
            _ = rustix::pipe::fcntl_setpipe_size(&file, PIPE_BYTES);
        }
        // Files that the kernel makes up have no size, and are read as streams.
        let stored = if metadata.is_file() && metadata.len() > 0 {
            Some((file.clone(), (&*file).stream_position()?..metadata.len()))
        } else {
            None
        };
        let consumed = Arc::<AtomicU64>::default();
        let reader = Box::new(Counted(file, consumed.clone()));
        let mut bytes = Self { head: Vec::new(), ended: false, reader, stored, consumed };

        // The name counts too: a download that broke off at once has no magic number.
        let compression = if bytes.starts_with(b"\x1f\x8b\x08")? {
            Some(Compression::Gzip)
        } else if bytes.starts_with(b"\x28\xb5\x2f\xfd")?
            || bytes.starts_with(b"\x50\x2a\x4d\x18")?
        {
            Some(Compression::Zstd)
        } else {
            Compression::named_by(path)
        };
        match compression {
            None => Ok(bytes),
            Some(Compression::Gzip) => bytes
                .through(|raw| Ok(Decompressed("gzip", flate2::bufread::MultiGzDecoder::new(raw)))),
            Some(Compression::Zstd) => {
                bytes.through(|raw| Ok(Decompressed("zstd", zstd::Decoder::with_buffer(raw)?)))
            }
        }
    }

    /// Turns the bytes into UTF-8 without a byte-order mark. Says what they were, and if a mark said so.
    pub(crate) fn decode(mut self, unmarked: Encoding) -> io::Result<(Self, Encoding, bool)> {
        for mark in [UTF_8_MARK, b"\xff\xfe", b"\xfe\xff"] {
            self.starts_with(mark)?;
        }
        let (encoding, mark_length) = Encoding::marked_in(&self.head).unwrap_or((unmarked, 0));
        self.skip(mark_length);
        if encoding != Encoding::UTF_8 {
            self = self.through(|raw| Ok(encoding.decode(raw)))?;
        }
        Ok((self, encoding, mark_length > 0))
    }

    /// Reads no further than it must to tell, so that a short first line from a pipe is not held back.
    pub(crate) fn starts_with(&mut self, prefix: &[u8]) -> io::Result<bool> {
        while self.head.len() < prefix.len() && prefix.starts_with(&self.head) && !self.ended {
            self.read_ahead()?;
        }
        Ok(self.head.starts_with(prefix))
    }

    /// Adds one read to `head`.
    pub(crate) fn read_ahead(&mut self) -> io::Result<()> {
        let length = self.head.len();
        self.head.resize(length + length.clamp(16 << 10, READ_BYTES), 0);
        let read = read_some(&mut self.reader, &mut self.head[length..])?;
        self.head.truncate(length + read);
        self.ended = read == 0;
        Ok(())
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.head.drain(..count);
        if let Some((_, range)) = &mut self.stored {
            range.start += count as u64;
        }
    }

    pub(crate) fn into_reader(self) -> Reader {
        // A terminal would wait for a second end of input.
        let rest = if self.ended { Box::new(io::empty()) } else { self.reader };
        Box::new(Cursor::new(self.head).chain(rest))
    }

    fn through<R: Read + Send + 'static>(
        self,
        convert: impl FnOnce(BufReader<Reader>) -> io::Result<R>,
    ) -> io::Result<Self> {
        let consumed = self.consumed.clone();
        let reader = Box::new(convert(BufReader::with_capacity(READ_BYTES, self.into_reader()))?);
        Ok(Self { head: Vec::new(), ended: false, reader, stored: None, consumed })
    }
}

/// One read, which gives what a pipe has ready and does not wait to fill the buffer.
pub(crate) fn read_some(reader: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match reader.read(buffer) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Fills the buffer from a place in a file, whatever other threads read from it.
pub(crate) fn read_exact_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    At(file, offset).read_exact(buffer).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => {
            io::Error::new(error.kind(), "the file shrank while it was being read")
        }
        _ => error,
    })
}

/// Reads on from a place in a file without using the file's own position.
pub(crate) struct At<F>(pub(crate) F, pub(crate) u64);

impl<F: Deref<Target = File>> Read for At<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&*self.0, buffer, self.1)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(&*self.0, buffer, self.1)?;
        self.1 += read as u64;
        Ok(read)
    }
}

/// Standard input as a file, so that `< FILE` is read on all cores too.
pub(crate) fn stdin() -> io::Result<File> {
    as_file(io::stdin())
}

#[cfg(unix)]
pub(crate) fn as_file(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
pub(crate) fn as_file(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

struct Counted(Arc<File>, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.0.read(buffer)?;
        self.1.fetch_add(read as u64, Ordering::Relaxed);
        Ok(read)
    }
}

/// Puts the kind of compression into a decoder's terse errors.
struct Decompressed<R>(&'static str, R);

impl<R: Read> Read for Decompressed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.1.read(buffer).map_err(|error| {
            let message = match error.kind() {
                _ if error.raw_os_error().is_some() => return error,
                ErrorKind::UnexpectedEof => format!("the {} data is truncated", self.0),
                _ => format!("cannot decompress it as {}: {error}", self.0),
            };
            io::Error::new(error.kind(), message)
        })
    }
}
