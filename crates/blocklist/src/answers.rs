//! What a list says of some URLs.

use std::ops::Range;

use crate::Invalid;

/// What a list says of one URL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    /// No entry covers it, or an allowed one does.
    Clear,
    /// This entry covers it.
    Blocked(&'a str),
    /// A list that is only a filter takes this for an entry, wrongly at no more than its rate.
    ProbablyBlocked(&'a str),
    /// It cannot be judged.
    Invalid(Invalid),
}

impl<'a> Verdict<'a> {
    /// The entry, if the URL is blocked or probably is.
    pub fn matched(self) -> Option<&'a str> {
        match self {
            Self::Blocked(entry) | Self::ProbablyBlocked(entry) => Some(entry),
            Self::Clear | Self::Invalid(_) => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Clear,
    /// Clear, though the filter suspected it.
    FalseAlarm,
    Blocked,
    /// Clear, though an entry covers it.
    Allowed,
    Invalid(Invalid),
}

/// The verdicts on some URLs, in their order.
pub struct Answers {
    pub(crate) marks: Vec<Mark>,
    /// The URLs that an entry covers, in order, each with where `names` has that entry.
    pub(crate) covered: Vec<(usize, Range<usize>)>,
    pub(crate) names: String,
    pub(crate) is_exact: bool,
}

impl Answers {
    /// The verdict on URL `index`. Panics past the end, as a slice does.
    #[inline]
    pub fn get(&self, index: usize) -> Verdict<'_> {
        self.verdict(self.marks[index], || self.covered.partition_point(|(url, _)| *url < index))
    }

    /// Every verdict.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Verdict<'_>> {
        let mut covered = 0;
        self.marks.iter().map(move |&mark| {
            covered += usize::from(matches!(mark, Mark::Blocked | Mark::Allowed));
            self.verdict(mark, || covered - 1)
        })
    }

    /// Whether URL `index` is blocked or probably is.
    #[inline]
    pub fn is_blocked(&self, index: usize) -> bool {
        self.marks[index] == Mark::Blocked
    }

    /// Whether URL `index` is valid and not blocked.
    #[inline]
    pub fn is_clear(&self, index: usize) -> bool {
        matches!(self.marks[index], Mark::Clear | Mark::FalseAlarm | Mark::Allowed)
    }

    /// How many URLs are blocked or probably are.
    pub fn blocked(&self) -> usize {
        self.count(|mark| mark == Mark::Blocked)
    }

    /// The URLs that cannot be judged, by index.
    pub fn invalid(&self) -> impl Iterator<Item = (usize, Invalid)> {
        self.marks.iter().enumerate().filter_map(|(index, mark)| match mark {
            Mark::Invalid(invalid) => Some((index, *invalid)),
            _ => None,
        })
    }

    /// How many valid URLs no entry covers.
    pub fn unlisted(&self) -> usize {
        self.count(|mark| matches!(mark, Mark::Clear | Mark::FalseAlarm))
    }

    /// How many of [those](Self::unlisted) the filter suspected, and the entries cleared.
    pub fn false_alarms(&self) -> usize {
        self.count(|mark| mark == Mark::FalseAlarm)
    }

    fn count(&self, counts: impl Fn(Mark) -> bool) -> usize {
        self.marks.iter().filter(|&&mark| counts(mark)).count()
    }

    #[inline]
    fn verdict(&self, mark: Mark, place_in_covered: impl FnOnce() -> usize) -> Verdict<'_> {
        match mark {
            Mark::Clear | Mark::FalseAlarm | Mark::Allowed => Verdict::Clear,
            Mark::Invalid(invalid) => Verdict::Invalid(invalid),
            Mark::Blocked => {
                let entry = &self.names[self.covered[place_in_covered()].1.clone()];
                if self.is_exact {
                    Verdict::Blocked(entry)
                } else {
                    Verdict::ProbablyBlocked(entry)
                }
            }
        }
    }
}
