import numpy as np
import pytest
from conftest import ROOT, frames, orrery
from PIL import Image

COLUMN = ROOT / "examples/sand_column.json"


def test_the_arrays_of_a_material_come_on_request_and_can_be_drawn():
    arrays = "position,stress,volume_ratio,plastic_strain"
    sand = frames("run", COLUMN, "--steps", 3, "--every", 3, "--arrays", arrays, "--stride", 7)[-1]["groups"][
        "sand"
    ]
    stress = np.array(sand["stress"])
    assert stress.shape == (len(sand["position"]), 3, 3)
    assert (stress == stress.transpose(0, 2, 1)).all()
    assert np.linalg.eigvalsh(stress).max() < 1e-2
    assert -1500 * 9.81 * 0.1 < stress[:, 2, 2].mean() < -200
    assert max(sand["plastic_strain"]) > 0.01

    orrery("run", COLUMN, "--steps", 3, "--color", "stress", "--out", "a.png", "--no-caption")
    picture = np.asarray(Image.open("a.png"), dtype=int)
    assert (picture[..., 2] > picture[..., 0] + 70).sum() > 500


def test_check_names_the_cause_of_the_substeps():
    assert 'substeps in the first step, for the stiffness of "sand"' in orrery("check", COLUMN).stdout


@pytest.mark.parametrize(
    "name",
    [
        "snowball",
        "jelly_cubes",
        "sand_pile",
        "crushed_can",
        "honey",
        "tyre_on_sand",
        "jelly_stack",
        "extruded_bar",
    ],
)
def test_the_examples_start_without_a_warning(name):
    assert "warning" not in orrery("run", ROOT / f"examples/{name}.yaml", "--steps", 1).stderr


def test_a_tube_has_its_volume_and_a_hole_that_fits():
    cylinder = "{base: [0.5, 0.5, 0], radius: 0.2, height: 0.1, inner_radius: %s}"
    tube = "mpm.materials[0].fill=[{cylinder: " + cylinder + "}]"
    block = ROOT / "examples/mpm_block.json"
    [frame] = frames("run", block, "--steps", 0, "--arrays", "none", "--set", tube % 0.15)
    assert frame["diagnostics"]["block"]["volume"] == pytest.approx(np.pi * 0.0175 * 0.1, rel=0.01)
    assert "inner_radius: must be less" in orrery("check", block, "--set", tube % 0.2, code=2).stderr
