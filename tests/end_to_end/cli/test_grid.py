import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from PIL import Image

CAVITY = ROOT / "examples/cavity.json"
PLUME = [
    ROOT / "examples/smoke_plume.yaml",
    "--set",
    "grid_fluid.cells=[17, 20, 27]",
    "--steps",
    25,
    "--every",
    25,
]


def air(*flags):
    return {
        name: np.array(values) for name, values in frames("run", *PLUME, *flags)[-1]["groups"]["air"].items()
    }


def test_a_slice_and_a_stride_are_parts_of_the_whole():
    whole = air()
    assert whole["velocity"].shape == (17, 20, 27, 3)
    assert sorted(whole) == ["pressure", "smoke", "temperature", "velocity"]
    for flags, part in [
        (["--stride", 4], np.s_[::4, ::4, ::4]),
        (["--slice", "y=9"], np.s_[:, 9:10]),
        (["--slice", "z=5,x=16", "--stride", 3], np.s_[16:, ::3, 5:6]),
    ]:
        for name, values in air(*flags).items():
            assert np.array_equal(values, whole[name][part]), (flags, name)


def test_a_bad_slice_is_refused():
    assert "from 0 to 127, not 128" in orrery("run", CAVITY, "--slice", "x=128", code=2).stderr
    assert "as in y=32" in orrery("run", CAVITY, "--slice", "w=1", code=2).stderr
    assert "has no grid" in orrery("run", "scene.json", "--slice", "x=1", code=2).stderr


def test_the_force_on_each_body_comes_on_request():
    street = ROOT / "examples/vortex_street.yaml"
    frame = frames("run", street, "--steps", 3, "--arrays", "body_id,body_force")[-1]
    assert frame["groups"]["flow"]["body_id"] == [0]
    [force] = frame["groups"]["flow"]["body_force"]
    assert force[0] == frame["diagnostics"]["flow"]["force_x"] > 10 * abs(force[1])


def test_a_flat_flow_is_drawn_face_on_with_its_scale():
    orrery(
        "run",
        CAVITY,
        "--steps",
        2,
        "--color-range",
        "0,0.8",
        "--size",
        "300x300",
        "--no-caption",
        "--out",
        "a.png",
    )
    picture = np.asarray(Image.open("a.png"), dtype=int)[..., :3]
    assert abs(picture[18, 150] - [255, 244, 190]).max() < 8  # the lid, at the top of the scale
    assert abs(picture[280, 30] - [28, 84, 204]).max() < 8  # a still corner


@pytest.mark.parametrize("flags", [[], ["--stride", 2]])
def test_smoke_is_drawn_where_it_is(flags):
    orrery(
        "run",
        *PLUME,
        *flags,
        "--camera",
        "0,0",
        "--orthographic",
        "--size",
        "200x300",
        "--no-caption",
        "--out",
        "a.png",
    )
    picture = np.asarray(Image.open("a.png"), dtype=int)[..., :3]
    assert picture[245:265, 95:105].min() > 90
    assert picture[30:60, 60:140].max() < 70


@pytest.mark.parametrize(
    "flags",
    [["--color", "vorticity"], ["--color", "temperature"], ["--slice", "x=8"], ["--slice", "x=1,y=1,z=1"]],
)
def test_every_kind_of_picture_is_made(flags):
    orrery("run", *PLUME, *flags, "--size", 200, "--out", "a.gif")
    assert Image.open("a.gif").n_frames == 2


@pytest.mark.parametrize("name", ["smoke_plume", "smoke_ring", "vortex_street"])
def test_the_examples_start_without_a_warning(name):
    assert "warning" not in orrery("run", ROOT / f"examples/{name}.yaml", "--steps", 1).stderr
