import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

PIP = [sys.executable, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", "-q"]
OFFLINE = ["--no-index", "--no-deps", "--no-build-isolation"]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_outside_the_checkout_and_runs_the_manual(source):
    shutil.copytree(
        ROOT / "client/python",
        "repository/client/python",
        ignore=shutil.ignore_patterns("build", "*.egg-info"),
    )
    if source == "wheel":
        subprocess.run([*PIP, "wheel", *OFFLINE, "repository/client/python"], check=True)
        [package] = Path().glob("orrery-*.whl")
    else:
        for command in ["init -q", "add .", "-c user.name=test -c user.email=test@localhost commit -qm test"]:
            subprocess.run(["git", "-C", "repository", *command.split()], check=True)
        package = f"git+{Path('repository').resolve().as_uri()}#subdirectory=client/python"
    subprocess.run([*PIP, "install", *OFFLINE, "--target", "site", package], check=True)
    assert Path("site/orrery/py.typed").exists()
    Path("examples").symlink_to(ROOT / "examples")
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ["python", "batches", "sweeps"])
    script = "".join(re.findall(r"^```python\n(.*?)^```", manual, re.DOTALL | re.MULTILINE))
    script += "assert '/site/' in orrery.__file__"
    subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "PYTHONPATH": str(Path("site").resolve())},
        check=True,
    )


def test_its_descriptors_and_its_version_are_the_servers():
    protos = sorted(ROOT.glob("proto/orrery/v1/*.proto"))
    subprocess.run(
        ["protoc", "-I", ROOT / "proto", "--include_imports", "-o", "api.binpb", *protos], check=True
    )
    is_fresh = Path("api.binpb").read_bytes() == (ROOT / "client/python/orrery/api.binpb").read_bytes()
    assert is_fresh, "run ./dev format"
    version = subprocess.check_output(["orrery", "--version"], text=True).split()[1]
    assert f'version = "{version}"' in (ROOT / "client/python/pyproject.toml").read_text()
