import json
import os
import pty
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD, ROOT, SCENE, frames, orrery
from waiting import DEADLINE


def test_a_session_lives_from_create_to_delete(server):
    session = orrery("create", "scene.json").stdout.strip()
    assert "step 4, t = 0.04 s" in orrery("step", session, "--steps", 4).stdout
    assert [frame["step"] for frame in frames("step", session, "--steps", 2, "--every", 1)] == [4, 5, 6]
    assert frames("watch", session, "--frames", 1)[0]["hash"] == frames("run", "scene.json")[-1]["hash"]
    assert orrery("list").stdout.splitlines()[1].split()[:3] == [session, "idle", "6"]
    assert "water.position [400, 3] m" in orrery("info", session).stdout
    assert json.loads(orrery("info", "--json").stdout)["sessions"] == "1"
    orrery("delete", session)
    assert "no session" in orrery("step", session, code=2).stderr


def test_watch_follows_until_the_session_is_deleted(server):
    session = orrery("create", "scene.json").stdout.strip()
    with subprocess.Popen(["orrery", "watch", session], stdout=subprocess.PIPE, text=True) as watcher:
        assert watcher.stdout.readline().startswith("step 0,")
        orrery("step", session, "--steps", 5, "--every", 5)
        orrery("delete", session)
        assert watcher.stdout.readlines()[-1].startswith("step 5,")
    assert watcher.returncode == 0


def test_every_example_passes_check():
    scenes = [*ROOT.glob("examples/*.json"), *ROOT.glob("examples/*.yaml")]
    result = orrery("check", *scenes)
    assert result.stdout.count(": ok") == len(scenes) > 2
    assert result.stderr == ""


@pytest.mark.parametrize("command", ["run", "check"])
def test_the_servers_errors_get_the_files_lines(command):
    Path("bad.json").write_text(
        SCENE.replace('"spacing": 0.01', '"spacing": -1').replace("0.05, 0.2]", "0.05]")
    )
    errors = orrery(command, "bad.json", code=2).stderr
    assert "bad.json:5: domain.max: must have 3 numbers" in errors
    assert "bad.json:8: liquids[0].spacing: must be positive" in errors


@pytest.mark.parametrize(
    "flags, cause",
    [
        (["--steps", "-1"], "--steps"),
        (["--every", "0"], "--every"),
        (["--fps", "nan"], "--fps"),
        (["--size", "99999x5"], "--size"),
        (["--stesp", "3"], '"--steps"'),
        (["--threads", "0"], "--threads"),
        (["--out", "a.mp4"], ".gif"),
        (["--out", "scene.json/a.csv"], "cannot write"),
        (["--arrays", "velocty"], '"velocity"'),
        (["--color", "presure", "--out", "a.png"], '"pressure"'),
        (["--set", "liquids[0].spacing=1e-5"], "--max-memory"),
    ],
)
def test_bad_input_is_named_and_spoils_no_file(flags, cause):
    Path("old.csv").write_text("precious")
    result = orrery("run", "scene.json", "--out", "old.csv", *flags, code=2)
    assert cause in result.stderr
    assert Path("old.csv").read_text() == "precious"


def test_exit_codes_tell_a_failed_simulation_from_a_missing_server():
    drop = "liquids[0].fill[0].box={min: [0, 0, 99], max: [0.01, 0.01, 99.01]}"
    failed = orrery(
        "run", "scene.json", "--set", "dt=1000", "--set", "domain.max[2]=100", "--set", drop, code=3
    )
    assert "failed in step 1" in failed.stderr
    assert "unix:nobody" in orrery("run", "scene.json", "--server", "unix:nobody", code=4).stderr


def test_a_command_waits_for_a_server_that_is_starting():
    with subprocess.Popen(["orrery", "info", "--server", "unix:late"]) as info:
        command = ["orrery-server", "--listen", "unix:late", "--exit-with-stdin"]
        with subprocess.Popen(command, stdin=subprocess.PIPE):
            assert info.wait(DEADLINE) == 0


def test_a_scene_may_come_from_standard_input():
    assert "count 400" in orrery("check", "-", input=SCENE).stdout


def test_names_cannot_steer_the_terminal(server):
    name = 'name="\\e[2J\\nx"'
    orrery("create", "scene.json", "--set", name)
    assert "\\x1b[2J\\nx" in orrery("list").stdout
    assert "\\x1b[2J\\nx" in orrery("run", "scene.json", "--set", name).stderr


def test_the_progress_bar_shows_on_a_terminal_only():
    assert "\r" not in orrery("run", "scene.json").stderr
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        ["orrery", "run", "scene.json", "--steps", "1e9", "--every", "1e9"], stderr=theirs
    ) as run:
        os.close(theirs)
        shown = b""
        while b" left" not in shown:
            shown += os.read(ours, 4096)
        run.terminate()
        run.wait(DEADLINE)
    os.close(ours)
    assert b"/1000000000" in shown


@pytest.mark.parametrize(
    "command", ["", "run", "check", "compare", "create", "step", "watch", "list", "delete", "info"]
)
def test_help_has_examples(command):
    assert "Examples:" in orrery(*command.split(), "--help").stdout


def test_the_cli_links_no_physics():
    symbols = subprocess.check_output(["nm", "-C", BUILD / "bin/orrery"], text=True)
    assert "orrery::Client" in symbols
    assert not any(name in symbols for name in ["orrery::liquid", "orrery::Executor", "GOMP_"])
