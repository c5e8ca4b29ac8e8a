//! From lines to a list.

use std::ops::RangeInclusive;

use bloomgate_filter::{BloomFilter, KeyBuffer, KeyHasher};

use crate::keys::{self, Depths, HOST_MARK};
use crate::matcher::Matcher;
use crate::syntax::{self, Line};
use crate::table::{self, Table};
use crate::{Blocklist, Error};

/// The share of unlisted URLs that may cost a look at the entries.
const CONFIRMED_RATE: f64 = 0.01;
/// Divided by the most look-ups that a URL can make, these are still rates that a filter can have.
const ERROR_RATES: RangeInclusive<f64> = 1e-9..=0.5;
/// So that the same lines always give the same file.
const SEED: u64 = 0;

/// What a list's entries are for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// They block, except for `@@` rules.
    Block,
    /// They all allow.
    Allow,
}

/// Gathers entries, in any order and with any repeats.
#[derive(Default)]
pub struct Builder {
    block: Entries,
    allow: Entries,
}

impl Builder {
    /// Takes what it can honour of one line of a list, in any of the formats.
    pub fn add_line(&mut self, role: Role, line: &str) -> Line {
        syntax::read(line, &mut |key, is_exception| {
            self.side(if is_exception { Role::Allow } else { role }).push(key);
        })
    }

    /// Takes the entries of a built list. What that allows is allowed here.
    pub fn add_list(&mut self, role: Role, list: &Blocklist) -> Result<(), Error> {
        self.side(role).extend_from(&list.block)?;
        self.allow.extend_from(&list.allow)
    }

    /// Takes the entries of another builder, such as one that another thread has filled.
    pub fn append(&mut self, other: &Self) {
        self.block.stored.extend(other.block.stored.iter());
        self.allow.stored.extend(other.allow.stored.iter());
    }

    /// A list whose every answer is exact.
    pub fn build(self) -> Result<Blocklist, Error> {
        self.finish(None)
    }

    /// A small list without its entries, which blocks up to `error_rate` of unlisted URLs too.
    pub fn build_filter_only(self, error_rate: f64) -> Result<Blocklist, Error> {
        if !ERROR_RATES.contains(&error_rate) {
            return Err(Error::InvalidErrorRate(error_rate));
        }
        self.finish(Some(error_rate))
    }

    /// `list`, also allowing what has been allowed here.
    pub fn allow_in(mut self, list: Blocklist) -> Result<Blocklist, Error> {
        self.allow.extend_from(&list.allow)?;
        Ok(Blocklist { block: list.block, allow: self.allow.build(None)? })
    }

    fn finish(self, filter_only_rate: Option<f64>) -> Result<Blocklist, Error> {
        Ok(Blocklist { block: self.block.build(filter_only_rate)?, allow: self.allow.build(None)? })
    }

    fn side(&mut self, role: Role) -> &mut Entries {
        match role {
            Role::Block => &mut self.block,
            Role::Allow => &mut self.allow,
        }
    }
}

#[derive(Default)]
struct Entries {
    /// In the form that the table stores.
    stored: KeyBuffer,
    spare: Vec<u8>,
}

impl Entries {
    fn push(&mut self, key: &[u8]) {
        self.spare.clear();
        self.spare.extend_from_slice(key);
        table::flip(&mut self.spare);
        self.stored.push(&self.spare);
    }

    fn extend_from(&mut self, matcher: &Matcher) -> Result<(), Error> {
        matcher.table.as_ref().ok_or(Error::FilterOnly)?.for_each_key(|key| self.push(key));
        Ok(())
    }

    /// In order and without repeats.
    fn sorted(self) -> KeyBuffer {
        // Most comparisons end within these first bytes, and so never leave the array.
        let head = |entry: &[u8]| {
            let mut head = [0; 24];
            let length = entry.len().min(head.len());
            head[..length].copy_from_slice(&entry[..length]);
            [0, 1, 2].map(|word| u64::from_be_bytes(head.as_chunks().0[word]))
        };
        let entry = |index: usize| self.stored.get(index);
        let mut order: Vec<_> = self.stored.iter().map(head).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| entry(a.1).cmp(entry(b.1))));
        order.dedup_by(|a, b| a.0 == b.0 && entry(a.1) == entry(b.1));
        order.iter().map(|&(_, index)| entry(index)).collect()
    }

    fn build(self, filter_only_rate: Option<f64>) -> Result<Matcher, Error> {
        if self.stored.byte_len() > table::MAX_BYTES {
            return Err(Error::TooLarge);
        }
        let sorted = self.sorted();
        let hasher = KeyHasher::new(SEED);
        let (mut depths, mut hashes, mut marks) = (Depths::default(), Vec::new(), Vec::new());
        let mut key = Vec::new();
        for entry in sorted.iter() {
            key.clear();
            key.extend_from_slice(entry);
            table::flip(&mut key);
            depths.record(&key);
            hashes.push(hasher.hash(&key));
            if let Some((host, _)) = keys::url_host(&key) {
                key.truncate(host.len());
                key.push(HOST_MARK);
                marks.push(hasher.hash(&key));
            }
        }
        marks.dedup();

        let error_rate = filter_only_rate.unwrap_or(CONFIRMED_RATE);
        let rate_per_key = error_rate / f64::from(depths.lookups().max(1));
        let capacity = (hashes.len() + marks.len()).max(1) as u64;
        let mut filter = BloomFilter::builder(capacity, rate_per_key).seed(SEED).fixed().build()?;
        filter.insert_hashes(&hashes)?;
        filter.insert_hashes(&marks)?;
        let table = filter_only_rate.is_none().then(|| Table::new(sorted.iter(), &hashes));
        Ok(Matcher { entries: hashes.len() as u64, error_rate, depths, filter, table })
    }
}
