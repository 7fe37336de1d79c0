"""Random numbers for the copies that start an episode."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class Draws:
    """Gives arrays with a row for each of the copies `indices`.

    Each row comes from its copy's own generator, so an episode follows from that copy's seed alone.
    """

    def __init__(self, indices: Sequence[int], generators: Sequence[np.random.Generator]) -> None:
        self.indices = indices
        self.generators = generators

    def __len__(self) -> int:
        return len(self.indices)

    def uniform(
        self, low: ArrayLike = 0, high: ArrayLike = 1, size: int | None = None
    ) -> NDArray[np.float64]:
        """As numpy.random.Generator.uniform, for each copy."""
        return np.asarray(
            low + np.subtract(high, low) * self._rows(np.random.Generator.random, low, high, size)
        )

    def normal(
        self, loc: ArrayLike = 0, scale: ArrayLike = 1, size: int | None = None
    ) -> NDArray[np.float64]:
        """As numpy.random.Generator.normal, for each copy."""
        return np.asarray(loc + scale * self._rows(np.random.Generator.standard_normal, loc, scale, size))

    def _rows(self, fill: Callable[..., Any], first: ArrayLike, second: ArrayLike, size: int | None) -> Any:
        shape = np.broadcast(first, second).shape if size is None else (size,)
        rows = np.empty((len(self), *shape))
        for generator, row in zip(self.generators, rows.reshape(len(self), -1), strict=True):
            fill(generator, out=row)
        return rows
