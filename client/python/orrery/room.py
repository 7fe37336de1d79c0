"""The cases that share one server's memory."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError

from .cases import Row
from .errors import LimitExceeded


class Room:
    """Cases run side by side. One that finds no room waits for the others to end, and runs again alone."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._running = 0

        # The cases that run alone or wait to. While there are any, no other starts.
        self._loners = 0

    def run(self, attempt: Callable[[bool], Row], is_stopped: Callable[[], bool], *, is_alone: bool) -> Row:
        """`attempt` is told whether it is alone. With `is_alone`, it is so from the start."""
        if not is_alone:
            with self._entered(False, is_stopped), contextlib.suppress(LimitExceeded):
                return attempt(False)
        with self._entered(True, is_stopped):
            return attempt(True)

    @contextlib.contextmanager
    def _entered(self, is_alone: bool, is_stopped: Callable[[], bool]) -> Iterator[None]:
        has_entered = False
        try:
            with self._changed:
                self._loners += is_alone
                while (self._running if is_alone else self._loners) > 0 and not is_stopped():
                    self._changed.wait(0.5)
                if is_stopped():
                    raise CancelledError
                self._running += 1
                has_entered = True
            yield
        finally:
            with self._changed:
                self._running -= has_entered
                self._loners -= is_alone
                self._changed.notify_all()
