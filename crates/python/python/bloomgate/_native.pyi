from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Protocol, Self, SupportsIndex, TypeAlias, TypedDict, final, overload
from uuid import UUID

import numpy
from numpy.typing import NDArray

__all__ = [
    "BloomFilter",
    "DamagedFilterError",
    "FilterFullError",
    "Layout",
    "count_hashes",
    "count_together",
    "hash_by_group",
    "plan",
]

_Part: TypeAlias = str | bytes | bytearray | memoryview | SupportsIndex | UUID | None
_Key: TypeAlias = _Part | tuple[_Part, ...]

class _Array(Protocol):
    def __array__(self) -> Any: ...

class _ArrowArray(Protocol):
    def __arrow_c_array__(self) -> Any: ...

class _ArrowStream(Protocol):
    def __arrow_c_stream__(self) -> Any: ...

_Column: TypeAlias = _Array | _ArrowArray | _ArrowStream

class _Textbook(TypedDict):
    bits: int
    hashes: int

class _Size(TypedDict):
    capacity: int
    error_rate: float
    bytes: int
    hashes: int

class _Plan(_Size):
    textbook: _Textbook

class _Info(_Size):
    rule: str
    layers: int
    estimated_keys: int
    fill: float
    estimated_error_rate: float
    saturated: bool

class DamagedFilterError(Exception): ...
class FilterFullError(Exception): ...

@final
class BloomFilter:
    def __new__(
        cls,
        capacity: float | str,
        error_rate: float = ...,
        *,
        rule: str = "exact",
        seed: int = 0,
        grows: bool = True,
    ) -> Self: ...
    def add(self, key: _Key, /) -> bool: ...
    def might_contain(self, key: _Key, /) -> bool: ...
    def __contains__(self, key: _Key, /) -> bool: ...
    def update(self, keys: _Column | Iterable[_Key]) -> int: ...
    @overload
    def add_many(self, keys: _Column) -> NDArray[numpy.bool_]: ...  # type: ignore[overload-overlap]
    @overload
    def add_many(self, keys: Iterable[_Key]) -> list[bool]: ...
    @overload
    def contains_many(self, keys: _Column) -> NDArray[numpy.bool_]: ...  # type: ignore[overload-overlap]
    @overload
    def contains_many(self, keys: Iterable[_Key]) -> list[bool]: ...
    def save(self, path: str | PathLike[str]) -> None: ...
    @staticmethod
    def open(path: str | PathLike[str]) -> BloomFilter: ...
    def to_bytes(self) -> bytes: ...
    @staticmethod
    def from_bytes(data: bytes | bytearray) -> BloomFilter: ...
    def copy(self) -> BloomFilter: ...
    def empty_like(self) -> BloomFilter: ...
    def clear(self) -> None: ...
    def __or__(self, other: BloomFilter, /) -> BloomFilter: ...
    def __ior__(self, other: BloomFilter, /) -> Self: ...
    def info(self) -> _Info: ...
    @property
    def capacity(self) -> int: ...
    @property
    def error_rate(self) -> float: ...
    @property
    def rule(self) -> str: ...
    @property
    def seed(self) -> int: ...
    @property
    def nbytes(self) -> int: ...

def plan(
    capacity: float | str | None = None, error_rate: float | None = None, memory: float | str | None = None
) -> _Plan: ...

# The steps of bloomgate.spark.
def hash_by_group(keys: _Column, rule: str, seed: int) -> list[bytes]: ...
def count_hashes(pieces: Iterable[bytes]) -> bytes: ...
def count_together(sketches: Sequence[bytes]) -> int: ...

@final
class Layout:
    def __new__(cls, capacity: float | str, error_rate: float) -> Self: ...
    @property
    def regions(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    def fill(self, pieces: Iterable[tuple[int, bytes]]) -> list[tuple[int, bytes]]: ...
    def assemble(self, regions: Iterable[tuple[int, bytes]], rule: str, seed: int) -> BloomFilter: ...
