//! Lists as they come: in files and from the web, once or on a schedule.

mod download;
mod gather;
mod live;
mod read;

pub use download::WebSource;
pub use gather::{Limits, Source};
pub use live::{Live, NotLoaded, Refresh, Settings, State, Status};
pub use read::{LeftOut, ReadError, Report, read, starts_with_entry};
