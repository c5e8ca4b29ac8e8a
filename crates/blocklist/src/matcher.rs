//! One set of entries, and the search for those that cover some URLs.

use std::cell::Cell;
use std::ops::Range;

use bloomgate_filter::{BloomFilter, KeyRanges, Keys};

use crate::address::{Address, Invalid};
use crate::keys::{Depths, HOST_MARK};
use crate::plain;
use crate::table::Table;

/// URLs are searched this many at a time, which keeps their keys in the first-level cache.
const RUN: usize = 256;
/// A thread keeps no more than this between searches.
const KEPT_BYTES: usize = 1 << 20;

pub(crate) struct Matcher {
    pub entries: u64,
    /// The most that the filter may wrongly suspect, as a share of URLs.
    pub error_rate: f64,
    pub depths: Depths,
    pub filter: BloomFilter,
    /// Without one, the filter is believed.
    pub table: Option<Table>,
}

/// What a search learnt about a URL.
pub(crate) enum Finding<'a> {
    /// The key of the most specific entry that covers it. Nothing else follows for that URL.
    Covered(&'a [u8]),
    /// The filter suspected a key that is no entry.
    FalseAlarm,
    Invalid(Invalid),
}

/// The keys that a run of URLs looks up, each URL's together.
#[derive(Default)]
struct Lookups {
    text: Vec<u8>,
    keys: Vec<Range<usize>>,
    /// The URL of each key.
    owners: Vec<usize>,
    suspected: Vec<bool>,
    /// The URLs that no domain covers, and whose hosts may have URL entries.
    with_paths: Vec<usize>,
    spare: Vec<u8>,
}

thread_local! {
    static LOOKUPS: Cell<Lookups> = Cell::default();
}

impl Matcher {
    /// Reports findings by the index of their URL, in no particular order. Most URLs have none.
    pub fn search(&self, urls: &(impl Keys + ?Sized), report: &mut dyn FnMut(usize, Finding)) {
        let mut lookups = LOOKUPS.take();
        for start in (0..urls.key_count()).step_by(RUN) {
            for owner in start..urls.key_count().min(start + RUN) {
                if let Err(invalid) = self.add_host(urls.key(owner), owner, &mut lookups) {
                    report(owner, Finding::Invalid(invalid));
                }
            }
            self.look_up(&mut lookups, report);

            while let Some(owner) = lookups.with_paths.pop() {
                let Lookups { text, keys, owners, .. } = &mut lookups;
                match Address::read(urls.key(owner)) {
                    Ok(Some(address)) => {
                        self.depths.path_keys(&address, text, |key| keys.push(key))
                    }
                    Ok(None) => {}
                    Err(invalid) => report(owner, Finding::Invalid(invalid)),
                }
                owners.resize(keys.len(), owner);
            }
            self.look_up(&mut lookups, report);
        }
        if lookups.text.capacity() <= KEPT_BYTES {
            LOOKUPS.set(lookups);
        }
    }

    #[inline(always)]
    fn add_host(&self, url: &[u8], owner: usize, lookups: &mut Lookups) -> Result<(), Invalid> {
        let Lookups { text, keys, owners, .. } = lookups;
        let base = text.len();
        text.extend_from_slice(&[0; plain::WINDOW]);
        let window = text.last_chunk_mut().expect("a window was just added");
        let Some(plain::PlainHost { start, end, mut dots, .. }) = plain::host(url, window) else {
            return self.add_unusual_host(url, owner, lookups);
        };
        window[end] = HOST_MARK;
        let dots = std::iter::from_fn(|| {
            let last = dots.checked_ilog2()?;
            dots ^= 1 << last;
            Some(base + last as usize)
        });
        self.depths.host_keys(base + start..base + end, dots, |key| {
            keys.push(key);
            owners.push(owner);
        });
        Ok(())
    }

    #[cold]
    fn add_unusual_host(
        &self,
        url: &[u8],
        owner: usize,
        lookups: &mut Lookups,
    ) -> Result<(), Invalid> {
        let Lookups { text, keys, owners, .. } = lookups;
        let Some(Address { host, .. }) = Address::read_in_full(url)? else { return Ok(()) };
        let base = text.len();
        text.extend(host.bytes().chain([HOST_MARK]));
        let dots = host.rmatch_indices('.').map(|(dot, _)| base + dot);
        self.depths.host_keys(base..base + host.len(), dots, |key| keys.push(key));
        owners.resize(keys.len(), owner);
        Ok(())
    }

    /// Settles the keys that have been added, and forgets them.
    fn look_up(&self, lookups: &mut Lookups, report: &mut dyn FnMut(usize, Finding)) {
        let Lookups { text, keys, owners, suspected, with_paths, spare } = lookups;
        if !keys.is_empty() {
            suspected.resize(keys.len(), false);
            self.filter.contains_many(&KeyRanges::new(text, keys), suspected);
        }
        let (mut settled, mut end) = (None, keys.len());
        // Backwards, so that a URL's most specific key comes first and its host's mark last.
        while let Some(at) = suspected[..end].iter().rposition(|&suspected| suspected) {
            end = at;
            let (owner, key) = (owners[at], &text[keys[at].clone()]);
            let is_entry =
                |table: &Table| table.contains(key, self.filter.hasher().hash(key), spare);
            if settled == Some(owner) {
                continue;
            }
            if key.ends_with(&[HOST_MARK]) {
                with_paths.push(owner);
            } else if self.table.as_ref().is_none_or(is_entry) {
                settled = Some(owner);
                report(owner, Finding::Covered(key));
            } else {
                report(owner, Finding::FalseAlarm);
            }
        }
        text.clear();
        keys.clear();
        owners.clear();
    }

    pub fn bytes(&self) -> u64 {
        self.filter.bytes() + self.table.as_ref().map_or(0, Table::bytes)
    }
}
