"""Files that must be whole after a crash, and files that must not be written over."""

import contextlib
import errno
import os
import stat
import uuid
from pathlib import Path

from .errors import InvalidInput

# The names of the files that were read as inputs, by _identity.
_inputs: dict[tuple[int, ...], str] = {}


def _identity(file: os.stat_result) -> tuple[int, ...]:
    """The time and the size tell it from a later file that gets the same inode."""
    return file.st_dev, file.st_ino, file.st_mtime_ns, file.st_size


def protect(path: str | os.PathLike[str]) -> None:
    """From now on, replace_file refuses this file by any path or link."""
    with contextlib.suppress(OSError, ValueError):
        _inputs[_identity(os.stat(path))] = os.fspath(path)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some file systems cannot do it for a folder.
        if error.errno != errno.EINVAL:
            raise
    finally:
        os.close(descriptor)


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def replace_file(path: Path, data: bytes) -> None:
    """It has its old contents or the new ones at any moment, and the new ones survive a loss of power.

    Missing folders are made. A pipe or a device is written directly.
    """
    earlier = path.stat() if path.exists() else None
    if earlier and not stat.S_ISREG(earlier.st_mode):
        path.write_bytes(data)
        return
    if earlier and (name := _inputs.get(_identity(earlier))):
        raise InvalidInput(f"{path} would overwrite the input {name}. Give the output another name")
    path = path.resolve()
    _make_folder(path.parent)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            if earlier:
                with contextlib.suppress(PermissionError):  # Some file systems have no modes.
                    os.fchmod(file.fileno(), stat.S_IMODE(earlier.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
    _sync_folder(path.parent)
