//! bloomgate's network interface. It turns requests into calls on a registry, and holds no filter
//! or database logic of its own.

mod access;
mod connections;
pub mod http;

use bloomgate_registry::Registry;

pub use access::{Access, AccessError};

/// The most IDs in one request.
pub const MAX_KEYS: usize = 10_000;
/// The longest ID or owner.
pub const MAX_KEY_BYTES: usize = 64 << 10;
/// The largest request.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;

/// Everything that a server answers for, and for whom.
pub struct Service {
    /// The registries.
    pub registries: Vec<Registry>,
    /// Who may use them.
    pub access: Access,
}
