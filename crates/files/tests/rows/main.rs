//! The input layer, through its public interface and real files.

mod bytes;
mod jobs;
mod json;
mod lines;
mod parquet;
mod properties;
mod public;
mod scan;
mod support;
mod tables;
