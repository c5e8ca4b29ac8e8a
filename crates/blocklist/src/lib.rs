//! Checks URLs against lists of domains and URLs. A Bloom filter clears most of them, and the
//! entries themselves confirm the rest. `docs/blocklists.md` says what an entry covers.
//!
//! ```
//! use bloomgate_blocklist::{Builder, Role, Verdict};
//!
//! let mut builder = Builder::default();
//! builder.add_line(Role::Block, "0.0.0.0 ads.example");
//! builder.add_line(Role::Allow, "ok.ads.example");
//! let list = builder.build()?;
//!
//! let answers = list.check_many(&["https://CDN.ads.example./x", "ok.ads.example"]);
//! assert_eq!(answers.get(0), Verdict::Blocked("ads.example"));
//! assert_eq!(answers.get(1), Verdict::Clear);
//! # Ok::<(), bloomgate_blocklist::Error>(())
//! ```

mod address;
mod answers;
mod builder;
mod error;
mod file;
mod keys;
mod list;
mod matcher;
mod path;
mod plain;
#[cfg(feature = "sources")]
pub mod sources;
mod syntax;
mod table;

pub use address::Invalid;
pub use answers::{Answers, Verdict};
pub use builder::{Builder, Role};
pub use error::Error;
pub use file::FORMAT_VERSION;
pub use list::{Blocklist, Stats};
pub use syntax::{Line, Unsupported};
