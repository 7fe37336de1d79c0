"""Files that must be whole after a crash."""

import contextlib
import os
import uuid
from pathlib import Path


def replace_file(path: Path, data: bytes) -> None:
    """It has its old contents or the new ones at any moment. Missing folders are made."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
