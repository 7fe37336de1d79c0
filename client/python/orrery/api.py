"""The service's messages and calls.

They are made from descriptors on import, because generated code is tied to one release of protobuf.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from importlib import resources
from types import SimpleNamespace
from typing import Any, TypeAlias

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import]

from .errors import InvalidInput, OrreryError, ServerUnavailable, from_status

Message: TypeAlias = Any

_pool: Any = descriptor_pool.DescriptorPool()
_files = descriptor_pb2.FileDescriptorSet.FromString(
    (resources.files("orrery") / "api.binpb").read_bytes()
).file
for _file in _files:
    _pool.AddSerializedFile(_file.SerializeToString())

_factory: Any = message_factory
_class_of = getattr(_factory, "GetMessageClass", None) or _factory.MessageFactory(_pool).GetPrototype

v1 = SimpleNamespace(
    **{
        kind.name: _class_of(_pool.FindMessageTypeByName(f"orrery.v1.{kind.name}"))
        for file in _files
        if file.package == "orrery.v1"
        for kind in file.message_type
    }
)


LARGEST_REPLY = 2**31 - 1

# These calls never wait for a simulation, so they get a deadline.
_BRIEF = (
    "DeleteSession",
    "GetServerInfo",
    "GetSession",
    "KeepSession",
    "ListSessions",
    "Play",
    "ShareSession",
)
_PATIENCE_SECONDS = 30.0

# Snapshots and large requests go in parts of at most this size.
_PART_BYTES = 1 << 20


def _enum_name(enum: str, prefix: str, number: int) -> str | None:
    value = _pool.FindEnumTypeByName(f"orrery.v1.{enum}").values_by_number.get(number)
    return str(value.name).removeprefix(prefix) if value and number else None


def from_details(details: Message) -> OrreryError:
    """The error that an orrery.v1.StatusDetails describes."""
    info = v1.ErrorInfo()
    for detail in details.details:
        if detail.type_url.endswith("/orrery.v1.ErrorInfo"):
            info.ParseFromString(detail.value)
    error = from_status(
        details.code, details.message, _enum_name("ErrorReason", "ERROR_REASON_", info.reason)
    )
    error.limit = _enum_name("Limit", "LIMIT_", info.limit)
    error.step = info.step if info.HasField("step") else None
    error.groups = tuple(info.groups)
    return error


def _from_grpc(error: grpc.RpcError) -> OrreryError:
    trailers = dict(error.trailing_metadata() or ())
    details = v1.StatusDetails.FromString(trailers.get("grpc-status-details-bin", b""))
    details.code, details.message = error.code().value[0], error.details() or ""
    return from_details(details)


def _serialised(request: Message | bytes) -> bytes:
    return request if isinstance(request, bytes) else bytes(request.SerializeToString())


class Stub:
    def __init__(self, channel: grpc.Channel, token: str | None) -> None:
        self.metadata = [("orrery-max-reply-bytes", str(LARGEST_REPLY))]
        if token:
            self.metadata.append(("authorization", f"Bearer {token}"))
        self.methods: dict[str, Any] = {}
        [service] = [service for file in _files for service in file.service]
        for method in service.method:
            sides = [
                "stream" if streams else "unary"
                for streams in (method.client_streaming, method.server_streaming)
            ]
            self.methods[method.name] = getattr(channel, "_".join(sides))(
                f"/orrery.v1.{service.name}/{method.name}",
                _serialised,
                getattr(v1, method.output_type.rpartition(".")[2]).FromString,
            )

    def send(self, name: str, request: Message | bytes, timeout: float | None = None) -> Message:
        """Makes a call with one request and one reply, in parts if the server would not take it whole."""
        data = _serialised(request)
        # Few servers refuse a request of one part, so only a larger one is worth asking for the limit first.
        if len(data) <= _PART_BYTES:
            try:
                return self.start(name, data, timeout)
            except OrreryError as error:
                if error.limit != "MESSAGE_SIZE":
                    raise
        limit = self._max_request_bytes()
        if len(data) <= limit:
            return self.start(name, data, timeout)
        parts = (v1.CallInPartsRequest(method=name, data=part) for part in self.cut(data, limit))
        reply = b"".join(part.data for part in self._answers("CallInParts", parts))
        return getattr(v1, f"{name}Response").FromString(reply)

    def start(self, name: str, requests: Any, timeout: float | None = None) -> Any:
        """Makes any call as it is. It gives the reply, or the stream of them."""
        if timeout is None and name in _BRIEF:
            timeout = _PATIENCE_SECONDS
        try:
            return self.methods[name](requests, timeout, self.metadata)
        except grpc.RpcError as error:
            raise _from_grpc(error) from None
        except ValueError as error:
            raise ServerUnavailable(f"the client is closed: {error}") from None

    def cut(self, data: bytes, max_request_bytes: int | None = None) -> Iterator[bytes]:
        """Gives parts that the server takes."""
        size = min((max_request_bytes or self._max_request_bytes()) // 2, _PART_BYTES)
        return (data[start : start + size] for start in range(0, len(data), size))

    def _max_request_bytes(self) -> int:
        return int(self.start("GetServerInfo", b"").limits.max_request_bytes)

    def send_all(self, name: str, requests: Sequence[Message]) -> list[OrreryError]:
        """Makes brief calls, several at a time, and gives their errors. It stops if the server is lost."""
        errors: list[OrreryError] = []
        for start in range(0, len(requests), 64):
            try:
                calls = [
                    self.methods[name].future(request, _PATIENCE_SECONDS, self.metadata)
                    for request in requests[start : start + 64]
                ]
            except ValueError as error:
                return [ServerUnavailable(f"the client is closed: {error}")]
            errors += [_from_grpc(call) for call in calls if call.code() != grpc.StatusCode.OK]
            if any(isinstance(error, ServerUnavailable) for error in errors):
                break
        return errors

    def call(self, name: str, /, **fields: Any) -> Message:
        return self.send(name, build(f"{name}Request", fields))

    def stream(self, name: str, /, **fields: Any) -> Generator[Message, None, None]:
        yield from self._answers(name, build(f"{name}Request", fields))

    def _answers(self, name: str, requests: Any) -> Generator[Message, None, None]:
        answers = self.start(name, requests)
        try:
            yield from answers
        except grpc.RpcError as error:
            raise _from_grpc(error) from None
        finally:
            answers.cancel()


def build(kind: str, fields: Mapping[str, Any]) -> Message:
    message = getattr(v1, kind)()
    fill(message, fields, "")
    return message


def fill(message: Message, fields: Mapping[str, Any], path: str) -> None:
    """Sets fields from dicts, lists and NumPy arrays. Numbers are flattened, and None is left out."""
    if not isinstance(fields, Mapping):
        raise InvalidInput(f"{path.rstrip('.')}: must be a dict, not {type(fields).__name__}")
    known = message.DESCRIPTOR.fields_by_name
    for name, value in fields.items():
        if name not in known:
            raise InvalidInput(f"{path}{name}: unknown field. There are {', '.join(known)}")
        if value is None:
            continue
        field, target = known[name], getattr(message, name)
        try:
            if not hasattr(target, "extend"):
                if field.message_type is None:
                    setattr(
                        message, name, value.item() if isinstance(value, np.generic | np.ndarray) else value
                    )
                else:
                    target.SetInParent()
                    fill(target, value, f"{path}{name}.")
            elif field.message_type is None:
                is_flat = type(value) is list and not (
                    value and hasattr(value[0], "__len__") and type(value[0]) is not str
                )
                target.extend(value if is_flat else np.ravel(value).tolist())
            else:
                for index, entry in enumerate([value] if isinstance(value, Mapping) else value):
                    fill(target.add(), entry, f"{path}{name}[{index}].")
        except InvalidInput:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidInput(f"{path}{name}: {error}") from None
