"""The pages in docs/reference, and proto/reference.py, which writes them."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT
from waiting import DEADLINE

TOYS = r"""
// Toys. They are small.
//
// - Sizes:
//   S  <1 m
syntax = "proto3";
package orrery.v1;

message Colour {}

message Scene {
  message Ball {
    // m. Required, unless it is flat.
    double radius = 1;
  }
  // Either |a| or <b>, 2*x*y, _i_, a_b, [c](d), &amp; and `p|q*r`. Default: 1/60.
  optional double odd_text = 1;
  // What it is. Required.
  oneof kind {
    // Round.
    Ball ball = 2;
    // Nested.
    Scene inner = 3;
  }
  // By name.
  map<string, Colour> colours = 4;
  // Many.
  repeated Mood moods = 5;
}

enum Mood {
  // At rest.
  MOOD_CALM = 0;
}

message Order {
  // What to make.
  Scene scene = 1;
}
message Receipt {}
message Loose {}

service Shop {
  // Makes toys.
  rpc Make(Order) returns (stream Receipt);
}
"""


def generate(*arguments):
    command = [sys.executable, "-B", ROOT / "proto/reference.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=DEADLINE)


def generate_toys(*arguments, text=TOYS):
    Path("orrery/v1").mkdir(parents=True, exist_ok=True)
    Path("orrery/v1/toys.proto").write_text(text)
    return generate("--protos", ".", "--out", "pages", *arguments)


@pytest.fixture
def pages():
    result = generate_toys()
    assert result.returncode == 0, result.stderr
    return {path.stem: path.read_text() for path in Path("pages").iterdir()}


def headings(page):
    return re.findall(r"^### (.*)", page, re.MULTILINE)


def test_the_reference_is_fresh():
    result = generate("--check")
    assert result.returncode == 0, result.stderr


def test_every_field_of_a_scene_has_a_default_or_is_required():
    page = (ROOT / "docs/reference/scene.md").read_text()
    rows = [re.split(r"(?<!\\)\|", row)[1:-1] for row in re.findall(r"^\| [`*].*", page, re.MULTILINE)]
    assert len(rows) > 200
    assert [row for row in rows if len(row) < 4 or not row[3].strip()] == []


def test_a_check_names_the_stale_page_and_the_command_and_writes_nothing(pages):
    assert generate_toys("--check").returncode == 0
    changed = TOYS.replace("Round.", "Smooth.")
    result = generate_toys("--check", text=changed)
    assert result.returncode == 1
    assert result.stderr == "pages/scene.md is stale: run proto/reference.py, or ./dev format\n"
    assert Path("pages/scene.md").read_text() == pages["scene"]
    generate_toys(text=changed)
    assert generate_toys("--check", text=changed).returncode == 0


def test_each_type_is_on_one_page_after_what_holds_it(pages):
    assert headings(pages["scene"]) == ["Scene", "Scene.Ball", "Colour", "Mood"]
    assert headings(pages["api"]) == ["Shop", "Order", "Receipt", "Loose"]
    assert "| `scene` | [Scene](scene.md#scene) | What to make. |\n" in pages["api"]
    assert "| `Make` | [Order](#order) | stream of [Receipt](#receipt) | Makes toys. |\n" in pages["api"]


def test_choices_maps_lists_and_enums(pages):
    assert {
        "| *one of the next 2* | oneof kind | What it is. | required |",
        "| · `ball` | [Scene.Ball](#sceneball) | Round. |  |",
        "| `colours` | map of string to [Colour](#colour) | By name. |  |",
        "| `moods` | list of [Mood](#mood) | Many. |  |",
        "| `radius` | double | m. | required, unless it is flat |",
        "| `MOOD_CALM` | 0 | At rest. |",
    } <= set(pages["scene"].splitlines())


def test_comments_stay_text(pages):
    meaning = r"Either \|a\| or \<b\>, 2\*x\*y, \_i\_, a_b, [c]\(d), \&amp; and `p\|q*r`."
    assert f"| `odd_text` | optional double | {meaning} | 1/60 |\n" in pages["scene"]
    assert "## Toys\n\nThey are small.\n\n\\- Sizes:\n\n```\nS  <1 m\n```\n" in pages["scene"]


def test_headings_that_would_share_an_anchor_are_refused():
    result = generate_toys(text=TOYS.replace("// Toys.", "// Colour."))
    assert result.returncode == 1
    assert "#colour" in result.stderr
