"""Runs scenes through the CLI for the benchmarks, whose first argument is the folder of the programs."""

import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

BIN = Path(sys.argv[1])


def orrery(*arguments, scene=None):
    command = [BIN / "orrery", *map(str, arguments)]
    return subprocess.check_output(command, input=json.dumps(scene), text=True)


def frames(scene, *flags):
    output = orrery("run", "-", "--jsonl", "--quiet", *flags, scene=scene)
    return [json.loads(line) for line in output.splitlines()]


def stepped(scene, *flags, under=()):
    """What the steps take with no server. `under` is a profiler's command."""
    command = [*under, BIN / "orrery-bench-step", "-", *map(str, flags)]
    environment = {**os.environ, "GOMP_SPINCOUNT": "3000"}  # as the server sets it
    return json.loads(subprocess.check_output(command, input=json.dumps(scene), text=True, env=environment))


@contextmanager
def new_server():
    """Gives its address and its process's id."""
    command = [BIN / "orrery-server", "--listen", "127.0.0.1:0", "--log-level", "warning"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1], server.pid
        finally:
            server.terminate()


def peak_bytes(scene, *flags):
    """The most memory that a new server holds while it runs the scene."""
    with new_server() as (address, pid):
        orrery("run", "-", "--quiet", "--server", address, *flags, scene=scene)
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
