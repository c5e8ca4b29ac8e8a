//! A filter's file, taken in pieces.

use std::num::NonZeroU16;
use std::sync::Arc;

use bloomgate_filter::{Decoder, Error as FileError, Header, WindowClock};

use crate::budget::{Budget, Charge};
use crate::entry::Body;
use crate::generation::Generation;
use crate::shape::{Shape, Shapes};
use crate::{Error, Result};

/// More than any header has.
const HEAD_BYTES: usize = 16 << 10;

/// Reads a file straight into the memory of its filter, which counts against the limit from the start.
pub struct Upload {
    budget: Budget,
    /// The start of a header that a piece ended in.
    head: Vec<u8>,
    clock: Option<WindowClock>,
    header: Option<Header>,
    reading: Option<(Decoder, Charge)>,
    generations: Vec<Arc<Generation>>,
    /// A file does not say this.
    pub(crate) expansion: Option<NonZeroU16>,
}

impl Upload {
    pub(crate) fn new(budget: Budget) -> Self {
        let (head, generations) = <_>::default();
        Self {
            budget,
            head,
            clock: None,
            header: None,
            reading: None,
            generations,
            expansion: None,
        }
    }

    /// Takes the next piece, of any size.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let taken = match self.reading.take() {
                Some((decoder, charge)) => self.feed_bits(decoder, charge, bytes)?,
                None if self.is_whole() => {
                    self.generations.clear();
                    return Err(FileError::Damaged("there are bytes after its end").into());
                }
                None => self.feed_head(&bytes[..bytes.len().min(HEAD_BYTES)])?,
            };
            bytes = &bytes[taken..];
        }
        Ok(())
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.generations.len() > usize::from(self.clock.is_some())
    }

    fn feed_bits(&mut self, mut decoder: Decoder, charge: Charge, bytes: &[u8]) -> Result<usize> {
        let taken = decoder.feed(bytes)?;
        if decoder.remaining_bytes() > 0 {
            self.reading = Some((decoder, charge));
        } else {
            self.generations.push(Generation::new(decoder.finish()?, charge));
        }
        Ok(taken)
    }

    fn feed_head(&mut self, bytes: &[u8]) -> Result<usize> {
        let head = [&self.head, bytes].concat();
        let mut rest = &head[..];
        match self.read_head(&mut rest) {
            Err(Error::Filter(FileError::Truncated)) => {
                self.head = head;
                Ok(bytes.len())
            }
            read => {
                self.head.clear();
                read.map(|()| bytes.len() - rest.len())
            }
        }
    }

    fn read_head(&mut self, bytes: &mut &[u8]) -> Result<()> {
        let (whole, is_first) = (*bytes, self.clock.is_none());
        let header = match Header::read(&mut *bytes) {
            Err(FileError::WrongKind { .. } | FileError::NotAFilter) if is_first => {
                *bytes = whole;
                self.clock = Some(WindowClock::read(bytes)?);
                return Ok(());
            }
            header => header?,
        };
        let first = self.header.get_or_insert_with(|| header.clone());
        if (first.plan(), first.seed(), first.rule())
            != (header.plan(), header.seed(), header.rule())
        {
            return Err(FileError::Damaged("its two windows are not alike").into());
        }
        let charge = self.budget.charge(header.bytes())?;
        self.reading = Some((header.decoder()?, charge));
        Ok(())
    }

    pub(crate) fn finish(self, shapes: &Shapes) -> Result<(Arc<Shape>, Body)> {
        let has_begun = self.clock.is_some() || !self.head.is_empty();
        let cause = if has_begun { FileError::Truncated } else { FileError::NotAFilter };
        let header = self.header.ok_or(cause)?;
        let shape = shapes.like(&header, self.expansion, self.clock.map(WindowClock::window))?;
        Ok((shape, Body::of(self.clock, self.generations)?))
    }
}
