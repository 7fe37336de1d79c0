import numpy as np
import pytest
from conftest import ROOT, orrery
from PIL import Image


@pytest.mark.parametrize("flags", [[], ["--stride", 3], ["--color", "velocity"]])
def test_a_rope_and_a_cloth_are_drawn(flags):
    orrery(
        "run", ROOT / "examples/rope_and_cloth.json", "--steps", 2, *flags, "--out", "a.png", "--no-caption"
    )
    red, green, blue = np.asarray(Image.open("a.png"), dtype=int)[..., :3].transpose(2, 0, 1)
    if "--color" in flags:
        assert (blue > red + 70).sum() > 5000
    else:
        rope, cloth = (21, 100) if "--stride" in flags else (100, 1000)  # A stride leaves only dots.
        assert ((red > blue + 70) & (green > blue + 50)).sum() > rope  # in amber
        assert ((red > green + 70) & (blue > green)).sum() > cloth  # in rose


@pytest.mark.parametrize("name", ["flag", "tablecloth", "soft_toys"])
def test_the_examples_start_without_a_warning(name):
    assert "warning" not in orrery("run", ROOT / f"examples/{name}.yaml", "--steps", 1).stderr
