//! Sizes, before anything is allocated.

use bloomgate_filter::Plan;
use bloomgate_units::{parse_count, parse_size};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};

use crate::error::{invalid, raise};

/// Reads `1000000`, `1e6` or `"1M"`.
fn amount(name: &str, value: &Bound<PyAny>, parse: fn(&str) -> Result<u64, &str>) -> PyResult<u64> {
    let text = match value.extract::<f64>() {
        Ok(number) => number.to_string(),
        Err(_) => {
            value.extract().map_err(|_| PyTypeError::new_err(format!("{name} must be a number")))?
        }
    };
    parse(&text).map_err(|hint| invalid(format_args!("{name}: {hint}")))
}

pub fn capacity(value: &Bound<PyAny>) -> PyResult<u64> {
    amount("capacity", value, parse_count)
}

/// Any two of capacity, error_rate and memory give the third. With only one, the rate is 1%.
#[pyfunction]
#[pyo3(signature = (capacity=None, error_rate=None, memory=None))]
pub fn plan<'py>(
    py: Python<'py>,
    capacity: Option<&Bound<PyAny>>,
    error_rate: Option<f64>,
    memory: Option<&Bound<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let memory = memory.map(|memory| amount("memory", memory, parse_size)).transpose()?;
    let plan = Plan::solve(capacity.map(self::capacity).transpose()?, error_rate, memory)
        .map_err(raise)?;
    let counts =
        [("capacity", plan.capacity()), ("bytes", plan.bytes()), ("hashes", plan.hashes().into())];
    let textbook = [("bits", plan.textbook_bits()), ("hashes", plan.textbook_hashes().into())];
    let report = counts.into_py_dict(py)?;
    report.set_item("error_rate", plan.error_rate())?;
    report.set_item("textbook", textbook.into_py_dict(py)?)?;
    Ok(report)
}
