//! Past the memory limit, where answers may wait: a hybrid hash join.
//!
//! A full set takes no more keys. Those that it lacks are dealt by hash to partitions on disk, so that equal keys
//! meet in one, in their order. Once the input has ended, each partition is worked through with an empty set, and
//! dealt out again if that fills too. It leaves a verdict for each key that was asked about, in the same order.

use std::sync::Arc;

use bloomgate_filter::{KeyHasher, KeyRanges, Keys};

use super::set::{KeySet, Probe, share};
use super::tape::{Replay, Tape};
use super::{Action, Verdict};
use crate::Scratch;
use crate::disk::DiskFile;
use crate::error::Result;
use crate::job::random_seed;

/// How one set and its partitions share some memory.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) set_bytes: usize,
    pub(super) piece_bytes: usize,
    partitions: usize,
}

impl Limits {
    pub(super) fn within(bytes: usize) -> Self {
        const PIECE_BYTES: usize = 64 << 10;
        let partitions = (bytes / 8 / PIECE_BYTES).clamp(16, 128);
        let piece_bytes = (bytes / 8 / partitions).clamp(2 << 10, PIECE_BYTES);
        Self {
            set_bytes: bytes - (partitions * piece_bytes).min(bytes / 2),
            piece_bytes,
            partitions,
        }
    }
}

pub(super) struct Partition {
    /// Keys that were learnt. They come before all the others.
    pub(super) known: Tape,
    asked: Tape,
}

/// A set, and the partitions that it has once it is full.
#[derive(Default)]
pub(super) struct Hybrid {
    pub(super) set: KeySet,
    pub(super) partitions: Vec<Partition>,
}

impl Hybrid {
    pub(super) fn take(
        &mut self,
        action: Action,
        keys: &impl Keys,
        probes: &[Probe],
        verdicts: &mut [Verdict],
        (limits, scratch): (Limits, &Scratch),
    ) -> Result<()> {
        if self.partitions.is_empty() && action != Action::Find {
            if self.set.has_room(probes.len(), limits.set_bytes) {
                return self.set.insert(keys, probes, verdicts);
            }
            let file = Arc::new(scratch.file()?);
            let tape = || Tape::new(&file, limits.piece_bytes);
            self.partitions
                .resize_with(limits.partitions, || Partition { known: tape(), asked: tape() });
        }
        self.set.find(keys, probes, verdicts);
        if self.partitions.is_empty() {
            return Ok(());
        }
        for &Probe { tag, index } in probes {
            let verdict = &mut verdicts[index as usize];
            if *verdict == Verdict::ABSENT {
                let number = share(tag, self.partitions.len());
                let Partition { known, asked } = &mut self.partitions[number];
                let tape = if action == Action::Learn { known } else { asked };
                tape.push_key(keys.key(index as usize))?;
                *verdict = Verdict(number as u8);
            }
        }
        Ok(())
    }

    pub(super) fn end_learning(&mut self) -> Result<()> {
        self.partitions.iter_mut().try_for_each(|partition| partition.known.seal())
    }

    pub(super) fn end_asking(&mut self) -> Result<Vec<Partition>> {
        self.partitions.iter_mut().try_for_each(|partition| partition.asked.seal())?;
        Ok(std::mem::take(&mut self.partitions))
    }
}

/// Sees keys with their verdicts before those are final, and may make an absent one present.
pub(crate) type Review<'a> = &'a (dyn Fn(&KeyRanges, &mut [Verdict]) -> Result<()> + Sync);

/// What it takes to work through partitions.
pub(super) struct Decider<'a> {
    pub(super) action: Action,
    pub(super) limits: Limits,
    pub(super) scratch: &'a Scratch,
    pub(super) review: Review<'a>,
    /// For verdicts, which outlast the keys' files.
    pub(super) file: Arc<DiskFile>,
    /// The size of a piece of the verdicts that are returned, of which many are read at once.
    pub(super) piece_bytes: usize,
}

impl Decider<'_> {
    /// Whether each key that was asked about is present. `hybrid` only lends its memory.
    pub(super) fn decide(&self, partition: Partition, hybrid: &mut Hybrid) -> Result<Replay> {
        let mut first = Tape::new(&self.file, self.piece_bytes);
        let count = partition.asked.keys;
        if count == 0 {
            return Replay::new(first);
        }
        hybrid.set.clear();
        // These keys agree in the bits that brought them here.
        let hasher = KeyHasher::new(random_seed());
        let (mut probes, mut verdicts) = (Vec::new(), Vec::new());
        for (action, tape) in [(Action::Learn, partition.known), (self.action, partition.asked)] {
            tape.each_chunk(|chunk| {
                chunk.hash(&hasher);
                probes.clear();
                probes.extend(
                    chunk.hashes.iter().enumerate().map(|(index, &hash)| Probe::new(hash, index)),
                );
                verdicts.clear();
                verdicts.resize(probes.len(), Verdict::ABSENT);
                hybrid.take(
                    action,
                    &chunk.keys(),
                    &probes,
                    &mut verdicts,
                    (self.limits, self.scratch),
                )?;
                if action == Action::Learn {
                    return Ok(());
                }
                (self.review)(&chunk.keys(), &mut verdicts)?;
                first.push_verdicts(&verdicts)
            })?;
            hybrid.end_learning()?;
        }
        let (mut first, parts) = (Replay::new(first)?, hybrid.end_asking()?);
        if parts.is_empty() {
            return Ok(first);
        }

        let decided = parts.into_iter().map(|part| self.decide(part, hybrid));
        let mut decided = decided.collect::<Result<Vec<_>>>()?;
        let mut whole = Tape::new(&self.file, self.piece_bytes);
        for start in (0..count).step_by(4096) {
            verdicts.clear();
            for _ in start..count.min(start + 4096) {
                verdicts.push(first.next()?.settled(&mut decided)?);
            }
            whole.push_verdicts(&verdicts)?;
        }
        Replay::new(whole)
    }
}
