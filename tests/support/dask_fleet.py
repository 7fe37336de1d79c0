"""A Dask scheduler and its workers, started as a cluster's launcher would, on loopback."""

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import Client

ROOT = Path(__file__).resolve().parents[2]


class Fleet(contextlib.AbstractContextManager):
    def __init__(self, workers, *worker_flags, threads=1):
        self.folder = tempfile.TemporaryDirectory()
        self.processes = []
        self.flags = [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--scheduler-file",
            f"{self.folder.name}/scheduler.json",
        ]
        self.scheduler = self.start("dask_scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")
        self.worker_flags = ["--nthreads", str(threads), "--no-nanny", *worker_flags]
        self.workers = [self.start("dask_worker", *self.worker_flags) for _ in range(workers)]
        self.client = Client(scheduler_file=self.flags[-1], timeout=120, set_as_default=False)
        self.client.wait_for_workers(workers, timeout=120)

    def start(self, program, *flags):
        """In a folder of its own, as on another machine."""
        variables = {
            **os.environ,
            "PYTHONPATH": str(ROOT / "client/python"),
            "DASK_LOGGING__DISTRIBUTED": "error",
            "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
        }
        command = [
            sys.executable,
            "-B",
            "-W",
            "ignore",
            "-m",
            f"distributed.cli.{program}",
            *self.flags,
            *flags,
        ]
        self.processes.append(subprocess.Popen(command, env=variables, cwd=self.folder.name))
        return self.processes[-1]

    def replace_dead_workers(self):
        """As a cluster's launcher would."""
        for index, worker in enumerate(self.workers):
            if worker.poll() is not None:
                self.workers[index] = self.start("dask_worker", *self.worker_flags)

    def server_of(self, worker):
        children = Path(f"/proc/{self.workers[worker].pid}/task").glob("*/children")
        [server] = [int(child) for path in children for child in path.read_text().split()]
        return server

    def __exit__(self, *_):
        self.client.close()
        for process in self.processes:
            process.kill()
            process.wait()
        self.folder.cleanup()
