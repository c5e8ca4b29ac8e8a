//! The steps with which `bloomgate.spark` builds one filter on many machines.
//!
//! Hashes travel as little-endian bytes.

use bloomgate_filter::{Assembly, KeyCounter, KeyHasher, Plan, Region};
use bloomgate_keys::RuledFilter;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::error::{invalid, raise};
use crate::filter::Filter;
use crate::keys::Batch;
use crate::plan;

fn hashes(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&hash| u64::from_le_bytes(hash))
}

/// The hashes of the keys in each group.
#[pyfunction]
pub fn hash_by_group(keys: &Bound<PyAny>, rule: &str, seed: u64) -> PyResult<Vec<Vec<u8>>> {
    let (hasher, mut groups) = (KeyHasher::new(seed), vec![Vec::new(); Region::GROUPS as usize]);
    Batch::of(keys)?.visit(rule.parse().map_err(invalid)?, &mut |run| {
        let mut hashes = Vec::new();
        hasher.hash_many(run.keys, &mut hashes);
        for hash in hashes {
            groups[Region::group_of(hash) as usize].extend(hash.to_le_bytes());
        }
        Ok(())
    })?;
    Ok(groups)
}

/// A sketch of how many distinct hashes there are in the pieces.
#[pyfunction]
pub fn count_hashes(pieces: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    let mut counter = KeyCounter::default();
    for piece in pieces.try_iter()? {
        counter.count(&hashes(&piece?.extract::<PyBackedBytes>()?).collect::<Vec<_>>());
    }
    Ok(counter.to_bytes())
}

/// The capacity for the hashes of all the sketches.
#[pyfunction]
pub fn count_together(sketches: Vec<PyBackedBytes>) -> PyResult<u64> {
    let mut counter = KeyCounter::default();
    let merged = sketches.iter().try_for_each(|sketch| counter.merge(sketch));
    merged
        .map(|()| counter.capacity())
        .ok_or_else(|| invalid("the executors run another bloomgate"))
}

/// The plan of a filter, which is the same on every machine.
#[pyclass(frozen, module = "bloomgate._native")]
pub struct Layout(Plan);

#[pymethods]
impl Layout {
    #[new]
    fn new(capacity: &Bound<PyAny>, error_rate: f64) -> PyResult<Self> {
        Plan::new(plan::capacity(capacity)?, error_rate).map(Self).map_err(raise)
    }

    #[getter]
    fn regions(&self) -> u32 {
        self.0.regions()
    }

    #[getter]
    fn nbytes(&self) -> u64 {
        self.0.bytes()
    }

    /// The number and the bits of each region that the pieces, each a group and its hashes, fall in.
    fn fill(&self, pieces: &Bound<PyAny>) -> PyResult<Vec<(u32, Vec<u8>)>> {
        let mut regions: Vec<Region> = Vec::new();
        for piece in pieces.try_iter()? {
            let (group, bytes): (u32, PyBackedBytes) = piece?.extract()?;
            let known = regions.iter().position(|region| region.index() == group % self.regions());
            if known.is_none() {
                regions.push(Region::new(self.0, group).map_err(raise)?);
            }
            let place = known.unwrap_or(regions.len() - 1);
            regions[place].insert_hashes(hashes(&bytes)).map_err(raise)?;
        }
        Ok(regions.into_iter().map(|region| (region.index(), region.into_bits())).collect())
    }

    /// The filter of these regions. One that no key fell in may be left out.
    fn assemble(&self, regions: &Bound<PyAny>, rule: &str, seed: u64) -> PyResult<Filter> {
        let mut assembly = Assembly::new(self.0, seed).map_err(raise)?;
        for region in regions.try_iter()? {
            let (index, bits): (u32, PyBackedBytes) = region?.extract()?;
            assembly.add(index, &bits).map_err(raise)?;
        }
        let filter = assembly.finish().map_err(|_| {
            invalid("there are more keys than the capacity; raise it, or leave it out to have them counted")
        })?;
        Ok(RuledFilter::from_parts(filter, rule.parse().map_err(invalid)?).into())
    }
}
