"""The service's messages and calls.

They are made from descriptors on import, because generated code is tied to one release of protobuf.
"""

from collections.abc import Generator, Mapping, Sequence
from importlib import resources
from types import SimpleNamespace
from typing import Any, TypeAlias

import grpc
import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory  # type: ignore[import]

from .errors import InvalidInput, OrreryError, ServerUnavailable, from_grpc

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


# Their answers go to parts.py as bytes. The request of StepMany comes as bytes.
_UNPARSED = ("Run", "Watch")


class Stub:
    def __init__(self, channel: grpc.Channel, token: str | None) -> None:
        self.metadata = (("authorization", f"Bearer {token}"),) if token else None
        self.methods: dict[str, Any] = {}
        [service] = [service for file in _files for service in file.service]
        for method in service.method:
            sides = [
                "stream" if streams else "unary"
                for streams in (method.client_streaming, method.server_streaming)
            ]
            self.methods[method.name] = getattr(channel, "_".join(sides))(
                f"/orrery.v1.{service.name}/{method.name}",
                None
                if method.name == "StepMany"
                else getattr(v1, method.input_type.rpartition(".")[2]).SerializeToString,
                None
                if method.name in _UNPARSED
                else getattr(v1, method.output_type.rpartition(".")[2]).FromString,
            )

    def send(self, name: str, request: Message, timeout: float | None = None) -> Message:
        try:
            return self.methods[name](request, timeout, self.metadata)
        except grpc.RpcError as error:
            raise from_grpc(error) from None
        except ValueError as error:
            raise ServerUnavailable(f"the client is closed: {error}") from None

    def send_all(self, name: str, requests: Sequence[Message]) -> list[OrreryError]:
        """Several at a time. It gives their errors."""
        errors = []
        for start in range(0, len(requests), 64):
            try:
                calls = [
                    self.methods[name].future(request, None, self.metadata)
                    for request in requests[start : start + 64]
                ]
            except ValueError as error:
                return [ServerUnavailable(f"the client is closed: {error}")]
            errors += [from_grpc(call) for call in calls if call.code() != grpc.StatusCode.OK]
        return errors

    def call(self, name: str, /, **fields: Any) -> Message:
        return self.send(name, build(f"{name}Request", fields))

    def stream(self, name: str, /, **fields: Any) -> Generator[Message, None, None]:
        answers = self.send(name, build(f"{name}Request", fields))
        try:
            yield from answers
        except grpc.RpcError as error:
            raise from_grpc(error) from None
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
