import csv
import json
import resource
import signal
from pathlib import Path

import numpy as np
from conftest import frames, orrery
from PIL import Image, ImageSequence


def pixels(image):
    return np.asarray(image.convert("RGB"), dtype=float)


def water(path):
    """Where a picture is clearly blue."""
    image = pixels(Image.open(path))
    return image[..., 2] > image[..., 0] + 70


def test_json_lines_have_the_first_frame_every_kth_and_the_last():
    assert [frame["step"] for frame in frames("run", "scene.json", "--every", 4)] == [0, 4, 6]
    [first] = frames("run", "scene.json", "--steps", 0)
    assert list(first) == ["step", "time", "hash", "compute_seconds", "groups", "diagnostics"]
    assert first["groups"]["water"]["position"][1] == [0.015, 0.005, 0.005]
    assert first["groups"]["water"]["id"] == list(range(400))


def test_json_lines_have_just_the_arrays_asked_for_even_beside_a_picture():
    assert frames("run", "scene.json", "--arrays", "none", "--out", "a.png")[-1]["groups"] == {"water": {}}
    last = frames("run", "scene.json", "--arrays", "density,water.id", "--stride", 100)[-1]
    assert last["groups"]["water"].keys() == {"density", "id"}
    assert last["groups"]["water"]["id"] == [0, 100, 200, 300]


def test_diagnostics_agree_with_the_arrays_and_with_the_csv():
    last = frames("run", "scene.json", "--out", "new/folder/a.csv")[-1]
    totals = last["diagnostics"]["water"]
    velocity = np.array(last["groups"]["water"]["velocity"])
    assert np.isclose(totals["kinetic_energy"], 0.5 * 1000 * 0.01**3 * (velocity**2).sum(), rtol=1e-6)
    rows = list(csv.DictReader(Path("new/folder/a.csv").open()))
    assert len(rows) == 7
    assert {name: float(rows[-1][f"water.{name}"]) for name in totals} == totals


def test_a_groups_name_stays_text():
    name = '=a,"b"\\é.c'
    [frame] = frames(
        "run",
        "scene.json",
        "--steps",
        0,
        "--set",
        f"liquids[0].name={name}",
        "--out",
        "a.csv",
        "--out",
        "a.png",
    )
    assert list(frame["groups"]) == [name]
    assert next(csv.reader(Path("a.csv").open(encoding="utf-8")))[2] == f"'{name}.count"


def test_a_gif_shows_the_same_frames_as_the_pngs():
    orrery(
        "run",
        "scene.json",
        "--steps",
        20,
        "--every",
        5,
        "--size",
        "320x200",
        "--fps",
        10,
        "--out",
        "a.gif",
        "--out",
        "f%03d.png",
    )
    gif = Image.open("a.gif")
    assert (gif.size, gif.n_frames, gif.info["duration"], gif.info["loop"]) == ((320, 200), 5, 100, 0)
    for number, frame in enumerate(ImageSequence.Iterator(gif)):
        assert np.abs(pixels(frame) - pixels(Image.open(f"f{number:03}.png"))).mean() < 2.5
    assert np.abs(pixels(Image.open("f000.png")) - pixels(Image.open("f004.png"))).mean() > 5


def test_the_camera_shows_the_column_where_it_is():
    still = ["run", "scene.json", "--steps", 0, "--orthographic", "--no-caption", "--size", "400x400"]
    orrery(*still, "--camera", "0,0", "--out", "front.png")
    orrery(*still, "--camera", "180,0", "--out", "back.png")
    rows, columns = np.nonzero(water("front.png"))
    assert columns.max() < 200 < rows.mean()
    assert np.isclose(np.ptp(columns) / np.ptp(rows), 0.08 / 0.1, rtol=0.05)
    assert np.nonzero(water("back.png"))[1].min() > 200


def test_the_nearer_liquid_hides_the_farther():
    oil = "liquids[1]={spacing: 0.01, fill: [{box: {min: [0.1, 0, 0], max: [0.2, 0.05, 0.15]}}]}"
    still = ["run", "scene.json", "--steps", 0, "--set", oil, "--orthographic", "--no-caption"]
    orrery(*still, "--camera", "-90,0", "--out", "from_water.png")
    orrery(*still, "--camera", "90,0", "--out", "from_oil.png")
    assert water("from_water.png").mean() > 0.05
    assert water("from_oil.png").mean() < 0.002


def test_a_full_disk_is_reported_and_leaves_whole_frames():
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    for path in ["a.jsonl", "a.gif"]:
        result = orrery(
            "run", "scene.json", "--steps", 100, "--out", path, code=2, preexec_fn=limit_file_size
        )
        assert f"cannot write {path}" in result.stderr
    assert len([json.loads(line) for line in Path("a.jsonl").open()]) > 1
    assert len([frame.load() for frame in ImageSequence.Iterator(Image.open("a.gif"))]) > 1
    assert Path("a.gif").read_bytes().endswith(b";")
