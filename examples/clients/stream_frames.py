"""Streams a scene's particles into NumPy, with nothing but gRPC and the generated stubs.

Usage: stream_frames.py SERVER SCENE.json
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import grpc
import numpy as np
import numpy.typing as npt
from google.protobuf import json_format  # type: ignore[import]
from orrery.v1 import frame_pb2, scene_pb2, service_pb2, service_pb2_grpc

DTYPES = {
    frame_pb2.ELEMENT_TYPE_FLOAT32: "<f4",
    frame_pb2.ELEMENT_TYPE_FLOAT64: "<f8",
    frame_pb2.ELEMENT_TYPE_UINT32: "<u4",
}

Arrays = dict[tuple[str, str], npt.NDArray[Any]]


def whole_frames(stream: Iterable[Any]) -> Iterator[tuple[float, Arrays]]:
    """Joins the parts of each frame, and yields its time and its arrays by group and name."""
    parts: dict[tuple[str, str], list[Any]] = defaultdict(list)
    for response in stream:
        for group_name, group in response.frame.groups.items():
            for name, array in group.arrays.items():
                parts[group_name, name].append(array)
        if not response.frame.more:
            yield response.frame.time, {key: join(pieces) for key, pieces in parts.items()}
            parts.clear()


def join(pieces: list[Any]) -> npt.NDArray[Any]:
    data = b"".join(piece.data for piece in pieces)
    return np.frombuffer(data, DTYPES[pieces[0].type]).reshape(tuple(pieces[0].shape))


def main(server: str, scene_path: str) -> None:
    scene = json_format.Parse(Path(scene_path).read_text(), scene_pb2.Scene())
    service = service_pb2_grpc.SimulationServiceStub(grpc.insecure_channel(server))
    session = service.CreateSession(service_pb2.CreateSessionRequest(scene=scene)).session
    try:
        request = service_pb2.RunRequest(session_id=session.id, steps=20, every=5, arrays=["position"])
        for time, arrays in whole_frames(service.Run(request)):
            front = max(positions[:, 0].max() for positions in arrays.values())
            print(f"t = {time:.2f} s: front at {front:.4f} m")
    finally:
        service.DeleteSession(service_pb2.DeleteSessionRequest(session_id=session.id))


if __name__ == "__main__":
    main(*sys.argv[1:])
