//! The rules that say when two spellings are one key, and a filter paired with its rule.
//!
//! ```
//! use bloomgate_keys::Rule;
//!
//! let key = Rule::Username.key(" ＡＬＩＣＥ".as_bytes())?;
//! assert_eq!(*key, *b"alice");
//! assert!(Rule::Username.key(b"al ice").is_err());
//! # Ok::<(), bloomgate_keys::Rejection>(())
//! ```
//!
//! Applying a rule to one of its keys changes nothing, and the key of a spelling is the same in every release.

mod digits;
mod email;
mod rejection;
mod rule;
mod ruled_filter;
mod shortcut;
pub mod spelling;
mod unicode;
mod url;
mod username;

pub use rejection::Rejection;
pub use rule::{Rule, UnknownRule};
pub use ruled_filter::{Error, RejectedInBatch, RuledFilter};
