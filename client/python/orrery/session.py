"""One simulation on a server, and a batch of them that is stepped in one call."""

import contextlib
import copy
import os
import time
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from numpy.typing import ArrayLike

from .api import LARGEST_REPLY, Message, fill, v1
from .batch import Frames, Own, add_commands, add_own, places_of
from .commands import Arrays, Commands, Properties
from .connection import Connection
from .control import Control
from .errors import InvalidInput, OrreryError, RecoveryWarning, ServerUnavailable, SessionNotFound
from .files import replace_file
from .frame import Frame
from .parts import join
from .scenes import FilePath

__all__ = ["Arrays", "Batch", "Commands", "Session"]

_RUNNING = 2

# Beside the main arrays, so that a frame can show itself.
_DRAWN = {"shapes": ("shape",), "points": ("position",)}


class Session(Control[Frame]):
    """Leaving its `with` block deletes it."""

    def __init__(
        self,
        client: Connection,
        description: Message,
        *,
        is_owned: bool = True,
        layout: Message | None = None,
    ) -> None:
        self.client = client
        self.id: str = description.id
        self.name: str = description.name
        self.dt: float = description.dt
        self.layout: Message = description.layout if description.HasField("layout") else layout
        self._stub = client._stub
        self._is_owned = is_owned
        self._main_arrays = [
            f"{group.name}.{array.name}"
            for group in self.layout.groups
            for array in group.arrays
            if array.sent_by_default
            or array.name in _DRAWN.get(group.WhichOneof("drawing"), ())
            or array.name == group.points.links
        ]
        self._warn(description.recovery_warning, stacklevel=4)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        if self._is_owned:
            with contextlib.suppress(OrreryError if kind else SessionNotFound, ServerUnavailable):
                self.delete()

    def __repr__(self) -> str:
        return f"<orrery.Session {self.id} {self.name!r}>"

    def step(
        self,
        n: int = 1,
        commands: Commands = (),
        arrays: Arrays = None,
        *,
        stride: int | None = None,
        slice: Mapping[str, int] | None = None,
        rays: Sequence[Mapping[str, Any]] | None = None,
        expected_step: int | None = None,
        request_id: str | None = None,
    ) -> Frame:
        """Applies the commands, takes `n` steps, which may be 0, and gives the frame, in one round trip.

        A call that is made again with the same `request_id`, such as a UUID, does only what the first has
        left undone, and its frame is `repeated`.
        """
        try:
            request = v1.StepRequest(
                session_id=self.id, steps=n, arrays=self._names(arrays), max_reply_bytes=LARGEST_REPLY
            )
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"n must be a whole number, and arrays a list of names: {error}") from None
        if commands:
            fill(request, {"commands": commands}, "")
        if slice or rays or stride is not None or expected_step is not None or request_id is not None:
            fields = {
                "stride": stride,
                "slice": slice,
                "rays": rays,
                "expected_step": expected_step,
                "request_id": request_id,
            }
            fill(request, fields, "")
        answer = self._stub.send("Step", request)
        frame = answer.frame
        if frame.recovery_warning:
            self._warn(frame.recovery_warning)
        if answer.HasField("layout"):
            self.layout = answer.layout
        elif frame.layout_version != self.layout.version:
            self.layout = self.info().layout
        return Frame(frame, self.layout, hits=answer.hits if rays else (), repeated=answer.repeated)

    def run(
        self,
        steps: int | None = None,
        every: int = 1,
        arrays: Arrays = None,
        *,
        stride: int | None = None,
        slice: Mapping[str, int] | None = None,
    ) -> Generator[Frame, None, None]:
        """Takes steps, by default the scene's, and yields the present frame, every `every`-th and the last.

        The server works ahead of the loop, so after a `break` the session may be further on.
        """
        try:
            yield from self._frames("Run", arrays, steps=steps, every=every, stride=stride, slice=slice)
        except (GeneratorExit, KeyboardInterrupt):
            self._await_cancellation()
            raise

    def watch(
        self,
        arrays: Arrays = None,
        *,
        stride: int | None = None,
        slice: Mapping[str, int] | None = None,
        max_points: int | None = None,
    ) -> Generator[Frame, None, None]:
        """Yields the newest frame while it plays or others step it, until it is deleted."""
        return self._frames("Watch", arrays, stride=stride, slice=slice, max_points=max_points)

    def play(self, speed: float = 1, steps: int | None = None) -> None:
        """Has it step by itself, at so many simulated seconds a second; 0 is flat out."""
        self._call("Play", speed=speed, steps=steps)

    def pause(self) -> None:
        self._call("Pause")

    def reset(self, to: "Session | None" = None, *, request_id: str | None = None) -> None:
        """Goes to step 0, or to the state of another session of its scene, also after a failure.

        A call that is made again with the same `request_id` does nothing.
        """
        session = self._call(
            "ResetSession",
            from_session_id=to and to.id,
            request_id=request_id,
            known_layout_version=self.layout.version,
        ).session
        if session.HasField("layout"):
            self.layout = session.layout
        if not session.recovery_warning:
            self.client._warned.discard(self.id)

    def fork(self) -> "Session":
        """A copy that goes its own way."""
        answer = self._call("ForkSession", known_layout_version=self.layout.version)
        return Session(self.client, answer.session, layout=self.layout)

    def fork_many(self, copies: int) -> "Batch":
        """So many copies, in one call."""
        answer = self._call("ForkSession", copies=copies, known_layout_version=self.layout.version)
        first = Session(self.client, answer.session, layout=self.layout)
        sessions = [copy.copy(first) for _ in answer.session_ids]
        for session, id in zip(sessions, answer.session_ids, strict=True):
            session.id = id
        return Batch(sessions)

    def snapshot(self, path: FilePath | None = None) -> bytes:
        """Its scene and whole state, for Client.restore(). With a `path`, it is written there too."""
        data = b"".join(part.data for part in self._stub.stream("SaveSnapshot", session_id=self.id))
        if path is not None:
            try:
                replace_file(Path(path), data)
            except OSError as error:
                raise InvalidInput(f"cannot write {os.fspath(path)}: {error.strerror}") from None
        return data

    def keep(self, seconds: float = float("inf")) -> None:
        """Lets it be idle this long, whatever the server's --idle-timeout."""
        self._call("KeepSession", keep_seconds=seconds)

    def share(self, *, renew: bool = False) -> str:
        """A token that can only watch it."""
        return str(self._call("ShareSession", renew=renew).watch_token)

    def info(self) -> Message:
        """Its step, state and memory, as an orrery.v1.Session."""
        return self._call("GetSession").session

    def scene(self) -> Message:
        """What it was made from, as an orrery.v1.Scene."""
        return self._call("GetScene").scene

    def delete(self) -> None:
        self._call("DeleteSession")

    def _step(self, n: int, commands: Commands, arrays: Arrays, **options: Any) -> Frame:
        return self.step(n, commands, arrays, **options)

    def _call(self, name: str, /, **fields: Any) -> Message:
        answer = self._stub.call(name, session_id=self.id, **fields)
        if hasattr(answer, "session") and answer.session.id == self.id:
            self._warn(answer.session.recovery_warning, stacklevel=4)
        return answer

    def _warn(self, recovery_warning: str, stacklevel: int = 3) -> None:
        if recovery_warning and self.id not in self.client._warned:
            self.client._warned.add(self.id)
            warnings.warn(f"session {self.id}: {recovery_warning}", RecoveryWarning, stacklevel=stacklevel)

    def _names(self, arrays: Arrays) -> Sequence[str]:
        return self._main_arrays if arrays is None else [arrays] if isinstance(arrays, str) else arrays

    def _frames(self, name: str, arrays: Arrays, **fields: Any) -> Generator[Frame, None, None]:
        answers = self._stub.stream(
            name, session_id=self.id, arrays=list(self._names(arrays)) or ["none"], **fields
        )
        with contextlib.closing(answers):
            for frame in join(answers):
                self.layout = frame.layout
                self._warn(frame.recovery_warning)
                yield frame

    def _await_cancellation(self) -> None:
        """A Step or a Run waits for it by itself. A reset, a Play or a batch could overtake it."""
        end = time.monotonic() + 2
        with contextlib.suppress(OrreryError):
            while self.info().state == _RUNNING and time.monotonic() < end:
                time.sleep(0.001)


class Batch(Control[Frames]):
    """Leaving its `with` block deletes its sessions."""

    def __init__(self, sessions: Iterable[Session]) -> None:
        self.sessions = list(sessions)
        if len({session.client for session in self.sessions}) != 1:
            raise InvalidInput("sessions: must be at least one, and all of one client")
        self._first = self.sessions[0]
        self.layout = self._first.layout
        self._head = v1.StepManyRequest(
            session_list=",".join([session.id for session in self.sessions]), max_reply_bytes=LARGEST_REPLY
        ).SerializeToString()
        self._main_arrays = [
            f"{group.name}.{array.name}"
            for group in self.layout.groups
            for array in group.arrays
            if array.sent_by_default and not array.rows_vary
        ]

    def __len__(self) -> int:
        return len(self.sessions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ServerUnavailable):
            self.delete()

    def step(
        self,
        n: int = 1,
        commands: Commands = (),
        arrays: Arrays = None,
        *,
        own: Own | None = None,
        reset_from: Session | None = None,
        summaries: bool = False,
        request_id: str | None = None,
    ) -> Frames:
        """As Session.step, for all at once. It raises only for what is wrong with the whole call.

        `own` has what some do instead, by their places: "reset", "commands", "steps" and "expected_step".
        It may also be one such dict with "indices", or a list of them, whose commands may use `each`.
        """
        request = v1.StepManyRequest()
        add_commands(request, commands, len(self))
        if own:
            add_own(request, own, len(self))
        fields = {
            "steps": n,
            "arrays": self._main_arrays if arrays is None else arrays,
            "reset_from": reset_from and reset_from.id,
            "summaries": summaries,
            "request_id": request_id,
        }
        fill(request, fields, "")
        # Messages that follow each other are one message.
        answer = self._first._stub.send("StepMany", self._head + request.SerializeToString())
        # The reply only says which sessions have a warning. Asking for a session gives its text.
        for index in answer.recovery_warnings:
            if self.sessions[index].id not in self._first.client._warned:
                with contextlib.suppress(OrreryError):
                    self.sessions[index].info()
        return Frames(answer)

    def select(self, indices: ArrayLike) -> "Batch":
        """A batch of some of the same sessions, by their places or by a mask."""
        return Batch([self.sessions[place] for place in places_of(indices, len(self), "indices")])

    def reset(
        self,
        to: Session | None = None,
        *,
        qpos: ArrayLike | None = None,
        qvel: ArrayLike | None = None,
        keyframe: str | None = None,
        properties: Properties | None = None,
        robot: str = "",
        arrays: Arrays = None,
    ) -> Frames:
        """As Session.reset and then set_state, for all in one round trip."""
        commands = self._state_commands(qpos, qvel, keyframe, properties, robot)
        own = {"indices": range(len(self)), "reset": True, "commands": commands}
        return _unless_refused(self.step(0, (), arrays, own=own, reset_from=to))

    def delete(self) -> None:
        requests = [v1.DeleteSessionRequest(session_id=session.id) for session in self.sessions]
        for error in self._first._stub.send_all("DeleteSession", requests):
            if not isinstance(error, SessionNotFound):
                raise error

    @property
    def _copies(self) -> int:
        return len(self)

    def _step(self, n: int, commands: Commands, arrays: Arrays, **options: Any) -> Frames:
        return self.step(n, commands, arrays, **options)

    def _change(self, commands: Commands, arrays: Arrays) -> Frames:
        return _unless_refused(self.step(0, commands, arrays))


def _unless_refused(frames: Frames) -> Frames:
    refusals = [(index, error) for index, error in frames.errors.items() if isinstance(error, InvalidInput)]
    if refusals:
        index, error = refusals[0]
        count = f"{len(refusals)} of {len(frames.steps)} sessions refused it"
        raise error.reworded(f"session {index}: {error} ({count})")
    return frames
