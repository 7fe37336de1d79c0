"""Cases as Dask tasks, each on a server beside its worker."""

import contextlib
import threading
import uuid
from collections.abc import Iterator, Sequence
from typing import Any

import distributed

from .cases import Case, Row
from .client import Client
from .errors import InvalidInput, OrreryError, ServerUnavailable
from .private_server import local

_ATTEMPTS = 3


class ServerPlugin(distributed.WorkerPlugin):
    """Keeps a private server on each worker, also on those that join later, with its threads."""

    def __init__(self, simd: str, version: str) -> None:
        self.simd, self.version = simd, version
        self.name = f"orrery-{version}-{simd}"

    def setup(self, worker: Any) -> None:
        self._threads, self._lock = worker.state.nthreads, threading.Lock()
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
                client = local(threads=self._threads, simd=self.simd)
                if (version := client.info().version) != self.version:
                    client.close()
                    raise InvalidInput(f"a worker has Orrery {version}, and the fleet {self.version}")
                self._client = client
            return self._client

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


def _run(case: Case, name: str) -> Row:
    worker: Any = distributed.get_worker()
    plugin, task = worker.plugins[name], worker.state.tasks[worker.get_current_task()]
    for attempt in range(1, _ATTEMPTS + 1):
        server = plugin.server()
        try:
            return case.run(server, lambda: bool(task.state == "cancelled"), is_alone=True)
        except ServerUnavailable:
            plugin.discard(server)
            if attempt == _ATTEMPTS:
                raise
    raise AssertionError


def run_all(client: Any, plugin: ServerPlugin, cases: Sequence[Case]) -> Iterator[tuple[int, Row]]:
    """Each row is fetched as it is finished, so a lost worker takes none with it."""
    token = uuid.uuid4().hex
    keys = [f"orrery-{token}-{index}" for index in range(len(cases))]
    places = {key: index for index, key in enumerate(keys)}
    futures = client.map(_run, cases, key=keys, name=plugin.name)
    as_completed: Any = distributed.as_completed
    try:
        for batch in as_completed(futures, loop=client.loop).batches():
            for future, row in zip(batch, client.gather(batch), strict=True):
                yield places[future.key], row
                future.release()
    finally:
        client.cancel(futures)
