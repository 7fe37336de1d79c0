"""A fill's `velocity_field`, in every solver that takes fills."""

import numpy as np
import orrery
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

KINDS = ["flip", "position_based", "mpm", "soft"]
BOX = {"min": [1.04, 2.04, 3.04], "max": [1.16, 2.12, 3.16]}


@pytest.fixture
def client():
    with orrery.local(threads=1) as client:
        yield client


def scene_of(kind, field, **more):
    fills = [{"box": BOX, "velocity_field": field, **more}]
    scene = {"dt": 0.05, "gravity": [0, 0, 0], "domain": {"min": [1, 2, 3], "max": [1.2, 2.2, 3.2]}}
    if kind == "mpm":
        material = {"name": "m", "water": {"bulk_modulus": 100}, "fill": fills}
        return {**scene, "mpm": {"cell_size": 0.02, "materials": [material]}}
    if kind == "soft":
        return {**scene, "soft_bodies": [{"name": "m", "spacing": 0.02, "fill": fills}]}
    return {**scene, "liquids": [{"name": "m", "method": kind, "spacing": 0.01, "fill": fills}]}


@pytest.mark.parametrize("kind", KINDS)
def test_the_field_is_added_to_the_velocity_and_the_spin(client, kind):
    scene = scene_of(kind, ["sin(20*z)", "x*y", 2], velocity=[0.1, 0.2, 0.3], angular_velocity=[0, 0, 3])
    matter = client.create(scene).step(0, arrays=["position", "velocity"])["m"]
    x, y, z = matter["position"].T.astype(float)
    expected = np.c_[0.1 + np.sin(20 * z) - 3 * (y - 2.08), 0.2 + x * y + 3 * (x - 1.1), 2.3 + 0 * x]
    np.testing.assert_allclose(matter["velocity"], expected, atol=1e-4)


def test_mpm_gets_the_fields_slope_too(client):
    """Without its slope, the first transfer to the grid would slow a spinning block."""
    field = scene_of("mpm", ["-3*(y-2.08)", "3*(x-1.1)", "0"])
    spin = scene_of("mpm", [], angular_velocity=[0, 0, 3])
    by_field, by_spin = (client.create(scene).step(1, arrays=["velocity"])["m"] for scene in (field, spin))
    np.testing.assert_allclose(by_field["velocity"], by_spin["velocity"], atol=1e-4)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_the_estimate_of_substeps_counts_the_field(client, kind):
    def substeps(*field, **more):
        return client.check(scene_of(kind, list(field), **more)).groups[0].substeps

    assert substeps() < 5
    assert substeps("50*(z-3.04)/0.12", "0", "0") == pytest.approx(substeps(velocity=[50, 0, 0]), rel=0.05)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("field", "message"),
    [
        (["0", "0"], r"velocity_field: must have 3 formulas"),
        (["0", "x +", "0"], r"velocity_field\[1\]: column 4"),
        (["0", "", "0"], r"velocity_field\[1\]: is required"),
        (["t", "0", "0"], r"velocity_field\[0\]: column 1.*x, y, z"),
        (["0", "0", "sqrt(x-1.1)"], r"velocity_field\[2\]: gives no finite number at \[1\.0"),
        (["exp(100*x)", "0", "0"], r"velocity_field\[0\]: gives .* m/s at"),
    ],
)
def test_a_bad_field_is_refused_by_name(client, kind, field, message):
    with pytest.raises(orrery.InvalidInput, match=r"fill\[0\]\." + message):
        client.create(scene_of(kind, field))


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_field_that_is_bad_at_one_layer_of_particles_is_refused_too(client, kind):
    with pytest.raises(orrery.InvalidInput, match=r"velocity_field\[0\]: gives no finite number at \[1\.095"):
        client.create(scene_of(kind, ["sqrt(abs(x-1.095)-1e-5)", "0", "0"]))
