import copy
import json
import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from bloomgate import BloomFilter, DamagedFilterError, FilterFullError, plan


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def test_keys_are_added_and_found():
    seen = BloomFilter(capacity=1_000_000, error_rate=0.01)
    assert [seen.add("alice"), seen.add(b"alice"), seen.add(""), seen.add(None)] == [True, False, True, False]
    assert seen.might_contain("alice") and "" in seen and "bob" not in seen and None not in seen
    assert seen.update(name for name in ["홍길동", "alice", None]) == 1
    assert seen.add_many(["bob", None, "bob", "홍길동".encode()]) == [True, False, False, False]
    assert seen.contains_many(("carl", "bob")) == [False, True]
    assert seen.contains_many([]) == []


def test_each_type_has_its_spelling():
    identifier = uuid.uuid5(uuid.NAMESPACE_DNS, "a.example")
    for key, spelling in [(42, "42"), (-(10**30), f"-1{'0' * 30}"), (identifier, str(identifier))]:
        seen = BloomFilter(9, 1e-9)
        seen.add(key)
        assert spelling in seen and seen.contains_many([key, bytearray(spelling.encode())]) == [True, True]
    seen.add(("ab", "c"))
    assert seen.contains_many([("ab", "c"), ("a", "bc"), "abc", ("ab", None)]) == [True, False, False, False]


@pytest.mark.parametrize("key", [1.0, True, [1], object(), (1, 2.5), (), ((1,),)])
def test_an_unclear_type_is_refused(key):
    seen = BloomFilter(9)
    for call in [seen.add, seen.might_contain, lambda key: seen.update([key])]:
        with pytest.raises(TypeError, match="a key is text"):
            call(key)


def test_bad_arguments_name_their_cause():
    for arguments, cause in [
        ((9, 0), "rate"),
        ((9, float("nan")), "rate"),
        ((0,), "capacity"),
        ((-1,), "capacity"),
    ]:
        with pytest.raises(ValueError, match=cause):
            BloomFilter(*arguments)
    with pytest.raises(ValueError, match="username"):
        BloomFilter(9, rule="nosuch")
    with pytest.raises(MemoryError):
        BloomFilter(1e13)
    with pytest.raises(TypeError, match="put it in a list"):
        BloomFilter(9).update("alice")
    with pytest.raises(ValueError, match='"al ice" is invalid'):
        BloomFilter(9, rule="username").update(["al ice"])
    with pytest.raises(UnicodeEncodeError):
        BloomFilter(9).add("\ud800")


def test_it_grows_and_holds_its_rate_unless_it_is_fixed():
    seen, keys = BloomFilter(100), names("in", 100_000)
    seen.update(keys)
    assert all(seen.contains_many(keys)) and seen.info()["layers"] > 1
    assert sum(seen.contains_many(names("out", 100_000))) < 1_100
    with pytest.raises(FilterFullError):
        BloomFilter(100, grows=False).update(keys)


def test_unions_copies_and_pickles():
    first = BloomFilter("1k", 1e-9, rule="username", seed=7)
    second, alias = first.empty_like(), first
    first.add("Alice")
    second.add("Bob")
    for twin in [first.copy(), copy.deepcopy(first), pickle.loads(pickle.dumps(first))]:
        assert twin.add_many(["ALICE", "carl"]) == [False, True] and "carl" not in first
    assert (first | second).contains_many(["alice", "bob"]) == [True, True] and "bob" not in first
    first |= second
    first |= first
    assert "bob" in alias
    for unlike, cause in [
        (BloomFilter(1000, 1e-9, seed=7), "rule"),
        (BloomFilter(1000, 1e-9, rule="username"), "seed"),
    ]:
        with pytest.raises(ValueError, match=cause):
            first | unlike
    first.clear()
    assert "bob" not in first


def test_its_files_are_those_of_the_command(command, tmp_path):
    command("build", "--rule", "username", "--capacity", 9, "-o", "built", input="Alice\n42\n")
    seen = BloomFilter.open(tmp_path / "built")
    assert seen.rule == "username" and seen.contains_many(["ＡＬＩＣＥ", 42, "bob"]) == [True, True, False]
    seen.add("Bob")
    seen.save(str(tmp_path / "saved"))
    assert command("check", "saved", input="BOB\neve\n") == "BOB\n"
    assert seen.info().items() <= json.loads(command("info", "saved", "--json")).items()
    assert plan(1e9, 0.01).items() <= json.loads(command("plan", "--capacity", "1e9", "--json")).items()
    assert plan(memory="1G")["bytes"] <= 2**30 and plan(1e6, memory=2e6)["error_rate"] < 0.001

    command("build", "--column=a", "--column=b", "-o", "pairs", input="a,b\n7,홍\n")
    assert (7, "홍") in BloomFilter.open(tmp_path / "pairs")


def test_a_damaged_file_has_an_error_of_its_own(tmp_path):
    whole = BloomFilter(9).to_bytes()
    for damaged in [b"", b"a,b\n", whole[:-1], whole + b"x", whole[:-9] + b"\1" + whole[-8:]]:
        (tmp_path / "damaged").write_bytes(damaged)
        for read, source in [(BloomFilter.open, tmp_path / "damaged"), (BloomFilter.from_bytes, damaged)]:
            with pytest.raises(DamagedFilterError):
                read(source)
    with pytest.raises(FileNotFoundError, match="missing"):
        BloomFilter.open(tmp_path / "missing")


def test_of_several_threads_exactly_one_adds_each_key(tmp_path):
    import pyarrow

    seen, keys, start = BloomFilter(1_000, 1e-10), names("key", 200_000), threading.Barrier(4)
    jobs = [
        lambda: list(seen.add_many(pyarrow.array(keys))),
        lambda: seen.add_many(keys),
        lambda: [seen.add(key) for key in keys],
        lambda: [seen.save(tmp_path / "saved") for _ in range(5)] and [False] * len(keys),
    ]
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(lambda job: (start.wait(), job())[1], jobs))
    assert {sum(map(int, each)) for each in zip(*answers, strict=True)} == {1}
