"""Joins the messages of a stream into frames. A large frame comes in several parts."""

from collections.abc import Iterable, Iterator

import numpy as np

from .api import Message
from .arrays import TYPES, Groups
from .frame import Frame


def _copy_arrays(part: Message, groups: Groups) -> None:
    """Copies each piece of an array to its offset in the whole array."""
    for name, group in part.groups.items():
        arrays = groups.setdefault(name, {})
        for key, array in group.arrays.items():
            if key not in arrays:
                arrays[key] = np.empty(array.shape[:], TYPES[array.type])
            piece = np.frombuffer(array.data, np.uint8)
            arrays[key].reshape(-1).view(np.uint8)[array.offset : array.offset + len(piece)] = piece


def join(answers: Iterable[Message]) -> Iterator[Frame]:
    layout: Message = None
    head: Message = None
    groups: Groups = {}
    for answer in answers:
        part = answer.frame
        if answer.HasField("layout"):
            layout = answer.layout
        if head is None and not part.more:
            yield Frame(part, layout)
            continue
        if head is None:
            head = part
        else:
            for name, group in part.groups.items():
                if group.diagnostics:
                    head.groups[name].diagnostics.update(group.diagnostics)
        _copy_arrays(part, groups)
        if not part.more:
            yield Frame(head, layout, groups)
            head, groups = None, {}
