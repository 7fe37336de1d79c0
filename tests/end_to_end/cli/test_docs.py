import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, frames, orrery
from waiting import DEADLINE

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

# The reference has every field by construction, and the fields on the page about extending are made up.
MANUAL = [page for page in PAGES if page.parent.name != "reference" and page.name != "extending.md"]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run_section(heading):
    """Runs the shell commands under a heading of the page on clients, as from the root of a checkout."""
    [section] = [
        part for part in (ROOT / "docs/own-client.md").read_text().split("\n## ") if part.startswith(heading)
    ]
    for folder in ["examples", "proto"]:
        Path(folder).symlink_to(ROOT / folder)
    script = "".join(blocks(section, "sh"))
    return subprocess.check_output(["bash", "-euo", "pipefail", "-c", script], text=True, timeout=DEADLINE)


def test_the_grpcurl_examples(server):
    if not shutil.which("grpcurl") and not os.environ.get("CI"):
        pytest.skip("grpcurl is not installed")
    output = run_section("grpcurl")
    assert "orrery.v1.SimulationService.Watch" in output
    assert '"SERVING"' in output
    assert frames("run", "examples/dam_break.json", "--steps", 10, "--arrays", "none")[-1]["hash"] in output
    assert json.loads(orrery("list", "--json").stdout)["sessions"] == []


def test_the_python_example(server):
    lines = run_section("Python").splitlines()
    last = frames("run", "examples/dam_break.json", "--steps", 20, "--every", 20)[-1]
    front = max(position[0] for position in last["groups"]["water"]["position"])
    assert lines[-1] == f"t = 0.20 s: front at {front:.4f} m"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in set(re.findall(r"\]\((?!https?:)([^)# ]*)(?:#([^) ]+))?\)", page.read_text())):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor and target.suffix == ".md":
            assert anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.name)
def test_scenes_pass_check(page):
    for scene in blocks(page.read_text(), "yaml"):
        orrery("check", "-", input=scene)


def test_every_field_of_the_api_has_a_comment_and_every_scene_field_is_in_the_manual():
    manual = "".join(page.read_text() for page in MANUAL)
    for proto in ROOT.glob("proto/orrery/v1/*.proto"):
        lines = proto.read_text().splitlines()
        for above, line in zip(lines, lines[1:], strict=False):
            if field := re.search(r"(\w+) = \d+;", line):
                assert above.strip().startswith("//"), f"{proto.name}: {line}"
                if proto.stem not in ("frame", "layout", "service", "status_details"):
                    assert re.search(rf"`[^`]*\b{field[1]}\b[^`]*`", manual), field[1]
