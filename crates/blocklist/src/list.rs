//! A list that is ready to answer.

use bloomgate_filter::Keys;

use crate::answers::{Answers, Mark};
use crate::matcher::{Finding, Matcher};

/// Entries to block, and entries that are allowed all the same. [`Builder`](crate::Builder) makes one.
pub struct Blocklist {
    pub(crate) block: Matcher,
    /// Always exact: a filter's mistake here would let a listed URL through.
    pub(crate) allow: Matcher,
}

/// A list's description of itself.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// Its size in memory, which is about that of its file.
    pub bytes: u64,
    /// The size of the filter in front of the entries to block.
    pub filter_bytes: u64,
    /// The most unlisted URLs that it is meant to suspect, as a share.
    pub error_rate: f64,
    /// The share of that filter's bits that are set.
    pub fill: f64,
    /// The share of unlisted URLs that the filter suspects, if each makes every look-up that it can.
    pub estimated_error_rate: f64,
}

impl Blocklist {
    /// Judges URLs or bare hosts. One call for many is several times faster than a call for each.
    pub fn check_many(&self, urls: &(impl Keys + ?Sized)) -> Answers {
        let mut marks = vec![Mark::Clear; urls.key_count()];
        let (mut covered, mut names) = (Vec::new(), Vec::new());
        self.block.search(urls, &mut |url, finding| {
            marks[url] = match finding {
                Finding::FalseAlarm => Mark::FalseAlarm,
                Finding::Invalid(invalid) => Mark::Invalid(invalid),
                Finding::Covered(key) => {
                    let start = names.len();
                    names.extend(key.starts_with(b".").then_some(b'*'));
                    names.extend_from_slice(key);
                    covered.push((url, start..names.len()));
                    Mark::Blocked
                }
            }
        });
        covered.sort_by_key(|(url, _)| *url);

        if self.allow.entries > 0 && !covered.is_empty() {
            let suspects: Vec<_> = covered.iter().map(|(url, _)| urls.key(*url)).collect();
            self.allow.search(&suspects, &mut |suspect, finding| {
                if let Finding::Covered(_) = finding {
                    marks[covered[suspect].0] = Mark::Allowed;
                }
            });
        }
        let names = String::from_utf8(names).expect("a URL's keys are ASCII");
        Answers { marks, covered, names, is_exact: self.block.table.is_some() }
    }

    /// How many distinct entries it blocks.
    pub fn entries(&self) -> u64 {
        self.block.entries
    }

    /// How many distinct entries it allows.
    pub fn allowed(&self) -> u64 {
        self.allow.entries
    }

    /// For a list that is only a filter, the most unlisted URLs that it blocks, as a share.
    pub fn error_rate(&self) -> Option<f64> {
        self.block.table.is_none().then_some(self.block.error_rate)
    }

    /// Its size in memory, which is about that of its file.
    pub fn bytes(&self) -> u64 {
        self.block.bytes() + self.allow.bytes()
    }

    /// Describes the list. This reads every bit of its filter.
    pub fn stats(&self) -> Stats {
        let filter = self.block.filter.stats();
        Stats {
            bytes: self.bytes(),
            filter_bytes: filter.bytes,
            error_rate: self.block.error_rate,
            fill: filter.fill,
            estimated_error_rate: filter.estimated_error_rate
                * f64::from(self.block.depths.lookups()),
        }
    }
}
