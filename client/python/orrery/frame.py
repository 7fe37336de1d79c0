"""The state of a session at the end of a step, as NumPy arrays."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .api import Message, v1
from .arrays import Groups, groups_of, is_series
from .notebook import html_of

if TYPE_CHECKING:
    import pandas


class Frame:
    """frame["water"]["position"] is an array, and frame.diagnostics["water"]["kinetic_energy"] a number."""

    __slots__ = ("_groups", "_message", "hits", "layout", "repeated")

    def __init__(
        self,
        message: Message,
        layout: Message,
        groups: Groups | None = None,
        hits: Sequence[Message] = (),
        repeated: bool = False,
    ) -> None:
        self._message = message
        self._groups = groups
        self.layout = layout
        self.hits = hits
        self.repeated = repeated  # Whether the session knew the request as a retry.

    @property
    def step(self) -> int:
        return int(self._message.step)

    @property
    def time(self) -> float:
        return float(self._message.time)

    @property
    def hash(self) -> str:
        """Of the whole state, whichever arrays the frame has."""
        return str(self._message.hash)

    @property
    def compute_seconds(self) -> float:
        return float(self._message.compute_seconds)

    @property
    def recovery_warning(self) -> str:
        """Why the state may differ from what was shown before a restart. Empty if it cannot."""
        return str(self._message.recovery_warning)

    @property
    def groups(self) -> Groups:
        if self._groups is None:
            self._groups = groups_of(self._message)
        return self._groups

    @property
    def diagnostics(self) -> dict[str, dict[str, float]]:
        values = self._message.groups
        return {
            group.name: {
                entry.name: values[group.name].diagnostics[entry.name] for entry in group.diagnostics
            }
            for group in self.layout.groups
        }

    def __getitem__(self, group: str) -> dict[str, NDArray[Any]]:
        try:
            return self.groups[group]
        except KeyError:
            raise KeyError(f"no group is called {group!r}; there are {sorted(self.groups)}") from None

    def __iter__(self) -> Iterator[str]:
        return (group.name for group in self.layout.groups)

    def row(self) -> dict[str, float]:
        """The columns of the CLI's CSV: step, time, the values of a system's first copy, and diagnostics."""
        row = {"step": self.step, "time": self.time}
        diagnostics = self.diagnostics
        for group in self.layout.groups:
            arrays = self[group.name]
            for array in group.arrays:
                if is_series(array) and array.name in arrays:
                    row[f"{group.name}.{array.name}"] = float(arrays[array.name][0])
            row |= {f"{group.name}.{name}": value for name, value in diagnostics[group.name].items()}
        return row

    def picture(self, width: int = 560) -> NDArray[np.uint8]:
        """Rows of RGB pixels. It needs matplotlib."""
        from .drawing import draw

        return draw(self.layout, self.groups, width)

    def __reduce__(self) -> tuple[Any, ...]:
        head = v1.Frame(step=self.step, time=self.time, hash=self.hash, compute_seconds=self.compute_seconds)
        head.recovery_warning = self.recovery_warning
        for name, values in self.diagnostics.items():
            head.groups[name].diagnostics.update(values)
        answer = v1.StepResponse(frame=head, layout=self.layout, hits=self.hits, repeated=self.repeated)
        return _unpickle, (answer.SerializeToString(), self.groups)

    def __repr__(self) -> str:
        shapes = [
            f"{name}.{key}{list(array.shape)}"
            for name, group in sorted(self.groups.items())
            for key, array in sorted(group.items())
        ]
        return f"<orrery.Frame at step {self.step}, t = {self.time:g} s: {', '.join(shapes) or 'no arrays'}>"

    def _repr_html_(self) -> str:
        return html_of(self.layout, self.groups, self.row(), self.picture)


def _unpickle(data: bytes, groups: Groups) -> Frame:
    answer = v1.StepResponse.FromString(data)
    return Frame(answer.frame, answer.layout, groups, answer.hits, answer.repeated)


def table(frames: Iterable[Frame]) -> "pandas.DataFrame":
    """A row for each frame, as Frame.row() gives it. It keeps no arrays, so it can take a long run."""
    import pandas

    return pandas.DataFrame([frame.row() for frame in frames])
