//! A filter's file in numbered chunks, for clients that copy it one command at a time.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroU16;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Error, Export, Result, Upload, record};

const MAGIC: &[u8] = b"bloomgate dump 1";
/// The iterator after the last chunk. It needs nothing remembered.
const DONE: u64 = 1;
/// Iterators stay within what a JavaScript number holds exactly.
const ITERATORS: u64 = 1 << 52;
const IDLE_MS: u64 = 10 * 60_000;
const MAX_UNDER_WAY: usize = 1_000;

#[derive(Serialize, Deserialize)]
struct Chunk<'a> {
    place: Place,
    #[serde(with = "serde_bytes")]
    piece: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Place {
    /// Random, and the same for all chunks of one dump.
    dump: u64,
    number: u64,
    expansion: Option<NonZeroU16>,
}

/// The dumps and loads that are under way.
#[derive(Default)]
pub(crate) struct Dumps {
    outgoing: Waiting<(Vec<u8>, u64), Export>,
    incoming: Waiting<Vec<u8>, Upload>,
}

/// Transfers, each with the place of its next chunk and the time of its last.
struct Waiting<K, T>(Mutex<HashMap<K, (T, Place, u64)>>);

impl<K, T> Default for Waiting<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, T> Waiting<K, T> {
    fn take(&self, key: &K) -> Option<(T, Place)> {
        self.0.lock().remove(key).map(|(transfer, place, _)| (transfer, place))
    }

    fn keep(&self, key: K, transfer: T, last: Place, now_ms: u64) -> Result<()> {
        let mut waiting = self.0.lock();
        if waiting.len() >= MAX_UNDER_WAY {
            return Err(Error::Dump("too many dumps are unfinished; try again in ten minutes"));
        }
        waiting.insert(key, (transfer, Place { number: last.number + 1, ..last }, now_ms));
        Ok(())
    }

    fn forget_idle(&self, now_ms: u64) {
        self.0.lock().retain(|_, (.., last_ms)| now_ms.saturating_sub(*last_ms) < IDLE_MS);
    }
}

impl Dumps {
    pub fn forget_idle(&self, now_ms: u64) {
        self.outgoing.forget_idle(now_ms);
        self.incoming.forget_idle(now_ms);
    }

    /// The next iterator and chunk. `begin` gives the file and the filter's expansion.
    pub fn next_chunk(
        &self,
        (name, iterator): (&[u8], u64),
        now_ms: u64,
        begin: impl FnOnce() -> Result<(Export, Option<NonZeroU16>)>,
    ) -> Result<(u64, Vec<u8>)> {
        let (mut export, place) = match iterator {
            DONE => return Ok((0, Vec::new())),
            0 => {
                let (export, expansion) = begin()?;
                let dump = getrandom::u64().map_err(std::io::Error::from)?;
                (export, Place { dump, number: 0, expansion })
            }
            _ => self.outgoing.take(&(name.to_vec(), iterator)).ok_or(Error::Dump(
                "no dump of this filter is at that iterator; start again from 0",
            ))?,
        };
        let mut chunk = MAGIC.to_vec();
        record::encode(&Chunk { place, piece: &export.next().unwrap_or_default() }, &mut chunk);
        chunk.extend(crc32fast::hash(&chunk).to_le_bytes());
        if export.remaining_bytes() == 0 {
            return Ok((DONE, chunk));
        }
        let next = DONE + 1 + place.dump % ITERATORS + place.number;
        self.outgoing.keep((name.to_vec(), next), export, place, now_ms)?;
        Ok((next, chunk))
    }

    /// Takes a chunk, and gives the file once it is whole. After an error the load must begin again.
    pub fn load_chunk(
        &self,
        name: &[u8],
        chunk: &[u8],
        now_ms: u64,
        begin: impl FnOnce() -> Upload,
    ) -> Result<Option<Upload>> {
        let under_way = self.incoming.take(&name.to_vec());
        let mut fields = chunk.strip_prefix(MAGIC).ok_or(Error::Dump(
            "this is no chunk from bloomgate; RedisBloom's dumps cannot be loaded, because its bits \
             are laid out differently, so add the items again",
        ))?;
        let (checked, checksum) = chunk.split_at(chunk.len() - 4);
        if checksum != crc32fast::hash(checked).to_le_bytes() {
            return Err(Error::Dump("the chunk is damaged; load the dump again from its start"));
        }
        let Chunk { place, piece } = record::decode(&mut fields)?;
        let mut upload = match under_way.filter(|(_, expected)| *expected == place) {
            Some((upload, _)) => upload,
            None if place.number == 0 => begin(),
            None => {
                return Err(Error::Dump("a chunk is missing; load the dump again from its start"));
            }
        };
        upload.expansion = place.expansion;
        upload.feed(piece)?;
        if upload.is_whole() {
            return Ok(Some(upload));
        }
        self.incoming.keep(name.to_vec(), upload, place, now_ms).map(|()| None)
    }
}
