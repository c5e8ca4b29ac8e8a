//! The read-only keys, such as `registry:usernames`, which clients see as sets.

use bloomgate_blocklist::sources::Live;
use bloomgate_registry::{CheckOptions, Registry};

use super::replies::{Outcome, Refusal, excerpt};
use crate::{MAX_KEY_BYTES, MAX_KEYS, Service};

const REGISTRY: &str = "registry:";
const BLOCKLIST: &str = "blocklist:";
/// No filter may have such a name: a misspelt registry would then pass for an empty filter, and call
/// every ID available.
const PREFIXES: [&str; 2] = [REGISTRY, BLOCKLIST];

/// The prefix of read-only keys that `name` has, if any.
pub(crate) fn reserved_prefix(name: &[u8]) -> Option<&'static str> {
    PREFIXES.into_iter().find(|prefix| name.starts_with(prefix.as_bytes()))
}

#[derive(Clone, Copy)]
pub(super) enum Set<'a> {
    Registry(&'a Registry),
    Blocklist(&'a Live),
}

impl<'a> Set<'a> {
    pub fn all(service: &'a Service) -> impl Iterator<Item = Self> {
        let registries = service.registries.iter().map(Self::Registry);
        registries.chain(service.blocklists.iter().map(Self::Blocklist))
    }

    pub fn find(service: &'a Service, key: &[u8]) -> Option<Self> {
        Self::all(service).find(|set| {
            let (prefix, name) = set.prefix_and_name();
            key.strip_prefix(prefix.as_bytes()) == Some(name.as_bytes())
        })
    }

    pub fn named(service: &'a Service, key: &[u8]) -> Outcome<Self> {
        Self::find(service, key).ok_or_else(|| {
            let known = Self::all(service).map(Self::key).collect::<Vec<_>>().join(", ");
            format!("ERR no set is named '{}'; the sets are: {known}", excerpt(key)).into()
        })
    }

    pub fn key(self) -> String {
        let (prefix, name) = self.prefix_and_name();
        format!("{prefix}{name}")
    }

    fn prefix_and_name(self) -> (&'static str, &'a str) {
        match self {
            Self::Registry(registry) => (REGISTRY, registry.name().as_str()),
            Self::Blocklist(list) => (BLOCKLIST, list.name()),
        }
    }

    /// Which of the items are members. Without `confirm`, a filter's "maybe" counts as yes.
    pub async fn contains(self, items: &[&[u8]], confirm: bool) -> Outcome<Vec<bool>> {
        match self {
            Self::Registry(registry) => unavailable(registry, items, confirm).await,
            // Confirming costs so little here that it is always done.
            Self::Blocklist(list) => {
                let answers = list.check_many(items).map_err(|error| format!("ERR {error}"))?;
                Ok((0..items.len()).map(|index| answers.is_blocked(index)).collect())
            }
        }
    }
}

async fn unavailable(registry: &Registry, ids: &[&[u8]], confirm: bool) -> Outcome<Vec<bool>> {
    // An ID past the limit cannot be claimed, and is kept from the database.
    let fits = |id: &[u8]| id.len() <= MAX_KEY_BYTES;
    let mut answers = Vec::with_capacity(ids.len());
    for ids in ids.chunks(MAX_KEYS) {
        let asked: Vec<&[u8]> = ids.iter().copied().filter(|id| fits(id)).collect();
        let verdicts = registry.check(&asked, CheckOptions { confirm, max_staleness: None }).await;
        let verdicts = verdicts.map_err(|error| Refusal::from(format!("ERR {error}")))?;
        let mut verdicts = verdicts.iter();
        let is_available =
            |id: &&[u8]| fits(id) && verdicts.next().is_some_and(|v| v.is_available());
        answers.extend(ids.iter().map(is_available).map(|is_available| !is_available));
    }
    Ok(answers)
}
