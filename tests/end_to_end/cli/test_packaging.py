import os
import subprocess
from pathlib import Path

from conftest import BUILD
from waiting import DEADLINE


def assert_it_works_alone(prefix):
    command = [
        prefix / "bin/orrery",
        "run",
        prefix / "share/orrery/examples/dam_break.json",
        "--steps",
        "1",
        "--out",
        "a.png",
    ]
    subprocess.run(
        command, check=True, env={"PATH": "/nowhere", "TMPDIR": os.environ["TMPDIR"]}, timeout=DEADLINE
    )
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert (prefix / "share/orrery/proto/orrery/v1/service.proto").exists()
    assert (prefix / "share/orrery/web/app.js").exists()


def test_cmake_install(tmp_path):
    subprocess.run(["cmake", "--install", BUILD, "--prefix", tmp_path / "prefix"], check=True)
    assert_it_works_alone(tmp_path / "prefix")


def test_the_debian_package(tmp_path):
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path], check=True)
    [package] = tmp_path.glob("orrery_*.deb")
    assert "libgrpc" in subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    subprocess.run(["dpkg-deb", "--extract", package, "root"], check=True)
    assert_it_works_alone(tmp_path / "root/usr")
