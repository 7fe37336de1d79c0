"""What a release has stored opens whole, and goes on as it would have.

Beside each snapshot lies what that release read from it: every array and diagnostic, the arrays five steps
later, and how far rounding alone moved those, as the difference between its AVX2 and scalar code.
The files never change.
"""

import json
import shutil

import numpy as np
import orrery
import pytest
from conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::orrery.SceneWarning")

FIXTURES = sorted(ROOT.glob("tests/snapshots/v*/*.snapshot"))

# These are solved for anew, and not stored.
REACTIONS = ("constraint_force", "rod_tension")


# That release's joints and contacts gave a little, and were still springing back when these were saved.
CORRECTED = dict.fromkeys(("position", "center_of_mass", "joint_position", "joint_path"), (0.03, 2e-4))
CORRECTED |= dict.fromkeys(("velocity", "angular_velocity"), (0.1, 0.02))


# That release left the spin of the particles of `mpm` out of these.
WITH_SPIN = ("kinetic_energy", "angular_momentum_x", "angular_momentum_y", "angular_momentum_z")

# Shares of an array's largest entry. A stress follows from the stored strain, by a law that differs from that
# release's at second order.
READ_BACK = dict.fromkeys(REACTIONS, 1e-3) | {"stress": 0.02}


def everything(session, steps):
    names = [f"{group.name}.{array.name}" for group in session.layout.groups for array in group.arrays]
    return session.step(steps, arrays=names)


def arrays_of(record, when):
    keys = [key.split("/") for key in record.files]
    return {(key[1], key[2]): record["/".join(key)] for key in keys if key[0] == when and len(key) == 3}


def assert_reads_back(session, record):
    frame = everything(session, 0)
    assert frame.step == record["saved/step"]
    for (group, name), expected in arrays_of(record, "saved").items():
        if name == "diagnostics":
            stored = json.loads(str(expected))
            if "elastic_energy" in stored and "volume" in stored:
                energy = stored.pop("elastic_energy")
                assert frame.diagnostics[group]["elastic_energy"] == pytest.approx(energy, rel=0.02, abs=1e-7)
                stored = {key: value for key, value in stored.items() if key not in WITH_SPIN}
            read = {key: frame.diagnostics[group][key] for key in stored}
            assert read == pytest.approx(stored, rel=1e-5, abs=1e-7), group
        elif expected.dtype.kind != "f":
            np.testing.assert_array_equal(frame[group][name], expected, f"{group}.{name}")
        else:
            assert frame[group][name].shape == expected.shape, f"{group}.{name}"
            scale = np.abs(np.nan_to_num(expected)).max(initial=1e-6)
            tolerance = READ_BACK.get(name, 1e-6) * scale
            np.testing.assert_allclose(frame[group][name], expected, 0, tolerance, err_msg=f"{group}.{name}")


def assert_goes_on(session, record):
    """Each array ends within a small share of its change in the five steps, apart from rounding."""
    frame = everything(session, 5)
    assert frame.step == record["later/step"]
    before = arrays_of(record, "saved")
    scene = session.scene()
    has_mpm = scene.HasField("mpm")
    has_body_in_air = scene.HasField("grid_fluid") and any(body.density for body in scene.bodies)
    for (group, name), expected in arrays_of(record, "later").items():
        read = frame[group][name]
        if has_mpm:
            # That release's materials were far too viscous, so only the centres of the groups are compared.
            if name == "position" and len(expected):
                cell = session.scene().mpm.cell_size
                assert np.linalg.norm(read.mean(axis=0) - expected.mean(axis=0)) < cell / 2, group
            continue
        assert read.shape == expected.shape, f"{group}.{name}"
        if name in (*REACTIONS, "joint_force", "joint_torque", "joint_speed", "joint_error", "asleep"):
            continue
        # That release's cloth crept on bodies, so its friction was spread in another way.
        if name in ("coupling_force", "coupling_torque") and scene.cloths:
            continue
        # Its forces between a grid fluid and a moving body had spikes, so only their motions are compared.
        if has_body_in_air and name not in ("position", "velocity"):
            continue
        start = before[group, name] if before[group, name].shape == expected.shape else expected.mean(axis=0)
        change, error = (np.linalg.norm(np.nan_to_num(1.0 * expected - other)) for other in (start, read))
        is_corrected = (
            group == "bodies" or has_body_in_air or any(body.name == group for body in scene.soft_bodies)
        )
        share, floor = CORRECTED.get(name, (0.02, 1e-6)) if is_corrected else (0.02, 1e-6)
        assert error <= share * change + 2 * record[f"rounding/{group}/{name}"] + floor, f"{group}.{name}"


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.parametrize("simd", ["auto", "scalar"])
def test_a_snapshot_reads_back_and_goes_on(fixture, simd):
    record = np.load(fixture.with_suffix(".npz"))
    with orrery.local(simd=simd) as client:
        session = client.restore(fixture)
        assert_reads_back(session, record)
        saved_again = client.restore(session.snapshot())
        assert_reads_back(saved_again, record)
        assert_goes_on(session, record)
        assert saved_again.step(5).hash == session.step(0).hash


def test_a_data_directory_reads_back_and_goes_on():
    source = ROOT / "tests/snapshots/v1/data_dir"
    shutil.copytree(source, "data")
    with orrery.local(data_dir="data") as client:
        for entry in json.loads(source.with_suffix(".json").read_text()):
            record = np.load(source.with_name(entry["fixture"] + ".npz"))
            assert_reads_back(client.session(entry["id"]), record)
            assert_goes_on(client.session(entry["id"]), record)


def test_old_liquids_stay_position_based_in_every_copy_of_their_scene():
    with orrery.local(data_dir="data") as client:
        session = client.restore(ROOT / "tests/snapshots/v1/liquids.snapshot")
        copies = [session, session.fork(), client.restore(session.snapshot())]
        session.reset()
        ids = [copy.id for copy in copies]
        for copy in copies:
            copy.keep()
    with orrery.local(data_dir="data") as client:
        for id in ids:
            assert [liquid.method for liquid in client.session(id).scene().liquids] == ["position_based"] * 2
