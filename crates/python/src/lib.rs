//! `bloomgate._native`. `docs/python.md` is the manual, and `python/bloomgate` has the rest of the package.

mod arrow;
mod error;
mod filter;
mod keys;
mod numpy;
mod objects;
mod plan;
mod regions;
mod run;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::error::{DamagedFilterError, FilterFullError};
    #[pymodule_export]
    use crate::filter::Filter;
    #[pymodule_export]
    use crate::plan::plan;
    #[pymodule_export]
    use crate::regions::{Layout, count_hashes, count_together, hash_by_group};
}
