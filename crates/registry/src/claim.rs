//! Claims and releases. The filter has no part in them: the UNIQUE index picks the winner, and the
//! filter learns of it from the log like any other write.

use bloomgate_keys::Rejection;

use crate::database::{Outcome, Write};
use crate::stats::count;
use crate::{Error, Registry, Result};

/// How a claim ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Claim {
    /// The ID is now the caller's, and that is on disk.
    Won,
    /// The same owner had claimed it before.
    Repeated,
    /// Someone else has it, or it is reserved.
    Taken,
    /// The rule rejects it.
    Invalid(Rejection),
}

/// How a release ended.
#[derive(Debug, PartialEq, Eq)]
pub enum Release {
    /// The ID is free again, and that is on disk.
    Released,
    /// Nobody had it.
    NotClaimed,
    /// The claim has another owner.
    NotOwner,
}

impl Registry {
    /// Takes `id`, if nobody has it.
    pub async fn claim(&self, id: &str, owner: Option<&str>) -> Result<Claim> {
        let writes = self.writes.as_ref().ok_or(Error::Attached)?;
        let key = match self.rule.key(id.as_bytes()) {
            Ok(key) if self.reserved.contains(&*key) => return Ok(Claim::Taken),
            Ok(key) => key,
            Err(rejection) => return Ok(Claim::Invalid(rejection)),
        };
        Ok(match writes.ask(Write::claim(&key, id.as_bytes(), owner)).await? {
            Outcome::Done => {
                count(&self.requests.claims, 1);
                Claim::Won
            }
            Outcome::Held { owner: Some(holder), .. } if Some(&*holder) == owner => Claim::Repeated,
            Outcome::Held { .. } | Outcome::Missing => Claim::Taken,
        })
    }

    /// Gives `id` up. A claim that has an owner can be released only by that owner.
    pub async fn release(&self, id: &str, owner: Option<&str>) -> Result<Release> {
        let writes = self.writes.as_ref().ok_or(Error::Attached)?;
        let Ok(key) = self.rule.key(id.as_bytes()) else {
            return Ok(Release::NotClaimed);
        };
        let write = Write::Release { key: key.into_owned(), owner: owner.map(String::from) };
        Ok(match writes.ask(write).await? {
            Outcome::Done => {
                count(&self.requests.releases, 1);
                Release::Released
            }
            Outcome::Missing => Release::NotClaimed,
            Outcome::Held { .. } => Release::NotOwner,
        })
    }
}
