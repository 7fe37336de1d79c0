import json
import os
import re
import subprocess
import urllib.request
from pathlib import Path

from conftest import ROOT, orrery
from prometheus_client.parser import text_string_to_metric_families
from served import SWING, Client, Server, refusal
from waiting import DEADLINE, eventually


def test_metrics_count_what_happens():
    with Server("--http", "127.0.0.1:0", "--data-dir", "data", "--max-memory", "1GiB") as server:
        url = server.process.stdout.readline().split()[-1]

        def read():
            text = urllib.request.urlopen(f"{url}/metrics").read().decode()
            samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
            return {(sample.name, *sample.labels.values()): sample.value for sample in samples}

        client = server.client()
        session = client.create()
        client.step(session, 7)
        refusal(lambda: client.step("nobody"))
        eventually(lambda: read().get(("orrery_call_seconds_bucket", "Step", "+Inf")) == 2)
        expected = {
            ("orrery_sessions",): 1,
            ("orrery_steps_total",): 7,
            ("orrery_checkpoints_total",): 1,
            ("orrery_memory_bytes",): client.get(session).memory_bytes,
            ("orrery_memory_limit_bytes",): 1 << 30,
            ("orrery_calls_total", "Step", "OK"): 1,
            ("orrery_calls_total", "Step", "NOT_FOUND"): 1,
        }
        assert expected.items() <= read().items()
        manual = (ROOT / "docs/server.md").read_text()
        for name, *_ in read():
            assert re.sub("_(bucket|sum|count)$", "", name) in manual


def test_each_line_of_the_log_is_json_whatever_a_name_holds():
    name = 'é "quoted" \\ %v {}'
    with Server() as server:
        session = server.client().create({**SWING, "name": name})
        server.stop()
        [line] = server.log("session_created")
        assert (line["session"], line["name"], line["level"]) == (session, name, "info")


def test_a_log_that_nobody_reads_stops_nothing():
    command = ["orrery-server", "--listen", "127.0.0.1:0", "--log-level", "debug"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            client = Client(process.stdout.readline().split()[-1])
            for _ in range(4000):
                client.ids()
        finally:
            process.terminate()
        assert process.wait(DEADLINE) == 0


def test_every_flag_has_a_variable_and_is_in_the_manual():
    usage = subprocess.check_output(["orrery-server", "--help"], text=True)
    for flag in set(re.findall(r"^  (--[a-z-]+)", usage, re.MULTILINE)) - {"--version"}:
        assert f"ORRERY_{flag[2:].upper().replace('-', '_')})" in usage
        assert f"`{flag}" in (ROOT / "docs/server.md").read_text()


def test_a_flag_wins_over_its_variable_and_a_bad_variable_is_refused():
    variables = {**os.environ, "ORRERY_MAX_SESSIONS": "5", "ORRERY_THREADS": "3"}
    with Server("--threads", 1, env=variables) as server:
        info = json.loads(orrery("info", "--json", "--server", server.address).stdout)
        assert (info["threads"], info["limits"]["max_sessions"]) == (1, "5")
    for name in ["ORRERY_MAX_MEMORY", "ORRERY_IDLE_TIMEOUT", "ORRERY_ALLOW_ANONYMOUS"]:
        command = ["orrery-server", "--listen", "127.0.0.1:0", "--exit-with-stdin"]
        assert subprocess.run(command, env={**os.environ, name: "lots"}, input=b"").returncode == 2


def test_a_private_server_ignores_what_is_meant_for_a_shared_one():
    variables = {"ORRERY_DATA_DIR": "data", "ORRERY_TOKEN_FILE": "none", "ORRERY_TLS_CERT": "none"}
    orrery("run", "scene.json", env={**os.environ, **variables})
    assert not Path("data").exists()
