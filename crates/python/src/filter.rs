//! `bloomgate.BloomFilter`.

use std::path::PathBuf;

use bloomgate_filter::{BloomFilter, Plan};
use bloomgate_keys::{Rule, RuledFilter};
use parking_lot::RwLock;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{IntoPyDict, PyBytes, PyDict};

use crate::error::{invalid, raise, raise_at, raise_on_add};
use crate::keys::Batch;
use crate::objects::with_key;
use crate::plan;

/// A set that never forgets a key, and wrongly claims an absent one at no more than its error rate.
///
/// It grows past its capacity, and the rate still holds. Any number of threads may use it.
#[pyclass(frozen, module = "bloomgate", name = "BloomFilter")]
pub struct Filter {
    /// Whoever holds this never needs the interpreter, so the two cannot deadlock.
    filter: RwLock<RuledFilter>,
    rule: Rule,
}

impl From<RuledFilter> for Filter {
    fn from(filter: RuledFilter) -> Self {
        Self { rule: filter.rule(), filter: RwLock::new(filter) }
    }
}

/// A wait for the lock may be as long as a save, and other threads run meanwhile.
fn patiently<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    Python::attach(|py| py.detach(work))
}

impl Filter {
    #[inline]
    fn read<T: Send>(&self, work: impl FnOnce(&BloomFilter) -> T + Send) -> T {
        match self.filter.try_read() {
            Some(filter) => work(filter.filter()),
            None => patiently(|| work(self.filter.read().filter())),
        }
    }

    #[inline]
    fn write<T: Send>(&self, work: impl FnOnce(&mut BloomFilter) -> T + Send) -> T {
        match self.filter.try_write() {
            Some(mut filter) => work(filter.filter_mut()),
            None => patiently(|| work(self.filter.write().filter_mut())),
        }
    }

    /// Makes another filter of this rule, which may take long.
    fn derive(
        &self,
        py: Python,
        make: impl FnOnce(&BloomFilter) -> Result<BloomFilter, bloomgate_filter::Error> + Send,
    ) -> PyResult<Self> {
        let filter = py.detach(|| make(self.filter.read().filter())).map_err(raise)?;
        Ok(RuledFilter::from_parts(filter, self.rule).into())
    }
}

#[pymethods]
impl Filter {
    #[new]
    #[pyo3(signature = (capacity, error_rate=Plan::DEFAULT_ERROR_RATE, *, rule="exact", seed=0, grows=true))]
    fn new(
        capacity: &Bound<PyAny>,
        error_rate: f64,
        rule: &str,
        seed: u64,
        grows: bool,
    ) -> PyResult<Self> {
        let builder = BloomFilter::builder(plan::capacity(capacity)?, error_rate).seed(seed);
        let rule = rule.parse().map_err(invalid)?;
        let filter = if grows { builder } else { builder.fixed() }.build().map_err(raise)?;
        Ok(RuledFilter::from_parts(filter, rule).into())
    }

    /// Adds a key. True means that it was certainly new.
    #[pyo3(signature = (key, /))]
    fn add(&self, key: &Bound<PyAny>) -> PyResult<bool> {
        let added = with_key(key, self.rule, |key| self.write(|filter| filter.insert(key)))?;
        added.unwrap_or(Ok(false)).map_err(raise_on_add)
    }

    /// Whether the key may have been added. False is certain.
    #[pyo3(signature = (key, /))]
    fn might_contain(&self, key: &Bound<PyAny>) -> PyResult<bool> {
        Ok(with_key(key, self.rule, |key| self.read(|filter| filter.contains(key)))? == Some(true))
    }

    fn __contains__(&self, key: &Bound<PyAny>) -> PyResult<bool> {
        self.might_contain(key)
    }

    /// Adds the keys, and returns how many were certainly new.
    fn update(&self, keys: &Bound<PyAny>) -> PyResult<u64> {
        let mut added = 0;
        Batch::of(keys)?.visit(self.rule, &mut |run| {
            added += self.write(|filter| filter.insert_many(run.keys)).map_err(raise_on_add)?;
            Ok(())
        })?;
        Ok(added)
    }

    /// Adds the keys in order, and says for each whether it was certainly new.
    fn add_many<'py>(&self, keys: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        Batch::of(keys)?.answer(self.rule, |keys, new| {
            self.write(|filter| filter.insert_many_new(keys, new)).map(drop).map_err(raise_on_add)
        })
    }

    /// Says for each key whether it may have been added.
    fn contains_many<'py>(&self, keys: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        Batch::of(keys)?.answer(self.rule, |keys, found| {
            self.read(|filter| filter.contains_many(keys, found));
            Ok(())
        })
    }

    /// Writes the filter's file, durably. Until that has succeeded, a file already there stays whole.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.filter.read().save(&path)).map_err(|error| raise_at(&path, error))
    }

    /// Reads and checks a file from save, from bloomgate build or from a server.
    #[staticmethod]
    fn open(py: Python, path: PathBuf) -> PyResult<Self> {
        py.detach(|| RuledFilter::open(&path))
            .map(Self::from)
            .map_err(|error| raise_at(&path, error))
    }

    /// The bytes that save would write.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let mut bytes = Vec::with_capacity(self.nbytes() as usize + 4096);
        py.detach(|| self.filter.read().write_to(&mut bytes)).map_err(raise)?;
        Ok(PyBytes::new(py, &bytes))
    }

    /// Reads and checks the bytes of a filter's file.
    #[staticmethod]
    fn from_bytes(py: Python, data: PyBackedBytes) -> PyResult<Self> {
        let mut rest = &*data;
        let filter = py.detach(|| RuledFilter::read_from(&mut rest)).map_err(raise)?;
        let trailing = || raise(bloomgate_filter::Error::Damaged("there are bytes after its end"));
        rest.is_empty().then(|| filter.into()).ok_or_else(trailing)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py)?,)))
    }

    /// A filter of its own, with the same keys.
    fn copy(&self, py: Python) -> PyResult<Self> {
        self.derive(py, BloomFilter::try_clone)
    }

    /// An empty filter that can be united with this one.
    fn empty_like(&self, py: Python) -> PyResult<Self> {
        self.derive(py, BloomFilter::empty_like)
    }

    /// Forgets every key.
    fn clear(&self, py: Python) {
        py.detach(|| self.filter.write().filter_mut().clear());
    }

    fn __or__(&self, py: Python, other: &Self) -> PyResult<Self> {
        let union = self.copy(py)?;
        union.__ior__(py, other).map(|()| union)
    }

    fn __ior__(&self, py: Python, other: &Self) -> PyResult<()> {
        // The locks are taken in one order, or `a |= b` could deadlock with `b |= a`.
        let united = py.detach(|| match std::ptr::from_ref(self).cmp(&std::ptr::from_ref(other)) {
            std::cmp::Ordering::Equal => Ok(()),
            std::cmp::Ordering::Less => self.filter.write().union(&other.filter.read()),
            std::cmp::Ordering::Greater => {
                let theirs = other.filter.read();
                self.filter.write().union(&theirs)
            }
        });
        united.map_err(raise)
    }

    /// What its bits say about it. This reads all of them.
    fn info<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let stats = py.detach(|| self.filter.read().filter().stats());
        let counts = [
            ("capacity", stats.capacity),
            ("bytes", stats.bytes),
            ("hashes", stats.hashes.into()),
            ("layers", stats.layers.into()),
            ("estimated_keys", stats.estimated_keys),
        ];
        let info = counts.into_py_dict(py)?;
        info.set_item("error_rate", stats.error_rate)?;
        info.set_item("estimated_error_rate", stats.estimated_error_rate)?;
        info.set_item("fill", stats.fill)?;
        info.set_item("rule", self.rule())?;
        info.set_item("saturated", stats.saturated)?;
        Ok(info)
    }

    /// The keys that it was planned for.
    #[getter]
    fn capacity(&self) -> u64 {
        self.read(|filter| filter.plan().capacity())
    }

    /// The highest share of absent keys that it reports as present.
    #[getter]
    fn error_rate(&self) -> f64 {
        self.read(|filter| filter.plan().error_rate())
    }

    /// The rule that is applied to every key.
    #[getter]
    fn rule(&self) -> &'static str {
        self.rule.name()
    }

    /// The seed of its hash.
    #[getter]
    fn seed(&self) -> u64 {
        self.read(BloomFilter::seed)
    }

    /// The size of its bits.
    #[getter]
    fn nbytes(&self) -> u64 {
        self.read(BloomFilter::bytes)
    }

    fn __repr__(&self) -> String {
        let (capacity, rate, rule) = (self.capacity(), self.error_rate(), self.rule());
        format!("BloomFilter(capacity={capacity}, error_rate={rate:?}, rule='{rule}')")
    }
}
