"""One case of a sweep, run on a server that is near."""

import pickle
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from .arrays import is_series
from .client import Client
from .errors import InvalidInput, LimitExceeded, SceneError, SimulationFailed
from .files import replace_file
from .frame import Frame
from .scenes import SceneText
from .session import Arrays, Session

Row: TypeAlias = dict[str, Any]

# From the result so far, which starts empty, and a frame.
Reducer: TypeAlias = Callable[[Row, Frame], Row]

# The limits that the other cases on a server count against too, and that a case can meet in mid-step.
_MEMORY_LIMITS = ("MEMORY", "TENANT_MEMORY", "MACHINE")


def _write(path: Path, data: bytes) -> None:
    try:
        replace_file(path, data)
    except OSError as error:
        raise InvalidInput(f"checkpoint_dir: cannot write {path}: {error.strerror}") from None


@dataclass
class Case:
    text: SceneText
    steps: int | None
    reduce: Reducer | None
    every: int
    arrays: Arrays
    checkpoint: Path | None
    checkpoint_seconds: float

    def kept_row(self) -> Row | None:
        """The row that an earlier call has left. One that cannot be read only costs time."""
        if self.checkpoint is None:
            return None
        try:
            row: Row = pickle.loads(self.checkpoint.with_suffix(".row").read_bytes())
        except (FileNotFoundError, EOFError, pickle.UnpicklingError, AttributeError, ImportError):
            return None
        return row

    def run(self, client: Client, is_stopped: Callable[[], bool], *, is_alone: bool) -> Row:
        """A scene that no empty server would take is a row, and so is one that diverges."""
        try:
            session, result = self._resume(client) or (client._create(self.text), None)
        except SceneError as error:
            return {"status": "invalid", "error": str(error)}
        except LimitExceeded as error:
            if not self.text.read(client._stub).report.errors:
                raise
            return {"status": "invalid", "error": str(error)}
        with session:
            row, failure = self._finish(session, result, is_stopped)
        limit = failure.limit if failure else None
        if limit in _MEMORY_LIMITS:
            if not is_alone:
                raise LimitExceeded(row["error"])
            row = {"status": "invalid", "error": row["error"]}
        if self.checkpoint:
            # A row that one of the server's limits has decided may come out otherwise on another server.
            if limit is None:
                self._keep(self.checkpoint.with_suffix(".row"), row)
            self.checkpoint.unlink(missing_ok=True)
        return row

    @staticmethod
    def _keep(path: Path, row: Row) -> None:
        try:
            data = pickle.dumps(row)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            warnings.warn(f"reduce: its result cannot be kept in checkpoint_dir: {error}", stacklevel=1)
        else:
            _write(path, data)

    def _finish(
        self, session: Session, result: Row | None, is_stopped: Callable[[], bool]
    ) -> tuple[Row, SimulationFailed | None]:
        start = session.info()
        step, end = start.step, start.scene_steps if self.steps is None else self.steps
        if result is None:
            result = self._reduced({}, session.step(0, arrays=self.arrays)) if self.reduce else {}
        stride, saved = 1, time.monotonic()
        try:
            # In calls that are short enough to stop or save between.
            while step < end:
                if is_stopped():
                    raise CancelledError
                due = min(step + self.every - step % self.every, end) if self.reduce else end
                count, before = min(stride, due - step), time.monotonic()
                is_due = bool(self.reduce) and step + count == due
                frame = session.step(count, arrays=self.arrays if is_due else [])
                step, now = frame.step, time.monotonic()
                result = self._reduced(result, frame) if is_due else result
                stride = max(
                    min(8 * count, int(count * min(0.5, self.checkpoint_seconds / 4) / (now - before))), 1
                )
                if self.checkpoint and step < end and now - saved >= self.checkpoint_seconds:
                    _write(self.checkpoint, pickle.dumps((session.snapshot(), result)))
                    saved = time.monotonic()
        except SimulationFailed as error:
            last = session.info()
            row = {"status": "diverged", "step": last.step, "time": last.time, "error": str(error)}
            return {**row, "reduced": result}, error
        series = [
            f"{group.name}.{array.name}"
            for group in session.layout.groups
            for array in group.arrays
            if is_series(array)
        ]
        frame = session.step(0, arrays=series, stride=2**40)
        return {"status": "ok", **frame.row(), "hash": frame.hash, "reduced": result}, None

    def _reduced(self, result: Row, frame: Frame) -> Row:
        result = self.reduce(result, frame) if self.reduce else result
        if not isinstance(result, dict):
            raise InvalidInput(f"reduce: must return a dict, not {type(result).__name__}")
        return result

    def _resume(self, client: Client) -> tuple[Session, Row] | None:
        """One that cannot be read only costs time."""
        if self.checkpoint is None:
            return None
        try:
            snapshot, result = pickle.loads(self.checkpoint.read_bytes())
            return client.restore(snapshot), result
        except (FileNotFoundError, EOFError, pickle.UnpicklingError, InvalidInput):
            return None
