//! The crates' errors as Python's exceptions.

use std::fmt::Display;
use std::path::Path;

use bloomgate_filter::Error as FilterError;
use pyo3::exceptions::{PyException, PyMemoryError, PyOSError, PyValueError};
use pyo3::{PyErr, create_exception};

create_exception!(
    bloomgate,
    DamagedFilterError,
    PyException,
    "The bytes are not a whole filter that this release can read."
);
create_exception!(
    bloomgate,
    FilterFullError,
    PyException,
    "The filter cannot take another key and still hold its error rate."
);

pub fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn raise(error: impl Into<bloomgate_keys::Error>) -> PyErr {
    use FilterError::*;
    match error.into() {
        bloomgate_keys::Error::Filter(Io(error)) => error.into(),
        bloomgate_keys::Error::Filter(error @ OutOfMemory { .. }) => {
            PyMemoryError::new_err(error.to_string())
        }
        error @ (bloomgate_keys::Error::UnknownRule(_)
        | bloomgate_keys::Error::Filter(
            NotAFilter | NewerVersion(_) | Truncated | Damaged(_) | WrongKind { .. },
        )) => DamagedFilterError::new_err(error.to_string()),
        error => invalid(error),
    }
}

pub fn raise_on_add(error: FilterError) -> PyErr {
    match error {
        FilterError::OutOfMemory { .. } => raise(error),
        _ => FilterFullError::new_err(error.to_string()),
    }
}

/// An `OSError` gets its number and file name, as from `open`.
pub fn raise_at(path: &Path, error: impl Into<bloomgate_keys::Error>) -> PyErr {
    match error.into() {
        bloomgate_keys::Error::Filter(FilterError::Io(error))
            if let Some(number) = error.raw_os_error() =>
        {
            PyOSError::new_err((number, error.kind().to_string(), path.as_os_str().to_owned()))
        }
        error => raise(error),
    }
}
