//! Checksummed runs of bytes, which are read whole or not at all.

use std::io::{self, Read};

const HEAD_BYTES: usize = 24;

/// A place in a file of frames.
pub(crate) struct Frames {
    /// Secret, so that no name or filter within a frame can pass for the head of another.
    salt: u64,
    offset: u64,
}

pub(crate) enum Next {
    Frame(Vec<u8>),
    End,
    /// The rest of the file is no frame, as when a write was cut short.
    Torn,
    /// A frame is broken, and a sound one follows.
    Damaged,
}

impl Frames {
    pub fn new(salt: u64) -> Self {
        Self { salt, offset: 0 }
    }

    pub fn offset(&self) -> u64 {
        self.offset
    }

    fn head(&self, offset: u64, length: u64, checksum: u32) -> [u8; HEAD_BYTES] {
        let mut head = [0; HEAD_BYTES];
        head[..16].copy_from_slice([offset, length].map(u64::to_le_bytes).as_flattened());
        head[16..20].copy_from_slice(&checksum.to_le_bytes());
        let own = crc32fast::hash(&[&self.salt.to_le_bytes(), &head[..20]].concat());
        head[20..].copy_from_slice(&own.to_le_bytes());
        head
    }

    /// The length and checksum of the frame that `bytes` begin, if they are a head for `offset`.
    fn read_head(&self, bytes: &[u8], offset: u64) -> Option<(u64, u32)> {
        let (length, rest) = bytes.strip_prefix(&offset.to_le_bytes())?.split_first_chunk()?;
        let (length, checksum) =
            (u64::from_le_bytes(*length), u32::from_le_bytes(*rest.first_chunk()?));
        bytes.starts_with(&self.head(offset, length, checksum)).then_some((length, checksum))
    }

    /// The next frame of the file.
    pub fn wrap(&mut self, payload: &[u8]) -> Vec<u8> {
        let head = self.head(self.offset, payload.len() as u64, crc32fast::hash(payload));
        self.offset += (HEAD_BYTES + payload.len()) as u64;
        [&head, payload].concat()
    }

    pub fn read(&mut self, file: &mut dyn Read) -> io::Result<Next> {
        let (mut head, mut payload) = (Vec::new(), Vec::new());
        if file.take(HEAD_BYTES as u64).read_to_end(&mut head)? == 0 {
            return Ok(Next::End);
        }
        if let Some((length, checksum)) = self.read_head(&head, self.offset) {
            file.take(length).read_to_end(&mut payload)?;
            if payload.len() as u64 == length && crc32fast::hash(&payload) == checksum {
                self.offset += (HEAD_BYTES + payload.len()) as u64;
                return Ok(Next::Frame(payload));
            }
        }
        // A frame is begun only when the one before is synced, so a later head proves that this one was whole.
        let mut rest = [head, payload].concat();
        file.read_to_end(&mut rest)?;
        let is_head = |at: usize| self.read_head(&rest[at..], self.offset + at as u64).is_some();
        Ok(if (1..rest.len()).any(is_head) { Next::Damaged } else { Next::Torn })
    }
}
