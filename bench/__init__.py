"""Benchmarks. Each module but `harness` is a suite with a `main(arguments)`."""
