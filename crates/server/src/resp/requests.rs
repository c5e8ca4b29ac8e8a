//! Decoded commands, which point into the bytes that they came in.

use std::ops::Range;

use bloomgate_filter::KeyRanges;

/// Commands in the order of their arrival.
///
/// The first two words of each are kept apart from the others. The items of a run of commands on one
/// key therefore lie side by side, and go to a batch call as they are.
#[derive(Default)]
pub(super) struct Requests {
    pub bytes: Vec<u8>,
    pub entries: Vec<Entry>,
    pub items: Vec<Range<usize>>,
}

#[derive(Clone, Default)]
pub(super) struct Entry {
    /// How many words the command has, its name included.
    pub words: usize,
    pub name: Range<usize>,
    pub key: Range<usize>,
    /// Where in [`Requests::items`] its third word is.
    pub first_item: usize,
}

impl Entry {
    pub fn item_count(&self) -> usize {
        self.words.saturating_sub(2)
    }

    #[inline(always)]
    pub fn place(&mut self, index: usize, word: Range<usize>, items: &mut Vec<Range<usize>>) {
        match index {
            0 => self.name = word,
            1 => self.key = word,
            _ => items.push(word),
        }
    }
}

impl Requests {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn name(&self, index: usize) -> &[u8] {
        &self.bytes[self.entries[index].name.clone()]
    }

    /// The command at `index` by itself.
    pub fn one(&self, index: usize) -> Run<'_> {
        Run { requests: self, entries: &self.entries[index..=index] }
    }

    /// The command at `index` and those after it that have its name and key, and a length that `fits`.
    pub fn run(&self, index: usize, fits: impl Fn(usize) -> bool) -> Run<'_> {
        let (name, key) = (self.name(index), self.one(index).key());
        let continues = |entry: &&Entry| {
            fits(entry.words)
                && self.bytes[entry.name.clone()] == *name
                && self.bytes[entry.key.clone()] == *key
        };
        let more = self.entries[index + 1..].iter().take_while(continues).count();
        Run { requests: self, entries: &self.entries[index..=index + more] }
    }

    /// Appends a copy of a command.
    pub fn push<'a>(&mut self, words: impl Iterator<Item = &'a [u8]>) {
        let mut entry = Entry { first_item: self.items.len(), ..Entry::default() };
        for word in words {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(word);
            entry.place(entry.words, start..self.bytes.len(), &mut self.items);
            entry.words += 1;
        }
        self.entries.push(entry);
    }

    /// The memory in use.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&*self.entries) + size_of_val(&*self.items)
    }
}

/// One or more neighbouring commands with the same name and key.
#[derive(Clone, Copy)]
pub(super) struct Run<'a> {
    requests: &'a Requests,
    pub entries: &'a [Entry],
}

impl<'a> Run<'a> {
    pub fn len(self) -> usize {
        self.entries.len()
    }

    /// Its commands, each as a run of one.
    pub fn each(self) -> impl Iterator<Item = Self> {
        self.entries.chunks(1).map(move |entries| Self { entries, ..self })
    }

    pub fn key(self) -> &'a [u8] {
        &self.requests.bytes[self.entries[0].key.clone()]
    }

    /// The items of all its commands.
    pub fn items(self) -> KeyRanges<'a> {
        KeyRanges::new(&self.requests.bytes, self.ranges())
    }

    pub fn each_item(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.ranges().iter().map(|range| &self.requests.bytes[range.clone()])
    }

    /// The words of a run of one, from its name on.
    pub fn words(self) -> impl Iterator<Item = &'a [u8]> {
        let entry = &self.entries[0];
        let name = &self.requests.bytes[entry.name.clone()];
        [name, self.key()].into_iter().chain(self.each_item()).take(entry.words)
    }

    fn ranges(self) -> &'a [Range<usize>] {
        let last = &self.entries[self.entries.len() - 1];
        &self.requests.items[self.entries[0].first_item..last.first_item + last.item_count()]
    }
}
