//! Printing the rows that have a certain verdict, in order, also when some verdicts come only at the end.
//!
//! From the first pending verdict on, batches are held in a temporary file: for each row that may yet be printed
//! its length and where its verdict will be found, and its text unless the input can be read again.

use std::fs::File;
use std::io;
use std::sync::{Arc, mpsc};
use std::thread;

use crate::batch::Row;
use crate::disk::DiskFile;
use crate::error::{Error, Result};
use crate::input::read_exact_at;
use crate::output::Output;
use crate::scan::{Layout, Source};
use crate::seen::{Action, Answers, Decisions, Review, Seen, Verdict};
use crate::{Batch, RowWriter, Scratch, Selection, Step};

/// A length, in bytes or for Parquet in rows; a shard; a verdict. Rows that are passed over share one.
type Entry = [u8; 6];

/// The start of a held batch, as 64-bit words in this order.
struct Head {
    input: u64,
    entries: u64,
    text_bytes: u64,
    /// The first row's place in the input: its offset if the text is to be read there, or its index in Parquet.
    start: u64,
    /// Of the text in the input, or [`INCLUDED`].
    checksum: u64,
}

const HEAD_BYTES: usize = 40;
/// The text follows the entries.
const INCLUDED: u64 = u64::MAX;

/// What is to become of a batch's rows.
pub(crate) enum Choice {
    Now(Selection),
    /// The batch as it is stored, but for the number of its input.
    Later(Vec<u8>),
}

impl Choice {
    /// Chooses the rows whose verdict is `wanted`. One whose key is empty counts as absent.
    pub(crate) fn of(batch: &Batch, answers: &Answers, wanted: Verdict) -> Self {
        let is_wanted = |row: usize| answers.verdicts[row] == wanted;
        match &answers.shards {
            Some(shards) => Self::Later(hold(batch, &answers.verdicts, shards, wanted)),
            None if wanted == Verdict::ABSENT => Self::Now(batch.select_with_empty(is_wanted)),
            None => Self::Now(batch.select(is_wanted)),
        }
    }
}

fn hold(batch: &Batch, verdicts: &[Verdict], shards: &[u8], wanted: Verdict) -> Vec<u8> {
    let unwanted = if wanted == Verdict::ABSENT { Verdict::PRESENT } else { Verdict::ABSENT };
    let mut rows: Vec<(Row, u8, Verdict)> = (0..batch.len())
        .filter(|&index| verdicts[index] != unwanted)
        .map(|index| (batch.rows.keyed[index], shards[index], verdicts[index]))
        .collect();
    if wanted == Verdict::ABSENT && !batch.rows.empty.is_empty() {
        rows.extend(batch.rows.empty.iter().map(|&row| (row, 0, wanted)));
        rows.sort_by_key(|(row, ..)| row.line);
    }
    let is_parquet = matches!(batch.source.layout, Layout::Parquet(_));
    let extent = |row: &Row| {
        if is_parquet { (row.line, row.line + 1) } else { (row.span.start, row.span.end) }
    };
    let first = rows.first().map_or(0, |(row, ..)| extent(row).0);
    let last = rows.last().map_or(0, |(row, ..)| extent(row).1);
    let text_bytes: usize = rows.iter().map(|(row, ..)| row.span.range().len()).sum();
    // Writing and reading a byte costs several times as much as only reading it.
    let stored = batch.stored.as_ref().filter(|_| 4 * text_bytes > (last - first) as usize);
    let has_gaps = is_parquet || stored.is_some();

    let mut held =
        Vec::with_capacity(HEAD_BYTES + 8 * rows.len() + if has_gaps { 0 } else { text_bytes });
    held.resize(HEAD_BYTES, 0);
    let mut push = |length: u32, shard, verdict: Verdict| {
        let [a, b, c, d] = length.to_le_bytes();
        held.extend_from_slice(&[a, b, c, d, shard, verdict.0]);
    };
    let mut at = first;
    for (row, shard, verdict) in &rows {
        let (start, end) = extent(row);
        if has_gaps && start > at {
            push(start - at, 0, unwanted);
        }
        push(end - start, *shard, *verdict);
        at = end;
    }
    let entries = ((held.len() - HEAD_BYTES) / size_of::<Entry>()) as u64;
    let words = if let Some((_, shift)) = stored {
        let text = &batch.bytes[first as usize..last as usize];
        [
            0,
            entries,
            text.len() as u64,
            shift.wrapping_add(first.into()),
            crc32fast::hash(text).into(),
        ]
    } else {
        rows.iter().for_each(|(row, ..)| held.extend_from_slice(&batch.bytes[row.span.range()]));
        [0, entries, text_bytes as u64, batch.first_line - 1 + u64::from(first), INCLUDED]
    };
    held[..HEAD_BYTES].copy_from_slice(bytemuck::bytes_of(&words));
    held
}

/// Prints or holds each batch's choice, in order.
pub(crate) struct Printer<'a> {
    writer: RowWriter<Output<'a>>,
    scratch: &'a Scratch,
    held: Option<Held>,
}

struct Held {
    file: DiskFile,
    batches: u64,
    inputs: Vec<(Arc<Source>, Option<Arc<File>>)>,
}

impl<'a> Printer<'a> {
    pub(crate) fn new(output: Output<'a>, scratch: &'a Scratch) -> Self {
        Self { writer: RowWriter::new(output), scratch, held: None }
    }

    pub(crate) fn take(&mut self, batch: &Batch, choice: Choice) -> Result<()> {
        let mut bytes = match choice {
            Choice::Now(selection) => return self.writer.write(selection),
            Choice::Later(bytes) => bytes,
        };
        let held = match &mut self.held {
            Some(held) => held,
            none => {
                none.insert(Held { file: self.scratch.file()?, batches: 0, inputs: Vec::new() })
            }
        };
        if !held.inputs.last().is_some_and(|(source, _)| Arc::ptr_eq(source, &batch.source)) {
            // An input that does not go with the first is refused now, and not after all the work.
            self.writer.write(batch.select(|_| false))?;
            held.inputs.push((batch.source.clone(), None));
        }
        let input = held.inputs.len() - 1;
        if let Some((file, _)) = &batch.stored {
            held.inputs[input].1 = Some(file.clone());
        }
        bytes[..8].copy_from_slice(&(input as u64).to_ne_bytes());
        held.batches += 1;
        held.file.append(&bytes).map(drop)
    }

    /// Prints the held rows whose verdict turns out to be `wanted`, and completes the output.
    pub(crate) fn finish(
        mut self,
        seen: Seen,
        (action, wanted): (Action, Verdict),
        review: Review,
        watch: &mut dyn FnMut(Step),
    ) -> Result<()> {
        if let Some(held) = self.held.take() {
            watch(Step::Deciding);
            let mut decisions = seen.decide(action, review)?;
            thread::scope(|scope| {
                let (sender, selections) = mpsc::sync_channel(4);
                scope.spawn(move || {
                    let mut offset = 0;
                    for _ in 0..held.batches {
                        let selection = held.read(&mut offset, &mut decisions, wanted);
                        let has_failed = selection.is_err();
                        if sender.send(selection).is_err() || has_failed {
                            break;
                        }
                    }
                });
                selections.into_iter().try_for_each(|selection| {
                    let selection = selection?;
                    watch(Step::Printed(selection.len() as u64));
                    self.writer.write(selection)
                })
            })?;
        }
        self.writer.finish()?.finish()
    }
}

impl Held {
    fn read(
        &self,
        offset: &mut u64,
        decisions: &mut Decisions,
        wanted: Verdict,
    ) -> Result<Selection> {
        let mut read = |bytes: &mut [u8]| {
            *offset += bytes.len() as u64;
            self.file.read_at(bytes, *offset - bytes.len() as u64)
        };
        let mut words = [0_u64; 5];
        read(bytemuck::bytes_of_mut(&mut words))?;
        let [input, entries, text_bytes, start, checksum] = words;
        let head = Head { input, entries, text_bytes, start, checksum };
        let mut entries = vec![Entry::default(); head.entries as usize];
        read(entries.as_flattened_mut())?;

        let (source, file) = &self.inputs[head.input as usize];
        let mut text = vec![0; head.text_bytes as usize];
        match file.as_ref().filter(|_| head.checksum != INCLUDED) {
            None => read(&mut text)?,
            Some(file) => read_again(file, &mut text, &head)
                .map_err(|cause| Error::Read { file: source.name.clone(), cause })?,
        }

        let is_parquet = matches!(source.layout, Layout::Parquet(_));
        let (mut rows, mut indexes) = (0, Vec::new());
        // `text[..kept]` is done, and `text[from..at]` is to follow it.
        let (mut kept, mut from, mut at) = (0, 0, 0);
        for [a, b, c, d, shard, verdict] in entries {
            let (length, mut verdict) =
                (u32::from_le_bytes([a, b, c, d]) as usize, Verdict(verdict));
            if verdict.is_pending() {
                verdict = decisions.next(shard, verdict)?;
            }
            rows += usize::from(verdict == wanted);
            if is_parquet {
                indexes.extend((verdict == wanted).then_some(head.start + at as u64));
            } else if verdict != wanted {
                text.copy_within(from..at, kept);
                (kept, from) = (kept + at - from, at + length);
            }
            at += length;
        }
        text.drain(kept..from);
        Ok(Selection { source: source.clone(), rows, text, indexes })
    }
}

fn read_again(file: &File, text: &mut [u8], head: &Head) -> io::Result<()> {
    read_exact_at(file, text, head.start)?;
    match u64::from(crc32fast::hash(text)) == head.checksum {
        true => Ok(()),
        false => Err(io::Error::other("the file changed while it was being read")),
    }
}
