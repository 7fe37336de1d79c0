"""Waiting for another process."""

import time

DEADLINE = 120  # s; only there to turn a hang into a failure


def eventually(condition, seconds=DEADLINE):
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return value
