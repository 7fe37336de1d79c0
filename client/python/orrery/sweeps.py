"""A scene with many values of some fields, on one server or on a Dask cluster."""

import contextlib
import hashlib
import inspect
import itertools
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cases import Case, Reducer, Row
from .client import Client
from .errors import InvalidInput, LimitExceeded, SceneError
from .private_server import local
from .scenes import FilePath, Scene, SceneText
from .session import Arrays

if TYPE_CHECKING:
    import pandas


def _combinations(vary: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]) -> list[Row]:
    if not isinstance(vary, Mapping):
        return [dict(values) for values in vary]
    for path, values in vary.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InvalidInput(f"vary: {path} needs a list of values")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _identity(reduce: Reducer | None) -> str:
    """Its source, and what it has captured."""
    try:
        source = inspect.getsource(reduce) if reduce else ""
    except (OSError, TypeError):
        source = getattr(reduce, "__qualname__", repr(reduce))
    return source + repr([cell.cell_contents for cell in getattr(reduce, "__closure__", None) or ()])


def _name_checkpoints(cases: Sequence[Case], folder: FilePath, reducer: str, server: object) -> None:
    """By all that decides a case's result, so that the same sweep finds them again and no other does."""
    for index, case in enumerate(cases):
        facts = (
            index,
            case.text.content,
            case.text.overrides,
            case.steps,
            case.every,
            case.arrays,
            reducer,
            server,
        )
        case.checkpoint = (
            Path(folder).absolute() / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:32]}.case"
        )


def _run_here(client: Client, cases: Sequence[Case]) -> Iterator[tuple[int, Row]]:
    """Those that found no room beside the others go last, alone."""
    refused, stopped = threading.Event(), threading.Event()

    def run(case: Case) -> Row | None:
        with contextlib.suppress(LimitExceeded):
            return None if refused.is_set() else case.run(client, stopped.is_set, is_alone=False)
        refused.set()
        return None

    pool = ThreadPoolExecutor(client.info().threads + 1)
    try:
        rows = list(pool.map(run, cases))
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)
    return (
        (index, row or cases[index].run(client, lambda: False, is_alone=True))
        for index, row in enumerate(rows)
    )


def _table(values: Sequence[Row], rows: Mapping[int, Row]) -> "pandas.DataFrame":
    import pandas

    ordered = [rows[index] for index in range(len(values))]
    if all(row["status"] == "invalid" for row in ordered):
        raise SceneError(ordered[0]["error"])
    reduced = [row.pop("reduced", {}) for row in ordered]
    paths, numbers, own = (list(dict.fromkeys(itertools.chain(*part))) for part in (values, ordered, reduced))
    numbers = [name for name in numbers if name not in ("status", "step", "time", "hash", "error")]
    columns = ["case", *paths, "status", "step", "time", *numbers, "hash", "error"]
    own = [name if name not in columns else f"reduced.{name}" for name in own]
    records = [
        {"case": index, **given, "hash": "", "error": "", **row}
        | {name if name in own else f"reduced.{name}": value for name, value in result.items()}
        for index, (given, row, result) in enumerate(zip(values, ordered, reduced, strict=True))
    ]
    return pandas.DataFrame(records, columns=columns + own)


def sweep(
    scene: Scene,
    vary: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    steps: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    client: Any = None,
    reduce: Reducer | None = None,
    every: int = 1,
    arrays: Arrays = None,
    checkpoint_dir: FilePath | None = None,
    checkpoint_seconds: float = 60,
    simd: str | None = None,
) -> "pandas.DataFrame":
    """Runs each case, and gives a table with the columns of `orrery sweep`.

    `vary` maps fields to lists, for every combination; or it is a list with a dict of fields for each case.
    `client` is a Dask client, or one of ours; with none, it starts a private server.
    reduce(result, frame) gets the first frame, every `every`-th and the last, where the case runs.
    It returns the new result, a dict, which starts empty and ends as further columns.
    """
    values = _combinations(vary)
    if not values or every < 1 or (steps or 0) < 0:
        raise InvalidInput(
            "a sweep needs at least one case, an `every` of 1 or more, and `steps` of 0 or more"
        )
    base = SceneText(scene, overrides)
    if base.is_snapshot:
        raise InvalidInput(f"{base.path}: is a snapshot, whose scene cannot be varied")
    cases = [
        Case(base.with_overrides(own), steps, reduce, every, arrays, None, checkpoint_seconds)
        for own in values
    ]

    if client is None or isinstance(client, Client):
        with contextlib.ExitStack() as stack:
            server = client or stack.enter_context(local(simd=simd))
            info = server.info()
            if simd not in (None, "auto", info.simd_target):
                raise InvalidInput(f"simd: the server uses {info.simd_target}")
            if checkpoint_dir is not None:
                _name_checkpoints(cases, checkpoint_dir, _identity(reduce), (info.version, info.simd_target))
            return _table(values, dict(_run_here(server, cases)))

    from . import fleet

    rows: dict[int, Row] = {}
    for index, case in enumerate(cases):
        try:
            case.text.make_portable()
        except SceneError as error:
            rows[index] = {"status": "invalid", "error": str(error)}
    plugin = fleet.prepare(client, simd)
    if checkpoint_dir is not None:
        _name_checkpoints(cases, checkpoint_dir, _identity(reduce), (plugin.version, plugin.simd))
    open_ = [index for index in range(len(cases)) if index not in rows]
    rows |= {
        open_[place]: row for place, row in fleet.run_all(client, plugin, [cases[index] for index in open_])
    }
    return _table(values, rows)
