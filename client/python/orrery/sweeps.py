"""A scene with many values of some fields, on one server or on a Dask cluster."""

import collections
import contextlib
import copy
import hashlib
import itertools
import threading
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cases import Case, Reducer, Row
from .client import Client
from .errors import InvalidInput, SceneError
from .fingerprint import fingerprint
from .private_server import local
from .room import Room
from .scenes import FilePath, Scene, SceneText
from .session import Arrays

if TYPE_CHECKING:
    import pandas


def _combinations(vary: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]]) -> list[Row]:
    if not isinstance(vary, Mapping):
        try:
            return [dict(values) for values in vary]
        except (TypeError, ValueError):
            raise InvalidInput("vary: must be a dict of lists, or a list with a dict for each case") from None
    for path, values in vary.items():
        if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
            raise InvalidInput(f"vary: {path} needs a list of values")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _name_checkpoints(cases: Iterable[Case], folder: FilePath, reducer: str, server: object) -> None:
    """By all that decides a case's result, so that any sweep with that case finds them and no other does."""
    counts: collections.Counter[str] = collections.Counter()
    for case in cases:
        text = copy.copy(case.text)
        try:
            text.make_portable()  # Its meshes and robots count too.
        except SceneError:
            continue  # It will be an invalid row.
        facts = (text.content, text.overrides, case.steps, case.every, case.arrays, reducer, server)
        name = hashlib.sha256(repr(facts).encode()).hexdigest()[:32]
        case.checkpoint = Path(folder).absolute() / f"{name}-{counts[name]}.case"
        counts[name] += 1


def _run_here(client: Client, cases: Mapping[int, Case]) -> dict[int, Row]:
    room, stopped = Room(), threading.Event()

    def run(case: Case) -> Row:
        def attempt(is_alone: bool) -> Row:
            return case.run(client, stopped.is_set, is_alone=is_alone)

        return case.kept_row() or room.run(attempt, stopped.is_set, is_alone=False)

    pool = ThreadPoolExecutor(client.info().threads + 1)
    try:
        return dict(zip(cases, pool.map(run, cases.values()), strict=True))
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)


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
    With `checkpoint_dir`, a later call takes the finished rows from there, and resumes the other cases.
    """
    values = _combinations(vary)
    if not (values and every >= 1 and (steps or 0) >= 0):
        raise InvalidInput(
            "a sweep needs at least one case, an `every` of 1 or more, and `steps` of 0 or more"
        )
    base = SceneText(scene, overrides)
    if base.is_snapshot:
        raise InvalidInput(f"{base.path}: is a snapshot, whose scene cannot be varied")
    is_here = client is None or isinstance(client, Client)
    cases: dict[int, Case] = {}
    refused: dict[int, Row] = {}
    for index, own in enumerate(values):
        try:
            text = base.with_overrides(own)
            if not is_here:
                text.make_portable()
        except SceneError as error:
            refused[index] = {"status": "invalid", "error": str(error)}
        else:
            cases[index] = Case(text, steps, reduce, every, arrays, None, checkpoint_seconds)
    if not cases:
        return _table(values, refused)

    if is_here:
        with contextlib.ExitStack() as stack:
            server = client or stack.enter_context(local(simd=simd))
            info = server.info()
            if simd not in (None, "auto", info.simd_target):
                raise InvalidInput(f"simd: the server uses {info.simd_target}")
            if checkpoint_dir is not None:
                target = (info.version, info.simd_target)
                _name_checkpoints(cases.values(), checkpoint_dir, fingerprint(reduce), target)
            return _table(values, refused | _run_here(server, cases))

    from . import fleet

    plugin = fleet.prepare(client, simd)
    if checkpoint_dir is not None:
        _name_checkpoints(cases.values(), checkpoint_dir, fingerprint(reduce), (plugin.version, plugin.simd))
    return _table(values, refused | fleet.run_all(client, plugin, cases))
