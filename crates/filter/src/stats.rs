//! A filter's description of itself.

use crate::model::Shape;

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

/// What to expect of a filter from its counts of keys, without reading its bits.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forecast {
    /// The share of its bits that are set.
    pub fill: f64,
    /// The share of absent keys that it reports as present.
    pub error_rate: f64,
}

impl Forecast {
    pub(crate) fn of(layers: impl IntoIterator<Item = (Shape, u64)>) -> Self {
        let (mut bits, mut ones, mut error_rate) = (0.0, 0.0, 0.0);
        for (shape, keys) in layers {
            let (size, keys) = (shape.bytes() as f64 * 8.0, keys as f64);
            bits += size;
            ones -= size * libm::expm1(-keys * f64::from(shape.hashes()) / size);
            if keys > 0.0 {
                error_rate += (1.0 - error_rate) * shape.expected_rate(keys);
            }
        }
        Self { fill: ones / bits, error_rate }
    }
}
