//! A whole filter on its way to the log or a snapshot, and back.

use std::borrow::Cow;
use std::sync::Arc;

use bloomgate_filter::{Encoder, Header};

use crate::budget::Budget;
use crate::entry::{Body, Entry};
use crate::folder::{Folder, Kind, NewFile};
use crate::generation::{Generation, Stamp};
use crate::record::{self, Content, Part, Record, Slot};
use crate::shape::Shape;
use crate::store::Core;
use crate::{Error, Result};

const PIECE_BYTES: usize = 256 << 10;

/// A filter with the layers and counts of one moment, which is quick to take. The bits are read later,
/// and may have gained keys by then; replaying those keys sets the same bits again.
pub(crate) struct Image {
    entry: Entry,
    sources: Vec<Source>,
}

enum Source {
    Unchanged(u64),
    Changed(Encoder, Stamp),
}

/// An image whose large generations are on disk.
pub(crate) struct Saved<'a> {
    pub entry: Entry,
    parts: Vec<Part<'static>>,
    pub files: Vec<Written<'a>>,
}

pub(crate) struct Written<'a> {
    file: NewFile<'a>,
    generation: Arc<Generation>,
    stamp: Stamp,
}

impl Image {
    /// No add to the filter may be under way.
    pub fn of(entry: Entry) -> Result<Self> {
        let source = |generation: &Arc<Generation>| match generation.file() {
            Some(number) => Ok(Source::Unchanged(number)),
            None => {
                let encoder = Encoder::new(&generation.filter, entry.shape.rule.name())?;
                Ok(Source::Changed(encoder, generation.stamp()))
            }
        };
        let sources = entry.body.generations().iter().map(source).collect::<Result<_>>()?;
        Ok(Self { entry, sources })
    }

    pub fn save(self, core: &Core) -> Result<Saved<'_>> {
        let (mut parts, mut files) = (Vec::new(), Vec::new());
        for (source, generation) in self.sources.into_iter().zip(self.entry.body.generations()) {
            let mut bytes = Vec::new();
            parts.push(match source {
                Source::Unchanged(number) => Part::File(number),
                Source::Changed(mut encoder, _) if !core.needs_a_file(generation) => {
                    encoder.encode(&generation.filter, &mut bytes, usize::MAX);
                    Part::Inline(bytes.into())
                }
                Source::Changed(mut encoder, stamp) => {
                    let file = core.folder.new_file();
                    let mut output = core.folder.create(&Kind::Filter.name(file.number))?;
                    while encoder.remaining_bytes() > 0 {
                        core.go_on()?;
                        bytes.clear();
                        encoder.encode(&generation.filter, &mut bytes, PIECE_BYTES);
                        output.append(&bytes)?;
                    }
                    output.sync()?;
                    core.folder.sync_names()?;
                    let part = Part::File(file.number);
                    files.push(Written { file, generation: generation.clone(), stamp });
                    part
                }
            });
        }
        Ok(Saved { entry: self.entry, parts, files })
    }
}

impl Saved<'_> {
    pub fn file_numbers(&self) -> impl Iterator<Item = u64> {
        self.parts
            .iter()
            .filter_map(|part| if let Part::File(it) = part { Some(*it) } else { None })
    }

    pub fn record(&self, slot: Slot, out: &mut Vec<u8>) {
        let content = match &self.entry.body {
            Body::Bare { bits, keys } => Content::Bare { keys: *keys, bits },
            body => {
                let parts = self.parts.iter().map(|part| match part {
                    Part::Inline(bytes) => Part::Inline(Cow::Borrowed(bytes)),
                    Part::File(number) => Part::File(*number),
                });
                let epoch = body.clock().map_or(0, |clock| clock.epoch);
                Content::Generations { epoch, parts: parts.collect() }
            }
        };
        put(slot, &self.entry, content, out);
    }
}

impl Written<'_> {
    /// Notes that a record at `position` in the log names the file.
    pub fn keep(self, position: u64) {
        self.generation.note_file(self.file.number, self.stamp);
        self.file.keep(position);
    }
}

pub(crate) fn put(slot: Slot, entry: &Entry, content: Content, out: &mut Vec<u8>) {
    let Entry { name, shape, expires_at, .. } = entry;
    let (shape, expires_at) = (&shape.encoded[..], *expires_at);
    record::encode(&Record::Put { slot, name, shape, expires_at, content }, out);
}

/// The body that a record describes.
pub(crate) fn load(
    content: Content,
    shape: &Shape,
    folder: &Folder,
    budget: &Budget,
) -> Result<Body> {
    let unlike =
        || Error::from(bloomgate_filter::Error::Damaged("it is not the filter that is named"));
    let read = |file: &mut dyn std::io::Read| {
        let header = Header::read(&mut *file)?;
        let is_alike = (header.plan(), header.seed()) == (shape.plan, shape.hasher.seed());
        let filter = is_alike.then(|| header.read_filter(file)).ok_or_else(unlike)??;
        Ok(Generation::new(filter, budget.overdraw(0)))
    };
    let generation = |part: Part| match part {
        Part::Inline(bytes) => read(&mut &*bytes),
        Part::File(number) => {
            let name = Kind::Filter.name(number);
            let file = folder.disk.read(&name).map_err(Error::from);
            let generation =
                file.and_then(|mut file| read(&mut file)).map_err(|it| it.in_file(&name))?;
            generation.note_file(number, generation.stamp());
            folder.need(number, 0);
            Ok(generation)
        }
    };
    match content {
        Content::Empty => Body::empty(shape, budget),
        Content::Bare { keys, bits } => {
            let layout = shape.bare.as_ref().filter(|layout| keys <= layout.room());
            let fits = layout.is_some() && bits.len() as u64 == shape.plan.bytes();
            fits.then(|| Body::Bare { bits: bits.into(), keys }).ok_or_else(unlike)
        }
        Content::Generations { epoch, parts } => {
            let generations = parts.into_iter().map(generation).collect::<Result<_>>()?;
            Body::of(shape.window.map(|clock| clock.in_epoch(epoch)), generations)
        }
    }
}
