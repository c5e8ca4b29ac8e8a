"""Drops events that were already delivered in the last hour.

A false positive drops an event that was new: here one in ten million at most. The add also comes
before the work, so an event is lost if the program dies between the two. Where no event may be
lost, as with payments, claim its ID on a registry instead: a claim is exact, and its owner can
repeat it after a crash.

Run `bloomgate serve`, `pip install redis`, and then this file.
"""

import os

import redis

WINDOW_SECONDS = 3600
EVENTS_PER_WINDOW = 1_000_000

server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6407"))


def first_deliveries(event_ids: list[str]) -> list[str]:
    # The options count only for the call that creates the filter.
    options = ["CAPACITY", EVENTS_PER_WINDOW, "ERROR", 1e-7, "WINDOW", WINDOW_SECONDS]
    is_new = server.execute_command("BF.INSERT", "events", *options, "ITEMS", *event_ids)
    # A filter that cannot grow ends its answer with an error.
    if isinstance(is_new[-1], Exception):
        raise is_new[-1]
    return [event_id for event_id, new in zip(event_ids, is_new, strict=True) if new]


for batch in (["order-1", "order-2", "order-1"], ["order-2", "order-3"]):
    for event_id in first_deliveries(batch):
        print("handled", event_id)
