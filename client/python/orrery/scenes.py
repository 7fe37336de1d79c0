"""Scenes from dicts and files. The server reads them, with the same code as the CLI."""

import copy
import json
import math
import os
import re
import shutil
import subprocess
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .api import Message, Stub, v1
from .errors import InvalidInput, Problem, SceneError, SceneWarning
from .files import protect

_SNAPSHOT_MAGIC = b"\x89ORRERY\n"

FilePath: TypeAlias = str | os.PathLike[str]
Scene: TypeAlias = Mapping[str, Any] | FilePath


def find_program(name: str) -> str | None:
    """On PATH, or built in the checkout that this package lies in."""
    return shutil.which(name) or shutil.which(
        name, path=Path(__file__).resolve().parent / "../../../build/bin"
    )


def read_bytes(path: FilePath) -> bytes:
    """Nothing is written over the file afterwards, unless it is a snapshot, which a later one may replace."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise InvalidInput(f"{os.fspath(path)}: cannot be read: {error.strerror}") from None
    if not data.startswith(_SNAPSHOT_MAGIC):
        protect(path)
    return data


def _plain(value: Any, path: str = "") -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(entry, f"{path}.{key}".lstrip(".")) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(entry, f"{path}[{index}]") for index, entry in enumerate(value)]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, float) and not math.isfinite(value):
        cause = f"must be a finite number, not {value}"
    elif value is None or isinstance(value, str | int | float):
        return value
    else:
        cause = f"must be a number, text, a list or a dict, not {type(value).__name__}"
    raise SceneError(f"{path}: {cause}", [Problem(path, cause)])


def _json(value: Any, path: str = "") -> str:
    return json.dumps(_plain(value, path), ensure_ascii=False)


def _assignments(overrides: Mapping[str, Any]) -> list[str]:
    return [f"{path}={_json(value, path)}" for path, value in overrides.items()]


def _named_files(message: Message) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.name == "file":
            yield value
        if field.message_type is not None and not field.message_type.GetOptions().map_entry:
            for part in value if hasattr(value, "extend") else [value]:
                yield from _named_files(part)


class SceneText:
    def __init__(self, scene: Scene, overrides: Mapping[str, Any] | None) -> None:
        if not isinstance(scene, Mapping | str | os.PathLike):
            raise InvalidInput(f"scene: must be a dict or a path, not {type(scene).__name__}")
        self.path = None if isinstance(scene, Mapping) else os.fspath(scene)
        self.content = _json(scene).encode() if self.path is None else read_bytes(self.path)
        self.overrides = _assignments(overrides or {})
        self._lines: dict[str, int] = {}  # Of the fields that had problems before the files were put inside.

    def with_overrides(self, more: Mapping[str, Any]) -> "SceneText":
        twin = copy.copy(self)
        twin.overrides = self.overrides + _assignments(more)
        return twin

    @property
    def is_snapshot(self) -> bool:
        return self.content.startswith(_SNAPSHOT_MAGIC)

    def read(self, stub: Stub, *, validates_files: bool = True) -> Message:
        """Gives a ReadSceneResponse that has a scene, with any files inside.

        Without `validates_files`, a scene that names files gets no report, which costs as much as a session.
        """
        name = os.fsencode(self.path or "scene.json").decode(errors="replace")
        answer = stub.call("ReadScene", text=self.content, name=name, overrides=self.overrides)
        if not answer.HasField("scene"):
            raise self.refusal(answer.report.errors)
        self._lines = {
            problem.path: problem.line for problem in [*answer.report.errors, *answer.report.warnings]
        }
        if answer.report.errors and (files := list(_named_files(answer.scene))):
            for file in files:
                protect(Path(self.path or "").parent / file)
            answer = v1.ReadSceneResponse(scene=v1.Scene.FromString(self._packed("--binary")))
            if validates_files:
                self.validate(stub, answer)
        else:
            self.warn(answer.report.warnings)
        return answer

    def validate(self, stub: Stub, answer: Message) -> None:
        """Adds the report to what read() gave, and issues its warnings."""
        answer.report.CopyFrom(stub.send("ValidateScene", v1.ValidateSceneRequest(scene=answer.scene)))
        for problem in answer.report.errors:
            problem.line = self._lines.get(problem.path, 0)
        self.warn(answer.report.warnings)

    def warn(self, problems: Iterable[Message]) -> None:
        for problem in problems:
            problem.line = self._lines.get(problem.path, 0)
            warnings.warn(self._describe(problem), SceneWarning, stacklevel=4)

    def refusal(self, errors: Iterable[Message]) -> SceneError:
        problems = [
            Problem(error.path, error.message, error.line if self.path and error.line > 0 else None)
            for error in errors
        ]
        return SceneError("\n".join(map(self._describe, errors)), problems)

    def _describe(self, problem: Message) -> str:
        place = "overrides" if problem.line < 0 else self.path
        if self.path and problem.line > 0:
            place = f"{self.path}:{problem.line}"
        return ": ".join(filter(None, [place, problem.path, problem.message]))

    def make_portable(self) -> None:
        """Puts any files that it names inside, so that another machine can read it."""
        # The zero bytes of UTF-16 and UTF-32 are dropped, so that the pattern matches those too.
        text = self.content.replace(b"\0", b"") + "".join(self.overrides).encode()
        if re.search(rb"\bfile[\"']?\s*[:=]|<(robot|mujoco)\b", text):
            self.content, self.overrides = self._packed(), []

    def _run_pack(self, *flags: str) -> subprocess.CompletedProcess[bytes]:
        program = find_program("orrery")
        if program is None:
            raise SceneError(
                "the scene names meshes or robots, which the program orrery reads, and it is not on PATH"
            )
        changes = [f"--set={change}" for change in self.overrides]
        command = [program, "pack", *flags, *changes, "--", self.path or "-"]
        return subprocess.run(command, input=b"" if self.path else self.content, capture_output=True)

    def _packed(self, *flags: str) -> bytes:
        # The list also has the files that those name in turn: a robot's meshes, and the buffers of glTF.
        for file in self._run_pack("--list-files").stdout.splitlines():
            protect(os.fsdecode(file))
        result = self._run_pack(*flags)
        lines = [
            re.sub(r"^(orrery: )?(standard input(:1)?: )?", "", line)
            for line in result.stderr.decode(errors="replace").splitlines()
        ]
        if result.returncode != 0:
            raise SceneError("\n".join(lines))
        for line in lines:
            warnings.warn(line, SceneWarning, stacklevel=4)
        return result.stdout
