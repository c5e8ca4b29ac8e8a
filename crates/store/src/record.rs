//! What the log and the snapshot are made of, in postcard's wire format.
//!
//! The order of variants and of fields is the file format. New variants go at the end.

use std::borrow::Cow;
use std::num::NonZeroU64;

use serde::{Deserialize, Serialize};

use crate::Result;

pub(crate) type Slot = u32;

/// Each says what became of one slot, and depends on no other. That lets a snapshot take its slots at
/// different times.
#[derive(Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    Put {
        slot: Slot,
        #[serde(with = "serde_bytes")]
        name: &'a [u8],
        #[serde(with = "serde_bytes")]
        shape: &'a [u8],
        expires_at: Option<NonZeroU64>,
        content: Content<'a>,
    },
    /// Hashes that were new, eight bytes each.
    Add {
        slot: Slot,
        #[serde(with = "serde_bytes")]
        hashes: &'a [u8],
    },
    Grow {
        slot: Slot,
        #[serde(with = "serde_bytes")]
        layer: [u8; 36],
    },
    Turn {
        slot: Slot,
        epoch: u64,
    },
    Expire {
        slot: Slot,
        at: Option<NonZeroU64>,
    },
    Rename {
        slot: Slot,
        #[serde(with = "serde_bytes")]
        name: &'a [u8],
    },
    Delete {
        slot: Slot,
    },
    /// Deletes every slot.
    Clear,
    /// In a snapshot: the slots since the last page, up to `end`, are as they were at this place in the log.
    Page {
        end: Slot,
        position: u64,
    },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Content<'a> {
    Empty,
    Bare {
        keys: u16,
        #[serde(with = "serde_bytes")]
        bits: &'a [u8],
    },
    Generations {
        epoch: u64,
        parts: Vec<Part<'a>>,
    },
}

/// A generation, as the bytes of a filter file.
#[derive(Serialize, Deserialize)]
pub(crate) enum Part<'a> {
    Inline(#[serde(borrow, with = "serde_bytes")] Cow<'a, [u8]>),
    File(u64),
}

pub(crate) fn encode(value: &impl Serialize, out: &mut Vec<u8>) {
    struct Append<'a>(&'a mut Vec<u8>);

    impl postcard::ser_flavors::Flavor for Append<'_> {
        type Output = ();

        fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
            self.try_extend(&[byte])
        }

        fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
            self.0.extend_from_slice(bytes);
            Ok(())
        }

        fn finalize(self) -> postcard::Result<()> {
            Ok(())
        }
    }

    postcard::serialize_with_flavor(value, Append(out)).expect("every length is known");
}

/// Takes one value off the front of `bytes`.
pub(crate) fn decode<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T> {
    let unreadable = |_| bloomgate_filter::Error::Damaged("a record cannot be read");
    let (value, rest) = postcard::take_from_bytes(bytes).map_err(unreadable)?;
    *bytes = rest;
    Ok(value)
}

/// Appends the record for those of the hashes that were new, if any was.
pub(crate) fn added(slot: Slot, hashes: &[u64], new: &[bool], out: &mut Vec<u8>) {
    // Without a branch, which a mix of new keys and repeats would mispredict.
    let (mut kept, mut count) = (vec![[0; 8]; hashes.len()], 0);
    for (hash, &is_new) in hashes.iter().zip(new) {
        kept[count] = hash.to_le_bytes();
        count += usize::from(is_new);
    }
    if count > 0 {
        encode(&Record::Add { slot, hashes: kept[..count].as_flattened() }, out);
    }
}
