"""The channel to a server, which a client shares with its sessions."""

import os
import weakref
from collections.abc import Callable
from typing import Self

import grpc

from .api import Stub
from .errors import WrongState

# A server that has frozen, or gone without a word, is found out after a ping and its timeout.
_PING_MS = 20_000
_PING_TIMEOUT_MS = 20_000

# A proxy would take these for its own machine.
_LOOPBACK = ("127.", "localhost:", "[::1]", "0.0.0.0:", "[::]")


def _channel_options(address: str) -> list[tuple[str, int]]:
    return [
        ("grpc.max_receive_message_length", -1),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.keepalive_time_ms", _PING_MS),
        ("grpc.keepalive_timeout_ms", _PING_TIMEOUT_MS),
        ("grpc.http2.ping_timeout_ms", _PING_TIMEOUT_MS),  # Newer releases of gRPC read this one.
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.enable_http_proxy", int(not address.startswith(_LOOPBACK))),
    ]


_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


class Connection:
    """The part of a Client that its sessions use."""

    def __init__(
        self, address: str, token: str | None = None, credentials: grpc.ChannelCredentials | None = None
    ) -> None:
        if any(other._process != os.getpid() for other in _open):
            raise WrongState('gRPC can hang after a fork with a client open. Start processes with "spawn"')
        self._process: int = os.getpid()
        self.address = address
        options = _channel_options(address)
        self._channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )
        self._stub: Stub = Stub(self._channel, token)
        self._on_close: Callable[[], object] | None = None
        self._warned: set[str] = set()  # The sessions whose recovery warning has been given.
        _open.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, _: object) -> Self:
        """Gymnasium copies the arguments of an environment, which must still share the one connection."""
        return self

    def close(self) -> None:
        """A private server ends too. Sessions on any other stay."""
        _open.discard(self)
        self._channel.close()
        if self._on_close:
            self._on_close()
