"""A server for this process alone, on a Unix socket that only this user can reach."""

import os
import shutil
import subprocess
import tempfile
import weakref

from .client import Client
from .errors import InvalidInput, ServerUnavailable
from .scenes import FilePath, find_program

# The variables of a server that others share.
_SHARED = ("ALLOW_", "CREATE_TOKEN", "DATA_DIR", "HTTP", "IDLE_TIMEOUT", "TLS", "TOKEN")

# One that has not stopped after this long is taken to be frozen.
_STOP_SECONDS = 60


def _end(process: subprocess.Popen[str], folder: str, owner: int) -> None:
    if os.getpid() == owner:
        process.terminate()
        try:
            process.communicate(timeout=_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            process.kill()
            process.communicate()
        shutil.rmtree(folder, ignore_errors=True)


def local(*, program: FilePath | None = None, **flags: str | int | float | None) -> Client:
    """Starts a private server, which ends with the client or with this process.

    `flags` are the server's, as in local(threads=1, max_memory="2GiB").
    """
    program = program or find_program("orrery-server")
    if program is None:
        raise ServerUnavailable(
            "orrery-server is not on PATH. Install it, or name it with local(program=...)"
        )
    # A socket's path must be short, and gRPC reads it as part of a URI.
    parent = tempfile.gettempdir()
    folder = tempfile.mkdtemp(
        prefix="orrery-",
        dir=parent if len(os.fsencode(parent)) < 80 and not set(parent) & set("%?#,") else "/tmp",
    )
    address = f"unix:{folder}/socket"
    command = [os.fspath(program), "--exit-with-stdin", "--log-level=off", f"--listen={address}"]
    command += [f"--{name.replace('_', '-')}={value}" for name, value in flags.items() if value is not None]
    shared = tuple(f"ORRERY_{name}" for name in _SHARED)
    try:
        # In a session of its own, it does not get the Ctrl-C that interrupts a cell.
        process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            env={name: value for name, value in os.environ.items() if not name.startswith(shared)},
        )
    except OSError as error:
        shutil.rmtree(folder)
        raise ServerUnavailable(f"cannot start {os.fspath(program)}: {error.strerror}") from None
    said = ""
    for line in process.stdout or ():
        if line.startswith("listening on"):
            try:
                client = Client(address)
            except BaseException:
                _end(process, folder, os.getpid())
                raise
            client._on_close = weakref.finalize(client, _end, process, folder, os.getpid())
            return client
        said += line
    kind = InvalidInput if process.wait() == 2 else ServerUnavailable
    _end(process, folder, os.getpid())
    raise kind(said.strip() or "the private server did not start")
