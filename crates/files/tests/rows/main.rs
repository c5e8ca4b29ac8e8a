//! The input layer, through its public interface and real files.

mod properties;
mod support;
