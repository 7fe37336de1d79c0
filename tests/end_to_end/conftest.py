import importlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from waiting import DEADLINE

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ORRERY_BUILD_DIR", ROOT / "build"))

SCENE = """{
  "name": "Small",
  "dt": 0.01,
  "steps": 6,
  "domain": {"min": [0, 0, 0], "max": [0.24, 0.05, 0.2]},
  "liquids": [{
    "name": "water",
    "spacing": 0.01,
    "fill": [{"box": {"min": [0, 0, 0], "max": [0.08, 0.05, 0.1]}}]
  }]
}"""


def orrery(*arguments, code=0, **options):
    result = subprocess.run(
        ["orrery", *map(str, arguments)], capture_output=True, text=True, timeout=DEADLINE, **options
    )
    assert result.returncode == code, result.stderr
    return result


def frames(*arguments, **options):
    return [json.loads(line) for line in orrery(*arguments, "--jsonl", **options).stdout.splitlines()]


def need(module):
    """For what Debian does not have. `./dev test` gets it from conda-forge, if there is micromamba."""
    return importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    """An empty folder with scene.json, and a temporary folder of its own for private servers."""
    (tmp_path / "scene.json").write_text(SCENE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD / 'bin'}:{os.environ['PATH']}")
    for name in [name for name in os.environ if name.startswith("ORRERY_") and name != "ORRERY_BUILD_DIR"]:
        monkeypatch.delenv(name)
    sockets = tempfile.mkdtemp()
    monkeypatch.setenv("TMPDIR", sockets)
    yield
    shutil.rmtree(sockets)


@pytest.fixture
def server(workplace, monkeypatch):
    command = ["orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().removeprefix("listening on ").strip()
        monkeypatch.setenv("ORRERY_SERVER", address)
        yield address
    assert process.returncode == 0
