"""The calls that make and find the sessions of a server."""

import os
import time
import warnings
from collections.abc import Mapping
from typing import Any

import grpc

from .api import Message, v1
from .connection import Connection
from .errors import InvalidInput, LimitExceeded, SceneWarning, ServerUnavailable
from .scenes import FilePath, Scene, SceneText, read_bytes
from .session import Session


class Client(Connection):
    """From connect() or local(). Threads may share it."""

    def __repr__(self) -> str:
        return f"<orrery.Client of {self.address}>"

    def create(
        self, scene: Scene | Message, overrides: Mapping[str, Any] | None = None, *, keep_seconds: float = 0
    ) -> Session:
        """Makes a session of a dict, or of a JSON, YAML, URDF, MJCF or snapshot file.

        `overrides` change its fields, as in {"liquids[0].spacing": 0.005}. An orrery.v1.Scene, such as
        Session.scene() gives, is sent as it is, and may be larger than a scene's text.
        """
        if isinstance(scene, v1.Scene):
            if overrides:
                raise InvalidInput("overrides: cannot change an orrery.v1.Scene; set its fields")
            made = self._stub.send(
                "CreateSession", v1.CreateSessionRequest(scene=scene, keep_seconds=keep_seconds)
            )
            for problem in made.warnings:
                warnings.warn(
                    ": ".join(filter(None, [problem.path, problem.message])), SceneWarning, stacklevel=2
                )
            return Session(self, made.session)
        text = SceneText(scene, overrides)
        if text.is_snapshot:
            if overrides:
                raise InvalidInput(f"{text.path}: is a snapshot, whose scene cannot be changed")
            return self.restore(text.content, keep_seconds=keep_seconds)
        return self._create(text, keep_seconds)

    def _create(self, text: SceneText, keep_seconds: float = 0) -> Session:
        answer = text.read(self._stub, validates_files=False)
        try:
            made = self._stub.send(
                "CreateSession", v1.CreateSessionRequest(scene=answer.scene, keep_seconds=keep_seconds)
            )
        except (InvalidInput, LimitExceeded) as error:
            if not answer.HasField("report"):
                text.validate(self._stub, answer)
            if not answer.report.errors:
                raise
            refusal = text.refusal(answer.report.errors)
            raise (refusal if isinstance(error, InvalidInput) else error.reworded(str(refusal))) from None
        if not answer.HasField("report"):
            text.warn(made.warnings)
        return Session(self, made.session)

    def check(self, scene: Scene, overrides: Mapping[str, Any] | None = None) -> Message:
        """Raises SceneError, or gives its `memory_bytes` and `groups`, with no session."""
        text = SceneText(scene, overrides)
        report = text.read(self._stub).report
        if report.errors:
            raise text.refusal(report.errors)
        return report

    def restore(self, snapshot: bytes | FilePath, *, keep_seconds: float = 0) -> Session:
        """Makes a session of what Session.snapshot() gave or wrote."""
        data = (
            bytes(snapshot) if isinstance(snapshot, bytes | bytearray | memoryview) else read_bytes(snapshot)
        )
        parts = (
            v1.RestoreSnapshotRequest(data=part, keep_seconds=keep_seconds) for part in self._stub.cut(data)
        )
        answer = self._stub.start("RestoreSnapshot", parts)
        for problem in answer.warnings:
            warnings.warn(problem.message, SceneWarning, stacklevel=2)
        return Session(self, answer.session)

    def session(self, id: str) -> Session:
        """One that exists. Leaving its `with` block does not delete it."""
        return Session(self, self._stub.call("GetSession", session_id=id).session, is_owned=False)

    def sessions(self) -> list[Message]:
        """An orrery.v1.Session for each of the caller's, oldest first."""
        return list(self._stub.call("ListSessions").sessions)

    def info(self) -> Message:
        """The server's version, limits and SIMD target, as an orrery.v1.GetServerInfoResponse."""
        return self._stub.call("GetServerInfo")


def connect(
    address: str | None = None,
    *,
    token: str | None = None,
    tls: bool = False,
    tls_ca: FilePath | None = None,
    timeout: float = 5,
) -> Client:
    """Connects to HOST:PORT or unix:PATH, and waits `timeout` seconds for a server that is starting.

    What is left out comes from ORRERY_SERVER, ORRERY_TOKEN, ORRERY_TLS and ORRERY_TLS_CA.
    """
    address = address or os.environ.get("ORRERY_SERVER") or "127.0.0.1:50051"
    token = (token or os.environ.get("ORRERY_TOKEN") or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise InvalidInput("token: must be plain ASCII")
    roots = tls_ca or os.environ.get("ORRERY_TLS_CA")
    tls = tls or bool(roots) or os.environ.get("ORRERY_TLS", "").lower() in ("1", "true", "yes", "on")
    client = Client(
        address, token, grpc.ssl_channel_credentials(read_bytes(roots) if roots else None) if tls else None
    )
    end = time.monotonic() + timeout
    try:
        while True:
            try:
                if not token.startswith("watch-"):
                    client._stub.send("GetServerInfo", v1.GetServerInfoRequest(), max(timeout, 1))
                return client
            except ServerUnavailable as error:
                if time.monotonic() > end:
                    raise ServerUnavailable(f"cannot reach a server at {address}: {error}") from None
                time.sleep(0.05)
    except BaseException:
        client.close()
        raise
