"""redis-py against the server at argv[1], with the token argv[2] if there is one."""

import sys

import redis

port, password = int(sys.argv[1]), (sys.argv[2:] or [None])[0]
for options in ({}, {"protocol": 2}, {"client_name": "worker", "decode_responses": True}):
    client = redis.Redis("127.0.0.1", port, password=password, **options)
    bloom = client.bf()
    assert client.flushdb() and client.ping()
    assert bloom.create("f", 1e-9, 1_000)
    assert (bloom.add("f", "홍길동"), bloom.add("f", "홍길동")) == (1, 0)
    assert bloom.madd("f", "a", "b", "a") == [1, 1, 0]
    assert bloom.mexists("f", "a", "c") == [1, 0]
    assert bloom.insert("g", ["a"], capacity=10, error=1e-9, noScale=True) == [1]
    assert bloom.card("f") == 3 and bloom.info("f")
    assert client.expire("f", 100) and client.ttl("f") == 100
    assert len(list(client.scan_iter(match="[fg]"))) == 2
    assert client.smismember("registry:usernames", ["free", "not valid"]) == [0, 1]
    assert client.info()["role"] == "master" and client.config_get("maxmemory")
    assert client.command()["bf.add"]["arity"] == 3
    try:
        bloom.create("f", 0.01, 10)
        sys.exit("a second filter took the name")
    except redis.ResponseError as error:
        assert "item exists" in str(error)

    for transaction in (True, False):
        pipeline = client.pipeline(transaction=transaction)
        for number in range(2_000):
            pipeline.execute_command("BF.ADD", "f", f"{transaction}-{number // 2}")
        assert pipeline.execute() == [1, 0] * 1_000

client = redis.Redis("127.0.0.1", port, password=password)
iterator, chunk = client.bf().scandump("f", 0)
while iterator:
    client.bf().loadchunk("restored", iterator, chunk)
    iterator, chunk = client.bf().scandump("f", iterator)
assert client.bf().mexists("restored", "True-999", "never") == [1, 0]
print("ok")
