"""The messages of a stream of frames. Their arrays are copied once, straight from the wire.

protobuf would copy them twice more. So it gets a message in which each array's data is a number.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from .api import Message, v1
from .frame import TYPES, Frame, Groups

# From a RunResponse or a WatchResponse: frame, groups, a value, arrays, a value, data.
_WAY_TO_DATA = (1, 6, 2, 1, 2, 3)
_LARGE = 1 << 16


def _varint(wire: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while wire[at] > 127:
        value |= (wire[at] & 127) << shift
        at, shift = at + 1, shift + 7
    return value | wire[at] << shift, at + 1


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _encoded(value >> 7)


def _without_data(wire: memoryview, way: tuple[int, ...], data: list[memoryview]) -> bytes:
    pieces, at = [], 0
    while (start := at) < len(wire):
        tag, at = _varint(wire, at)
        if tag & 7 in (1, 5):
            at += 8 if tag & 7 == 1 else 4
        else:
            size, at = _varint(wire, at)
            at += size if tag & 7 == 2 else 0
        if tag != way[0] << 3 | 2:
            pieces.append(bytes(wire[start:at]))
            continue
        if len(way) == 1:
            data.append(wire[at - size : at])
        inner = (
            _without_data(wire[at - size : at], way[1:], data) if len(way) > 1 else b"%d" % (len(data) - 1)
        )
        pieces += [_encoded(tag), _encoded(len(inner)), inner]
    return b"".join(pieces)


def join(answers: Iterable[bytes]) -> Iterator[Frame]:
    layout: Message = None
    head: Message = None
    groups: Groups = {}
    for wire in answers:
        if head is None and len(wire) < _LARGE:
            answer = v1.RunResponse.FromString(wire)
            if not answer.frame.more:
                layout = answer.layout if answer.HasField("layout") else layout
                yield Frame(answer.frame, layout)
                continue
        data: list[memoryview] = []
        answer = v1.RunResponse.FromString(_without_data(memoryview(wire), _WAY_TO_DATA, data))
        layout = answer.layout if answer.HasField("layout") else layout
        is_first = head is None
        head = head or answer.frame
        for name, group in answer.frame.groups.items():
            if group.diagnostics and not is_first:
                head.groups[name].diagnostics.update(group.diagnostics)
            own = groups.setdefault(name, {})
            for key, array in group.arrays.items():
                if key not in own:
                    own[key] = np.empty(array.shape[:], TYPES[array.type])
                piece = np.frombuffer(data[int(array.data)] if array.data else b"", np.uint8)
                own[key].reshape(-1).view(np.uint8)[array.offset : array.offset + len(piece)] = piece
        if not answer.frame.more:
            yield Frame(head, layout, groups)
            head, groups = None, {}
