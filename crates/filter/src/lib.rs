//! A Bloom filter for billions of keys: one cache miss a key, an error rate that holds at any size
//! and past the planned capacity, and files that are checked when they are opened.
//!
//! ```
//! # fn main() -> Result<(), bloomgate_filter::Error> {
//! let mut seen = bloomgate_filter::BloomFilter::new(1_000_000, 0.01)?;
//! seen.insert("alice")?;
//! assert!(seen.contains("alice"));
//!
//! // Batches are several times faster than single calls.
//! seen.insert_many(&["bob", "carol"])?;
//! let mut found = [false; 2];
//! seen.contains_many(&["carol", "dave"], &mut found);
//! assert_eq!(found, [true, false]);
//! # Ok(())
//! # }
//! ```
//!
//! [`SharedFilter`] takes inserts from many threads, [`WindowedFilter`] forgets old keys, and
//! [`Plan`] gives a size without allocating.

mod bare;
mod counter;
mod error;
mod file;
mod filter;
mod format;
mod hash;
mod kernel;
mod keys;
mod layer;
#[cfg(all(test, feature = "loom"))]
mod loom_tests;
mod memory;
mod model;
mod plan;
mod regions;
mod shared;
mod stack;
mod stats;
mod steps;
mod stream;
mod sync;
mod turns;
mod window;

pub use bare::BareLayout;
pub use counter::KeyCounter;
pub use error::Error;
pub use file::replace as replace_file;
pub use filter::{BloomFilter, Builder};
pub use format::{EXACT_RULE, FORMAT_VERSION, Header};
pub use hash::KeyHasher;
pub use kernel::prefetch::bytes as prefetch;
pub use keys::{KeyBuffer, KeyRanges, Keys, Offset, PackedKeys};
pub use memory::{available as available_memory, total as total_memory};
pub use plan::Plan;
pub use regions::{Assembly, Region};
pub use shared::SharedFilter;
pub use stats::{Forecast, Stats};
pub use steps::LayerPlan;
pub use stream::{Decoder, Encoder};
pub use window::{WindowClock, WindowedFilter};
