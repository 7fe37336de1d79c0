import csv
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from conftest import orrery
from PIL import Image, ImageSequence
from waiting import DEADLINE, eventually

ENDLESS = [
    "orrery",
    "run",
    "scene.json",
    "--steps",
    "1e9",
    "--size",
    "160",
    "--out",
    "a.gif",
    "--out",
    "a.csv",
]


def private_servers():
    """The processes whose command line names this test's temporary folder."""
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.environ["TMPDIR"].encode() in command.read_bytes():
                found.append(command)
        except OSError:
            pass  # It has just ended.
    return found


def sessions():
    return json.loads(orrery("list", "--json").stdout)["sessions"]


def wait_for_rows(count):
    eventually(lambda: Path("a.csv").exists() and Path("a.csv").read_text().count("\n") > count)


def assert_files_are_whole():
    rows = list(csv.reader(Path("a.csv").open()))
    assert len({len(row) for row in rows}) == 1
    assert len([frame.load() for frame in ImageSequence.Iterator(Image.open("a.gif"))]) == len(rows) - 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_valid_files_and_no_server(number):
    def as_from_a_terminal():
        signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(
        [*ENDLESS, "--out", "a.png"], start_new_session=True, preexec_fn=as_from_a_terminal
    ) as run:
        wait_for_rows(3)
        assert len(private_servers()) == 1
        os.killpg(run.pid, number)
        assert run.wait(DEADLINE) == -number
    assert private_servers() == os.listdir(os.environ["TMPDIR"]) == []
    assert_files_are_whole()
    Image.open("a.png").load()


def test_the_private_server_does_not_outlive_a_killed_cli():
    with subprocess.Popen(ENDLESS) as run:
        wait_for_rows(1)
        run.kill()
    eventually(lambda: not private_servers())


def test_ctrl_c_leaves_no_session_even_when_nobody_reads_the_output(server):
    with subprocess.Popen(
        [*ENDLESS, "--jsonl", "--set", "liquids[0].spacing=0.004"], stdout=subprocess.PIPE
    ) as run:
        wait_for_rows(1)
        assert len(sessions()) == 1
        run.send_signal(signal.SIGINT)
        assert run.wait(DEADLINE) == -signal.SIGINT
    assert sessions() == []


@pytest.mark.parametrize("every", ["1", "1e9"])
def test_a_closed_pipe_leaves_valid_files_and_no_session(server, every):
    with subprocess.Popen([*ENDLESS, "--jsonl", "--every", every], stdout=subprocess.PIPE) as run:
        assert json.loads(run.stdout.readline())["step"] == 0
        run.stdout.close()
        assert run.wait(DEADLINE) == -signal.SIGPIPE
    assert sessions() == []
    assert_files_are_whole()
