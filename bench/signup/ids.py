"""The IDs that are taken, and others."""

import random

# The ID of row i is "u" and an even number, scattered so that rows arrive in no order of the index.
SPAN = 2**38
STRIDE = 169_883_889_111
BATCH = 1000


def taken_id(row: int) -> str:
    return f"u{row * STRIDE % SPAN * 2}"


def unused_id() -> str:
    return f"u{random.randrange(SPAN) * 2 + 1}"
