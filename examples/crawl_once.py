"""A crawler's visited set. Of all the workers that find a URL, exactly one is told to fetch it.

A false positive skips a page that nobody has fetched: here one in ten million at most. Where every
page must be fetched, even if a worker dies with it, claim the URL on a registry instead: a claim
is exact, and can be released.

Run `bloomgate serve`, `pip install redis`, and then this file.
"""

import os
from collections import deque

import redis

# Stands in for the web: the links on each page.
SITE = {
    "https://shop.example/": ["https://shop.example/tea", "https://shop.example/cups"],
    "https://shop.example/tea": ["https://shop.example/", "https://shop.example/cups"],
    "https://shop.example/cups": ["https://shop.example/tea"],
}

server = redis.Redis.from_url(os.environ.get("REDIS_URL", "redis://127.0.0.1:6407"))


def unvisited(urls: list[str]) -> list[str]:
    # The filter grows past its capacity, and keeps its error rate.
    is_new = server.bf().insert("visited", urls, capacity=1_000_000, error=1e-7)
    return [url for url, new in zip(urls, is_new, strict=True) if new]


frontier = deque(unvisited(["https://shop.example/"]))
while frontier:
    url = frontier.popleft()
    print("fetched", url)
    if links := SITE[url]:
        frontier.extend(unvisited(links))
