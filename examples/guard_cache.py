"""Keeps requests for products that do not exist away from the cache and the database.

A false positive costs one query that finds nothing, so 1% will do. A product that the filter lacks
would be hidden, so it is added before it is stored. If other programs write to the table too, attach
a registry to it instead, which follows every writer. To hand out a new ID, claim it on a registry:
a check reserves nothing.

Run `bloomgate serve`, `pip install redis`, and then this file.
"""

import os
import sqlite3

import redis

server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6407"))
database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE products (id TEXT PRIMARY KEY, name TEXT)")
cache: dict[str, str] = {}
queries = 0


def store(product_id: str, name: str) -> None:
    server.bf().insert("products", [product_id], capacity=100_000, error=0.01)
    database.execute("INSERT INTO products VALUES (?, ?)", (product_id, name))


def find(product_id: str) -> str | None:
    global queries
    if product_id not in cache and server.bf().exists("products", product_id):
        queries += 1
        cache.update(database.execute("SELECT id, name FROM products WHERE id = ?", (product_id,)))
    return cache.get(product_id)


store("p-1", "green tea")
print("found", find("p-1"))
missing = sum(find(f"unknown-{number}") is None for number in range(1_000))
print(f"{missing} unknown products; queries in all: {queries}")
