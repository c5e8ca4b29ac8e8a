"""Building a filter on Spark's executors, and joining through one. Every executor needs this package."""

from collections.abc import Iterator, Sequence

import pandas
import pyarrow
from pyspark.sql import Column, DataFrame, functions, types

from bloomgate import BloomFilter
from bloomgate._native import Layout, count_hashes, count_together, hash_by_group

__all__ = ["build_filter", "semi_join"]

_PIECES = "part int, data binary"
# Keys that a task hashes before it passes them on, so that the pieces for each group are not tiny.
_KEYS_AT_ONCE = 250_000

_Batches = Iterator[pyarrow.RecordBatch]


def _to_batch(pieces: Sequence[tuple[int, bytes]]) -> pyarrow.RecordBatch:
    parts = pyarrow.array([part for part, _ in pieces], pyarrow.int32())
    data = pyarrow.array([data for _, data in pieces], pyarrow.binary())
    return pyarrow.record_batch([parts, data], names=["part", "data"])


def _to_pieces(batches: _Batches) -> Iterator[tuple[int, bytes]]:
    for batch in batches:
        yield from zip(batch["part"].to_pylist(), batch["data"].to_pylist(), strict=True)


def _named(frame: DataFrame, name: str) -> Column:
    """The column of this plain name, which may hold dots."""
    return frame["`" + name.replace("`", "``") + "`"]


def build_filter(
    df: DataFrame,
    column: str | Sequence[str],
    *,
    capacity: float | str | None = None,
    error_rate: float = 0.01,
    rule: str = "text",
    seed: int = 0,
) -> BloomFilter:
    """The filter that `bloomgate build` would make of a column, or of several as a composite key.

    The rows are read once. Their hashes are shuffled, eight bytes a key, so that each executor fills its own
    part of the filter. The driver gets each part once, and no key. Without a capacity, the keys are counted.
    """
    keys = df.select([_named(df, name) for name in ([column] if isinstance(column, str) else column)])
    # A wrong option or type is refused here, and not by a task.
    Layout(capacity or 1, error_rate)
    BloomFilter(1, rule=rule, seed=seed)
    for field in keys.schema:
        if not isinstance(field.dataType, types.StringType | types.BinaryType | types.IntegralType):
            raise TypeError(f"{field.name} is {field.dataType.simpleString()}; cast it to text or an integer")

    def hash_keys(batches: _Batches) -> _Batches:
        waiting: list[pyarrow.RecordBatch] = []

        def hashed() -> pyarrow.RecordBatch:
            groups = hash_by_group(pyarrow.Table.from_batches(waiting), rule, seed) if waiting else []
            waiting.clear()
            return _to_batch([(group, hashes) for group, hashes in enumerate(groups) if hashes])

        for batch in batches:
            waiting.append(batch)
            if sum(map(len, waiting)) >= _KEYS_AT_ONCE:
                yield hashed()
        yield hashed()

    def count(batches: _Batches) -> _Batches:
        yield _to_batch([(0, count_hashes(data for _, data in _to_pieces(batches)))])

    def fill(batches: _Batches) -> _Batches:
        for region in Layout(planned, error_rate).fill(_to_pieces(batches)):
            yield _to_batch([region])

    hashes = keys.mapInArrow(hash_keys, _PIECES).persist()
    try:
        planned = capacity or count_together(
            [row.data for row in hashes.mapInArrow(count, _PIECES).collect()]
        )
        layout = Layout(planned, error_rate)
        # A task holds the regions that it fills: few tasks for a small filter, and one each for a large one.
        tasks = min(layout.regions, max(df.sparkSession.sparkContext.defaultParallelism, layout.nbytes >> 27))
        regions = hashes.repartition(tasks, "part").mapInArrow(fill, _PIECES).persist()
        try:
            # All are filled side by side, and then fetched one task's at a time.
            regions.count()
            rows = regions.toLocalIterator(prefetchPartitions=True)
            return layout.assemble(((row.part, row.data) for row in rows), rule, seed)
        finally:
            regions.unpersist()
    finally:
        hashes.unpersist()


def _hashable(ours: types.DataType, theirs: types.DataType) -> types.DataType | None:
    """A type in which two values have one hash whenever the join finds them equal."""
    if isinstance(ours, types.IntegralType) and isinstance(theirs, types.IntegralType):
        return types.LongType()
    is_bytewise = isinstance(ours, types.StringType) and ours == types.StringType()
    plain = types.BinaryType | types.DateType | types.TimestampType | types.DecimalType | types.BooleanType
    return ours if ours == theirs and (is_bytewise or isinstance(ours, plain)) else None


def semi_join(
    big: DataFrame, keys: DataFrame, on: str | Sequence[str], anti: bool = False, *, error_rate: float = 0.01
) -> DataFrame:
    """Exactly `big.join(keys, on, "left_semi")`, or "left_anti", but only the likely matches are shuffled.

    The filter of `keys` is built at once, so they must give the same rows again when the result is computed.
    With `anti`, the same holds for `big`, which is read twice.
    """
    names, how = [on] if isinstance(on, str) else list(on), "left_anti" if anti else "left_semi"
    plain = big.join(keys, names, how)

    def type_of(frame: DataFrame, name: str) -> types.DataType:
        return frame.select(_named(frame, name)).schema[0].dataType

    # A column that Spark compares in some other way is left to the join.
    usable = [(name, kind) for name in names if (kind := _hashable(type_of(big, name), type_of(keys, name)))]
    if not usable:
        return plain

    def hashed(frame: DataFrame) -> Column:
        """Only these eight bytes of a row go to Python."""
        return functions.xxhash64(*(_named(frame, name).cast(kind) for name, kind in usable))

    seen = build_filter(keys.select(hashed(keys).alias("key")), "key", error_rate=error_rate, rule="exact")
    shared = big.sparkSession.sparkContext.broadcast(seen)

    def might_match(hashes: pandas.Series) -> pandas.Series:
        return pandas.Series(shared.value.contains_many(hashes))

    maybe = functions.pandas_udf(might_match, "boolean")(hashed(big))
    joined = big.where(maybe).join(keys, names, how)
    return joined.unionByName(big.where(~maybe)) if anti else joined
