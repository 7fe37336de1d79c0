import json
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT, orrery
from PIL import Image

EXAMPLES = ["water_wheel", "boat", "plough", "hourglass", "fountain", "pouring", "hammock"]
EXAMPLES += ["sandcastle", "water_balloon", "sailing_boat", "quadruped_on_sand", "robot_pours"]

TAP = """
domain: {min: [0, 0, 0], max: [0.3, 0.3, 0.3]}
liquids:
  - {name: w, spacing: 0.01, emitters: [{disc: {radius: 0.03}, position: [0.15, 0.15, 0.25], start: 0.03}]}
"""


@pytest.mark.parametrize("name", ["floating_box.json", *(f"{name}.yaml" for name in EXAMPLES)])
def test_the_examples_start_without_a_warning(name):
    assert "warning" not in orrery("run", ROOT / "examples" / name, "--steps", 1).stderr


@pytest.mark.parametrize("stride", [1, 7])
def test_frames_grow_from_no_rows(stride):
    Path("tap.yaml").write_text(TAP)
    outs = ["--out", "a.gif", "--out", "a.csv"]
    lines = orrery("run", "tap.yaml", "--steps", 6, "--stride", stride, "--jsonl", *outs).stdout.splitlines()
    for frame in map(json.loads, lines):
        count = int(frame["diagnostics"]["w"]["count"])
        assert frame["groups"]["w"]["id"] == list(range(0, count, stride))
        assert (count > 0) == (frame["step"] > 2) or frame["step"] == 2
    assert Image.open("a.gif").n_frames == 7


def test_a_hollow_mesh_shows_what_it_holds():
    orrery("run", ROOT / "examples/hourglass.yaml", "--steps", 0, "--out", "a.png", "--no-caption")
    red, _, blue = np.asarray(Image.open("a.png"), dtype=int)[..., :3].transpose(2, 0, 1)
    assert (blue > red + 70).sum() > 2000  # The sand, as the first group with particles, is blue.


def test_check_and_run_warn_of_what_starts_outside_the_domain():
    Path("tap.yaml").write_text(TAP + "ropes: [{start: [0.1, 0.1, 0.2], end: [9, 0.1, 0.2]}]")
    for command in (["check"], ["run", "--steps", 1]):
        result = orrery(*command, "tap.yaml")
        assert "outside the domain or under the ground" in result.stdout + result.stderr
