"""A Bloom filter for billions of keys. Its files are those of the bloomgate command and server."""

from bloomgate._native import BloomFilter, DamagedFilterError, FilterFullError, plan

__all__ = ["BloomFilter", "DamagedFilterError", "FilterFullError", "plan"]
