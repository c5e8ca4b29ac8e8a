//! The argument of a batch call, and its answers in the form that suits it.

use bloomgate_filter::Keys;
use bloomgate_keys::Rule;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyList};

use crate::run::Visit;
use crate::{arrow, numpy, objects};

pub struct Batch<'py> {
    reader: fn(&Bound<PyAny>, Rule, Visit) -> PyResult<()>,
    values: Bound<'py, PyAny>,
    is_column: bool,
}

impl<'py> Batch<'py> {
    pub fn of(keys: &Bound<'py, PyAny>) -> PyResult<Self> {
        if keys.is_exact_instance_of::<PyList>() {
            return Ok(Self { reader: objects::visit_all, values: keys.clone(), is_column: false });
        }
        let adapted = keys.py().import("bloomgate._columns")?.call_method1("adapt", (keys,))?;
        let (form, values): (String, _) = adapted.extract()?;
        let reader = match &*form {
            "arrow" => arrow::visit_all,
            "numpy" => numpy::visit_all,
            _ => objects::visit_all,
        };
        Ok(Self { reader, values, is_column: form != "iterable" })
    }

    pub fn visit(&self, rule: Rule, visit: Visit) -> PyResult<()> {
        (self.reader)(&self.values, rule, visit)
    }

    /// Has `ask` answer for every key. A null gets false.
    pub fn answer(
        &self,
        rule: Rule,
        ask: impl Fn(&(dyn Keys + Sync), &mut [bool]) -> PyResult<()> + Sync,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut answers = Vec::new();
        self.visit(rule, &mut |run| {
            let (start, count) = (answers.len(), run.keys.key_count());
            answers.resize(start + count + run.nulls.len(), false);
            let answers = &mut answers[start..];
            ask(run.keys, &mut answers[..count])?;
            // From the end, each stretch between two nulls moves up to its place.
            let mut end = count;
            for (before, &null) in run.nulls.iter().enumerate().rev() {
                answers.copy_within(null - before..end, null + 1);
                (answers[null], end) = (false, null - before);
            }
            Ok(())
        })?;
        let py = self.values.py();
        if !self.is_column {
            return Ok(PyList::new(py, answers)?.into_any());
        }
        let bytes = PyByteArray::new(py, bytemuck::cast_slice(&answers));
        py.import("numpy")?.call_method1("frombuffer", (bytes, "bool"))
    }
}
