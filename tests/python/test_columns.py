import datetime
import random
import threading
import uuid

import numpy
import pandas
import polars
import pyarrow
import pytest
from bloomgate import BloomFilter

TEXT = [
    *(
        lambda values, kind=kind: pyarrow.array(values, kind)
        for kind in ["string", "large_string", "string_view"]
    ),
    lambda values: pyarrow.array(values).cast("large_binary"),
    lambda values: pyarrow.array(["skipped", *values])[1:],
    lambda values: pyarrow.chunked_array([values[:5000], [], values[5000:]], "string"),
    lambda values: pyarrow.array(values).dictionary_encode(),
    lambda values: pyarrow.table({"name": values}),
    polars.Series,
    lambda values: polars.Series(values, dtype=polars.Categorical),
    pandas.Series,
    pandas.Index,
    lambda values: pandas.Series(values, dtype="category"),
    lambda values: pandas.Series([numpy.nan if value is None else value for value in values], dtype=object),
    lambda values: pandas.DataFrame({"name": values}, index=range(2 * len(values), 0, -2)),
    lambda values: numpy.array(values, dtype=object),
    lambda values: numpy.ma.array([value or "" for value in values], mask=[v is None for v in values]),
]
TEXT_WITHOUT_NULLS = [
    numpy.array,
    lambda values: numpy.array([value.encode() for value in values]),
    lambda values: numpy.array(values, dtype=numpy.dtypes.StringDType()),
]
INTEGERS = [
    *(lambda values, kind=kind: pyarrow.array(values, kind) for kind in ["int16", "int64"]),
    polars.Series,
    lambda values: pandas.Series(values, dtype="Int32"),
]
INTEGERS_WITHOUT_NULLS = [
    *(lambda values, kind=kind: numpy.array(values, kind) for kind in ["int16", ">i4", "int64"]),
    lambda values: numpy.repeat(values, 2)[::2],
    pandas.Series,
]


def values(spell, null_share):
    luck = random.Random(1)
    return [None if luck.random() < null_share else spell(luck.randrange(-9000, 9000)) for _ in range(10_000)]


def assert_reads_as_a_list(make, listed, rule="exact"):
    seen, by_list, known = BloomFilter(99, 1e-10, rule=rule), BloomFilter(99, 1e-10, rule=rule), set()
    for each in (seen, by_list):
        each.update(listed[::3])
    found = seen.contains_many(make(listed))
    assert found.dtype == bool
    known = {*listed[::3]} - {None}
    assert found.tolist() == [value in known for value in listed]
    assert seen.add_many(make(listed)).tolist() == by_list.add_many(listed)
    assert seen.to_bytes() == by_list.to_bytes()
    assert seen.empty_like().update(make(listed)) == len({*listed} - {None})


@pytest.mark.parametrize("rule", ["exact", "username"])
def test_columns_of_text(rule):
    for makers, null_share in [(TEXT, 0.3), (TEXT + TEXT_WITHOUT_NULLS, 0)]:
        for make in makers:
            assert_reads_as_a_list(make, values(lambda n: f"User{n}" + "홍길동" * (n % 3), null_share), rule)


def test_columns_of_integers():
    for makers, null_share in [(INTEGERS, 0.3), (INTEGERS + INTEGERS_WITHOUT_NULLS, 0)]:
        for make in makers:
            assert_reads_as_a_list(make, values(int, null_share))


def test_uuids_composite_keys_and_empty_columns():
    identifiers = values(lambda number: uuid.UUID(int=abs(number)), 0.3)
    assert_reads_as_a_list(
        lambda all: pyarrow.array([it and it.bytes for it in all], pyarrow.uuid()), identifiers
    )
    pairs = values(lambda number: (number % 7, f"홍{number}"), 0)
    assert_reads_as_a_list(lambda all: polars.DataFrame(all, orient="row"), pairs)
    seen = BloomFilter(9)
    nulls = [pyarrow.nulls(2), pyarrow.table({"a": [1, None], "b": [None, "x"]}), pandas.Series([None, None])]
    for empty in [*nulls, pyarrow.array([], "string"), numpy.array([], int), polars.Series([], dtype=str)]:
        assert seen.update(empty) == 0 and not seen.contains_many(empty).any()


def test_42_is_one_key_everywhere(command, tmp_path):
    command("build", "--column", "id", "-o", "ids", input="id,name\n42,kim\n")
    seen = BloomFilter.open(tmp_path / "ids")
    for keys in [
        [42],
        [numpy.uint8(42)],
        range(42, 43),
        pyarrow.array([42], "uint64"),
        numpy.array([42], "u2"),
    ]:
        assert list(seen.contains_many(keys)) == [True]


def test_a_column_of_an_unclear_type_is_refused():
    for column in [
        pandas.Series([1, None]),
        pyarrow.array([1.0]),
        polars.Series([True]),
        pyarrow.array([datetime.date.min]),
        numpy.array([True]),
        numpy.array([0], "datetime64[s]"),
        numpy.array([[1]]),
    ]:
        with pytest.raises(TypeError):
            BloomFilter(9).update(column)


def test_other_threads_run_while_a_column_is_read():
    seen, column, is_half_way = BloomFilter(2e7, 1e-6), numpy.arange(5_000_000), False
    adding = threading.Thread(target=seen.update, args=[column])
    adding.start()
    while adding.is_alive():
        is_half_way |= 0 in seen and 4_999_999 not in seen
    assert is_half_way
