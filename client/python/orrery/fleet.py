"""Cases as Dask tasks, each on a server beside its worker."""

import collections
import contextlib
import threading
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

import distributed

from .cases import Case, Row
from .client import Client
from .errors import InvalidInput, LimitExceeded, OrreryError, ServerUnavailable
from .private_server import local
from .room import Room

# How often a case is tried on one worker whose server dies, and how often it is submitted.
_ATTEMPTS = 3

# A case that has lost this many workers runs alone, so that it takes no more cases with it.
_LOSSES_IN_COMPANY = 2

# The server's share of a worker's memory_limit. The rest is for Python, and for gRPC's buffers.
_SERVER_SHARE = 0.75


class _ServerLost(Exception):
    """A worker's server died during a case."""


class ServerPlugin(distributed.WorkerPlugin):
    """Keeps a private server on each worker, also on those that join later, within its limits."""

    def __init__(self, simd: str, version: str) -> None:
        self.simd, self.version = simd, version
        self.name = f"orrery-{version}-{simd}"

    def setup(self, worker: Any) -> None:
        self.threads: int = worker.state.nthreads
        self.room = Room()
        self._memory_limit: int | None = worker.memory_manager.memory_limit
        self._lock = threading.Lock()
        self._client: Client | None = None
        try:
            self.server()
        except OrreryError:
            pass  # Its first case reports the cause.

    def teardown(self, worker: Any) -> None:
        self.discard(self._client)

    def server(self) -> Client:
        with self._lock:
            if self._client is None:
                client = self._start()
                if (version := client.info().version) != self.version:
                    client.close()
                    raise InvalidInput(f"a worker has Orrery {version}, and the fleet {self.version}")
                self._client = client
            return self._client

    def _start(self) -> Client:
        """A server whose own limit is the lower, as from ORRERY_MAX_MEMORY, keeps that."""
        client = local(threads=self.threads, simd=self.simd)
        share = int(_SERVER_SHARE * (self._memory_limit or 0))
        if share == 0 or client.info().limits.max_memory_bytes <= share:
            return client
        client.close()
        return local(threads=self.threads, simd=self.simd, max_memory=f"{share}B")

    def discard(self, client: Client | None) -> None:
        with self._lock:
            if client is not None and client is self._client:
                self._client = None
                client.close()


def _probe(dask_worker: Any) -> tuple[str, list[str]]:
    info = None
    for plugin in dask_worker.plugins.values():
        with contextlib.suppress(OrreryError):
            info = info or (plugin.server().info() if isinstance(plugin, ServerPlugin) else None)
    if info is None:
        with local(threads=1, simd="auto") as client:
            info = client.info()
    return info.version, list(info.simd_targets)


def _has_plugin(name: str, dask_worker: Any) -> bool:
    return name in dask_worker.plugins


def common_target(fleet: Sequence[tuple[str, list[str]]], wanted: str | None) -> tuple[str, str]:
    """The best SIMD target that all have, and their version."""
    versions = {version for version, _ in fleet}
    if len(versions) > 1:
        raise InvalidInput(f"the workers have different releases of Orrery: {sorted(versions)}")
    shared = [target for target in fleet[0][1] if all(target in targets for _, targets in fleet)]
    if not shared:
        kinds = "; ".join(sorted({", ".join(targets) or "none" for _, targets in fleet}))
        raise InvalidInput(
            f"simd: the workers have no SIMD target in common ({kinds}). Use workers of one kind"
        )
    wanted = None if wanted == "auto" else wanted
    if wanted not in (None, *shared):
        raise InvalidInput(f"simd: not every worker has {wanted!r}; all have {', '.join(shared)}")
    return wanted or shared[0], versions.pop()


def prepare(client: Any, simd: str | None) -> ServerPlugin:
    """Waits for a first worker."""
    if not isinstance(client, distributed.Client):
        raise InvalidInput(f"client: must be Dask's or Orrery's, not {type(client).__name__}")
    dask: Any = client
    while not (fleet := list(dask.run(_probe).values())):
        dask.wait_for_workers(1)
    plugin = ServerPlugin(*common_target(fleet, simd))
    if not all(dask.run(_has_plugin, plugin.name).values()):
        (getattr(dask, "register_plugin", None) or dask.register_worker_plugin)(plugin, name=plugin.name)
    return plugin


def _run(case: Case, starts_key: list[str], name: str) -> Row:
    """`starts_key` names the scheduler's count of the workers on which this case has started."""
    if row := case.kept_row():
        return row
    worker: Any = distributed.get_worker()
    dask: Any = distributed.get_client()
    plugin: ServerPlugin = worker.plugins[name]
    task = worker.state.tasks[worker.get_current_task()]
    starts = dask.get_metadata(starts_key, 0)

    def is_stopped() -> bool:
        return bool(task.state == "cancelled")

    def attempt(is_alone: bool) -> Row:
        dask.set_metadata(starts_key, starts + 1)
        server = plugin.server()
        try:
            return case.run(server, is_stopped, is_alone=is_alone)
        except ServerUnavailable as error:
            plugin.discard(server)
            raise _ServerLost from error

    for number in range(1, _ATTEMPTS + 1):
        is_alone = plugin.threads == 1 or starts >= _LOSSES_IN_COMPANY or number == _ATTEMPTS
        try:
            return plugin.room.run(attempt, is_stopped, is_alone=is_alone)
        except LimitExceeded as error:
            # It has had the whole server to itself.
            return {"status": "invalid", "error": str(error)}
        except _ServerLost:
            continue
    return {
        "status": "lost",
        "error": f"the server of worker {worker.address} died {_ATTEMPTS} times under it",
    }


def _outcomes(client: Any, futures: Sequence[Any]) -> list[Any]:
    """Each future's row, or its KilledWorker. Any other error is raised."""
    with contextlib.suppress(distributed.KilledWorker):
        return list(client.gather(futures))
    outcomes = []
    for future in futures:
        try:
            outcomes.append(future.result())
        except distributed.KilledWorker as error:
            outcomes.append(error)
    return outcomes


def run_all(client: Any, plugin: ServerPlugin, cases: Mapping[int, Case]) -> dict[int, Row]:
    """Each row is fetched as it is finished, so a lost worker takes none with it.

    Dask gives up on every task that was assigned to too many lost workers, also if it only waited there.
    So cases count their starts, and one that has not started on all of those workers is submitted again.
    """
    token = uuid.uuid4().hex
    sweep_key = ["orrery-starts", token]
    as_completed: Any = distributed.as_completed
    finished = as_completed(loop=client.loop)
    pending: dict[Any, int] = {}
    submissions: collections.Counter[int] = collections.Counter()

    def starts_key(index: int) -> list[str]:
        return [*sweep_key, str(index)]

    def submit(indices: list[int]) -> None:
        submissions.update(indices)
        keys = [f"orrery-{token}-{index}-{submissions[index]}" for index in indices]
        arguments = [cases[index] for index in indices], [starts_key(index) for index in indices]
        futures = client.map(_run, *arguments, key=keys, name=plugin.name)
        pending.update(zip(futures, indices, strict=True))
        finished.update(futures)

    rows: dict[int, Row] = {}
    try:
        submit(list(cases))
        for batch in finished.batches():
            for future, outcome in zip(batch, _outcomes(client, batch), strict=True):
                index = pending.pop(future)
                future.release()
                if not isinstance(outcome, distributed.KilledWorker):
                    rows[index] = outcome
                    continue
                starts = client.get_metadata(starts_key(index), 0)
                if starts <= outcome.allowed_failures and submissions[index] < _ATTEMPTS:
                    submit([index])
                else:
                    when = "each time that it ran" if starts > 0 else "each time before it could start"
                    cause = f"its worker died {when}, last {outcome.last_worker.address}"
                    rows[index] = {"status": "lost", "error": cause}
    finally:
        client.cancel(list(pending))
        client.set_metadata(sweep_key, None)
    return rows
