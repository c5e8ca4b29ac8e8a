//! Rows in and out: the one way in which bloomgate's commands read keys from files and pipes.
//!
//! A [`Plan`] names the inputs and says where the key is. [`Plan::scan`] reads them on all cores and hands
//! each [`Batch`] first to a function on the thread that read it, then to one on the calling thread, in
//! input order. A [`RowWriter`] prints chosen rows as they came. [`Dedup`] and [`Join`] are built on the two.
//!
//! ```
//! use bloomgate_files::{Column, Error, Plan, RowWriter};
//! use bloomgate_keys::Rule;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("users.csv");
//! std::fs::write(&path, "id,name\n1,alice\n2,bob\n")?;
//! let mut plan = Plan::new([path], Rule::Text);
//! plan.columns = vec![Column::from("name")];
//!
//! let mut writer = RowWriter::new(Vec::new());
//! let summary = plan.scan(
//!     |batch| Ok::<_, Error>(batch.select(|row| batch.key(row) == b"bob")),
//!     |_batch, selection| writer.write(selection),
//! )?;
//! assert_eq!(writer.finish()?, b"id,name\n2,bob\n");
//! assert_eq!(summary.rows, 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod columns;
mod dedup;
mod disk;
mod encoding;
mod error;
mod held;
mod input;
mod job;
mod join;
mod keying;
mod output;
mod parallel;
mod parquet;
mod pipeline;
mod plan;
mod relay;
mod scan;
mod seen;
mod state;
mod target;
mod text;
mod write;

pub use batch::{Batch, Rejected};
pub use columns::Column;
pub use dedup::{Approx, Dedup, Deduped};
pub use disk::Scratch;
pub use encoding::Encoding;
pub use error::{Cause, Error};
pub use job::Step;
pub use join::{Join, Joined};
pub use keying::composite_key;
pub use plan::{Format, Plan};
pub use scan::Summary;
pub use state::State;
pub use target::Target;
pub use write::{RowWriter, Selection};

/// The longest key, before and after its rule.
pub const MAX_KEY_BYTES: usize = 64 << 10;

/// The longest row of a text format, with its line ending.
pub const MAX_ROW_BYTES: usize = 8 << 20;
