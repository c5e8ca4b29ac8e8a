//! A filter's description of itself.

/// What a filter was asked to be, and what its bits say that it is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stats {
    /// The capacity that it was built with.
    pub capacity: u64,
    /// The capacity of all its layers: it next grows at about this many keys.
    pub total_capacity: u64,
    /// The error rate that it promises.
    pub error_rate: f64,
    /// The size of its bits.
    pub bytes: u64,
    /// How many bits a key sets in the first layer.
    pub hashes: u32,
    /// How many layers it has: one more each time it grows.
    pub layers: u32,
    /// How many inserts were told "new".
    pub keys_added: u64,
    /// The number of distinct keys, judged from the bits.
    pub estimated_keys: u64,
    /// The share of its bits that are set.
    pub fill: f64,
    /// The share of absent keys that it now reports as present, computed from the bits.
    pub estimated_error_rate: f64,
    /// Whether it refuses keys past its capacity instead of growing.
    pub fixed: bool,
    /// Whether it has outgrown its capacity. Built again with a larger one, it would be faster.
    pub grown: bool,
    /// Whether it is full and cannot grow, so that the next new key is an error.
    pub saturated: bool,
}
