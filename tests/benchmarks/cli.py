"""Runs scenes through the CLI for the benchmarks, whose first argument is the folder of the programs."""

import json
import re
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.argv[1])
EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def frames(scene, *flags):
    command = [BIN / "orrery", "run", "-", "--jsonl", "--quiet", *map(str, flags)]
    output = subprocess.check_output(command, input=json.dumps(scene), text=True)
    return [json.loads(line) for line in output.splitlines()]


def peak_bytes(scene, *flags):
    """The most memory that a new server holds while it runs the scene."""
    command = [BIN / "orrery-server", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[-1]
            command = [BIN / "orrery", "run", "-", "--quiet", "--server", address, *map(str, flags)]
            subprocess.run(command, input=json.dumps(scene), text=True, check=True, stdout=subprocess.DEVNULL)
            return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])
        finally:
            server.terminate()
